"""Warnings about a plan that is sound but may not be what was meant."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from kubetide.model.findings import Finding, warning
from kubetide.model.text import listed, quote
from kubetide.spread.candidates import Candidate
from kubetide.spread.matching import TolerationIndex
from kubetide.spread.placement import Placement, Strategy
from kubetide.spread.request import SpreadRequest

_WEIGHTS = "placement.replicaScheduling.weightPreference"
_MOST_LISTED = 5


def advise(request: SpreadRequest, selected: Sequence[Candidate], assigned: Mapping[str, int]) -> Iterator[Finding]:
    yield from _idle_weights(request.placement)
    yield from islice(_odd_tolerations(request.placement), _MOST_LISTED)
    known = {cluster.name for cluster in request.clusters or ()}
    if unknown := [quote(name) for name, held in request.current.items() if held and name not in known]:
        message = f"not among the clusters, so their replicas count as lost: {listed(unknown)}"
        yield warning("unknown_cluster", message, "current")
    if crowded := [
        f"{quote(cluster.name)} gets {assigned[cluster.name]:,} and has room for {room:,}"
        for cluster, _, room, *_ in selected
        if assigned.get(cluster.name, 0) > room
    ]:
        message = f"{listed(crowded)}; only dynamicWeight and Aggregated heed availableReplicas"
        yield warning("exceeds_capacity", message, "placement.replicaScheduling")
    lasting = TolerationIndex(each for each in request.placement.cluster_tolerations if each.toleration_seconds is None)
    if on_borrowed_time := [
        quote(cluster.name)
        for cluster, *_ in selected
        if cluster.taints and any(each.effect == "NoExecute" and not lasting.tolerates(each) for each in cluster.taints)
    ]:
        message = (
            f"tolerationSeconds never runs out here, so a NoExecute taint is tolerated on {listed(on_borrowed_time)}"
        )
        yield warning("toleration_not_timed", message, "placement.clusterTolerations")


def _odd_tolerations(placement: Placement) -> Iterator[Finding]:
    for index, each in enumerate(placement.cluster_tolerations):
        field = f"placement.clusterTolerations[{index}]"
        if each.operator == "Exists" and each.value:
            yield warning("no_effect", "has no effect with operator Exists; remove it or use Equal", f"{field}.value")
        elif each.operator != "Exists" and not each.key:
            which = f"with the value {quote(each.value)}" if each.value else "without a value"
            message = f"has no key, so it tolerates only taints {which}; for every value, write operator: Exists"
            yield warning("toleration_without_key", message, field)


def _idle_weights(placement: Placement) -> Iterator[Finding]:
    scheduling, strategy = placement.replica_scheduling, placement.strategy
    winner = "dynamicWeight" if strategy is Strategy.DYNAMIC_WEIGHT else strategy.name.capitalize()
    if placement.static_weights and strategy is not Strategy.STATIC_WEIGHT:
        yield warning("no_effect", f"has no effect with {winner}", f"{_WEIGHTS}.staticWeightList")
    if scheduling and scheduling.weight_preference.dynamic_weight and strategy is Strategy.DUPLICATED:
        yield warning("no_effect", f"has no effect with {winner}", f"{_WEIGHTS}.dynamicWeight")
