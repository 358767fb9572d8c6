"""The tick's first step: registered clusters get the taints of their TaintSchedules, and lose those that are over."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from kubetide.controller.decided import Decided
from kubetide.model.taint import Taint
from kubetide.reporting.history import Entry
from kubetide.reporting.results import Result
from kubetide.state.configuration import Configuration
from kubetide.state.records import TIMED_TAINTS, ClusterState
from kubetide.state.timed_taints import StoredTimedTaints, timed_taints_change
from kubetide.taints.ownership import Tainted

# The request that stored an expiry may be tainting nodes for this long.
_LONGEST_REQUEST = timedelta(minutes=1)
# For the taints of a schedule that was deleted with --orphan.
_FOR_GOOD = datetime(9000, 1, 1, tzinfo=UTC)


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
        stored = tainting.timed.get(name) or StoredTimedTaints()
        wanted = {each.name: each.taints for each in tainting.of_clusters.get(name, ()) if each.name in active}
        before = configuration.taints_of(name)
        left = [
            each.model_copy(update={"until": _FOR_GOOD}) if orphaned.intersection(each.schedules) else each
            for each in before.timed
        ]
        after = before._replace(timed=left).scheduled(wanted, lambda owner: owner not in kept, now)
        # From then on the cluster's own state says that taints are left to remove, if any are.
        visited = states[name].last_reconcile if name in states else None
        expiries = [
            each for each in stored.node_expiries if not (visited and each + _LONGEST_REQUEST <= visited <= now)
        ]
        timed = stored.model_copy(update={"taints": after.timed, "node_expiries": expiries})
        change = (
            None if timed == stored else timed_taints_change(name, timed, configuration.version_if(TIMED_TAINTS, name))
        )
        results = [*_changes(name, before, after, "removed", "from"), *_changes(name, after, before, "added", "to")]
        entries = [Entry.of(now, each) for each in results]
        failures = [
            Result.failed(f"the cluster has {other} already, and kubetide replaces no taint", **_subject(name, owner))
            for owner, taints in wanted.items()
            for other in filter(None, map(after.in_the_way_of, taints))
        ]
        if change or failures:
            yield Decided(change, results + failures, entries)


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
