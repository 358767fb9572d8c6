"""Divides a total among clusters by spread selection, and settles for less when a placement cannot be met."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from kubetide.model.errors import InvalidError
from kubetide.spread.clusters import SpreadCluster
from kubetide.spread.placement import Placement
from kubetide.spread.plan import plan_spread
from kubetide.spread.request import SpreadPlan, SpreadRequest

# A tenth of what one request may use, since a tick has many placements.
_WORK_BUDGET = 2_000_000


class Division(NamedTuple):
    shares: dict[str, int]
    not_selected: Mapping[str, str] = {}
    unmet: str = ""
    problem: str = ""
    may_lower: bool = True


class Divider(NamedTuple):
    name: str
    placement: Placement
    clusters: Sequence[SpreadCluster]

    def drained(self) -> set[str]:
        tolerations = self.placement.cluster_tolerations
        return {
            cluster.name
            for cluster in self.clusters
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
        usable = [each for each in self.clusters if each.name not in left_out]
        staying = current
        if afresh:
            usable, staying = [_without_its_replicas(each, current.get(each.name, 0)) for each in usable], {}
        strict = self._plan(usable, total, staying)
        if isinstance(strict, SpreadPlan):
            return Division(strict.assigned, strict.excluded)
        best = self._plan(usable, total, staying, best_effort=True)
        if isinstance(best, InvalidError):
            most = self._as_many_as_fit(usable, total, staying) if best.code == "not_enough_capacity" else {}
            return Division(_highest(current, most), problem=best.message, may_lower=False)
        if self._could_be_met(total, current, set(left_out).difference(away)):
            unmet = next((str(each.message) for each in best.findings if each.code == "too_few_groups"), "")
            return Division(best.assigned, best.excluded, unmet)
        # The placement itself is at fault. Only a rise or a drain is carried out.
        kept = {each.name: current[each.name] for each in usable if each.name in current and each.name not in away}
        shares = _highest(kept, best.assigned) if sum(kept.values()) < sum(best.assigned.values()) else kept
        return Division(shares, best.excluded, problem=strict.message, may_lower=any(name in current for name in away))

    def _could_be_met(self, total: int, current: Mapping[str, int], absent: Collection[str]) -> bool:
        """With no taints, and with every cluster back."""
        healed = [each.model_copy(update={"taints": []}) for each in self.clusters if each.name not in absent]
        return isinstance(self._plan(healed, total, current), SpreadPlan)

    def _as_many_as_fit(self, usable: list[SpreadCluster], total: int, current: Mapping[str, int]) -> dict[str, int]:
        def lacks_room(replicas: int) -> bool:
            plan = self._plan(usable, replicas, current, best_effort=True)
            return isinstance(plan, InvalidError) and plan.code == "not_enough_capacity"

        most = max(bisect_left(range(total), True, key=lacks_room) - 1, 0)
        plan = self._plan(usable, most, current, best_effort=True)
        return plan.assigned if isinstance(plan, SpreadPlan) else {}

    def _plan(
        self, clusters: list[SpreadCluster], replicas: int, current: Mapping[str, int], *, best_effort: bool = False
    ) -> SpreadPlan | InvalidError:
        if not clusters:
            return InvalidError("no cluster that the schedule names or selects has the workload and can be read")
        request = SpreadRequest.model_construct(  # its parts are valid already
            clusters=clusters,
            placement=self.placement,
            replicas=replicas,
            current=dict(current),
            key=self.name,
            best_effort=best_effort,
        )
        try:
            return plan_spread(request, work_budget=_WORK_BUDGET)
        except InvalidError as failure:
            failure.message = failure.message.replace(", add clusters, or allow best effort", " or add clusters")
            return failure


def _without_its_replicas(cluster: SpreadCluster, held: int) -> SpreadCluster:
    """They still give it room, and NoSchedule still does not drive them away."""
    if not held:
        return cluster
    room = None if cluster.available_replicas is None else cluster.available_replicas + held
    taints = [each for each in cluster.taints if each.effect != "NoSchedule"]
    return cluster.model_copy(update={"available_replicas": room, "taints": taints})


def _highest(some: Mapping[str, int], others: Mapping[str, int]) -> dict[str, int]:
    return {name: max(some.get(name, 0), others.get(name, 0)) for name in {**some, **others}}
