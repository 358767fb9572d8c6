"""All that a step of a move is given: the schedule, its clusters, and what their reconciles have observed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

from kubetide.spread.clusters import SpreadCluster
from kubetide.spread.placement import Placement

# Replicas count as ready for this long after they were seen.
EVIDENCE_LASTS = timedelta(minutes=2)

# "held" waits for leave to be lowered, and "pending" is any other change that is not known to be made.
# With "absent" there is nothing here to set or to release.
Step: TypeAlias = Literal["done", "held", "pending", "unread", "overridden", "absent"]


class Observation(NamedTuple):
    """A placed workload, as a reconcile saw it before any write. It is stored as a list."""

    step: Step
    epoch: int = 0
    told: int | None = None  # the count that the reconcile was given
    running: int = 0  # its spec's count, or its autoscaler's minimum if that is higher
    pods: int = 0
    ready: int = 0
    is_evidence: bool = False  # those that are ready will stay, up to the count
    unready_kept: int = 0  # pods that are not ready, and that a lowering may keep in place of ready ones
    baseline: int = 0
    is_autoscaled: bool = False
    maximum: int = 0  # its autoscaler's own, if it has one
    uid: str = ""
    left_out: str = ""  # why it can have no share
    message: str = ""
    may_idle: bool = False  # at its baseline, its autoscaler may take it to 0

    @property
    def is_quiet(self) -> bool:
        """Whether it gives a settled placement nothing to do."""
        return self.step in ("overridden", "absent") or (self.step == "done" and self.ready >= (self.told or 0))


class Contact(NamedTuple):
    """A cluster's last reconcile. After an error, its observations are those of an earlier one."""

    at: datetime
    unreachable_since: datetime | None = None


@dataclass(frozen=True)
class Members:
    """The clusters that a schedule names or selects. Schedules with the same choice share one of these."""

    clusters: Sequence[SpreadCluster]
    digest: str = ""
    # Most of a fleet's placements are alike, and selecting is most of the work of dividing.
    selections: dict[object, Any] = field(default_factory=dict, compare=False)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(each.name for each in self.clusters)

    @cached_property
    def tainted(self) -> list[SpreadCluster]:
        return [each for each in self.clusters if each.taints]

    @cached_property
    def has_limits(self) -> bool:
        return any(each.available_replicas is not None for each in self.clusters)

    def with_available(self, counts: Mapping[str, int]) -> "Members":
        """The others get no limit."""
        if not self.has_limits:
            return self
        return Members(
            [each.model_copy(update={"available_replicas": counts.get(each.name)}) for each in self.clusters]
        )


@dataclass(frozen=True)
class Situation:
    name: str
    now: datetime
    total: int | None  # None once the schedule is deleted: every cluster returns to its baseline
    placement: Placement
    decided_for: str
    members: Members
    observations: Mapping[str, Observation]
    contacts: Mapping[str, Contact]
    errors: Mapping[str, str]  # of the clusters whose last reconcile could observe nothing
    ready_timeout: timedelta
    failover_after: timedelta | None = None
    is_fault_ours: bool = False  # most clusters are unreachable
    inherited: frozenset[str] = frozenset()  # not selected, but held by a predecessor or from before its first division

    def is_fresh(self, cluster: str) -> bool:
        contact = self.contacts.get(cluster)
        return contact is not None and abs(self.now - contact.at) < EVIDENCE_LASTS

    def is_overdue(self, cluster: str, not_before: datetime | None = None) -> bool:
        """Whether it has been unreachable for failoverAfter, and still is."""
        since = contact.unreachable_since if (contact := self.contacts.get(cluster)) else None
        if not (since and self.failover_after and self.is_fresh(cluster)):
            return False
        return self.now - max(since, not_before or since) >= self.failover_after
