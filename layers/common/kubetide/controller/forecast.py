"""What would be planned for the targets in the coming minutes, if nothing else changed them."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from kubetide.controller.planning import plan_for
from kubetide.cron.spans import MINUTE
from kubetide.policy.decision import Decider, TargetNeed
from kubetide.policy.demand import order_of
from kubetide.policy.minutes import Minutes
from kubetide.policy.observed import Observed
from kubetide.policy.plan import Plan
from kubetide.policy.protection import paused_until
from kubetide.policy.schedule import Schedule
from kubetide.providers.catalog import Providers

_NEEDED = TargetNeed("needed by a dependent")


class Phase(NamedTuple):
    """All the minutes in which a target has one plan."""

    target: Observed
    plan: Plan
    first: datetime
    minutes: int


@dataclass
class _Asking:
    """All the minutes in which the same is asked."""

    decider: Decider  # of the first
    is_needed: bool
    minutes: int = 0


def forecast(providers: Providers, decider: Decider, targets: Sequence[Observed], minutes: int) -> Iterator[Phase]:
    """From the decider's time on. Targets with the same schedules share one walk through the minutes."""
    # What runs at this moment says nothing of what will need its dependencies then.
    as_asked = (replace(each, cannot_stop=True) for each in targets)
    needs = order_of(decider, list(as_asked), (), {}, minutes).needs()
    demands: dict[object, list[_Asking]] = {}
    for target in targets:
        namespace, claimants = target.key.namespace, decider.claimants(target)
        needed, pause = needs[target.key].minutes if target.key in needs else 0, _pause(target)
        same = (*claimants, *decider.overrides_on(namespace, claimants), needed, pause)
        if claimants and same not in demands:
            demands[same] = _demands(decider, namespace, claimants, needed, pause, Minutes(decider.at, minutes))
        for each in demands.get(same, ()):
            if plan := plan_for(target, providers, each.decider, _NEEDED if each.is_needed else TargetNeed()):
                yield Phase(target, plan, each.decider.at, each.minutes)


def _demands(
    decider: Decider,
    namespace: str,
    claimants: Sequence[Schedule],
    needed: int,
    pause: datetime | None,
    span: Minutes,
) -> list[_Asking]:
    overrides = decider.overrides_on(namespace, claimants)
    policy = replace(decider.policy, schedules=claimants, overrides=overrides)
    start, end = span.time_of(0), span.time_of(span.length)
    changes: list[Iterable[datetime]] = [sorted(filter(None, [pause, *(each.until for each in overrides)]))]
    changes += [map(span.time_of, span.edges(needed))]
    changes += [(at for at, _ in each.timetable.changes(start, end)) for each in claimants if each.timetable]
    inside = (at for at, _ in groupby(heapq.merge(*changes)) if decider.at < at < end)
    found: dict[object, _Asking] = {}
    for at, until in pairwise(chain([decider.at], inside, [end])):
        minute, then = (at - start) // MINUTE, Decider(policy, at)
        is_needed = bool(needed >> minute & 1)
        asked = then.choose(namespace, claimants, 0, _NEEDED.by if is_needed else None)
        key = (asked.desired, asked.schedule, is_needed, pause and at < pause)
        found.setdefault(key, _Asking(then, is_needed)).minutes += (until - start) // MINUTE - minute
    return list(found.values())


def _pause(target: Observed) -> datetime | None:
    try:
        return paused_until(target)
    except ValueError:  # which its plan reports
        return None
