"""Karpenter's NodePools and NodeClaims, under stand-in CRDs. Names and fields follow Karpenter's "NodePools" page."""

import secrets
from collections.abc import Mapping
from typing import Any

from testbed import workloads
from testbed.cloud.world import Machine, World, locked
from testbed.control_plane import ControlPlane
from testbed.live_cluster import wait_for
from testbed.workloads import Manifest

POOL_LABEL = "karpenter.sh/nodepool"
_VERSION = "karpenter.sh/v1"
_POOLS, _CLAIMS = f"/apis/{_VERSION}/nodepools", f"/apis/{_VERSION}/nodeclaims"
_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_READY = {"conditions": [{"type": "Ready", "status": "True", "reason": "Ready"}]}


class Pools:
    """All those of the cluster."""

    def __init__(self, world: World, plane: ControlPlane) -> None:
        self.world, self.plane = world, plane
        for kind in ("NodePool", "NodeClaim"):
            definition = workloads.definition(_VERSION, kind)
            definition["spec"]["scope"] = "Cluster"
            definition["spec"]["versions"][0]["subresources"] = {"status": {}}
            if plane.request("GET", f"{_DEFINITIONS}/{definition['metadata']['name']}")[0] == 404:
                plane.create(definition)
        wait_for(lambda: all(plane.request("GET", path)[0] == 200 for path in (_POOLS, _CLAIMS)), "Karpenter's kinds")

    def pools(self) -> list[Manifest]:
        return list(self.plane.get(_POOLS)["items"])

    def claims(self, pool: str | None = None) -> list[Manifest]:
        claims = self.plane.get(_CLAIMS)["items"]
        return [each for each in claims if pool in (None, each["metadata"].get("labels", {}).get(POOL_LABEL))]

    def create(
        self, name: str, nodes: int, limits: Mapping[str, Any] | None, replicas: int | None, labels: Mapping[str, str]
    ) -> "NodePool":
        spec: Manifest = {"template": {"metadata": {"labels": dict(labels)}, "spec": {"requirements": []}}}
        if limits is not None:
            spec["limits"] = dict(limits)
        if replicas is not None:
            spec["replicas"] = replicas
        pool = self._apply("NodePool", {"name": name, "labels": dict(labels)}, spec, _READY)
        for _ in range(nodes if replicas is None else replicas):
            self.launch(pool)
        return NodePool(self, name)

    def launch(self, pool: Manifest) -> None:
        machine, labels = Machine(), node_labels(pool)
        name = f"{pool['metadata']['name']}-{secrets.token_hex(3)}"
        metadata = {"name": name, "labels": labels, "finalizers": ["karpenter.sh/termination"]}
        self._apply("NodeClaim", metadata, {}, _READY | {"nodeName": machine.node, "providerID": machine.provider_id})
        self.world.join(machine, labels)

    def finish(self, *claims: Manifest) -> None:
        """Removes their Nodes, and then them."""
        self.world.remove(*(claim.get("status", {}).get("nodeName", "") for claim in claims))
        for claim in claims:
            path = f"{_CLAIMS}/{claim['metadata']['name']}"
            self.plane.request("PATCH", path, {"metadata": {"finalizers": None}}, "application/merge-patch+json")
            self.plane.request("DELETE", path)

    def clear(self) -> None:
        self.finish(*self.claims())
        self.plane.delete(_POOLS)

    def _apply(self, kind: str, metadata: Manifest, spec: Manifest, status: Manifest) -> Any:
        """Not a POST, which the API server holds for two seconds while the CRD is new."""
        path = f"/apis/{_VERSION}/{workloads.plural_of(kind)}/{metadata['name']}"
        manifest = {"apiVersion": _VERSION, "kind": kind, "metadata": metadata, "spec": spec}
        code, reply = self.plane.request(
            "PATCH", f"{path}?fieldManager=owner", manifest, "application/apply-patch+yaml"
        )
        if code != 201:
            raise RuntimeError(f"creating {path} gave {code}: {reply}")
        return self.plane.patch(f"{path}/status", {"status": status})


class NodePool:
    """Its tags are the labels of the NodePool itself."""

    def __init__(self, pools: Pools, name: str) -> None:
        self.world, self.name, self.path, self._pools = pools.world, name, f"{_POOLS}/{name}", pools

    @property
    def now(self) -> Any:
        return self._pools.plane.get(self.path)

    @property
    def claims(self) -> list[Manifest]:
        """The objects, with those that are being deleted."""
        return self._pools.claims(self.name)

    @property
    def nodes(self) -> list[str]:
        listing = self._pools.plane.get(f"/api/v1/nodes?labelSelector={POOL_LABEL}%3D{self.name}")
        return [node["metadata"]["name"] for node in listing["items"]]

    @property
    def tags(self) -> dict[str, str]:
        return dict(self.now["metadata"].get("labels", {}))

    def tag(self, tags: Mapping[str, str | None]) -> None:
        self._pools.plane.patch(self.path, {"metadata": {"labels": dict(tags)}})

    def untag(self, *keys: str) -> None:
        self.tag(dict.fromkeys(keys))

    @locked
    def finish(self) -> None:
        """As Karpenter does with the claims that are deleted."""
        self._pools.finish(*(each for each in self.claims if "deletionTimestamp" in each["metadata"]))

    def delete(self) -> None:
        self._pools.finish(*self.claims)
        self._pools.plane.delete(self.path)


def node_labels(pool: Manifest) -> dict[str, str]:
    return {
        **pool["spec"].get("template", {}).get("metadata", {}).get("labels", {}),
        POOL_LABEL: pool["metadata"]["name"],
    }
