"""Reads the nodes that a request chooses. Nothing is written until all of them are known."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from typing import NamedTuple

from kubetide.adapters.errors import ClusterError, ForbiddenError, MissingError, OutOfTimeError, RejectedError
from kubetide.adapters.kubernetes.client import KubeClient
from kubetide.adapters.kubernetes.discovery import Resource
from kubetide.adapters.parallel import CONNECTIONS, in_parallel
from kubetide.model.base import JsonObject
from kubetide.model.errors import InvalidError
from kubetide.model.findings import error
from kubetide.model.taint import Effect, Taint
from kubetide.model.text import quote
from kubetide.providers.kubernetes.nodes.requests import NodeTaintsRequest
from kubetide.taints.ownership import RECORD, Tainted, TimedTaint, read_record

NODES = Resource("v1", "Node", "nodes", namespaced=False)

_MOST_SINGLE_READS = 200  # past this, one list is cheaper


class ChosenNode(NamedTuple):
    """`taints` are as the server gave them, or None if it gave none. With a `failure`, they are unknown."""

    name: str
    taints: list[JsonObject] | None = None
    version: str | None = None
    failure: ClusterError | None = None
    labels: Mapping[str, str] = {}
    has_annotations: bool = False
    record: str | None = None  # of the taints that kubetide has added for a time
    record_problem: str | None = None
    timed: Sequence[TimedTaint] = ()

    @classmethod
    def of(cls, node: JsonObject) -> "ChosenNode":
        metadata, annotations = node["metadata"], node["metadata"].get("annotations") or {}
        chosen = cls(
            name=metadata["name"],
            taints=(node.get("spec") or {}).get("taints"),
            version=metadata.get("resourceVersion"),
            labels=metadata.get("labels") or {},
            has_annotations=bool(annotations),
            record=annotations.get(RECORD),
        )
        try:
            return chosen if chosen.record is None else chosen._replace(timed=read_record(chosen.record))
        except ValueError as problem:
            return chosen._replace(record_problem=str(problem))

    @property
    def tainted(self) -> Tainted:
        given = self.taints or []
        taints = [_taint(each["key"], each.get("value", ""), each["effect"], each.get("timeAdded")) for each in given]
        return Tainted(taints, list(self.timed))


@lru_cache(maxsize=1024)  # most nodes carry the same few
def _taint(key: str, value: str, effect: Effect, time_added: str | None) -> Taint:
    """Not validated: the server has done so, and a newer one may allow more than we do."""
    return Taint.model_construct(key=key, value=value, effect=effect, time_added=time_added)


def chosen_nodes(client: KubeClient, request: NodeTaintsRequest) -> list[ChosenNode]:
    if request.nodes:
        names = list(dict.fromkeys(request.nodes))
        return _read_each(client, names) if len(names) <= _MOST_SINGLE_READS else _pick_from_list(client, names)
    try:
        nodes = [ChosenNode.of(node) for node in client.list(NODES.path(), {"labelSelector": request.selector})]
    except RejectedError as failure:
        if failure.status != 400 or request.selector is None:
            raise
        raise InvalidError.of([error("invalid", failure.message, "selector")]) from None
    if not nodes:
        none = f"no node matches {quote(request.selector)}" if request.selector else "the cluster has no nodes"
        raise InvalidError(none, code="no_nodes")
    return nodes


def is_every_node(client: KubeClient, nodes: Sequence[ChosenNode]) -> bool:
    names = {node.name for node in nodes}
    listed = client.list(NODES.path(), {"limit": len(names) + 1}, metadata_only=True)
    return any(not node.failure for node in nodes) and all(node["metadata"]["name"] in names for node in listed)


def _read_each(client: KubeClient, names: Sequence[str]) -> list[ChosenNode]:
    def read(name: str) -> ChosenNode:
        try:
            return ChosenNode.of(client.get(NODES.path(name=name)))
        except ClusterError as failure:
            return ChosenNode(name, failure=failure)

    nodes: list[ChosenNode] = []
    with closing(in_parallel(read, names)) as reads:
        for node in reads:
            nodes.append(node)
            if len(nodes) == min(len(names), CONNECTIONS) and node.failure and all(map(_blames_cluster, nodes)):
                raise node.failure
    return nodes


def _blames_cluster(node: ChosenNode) -> bool:
    return node.failure is not None and not isinstance(node.failure, MissingError | ForbiddenError | OutOfTimeError)


def _pick_from_list(client: KubeClient, names: Sequence[str]) -> list[ChosenNode]:
    listed = {node.name: node for node in map(ChosenNode.of, client.list(NODES.path()))}
    return [
        listed.get(name) or ChosenNode(name, failure=MissingError(f"there is no node {quote(name)}")) for name in names
    ]
