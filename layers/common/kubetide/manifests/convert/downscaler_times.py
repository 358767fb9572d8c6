"""The downscalers' time specifications, such as "Mon-Fri 07:30-20:30 Europe/Berlin"."""

import re
from collections.abc import Iterator
from contextlib import suppress

from kubetide.cron.spans import MINUTES_A_DAY
from kubetide.manifests.convert.source import Options
from kubetide.manifests.convert.timeline import ALWAYS, FOR_GOOD, LONG_AGO, Period, Repeating, whole_minutes
from kubetide.manifests.convert.week import DAYS
from kubetide.model.limits import MAX_WINDOWS
from kubetide.model.text import quote
from kubetide.model.times import check_year, load_zone, parse_time

_DAY = f"({'|'.join(DAYS)})"
_CLOCK = r"(\d\d):([0-5]\d)"
_INSTANT = r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[-+]\d\d:\d\d)"
_RFC_3339 = r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d))"
WEEKDAYS = re.compile(f"{_DAY}-{_DAY}", re.ASCII | re.IGNORECASE)
_RECURRING = re.compile(rf"(?:{_DAY}-{_DAY}\s+)?{_CLOCK}-{_CLOCK}(?:\s+(\S+))?", re.ASCII | re.IGNORECASE)
_ABSOLUTE = {
    "py": re.compile(f"{_INSTANT}-{_INSTANT}", re.ASCII),
    "go": re.compile(f"{_RFC_3339} *- *{_RFC_3339}", re.ASCII),
}
_OPEN_ENDED = re.compile(f"(from|until) *(?:- *)?{_RFC_3339}", re.ASCII)
_WORDS = {"py": {"always": True, "never": False}, "go": {"always": True, "true": True, "never": False, "false": False}}

IF_GO = "if GoKubeDownscaler reads it, give --dialect go"


def parse_times(text: str, options: Options) -> list[Period]:
    """Raises ValueError with the form to use. A range that matches no minute is a period without minutes."""
    parts = [part.strip() for part in text.split(",", MAX_WINDOWS)]
    if len(parts) > MAX_WINDOWS:
        raise ValueError(f"has more than {MAX_WINDOWS} parts; remove those that are over")
    return [period for part in parts if (period := _period(part, options))]


def refusals_in_python(text: str, options: Options) -> Iterator[str]:
    """Of a text that `parse_times` takes, since kube-downscaler's pattern is narrower."""
    for part in map(str.strip, text.split(",")):
        if part.lower() in _WORDS["py"] and "," in text:
            yield f"kube-downscaler refuses {quote(part)} in a list; write it alone, or remove it"
        elif written := _RECURRING.fullmatch(part):
            if not re.fullmatch("[A-Za-z/_]+", zone := written[7] or options.timezone or ""):
                yield f"kube-downscaler refuses a digit, + or - in a zone, as in {quote(zone)}; name another city"
            if part != " ".join(part.split()):
                yield f"kube-downscaler refuses {quote(part)}; put single spaces between the days, hours and zone"


def _period(part: str, options: Options) -> Period | None:
    if (is_always := _WORDS[options.dialect].get(part.lower())) is not None:
        return ALWAYS if is_always else None
    if written := _RECURRING.fullmatch(part):
        return Repeating(_zone(written, options), _week(written, options))
    if written := _ABSOLUTE[options.dialect].fullmatch(part):
        start, end = (check_year(parse_time(each)) for each in written.groups())
        if end <= start:
            raise ValueError(f"{quote(part)} must end after it starts")
        minutes = whole_minutes(start, end)
        return minutes if minutes.start < minutes.end else None
    written = _OPEN_ENDED.fullmatch(part)
    if written and options.dialect == "go":
        at = check_year(parse_time(written[2]))
        minutes = whole_minutes(at, FOR_GOOD) if written[1] == "from" else whole_minutes(LONG_AGO, at)
        return minutes if minutes.start < minutes.end else None
    is_go = written or part.lower() in _WORDS["go"] or _ABSOLUTE["go"].fullmatch(part)
    raise ValueError(
        f'{quote(part)} is neither like "Mon-Fri 07:30-20:30 Europe/Berlin" '
        f'nor like "2027-12-24T00:00:00+01:00-2027-12-27T00:00:00+01:00"{f"; {IF_GO}" if is_go else ""}'
    )


def _zone(written: re.Match[str], options: Options) -> str:
    if not (name := written[7] or options.timezone):
        raise ValueError(f"{quote(written[0])} has no time zone; give the controller's DEFAULT_TIMEZONE as --timezone")
    for spelling in (name, name.upper(), name.title()) if options.dialect == "py" else ():  # pytz ignores the case
        with suppress(ValueError):
            return load_zone(spelling).key
    return load_zone(name).key


def _week(written: re.Match[str], options: Options) -> int:
    days = written.group(1, 2) if written[1] else options.weekdays and options.weekdays.split("-")
    if not days:
        raise ValueError(f"{quote(written[0])} has no weekdays; give the controller's DEFAULT_WEEKFRAME as --weekdays")
    first, last = (DAYS.index(day.lower()) for day in days)
    start, end = (min(int(written[group]) * 60 + int(written[group + 1]), MINUTES_A_DAY) for group in (3, 5))
    if options.dialect == "go" and max(written[3], written[5]) > "24":
        raise ValueError(f"{quote(written[0])} has an hour above 24")
    if end < start and options.dialect == "py":
        # Copying "never" would stop a workload for good where its owner meant a night shift.
        raise ValueError(
            f"{quote(written[0])} ends before it starts, so kube-downscaler never matches it; split a night in two, "
            f"one part ending at 24:00 and one starting at 00:00, or, {IF_GO}"
        )
    # A reversed range is the morning and the evening of each of its days. It does not reach into the next day.
    of_a_day = (1 << end) - (1 << start) + ((1 << MINUTES_A_DAY) - 1 if end < start else 0)
    return sum(of_a_day << day % 7 * MINUTES_A_DAY for day in range(first, first + (last - first) % 7 + 1))
