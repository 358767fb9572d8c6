"""The last step: give the selected clusters their shares, moving as few running replicas as it can."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256

from kubetide.spread.candidates import Candidate
from kubetide.spread.placement import Strategy
from kubetide.spread.problem import Problem
from kubetide.spread.webster import divide


def assign(
    ranked: Sequence[Candidate],
    chosen: Sequence[int],
    held: dict[int, int],
    problem: Problem,
    strategy: Strategy,
    replicas: int,
    key: str,
) -> dict[int, int]:
    """The share of each chosen cluster that gets any, best first."""
    if not replicas:
        return {}
    if strategy is Strategy.DUPLICATED:
        return dict.fromkeys(chosen, replicas)

    by_room = strategy.is_capacity_bound
    weights = {
        cluster: ranked[cluster].room if by_room else ranked[cluster].static_weight
        for cluster in _in_tie_order(ranked, chosen, key)
    }
    growing = sum(held.values()) <= replicas
    staying = held if growing else {}
    capacity = {cluster: ranked[cluster].room for cluster in chosen} if growing else held
    shares: dict[int, int] = {}
    for tier, count in _tiers(ranked, capacity, staying, replicas):
        most = dict.fromkeys(tier, count) if growing else tier
        if strategy is Strategy.AGGREGATED:
            most = _fewest_that_suffice(tier, {each: staying[each] for each in staying if each in tier}, count)
        shares |= _divide(count, weights, staying, most)

    if not problem.meets_minimums(shares):
        needed = dict.fromkeys(_cover(problem, sorted(chosen, key=lambda cluster: cluster not in shares)), 1)
        if not growing:
            shares = _divide(replicas, weights, needed, needed | shares)
        elif sum((needed | held).values()) <= replicas:
            shares = _divide(replicas, weights, needed | held, needed | shares)
        else:
            shares = _divide(replicas, weights, needed, needed | held)
    return dict(sorted(shares.items()))


def _tiers(
    ranked: Sequence[Candidate], capacity: Mapping[int, int], staying: Mapping[int, int], replicas: int
) -> Iterator[tuple[dict[int, int], int]]:
    """The capacities in each tier that gets replicas, and how many. One is filled before the next gets any more."""
    left = replicas - sum(staying.values())
    numbers = sorted({ranked[cluster].tier for cluster in capacity})
    for number in numbers:
        tier = {cluster: room for cluster, room in capacity.items() if ranked[cluster].tier == number}
        kept = sum(count for cluster, count in staying.items() if cluster in tier)
        more = left if number == numbers[-1] else min(left, sum(tier.values()) - kept)
        left -= more
        if kept + more:
            yield tier, kept + more


def _in_tie_order(ranked: Sequence[Candidate], chosen: Sequence[int], key: str) -> list[int]:
    if not key:
        return sorted(chosen, key=lambda cluster: ranked[cluster].cluster.name)
    salt = sha256(key.encode(errors="surrogatepass")).digest()
    return sorted(chosen, key=lambda cluster: sha256(salt + ranked[cluster].cluster.name.encode()).digest())


def _divide(
    replicas: int, weights: Mapping[int, int], least: Mapping[int, int], most: Mapping[int, int]
) -> dict[int, int]:
    """Among the clusters in `most`."""
    clusters = [cluster for cluster in weights if cluster in most]
    shares = divide(replicas, [(weights[cluster], least.get(cluster, 0), most[cluster]) for cluster in clusters])
    return {cluster: share for cluster, share in zip(clusters, shares, strict=True) if share}


def _fewest_that_suffice(capacity: Mapping[int, int], staying: Mapping[int, int], replicas: int) -> dict[int, int]:
    taken = {cluster: capacity[cluster] for cluster in staying}
    missing = replicas - sum(taken.values())
    for cluster in sorted(capacity, key=lambda cluster: -capacity[cluster]):
        if missing > 0 and cluster not in taken:
            taken[cluster] = capacity[cluster]
            missing -= capacity[cluster]
    return taken


def _cover(problem: Problem, preferred: Sequence[int]) -> set[int]:
    """Clusters that meet every minGroups between them."""
    cover: set[int] = set()
    for grouping in sorted(problem.groupings, key=lambda grouping: grouping.size):
        used = grouping.covered_by(cover)
        for cluster in preferred:
            if len(used) >= grouping.fewest:
                break
            if not used.issuperset(grouping.groups_of[cluster]):
                cover.add(cluster)
                used.update(grouping.groups_of[cluster])
    others = [cluster for cluster in preferred if cluster not in cover]
    return cover.union(others[: max(problem.fewest - len(cover), 0)])
