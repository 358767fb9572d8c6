"""The tick's second step: each placement's shares take one step of their move."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime

from kubetide.adapters.deadline import Deadline
from kubetide.adapters.store.base import RecordChange, put
from kubetide.controller.decided import Decided
from kubetide.controller.situations import Situations
from kubetide.model.duration import format_duration
from kubetide.model.errors import TooLargeError
from kubetide.placement.move import advance
from kubetide.placement.situation import Situation
from kubetide.policy.states import SETTLED
from kubetide.reporting.history import Entry
from kubetide.reporting.results import Result
from kubetide.state.configuration import Configuration
from kubetide.state.placed import Placed
from kubetide.state.placements import StoredShares
from kubetide.state.records import PLACEMENT, encode

_MOST_SHARES_NAMED = 10

Rule = Callable[[StoredShares, Situation], StoredShares]


def share_changes(
    configuration: Configuration,
    situations: Situations,
    deadline: Deadline,
    rule: Rule = advance,
    only: Iterable[Placed] | None = None,
) -> Iterator[Decided]:
    for name in configuration.unused_shares():
        yield Decided(RecordChange(PLACEMENT, name, None, configuration.version(PLACEMENT, name)))
    for placed in configuration.placements.values() if only is None else only:
        version = configuration.version_if(PLACEMENT, placed.name)
        if (placed.is_suspended and version) or (PLACEMENT, placed.name) in configuration.unreadable:
            continue
        try:
            after = placed.shares
            if not (placed.is_suspended or situations.is_at_rest(placed) or deadline.has_passed):
                after = rule(situations.shares_of(placed), situations.of(placed))
            decided = _decided(placed, after, version, situations.now)
        except TooLargeError as failure:
            decided = Decided(None, [_failure(placed.name, failure.message)])
        except Exception:  # one placement must not stop the tick for the whole fleet
            logging.getLogger(__name__).exception("the placement %s was not moved", placed.name)
            decided = Decided(
                None, [_failure(placed.name, "a fault in kubetide keeps its shares as they are; see the log")]
            )
        if decided.change or decided.results:
            yield decided


def _decided(placed: Placed, after: StoredShares, version: str | None, now: datetime) -> Decided:
    failures = [_failure(placed.name, after.message)] if after.state == "failed" else []
    is_inherited = version is None and after.shares  # and lost with its predecessor's record, unless it is stored
    if not is_inherited and (after is placed.shares or after == placed.shares):
        return Decided(None, failures)
    return Decided(
        put(encode(PLACEMENT, placed.name, after), version), failures, list(_entries(placed, after, now)), after
    )


def clusters_to_watch(configuration: Configuration, situations: Situations) -> set[str]:
    """To visit each minute: a move needs fresh evidence, and a failover has to know when a cluster fell silent."""
    watched = set[frozenset[str]]()
    for placed in configuration.placements.values():
        shares, fails_over = placed.shares, placed.schedule.failover_after
        if (shares.since or shares.carried or fails_over) and not placed.is_suspended:
            watched.add(situations.clusters_of(placed))
            if fails_over and any(each not in shares.failed for each in situations.unreachable & shares.shares.keys()):
                return set(configuration.clusters)  # to tell whether the fault is ours
    return set[str]().union(*watched)


def _failure(name: str, message: str) -> Result:
    return Result.failed(message, kind="ScalingSchedule", name=name, schedule=name)


def _entries(placed: Placed, after: StoredShares, now: datetime) -> Iterator[Entry]:
    before, name = placed.shares, placed.name
    entry = Entry(at=now, kind="ScalingSchedule", name=name, schedule=name, action="placed", to=after.total, reason="")
    if after.shares != before.shares:
        reason = "; ".join(filter(None, (_moves(before.shares if before.counts else None, after.shares), after.unmet)))
        yield entry.model_copy(update={"from_": before.total if before.counts else None, "reason": reason})
    if after.state == "failed" != before.state:
        yield entry.model_copy(update={"action": "failed", "state": "failed", "reason": after.message})
    elif after.state in SETTLED and before.since:
        took = now - before.since
        ending = {"state": after.state, "seconds": max(int(took.total_seconds()), 0)}
        yield entry.model_copy(
            update=ending | {"action": "settled", "reason": f"{after.state} after {format_duration(took)}"}
        )


def _moves(before: Mapping[str, int] | None, after: Mapping[str, int]) -> str:
    names = sorted({name for name, _ in (before or {}).items() ^ after.items()})
    moves = [
        f"{name} {after[name]}" if before is None else f"{name} {before.get(name, 0)} -> {after.get(name, 0)}"
        for name in names[:_MOST_SHARES_NAMED]
    ]
    return ", ".join(moves) + (f" and {len(names) - len(moves):,} more" if len(names) > len(moves) else "")
