"""RDS instances and Aurora clusters."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from kubetide.manifests.target_kinds import DB_CLUSTER, DB_INSTANCE
from kubetide.model.base import JsonObject
from kubetide.policy.observed import Key
from kubetide.policy.targets import Kind
from kubetide.providers.capacity.aws.calls import AwsCalls, tags_in
from kubetide.providers.capacity.rules.databases import (
    SERVING,
    Database,
    why_cluster_cannot_stop,
    why_instance_cannot_stop,
)
from kubetide.providers.capacity.rules.hold import CONSENT, HOLD
from kubetide.providers.capacity.rules.resource import CapacityResource
from kubetide.providers.reach import Reach


class Rds:
    def __init__(self, reach: Reach, kind: Kind) -> None:
        self._aws, self._cluster, self._kind = AwsCalls(reach, "rds"), reach.cluster, kind
        self._noun, self._identifier = "db_cluster" if kind == DB_CLUSTER else "db_instance", f"{kind.name}Identifier"

    def find(self, names: Collection[str]) -> list[Database]:
        """RDS cannot filter by tag."""
        return [self._with_members(each) for each in self._describe(self._kind)]

    def get(self, name: str) -> Database:
        return self._with_members(next(self._describe(self._kind, **{self._identifier: name})))

    def set_hold(self, resource: CapacityResource, text: str | None) -> None:
        if text is None:
            self._aws.call("remove_tags_from_resource", ResourceName=resource.address, TagKeys=[HOLD])
        else:
            self._aws.call("add_tags_to_resource", ResourceName=resource.address, Tags=[{"Key": HOLD, "Value": text}])

    def resize(self, resource: CapacityResource, change: JsonObject) -> None:
        verb = "start" if change["start"] else "stop"
        self._aws.call(f"{verb}_{self._noun}", **{self._identifier: resource.key.name})

    def _describe(self, kind: Kind, **which: object) -> Iterator[Database]:
        if kind == DB_CLUSTER:
            return map(_cluster, self._aws.items("describe_db_clusters", "DBClusters", "Marker", **which))
        return map(_instance, self._aws.items("describe_db_instances", "DBInstances", "Marker", **which))

    def _with_members(self, database: Database) -> Database:
        """A cluster's instances follow it, and it takes no change until they have."""
        is_up, is_ours = database.status in SERVING, database.tags.get(CONSENT) == self._cluster
        if self._kind != DB_CLUSTER or not is_ours or not (is_up or database.status == "stopped"):
            return database
        members = list(self._describe(DB_INSTANCE, Filters=[{"Name": "db-cluster-id", "Values": [database.key.name]}]))
        behind = (each for each in members if (each.status not in SERVING if is_up else each.status == "stopping"))
        late = next((f"its member {each.key.name} is {each.status}" for each in behind), None)
        classes = [name for each in members for name in each.classes]
        return replace(database, late_member=late, busy=database.busy or late, classes=classes)


def _instance(data: JsonObject) -> Database:
    key = Key(DB_INSTANCE, "", data["DBInstanceIdentifier"])
    database = _database(key, data, data["DBInstanceStatus"], data["DBInstanceArn"], data.get("DbiResourceId"))
    # A selector passes over a cluster's members, which often have the cluster's tags.
    is_member = bool(data.get("DBClusterIdentifier"))
    classes = [data.get("DBInstanceClass", "")]
    return replace(database, cannot_stop=why_instance_cannot_stop(data), has_controller=is_member, classes=classes)


def _cluster(data: JsonObject) -> Database:
    key = Key(DB_CLUSTER, "", data["DBClusterIdentifier"])
    database = _database(key, data, data["Status"], data["DBClusterArn"], data.get("DbClusterResourceId"))
    return replace(database, cannot_stop=why_cluster_cannot_stop(data))


def _database(key: Key, data: JsonObject, status: str, arn: str, uid: str | None) -> Database:
    tags, busy = tags_in(data.get("TagList")), None if status in ("available", "stopped") else f"it is {status}"
    return Database(key=key, uid=uid or arn, address=arn, tags=tags, labels=tags, status=status, busy=busy)
