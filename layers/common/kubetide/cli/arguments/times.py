"""Times and durations in flags."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from time import monotonic

import typer

from kubetide.model.duration import parse_long_duration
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
    try:
        duration = parse_long_duration(text)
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
    if until and (clock := re.fullmatch(r"([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])", until)):
        return format_time(_next_time_of_day(int(clock[1]) % 24, int(clock[2])))
    try:
        return format_time(time_flag(until, "--until", needs_offset=True)) if until else None
    except typer.BadParameter as problem:
        problem.message += "; or write 01:00 for the next such time on your clock"
        raise


def _next_time_of_day(hour: int, minute: int) -> datetime:
    """On the user's clock, whose offset may be another by tomorrow."""
    now = datetime.now(UTC).astimezone()
    today = now.replace(hour=hour, minute=minute, second=0, microsecond=0, tzinfo=None)
    return next(time for days in range(3) if (time := (today + timedelta(days=days)).astimezone()) > now)


def clock_from(start: datetime) -> Callable[[], datetime]:
    """Time passes from --at too, or nothing could time out during a --wait."""
    begun = monotonic()
    return lambda: start + timedelta(seconds=int(monotonic() - begun))
