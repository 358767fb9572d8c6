"""A model of one cluster's workload, and of the reconcile that sets and observes it."""

from dataclasses import dataclass
from random import Random

from kubetide.placement.situation import Observation
from kubetide.policy.schedule import Share


@dataclass
class ModelCluster:
    name: str
    region: str
    baseline: int  # under an autoscaler, its own minimum
    is_autoscaled: bool
    replicas: int = 0
    minimum: int = 0
    load: int = 0  # the count that the autoscaler would choose
    ready: int = 0
    reported: int | None = None  # the status from before the last write, until the controller has seen that
    is_down: bool = False  # only its API server
    is_stuck: bool = False

    def __post_init__(self) -> None:
        self.replicas = self.minimum = self.ready = self.baseline

    @property
    def floor(self) -> int:
        """The count that nothing but kubetide will lower."""
        return min(self.replicas, self.minimum) if self.is_autoscaled else self.replicas

    @property
    def sure_to_stay(self) -> int:
        return min(self.ready, self.floor)

    def run_controllers(self, luck: Random | None = None) -> None:
        """With `luck` they take one step, and without it they finish."""
        if self.is_down:
            return
        if self.is_autoscaled and self.replicas:
            self.replicas = max(self.minimum, self.load)
        started = 0 if self.is_stuck else luck.randint(0, 12) if luck else self.replicas
        self.ready, self.reported = min(self.ready + started, self.replicas), None

    def observe(self, share: Share) -> Observation:
        wanted = share.replicas
        is_as_told = wanted is None or wanted == self.floor
        step = "done" if is_as_told else "held" if self._is_held(share) else "pending"
        return Observation(
            step,
            share.epoch,
            wanted,
            running=self.replicas,
            pods=self.replicas,
            ready=min(self.ready if self.reported is None else self.reported, self.replicas),
            is_evidence=step != "pending" and self.reported is None,
            baseline=self.baseline,
            is_autoscaled=self.is_autoscaled,
            uid=self.name,
        )

    def write(self, share: Share) -> None:
        if share.replicas not in (None, self.floor) and not self._is_held(share):
            self.set_to(share.replicas)

    def set_to(self, count: int) -> None:
        self.reported = self.ready if self.reported is None else self.reported
        self.minimum = count or self.minimum
        self.replicas = max(self.replicas, count) if self.is_autoscaled and count else count
        self.ready = min(self.ready, self.replicas)

    def _is_held(self, share: Share) -> bool:
        return share.replicas is not None and share.replicas < self.floor and not share.may_lower
