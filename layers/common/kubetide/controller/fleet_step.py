"""What the tick decides for the whole fleet before any cluster is visited: clusters' taints, and then shares."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import NamedTuple

from kubetide.adapters.deadline import NO_DEADLINE, Deadline
from kubetide.adapters.parallel import in_parallel
from kubetide.adapters.store.base import RecordChange
from kubetide.controller.cluster_taints import cluster_taint_changes
from kubetide.controller.decided import Decided, store_decided
from kubetide.controller.from_store import reconcile_registered
from kubetide.controller.situations import Situations
from kubetide.reporting.results import Result
from kubetide.state.cluster_state import read_states
from kubetide.state.configuration import Configuration
from kubetide.state.installation import Installation
from kubetide.state.records import ClusterState

# The rest of a tick's time is for the clusters. Placements that are left over come at the next tick.
_SECONDS_TO_PLACE = 20


class FleetStep(NamedTuple):
    configuration: Configuration
    now: datetime
    states: Mapping[str, ClusterState]
    results: list[Result]
    watched: set[str]  # the clusters that are due each minute


def decide_for_fleet(installation: Installation, deadline: Deadline) -> FleetStep:
    """The clock is read after the records, so that a slow tick cannot replace a later one's decision with its own."""
    store, configuration = installation.store, installation.configuration()
    now, states = installation.now(), read_states(store)
    decided = store_decided(store, cluster_taint_changes(configuration, states, now), now)
    if _changes(decided):
        configuration, now = installation.configuration(), installation.now()
    watched = configuration.tainting.with_work_on_nodes(now)
    if configuration.placements or configuration.unused_shares():
        from kubetide.controller.placing import clusters_to_watch, share_changes  # which loads spread selection

        situations = Situations.stored(installation, configuration, now, states)
        changes = share_changes(configuration, situations, min(deadline, Deadline.after(_SECONDS_TO_PLACE)))
        decided += (moved := store_decided(store, changes, now))
        if _changes(moved):
            written = {each.change.record.version: each.shares for each in moved if each.change and each.change.record}
            configuration = installation.configuration(written)
        watched |= clusters_to_watch(configuration, situations)
    return FleetStep(configuration, now, states, _results(decided), watched)


def as_if_decided(
    installation: Installation, configuration: Configuration, at: datetime, deadline: Deadline = NO_DEADLINE
) -> tuple[Configuration, list[Result]]:
    """For a dry run: with the clusters' taints of that time, and each placement at the end of its move."""
    decided = list(cluster_taint_changes(configuration, {}, at))
    configuration = configuration.after(_changes(decided)) if decided else configuration
    if undecided := [each for each in configuration.placements.values() if not each.is_decided(at)]:
        from kubetide.controller.placing import share_changes
        from kubetide.placement.move import at_its_end

        states = read_states(installation.store)
        used = set[str]().union(*(each.clusters | each.inherited(states) for each in undecided))
        clusters = sorted(configuration.clusters.keys() & used)
        look = partial(reconcile_registered, installation, deadline=deadline, dry_run_of=(configuration, at))
        seen = {each.cluster: each.observations for each in in_parallel(look, clusters) if each.observations}
        situations = Situations(configuration, seen, dict.fromkeys(seen, at), at, states)
        decided += (moved := list(share_changes(configuration, situations, deadline, at_its_end, undecided)))
        configuration = configuration.after(_changes(moved))
    return configuration, _results(decided)


def _changes(decided: Iterable[Decided]) -> list[RecordChange]:
    return [change for each in decided for change in each.changes]


def _results(decided: Iterable[Decided]) -> list[Result]:
    return [result for each in decided for result in each.results]
