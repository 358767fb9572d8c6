"""The sizes of an EKS managed node group or an Auto Scaling group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kubetide.manifests.target_kinds import NODE_GROUP
from kubetide.model.text import counted
from kubetide.policy.desired import ZERO, DesiredCount
from kubetide.policy.observed import Goal, Running
from kubetide.policy.usage import Size, Unit, Usage
from kubetide.providers.capacity.rules.hold import Saved
from kubetide.providers.capacity.rules.nodes import Node, units_of
from kubetide.providers.capacity.rules.resource import CapacityMove, CapacityResource


class Sizes(NamedTuple):
    min: int
    desired: int
    max: int


class Instance(NamedTuple):
    weight: int = 1  # its share of the desired size
    is_leaving: bool = False
    is_in_service: bool = False
    instance_type: str = ""


@dataclass(frozen=True, kw_only=True)
class NodeGroup(CapacityResource):
    """A hold has `min` once kubetide changes the sizes, and `max` once it changes that. `desired` alone is a note."""

    sizes: Sizes
    instances: Mapping[str, Instance] = field(default_factory=dict)
    scaling_groups: Sequence[str] = ()  # behind a managed group
    trouble: str | None = None  # why nodes may not come or go
    instance_type: str = ""  # the first that a managed group names

    @property
    def count(self) -> int:
        return self.sizes.desired

    def baseline(self, saved: Saved | None) -> int:
        return self._usual(saved or {}).desired

    def remembered(self, saved: Saved | None) -> Saved:
        return {"desired": (saved or {}).get("desired", str(self.count))}

    def has_node(self, node: Node) -> bool:
        if self.key.kind == NODE_GROUP:
            return node.labels.get("eks.amazonaws.com/nodegroup") == self.key.name
        return node.instance in self.instances

    def is_leaving(self, node: Node) -> bool:
        return node.is_deleted or self.instances.get(node.instance, Instance()).is_leaving

    def why_elsewhere(self, nodes: Sequence[Node]) -> str | None:
        """Of a group of one's own, only the tag that Kubernetes' cloud provider reads says that it has Nodes."""
        has_nodes = self.key.kind == NODE_GROUP or any(key.startswith("kubernetes.io/cluster/") for key in self.tags)
        serving = sum(each.is_in_service for each in self.instances.values())
        if not (has_nodes and serving) or any(node.instance in self.instances for node in nodes):
            return None
        fix = "unless they are only starting, check that the Cluster's connection and spec.aws mean the same cluster"
        return f"it has {counted(serving, 'instance')} in service, but no Node in this cluster; {fix}"

    def running(self, nodes: Sequence[Node]) -> Running:
        if self.count and nodes and (elsewhere := self.why_elsewhere(nodes)):  # those of a group of the same name
            return Running(0, len(self.instances), cause=elsewhere)
        usable = [node for node in nodes if node.takes_pods and not self.is_leaving(node)]
        ready = sum(self.instances.get(node.instance, Instance()).weight for node in usable)
        left = max(len(nodes), len(self.instances))
        if self.count:
            cause = f"{counted(len(usable), 'Node')} Ready and schedulable, of {len(nodes)} in the cluster"
        else:
            cause = f"it still has {counted(left, 'node')}"
        return Running(ready, left, not self.busy, cause="; ".join(filter(None, (self.busy or cause, self.trouble))))

    def usage(self, saved: Saved | None, nodes: Sequence[Node]) -> Usage:
        by_instance = {node.instance: node for node in nodes}

        def machine(name: str, instance: Instance) -> tuple[str, Size]:
            node = by_instance.get(name)
            instance_type = (node and node.instance_type) or instance.instance_type or self.instance_type
            return instance_type, node.size if node else Size()

        weight = sum(each.weight for each in self.instances.values())
        units = units_of((machine(*each) for each in self.instances.items()), weight)
        return Usage(
            baseline=self.baseline(saved),
            asked=self.count,
            running=max(len(nodes), len(self.instances)),
            units=units or [Unit(instance_type=self.instance_type)],
            is_ours="min" in (saved or ()),
            units_are_seen=bool(units and self.count),
        )

    def move(self, saved: Saved | None, desired: DesiredCount) -> CapacityMove:
        now, saved = self.sizes, saved or {}
        usual, is_changed = self._usual(saved), "min" in saved
        if desired == ZERO:
            wanted = Sizes(0, 0, usual.max if self.key.kind == NODE_GROUP else 0)  # EKS takes no maximum of 0
            goal, is_usual = Goal(0), wanted == usual
        else:
            least = max(desired.floor, usual.min) if desired.or_baseline else desired.floor
            # Inside a raised window the autoscaler is free above the minimum.
            returns = is_changed and desired.or_baseline and (least == usual.min or least != now.min)
            # The size is never lowered but to 0: AWS would pick the nodes without regard to what runs on them.
            size = max(now.desired, least, usual.desired if returns else 0)
            wanted = Sizes(least, size, max(usual.max, size))
            goal = Goal(size, may_idle=size == 0 < wanted.max) if desired.or_baseline else Goal(least)
            is_usual = (least, wanted.max) == (usual.min, usual.max) and (desired.or_baseline or not is_changed)
        # A maximum that its owner lowers for a while must not lower what is saved.
        kept = {key: saved[key] if is_changed else str(getattr(usual, key)) for key in ("min", "desired")}
        if {wanted.max, now.max} != {usual.max} or ("max" in saved and (self.busy or "lowered" in saved)):
            kept["max"] = str(usual.max)
        is_restored = is_usual and wanted == now and not (is_changed and self.busy)
        stays_high = wanted.min == usual.min and wanted.max > usual.max
        return CapacityMove(
            goal=goal,
            after=wanted.desired,
            change=None if wanted == now else wanted._asdict(),
            saved=None if is_restored else kept,
            minimums=(now.min, wanted.min) if wanted.desired == now.desired and wanted.min != now.min else None,
            remark=f"its maximum stays above {usual.max} while it has more nodes than that" if stays_high else None,
        )

    def _usual(self, saved: Saved) -> Sizes:
        """What is not saved is still its owner's, and is taken as it is now."""
        now, desired = self.sizes, int(saved.get("desired", 0))
        most = int(saved.get("max", now.max))
        least = min(int(saved.get("min", now.min)), most)
        return Sizes(least, min(max(desired, least if "min" in saved else now.desired), most), most)
