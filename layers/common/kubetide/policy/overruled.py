"""Finds windows that are probably meant as exceptions to a higher window, which wins all the same."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import islice

from kubetide.cron.days import CalendarDays, DayRange, Days
from kubetide.cron.periods import Dates, Matching, Once, Period, Recurring
from kubetide.cron.spans import MINUTES_A_DAY, Span, spans_between
from kubetide.policy.timetable import Timetable, Window

# A check reads no clock, so recurring windows are compared over a fixed week or leap year.
_SAMPLE_START = date(2028, 1, 1)
# Which days a calendar has is not known here. Any week that lies outside the sample will do for them.
ANY_CALENDAR = CalendarDays("", dates=Days.of([DayRange(date(2029, 6, 4), date(2029, 6, 10))]))
_DAYS_OF_A_ONE_OFF = 14
# With very many windows of both sorts, fewer days of each one-off are compared.
_MOST_DAYS_COMPARED = 5000


def overruled_windows(timetable: Timetable) -> Iterator[tuple[Window, Window]]:
    """Each window that overlaps a higher and broader one, with that one. A peak inside a long window is no mistake."""
    weekly = all(_is_weekly(window.period) for window in timetable.windows if not _is_one_off(window.period))
    sample = [_whole_day(_SAMPLE_START + timedelta(days=day)) for day in range(7 if weekly else 366)]
    sampled = cache(lambda window: _minutes(window, sample))
    one_offs = sum(_is_one_off(window.period) for window in timetable.windows)
    pairs = one_offs * (len(timetable.windows) - one_offs)
    days = max(1, min(_DAYS_OF_A_ONE_OFF, _MOST_DAYS_COMPARED // max(pairs, 1)))
    for window in timetable.windows:
        higher = [other for other in timetable.windows if other.desired.overrules(window.desired)]
        if not higher:
            continue
        if _is_one_off(window.period):
            winner = _overrules_one_off(window, higher, timetable, days)
        else:
            own = sampled(window)
            overlapping = (other for other in higher if not _is_one_off(other.period) and sampled(other) & own)
            winner = next((other for other in overlapping if sampled(other).bit_count() >= own.bit_count()), None)
        if winner:
            yield window, winner


def _overrules_one_off(window: Window, higher: list[Window], timetable: Timetable, days: int) -> Window | None:
    spans = [
        span
        for day in _first_days(window.period, days)
        if 1970 < day.year < 9000
        for midnight in [datetime.combine(day, time(), timetable.zone)]
        for span in spans_between(midnight, midnight + timedelta(days=1), timetable.zone)
        if span.day not in timetable.except_dates
    ]
    own = _minutes(window, spans)
    for other in higher:
        lost = own & _minutes(other, spans)
        if lost and (lost == own or not _is_one_off(other.period)):
            return other
    return None


def _first_days(period: Period, most: int) -> list[date]:
    if isinstance(period, Once):
        days = range(period.start.toordinal(), period.end.toordinal() + 1)
        return [date.fromordinal(day) for day in days[:most]]
    return list(islice(period.days.examples(), most)) if isinstance(period, Dates) else []


def _minutes(window: Window, spans: list[Span]) -> int:
    return int.from_bytes(b"".join(window.active(span).to_bytes(MINUTES_A_DAY // 8) for span in spans))


def _whole_day(day: date) -> Span:
    return Span(datetime.combine(day, time(), UTC), MINUTES_A_DAY, day, 0)


def _is_one_off(period: Period) -> bool:
    return isinstance(period, Once | Dates)


def _is_weekly(period: Period) -> bool:
    if isinstance(period, Recurring):
        return period.start.is_weekly and period.end.is_weekly
    return isinstance(period, Matching) and period.expression.is_weekly
