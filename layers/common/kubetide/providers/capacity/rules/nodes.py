"""Nodes, and what is on them, as far as putting them to sleep goes."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, TypeAlias

from kubetide.model.base import JsonObject
from kubetide.model.parsing import parse_or_none
from kubetide.model.selectors import LabelSelector
from kubetide.policy.protection import NEVER, protected_until
from kubetide.policy.usage import Size, Unit
from kubetide.providers.kubernetes.rules.fields import value_at
from kubetide.providers.kubernetes.rules.readiness import condition
from kubetide.providers.kubernetes.rules.sizes import size_of

CORDONED = "kubetide.dev/cordoned"
_NOT_TO_EVICT: dict[str, Callable[[str], bool]] = {
    "karpenter.sh/do-not-disrupt": lambda text: text != "false",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": lambda text: text == "false",
}
# Until when objects are excluded or paused, by their plural, namespace and name.
Protections: TypeAlias = Mapping[tuple[str, str | None, str], datetime]


class Node(NamedTuple):
    name: str
    version: str
    labels: Mapping[str, str]
    instance: str  # the ID in EC2
    is_ready: bool
    is_cordoned: bool
    is_marked: bool  # the cordon is kubetide's
    is_deleted: bool
    size: Size = Size()

    @property
    def instance_type(self) -> str:
        return self.labels.get("node.kubernetes.io/instance-type", "")

    @property
    def takes_pods(self) -> bool:
        return self.is_ready and not (self.is_cordoned or self.is_deleted)


class NodePod(NamedTuple):
    namespace: str
    name: str
    uid: str
    node: str
    labels: Mapping[str, str]
    belongs_to_node: bool  # a DaemonSet's, or static
    is_terminating: bool
    may_be_evicted: bool
    kept_until: datetime = NEVER  # by an annotation on it, on its workload or on its Namespace

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class SpentBudget(NamedTuple):
    """A PodDisruptionBudget that allows no eviction now."""

    namespace: str
    name: str
    selector: LabelSelector

    def covers(self, pod: NodePod) -> bool:
        return pod.namespace == self.namespace and self.selector.matches(pod.labels)


class Occupants(NamedTuple):
    """What stands in the way of removing some nodes."""

    pods: Sequence[NodePod] = ()
    volumes: Sequence[str] = ()  # bound, and with their data on one of the nodes
    budgets: Sequence[SpentBudget] = ()
    claims_served: int = 0  # the NodeClaims of a Karpenter that runs on them
    unread: str | None = None


def read_node(data: JsonObject) -> Node:
    metadata, spec = data["metadata"], data.get("spec") or {}
    return Node(
        name=metadata["name"],
        version=metadata["resourceVersion"],
        labels=metadata.get("labels") or {},
        instance=spec.get("providerID", "").rpartition("/")[2],
        is_ready=condition(data, "Ready").status == "True",
        is_cordoned=bool(spec.get("unschedulable")),
        is_marked=CORDONED in (metadata.get("annotations") or {}),
        is_deleted="deletionTimestamp" in metadata,
        size=size_of(value_at(data, "status", "capacity")),
    )


def units_of(machines: Iterable[tuple[str, Size]], count: int = 1) -> list[Unit]:
    """Of the machines that make up so high a count, each with its instance type."""
    return [Unit(number / count, size, name) for (name, size), number in sorted(Counter(machines).items())]


def read_node_pod(data: JsonObject, protections: Protections) -> NodePod:
    metadata, namespace = data["metadata"], data["metadata"]["namespace"]
    annotations, labels = metadata.get("annotations") or {}, metadata.get("labels") or {}
    owners = {each["kind"]: each["name"] for each in metadata.get("ownerReferences") or () if each.get("controller")}
    deployment = owners.get("ReplicaSet", "").removesuffix(f"-{labels.get('pod-template-hash')}")
    above = (
        ("namespaces", None, namespace),
        ("deployments", namespace, deployment),
        ("statefulsets", namespace, owners.get("StatefulSet", "")),
    )
    return NodePod(
        namespace=namespace,
        name=metadata["name"],
        uid=metadata["uid"],
        node=data["spec"].get("nodeName", ""),
        labels=labels,
        belongs_to_node="DaemonSet" in owners or "kubernetes.io/config.mirror" in annotations,
        is_terminating="deletionTimestamp" in metadata,
        may_be_evicted=not any(key in annotations and says(annotations[key]) for key, says in _NOT_TO_EVICT.items()),
        kept_until=max(protected_until(annotations), *(protections.get(each, NEVER) for each in above)),
    )


def read_budget(data: JsonObject) -> SpentBudget | None:
    selector = parse_or_none(LabelSelector, value_at(data, "spec", "selector"))
    if selector is None or value_at(data, "status", "disruptionsAllowed"):
        return None
    return SpentBudget(data["metadata"]["namespace"], data["metadata"]["name"], selector)


def is_bound_to(volume: JsonObject, node: Node) -> bool:
    """A CSI driver's volume is local if it names the node. One that names only a zone is a disk such as EBS."""
    spec = volume["spec"]
    phase = value_at(volume, "status", "phase")
    if phase != "Bound" and (phase in ("Released", "Failed") or not spec.get("claimRef")):
        return False
    own_names = {node.name, node.labels.get("kubernetes.io/hostname"), node.instance}
    for term in value_at(spec, "nodeAffinity", "required", "nodeSelectorTerms") or ():
        expressions = term.get("matchExpressions") or []
        tests = [*expressions, *(term.get("matchFields") or ())]
        if any(test["operator"] == "In" and own_names.intersection(test["values"]) for test in tests):
            return True
        by_labels = parse_or_none(LabelSelector, {"matchExpressions": expressions}) or LabelSelector()
        if spec.keys() & {"local", "hostPath"} and expressions and by_labels.matches(node.labels):
            return True
    return False
