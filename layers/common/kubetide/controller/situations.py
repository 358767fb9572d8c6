"""What the last reconciles say of the fleet, as the move rule takes it."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property

from kubetide.placement.situation import Contact, Observation, Situation
from kubetide.policy.progress import READY_TIMEOUT
from kubetide.state.cluster_state import read_states
from kubetide.state.configuration import Configuration
from kubetide.state.installation import Installation
from kubetide.state.placed import Placed
from kubetide.state.placements import Observations, StoredShares
from kubetide.state.records import CLUSTER, ClusterState


class Situations:
    def __init__(
        self,
        configuration: Configuration,
        observations: Mapping[str, Observations],
        times: Mapping[str, datetime | None],
        now: datetime,
        states: Mapping[str, ClusterState],
    ) -> None:
        """`times` are those of the observations."""
        self.now = now
        self._states = {name: each for name, each in states.items() if name in configuration.clusters}
        self.observations, self._contacts = dict[str, Observations](), dict[str, Contact]()
        for name, each in observations.items():
            if name in configuration.clusters and (at := times.get(name)):
                self.observations[name], self._contacts[name] = each, Contact(at, each.unreachable_since)
        self._errors = {name: each.error for name, each in self.observations.items() if each.error}
        self._errors |= {key: why for (kind, key), why in configuration.unreadable.items() if kind == CLUSTER}
        self._registered = {*configuration.clusters, *self._errors}
        self.unreachable = {name for name, each in self.observations.items() if each.unreachable_since}

    @classmethod
    def stored(
        cls,
        installation: Installation,
        configuration: Configuration,
        now: datetime,
        states: Mapping[str, ClusterState] | None = None,
    ) -> "Situations":
        """The states are read first, so that an observation is never taken for newer than it is."""
        states = read_states(installation.store) if states is None else states
        times = {name: each.last_reconcile for name, each in states.items()}
        return cls(configuration, installation.observations(), times, now, states)

    def of(self, placed: Placed) -> Situation:
        schedule, name = placed.schedule, placed.name
        assert schedule.placement
        clusters = self.clusters_of(placed)
        return Situation(
            name=name,
            now=self.now,
            total=placed.total(self.now),
            placement=schedule.placement,
            decided_for=placed.decided_for(self.now),
            members=placed.members,
            observations={each: row for each, row in self._rows.get(name, {}).items() if each in clusters},
            contacts=self._contacts,
            errors=self._errors,
            ready_timeout=schedule.ready_timeout or READY_TIMEOUT,
            failover_after=schedule.failover_after,
            is_fault_ours=2 * len(self.unreachable) > len(self._registered),
            inherited=clusters.difference(placed.members.names, placed.shares.counts),
        )

    def clusters_of(self, placed: Placed) -> frozenset[str]:
        return placed.clusters | inherited if (inherited := self._inherited(placed)) else placed.clusters

    def _inherited(self, placed: Placed) -> set[str]:
        """Less the clusters where a predecessor turned out to hold only other workloads."""
        found = placed.inherited(self._states)
        return {name for name in found if not self._noteworthy.get(placed.name, {}).get(name)}

    def shares_of(self, placed: Placed) -> StoredShares:
        """A cluster that has been deleted can be told nothing any more."""
        shares = placed.shares
        if self._registered.issuperset(shares.counts):
            return shares
        counts = {name: count for name, count in shares.counts.items() if name in self._registered}
        return shares.model_copy(update={"counts": counts})

    def is_at_rest(self, placed: Placed) -> bool:
        """Whether the move rule would change nothing. This is much quicker than asking it."""
        shares, noteworthy = placed.shares, self._noteworthy.get(placed.name, {})
        if shares.since or shares.carried or shares.lower_until or not placed.is_decided(self.now):
            return False
        if self._inherited(placed):
            return False
        own = {cluster: why for cluster, why in noteworthy.items() if cluster in placed.clusters}
        return own == shares.left_out and placed.clusters.isdisjoint(self._errors) and shares is self.shares_of(placed)

    @cached_property
    def _rows(self) -> dict[str, dict[str, Observation]]:
        """By placement, and then by cluster."""
        found = defaultdict[str, dict[str, Observation]](dict)
        for cluster, each in self.observations.items():
            for name, row in each.placements.items():
                found[name][cluster] = row
        return found

    @cached_property
    def _noteworthy(self) -> dict[str, dict[str, str | None]]:
        found = defaultdict[str, dict[str, str | None]](dict)
        for cluster, each in self.observations.items():
            for name, why in each.noteworthy.items():
                found[name][cluster] = why
        return found
