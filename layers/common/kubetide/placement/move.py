"""The move rule: shares and observations in, the next shares out.

A cluster is raised at once. None is lowered until the replicas that are to remain have been seen ready, after the
decision and within the last two minutes. So the ready total never falls below the lesser of the old and the new total.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Generic, TypeVar

from kubetide.model.duration import format_duration
from kubetide.model.text import listed
from kubetide.model.times import format_time
from kubetide.placement.dividing import divided
from kubetide.placement.shares import Shares
from kubetide.placement.situation import EVIDENCE_LASTS, Observation, Situation
from kubetide.policy.states import State

S = TypeVar("S", bound=Shares)

_MOST_CAUSES = 3
_FAULT_IS_OURS = "more than half of the registered clusters are unreachable, so none fails over"


def advance(before: S, situation: Situation) -> S:
    after = divided(before, situation)
    if after.looking_since:
        looking = "waiting for each cluster to say how many replicas it runs"
        since = after.since or situation.now
        return after.model_copy(update={"lower_until": None, "since": since, "state": "waiting", "message": looking})
    if after.carried_until and situation.now >= after.carried_until:
        after = after.model_copy(update={"carried": {}, "carried_until": None})
    return _Step(after, situation, is_new=after is not before).next()


def at_its_end(before: S, situation: Situation) -> S:
    """For a dry run: as if every receiver were ready at once."""
    after = divided(before, situation, looks_first=False)
    return _Step(after, situation, is_new=after is not before).last()


class _Step(Generic[S]):
    def __init__(self, shares: S, situation: Situation, *, is_new: bool) -> None:
        self._shares, self._situation, self._wanted = shares, situation, shares.wanted()
        seen, counts = situation.observations, dict(shares.counts)
        members = frozenset(counts) if situation.total is None else situation.members.names
        # A cluster that the schedule no longer selects ends at its baseline, and none of that is counted on.
        self._leaving = {
            name: seen[name].baseline if name in seen else counts[name] for name in counts.keys() - members
        }
        self._ends = dict.fromkeys(members.difference(shares.left_out).union(counts), 0)
        self._ends |= self._leaving | {name: count for name, count in self._wanted.items() if name in members}
        raised = {name: end for name, end in self._ends.items() if end > counts.get(name, -1)}
        self._counts = dict(sorted((counts | raised).items())) if raised else counts
        self._is_new = is_new or bool(raised)
        # The time keeps an epoch from coming again after a record is lost.
        self._epoch = max(shares.epoch + 1, int(situation.now.timestamp())) if self._is_new else shares.epoch
        known = () if self._is_new else seen.items()
        self._seen = {name: each for name, each in known if each.epoch == self._epoch and name not in situation.errors}

    def last(self) -> S:
        shares = self._shares
        state, message = self._state([], is_late=False)
        lowered = (
            {"counts": self._ends, "lower_until": self._situation.now + EVIDENCE_LASTS} if shares.may_lower else {}
        )
        return shares.model_copy(
            update={"counts": self._counts, "lower_until": None, "state": state, "message": message} | lowered
        )

    def next(self) -> S:
        now, shares, staying = self._situation.now, self._shares, self._counts.keys() - self._leaving.keys()
        evidence = {name: each for name, each in self._seen.items() if each.is_evidence and name in staying}
        evidence = {name: each for name, each in evidence.items() if self._situation.is_fresh(name)}
        lowered = self._lowered(evidence) if shares.may_lower else None
        self._counts |= lowered or {}
        lower_until = None
        if lowered is not None and not all(map(self._is_set, self._counts)):
            lower_until = min((self._situation.contacts[name].at for name in evidence), default=now) + EVIDENCE_LASTS
        causes = list(self._causes())
        since = None if not causes else now if self._is_new or shares.since is None else shares.since
        carried_until = shares.carried_until
        if not causes and shares.carried:
            carried_until = carried_until or now + self._situation.ready_timeout
        state, message = self._state(causes, is_late=bool(since and now - since >= self._situation.ready_timeout))
        if carried_until and not causes:
            message = "; ".join(filter(None, (message, *self._about_the_carry(carried_until))))
        update = {"counts": self._still_counted(is_settled=not causes), "epoch": self._epoch, "since": since}
        update |= {"doubted_at": now} if self._situation.is_fault_ours and self._situation.failover_after else {}
        return shares.model_copy(
            update=update
            | {"lower_until": lower_until, "carried_until": carried_until, "state": state, "message": message}
        )

    def _lowered(self, evidence: Mapping[str, Observation]) -> dict[str, int] | None:
        """The lower counts that are safe. None if not even the present ones are known to be."""

        def ready_at(name: str, count: int) -> int:
            seen = evidence.get(name)
            return max(min(seen.ready, count - seen.unready_kept), 0) if seen else 0

        needed = sum(self._wanted.values())
        if sum(ready_at(name, self._ends[name]) for name in evidence) >= needed:
            return self._ends
        if not self._shares.is_fall:
            return None
        # Nothing is being moved, so one sick cluster does not keep the others at the day's count all night.
        spare = sum(ready_at(name, self._counts[name]) for name in evidence) - needed
        if spare < 0:
            return None
        lowered = {}
        for name, seen in sorted(evidence.items(), key=lambda item: (item[0] in self._wanted, item[0])):
            has, least = ready_at(name, self._counts[name]), ready_at(name, self._ends[name])
            keeps = max(has - spare, least)
            lowered[name] = self._ends[name] if keeps == least else keeps + seen.unready_kept
            spare -= has - keeps
        return lowered

    def _is_set(self, name: str) -> bool:
        """Whether its count is known to be in force, or there is no way to set it."""
        if seen := self._seen.get(name):
            return seen.told == self._counts[name] and seen.step not in ("held", "pending", "unread")
        return name in self._situation.errors

    def _causes(self) -> Iterator[tuple[State, str]]:
        """Why it has not settled. An override is a cause only while it keeps another cluster from being lowered."""
        is_lowered = self._counts == self._ends
        for name, count in self._counts.items():
            end, seen, is_wanted = self._ends[name], self._seen.get(name), name in self._wanted
            if seen is None:
                error = self._situation.errors.get(name)
                if is_wanted or not (error and self._shares.may_lower):
                    yield "starting" if is_wanted else "waiting", f"{name}: {error or 'not yet observed'}"
            elif seen.step in ("overridden", "absent") and count == end and (seen.ready >= end or is_lowered):
                continue
            elif is_wanted and (seen.ready < end or (seen.step != "pending" and not seen.is_evidence)):
                yield "starting", _with_cause(f"{name} has {min(seen.ready, end)} of {end} ready", seen)
            elif is_wanted and count > end and seen.unready_kept:
                yield (
                    "starting",
                    _with_cause(f"{name} has pods that are not ready, and lowering it might keep those", seen),
                )
            elif count > end or not self._is_set(name) or (not end and seen.pods and not seen.left_out):
                yield (
                    "stopping",
                    _with_cause(f"{name} has yet to reach {'its baseline' if seen.left_out else end}", seen),
                )

    def _state(self, causes: list[tuple[State, str]], *, is_late: bool) -> tuple[State, str]:
        shares, situation = self._shares, self._situation
        if shares.problem:
            lowered = "only drained and failed clusters are lowered" if shares.may_lower else "nothing is lowered"
            return "failed", f"the placement cannot be met, so {lowered}: {shares.problem}"
        is_held_back = situation.is_fault_ours and any(map(situation.is_overdue, self._wanted))
        notes = [_FAULT_IS_OURS] * is_held_back + [shares.unmet] * bool(shares.unmet)
        if not causes:
            return "ready" if self._wanted else "asleep", "; ".join(notes)
        state = min((each for each, _ in causes), key=("starting", "stopping", "waiting").index)
        said = [text for each, text in causes if each == state]
        message = "; ".join((listed(said, "; ", _MOST_CAUSES), *notes))
        if not is_late:
            return state, message
        consequence = ", so nothing more is lowered" if self._counts != self._ends else ""
        return "failed", f"it has not settled after {format_duration(situation.ready_timeout)}{consequence}: {message}"

    def _about_the_carry(self, until: datetime) -> Iterator[str]:
        shares = self._shares
        yield f"it carries {sum(self._wanted.values()) - sum(shares.shares.values()):,} more until {format_time(until)}"
        cut = (name for name, seen in self._seen.items() if 0 < seen.maximum < shares.carried.get(name, 0))
        if name := min(cut, default=None):
            most = max(self._seen[name].maximum, shares.shares.get(name, 0))
            yield f"{name} then falls from {shares.carried[name]} to at most {most}, its autoscaler's limit"

    def _still_counted(self, *, is_settled: bool) -> dict[str, int]:
        """A cluster that is back at its baseline for good is let go."""
        if not is_settled:
            return self._counts
        if self._situation.total is None:
            return self._counts if self._shares.carried else {}
        return {
            name: count for name, count in self._counts.items() if not (name in self._leaving and name in self._seen)
        }


def _with_cause(text: str, seen: Observation) -> str:
    return f"{text} ({seen.message})" if seen.message else text
