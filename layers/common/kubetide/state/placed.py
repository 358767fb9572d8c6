"""The schedules that have a placement, each with its clusters and its stored shares."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from kubetide.manifests.cluster_matching import Placer, choice_of
from kubetide.model.text import digest_of
from kubetide.placement.shares import NEXT_TICK
from kubetide.placement.situation import Members
from kubetide.policy.desired import DesiredCount
from kubetide.policy.schedule import Schedule
from kubetide.policy.states import State
from kubetide.policy.timetable import Timetable
from kubetide.spread.clusters import SpreadCluster
from kubetide.state.cluster_state import held_for
from kubetide.state.placements import StoredShares
from kubetide.state.records import ClusterState

SUSPENDED = "it is suspended, so nothing moves"
BROKEN = "it has errors, so nothing moves; `kubetide get schedules` names them"
_KEPT_BY_A_RENAME = ("shares", "away", "rooms", "carried", "carried_for", "carried_until")


@dataclass(frozen=True)
class Placed:
    schedule: Schedule
    version: str
    is_deleted: bool  # it then has no members, and goes on until its clusters are back at their baselines
    members: Members
    shares: StoredShares
    predecessors: frozenset[str] = frozenset()  # the labels of the deleted schedules that it takes over from
    elsewhere: frozenset[str] = frozenset()  # the clusters where another schedule places the same workload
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

    @cached_property
    def _inherits_from(self) -> frozenset[str]:
        """From itself too, if it had no placement before or has lost its shares."""
        return self.predecessors if self.shares.decided_for else self.predecessors | {self.schedule.label}

    def inherits(self, cluster: str, state: ClusterState) -> bool:
        """Whether replicas may be held for it in a cluster that it does not know. Only a reconcile can tell."""
        if not self._inherits_from or cluster in self.clusters or cluster in self.elsewhere:
            return False
        return not self._inherits_from.isdisjoint(held_for(state))

    def inherited(self, states: Mapping[str, ClusterState]) -> frozenset[str]:
        return frozenset(name for name in (states if self._inherits_from else ()) if self.inherits(name, states[name]))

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
        share = self.shares.share_of(cluster, at, is_current=self.is_decided(at), is_released=is_released)
        inherits_from = frozenset() if cluster in self.clusters else self._inherits_from
        assert self.schedule.timetable
        total = self.schedule.timetable.verdict(at).desired
        maximum = total.autoscaler_max if total and share.replicas and not is_released else None
        count = None if share.replicas is None else DesiredCount(share.replicas, autoscaler_max=maximum)
        totals = None if is_released or self.is_suspended else self.schedule.timetable
        return replace(
            self.schedule,
            share=share._replace(
                epoch=self.shares.epoch, is_leaving=is_released, inherits_from=inherits_from, totals=totals
            ),
            timetable=Timetable(self.schedule.timetable.zone, (), count),
            suspended=self.is_suspended,
        )


class Placements(dict[str, Placed]):
    """By name."""

    def __init__(
        self,
        schedules: Iterable[tuple[Schedule, str, str | None]],
        releasing: Sequence[Schedule],
        shares: Mapping[str, StoredShares],
        placer: Placer,
        spread_cluster: Callable[[str], SpreadCluster],
    ) -> None:
        """Each schedule comes with its version, and how it is being deleted. `releasing` has all deleted ones."""
        self._spread_cluster, self._placer = spread_cluster, placer
        self._members, self._traits = dict[object, Members](), dict[str, tuple[SpreadCluster, str]]()
        self._outside = defaultdict[str, list[Placed]](list)
        given, live = list(schedules), defaultdict[str, list[Schedule]](list)
        for schedule in (schedule for schedule, _, deleting in given if not deleting):
            live[str(schedule.targets[0])].append(schedule)
        predecessors = {each: self._predecessors(each, releasing) for same in live.values() for each in same}
        self.taken_over = Counter(each.name for found in predecessors.values() for each in found)  # by how many
        for schedule, version, deleting in given:
            target, own = str(schedule.targets[0]), shares.get(schedule.name)
            if not (own and own.target == target):
                own = self._first_shares(target, predecessors.get(schedule, ()), shares)
            has_ended = deleting and own.decided_for and not own.counts
            if has_ended or deleting == "orphan" or schedule.name in self.taken_over:
                continue
            members = Members([]) if deleting else self._members_of(schedule)
            labels = frozenset(each.label for each in predecessors.get(schedule, ()))
            others = live.get(target, ()) if labels or not own.decided_for else ()
            elsewhere = frozenset[str]().union(
                *(self._members_of(each).names for each in others if each is not schedule)
            )
            # The tick has begun to look, so it holds replicas somewhere. Its receivers may have no hold any more.
            is_lost = deleting and own.looking_since and not own.decided_for
            selected = self._members_of(schedule).names - elsewhere if is_lost else frozenset()
            placed = Placed(
                schedule,
                version,
                bool(deleting),
                members,
                own,
                predecessors=labels,
                elsewhere=elsewhere,
                selected_before=selected,
            )
            self[schedule.name] = placed
            for cluster in () if placed.clusters is members.names else placed.clusters - members.names:
                self._outside[cluster].append(placed)

    def _first_shares(
        self, target: str, predecessors: Sequence[Schedule], shares: Mapping[str, StoredShares]
    ) -> StoredShares:
        """After a rename, with what no cluster can tell. The counts are found afresh."""
        is_rename = len(predecessors) == 1 and self.taken_over[predecessors[0].name] == 1
        old = shares.get(predecessors[0].name) if is_rename else None
        kept = {field: getattr(old, field) for field in _KEPT_BY_A_RENAME if old and old.target == target}
        return StoredShares(target=target).model_copy(update=kept)

    def letting_go(self, cluster: str) -> list[Placed]:
        """Those that no longer select the cluster, and still decide its count."""
        return self._outside.get(cluster, [])

    def _predecessors(self, schedule: Schedule, releasing: Sequence[Schedule]) -> list[Schedule]:
        """The deleted schedules that may have claimed its workload in one of its clusters, as before a rename."""
        own = schedule.targets[0]
        return [
            each
            for each in releasing
            if any(target.may_claim(own.kind, own.namespaces[0], own.name or "") for target in each.targets)
            and not self._members_of(schedule).names.isdisjoint(self._members_of(each).names)
        ]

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
