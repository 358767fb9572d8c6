"""What a reconcile tells the ledger: the rates at which its targets save, before its writes and after them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from kubetide.controller.forecast import forecast
from kubetide.controller.planning import Task
from kubetide.controller.survey import Survey
from kubetide.manifests.target_kinds import DATABASE_KINDS, NODE_KINDS
from kubetide.policy.decision import Decider
from kubetide.policy.observed import Holder, Key, Observed
from kubetide.policy.plan import Plan
from kubetide.policy.usage import Size, Unit, Usage
from kubetide.providers.catalog import Providers
from kubetide.reporting.savings.lines import Amounts, Figure, Line, add_to, rows_of
from kubetide.reporting.savings.pages import NAME_LABEL, Reading

_Rows = list[tuple[Line, Amounts]]


class Meter:
    """`nodes` is what the last reading remembered. A cluster with two names counts each hold under only one."""

    def __init__(
        self,
        decider: Decider,
        nodes: Mapping[str, list[Unit]],
        is_counted_elsewhere: Callable[[Holder], bool] = lambda holder: False,
    ) -> None:
        self._decider, self._nodes, self._is_counted_elsewhere = decider, nodes, is_counted_elsewhere
        self._names = {each.label: each.name for each in decider.policy.schedules}
        self.reading = Reading()

    def read(self, survey: Survey, tasks: Sequence[Task], providers: Providers) -> Reading:
        reading, left = self.reading, dict[Key, Usage]()
        reading.is_partial = bool(survey.inventory.unread) or any(task.target.unread for task in tasks)
        for task in tasks:
            target, plan = task.target, task.plan
            if (usage := self.usage_of(target)) is None:
                continue
            found = self._rows(target, usage, self._held_for(target))
            add_to(reading.found, found)
            is_written = task.is_applied and plan.action == "scaled"
            add_to(reading.left, self.once_settled(target, usage, plan) if is_written else found)
            left[target.key] = _settled(usage, plan) if is_written else usage
        if self._decider.wakes_by_override():
            add_to(reading.left, self._kept_awake(providers, [task.target for task in tasks], left))
        return reading

    def usage_of(self, target: Observed) -> Usage | None:
        usage = None
        with suppress(ValueError):  # which its plan reports
            usage = None if target.unread or any(map(self._is_counted_elsewhere, target.held_by)) else target.usage()
        if usage and target.key.kind in NODE_KINDS:
            name = str(target.key)
            units = self._nodes[name] if name in self._nodes and not usage.units_are_seen else list(usage.units)
            self.reading.nodes[name], usage = units, usage._replace(units=units)
        if (labels := target.namespace_labels) and target.key.namespace not in self.reading.labels:
            self.reading.labels[target.key.namespace] = {k: v for k, v in labels.items() if k != NAME_LABEL}
        return usage

    def once_settled(self, target: Observed, usage: Usage, plan: Plan) -> _Rows:
        """Nodes are only ever taken away by a change to 0."""
        if target.key.kind.is_capacity and (plan.goal or target.goal).is_on:
            return []
        return self._rows(target, _settled(usage, plan), self._held_for(target, plan))

    def _held_for(self, target: Observed, plan: Plan | None = None) -> str | None:
        """Without a hold there is no baseline to measure against."""
        held = {key: each.schedule for key, each in target.holders.items() if each and self._decider.is_ours(each)}
        after = held | {write.key: write.held_for for write in plan.writes} if plan else held
        label = next((each for each in after.values() if each is not None), None)
        return label and self._names.get(label, label)

    def _rows(self, target: Observed, usage: Usage, schedule: str | None) -> _Rows:
        kind, namespace, _ = target.key
        if schedule is None:
            return []
        figure: Figure = "nodes" if kind in NODE_KINDS else "databases" if kind in DATABASE_KINDS else "freed"
        rows = rows_of(figure, namespace, schedule, usage, usage.missing)
        if not kind.is_capacity:
            rows += rows_of("added", namespace, schedule, usage, usage.added)
            if rows and usage.units[0].size == Size():
                self.reading.unsized.add(f"{namespace}/{kind.name}/{target.key.name}")
        return rows

    def _kept_awake(
        self, providers: Providers, targets: Sequence[Observed], usages: Mapping[Key, Usage]
    ) -> Iterator[tuple[Line, Amounts]]:
        """What runs now, and would not without the overrides. That includes the dependencies of what they woke."""
        without = Decider(replace(self._decider.policy, overrides=()), self._decider.at)
        for target, plan, *_ in forecast(providers, without, targets, 1):
            usage = usages.get(target.key)
            if usage and plan.goal and plan.action in ("scaled", "unchanged") and not target.key.kind.is_capacity:
                number = usage.kept_above(plan.goal.replicas)
                yield from rows_of("keptAwake", target.key.namespace, plan.schedule or "", usage, number)


def _settled(usage: Usage, plan: Plan) -> Usage:
    count = plan.goal.replicas if plan.goal else usage.asked
    return usage.settled_at(count, (plan.after or 0) if plan.field else count)
