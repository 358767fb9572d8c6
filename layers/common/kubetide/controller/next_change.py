"""When a target's count will next change."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice, tee
from operator import itemgetter
from typing import NamedTuple

from kubetide.controller.planning import plan_for
from kubetide.cron.spans import MINUTE
from kubetide.policy.decision import Decider, TargetNeed
from kubetide.policy.minutes import Minutes
from kubetide.policy.observed import Observed
from kubetide.policy.order import NeededFor
from kubetide.policy.plan import Plan
from kubetide.policy.protection import is_excluded, paused_until
from kubetide.policy.schedule import Schedule
from kubetide.policy.timetable import LOOK_AHEAD
from kubetide.providers.catalog import Providers

# How far ahead the needs of dependents are worked out.
MINUTES_OF_NEEDS = timedelta(days=15) // MINUTE
# The search is shortened for a workload with more windows than this, so that it fits in a request.
_WINDOWS_SEARCHED_IN_FULL = 100
_SHORTEST_SEARCH = timedelta(days=8)
_MOST_TIMES_TRIED = 2000


class _Turn(NamedTuple):
    decider: Decider
    need: str | None


class NextChanges:
    """Targets with the same schedules share one search, and a plan is made only for each new desired count."""

    def __init__(self, providers: Providers, decider: Decider) -> None:
        self._providers, self._decider = providers, decider
        self._searches: dict[object, Iterator[_Turn]] = {}

    def of(self, target: Observed, need: NeededFor | None) -> tuple[datetime, Plan] | None:
        """The first time at which a reconcile would settle on another count, or a placement's total changes."""
        current = plan_for(
            target, self._providers, self._decider, TargetNeed(str(need) if need and need.is_now else None)
        )
        if current is None or current.action == "failed":
            return None
        found = (self._of_count(target, need, current.after), self._of_total(target))
        return min(filter(None, found), key=itemgetter(0), default=None)

    def _of_total(self, target: Observed) -> tuple[datetime, Plan] | None:
        """The shares that follow from it are not known before then."""
        share, now = self._decider.share_of(target), self._decider.at
        if not (share and share.totals) or is_excluded(target):
            return None
        changes = islice(share.totals.changes(now, now + LOOK_AHEAD), _MOST_TIMES_TRIED)
        totals = ((at, verdict.desired and verdict.desired.floor) for at, verdict in changes)
        (_, present), name = next(totals), self._decider.claimants(target)[0].name
        for at, total in totals:
            if total != present:
                return at, Plan(
                    "scaled", target.count, None, f"{name}: the total becomes {total}, and is divided again"
                )
        return None

    def _of_count(self, target: Observed, need: NeededFor | None, count: int | None) -> tuple[datetime, Plan] | None:
        namespace, claimants, pause = target.key.namespace, self._decider.claimants(target), paused_until(target)
        same = (
            *claimants,
            *self._decider.overrides_on(namespace, claimants),
            pause,
            need and (need.minutes, str(need)),
        )
        search = self._searches.get(same) or self._turns(namespace, claimants, need, pause)
        self._searches[same], turns = tee(search)
        for decider, needed in turns:
            plan = plan_for(target, self._providers, decider, TargetNeed(needed))
            if plan and plan.after != count:
                return decider.at, plan
        return None

    def _turns(
        self, namespace: str, claimants: Sequence[Schedule], need: NeededFor | None, pause: datetime | None
    ) -> Iterator[_Turn]:
        now, policy, tried = self._decider.at, replace(self._decider.policy, schedules=claimants), set()
        minutes = Minutes(now, MINUTES_OF_NEEDS)
        expiries = [each.until for each in self._decider.overrides_on(namespace, claimants)]
        times: list[Iterable[datetime]] = [sorted(filter(None, [*expiries, pause]))]
        times += [map(minutes.time_of, minutes.edges(need.minutes))] if need else []
        timetables = [each.timetable for each in claimants if each.timetable]
        share = min(1, _WINDOWS_SEARCHED_IN_FULL / (1 + sum(5 + len(each.windows) for each in timetables)))
        end = now + max(LOOK_AHEAD * share, _SHORTEST_SEARCH)
        times += [(time for time, _ in each.changes(now, end)) for each in timetables]
        coming = (time for time in heapq.merge(*times) if time > now and time >= (pause or now))
        for time in islice(coming, int(_MOST_TIMES_TRIED * share) + 1):
            minute = min((time - minutes.time_of(0)) // MINUTE, minutes.length - 1)
            turn = _Turn(Decider(policy, time), need.reason if need and need.minutes >> minute & 1 else None)
            desired = turn.decider.choose(namespace, claimants, 0, turn.need).desired if claimants else None
            if desired not in tried:
                tried.add(desired)
                yield turn
