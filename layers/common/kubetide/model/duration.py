"""Go's durations, such as 90s or 1h30m."""

import re
from datetime import timedelta

from kubetide.model.text import quote

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE

_UNITS = {"ns": 1, "us": 10**3, "\u00b5s": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": SECOND, "m": MINUTE, "h": HOUR}
_TERM = re.compile(r"(?=\.?[0-9])([0-9]*+)(?:\.([0-9]*+))?(" + "|".join(_UNITS) + ")")
_LONGEST = 1000  # far past any real duration, and keeps the work small


def parse_duration(text: str) -> int:
    """Nanoseconds, which may be negative. Raises ValueError for what Go's time.ParseDuration refuses."""
    if len(text) > _LONGEST:
        raise ValueError(f"{quote(text)} is too long for a duration: the limit is {_LONGEST} characters")
    negative = text.startswith("-")
    terms = text[1:] if text.startswith(("-", "+")) else text
    if terms == "0":
        return 0
    total = position = 0
    while position < len(terms) or not position:
        term = _TERM.match(terms, position)
        if term is None:
            raise ValueError(f"{quote(text)} is not a duration: use numbers with h, m, s or ms, such as 90s or 1h30m")
        whole, fraction, unit = term.groups("")
        total += int(whole + fraction) * _UNITS[unit] // 10 ** len(fraction)
        if total > 2**63 - (not negative):
            raise ValueError(f"{quote(text)} is too long for a duration: the most is about 292 years")
        position = term.end()
    return -total if negative else total


def parse_long_duration(text: str) -> timedelta:
    """With whole days in front if wanted, as in 3d or 1d12h."""
    days, rest = (
        (written[1], written[2] or "0") if (written := re.fullmatch(r"([0-9]{1,4})d(.*)", text)) else ("0", text)
    )
    return timedelta(days=int(days), microseconds=parse_duration(rest) // 1000)


def format_duration(duration: timedelta) -> str:
    """In whole seconds, as 1h30m or 45s."""
    minutes, seconds = divmod(max(int(duration.total_seconds()), 0), 60)
    parts = zip((*divmod(minutes, 60), seconds), "hms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number) or "0s"
