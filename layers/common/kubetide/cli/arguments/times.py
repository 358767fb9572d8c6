"""Times and durations in flags."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from time import monotonic

import typer

from kubetide.model.duration import parse_duration
from kubetide.model.text import quote
from kubetide.model.times import check_offset, check_year, format_time, parse_time


def time_flag(text: str, flag: str, *, needs_offset: bool = False) -> datetime:
    try:
        time = check_year(parse_time(text))
        return check_offset(time) if needs_offset else time
    except ValueError as problem:
        raise typer.BadParameter(str(problem), param_hint=flag) from None


def duration_flag(text: str, flag: str) -> timedelta:
    """A Go duration, as kubectl takes, with whole days in front if wanted: 2h30m, 3d."""
    days, rest = written.groups() if (written := re.fullmatch(r"([0-9]{1,4})d(.*)", text)) else ("0", text)
    try:
        duration = timedelta(days=int(days), microseconds=parse_duration(rest or "0") // 1000)
    except ValueError:
        duration = timedelta()
    if duration < timedelta(seconds=1):
        raise typer.BadParameter(f"{quote(text)} is not a duration such as 45m, 2h or 3d", param_hint=flag)
    return duration


def expiry_flags(duration: str | None, until: str | None) -> str | None:
    if duration and until:
        raise typer.BadParameter("give either --for 2h or --until TIME")
    if duration:
        return format_time(datetime.now(UTC) + duration_flag(duration, "--for"))
    return format_time(time_flag(until, "--until", needs_offset=True)) if until else None


def clock_from(start: datetime) -> Callable[[], datetime]:
    """Time passes from --at too, or nothing could time out during a --wait."""
    begun = monotonic()
    return lambda: start + timedelta(seconds=int(monotonic() - begun))
