"""What a converter makes of an object: which workloads it takes, and what it does to them."""

from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

from kubetide.cron.expression import Expression
from kubetide.manifests.convert.source import Draft
from kubetide.manifests.convert.timeline import Interval, Timeline
from kubetide.manifests.convert.workloads import ForeignTargetRef, kind_of
from kubetide.manifests.target_kinds import BUILT_IN_VERSIONS
from kubetide.model.base import JsonObject
from kubetide.policy.targets import Kind


class Label(NamedTuple):
    """A label that a workload must have, or must not."""

    key: str
    value: str
    is_wanted: bool

    def requirement(self) -> JsonObject:
        return {"key": self.key, "operator": "In" if self.is_wanted else "NotIn", "values": [self.value]}


def can_all_hold(labels: frozenset[Label]) -> bool:
    wanted = {each.key: each.value for each in labels if each.is_wanted}
    return all((wanted.get(each.key) == each.value) == each.is_wanted for each in labels)


class WorkloadChoice(NamedTuple):
    """Workloads of one kind in a namespace."""

    api_version: str
    kind: Kind
    name: str | None = None
    excluded: frozenset[str] = frozenset()
    labels: frozenset[Label] = frozenset()

    @classmethod
    def named_by(cls, reference: ForeignTargetRef) -> Self:
        return cls(reference.api_version, kind_of(reference.api_version, reference.kind), reference.name)

    def target(self, namespace: str) -> JsonObject:
        """With a name, it can have one label at most."""
        target: JsonObject = {} if self.kind in BUILT_IN_VERSIONS else {"apiVersion": self.api_version}
        target |= {"kind": self.kind.name, "namespace": namespace}
        if self.name:
            target["name"] = self.name
            for label in self.labels:
                opposite = label._replace(is_wanted=not label.is_wanted)
                target["excludeSelector"] = {"matchExpressions": [opposite.requirement()]}
        elif self.labels:
            target["selector"] = {"matchExpressions": [label.requirement() for label in sorted(self.labels)]}
        return target | ({"excludeNames": sorted(self.excluded)} if self.excluded else {})


class Downtime(NamedTuple):
    """kube-downscaler: a number while down, and otherwise the workload's own count."""

    timeline: Timeline
    pauses_keda: bool = False


class Sleep(NamedTuple):
    """kube-green: the minutes of the week in which it stops workloads, and in which it starts them."""

    zone: str
    sleeps: int
    wakes: int
    replicas: int = 0
    written: JsonObject | None = None


class Triggers(NamedTuple):
    """KEDA."""

    timeline: Timeline


class CronHpaJob(NamedTuple):
    """One of a CronHorizontalPodAutoscaler's."""

    field: str
    replicas: int
    when: Expression | Interval
    written: str
    second: int = 0


class Jobs(NamedTuple):
    zone: str
    jobs: list[CronHpaJob]
    weekdays_off: int
    dates_off: list[str]


Timing: TypeAlias = Downtime | Sleep | Triggers | Jobs


@dataclass(eq=False)
class ForeignRule:
    draft: Draft
    namespace: str
    name: str  # for its schedule
    selections: list[WorkloadChoice]
    timing: Timing
