"""What fails in a cluster, and whether an earlier failure there is over."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from datetime import datetime

from kubetide.controller.news.scene import Scene
from kubetide.controller.outcome import Seen
from kubetide.controller.planning import Task
from kubetide.policy.observed import Key
from kubetide.policy.states import SETTLED, Status
from kubetide.reporting.notifications.incidents import Aim, FailedTarget, Failing, editions_of, target_digest
from kubetide.reporting.notifications.notices import Notice, Wording
from kubetide.reporting.notifications.places import Place
from kubetide.reporting.results import Result

_REACHED_AT = {"wake": ("ready",), "sleep": ("asleep",), "": SETTLED}


class ClusterFailures:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._cluster = scene, scene.outcome.cluster

    def failing(self) -> dict[Place, Failing]:
        scene, by_place = self._scene, defaultdict[Place, dict[object, FailedTarget]](dict)
        unchanged = [] if scene.is_idle else [FailedTarget(each) for each in scene.outcome.failures]
        for failure in (*unchanged, *(self._of_changes(scene.seen) if scene.seen else ())):
            result = failure.result
            place = Place(self._cluster, result.namespace, is_part=bool(result.kind and not result.namespace))
            by_place[place][result.subject] = failure
        return {
            place: Failing(list(each.values()), editions_of(scene.notifiers, scene.audience(place.namespace)))
            for place, each in by_place.items()
        }

    def is_in_doubt(self, place: Place, targets: Mapping[str, Aim]) -> bool:
        """What failed there may not have been read, or a change there is still under way."""
        seen = self._scene.seen
        if not (seen and (place.namespace or place.is_part)):
            return not seen
        if seen.survey.inventory.unread and targets.keys() - self._statuses(place).keys():
            return True
        followed, statuses = seen.done.progress.followed, seen.done.statuses
        return any(
            task.plan.waits_for not in (None, "guard")
            or (task.key in followed and statuses[task.key].state != "failed")
            for task in self._scene.tasks.get(place.namespace or "", ())
        )

    def recovery(self, place: Place, since: datetime, targets: Set[tuple[str, Aim]]) -> Notice:
        """A workload that is asleep has not shown that it can wake."""
        if not (place.namespace or place.is_part):
            return self._scene.wording(None).recovered(since, (), is_reached=not self._scene.is_idle)
        statuses = self._statuses(place)
        is_reached = all(each in statuses and statuses[each].state in _REACHED_AT[aim] for each, aim in targets)
        states = [each.state for each in statuses.values()]
        return Wording(self._scene.now, place).recovered(since, states, is_reached=is_reached)

    def _statuses(self, place: Place) -> dict[str, Status]:
        assert self._scene.seen
        statuses, tasks = self._scene.seen.done.statuses, self._scene.tasks.get(place.namespace or "", ())
        return {target_digest(str(task.key)): statuses[task.key] for task in tasks}

    def _of_changes(self, seen: Seen) -> Iterator[FailedTarget]:
        """Those that kubetide tried and that failed, and the wakes that wait for one of them."""
        done, causes = seen.done, dict[Key, str]()
        for task in done.tasks:
            status, followed = done.statuses[task.key], done.progress.followed.get(task.key)
            if followed and status.state == "failed":
                yield self._failure(task, status.message, "wake" if followed.goal.is_on else "sleep")
                causes |= {task.key: f"{task.key}, which has failed: {status.message}"} if followed.goal.is_on else {}
        below = seen.survey.order.first_below(causes)
        for task in done.tasks:
            if task.key in below and task.plan.waits_for == "dependency":
                yield self._failure(task, f"it waits for {below[task.key]}", "wake")

    def _failure(self, task: Task, cause: str, aim: Aim) -> FailedTarget:
        kind, namespace, name = task.key
        return FailedTarget(Result.failed(cause, kind=kind.name, namespace=namespace or None, name=name), aim)
