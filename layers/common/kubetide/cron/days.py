"""Sets of whole days: those that are written out, and those of Calendars."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from kubetide.model.text import quote
from kubetide.model.times import parse_date

_LEAP_YEAR = 2028
_YEARLY = re.compile(r"\s*(\d\d?)-(\d\d?)\s*", re.ASCII)


class DayRange(NamedTuple):
    """With both ends. Of a yearly one only the months and days count, and it may run over New Year."""

    first: date
    last: date
    is_yearly: bool = False


def parse_days(value: object) -> DayRange:
    """2027-05-07, 2027-12-27..2027-12-31, 12-24 or 12-24..01-02. Raises ValueError with the form to use."""
    ends = value.split("..", 1) if isinstance(value, str) else [value]
    yearly = [found for each in ends if isinstance(each, str) and (found := _YEARLY.fullmatch(each))]
    if len(yearly) == len(ends):
        first, last = _day_of_the_year(yearly[0]), _day_of_the_year(yearly[-1])
        if last < first and last.month == first.month:  # which is more likely swapped than meant as most of a year
            raise ValueError(f"{quote(str(value))} ends before it begins")
        return DayRange(first, last, is_yearly=True)
    if yearly:
        raise ValueError(f"{quote(str(value))} has a year at only one end; give both a year, or neither")
    try:
        first, last = parse_date(ends[0]), parse_date(ends[-1])
    except ValueError as problem:
        raise ValueError(f"{problem}; a range is 2027-12-27..2027-12-31, and a day of every year is 12-24") from None
    if last < first:
        raise ValueError(f"{quote(str(value))} ends before it begins")
    return DayRange(first, last)


def _day_of_the_year(written: re.Match[str]) -> date:
    try:
        return date(_LEAP_YEAR, int(written[1]), int(written[2]))
    except ValueError:
        raise ValueError(f"{quote(written[0])} is not a day of the year; write month-day, as in 12-24") from None


@dataclass(frozen=True, slots=True)
class Days:
    """Its calendars are only names until `with_calendars` has found them."""

    edges: tuple[int, ...] = ()  # sorted ordinals: the first day of each run, and the day after its last
    yearly: int = 0  # as in `_bit_of`
    names: tuple[str, ...] = ()
    calendars: tuple["CalendarDays", ...] = field(default=(), compare=False)

    @staticmethod
    def of(ranges: Iterable[DayRange], names: Iterable[str] = ()) -> "Days":
        edges, yearly = list[int](), 0
        for first, last, is_yearly in sorted(set(ranges)):
            if is_yearly:
                yearly |= _every_year(first, last)
            elif edges and first.toordinal() <= edges[-1]:
                edges[-1] = max(edges[-1], last.toordinal() + 1)
            else:
                edges += (first.toordinal(), last.toordinal() + 1)
        return _shared(tuple(edges), yearly, tuple(dict.fromkeys(names))) or NO_DAYS

    def with_calendars(self, calendars: Mapping[str, "CalendarDays"]) -> "Days":
        if not self.names:
            return self
        return _shared(self.edges, self.yearly, self.names, tuple(map(calendars.__getitem__, self.names)))

    def __bool__(self) -> bool:
        return bool(self.edges or self.yearly or self.names)

    def __contains__(self, day: date) -> bool:
        for calendar in self.calendars:
            if calendar.name_of(day):
                return True
        if self.edges and bisect_right(self.edges, day.toordinal()) % 2:
            return True
        return bool(self.yearly and self.yearly & _bit_of(day))

    def examples(self) -> Iterator[date]:
        """Some of its days, the latest first."""
        for calendar in self.calendars:
            yield from calendar.dates.examples()
        for start, end in zip(self.edges[-2::-2], self.edges[::-2], strict=True):
            yield from map(date.fromordinal, reversed(range(start, end)))
        year = (date(_LEAP_YEAR, 12, 31) - timedelta(days=earlier) for earlier in range(366 if self.yearly else 0))
        yield from (day for day in year if self.yearly & _bit_of(day))


NO_DAYS = Days()
# Thousands of schedules name the same few calendars, and a copy for each would slow down a first tick.
_shared = lru_cache(maxsize=256)(Days)


def _bit_of(day: date) -> int:
    return 1 << 32 * day.month + day.day


def _every_year(first: date, last: date) -> int:
    over_new_year = 2 * _bit_of(date.max) - 1 if last < first else 0
    return 2 * _bit_of(last) - _bit_of(first) + over_new_year


@dataclass(frozen=True, slots=True, eq=False)
class CalendarDays:
    name: str
    holidays: Sequence[Callable[[int], Mapping[date, str]]] = ()  # each gives those of a year, with their names
    dates: Days = NO_DAYS
    working_dates: Days = NO_DAYS
    # Thousands of schedules ask about the same day.
    _known: dict[date, str] = field(default_factory=dict, repr=False)

    def name_of(self, day: date) -> str:
        """Such as "Easter Monday (berlin)". It is empty for a day that is not in the calendar."""
        if (name := self._known.get(day)) is None:
            public = next(filter(None, (of_year(day.year).get(day) for of_year in self.holidays)), None)
            is_in = (public or day in self.dates) and day not in self.working_dates
            name = self._known[day] = f"{public or 'a special day'} ({self.name})" if is_in else ""
        return name
