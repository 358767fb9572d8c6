"""The schedules that have a placement, each with its clusters and its stored shares."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from kubetide.manifests.cluster_matching import Placer, choice_of
from kubetide.model.text import digest_of
from kubetide.placement.shares import NEXT_TICK
from kubetide.placement.situation import Members
from kubetide.policy.desired import DesiredCount
from kubetide.policy.schedule import Schedule
from kubetide.policy.states import SETTLED, State
from kubetide.policy.timetable import Timetable
from kubetide.spread.clusters import SpreadCluster
from kubetide.state.placements import StoredShares
from kubetide.state.records import ClusterState

SUSPENDED = "it is suspended, so nothing moves"


@dataclass(frozen=True)
class Placed:
    schedule: Schedule
    version: str
    is_deleted: bool  # it then has no members, and goes on until its clusters are back at their baselines
    members: Members
    shares: StoredShares
    selected_before: frozenset[str] = frozenset()  # if it is deleted, and has no shares that say where it ran

    @property
    def name(self) -> str:
        return self.schedule.name

    @cached_property
    def clusters(self) -> frozenset[str]:
        """Also those that it no longer selects, and has yet to let go."""
        names = self.members.names
        is_all = names.issuperset(self.shares.counts) and not self.selected_before
        return names if is_all else names.union(self.shares.counts, self.selected_before)

    @property
    def is_suspended(self) -> bool:
        return self.schedule.suspended and not self.is_deleted

    def inherits(self, cluster: str, state: ClusterState) -> bool:
        """Whether it holds a cluster that it does not select, from before it had a placement or lost its shares."""
        is_unknown = not self.shares.decided_for and cluster not in self.clusters
        return is_unknown and any(self.schedule.label in labels for labels in state.holds.values())

    def inherited(self, states: Mapping[str, ClusterState]) -> frozenset[str]:
        return frozenset(
            () if self.shares.decided_for else (name for name in states if self.inherits(name, states[name]))
        )

    def total(self, at: datetime) -> int | None:
        desired = self.schedule.timetable.verdict(at).desired if self.schedule.timetable else None
        return None if self.is_deleted or desired is None else desired.floor

    def decided_for(self, at: datetime) -> str:
        return f"{self.version} {self.total(at)} {self.members.digest}"

    def is_decided(self, at: datetime) -> bool:
        """Whether its shares are those for the schedule, the total and the clusters as they are now."""
        shares = self.shares
        return shares.decided_for == self.decided_for(at) and not (shares.wants_rebalance or shares.looking_since)

    def state(self, at: datetime) -> tuple[State, str]:
        if self.is_suspended:
            return "waiting", SUSPENDED
        if not (self.is_decided(at) or self.shares.looking_since):
            return "waiting", NEXT_TICK
        return self.shares.state, self.shares.message

    def digest(self) -> str:
        """It changes when its clusters have something new to do, or to report."""
        shares = self.shares
        return f"{self.version} {shares.epoch} {shares.lower_until} {shares.looking_since} {shares.state}"

    def on(self, cluster: str, at: datetime) -> Schedule:
        """As that cluster obeys it: with its share in the place of the windows."""
        is_released = cluster not in self.members.names
        # A cluster is let go before another placement gets it, but a renamed schedule takes over from its deleted self.
        precedence = 1 if self.is_deleted else -1 if is_released else 0
        share = self.shares.share_of(cluster, at, is_current=self.is_decided(at), is_released=is_released)
        assert self.schedule.timetable
        total = self.schedule.timetable.verdict(at).desired
        maximum = total.autoscaler_max if total and share.replicas and not is_released else None
        count = None if share.replicas is None else DesiredCount(share.replicas, autoscaler_max=maximum)
        return replace(
            self.schedule,
            share=share._replace(epoch=self.shares.epoch, precedence=precedence),
            timetable=Timetable(self.schedule.timetable.zone, (), count),
            suspended=self.is_suspended,
        )


class Placements(dict[str, Placed]):
    """By name."""

    def __init__(
        self,
        schedules: Iterable[tuple[Schedule, str, str | None]],
        shares: Mapping[str, StoredShares],
        placer: Placer,
        spread_cluster: Callable[[str], SpreadCluster],
    ) -> None:
        """Each schedule comes with its version, and how it is being deleted."""
        self._spread_cluster, self._placer = spread_cluster, placer
        self._members, self._traits = dict[object, Members](), dict[str, tuple[SpreadCluster, str]]()
        self._outside = defaultdict[str, list[Placed]](list)
        for schedule, version, deleting in schedules:
            target, own = str(schedule.targets[0]), shares.get(schedule.name)
            own = own if own and own.target == target else StoredShares(target=target)
            if deleting == "orphan" or (deleting and own.decided_for and not own.counts):
                continue
            members = Members([]) if deleting else self._members_of(schedule)
            selected = self._members_of(schedule).names if deleting and not own.decided_for else frozenset()
            self[schedule.name] = placed = Placed(schedule, version, bool(deleting), members, own, selected)
            for cluster in () if placed.clusters is members.names else placed.clusters - members.names:
                self._outside[cluster].append(placed)

    def letting_go(self, cluster: str) -> list[Placed]:
        """Those that no longer select the cluster, and still decide its count."""
        return self._outside.get(cluster, [])

    def successor_of(self, deleted: Placed, at: datetime) -> str | None:
        """A placement of the same workload that has taken over some of its clusters, unless that has settled."""
        heirs = (each for each in self.values() if each.shares.target == deleted.shares.target)
        return next(
            (
                each.name
                for each in heirs
                if not each.members.names.isdisjoint(deleted.clusters) and each.state(at)[0] not in SETTLED
            ),
            None,
        )

    def _members_of(self, schedule: Schedule) -> Members:
        if (choice := choice_of(schedule)) not in self._members:
            traits = [self._traits_of(name) for name in sorted(self._placer.clusters_of(schedule))]
            self._members[choice] = Members([each for each, _ in traits], digest_of(text for _, text in traits))
        return self._members[choice]

    def _traits_of(self, name: str) -> tuple[SpreadCluster, str]:
        if name not in self._traits:
            cluster = self._spread_cluster(name)
            self._traits[name] = cluster, json.dumps(cluster.model_dump(exclude_defaults=True))
        return self._traits[name]
