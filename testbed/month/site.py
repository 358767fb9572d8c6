"""What runs in the simulation, and the count of it. The count looks only at pods, Nodes and the database."""

import secrets
from collections import Counter
from typing import Any

from testbed import workloads
from testbed.cloud import REGION, Cloud
from testbed.live_cluster import LiveCluster, wait_for

NODES, NODE_PRICE, DATABASE_PRICE, CPU_PRICE, GIB_PRICE = 3, 0.1, 0.25, 0.04, 0.005
# For each workload: its team, the count below which a pod is saved, and the CPUs and GiB of one pod.
WORKLOADS = {"web": ("shop", 3, 0.75, 1.25), "api": ("shop", 2, 2.0, 0.5), "blog": ("blog", 1, 0.25, 2.0)}
_WEEKDAYS = {"start": "0 8 * * mon-fri", "end": "0 20 * * mon-fri", "desiredReplicas": "baseline"}
_LUNCH = {"schedule": "* 11-13 * * mon-fri", "atLeast": 5}
_EVERY_DAY = {"schedule": "* 9-17 * * *", "desiredReplicas": "baseline"}


def _container(name: str, cpu: str, memory: str, how: str = "requests", **more: str) -> dict[str, Any]:
    return {"name": name, "image": "example.test/app:1", "resources": {how: {"cpu": cpu, "memory": memory}}, **more}


_PODS = {
    "web": {
        "initContainers": [_container("proxy", "250m", "256Mi", restartPolicy="Always")],
        "containers": [_container("app", "500m", "1Gi")],
    },
    "api": {"initContainers": [_container("migrate", "2", "128Mi")], "containers": [_container("app", "1", "512Mi")]},
    "blog": {"containers": [_container("app", "250m", "2Gi", "limits")]},
}


class MeteredSite:
    """A shop that is awake on weekdays and a blog that is awake each day, on one node group, in Berlin."""

    def __init__(self, live: LiveCluster, aws: Cloud) -> None:
        self.live, self.aws, self.plane = live, aws, live.plane
        self.group = aws.node_group("general", (1, NODES, 5))
        self.database = aws.db_instance("shop", tags={"kubetide.dev/cluster": "dev"})
        self.namespaces = {team: f"{team}-{secrets.token_hex(3)}" for team in ("shop", "blog")}
        for team, name in self.namespaces.items():
            self.plane.create(workloads.namespace(name, labels={"team": team}))
        self.paths = {}
        for name, (team, count, *_) in WORKLOADS.items():
            made = workloads.deployment(self.namespaces[team], name, count)
            made["spec"]["template"]["spec"] = _PODS[name]
            self.plane.create(made)
            self.paths[name] = workloads.path_of(made)
        self.plane.create(workloads.hpa(self.namespaces["shop"], "api", 2, 6))
        self.hours, self.hours_unseen = Counter[str](), Counter[str]()  # the second is a part of the first
        self.look()

    def manifests(self) -> list[dict[str, Any]]:
        def schedule(name: str, *targets: dict[str, Any], **spec: Any) -> dict[str, Any]:
            spec = {"clusters": ["dev"], "timezone": "Europe/Berlin", "targets": list(targets), "otherwise": 0, **spec}
            return {"kind": "ScalingSchedule", "metadata": {"name": name}, "spec": spec}

        shop, blog = ({"kind": "Deployment", "namespace": name} for name in self.namespaces.values())
        instances = {"m5.large": NODE_PRICE, "db.r6g.large": DATABASE_PRICE}
        prices = {"currency": "EUR", "cpuHour": CPU_PRICE, "gibHour": GIB_PRICE, "instances": instances}
        cluster = {"connection": {"context": "test"}, "aws": {"region": REGION}, "prices": prices}
        manifests = [
            {"kind": "Cluster", "metadata": {"name": "dev"}, "spec": cluster},
            schedule("nodes", {"kind": "NodeGroup"}, requiredBy=["*"], lead="15m"),
            schedule("database", {"kind": "DBInstance", "name": "shop"}, lead="15m"),
            schedule("shop", shop, windows=[_WEEKDAYS], dependsOn=["database"]),
            schedule("lunch", shop | {"name": "web"}, windows=[_LUNCH], otherwise="keep", dependsOn=["database"]),
            schedule("blog", blog, windows=[_EVERY_DAY]),
        ]
        return [{"apiVersion": "kubetide.dev/v1", **each} for each in manifests]

    def look(self) -> None:
        """A minute is enough for Kubernetes to act on what it was told, so this waits for that."""
        wait_for(self._is_calm, "the controllers")
        rates = Counter[str]()
        for name, (team, baseline, cpus, gib) in WORKLOADS.items():
            running = self.live.pods(self.namespaces[team], name)[0]
            figure, pods = ("freed", baseline - running) if running < baseline else ("added", running - baseline)
            rates[f"{figure}.replicaHours"] += pods
            rates[f"{figure}.cpuHours"] += pods * cpus
            rates[f"{figure}.gibHours"] += pods * gib
            rates[f"{figure}.cost"] += pods * (cpus * CPU_PRICE + gib * GIB_PRICE)
            rates[f"{team} {figure}.cpuHours"] += pods * cpus
        rates["removed.nodeHours"] = NODES - len(self._nodes())
        rates["removed.databaseHours"] = self.database.status == "stopped"
        rates["removed.cost"] = (
            rates["removed.nodeHours"] * NODE_PRICE + rates["removed.databaseHours"] * DATABASE_PRICE
        )
        self._rates = rates

    def count(self, minutes: int, *, is_unseen: bool) -> None:
        for figure, rate in self._rates.items():
            self.hours[figure] += rate * minutes / 60
            self.hours_unseen[figure] += rate * minutes / 60 * is_unseen

    def remove(self) -> None:
        for name in self.namespaces.values():
            self.plane.request("DELETE", f"/api/v1/namespaces/{name}")

    def _nodes(self) -> list[dict[str, Any]]:
        return self.plane.get("/api/v1/nodes?labelSelector=eks.amazonaws.com/nodegroup%3Dgeneral")["items"]

    def _is_calm(self) -> bool:
        has_room = any(not node["spec"].get("unschedulable") for node in self._nodes())
        for name, path in self.paths.items():
            now = self.plane.get(path)
            status, (ready, pods) = now["status"], self.live.pods(now["metadata"]["namespace"], name)
            reported = status.get("observedGeneration"), status.get("replicas", 0), status.get("readyReplicas", 0)
            if reported != (now["metadata"]["generation"], pods, ready) or pods != now["spec"]["replicas"]:
                return False
            if has_room and ready != pods:
                return False
        return True
