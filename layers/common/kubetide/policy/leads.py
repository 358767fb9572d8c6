"""Leads as the manifests alone give them, for those who do not look at a cluster: the tick, and a preview."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, reduce
from itertools import groupby
from operator import itemgetter, or_

from kubetide.cron.spans import MINUTE
from kubetide.policy.desired import BASELINE, highest
from kubetide.policy.graph import Graph
from kubetide.policy.minutes import NOW, Minutes, each_of
from kubetide.policy.observed import Key
from kubetide.policy.order import Member, Order
from kubetide.policy.schedule import Override, Schedule
from kubetide.policy.targets import Kind
from kubetide.policy.timetable import Verdict

_SCHEDULE = Kind("", "schedule")


class BegunLeads:
    """At one time. Clusters that share a graph or a schedule share the work."""

    def __init__(self, at: datetime) -> None:
        self._at, self._rises, self._coming = at, cache(_rises), cache(self._rises_in)

    def of(self, graph: Graph, overrides: Iterable[Override]) -> Iterator[str]:
        """Texts that change in each minute in which a dependency's lead may begin, and hardly ever otherwise."""
        if not graph.longest_lead_minutes:
            return
        minutes = Minutes(self._at, 1 + graph.longest_lead_minutes)
        ends = ((minutes.before(override.until) + 1) & minutes.all & ~NOW for override in overrides)
        for minute in each_of(reduce(or_, ends, self._coming(graph, minutes))):
            yield f"{minutes.time_of(minute)} {(graph.lead_sums >> minute).bit_count()}"

    def _rises_in(self, graph: Graph, minutes: Minutes) -> int:
        # A dependent also rises when a schedule of a higher priority wakes it, or stops holding it down.
        is_ranked = len({each.priority for each in graph.schedules.values()}) > 1
        causes = (graph.schedules[name] for name, needed in graph.dependencies.items() if needed or is_ranked)
        return reduce(or_, (self._rises(each, minutes) for each in causes), 0)


class Needs:
    """When dependents need a schedule, in any of these graphs. What is kept or suspended is taken to be running."""

    def __init__(self, graphs: Sequence[Graph]) -> None:
        self._graphs, self._needed_minutes = graphs, cache(_needed_minutes)

    def of(self, schedule: Schedule, start: datetime, end: datetime) -> int:
        graphs = [each for each in self._graphs if schedule.name in each.schedules and not schedule.is_frozen]
        if schedule.placement or not schedule.targets:  # no need changes a share, or a TaintSchedule of that name
            return 0
        return reduce(or_, (self._needed_minutes(each, start, end).get(schedule.name, 0) for each in graphs), 0)


def with_needs(
    changes: Iterator[tuple[datetime, Verdict]], needed: int, start: datetime, end: datetime
) -> Iterator[tuple[datetime, Verdict]]:
    """A timetable's changes, raised to at least `baseline` in the minutes in which it is needed."""
    minutes = Minutes(start, (end - start) // MINUTE)
    turns = ((minutes.time_of(minute), None) for minute in minutes.edges(needed))
    own, is_needed, last = Verdict(None, ()), bool(needed & NOW), None
    for time, events in groupby(heapq.merge(changes, turns, key=itemgetter(0)), itemgetter(0)):
        for _, verdict in events:
            own, is_needed = verdict or own, is_needed != (verdict is None)
        raised = own._replace(desired=highest([own.desired or BASELINE, BASELINE])) if is_needed else own
        if last is None or raised.desired != last.desired:
            yield time, (last := raised)


def _needed_minutes(graph: Graph, start: datetime, end: datetime) -> dict[str, int]:
    minutes = Minutes(start, (end - start) // MINUTE + 1 + graph.longest_lead_minutes)

    def running(schedule: Schedule) -> int:
        if not graph.dependencies[schedule.name]:
            return 0  # nothing follows from it, so the work is spared
        if schedule.is_frozen or not schedule.timetable or schedule.name in graph.always_needed:
            return minutes.all
        asked = minutes.asked_by(schedule.timetable)
        return asked.running | asked.keep

    members = [Member(Key(_SCHEDULE, "", name), [name], running(each)) for name, each in graph.schedules.items()]
    needs = {key.name: need.minutes for key, need in Order(graph, members).needs().items()}
    return needs | dict.fromkeys(graph.always_needed, minutes.all)


def _rises(schedule: Schedule, minutes: Minutes) -> int:
    """The minutes in which it asks for more than 0 again."""
    if schedule.is_frozen or not schedule.timetable:
        return 0
    running, keep = minutes.asked_by(schedule.timetable)
    return (running & ~(running << 1) | keep & ~(keep << 1)) & ~NOW
