"""The first two steps: filter the clusters, and rank those that are left."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kubetide.model.text import quote
from kubetide.spread.clusters import DeletedCluster, SpreadCluster
from kubetide.spread.matching import ClusterIndex, TolerationIndex
from kubetide.spread.placement import ClusterAffinity, ClusterAffinityTerm, Placement, SpreadConstraint, Strategy

UNLIMITED_ROOM = 2**32  # above any availableReplicas plus any count held
NO_ROOM = "has no room"


class Candidate(NamedTuple):
    cluster: SpreadCluster
    held: int
    room: int
    static_weight: int
    tier: int = 0  # 1 for the first of overflowAffinities, and so on


class Filtered(NamedTuple):
    candidates: list[Candidate]
    dropped: dict[str, str]


def filter_clusters(
    clusters: Sequence[SpreadCluster], placement: Placement, affinity: ClusterAffinity, current: Mapping[str, int]
) -> Filtered:
    index, field = ClusterIndex(clusters), "clusterAffinity"
    if isinstance(affinity, ClusterAffinityTerm):
        field = f"clusterAffinities[{quote(affinity.affinity_name)}]"
    reasons = {
        position: f"is in {field}.exclude" if part == "exclude" else f"does not match {field}.{part}"
        for position, part in index.mismatches(affinity).items()
    }
    tiers = dict[int, int]()
    for tier, overflow in enumerate(
        affinity.overflow_affinities if isinstance(affinity, ClusterAffinityTerm) else (), 1
    ):
        for position in reasons.keys() - index.mismatches(overflow).keys():
            tiers[position] = tier
            del reasons[position]
    tolerations = TolerationIndex(placement.cluster_tolerations)
    constraints = [(each.field, each.spread_by_label) for each in placement.spread_constraints]
    for position, cluster in enumerate(clusters):
        if isinstance(cluster, DeletedCluster):
            reasons[position] = "is being deleted"
        elif position not in reasons and (
            reason := _untolerated(cluster, tolerations, current) or _missing_value(cluster, constraints)
        ):
            reasons[position] = reason

    weights = index.weights(placement.static_weights) if placement.strategy is Strategy.STATIC_WEIGHT else {}
    any_weighted = bool(weights.keys() - reasons.keys())
    needs_room = placement.strategy.is_capacity_bound
    filtered = Filtered([], {})
    for position, cluster in enumerate(clusters):
        held = current.get(cluster.name, 0)
        room = UNLIMITED_ROOM if cluster.available_replicas is None else cluster.available_replicas + held
        if position in reasons:
            filtered.dropped[cluster.name] = reasons[position]
        elif any_weighted and position not in weights:
            filtered.dropped[cluster.name] = "matches no rule of staticWeightList"
        elif needs_room and not room:
            filtered.dropped[cluster.name] = NO_ROOM
        else:
            filtered.candidates.append(Candidate(cluster, held, room, weights.get(position, 1), tiers.get(position, 0)))
    return filtered


def rank(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Best first. Equal ones keep the order given."""
    return sorted(
        candidates, key=lambda each: (not each.held, each.tier, -each.cluster.score, -each.static_weight, -each.room)
    )


def groups_of(cluster: SpreadCluster, constraint: SpreadConstraint) -> list[str]:
    """For a cluster that passed the filter, and a constraint on anything but clusters."""
    if constraint.spread_by_label:
        return [cluster.labels[constraint.spread_by_label]]
    return cluster.field_values(constraint.spread_by_field)


def _untolerated(cluster: SpreadCluster, tolerations: TolerationIndex, current: Mapping[str, int]) -> str | None:
    for taint in cluster.taints:
        repels = taint.effect == "NoExecute" or (taint.effect == "NoSchedule" and not current.get(cluster.name))
        if repels and not tolerations.tolerates(taint):
            return f"has the taint {taint}, which is not tolerated"
    return None


def _missing_value(cluster: SpreadCluster, constraints: Iterable[tuple[str, str]]) -> str | None:
    for field, label in constraints:
        if label and label not in cluster.labels:
            return f"has no label {quote(label)} to spread by"
        if not label and field != "cluster" and not cluster.field_values(field):
            return f"has no {field} to spread by"
    return None
