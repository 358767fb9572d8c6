"""The tick's first step: registered clusters get the taints of their TaintSchedules, and lose those that are over."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from kubetide.controller.decided import Decided
from kubetide.model.taint import Taint
from kubetide.reporting.history import Entry
from kubetide.reporting.results import Result
from kubetide.state.configuration import Configuration
from kubetide.state.records import TIMED_TAINTS, ClusterState
from kubetide.state.timed_taints import LOST, StoredTimedTaints, timed_taints_change
from kubetide.taints.ownership import FOR_GOOD, Tainted

# The request that stored an expiry may be tainting nodes for this long.
_LONGEST_REQUEST = timedelta(minutes=1)
_WAS_CORRUPT = "its record of timed taints was corrupt; if the cluster itself had a taint with an end, add that again"


def cluster_taint_changes(
    configuration: Configuration, states: Mapping[str, ClusterState], now: datetime
) -> Iterator[Decided]:
    tainting = configuration.tainting
    kept = {each.name for each in tainting.schedules.values() if each.is_frozen} - tainting.deleting.keys()
    orphaned = {each.name for each in tainting.orphaned}
    active = {name for name, each in tainting.schedules.items() if each.is_active(now)}
    for name in sorted((tainting.timed.keys() | tainting.of_clusters.keys()) & configuration.clusters.keys()):
        if (TIMED_TAINTS, name) in configuration.unreadable:
            continue
        stored, before = tainting.timed.get(name) or StoredTimedTaints(), configuration.taints_of(name)
        wanted = {each.name: each.taints for each in tainting.of_clusters.get(name, ()) if each.name in active}
        after = _with_orphans(before, orphaned).scheduled(wanted, lambda owner: owner not in kept, now)
        expiries = _expiries_left(stored.node_expiries, states.get(name), now)
        timed = stored.model_copy(update={"taints": after.timed, "node_expiries": expiries})
        news = [*_changes(name, before, after, "removed", "from"), *_changes(name, after, before, "added", "to")]
        news += [Result.failed(_WAS_CORRUPT, **_subject(name, None))] * (LOST in stored.node_expiries)
        clashes = [
            Result.failed(f"the cluster has {other} already, and kubetide replaces no taint", **_subject(name, owner))
            for owner, taints in wanted.items()
            for other in filter(None, map(after.in_the_way_of, taints))
        ]
        if timed != stored:
            change = timed_taints_change(name, timed, configuration.version_if(TIMED_TAINTS, name))
            yield Decided(change, news + clashes, [Entry.of(now, each) for each in news])
        elif clashes:
            yield Decided(None, clashes)


def _with_orphans(tainted: Tainted, orphaned: set[str]) -> Tainted:
    lasting = {"until": FOR_GOOD}
    timed = [
        each.model_copy(update=lasting) if orphaned.intersection(each.schedules) else each for each in tainted.timed
    ]
    return tainted._replace(timed=timed)


def _expiries_left(expiries: list[datetime], state: ClusterState | None, now: datetime) -> list[datetime]:
    """Once a reconcile has come after one, the cluster's own state says whether taints are left to remove."""
    visited = state.last_reconcile if state else None
    expiries = [now if each == LOST else each for each in expiries]
    return [each for each in expiries if not (visited and each + _LONGEST_REQUEST <= visited <= now)]


def _changes(cluster: str, having: Tainted, lacking: Tainted, verb: str, preposition: str) -> Iterator[Result]:
    others: set[Taint] = set(lacking.taints)
    for each in (each for each in having.timed if each.taint not in others):
        why = "" if each.schedules else ", as its time is up"
        yield Result(
            action="tainted",
            reason=f"{verb} {each.taint} {preposition} the cluster{why}",
            state="ready" if verb == "added" else "asleep",
            **_subject(cluster, next(iter(each.schedules), None)),
        )


def _subject(cluster: str, schedule: str | None) -> dict[str, Any]:
    kind = "TaintSchedule" if schedule else "Cluster"
    return {"cluster": cluster, "kind": kind, "name": schedule or cluster, "schedule": schedule}
