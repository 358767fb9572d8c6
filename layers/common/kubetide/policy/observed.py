"""A target as a provider has seen it, in terms that are the same for every kind."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from kubetide.policy.targets import Kind, Marks
from kubetide.policy.usage import Usage


class Key(NamedTuple):
    kind: Kind
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}" if self.namespace else f"{self.kind.name} {self.name}"


class Goal(NamedTuple):
    """What a target's settings ask its controller for."""

    replicas: int
    may_idle: bool = False  # at 0, something is free to start it

    @property
    def is_on(self) -> bool:
        return self.replicas > 0 or self.may_idle

    def is_start_from(self, before: "Goal") -> bool:
        return before.replicas == 0 and self > before


class Running(NamedTuple):
    """What its controller has made of that so far."""

    ready: int | None = None  # None if it reports no such count
    pods: int = 0  # or active Jobs
    is_current: bool = True  # the controller has seen the settings, and has nothing left to replace or remove
    # These are in the cluster's own words.
    refusal: str | None = None  # why it cannot start
    cause: str | None = None  # why it may be late; or that its kind reports no readiness
    is_instant: bool = False  # nothing will confirm a write, so it counts at once
    is_seen: bool = False  # the controller has seen the settings, so `ready` is not from before them
    stops_unready_first: bool = False
    is_unread: bool = False  # its settings are known from AWS, but the cluster does not answer

    @property
    def is_gone(self) -> bool:
        return self.is_current and not self.pods


class Holder(NamedTuple):
    installation: str
    schedule: str  # as a label value
    cluster: str | None = None  # the registered name under which the hold was made


class Summary(NamedTuple):
    """What `explain` shows of a target."""

    replicas: int
    holder: Holder | None
    baseline: int | None  # None unless it is held
    autoscaler: str | None = None
    starts_from_zero: bool = False  # its autoscaler may start it, even with a baseline of 0
    minimum: int | None = None  # its autoscaler's, as it is now
    maximum: int | None = None  # its autoscaler's own, if one is written
    idles: bool = False  # its autoscaler may take it below its minimum


@dataclass(frozen=True, slots=True, kw_only=True)
class Observed(ABC):
    """A provider's subclass adds whatever it needs to plan. One target may be several objects."""

    key: Key
    count: int | None
    holders: Mapping[Key, Holder | None]  # for each of its objects
    labels: Mapping[str, str]
    goal: Goal
    running: Running
    uid: str = ""
    touched_at: str = ""  # when anyone last wrote it, its controller included; empty if that is not known
    served_by: str | None = None  # the operator that acts on it
    operates: str | None = None  # the operator that it is, or is a part of
    annotations: Sequence[Mapping[str, str]] = ()  # all those that may exclude or pause it
    has_controller: bool = False
    namespace_labels: Mapping[str, str] | None = None
    cannot_stop: bool = False  # so it keeps its dependencies awake only while it is meant to run
    # Each of these is a sentence for the user.
    problem: str | None = None  # why no plan can be made
    paused: str | None = None  # how its owner has asked for it to be left alone
    unread: str | None = None  # what could not be read that may protect it

    @property
    def held_by(self) -> list[Holder]:
        return [holder for holder in self.holders.values() if holder]

    @property
    def marks(self) -> Marks:
        return Marks(self.labels, self.has_controller, self.namespace_labels)

    def undoing(self, at: datetime) -> object:
        """The body of a Write that ends a half-done change, for when it is to be left alone. None if there is none."""
        return None

    def usage(self) -> Usage | None:
        """For the savings. None if it has nothing that lasts to count. Raises ValueError as `baseline` does."""
        return None

    @abstractmethod
    def baseline(self) -> int:
        """The count that `baseline` means for it. Raises ValueError if that is invalid or lost."""

    @abstractmethod
    def summary(self) -> Summary: ...
