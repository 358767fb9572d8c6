"""A timeline as the time zone, windows and `otherwise` of schedules."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice
from operator import eq
from typing import TypeAlias

from kubetide.cron.spans import MINUTE
from kubetide.manifests.convert.source import unconvertible
from kubetide.manifests.convert.timeline import AtLeast, Count, Interval, Period, Piece, Repeating, Timeline
from kubetide.manifests.convert.week import windows_for
from kubetide.model.base import JsonObject
from kubetide.model.limits import MAX_WINDOWS
from kubetide.model.times import load_zone

_DAY = timedelta(days=1)
_Run: TypeAlias = tuple[datetime, datetime, Count]


def specs_for(timeline: Timeline) -> list[JsonObject]:
    """Windows that the user wrote are kept. Otherwise it is one schedule, if one can say it all."""
    is_written = all(isinstance(period, Repeating) and period.written for period in timeline.periods())
    if is_written and not any(isinstance(layer.then, Timeline) for layer in timeline.layers):
        return _layered(timeline)
    spec = one_spec(timeline, timeline.otherwise)
    return [spec] if spec else _layered(timeline)


def one_spec(timeline: Timeline, otherwise: Count) -> JsonObject | None:
    """A window for every count but `otherwise`. Days on which an interval lowers the count are written out singly."""
    if not timeline.has_one_clock or any(isinstance(p, Repeating) and p.week is None for p in timeline.periods()):
        return None
    zone, pieces = timeline.zone, timeline.pieces()
    usual = timeline.week(zone)
    weekly = {count: minutes for count, minutes in usual.items() if count != otherwise}
    runs, rewritten, days_off = [], [], list[tuple[date, date]]()
    for piece in pieces:
        count = next(iter(piece.week))
        if piece.week == usual or all(map(eq, piece.runs(), piece._replace(week=usual).runs())):
            rewritten.append(piece)
        elif len(piece.week) == 1 and count != otherwise and all(_covers(count, each) for each in weekly):
            runs.append((piece.start, piece.end, count))
        else:
            rewritten.append(piece)
            first, last = piece.start.date(), (piece.end - MINUTE).date()
            follows_on = days_off and first - days_off[-1][1] <= _DAY
            days_off.append((days_off.pop()[0] if follows_on else first, last))
    most = MAX_WINDOWS + len(pieces)  # still too many once those that touch are joined
    runs += islice((run for run in _runs_on(days_off, rewritten) if run[2] != otherwise), most)
    written = [str(first) if first == last else f"{first}..{last}" for first, last in days_off]
    excepted = {"exceptDates": written} if written else {}
    windows = [window for count, week in weekly.items() for window in windows_for(week, _desired(count) | excepted)]
    windows += [_once(start, end, zone) | _desired(count) for start, end, count in _joined(runs)]
    if len(windows) > MAX_WINDOWS:
        return None
    return {"timezone": zone, "windows": windows, "otherwise": otherwise, **timeline.fields}


def _layered(timeline: Timeline) -> list[JsonObject]:
    """A schedule for each time zone, and a new priority for each layer that the highest count would not let win."""
    specs: dict[tuple[int, str], JsonObject] = {}

    def windows_of(priority: int, zone: str) -> list[JsonObject]:
        otherwise = "keep" if priority else timeline.otherwise
        empty = {"timezone": zone, "windows": [], "otherwise": otherwise, "priority": priority, **timeline.fields}
        windows: list[JsonObject] = specs.setdefault((priority, zone), empty)["windows"]
        return windows

    first_zone, priority, below = timeline.zone, 0, {timeline.otherwise}
    windows_of(priority, first_zone)
    for when, count in timeline.layers:
        if isinstance(count, Timeline):
            raise unconvertible("its times and dates are too intricate for a schedule; write the schedule by hand")
        if when and not all(_covers(count, each) for each in below):
            priority, below = priority + 1, set()
        for period in when:
            below.add(count)
            zone = period.zone if isinstance(period, Repeating) and period.zone else first_zone
            windows_of(priority, zone).extend(_windows(period, _desired(count), zone))
    return list(specs.values())


def _windows(period: Period, desired: JsonObject, zone: str) -> list[JsonObject]:
    if isinstance(period, Interval):
        start, end = (at.astimezone(load_zone(zone)).replace(tzinfo=None) for at in period)
        return [_once(start, end, zone) | desired]
    return [period.written | desired] if period.written else windows_for(period.week or 0, desired)


def _covers(count: Count, other: Count) -> bool:
    """Whether it is at least as high, whatever the baseline."""

    def parts(each: Count) -> tuple[int, bool]:
        if isinstance(each, AtLeast):
            return each.replicas, True
        return (each, False) if isinstance(each, int) else (0, each == "baseline")

    return all(ours >= theirs for ours, theirs in zip(parts(count), parts(other), strict=True))


def _desired(count: Count) -> JsonObject:
    return {"atLeast": count.replicas} if isinstance(count, AtLeast) else {"desiredReplicas": count}


def _once(start: datetime, end: datetime, zone: str) -> JsonObject:
    # Without its offset, a time in a repeated hour would mean the first of the two.
    written = ((at.replace(tzinfo=load_zone(zone)) if at.fold else at).isoformat("T", "minutes") for at in (start, end))
    return dict(zip(("from", "until"), written, strict=True))


def _runs_on(ranges: list[tuple[date, date]], pieces: list[Piece]) -> Iterator[_Run]:
    for first, last in ranges:
        since, until = (datetime.combine(day, time()) for day in (first, last + _DAY))
        for start, end, week in pieces:
            yield from Piece(max(start, since), min(end, until), week).runs()


def _joined(runs: Iterable[_Run]) -> list[_Run]:
    joined: list[_Run] = []
    for start, end, count in sorted(runs, key=lambda run: run[0]):
        if joined and joined[-1][1:] == (start, count):
            start = joined.pop()[0]
        joined.append((start, end, count))
    return joined
