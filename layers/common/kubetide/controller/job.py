"""All that one reconcile of one cluster is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from kubetide.adapters.deadline import NO_DEADLINE, Deadline
from kubetide.adapters.kubernetes.client import KubeClient
from kubetide.adapters.store.base import Store
from kubetide.manifests.cluster import Aws
from kubetide.policy.decision import Policy
from kubetide.policy.progress import Progress
from kubetide.providers.reach import Reach
from kubetide.state.cluster_state import NODE_TAINTS, Holds
from kubetide.state.placements import Observations


@dataclass(frozen=True)
class Job:
    cluster: str
    connect: Callable[[], KubeClient]
    policy: Policy
    at: datetime
    holds: Holds = field(default_factory=dict)  # where earlier reconciles may have left holds
    search: bool = False  # also look for holds that nothing leads to
    dry_run: bool = False
    deadline: Deadline = NO_DEADLINE
    resume_at: str | None = None  # where the last reconcile stopped, if time ran out
    progress: Progress = field(default_factory=Progress)
    # Without a store, nothing says which targets kubetide has changed, or when. So a --wait follows all that have not
    # settled, and a single run asks the cluster how long a target has been as it is, by the real clock.
    follows_all: bool = False
    real_time: datetime | None = None
    aws: Aws | None = None
    store: Store | None = None  # for the copies of the holds that are in AWS's tags
    observations: Observations | None = None  # of the last reconcile; None if the fleet has no placements

    def taint_labels_to_add(self) -> set[str]:
        return {each.label for each in self.policy.taint_schedules if each.is_active(self.at)}

    @property
    def has_node_taints(self) -> bool:
        """Whether to list the nodes."""
        may_be_left = self.holds.get(NODE_TAINTS) or (self.search and self.policy.taint_schedules)
        return bool(may_be_left or self.taint_labels_to_add())

    def reach(self) -> Reach:
        return Reach(self.cluster, self.connect, self.deadline, self.aws, self.store)
