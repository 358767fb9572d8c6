"""What the kinds of nodes and databases have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kubetide.model.base import JsonObject
from kubetide.policy.desired import DesiredCount
from kubetide.policy.observed import Goal, Key, Running
from kubetide.policy.usage import Usage
from kubetide.providers.capacity.rules.hold import Saved
from kubetide.providers.capacity.rules.nodes import Node


class CapacityMove(NamedTuple):
    """What a desired count means for a resource."""

    goal: Goal
    after: int
    change: JsonObject | None = None  # which only its service reads; None if it is as desired
    saved: Saved | None = None  # None if it needs no hold
    minimums: tuple[int, int] | None = None  # before and after, if the count stays
    before: int | None = None  # if that is not the count
    remark: str | None = None


@dataclass(frozen=True, kw_only=True)
class CapacityResource(ABC):
    """As its own API describes it."""

    key: Key
    uid: str  # another one that is made under the same name has another
    address: str  # to write its tags: an ARN, or a resourceVersion
    tags: Mapping[str, str]  # or annotations
    labels: Mapping[str, str]  # for selectors
    busy: str | None = None  # why it takes no change just now
    refusal: str | None = None  # why kubetide never changes it
    cannot_stop: str | None = None
    paused: str | None = None
    has_controller: bool = False

    @property
    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def baseline(self, saved: Saved | None) -> int: ...

    @abstractmethod
    def running(self, nodes: Sequence[Node]) -> Running: ...

    @abstractmethod
    def usage(self, saved: Saved | None, nodes: Sequence[Node]) -> Usage: ...

    @abstractmethod
    def move(self, saved: Saved | None, desired: DesiredCount) -> CapacityMove:
        """`saved` is None unless it is held. Raises ValueError if that cannot be done."""

    def remembered(self, saved: Saved | None) -> Saved:
        """What a hold keeps while nothing is changed yet."""
        return {}

    def has_node(self, node: Node) -> bool:
        return False

    def is_leaving(self, node: Node) -> bool:
        return node.is_deleted

    def why_elsewhere(self, nodes: Sequence[Node]) -> str | None:
        """Whether it has nodes, but in another cluster than the one that was read."""
        return None

    def launching(self, saved: Saved | None, *, allowed: bool) -> JsonObject | None:
        """The change, if one is needed, so that evicted pods get no new nodes, or get them again."""
        return None
