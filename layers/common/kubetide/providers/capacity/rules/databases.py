"""An RDS instance or an Aurora cluster, which is either running or stopped."""

from collections.abc import Sequence
from dataclasses import dataclass

from kubetide.model.base import JsonObject
from kubetide.policy.desired import ZERO, DesiredCount
from kubetide.policy.observed import Goal, Running
from kubetide.policy.usage import Size, Usage
from kubetide.providers.capacity.rules.hold import Saved
from kubetide.providers.capacity.rules.nodes import Node, units_of
from kubetide.providers.capacity.rules.resource import CapacityMove, CapacityResource

# A database serves while its storage is optimised, which can take a day.
SERVING = ("available", "storage-optimization")
_BROKEN = ("failed", "inaccessible-", "incompatible-", "insufficient-", "restore-error", "storage-full")


@dataclass(frozen=True, kw_only=True)
class Database(CapacityResource):
    """Its hold saves nothing. That there is one means that kubetide stopped it."""

    status: str
    late_member: str | None = None  # of a cluster, in words
    classes: Sequence[str] = ()  # of an instance, or of a cluster's members

    @property
    def count(self) -> int:
        return int(self.status not in ("stopping", "stopped"))

    def baseline(self, saved: Saved | None) -> int:
        return self.count if saved is None else 1

    def running(self, nodes: Sequence[Node]) -> Running:
        cause = self.late_member or f"it is {self.status}"
        is_ready = self.status in SERVING and not self.late_member
        refusal = cause if self.status.startswith(_BROKEN) else None
        is_left = self.status != "stopped" or bool(self.late_member)
        return Running(int(is_ready), int(is_left), refusal=refusal, cause=cause)

    def usage(self, saved: Saved | None, nodes: Sequence[Node]) -> Usage:
        units = units_of((each, Size()) for each in self.classes)
        return Usage(self.baseline(saved), self.count, self.running(nodes).pods * len(self.classes), units)

    def move(self, saved: Saved | None, desired: DesiredCount) -> CapacityMove:
        held: Saved | None = None if saved is None else {}
        if desired == ZERO:
            if not self.count:
                return CapacityMove(Goal(0), 0, saved=held)
            if self.cannot_stop:
                raise ValueError(f"AWS cannot stop {self.cannot_stop}; take it out of the schedule")
            return CapacityMove(Goal(0), 0, {"start": False}, {})
        if self.count:  # a start can still fail, and leave it stopped
            return CapacityMove(Goal(1), 1, saved=None if self.status in SERVING else held)
        if held is None:
            return CapacityMove(Goal(0), 0, remark="kubetide did not stop it, and so does not start it")
        return CapacityMove(Goal(1), 1, {"start": True}, held)


def why_instance_cannot_stop(data: JsonObject) -> str | None:
    """From the limitations in the RDS guide's "Stopping an Amazon RDS DB instance temporarily"."""
    engine = data.get("Engine", "")
    if cluster := data.get("DBClusterIdentifier"):
        return f"one member of the cluster {cluster}, but only the whole DBCluster"
    if data.get("ReadReplicaSourceDBInstanceIdentifier") or data.get("ReadReplicaSourceDBClusterIdentifier"):
        return "a read replica"
    if data.get("ReadReplicaDBInstanceIdentifiers") or data.get("ReadReplicaDBClusterIdentifiers"):
        return "a database that has a read replica"
    if engine.startswith("sqlserver") and data.get("MultiAZ"):
        return "SQL Server with Multi-AZ"
    return "RDS Custom" if engine.startswith("custom-") else None


def why_cluster_cannot_stop(data: JsonObject) -> str | None:
    """AWS's own refusal reports a blue/green deployment, and a global database that has other clusters."""
    if data.get("Engine") in ("mysql", "postgres"):
        return "a Multi-AZ cluster that is not Aurora"
    if data.get("EngineMode") == "serverless":
        return "Aurora Serverless v1"
    return "a cluster that has a replica elsewhere" if data.get("ReadReplicaIdentifiers") else None
