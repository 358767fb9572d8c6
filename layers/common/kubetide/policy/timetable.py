"""What one schedule asks for, at an instant and over time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from itertools import takewhile
from typing import NamedTuple

from kubetide.cron.days import NO_DAYS, CalendarDays, Days
from kubetide.cron.periods import Dates, Period
from kubetide.cron.spans import MINUTE, Span, span_at, spans_between
from kubetide.model.times import whole_minute
from kubetide.policy.desired import ZERO, DesiredCount, highest

# Four years, so that a window on a leap day is found.
LOOK_AHEAD = timedelta(days=4 * 365 + 2)


@dataclass(frozen=True, slots=True)
class Window:
    name: str
    period: Period
    desired: DesiredCount
    except_dates: Days = NO_DAYS

    def active(self, span: Span) -> int:
        return 0 if self.except_dates is not NO_DAYS and span.day in self.except_dates else self.period.active(span)

    def with_calendars(self, calendars: Mapping[str, CalendarDays]) -> "Window":
        if not (self.except_dates.names or isinstance(self.period, Dates)):
            return self
        period = Dates(self.period.days.with_calendars(calendars)) if isinstance(self.period, Dates) else self.period
        return Window(self.name, period, self.desired, self.except_dates.with_calendars(calendars))


class Verdict(NamedTuple):
    """A schedule's desired count, or None for `keep`, and the windows that are active."""

    desired: DesiredCount | None
    windows: tuple[Window, ...]
    is_early: bool = False  # it is that of a time to come, by the schedule's lead


@dataclass(frozen=True, slots=True)
class Timetable:
    zone: tzinfo
    windows: tuple[Window, ...]
    otherwise: DesiredCount | None
    except_dates: Days = NO_DAYS
    lead_minutes: int = 0

    @property
    def desired_counts(self) -> list[DesiredCount]:
        """All that it may ask for."""
        return [*(window.desired for window in self.windows), *([] if self.otherwise is None else [self.otherwise])]

    def with_calendars(self, calendars: Mapping[str, CalendarDays]) -> "Timetable":
        windows = tuple(window.with_calendars(calendars) for window in self.windows)
        return Timetable(
            self.zone, windows, self.otherwise, self.except_dates.with_calendars(calendars), self.lead_minutes
        )

    def holiday_on(self, day: date) -> str:
        """Its name, if the day is in one of the calendars that are named here."""
        sets = [self.except_dates, *(window.except_dates for window in self.windows)]
        sets += [window.period.days for window in self.windows if isinstance(window.period, Dates)]
        return next(filter(None, (calendar.name_of(day) for days in sets for calendar in days.calendars)), "")

    def verdict(self, at: datetime) -> Verdict:
        if self.lead_minutes:
            return next(self.changes(at, at + MINUTE))[1]
        span = span_at(at, self.zone)
        active = [window for window in self.windows if window.active(span)]
        return self._verdict_of([] if span.day in self.except_dates else active)

    def changes(self, start: datetime, end: datetime) -> Iterator[tuple[datetime, Verdict]]:
        """The verdict at `start`, then each time before `end` at which the desired count changes."""
        if not self.lead_minutes:
            return self._written_changes(start, end)
        lead = self.lead_minutes * MINUTE
        changes = _risen_early(self._written_changes(start, end + lead), lead)
        return takewhile(lambda change: change[0] < whole_minute(end), changes)

    def next_change(self, at: datetime) -> datetime | None:
        changes = self.changes(at, at + LOOK_AHEAD)
        next(changes)
        return next((time for time, _ in changes), None)

    def running_and_keep(self, span: Span) -> tuple[int, int]:
        """Without the lead, the span's minutes in which it asks for more than 0, and those in which for nothing."""
        running, idle = 0, span.everything
        for window in () if span.day in self.except_dates else self.windows:
            minutes = window.active(span)
            running, idle = running | (0 if window.desired == ZERO else minutes), idle & ~minutes
        if self.otherwise is None:
            return running, idle
        return running | (0 if self.otherwise == ZERO else idle), 0

    def _written_changes(self, start: datetime, end: datetime) -> Iterator[tuple[datetime, Verdict]]:
        previous: Verdict | None = None
        for span in spans_between(start, end, self.zone):
            windows = () if span.day in self.except_dates else self.windows
            active = [(window, minutes) for window in windows if (minutes := window.active(span))]
            for minute in self._turning_points(span, active):
                verdict = self._verdict_of([window for window, minutes in active if minutes >> minute & 1])
                if previous is None or verdict.desired != previous.desired:
                    yield span.start + minute * MINUTE, verdict
                previous = verdict

    def _verdict_of(self, active: list[Window]) -> Verdict:
        if not active:
            return Verdict(self.otherwise, ())
        return Verdict(
            active[0].desired if len(active) == 1 else highest(each.desired for each in active), tuple(active)
        )

    def _turning_points(self, span: Span, active: list[tuple[Window, int]]) -> Iterator[int]:
        """The span's first minute and each one in which the count may change, found without visiting the others."""
        desired_counts = [(window.desired, minutes) for window, minutes in active]
        idle = span.everything
        for _, minutes in desired_counts:
            idle &= ~minutes
        if self.otherwise is not None:
            desired_counts.append((self.otherwise, idle))
        by_floor: defaultdict[int, int] = defaultdict(int)
        with_baseline, edges = 0, 1
        for desired, minutes in desired_counts:
            by_floor[desired.floor] |= minutes
            with_baseline |= minutes if desired.or_baseline else 0
            edges |= 0 if desired.is_plain else minutes ^ minutes << 1
        edges, this_high = edges | with_baseline ^ with_baseline << 1, 0
        for floor in sorted(by_floor, reverse=True):
            this_high |= by_floor[floor]
            edges |= this_high ^ this_high << 1
        edges &= span.everything
        while edges:
            yield (edges & -edges).bit_length() - 1
            edges &= edges - 1


def _risen_early(changes: Iterator[tuple[datetime, Verdict]], lead: timedelta) -> Iterator[tuple[datetime, Verdict]]:
    """Each rise from 0 comes earlier by the lead. A sleep that is no longer than that is left out."""
    awake: Verdict | None = None
    for time, verdict in changes:
        if verdict.desired == ZERO:
            rise = next(changes, None)
            if rise is None or rise[0] - lead > time:
                yield time, verdict
                awake = None
            if rise is None:
                return
            time, verdict = max(time, rise[0] - lead), rise[1]._replace(is_early=True)
        if awake is None or awake.desired != verdict.desired:
            yield time, verdict
        awake = verdict
