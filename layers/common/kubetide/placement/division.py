"""Divides a total among clusters by spread selection, and settles for less when a placement cannot be met."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from kubetide.model.errors import InvalidError
from kubetide.model.taint import Taint
from kubetide.placement.situation import Members
from kubetide.spread.clusters import SpreadCluster
from kubetide.spread.placement import Placement
from kubetide.spread.plan import ClusterSelection, select_clusters
from kubetide.spread.request import SpreadRequest

# A tenth of what one request may use, since a tick has many placements.
_WORK_BUDGET = 2_000_000


class Division(NamedTuple):
    shares: dict[str, int]
    not_selected: Mapping[str, str] = {}
    unmet: str = ""
    problem: str = ""
    may_lower: bool = True
    may_drain: bool = False  # in spite of its problem


class Divider(NamedTuple):
    name: str
    placement: Placement
    members: Members

    def drained(self) -> dict[str, Taint]:
        tolerations = self.placement.cluster_tolerations
        return {
            cluster.name: taint
            for cluster in self.members.tainted
            for taint in cluster.taints
            if taint.effect == "NoExecute" and not any(each.tolerates(taint) for each in tolerations)
        }

    def divide(
        self,
        total: int,
        current: Mapping[str, int],
        left_out: Collection[str] = (),
        away: Collection[str] = (),
        *,
        afresh: bool = False,
    ) -> Division:
        """`away` are the clusters that are drained or have failed, and that may be expected back."""
        if not total:
            return Division({})
        usable, staying = self.members.clusters, current
        if left_out:
            usable = [each for each in usable if each.name not in left_out]
        if afresh:
            usable, staying = [_without_its_replicas(each, current.get(each.name, 0)) for each in usable], {}
        strict = self._plan(usable, total, staying)
        if isinstance(strict, Division):
            return strict
        best = self._plan(usable, total, staying, best_effort=True)
        if isinstance(best, InvalidError):
            most = self._as_many_as_fit(usable, total, staying) if best.code == "not_enough_capacity" else {}
            return Division(_highest(current, most), problem=best.message, may_lower=False)
        if self._could_be_met(total, current, set(left_out).difference(away)):
            return best
        # The placement itself is at fault. Only a rise or a drain is carried out.
        kept = {each.name: current[each.name] for each in usable if each.name in current and each.name not in away}
        shares = _highest(kept, best.shares) if sum(kept.values()) < sum(best.shares.values()) else kept
        return Division(shares, best.not_selected, problem=strict.message, may_lower=False, may_drain=True)

    def _could_be_met(self, total: int, current: Mapping[str, int], absent: Collection[str]) -> bool:
        """With no taints, and with every cluster back."""
        healed = [each.model_copy(update={"taints": []}) for each in self.members.clusters if each.name not in absent]
        return isinstance(self._plan(healed, total, current), Division)

    def _as_many_as_fit(
        self, usable: Sequence[SpreadCluster], total: int, current: Mapping[str, int]
    ) -> dict[str, int]:
        def lacks_room(replicas: int) -> bool:
            plan = self._plan(usable, replicas, current, best_effort=True)
            return isinstance(plan, InvalidError) and plan.code == "not_enough_capacity"

        most = max(bisect_left(range(total), True, key=lacks_room) - 1, 0)
        plan = self._plan(usable, most, current, best_effort=True)
        return plan.shares if isinstance(plan, Division) else {}

    def _plan(
        self, clusters: Sequence[SpreadCluster], replicas: int, current: Mapping[str, int], *, best_effort: bool = False
    ) -> Division | InvalidError:
        try:
            selection = self._selection(clusters, replicas, current, best_effort=best_effort)
        except InvalidError as failure:
            failure.message = failure.message.replace(", add clusters, or allow best effort", " or add clusters")
            return failure
        unmet = next((each.message for each in selection.findings if each.code == "too_few_groups"), "")
        shares = selection.shares(self.placement.strategy, replicas, current, self.name)
        return Division(shares, selection.excluded, unmet)

    def _selection(
        self, clusters: Sequence[SpreadCluster], replicas: int, current: Mapping[str, int], *, best_effort: bool
    ) -> ClusterSelection:
        """Where room has no limit, only which clusters hold replicas counts, and whether each could have one."""
        if not clusters:
            raise InvalidError("no cluster that the schedule names or selects has the workload and can be read")
        is_shared = clusters is self.members.clusters and not self.members.has_limits
        same = (self.placement.text, frozenset(current), min(replicas, len(clusters) + 1), best_effort)
        known: dict[object, ClusterSelection] = self.members.selections if is_shared else {}
        if same not in known:
            request = SpreadRequest.model_construct(  # its parts are valid already
                clusters=list(clusters),
                placement=self.placement,
                replicas=replicas,
                current=dict(current),
                best_effort=best_effort,
            )
            known[same] = select_clusters(request, _WORK_BUDGET)
        return known[same]


def _without_its_replicas(cluster: SpreadCluster, held: int) -> SpreadCluster:
    """They still give it room, and NoSchedule still does not drive them away."""
    if not held:
        return cluster
    room = None if cluster.available_replicas is None else cluster.available_replicas + held
    taints = [each for each in cluster.taints if each.effect != "NoSchedule"]
    return cluster.model_copy(update={"available_replicas": room, "taints": taints})


def _highest(some: Mapping[str, int], others: Mapping[str, int]) -> dict[str, int]:
    return {name: max(some.get(name, 0), others.get(name, 0)) for name in {**some, **others}}
