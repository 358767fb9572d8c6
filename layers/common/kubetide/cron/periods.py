"""The forms of a window. Each says in which minutes of a span it is active.

A start or an end happens when the wall clock first reaches or passes its written time. So one in a skipped hour
happens just after the gap, one in a repeated hour happens once, and two on one minute keep their written order.
"""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import lru_cache
from typing import TypeAlias

from kubetide.cron.days import Days
from kubetide.cron.expression import Expression
from kubetide.cron.spans import MINUTE, MINUTES_A_DAY, Span, minute_of_day

_WHOLE_DAY = (1 << MINUTES_A_DAY) - 1


@dataclass(frozen=True, slots=True)
class Matching:
    """`schedule`: every minute whose wall-clock time matches."""

    expression: Expression

    def active(self, span: Span) -> int:
        return span.cut(self.expression.minutes_on(span.day))


@dataclass(frozen=True, slots=True)
class Recurring:
    """`start` and `end`: while the latest start is later than the latest end."""

    start: Expression
    end: Expression

    def active(self, span: Span) -> int:
        reached = span.already_reached
        if reached is None:
            return span.cut(_open_minutes(self, span.day))
        return span.everything if _open_minutes(self, reached.date()) >> minute_of_day(reached) & 1 else 0


def _open_minutes(period: Recurring, day: date) -> int:
    return _open_in_month(period, day.year, day.month)[day.day - 1]


@lru_cache(maxsize=16_384)
def _open_in_month(period: Recurring, year: int, month: int) -> list[int]:
    """Each day starts as the one before it ended, so the past is searched only once a month."""
    days = [date(year, month, day + 1) for day in range(monthrange(year, month)[1])]
    is_open = period.start.latest_before(days[0]) > period.end.latest_before(days[0])
    by_day = []
    for day in days:
        by_day.append(_open_between(period.start.minutes_on(day) | is_open, period.end.minutes_on(day)))
        is_open = by_day[-1].bit_length() == MINUTES_A_DAY
    return by_day


@lru_cache(maxsize=4096)  # also lets the days of a month share a few large numbers
def _open_between(starts: int, ends: int) -> int:
    not_ending = _WHOLE_DAY & ~ends
    starts &= not_ending
    # Adding a start to a run of ones carries to the run's end, which clears just the minutes that are open.
    return not_ending & ~(not_ending + starts) | starts


@dataclass(frozen=True, slots=True)
class Once:
    """`from` and `until`: wall-clock times, or instants if they have an offset."""

    start: datetime
    end: datetime

    def active(self, span: Span) -> int:
        # No zone is two days from another, so most days are ruled out by the calendar alone.
        if not self.start.toordinal() - 2 <= span.day.toordinal() <= self.end.toordinal() + 2:
            return 0
        return _minutes_since(self.start, span) & ~_minutes_since(self.end, span)


def _minutes_since(time_written: datetime, span: Span) -> int:
    if time_written.tzinfo:
        ahead = time_written - span.start
    elif span.already_reached:
        return span.everything if time_written <= span.already_reached else 0
    else:
        ahead = time_written - datetime.combine(span.day, time()) - span.first_minute * MINUTE
    minutes_before = min(max(-(-ahead // MINUTE), 0), span.length)
    return span.everything >> minutes_before << minutes_before


@dataclass(frozen=True, slots=True)
class Dates:
    """`dates` or `calendar`: whole local days."""

    days: Days

    def active(self, span: Span) -> int:
        return span.everything if span.day in self.days else 0


Period: TypeAlias = Matching | Recurring | Once | Dates
