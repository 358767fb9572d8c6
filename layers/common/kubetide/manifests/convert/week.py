"""Minutes of a wall-clock week as the bits of an int, from Sunday 00:00, and the windows that cover them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import groupby

from kubetide.cron.expression import Expression
from kubetide.cron.spans import MINUTE, MINUTES_A_DAY, minute_of_day
from kubetide.model.base import JsonObject
from kubetide.model.times import load_zone

DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
MINUTES_A_WEEK = 7 * MINUTES_A_DAY
WHOLE_WEEK = (1 << MINUTES_A_WEEK) - 1
FOUR_YEARS = 4 * 365 + 1  # in days, so that a leap day is among them

A_SUNDAY = date(2028, 1, 2)


def repeats_weekly(expression: Expression) -> bool:
    return expression.is_weekly and not expression.on_last_day


def firings(expression: Expression, days: int = 7) -> int:
    by_day = (expression.minutes_on(A_SUNDAY + timedelta(days=day)) for day in range(days))
    return int.from_bytes(b"".join(minutes.to_bytes(MINUTES_A_DAY // 8, "little") for minutes in by_day), "little")


def shifted(week: int, minutes: int) -> int:
    """Later by some minutes, wrapping around."""
    minutes %= MINUTES_A_WEEK
    return (week << minutes | week >> MINUTES_A_WEEK - minutes) & WHOLE_WEEK


@lru_cache(maxsize=256)
def minutes_ahead(zone: str, other: str) -> tuple[int, ...]:
    """Each lead that the zone's clocks have on the other's in a year, January's first."""
    noons = (datetime.combine(A_SUNDAY + timedelta(days=day), time(12), UTC) for day in range(366))
    walls = ([noon.astimezone(load_zone(each)).replace(tzinfo=None) for each in (zone, other)] for noon in noons)
    return (0,) if zone == other else tuple(dict.fromkeys((here - there) // MINUTE for here, there in walls))


def minute_of_week(wall: datetime) -> int:
    return wall.isoweekday() % 7 * MINUTES_A_DAY + minute_of_day(wall)


def minutes_until(week: int, minute: int) -> int:
    """From that minute to the next one in the week, which must not be empty. 0 if it is in the week itself."""
    return first_minute(shifted(week, -minute))


def first_minute(minutes: int) -> int:
    return (minutes & -minutes).bit_length() - 1


def latched(on: int, off: int) -> int:
    """From each minute in `on` until the next one in `off`. A minute in both is off."""
    week, open_for = on & ~off, WHOLE_WEEK & ~off
    reach = 1
    while reach < MINUTES_A_WEEK:
        week |= shifted(week, reach) & open_for
        open_for &= shifted(open_for, reach)
        reach *= 2
    return week


def backwards(week: int) -> int:
    return int(f"{week:0{MINUTES_A_WEEK}b}"[::-1], 2)


def windows_for(week: int, desired: JsonObject) -> list[JsonObject]:
    """One window for all the periods that start at the same time of day and last as long."""
    if week == WHOLE_WEEK:
        return [{"schedule": "* * * * *", **desired}]
    a_gap = first_minute(~week)
    from_the_gap = f"{shifted(week, -a_gap):b}"[::-1]
    days_of: dict[tuple[int, int], list[int]] = defaultdict(list)
    for period in re.finditer("1+", from_the_gap):
        day, minute = divmod(period.start() + a_gap, MINUTES_A_DAY)
        days_of[minute, len(period[0])].append(day)
    return [
        {"start": _cron(minute, days), "end": _cron(minute + length, days), **desired}
        for (minute, length), days in sorted(days_of.items())
    ]


def _cron(minutes_after_midnight: int, days: Iterable[int]) -> str:
    days_later, minute = divmod(minutes_after_midnight, MINUTES_A_DAY)
    weekdays = sorted((day + days_later) % 7 for day in days)
    runs = [[DAYS[day] for _, day in run] for _, run in groupby(enumerate(weekdays), lambda pair: pair[1] - pair[0])]
    written = ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else run[0] for run in runs)
    return f"{minute % 60} {minute // 60} * * {'*' if len(weekdays) == 7 else written}"
