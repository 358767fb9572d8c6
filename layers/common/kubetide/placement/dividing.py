"""When a placement's total is divided again, and among which clusters."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from kubetide.model.times import format_time
from kubetide.placement.carry import as_if_placed, carried_into
from kubetide.placement.division import Divider, Division
from kubetide.placement.shares import Shares
from kubetide.placement.situation import EVIDENCE_LASTS, Members, Observation, Situation

S = TypeVar("S", bound=Shares)


def divided(before: S, situation: Situation, *, looks_first: bool = True) -> S:
    """With the shares that the situation calls for. Or, while that needs a fresh look, only with `looking_since`."""
    failed = _failed(before, situation)
    left_out, twins = _left_out(before, situation, failed), _twins(before, situation)
    left_out |= twins
    is_same = (situation.decided_for, left_out) == (before.decided_for, before.left_out)
    is_same = is_same and not (before.wants_rebalance or before.looking_since or situation.inherited)
    if is_same and situation.total is not None:
        return before
    usable = _without(situation.observations, left_out)
    is_first = not before.counts
    counts = dict.fromkeys(situation.inherited, 0) | before.counts
    counts = {name: count for name, count in counts.items() if name not in twins} if twins else counts
    old = as_if_placed(situation.total or 0, usable) if is_first and not before.shares else before.shares
    rooms = _rooms(before, situation.members, old, usable)
    left = {name: max(room - old.get(name, 0), 0) for name, (_, room) in rooms.items()}
    divider = Divider(situation.name, situation.placement, situation.members.with_available(left))
    away = set(divider.drained()).union(failed, (name for name in left_out if is_first or name in (*old, *before.away)))
    if situation.total is None:
        baselines = {name: each.baseline for name, each in usable.items() if each.baseline and name in counts}
        division = Division(baselines, may_lower=all(name in usable or name in left_out for name in counts))
    else:
        has_returned = any(name in situation.members.names and name not in away for name in before.away)
        # A workload that was missing from the start has not failed, so it excuses no constraint.
        away -= {name for name in left_out if is_first and name in situation.observations and name not in failed}
        division = divider.divide(situation.total, old, left_out, away, afresh=has_returned or before.wants_rebalance)
        if division.may_drain and any(counts.get(name) or name in old for name in away):
            division = division._replace(may_lower=True)
        if division.problem and (name := min(situation.members.names.intersection(left_out), default=None)):
            division = division._replace(problem=f"{division.problem}; {name} is left out, since {left_out[name]}")
    if is_same and (division.shares, division.may_lower) == (before.shares, before.may_lower):
        return before

    running = _scaled_newcomers(before, usable) | old
    donors = running.keys() - division.shares.keys() if division.shares else set()
    needs_counts = donors and any(each.is_autoscaled for each in situation.observations.values())
    has_newcomer = situation.members.names.difference(counts, () if is_first else left_out)  # which may be a twin
    if looks_first and (needs_counts or has_newcomer or situation.inherited) and not _has_looked(before, situation):
        since = before.looking_since or situation.now.replace(microsecond=0)  # as the reconciles' times are stored
        return before.model_copy(update={"looking_since": since})
    update = _of_division(before, division, old) | _of_carry(before, situation, division.shares, running, donors, rooms)
    return before.model_copy(
        update=update
        | {
            "decided_for": situation.decided_for,
            "total": sum(division.shares.values()) if situation.total is None else situation.total,
            "counts": counts,
            "rooms": {name: room for name, room in rooms.items() if name in usable or room == before.rooms.get(name)},
            "left_out": left_out,
            "failed": failed,
            "away": sorted(away),
            "wants_rebalance": False,
            "looking_since": None,
        }
    )


def _without(observations: Mapping[str, Observation], names: Collection[str]) -> Mapping[str, Observation]:
    return {name: each for name, each in observations.items() if name not in names} if names else observations


def _scaled_newcomers(before: Shares, observations: Mapping[str, Observation]) -> dict[str, int]:
    """They have no share, and yet their autoscalers may serve a load that has to be carried."""
    new = observations.keys() - before.counts.keys() - set(before.carried_for if before.carried else ())
    return {name: 0 for name in sorted(new) if observations[name].is_autoscaled and observations[name].running}


def _rooms(
    before: Shares, members: Members, shares: Mapping[str, int], observations: Mapping[str, Observation]
) -> dict[str, list[int]]:
    """availableReplicas says how many more fit when it is written. What is placed after that uses it up."""
    rooms = {}
    for each in members.clusters if members.has_limits else ():
        if (available := each.available_replicas) is not None:
            known = before.rooms.get(each.name, [])
            is_known = len(known) == 2 and known[0] == available
            running = observations[each.name].running if each.name in observations else 0
            rooms[each.name] = known if is_known else [available, available + max(shares.get(each.name, 0), running)]
    return rooms


def _failed(before: Shares, situation: Situation) -> list[str]:
    """One that has failed stays so until it has been read again, whatever happens to the others."""
    troubled = sorted(situation.errors.keys() & before.counts.keys())
    return [
        name
        for name in troubled
        if name in before.failed or (situation.is_overdue(name, before.doubted_at) and not situation.is_fault_ours)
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
    for name in sorted(situation.members.names.difference(before.counts, found)):
        if name in situation.errors:
            found[name] = "it cannot be read; `kubetide get clusters` says why"
        elif name not in observations:
            found[name] = "it has not been observed yet"
    return found


def _twins(before: Shares, situation: Situation) -> dict[str, str]:
    """Second registrations of one cluster. They must be told no count, not even 0."""
    uids = {name: each.uid for name, each in situation.observations.items() if each.uid}
    owners, found = dict[str, str](), dict[str, str]()
    if len(set(uids.values())) < len(uids):
        for name in sorted(uids, key=lambda name: (name not in before.counts, name)):
            if (owner := owners.setdefault(uids[name], name)) != name:
                found[name] = f"it is the same cluster as {owner}"
    return found


def _has_looked(before: Shares, situation: Situation) -> bool:
    """A cluster that does not answer delays the division only for a while."""
    since, contacts = before.looking_since, situation.contacts
    if since is None:
        return False

    def has_answered(name: str) -> bool:
        return name in situation.errors or (name in situation.observations and contacts[name].at >= since)

    names = situation.members.names.union(before.counts, situation.inherited)
    return abs(situation.now - since) >= EVIDENCE_LASTS or all(map(has_answered, names))


def _of_division(before: Shares, division: Division, old: Mapping[str, int]) -> dict[str, Any]:
    not_selected = defaultdict[str, list[str]](list)
    for name, reason in division.not_selected.items():
        not_selected[reason].append(name)
    shares = division.shares
    has_risen = any(share > old.get(name, 0) for name, share in shares.items())
    is_fall = not has_risen and (before.is_fall or sum(shares.values()) < sum(old.values()))
    said = {"unmet": division.unmet, "problem": division.problem, "not_selected": dict(not_selected)}
    return said | {"shares": shares, "may_lower": division.may_lower, "is_fall": is_fall}


def _of_carry(
    before: Shares,
    situation: Situation,
    new: Mapping[str, int],
    old: Mapping[str, int],
    donors: Collection[str],
    rooms: Mapping[str, list[int]],
) -> dict[str, Any]:
    if donors:
        limits = {name: room for name, (_, room) in rooms.items() if situation.placement.strategy.is_capacity_bound}
        carried = carried_into(new, old, before, situation.observations, limits)
        carried_for = sorted({*donors, *(before.carried_for if before.carried else ())}) if carried else []
        return {"carried": carried, "carried_for": carried_for, "carried_until": None}
    is_called_off = before.carried_until is None and all(name in new for name in before.carried_for)
    kept = {} if is_called_off else {name: count for name, count in before.carried.items() if name in new}
    return {"carried": kept, "carried_until": before.carried_until if kept else None}
