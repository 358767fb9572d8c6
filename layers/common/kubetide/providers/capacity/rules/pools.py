"""A Karpenter NodePool. It is a switch: off means a limit of 0 and no NodeClaims."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from kubetide.manifests.target_kinds import NODE_POOL
from kubetide.model.base import JsonObject
from kubetide.model.quantity import parse_quantity
from kubetide.model.text import counted
from kubetide.policy.desired import ZERO, DesiredCount
from kubetide.policy.observed import Goal, Key, Running
from kubetide.policy.usage import Usage
from kubetide.providers.capacity.rules.hold import UNSET, Saved
from kubetide.providers.capacity.rules.nodes import Node, units_of
from kubetide.providers.capacity.rules.resource import CapacityMove, CapacityResource
from kubetide.providers.kubernetes.rules.readiness import condition

KARPENTER = "karpenter.sh/v1"
POOL_LABEL = "karpenter.sh/nodepool"


class NodeClaim(NamedTuple):
    name: str
    is_deleted: bool


@dataclass(frozen=True, kw_only=True)
class NodePool(CapacityResource):
    limits: Mapping[str, object]
    replicas: int | None  # of a static pool, which takes no limit on CPU
    claims: Sequence[NodeClaim]
    not_ready: str | None

    @property
    def count(self) -> int:
        return int(not _is_zero(self._value))

    def baseline(self, saved: Saved | None) -> int:
        return int(not _is_zero(self._usual(saved)))

    def has_node(self, node: Node) -> bool:
        return node.labels.get(POOL_LABEL) == self.key.name

    def running(self, nodes: Sequence[Node]) -> Running:
        left = max(len(self.claims), len(nodes))
        if self.count:
            return Running(int(not self.not_ready), left, cause=self.not_ready)
        return Running(0, left, cause=f"Karpenter has yet to remove {counted(left, 'node')}")

    def usage(self, saved: Saved | None, nodes: Sequence[Node]) -> Usage:
        """It has no size of its own, so what counts is the nodes that Karpenter was not removing already."""
        staying = [node for node in nodes if not node.is_deleted][: sum(not each.is_deleted for each in self.claims)]
        units, left = units_of((node.instance_type, node.size) for node in staying), max(len(self.claims), len(nodes))
        return Usage(self.baseline(saved), self.count, left, units, units_are_seen=bool(self.count))

    def move(self, saved: Saved | None, desired: DesiredCount) -> CapacityMove:
        usual = self._usual(saved)
        kept = None if _is_zero(usual) else {self._field: usual}
        if desired == ZERO:
            claims = [each.name for each in self.claims if not each.is_deleted]
            if not (self.count or claims):
                return CapacityMove(Goal(0), 0, saved=kept)
            change = {"spec": self._spec("0") if self.count else None, "claims": claims}
            return CapacityMove(Goal(0), 0, change, kept or {}, before=1)
        if self.count:
            return CapacityMove(Goal(1), 1)
        if kept is None:
            return CapacityMove(Goal(0), 0, remark="its own limit is 0")
        return CapacityMove(Goal(1), 1, {"spec": self._spec(usual), "claims": []}, kept)

    def launching(self, saved: Saved | None, *, allowed: bool) -> JsonObject | None:
        """A static pool launches nothing for a pod."""
        value = self._usual(saved) if allowed else "0"
        if self.replicas is not None or _is_zero(value) == (not self.count):
            return None
        return {"spec": self._spec(value), "claims": []}

    @property
    def _field(self) -> str:
        return "cpu" if self.replicas is None else "replicas"

    @property
    def _value(self) -> str:
        return str(self.limits.get("cpu", UNSET) if self.replicas is None else self.replicas)

    def _usual(self, saved: Saved | None) -> str:
        """kubetide only ever writes 0, so any other value is its owner's, and newer than the saved one."""
        return self._value if self.count else (saved or {}).get(self._field, "0")

    def _spec(self, value: str) -> JsonObject:
        if self.replicas is not None:
            return {"replicas": int(value)}
        if value == UNSET:
            return {"limits": {"cpu": None} if self.limits.keys() - {"cpu"} else None}
        # The 0 takes the type that the limit had, so that a number goes back as a number and text as text.
        is_number = type(self.limits.get("cpu")) is int and value.isdecimal()
        return {"limits": {"cpu": int(value) if is_number else value}}


def read_pool(data: JsonObject, claims: Sequence[JsonObject]) -> NodePool:
    metadata, spec = data["metadata"], data.get("spec") or {}
    labels, name = metadata.get("labels") or {}, metadata["name"]
    own = [each["metadata"] for each in claims if (each["metadata"].get("labels") or {}).get(POOL_LABEL) == name]
    is_built_in = labels.get("app.kubernetes.io/managed-by") == "eks"
    return NodePool(
        key=Key(NODE_POOL, "", name),
        uid=metadata["uid"],
        address=metadata["resourceVersion"],
        tags=metadata.get("annotations") or {},
        labels=labels,
        paused="EKS Auto Mode allows no change to its built-in pools" if is_built_in else None,
        limits=spec.get("limits") or {},
        replicas=spec.get("replicas"),
        claims=[NodeClaim(each["name"], "deletionTimestamp" in each) for each in own],
        not_ready=condition(data, "Ready").message_if("False"),
    )


def _is_zero(value: str) -> bool:
    with suppress(ValueError):
        return parse_quantity(value) == 0
    return False
