"""When a placement's total is divided again, and among which clusters."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from kubetide.model.times import format_time
from kubetide.placement.carry import as_if_placed, carried_into
from kubetide.placement.division import Divider, Division
from kubetide.placement.shares import Shares
from kubetide.placement.situation import EVIDENCE_LASTS, Observation, Situation

S = TypeVar("S", bound=Shares)

NOT_OBSERVED = "it has not been observed yet"


def divided(before: S, situation: Situation, *, looks_first: bool = True) -> S:
    """With the shares that the situation calls for. Or, while that needs a fresh look, only with `looking_since`."""
    failed = _failed(before, situation)
    left_out = _left_out(before, situation, failed)
    is_same = (situation.decided_for, left_out) == (before.decided_for, before.left_out)
    if is_same and situation.total is not None and not (before.wants_rebalance or before.looking_since):
        return before
    usable = _without(situation.observations, left_out)
    is_first = not before.counts
    old = as_if_placed(situation.total or 0, usable) if is_first else before.shares
    divider = Divider(situation.name, situation.placement, situation.members)
    away = divider.drained().union(failed, (name for name in left_out if is_first or name in (*old, *before.away)))
    if situation.total is None:
        baselines = {name: usable[name].baseline if name in usable else before.counts[name] for name in before.counts}
        division = Division({name: count for name, count in baselines.items() if count and name not in left_out})
    else:
        has_returned = any(name in situation.members.names and name not in away for name in before.away)
        # A workload that was missing from the start has not failed, so it excuses no constraint.
        away -= {name for name in left_out if is_first and name in situation.observations and name not in failed}
        division = divider.divide(situation.total, old, left_out, away, afresh=has_returned or before.wants_rebalance)
    if is_same and division.shares == before.shares and not (before.wants_rebalance or before.looking_since):
        return before

    has_donor = bool(division.shares and old.keys() - division.shares.keys())
    needs_counts = has_donor and any(each.is_autoscaled for each in situation.observations.values())
    if looks_first and (is_first or needs_counts) and not _has_looked(before, situation):
        return before.model_copy(update={"looking_since": before.looking_since or situation.now})
    update = _of_division(division, old) | _of_carry(before, situation, division.shares, old, has_donor=has_donor)
    return before.model_copy(
        update=update
        | {
            "decided_for": situation.decided_for,
            "total": sum(division.shares.values()) if situation.total is None else situation.total,
            "left_out": left_out,
            "failed": failed,
            "away": sorted(away),
            "wants_rebalance": False,
            "looking_since": None,
        }
    )


def _without(observations: Mapping[str, Observation], names: Collection[str]) -> Mapping[str, Observation]:
    return {name: each for name, each in observations.items() if name not in names} if names else observations


def _failed(before: Shares, situation: Situation) -> list[str]:
    """One that has failed stays so until it has been read again, whatever happens to the others."""
    troubled = sorted(situation.errors.keys() & before.counts.keys())
    return [
        name
        for name in troubled
        if name in before.failed or (situation.is_overdue(name) and not situation.is_fault_ours)
    ]


def _left_out(before: Shares, situation: Situation, failed: Collection[str]) -> dict[str, str]:
    observations = situation.observations
    found = {name: each.left_out for name, each in observations.items() if each.left_out}
    for name in failed:
        if name in before.failed and name in before.left_out:
            found[name] = before.left_out[name]
        else:
            since = situation.contacts[name].unreachable_since or situation.now
            found[name] = f"it has been unreachable since {format_time(since)}"
    if new := sorted(situation.members.names.difference(before.counts, found)):
        owners = {observations[name].uid: name for name in before.counts if name in observations}
        for name in new:
            if name in situation.errors:
                found[name] = "it cannot be read; `kubetide get clusters` says why"
            elif name not in observations:
                found[name] = NOT_OBSERVED
            elif (uid := observations[name].uid) and owners.setdefault(uid, name) != name:
                found[name] = f"it is the same cluster as {owners[uid]}"
    return found


def _has_looked(before: Shares, situation: Situation) -> bool:
    """A cluster that does not answer delays the division only for a while."""
    since, contacts = before.looking_since, situation.contacts
    if since is None:
        return False

    def has_answered(name: str) -> bool:
        return name in situation.errors or (name in situation.observations and contacts[name].at >= since)

    names = situation.members.names.union(before.counts)
    return abs(situation.now - since) >= EVIDENCE_LASTS or all(map(has_answered, names))


def _of_division(division: Division, old: Mapping[str, int]) -> dict[str, Any]:
    not_selected = defaultdict[str, list[str]](list)
    for name, reason in division.not_selected.items():
        not_selected[reason].append(name)
    shares = division.shares
    has_risen = any(share > old.get(name, 0) for name, share in shares.items())
    return division._asdict() | {"not_selected": dict(not_selected), "is_fall": not has_risen}


def _of_carry(
    before: Shares, situation: Situation, new: Mapping[str, int], old: Mapping[str, int], *, has_donor: bool
) -> dict[str, Any]:
    if has_donor:
        return {"carried": carried_into(new, old, before, situation.observations), "carried_until": None}
    is_called_off = before.carried_until is None and all(name in new for name, count in before.counts.items() if count)
    kept = {} if is_called_off else {name: count for name, count in before.carried.items() if name in new}
    return {"carried": kept, "carried_until": before.carried_until if kept else None}
