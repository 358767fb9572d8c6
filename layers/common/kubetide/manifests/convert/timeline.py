"""The count that another tool gives a workload over time. Every converter reads its tool into this one form."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import Literal, NamedTuple, TypeAlias

from kubetide.cron.spans import MINUTE
from kubetide.manifests.convert.week import WHOLE_WEEK, latched, minute_of_week, minutes_ahead, minutes_until, shifted
from kubetide.model.base import JsonObject
from kubetide.model.times import load_zone

LONG_AGO, FOR_GOOD = datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


class AtLeast(NamedTuple):
    replicas: int


Count: TypeAlias = int | AtLeast | Literal["baseline", "keep"]
Week: TypeAlias = dict[Count, int]  # the minutes of each count


class Repeating(NamedTuple):
    """Minutes of each week, or the window that was `written` for them, or both."""

    zone: str
    week: int | None
    written: JsonObject | None = None


class Interval(NamedTuple):
    start: datetime
    end: datetime


Period: TypeAlias = Repeating | Interval
ALWAYS = Repeating("", WHOLE_WEEK)


class Layer(NamedTuple):
    when: Sequence[Period]
    then: "Count | Timeline"


class Piece(NamedTuple):
    """Wall-clock time in which no interval starts or ends, so that one week repeats."""

    start: datetime
    end: datetime
    week: Week

    def runs(self) -> Iterator[tuple[datetime, datetime, Count]]:
        at = self.start
        while at < self.end:
            minute = minute_of_week(at)
            count = next(count for count, minutes in self.week.items() if minutes >> minute & 1)
            others = WHOLE_WEEK & ~self.week[count]
            until = min(at + minutes_until(others, minute) * MINUTE, self.end) if others else self.end
            yield at, until, count
            at = until


@dataclass(frozen=True)
class Timeline:
    """The last layer that is active decides. `fields` go into the schedules as they are."""

    otherwise: Count
    layers: Sequence[Layer] = ()
    fields: JsonObject = field(default_factory=dict)

    def periods(self) -> Iterator[Period]:
        for when, then in self.layers:
            yield from when
            yield from then.periods() if isinstance(then, Timeline) else ()

    @property
    def zones(self) -> list[str]:
        return list(dict.fromkeys(each.zone for each in self.periods() if isinstance(each, Repeating) and each.zone))

    @property
    def zone(self) -> str:
        return next(iter(self.zones), "UTC")

    @property
    def has_one_clock(self) -> bool:
        """Whether all its zones change their clocks together, so that one of them can stand for the others."""
        zones = self.zones
        return all(len(minutes_ahead(zones[0], other)) == 1 for other in zones[1:])

    def week(self, zone: str, at: datetime | None = None) -> Week:
        """With the intervals that are active `at` that instant, or else with none."""
        week, free = defaultdict[Count, int](int), WHOLE_WEEK
        for when, then in reversed(self.layers):
            if active := free & union(_minutes(period, zone, at) for period in when):
                inner: Week = then.week(zone, at) if isinstance(then, Timeline) else {then: WHOLE_WEEK}
                for count, minutes in inner.items():
                    week[count] |= minutes & active
                free &= ~active
        week[self.otherwise] |= free
        return {count: minutes for count, minutes in week.items() if minutes}

    def pieces(self) -> list[Piece]:
        zone = self.zone
        edges = {edge for period in self.periods() if isinstance(period, Interval) for edge in period}
        instants = sorted({LONG_AGO, FOR_GOOD, *(edge for edge in edges if LONG_AGO < edge < FOR_GOOD)})
        walls = {at: at.astimezone(load_zone(zone)).replace(tzinfo=None) for at in instants}
        return [Piece(walls[start], walls[end], self.week(zone, start)) for start, end in pairwise(instants)]

    def counts(self) -> set[Count]:
        return {count for piece in self.pieces() for count in piece.week}

    def while_up(self, inner: "Timeline") -> "Timeline":
        """This one's numbers, and the inner one wherever this leaves a workload at its own count."""

        def filled(then: Count | Timeline) -> Count | Timeline:
            if isinstance(then, Timeline):
                return then.while_up(inner)
            return then if isinstance(then, int) else inner

        layers = [Layer(when, filled(then)) for when, then in self.layers]
        if isinstance(self.otherwise, int):
            return replace(self, layers=layers)
        return replace(self, otherwise=inner.otherwise, layers=[Layer([ALWAYS], inner), *layers])


def union(weeks: Iterable[int]) -> int:
    return reduce(or_, weeks, 0)


def _minutes(period: Period, zone: str, at: datetime | None) -> int:
    if isinstance(period, Interval):
        return WHOLE_WEEK if at and period.start <= at < period.end else 0
    assert period.week is not None
    return shifted(period.week, minutes_ahead(zone, period.zone)[0]) if period.zone not in ("", zone) else period.week


def whole_minutes(start: datetime, end: datetime) -> Interval:
    """The minutes that begin within those instants."""
    return Interval(*((at.astimezone(UTC) + timedelta(seconds=59)).replace(second=0) for at in (start, end)))


def held(actions: Timeline, otherwise: Count) -> Timeline:
    """For a tool that acts only now and then: each count lasts through the `keep` minutes that follow it.

    Before the first action a workload is at its baseline. `otherwise` only chooses the count that needs no window.
    """
    zone = actions.zone

    def as_timeline(week: Week) -> Timeline:
        return Timeline(otherwise, [Layer([Repeating(zone, minutes)], count) for count, minutes in week.items()])

    def between(start: datetime, end: datetime) -> list[Period]:
        return [Interval(*(at.replace(tzinfo=load_zone(zone)).astimezone(UTC) for at in (start, end)))]

    usual = _steady(actions.week(zone))
    layers = list(as_timeline(usual).layers)
    pieces = actions.pieces()
    count: Count | None = None if _steady(pieces[0].week) else "baseline"
    for start, end, week in pieces:
        steady, acting = _steady(week), WHOLE_WEEK & ~week.get("keep", 0)
        first = min(start + minutes_until(acting, minute_of_week(start)) * MINUTE, end) if acting else end
        if start < first and count is not None:
            layers.append(Layer(between(start, first), count))
        if first < end:
            count = next(Piece(end - MINUTE, end, steady).runs())[2]
            if steady != usual:
                layers.append(Layer(between(first, end), count if len(steady) == 1 else as_timeline(steady)))
    return Timeline(otherwise, layers)


def _steady(actions: Week) -> Week:
    acting = WHOLE_WEEK & ~actions.get("keep", 0)
    return {count: latched(minutes, acting & ~minutes) for count, minutes in actions.items() if count != "keep"}
