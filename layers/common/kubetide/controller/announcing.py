"""What a reconcile has to tell the notifiers of its cluster."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial

from kubetide.controller.forecast import forecast
from kubetide.controller.outcome import Outcome, Seen
from kubetide.controller.planning import Task
from kubetide.controller.status import Selection, failures_in
from kubetide.cron.spans import MINUTE
from kubetide.manifests.cluster import Cluster
from kubetide.manifests.notifier import Event, Notifier
from kubetide.policy.bedtime import WARNING_TIME, ending_soon
from kubetide.policy.decision import Policy
from kubetide.policy.desired import ZERO
from kubetide.policy.observed import Key
from kubetide.policy.schedule import Override
from kubetide.policy.states import SETTLED
from kubetide.policy.targets import is_glob
from kubetide.reporting.notifications.incidents import (
    Addressed,
    Drifted,
    Failing,
    Incidents,
    Standing,
    drift_news,
    failure_news,
    standing_news,
)
from kubetide.reporting.notifications.notices import Notice, Wording
from kubetide.reporting.results import Result

# Besides its namespaces, a cluster has two places, so that a lasting failure of a database hides no outage.
_WHOLE_CLUSTER, _NO_NAMESPACE = "(cluster)", ""
_VERBS = {frozenset([True]): "did not wake", frozenset([False]): "did not go to sleep"}
_EXTENSION = timedelta(hours=2)


class Announcer:
    """`seen` is None if the cluster could not be read. An idle cluster may well be switched off."""

    def __init__(
        self,
        cluster: Cluster,
        notifiers: Mapping[str, Notifier],
        policy: Policy,
        now: datetime,
        outcome: Outcome,
        seen: Seen | None,
        *,
        is_idle: bool,
    ) -> None:
        self._cluster, self._notifiers, self._policy, self._now = cluster, notifiers, policy, now
        self._outcome, self._seen, self._is_idle = outcome, seen, is_idle
        self._tasks = defaultdict[str, list[Task]](list)
        for task in seen.done.tasks if seen else ():
            self._tasks[task.key.namespace].append(task)

    def news(self, incidents: Incidents, seconds: int) -> Iterator[Addressed]:
        overrides = [each for each in self._policy.overrides if self._now < each.until]
        standing = {f"override {each.id}": self._made(each) for each in overrides if self._wants("override")}
        standing |= {f"ready {each.id}": self._ready(each) for each in overrides if self._wants("ready")}
        yield from standing_news(incidents, standing | dict(self._sleeping_soon()), seconds)
        yield from failure_news(incidents, self._failing(), self._is_in_doubt, self._recovery, seconds)
        yield from drift_news(incidents, self._drifted(), seconds)

    def _failing(self) -> dict[str, Failing]:
        results, directions = defaultdict[str, list[Result]](list), defaultdict[str, set[bool]](set)
        for failure in () if self._is_idle else self._outcome.failures:
            namespace = failure.namespace if failure.namespace and not is_glob(failure.namespace) else _NO_NAMESPACE
            results[namespace if failure.kind else _WHOLE_CLUSTER].append(failure)
        for task in self._seen.done.tasks if self._seen else ():
            assert self._seen
            status, followed = self._seen.done.statuses[task.key], self._seen.done.progress.followed.get(task.key)
            if followed and status.state == "failed":
                directions[task.key.namespace].add(followed.goal.is_on)
                if task.plan.action != "failed":  # its write landed
                    results[task.key.namespace].append(Result.of(self._outcome.cluster, task.key, task.plan, status))
        return {
            place: Failing(
                each,
                self._wording(place),
                _VERBS.get(frozenset(directions[place]), "has failed"),
                self._audience(place),
            )
            for place, each in results.items()
        }

    def _is_in_doubt(self, place: str) -> bool:
        if not self._seen or place == _WHOLE_CLUSTER:
            return not self._seen
        followed, statuses = self._seen.done.progress.followed, self._seen.done.statuses
        return bool(self._seen.survey.inventory.unread and not self._tasks.get(place)) or any(
            (task.key in followed and statuses[task.key].state != "failed")
            or task.plan.waits_for not in (None, "guard")
            for task in self._tasks.get(place, ())
        )

    def _recovery(self, place: str, since: datetime) -> Notice:
        assert self._seen
        states = [self._seen.done.statuses[task.key].state for task in self._tasks.get(place, ())]
        return self._wording(place).recovered(since, states if states or _namespace_of(place) else None)

    def _drifted(self) -> dict[str, Drifted]:
        found = {
            namespace: {
                str(task.key): task.plan.drifted_by for task in tasks if task.plan.drifted_by and task.is_applied
            }
            for namespace, tasks in self._tasks.items()
            if self._wants("drift")
        }
        return {name: Drifted(each, self._wording(name), self._audience(name)) for name, each in found.items() if each}

    def _made(self, override: Override) -> Standing:
        notice = partial(self._wording(override.namespace).override, override)
        return Standing(notice, self._audience_of(override, self._reached_by(override)))

    def _ready(self, override: Override) -> Standing:
        """Its targets and their dependencies have been observed since their last change."""
        tasks, count = self._reached_by(override) if override.desired != ZERO else [], 0
        if tasks and self._seen and not self._is_failing_unseen(override):
            done, keys = self._seen.done, {task.key for task in tasks}
            needed = keys | self._seen.survey.order.dependencies_of(keys) & done.statuses.keys()
            if all(done.statuses[key].state in SETTLED and key not in done.progress.followed for key in needed):
                count = sum(done.statuses[key].state == "ready" for key in keys)
        notice = partial(self._wording(override.namespace).ready, override, count)
        return Standing(notice, self._audience_of(override, tasks) if count else set())

    def _is_failing_unseen(self, override: Override) -> bool:
        assert self._seen
        selection = Selection(override.namespace, override.schedule)
        tasks = self._reached_by(override)
        return any(failures_in(self._outcome.cluster, self._seen.survey, selection, tasks))

    def _sleeping_soon(self) -> Iterator[tuple[str, Standing]]:
        policy, seen = self._policy, self._seen
        if not (seen and self._wants("sleepSoon") and any(ending_soon(policy.schedules, policy.overrides, self._now))):
            return
        awake, stops = set[Key](), defaultdict[str, list[datetime]](list)
        targets = [task.target for task in seen.done.tasks]
        for target, plan, first, _ in forecast(
            seen.providers, seen.survey.decider, targets, WARNING_TIME // MINUTE + 1
        ):
            is_on = (plan.goal if plan.action == "scaled" and plan.goal else target.goal).is_on
            if first == self._now and is_on:
                awake.add(target.key)
            elif target.key in awake and target.key.namespace and not is_on:
                awake.remove(target.key)
                stops[target.key.namespace].append(first)
        extension = min(_EXTENSION, self._cluster.spec.max_override or _EXTENSION)
        for namespace, times in stops.items():
            notice = partial(self._wording(namespace).sleep_soon, min(times), len(times), extension)
            key = f"sleepSoon {namespace} {min(times).timestamp():.0f}"
            yield key, Standing(notice, self._audience(namespace), min(times))

    def _reached_by(self, override: Override) -> list[Task]:
        if not self._seen:
            return []
        decider = self._seen.survey.decider
        tasks = self._tasks.get(override.namespace, []) if override.namespace else self._seen.done.tasks
        claimed = ((task, claimants) for task in tasks if (claimants := decider.claimants(task.target)))
        return [task for task, claimants in claimed if override in decider.overrides_on(task.key.namespace, claimants)]

    def _audience_of(self, override: Override, tasks: Sequence[Task]) -> set[str]:
        """One for a whole cluster also concerns the teams whose namespaces it reaches."""
        return set[str]().union(*map(self._audience, {override.namespace, *(task.key.namespace for task in tasks)}))

    def _audience(self, place: str | None) -> set[str]:
        labels = next((task.target.namespace_labels for task in self._tasks.get(place or "", ())), None)
        return {
            name for name, each in self._notifiers.items() if each.spec.covers_namespace(_namespace_of(place), labels)
        }

    def _wants(self, event: Event) -> bool:
        return any(event in each.spec.events for each in self._notifiers.values())

    def _wording(self, place: str | None) -> Wording:
        return Wording(self._now, self._outcome.cluster, _namespace_of(place))


def _namespace_of(place: str | None) -> str | None:
    return None if place in (_WHOLE_CLUSTER, _NO_NAMESPACE) else place
