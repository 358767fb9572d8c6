"""The step of a reconcile that gives nodes the taints of their TaintSchedules, and removes those that are over."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from kubetide.adapters.errors import ClusterError, MissingError, OutOfTimeError
from kubetide.adapters.kubernetes.client import KubeClient
from kubetide.controller.job import Job
from kubetide.controller.outcome import Outcome
from kubetide.model.errors import InvalidError
from kubetide.model.text import counted
from kubetide.policy.decision import Decider
from kubetide.policy.progress import ScheduleState
from kubetide.policy.schedule import EXPIRING, TAINT_LABEL, TaintingSchedule
from kubetide.policy.states import State
from kubetide.policy.tainting import NodeTaintRule
from kubetide.providers.kubernetes.nodes.editing import NodeEdit, NodeEditor
from kubetide.providers.kubernetes.nodes.selection import NODES, ChosenNode
from kubetide.providers.reach import Reach
from kubetide.reporting.results import Result
from kubetide.state.cluster_state import NODE_TAINTS
from kubetide.taints.ownership import Tainted

_MOST_NODES_NAMED = 5
_NEEDS_FORCE = (
    "its selector covers every node, so NoExecute leaves the evicted pods nowhere to go; it needs force: true"
)


def keep_node_taints(job: Job, reach: Reach, outcome: Outcome, record_intent: Callable[[], None]) -> None:
    """Adds to the outcome one result for each schedule, and for which of them taints are left."""
    step, before = _TaintStep(job), job.holds.get(NODE_TAINTS, set())
    try:
        step.run(reach.client(), record_intent)
    except ClusterError as failure:
        step.fail_all(before, failure)
    outcome.holds[NODE_TAINTS] = step.left | (before | job.taint_labels_to_add() if step.is_unfinished else set())
    outcome.ran_out_of_time |= step.ran_out_of_time
    outcome.is_under_way |= step.is_unfinished and not step.has_failed
    results = dict(step.results())
    outcome.results += results.values()
    if outcome.progress:
        states = {label: ScheduleState(each.state or "waiting", each.reason) for label, each in results.items()}
        outcome.progress = replace(outcome.progress, states={**outcome.progress.states, **states})


class _TaintStep:
    """Everything here is by a schedule's label."""

    def __init__(self, job: Job) -> None:
        self._job, self._decider = job, Decider(job.policy, job.at)
        self._rule, self._schedules = NodeTaintRule(self._decider), {e.label: e for e in job.policy.taint_schedules}
        self._changes = defaultdict[str, defaultdict[str, list[str]]](lambda: defaultdict(list))
        self._failures, self._covered = dict[str, str](), defaultdict[str, int](int)
        self.left = set[str]()
        self.is_unfinished = self.ran_out_of_time = False

    def run(self, client: KubeClient, record_intent: Callable[[], None]) -> None:
        nodes = list(map(ChosenNode.of, client.list(NODES.path())))
        held_back = [each for each in self._schedules.values() if self._needs_force(each, nodes)]
        self._failures |= {each.label: _NEEDS_FORCE for each in held_back}
        self._rule = NodeTaintRule(self._decider, held_back)
        nodes = [each for each in nodes if each.record is not None or self._rule.wanted_on(each.labels)]
        if not self._job.dry_run and any(each.record_problem or self._changed(each) != each.tainted for each in nodes):
            record_intent()
        edits = list(NodeEditor(client, self._changed, writes=not self._job.dry_run).edit_all(nodes))
        for each in edits:
            self._note(each)
        if len(edits) < len(nodes):
            self.is_unfinished, self.ran_out_of_time = True, client.deadline.has_passed

    def fail_all(self, held: set[str], failure: ClusterError) -> None:
        self.is_unfinished, self.ran_out_of_time = True, isinstance(failure, OutOfTimeError)
        if not self.ran_out_of_time:
            self._failures |= dict.fromkeys((*self._schedules, *held), f"cannot list the nodes: {failure.message}")

    @property
    def has_failed(self) -> bool:
        return bool(self._failures)

    def results(self) -> Iterator[tuple[str, Result]]:
        for label in sorted({*self._schedules, *self._changes, *self._failures}):
            schedule, changes = self._schedules.get(label), self._changes[label]
            name = schedule.name if schedule else label.removeprefix(TAINT_LABEL)
            subject = (
                {"kind": "Node"} if label == EXPIRING else {"kind": "TaintSchedule", "name": name, "schedule": name}
            )
            result = self._result(label, schedule, [f"{what} {_named(nodes)}" for what, nodes in changes.items()])
            yield label, result.model_copy(update={"cluster": self._job.cluster, **subject})

    def _result(self, label: str, schedule: TaintingSchedule | None, changes: list[str]) -> Result:
        if label in self._failures:
            return Result.failed("; ".join((self._failures[label], *changes)))
        is_active = bool(schedule and schedule.is_active(self._job.at))
        state: State = "waiting" if self.is_unfinished else "ready" if is_active else "asleep"
        if changes:
            return Result(action="tainted", reason="; ".join(changes), state=state)
        if self.is_unfinished:
            return Result(
                action="skipped", reason="not every node was reached; the next reconcile goes on", state=state
            )
        if schedule and schedule.is_frozen:
            state = "ready" if label in self.left else "asleep"
            return Result(action="skipped", reason="it is suspended, so nothing is changed", state=state)
        reason = f"its taints are on {counted(self._covered[label], 'node')}" if is_active else "no window is active"
        return Result(action="unchanged", reason=reason, state=state)

    def _needs_force(self, schedule: TaintingSchedule, nodes: Sequence[ChosenNode]) -> bool:
        evicting = {str(each) for each in schedule.taints if each.effect == "NoExecute"}
        if schedule.force or not evicting or not all(schedule in self._rule.wanted_on(each.labels) for each in nodes):
            return False
        return any(not evicting.issubset(map(str, each.tainted.taints)) for each in nodes)

    def _changed(self, node: ChosenNode, _may_be_done: bool = False) -> Tainted:
        if node.record_problem:
            raise InvalidError(node.record_problem)
        return self._rule.applied(node.labels, node.tainted)

    def _note(self, edit: NodeEdit) -> None:
        node, before, after, failure = edit
        wanted = self._rule.wanted_on(node.labels)
        if isinstance(failure, MissingError):
            return  # the node has gone, and its taints with it
        if failure or before is None or after is None:
            labels = {each.label for each in wanted}.union(*self._owners(node.tainted).values())
            labels = labels or self._job.holds.get(NODE_TAINTS) or {EXPIRING}
            self._failures |= dict.fromkeys(labels, f"node/{node.name}: {failure and failure.message}")
            self.left |= labels
            return
        had, has = set(map(str, before.taints)), set(map(str, after.taints))
        for taint, labels in self._owners(before).items():
            for label in labels if taint not in has and taint in had else ():
                self._changes[label][f"removed {taint} from"].append(node.name)
        for taint, labels in self._owners(after).items():
            self.left |= labels
            for label in labels if taint not in had else ():
                self._changes[label][f"added {taint} to"].append(node.name)
        for schedule in wanted:
            self._covered[schedule.label] += 1
            for other in filter(None, map(after.in_the_way_of, schedule.taints)):
                self._failures[schedule.label] = f"node/{node.name} has {other} already, and kubetide replaces no taint"

    def _owners(self, tainted: Tainted) -> dict[str, set[str]]:
        return {
            str(each.taint): set(filter(None, map(self._rule.label_of, each.schedules)))
            if each.schedules
            else {EXPIRING}
            for each in tainted.timed
        }


def _named(nodes: Sequence[str]) -> str:
    names = ", ".join(sorted(nodes)[:_MOST_NODES_NAMED]) + ", ..." * (len(nodes) > _MOST_NODES_NAMED)
    return f"{counted(len(nodes), 'node')} ({names})"
