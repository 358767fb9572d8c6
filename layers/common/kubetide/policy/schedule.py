"""Schedules and overrides, as the decision sees them."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from kubetide.model.findings import Finding
from kubetide.model.names import is_label_value
from kubetide.model.selectors import LabelSelector
from kubetide.model.taint import Taint
from kubetide.model.times import format_time
from kubetide.policy.desired import DesiredCount
from kubetide.policy.targets import Target
from kubetide.policy.timetable import Timetable, Verdict
from kubetide.spread.placement import Placement

# What a TaintSchedule's windows ask for.
TAINTED = DesiredCount(1)
# No label value has a slash, so these are never a ScalingSchedule's. The second is for taints that were given a time.
TAINT_LABEL, EXPIRING = "taintschedule/", "taints/expiring"


class Share(NamedTuple):
    """What a schedule with a placement asks of one cluster."""

    replicas: int | None  # None until the total is divided: the workload stays as it is
    may_lower: bool
    reason: str
    waits: str | None = None  # why this is not the end of it
    epoch: int = 0
    is_leaving: bool = False  # a cluster is let go before another placement gets it
    inherits_from: frozenset[str] = frozenset()  # if any, it claims the workload only while one of them holds it
    totals: Timetable | None = None  # the schedule's own, while this cluster may get a part of them


@dataclass(frozen=True, slots=True, eq=False)
class Schedule:
    """Of a manifest with errors this keeps what can be read, so that its workloads are frozen and not let go."""

    name: str
    timetable: Timetable | None  # None if it is unreadable
    targets: tuple[Target, ...] = ()
    clusters: tuple[str, ...] = ()
    cluster_selector: LabelSelector | None = None
    suspended: bool = False
    adopts: bool = False
    errors: tuple[Finding, ...] = ()
    lacks_targets: bool = False  # an error hides some
    depends_on: tuple[str, ...] = ()
    required_by: tuple[str, ...] = ()
    ready_timeout: timedelta | None = None
    placement: Placement | None = None
    failover_after: timedelta | None = None
    share: Share | None = None  # with a placement, in the policy of one cluster
    priority: int = 0
    only_raises: bool = False  # it is known never to ask for less than a baseline
    may_overlap: bool = False  # with another such one, on purpose
    calendars: Mapping[str, str] = field(default_factory=dict)  # their names, each with a field that has it

    @property
    def label(self) -> str:
        """Its name in holds, and in a cluster's state."""
        return as_label(self.name)

    @property
    def is_ordered(self) -> bool:
        return bool(self.depends_on or self.required_by)

    @property
    def lead_minutes(self) -> int:
        return self.timetable.lead_minutes if self.timetable else 0

    @property
    def is_frozen(self) -> bool:
        return self.suspended or self.timetable is None

    @property
    def names_clusters(self) -> bool:
        return bool(self.clusters) or self.cluster_selector is not None

    @property
    def saves_baseline(self) -> bool:
        return self.timetable is not None and self.timetable.otherwise is not None

    @property
    def may_lower(self) -> bool:
        return bool(self.targets) and not self.only_raises

    @property
    def avoids_protected(self) -> bool:
        """Whether it is skipped on a protected cluster."""
        return self.cluster_selector is not None and self.placement is None and self.may_lower

    def verdict(self, at: datetime) -> Verdict:
        return Verdict(None, ()) if self.suspended or self.timetable is None else self.timetable.verdict(at)


@dataclass(frozen=True, slots=True, eq=False)
class TaintingSchedule(Schedule):
    """A TaintSchedule. It has no targets."""

    taints: tuple[Taint, ...] = ()
    nodes: LabelSelector | None = None  # None for the registered cluster's own taints
    force: bool = False

    @property
    def label(self) -> str:
        return TAINT_LABEL + as_label(self.name)

    def is_active(self, at: datetime) -> bool:
        return self.verdict(at).desired == TAINTED


@dataclass(frozen=True, slots=True)
class Override:
    """`baseline` is added to the counts that the schedules ask for. A number replaces them."""

    id: str
    desired: DesiredCount
    until: datetime
    author: str
    namespace: str | None = None
    schedule: str | None = None
    reason: str | None = None

    def __str__(self) -> str:
        why = f" ({self.reason})" if self.reason else ""
        return f"override {self.id} by {self.author}: {self.desired} until {format_time(self.until)}{why}"


def as_label(name: str) -> str:
    """A schedule's name as a label value, which is limited to 63 characters."""
    if is_label_value(name):
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
    shortened = f"{name[:50]}-{digest}"
    return shortened if is_label_value(shortened) else digest


def labels_of(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(as_label, names))
