"""Under an autoscaler a share is only a minimum, so a move away has to carry the replicas that really run."""

from collections.abc import Mapping

from kubetide.placement.shares import Shares
from kubetide.placement.situation import Observation
from kubetide.spread.webster import divide


def as_if_placed(total: int, observations: Mapping[str, Observation]) -> dict[str, int]:
    """Before the first placement: what runs, less what autoscalers have added above the total."""
    running = {name: each.running for name, each in observations.items() if each.running}
    scaled = {name: count for name, count in running.items() if observations[name].is_autoscaled}
    left = max(total - sum(running.values()) + sum(scaled.values()), len(scaled))
    if left >= sum(scaled.values()):
        return running
    minimums = divide(left, [(count, 1, count) for count in scaled.values()])
    return running | dict(zip(scaled, minimums, strict=True))


def carried_into(
    new: Mapping[str, int],
    old: Mapping[str, int],
    before: Shares,
    observations: Mapping[str, Observation],
    rooms: Mapping[str, int],
) -> dict[str, int]:
    """The minimums that the receivers need, if some cluster loses all of its share between `old` and `new`."""
    is_unfinished = before.carried_until is None

    def excess(name: str) -> int:
        if name in before.carried and is_unfinished:
            # What runs there now was started for an earlier donor. The count stays fixed, or it would add up.
            return max(before.carried[name] - old.get(name, 0), 0)
        seen = observations.get(name)
        is_scaled = seen and seen.step != "overridden" and (seen.is_autoscaled or name in before.carried)
        return max(seen.running - old[name], 0) if seen and is_scaled and name in old else 0

    gains = {name: share - old.get(name, 0) for name, share in new.items() if share > old.get(name, 0)} or new
    moved = sum(map(excess, old.keys() - new.keys()))
    minimums = {name: new[name] + excess(name) for name in gains}
    # What the receivers have no room for goes to the others with a share. What fits nowhere is tried all the same.
    for weights, limits in ((gains, rooms), (new, rooms), (gains, {})):
        held = {name: minimums.get(name, new[name] + excess(name)) for name in weights}
        free = {name: max(limits[name] - held[name], 0) if name in limits else moved for name in weights}
        if count := min(moved, sum(free.values())):
            portions = divide(count, [(weight, 0, free[name]) for name, weight in weights.items()])
            minimums |= {name: held[name] + more for name, more in zip(weights, portions, strict=True) if more}
            moved -= count
    return {name: count for name, count in (before.carried | minimums).items() if count > new.get(name, count)}
