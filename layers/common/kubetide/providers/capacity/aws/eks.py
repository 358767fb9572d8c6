"""EKS managed node groups."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from kubetide.adapters.errors import MissingError
from kubetide.adapters.parallel import in_parallel
from kubetide.manifests.target_kinds import NODE_GROUP
from kubetide.model.base import JsonObject
from kubetide.policy.observed import Key
from kubetide.providers.capacity.aws.autoscaling import AutoScaling
from kubetide.providers.capacity.aws.calls import AwsCalls
from kubetide.providers.capacity.rules.groups import NodeGroup, Sizes
from kubetide.providers.capacity.rules.hold import HOLD
from kubetide.providers.capacity.rules.resource import CapacityResource
from kubetide.providers.kubernetes.rules.readiness import in_own_words
from kubetide.providers.reach import Reach

_CALLS_AT_ONCE = 4  # EKS throttles an account at about ten a second
_BEYOND_REPAIR = ("CREATE_FAILED", "DELETE_FAILED")


class EksNodeGroups:
    def __init__(self, reach: Reach) -> None:
        self._aws, self._auto_scaling = AwsCalls(reach, "eks"), AutoScaling(reach)

    def find(self, names: Collection[str]) -> list[NodeGroup]:
        def if_still_there(name: str) -> NodeGroup | None:
            with suppress(MissingError):
                return self._describe(name)
            return None

        listed = list(self._aws.items("list_nodegroups", "nodegroups", "nextToken", clusterName=self._cluster))
        return self._with_instances(list(filter(None, in_parallel(if_still_there, listed, _CALLS_AT_ONCE))))

    def get(self, name: str) -> NodeGroup:
        return self._with_instances([self._describe(name)])[0]

    def set_hold(self, resource: CapacityResource, text: str | None) -> None:
        if text is None:
            self._aws.call("untag_resource", resourceArn=resource.address, tagKeys=[HOLD])
        else:
            self._aws.call("tag_resource", resourceArn=resource.address, tags={HOLD: text})

    def resize(self, resource: CapacityResource, change: JsonObject) -> None:
        sizes = {f"{name}Size": size for name, size in change.items()}
        self._aws.call(
            "update_nodegroup_config", clusterName=self._cluster, nodegroupName=resource.key.name, scalingConfig=sizes
        )

    def _describe(self, name: str) -> NodeGroup:
        return _group(self._aws.call("describe_nodegroup", clusterName=self._cluster, nodegroupName=name)["nodegroup"])

    def _with_instances(self, groups: list[NodeGroup]) -> list[NodeGroup]:
        """Only its Auto Scaling group tells which machines are a group's, and which of them are on their way out."""
        names = [name for group in groups for name in group.scaling_groups]
        behind = {each.key.name: each.instances.items() for each in self._auto_scaling.named(names)}
        return [
            replace(group, instances=dict(each for name in group.scaling_groups for each in behind.get(name, ())))
            for group in groups
        ]

    @property
    def _cluster(self) -> str | None:
        return self._aws.account.cluster_name


def _group(data: JsonObject) -> NodeGroup:
    status, sizes = data["status"], data["scalingConfig"]
    issues = (data.get("health") or {}).get("issues") or ()
    trouble = next((in_own_words(f"{each.get('code')}: {each.get('message')}") for each in issues), None)
    return NodeGroup(
        key=Key(NODE_GROUP, "", data["nodegroupName"]),
        uid=data["nodegroupArn"],
        address=data["nodegroupArn"],
        tags=data.get("tags") or {},
        labels=data.get("labels") or {},
        busy=None if status in ("ACTIVE", "DEGRADED") else f"it is {status}",
        refusal="; ".join(filter(None, (f"it is {status}", trouble))) if status in _BEYOND_REPAIR else None,
        sizes=Sizes(sizes["minSize"], sizes["desiredSize"], sizes["maxSize"]),
        scaling_groups=[each["name"] for each in (data.get("resources") or {}).get("autoScalingGroups") or ()],
        trouble=trouble,
        instance_type=next(iter(data.get("instanceTypes") or ()), ""),
    )
