"""Auto Scaling groups."""

from collections.abc import Collection, Iterator

from kubetide.adapters.errors import MissingError
from kubetide.manifests.target_kinds import SCALING_GROUP
from kubetide.model.base import JsonObject
from kubetide.model.text import counted, quote
from kubetide.policy.observed import Key
from kubetide.providers.capacity.aws.calls import AwsCalls, tags_in
from kubetide.providers.capacity.rules.groups import Instance, NodeGroup, Sizes
from kubetide.providers.capacity.rules.hold import CONSENT, HOLD
from kubetide.providers.capacity.rules.resource import CapacityResource
from kubetide.providers.reach import Reach

_NAMES_A_CALL = 50


class AutoScaling:
    def __init__(self, reach: Reach) -> None:
        self._aws = AwsCalls(reach, "autoscaling")

    def find(self, names: Collection[str]) -> list[NodeGroup]:
        found = list(self._describe(Filters=[{"Name": "tag-key", "Values": [CONSENT, HOLD]}]))
        return found + self.named(set(names) - {each.key.name for each in found})

    def named(self, names: Collection[str]) -> list[NodeGroup]:
        batches = (sorted(names)[start : start + _NAMES_A_CALL] for start in range(0, len(names), _NAMES_A_CALL))
        return [group for batch in batches for group in self._describe(AutoScalingGroupNames=batch)]

    def get(self, name: str) -> NodeGroup:
        if found := self.named([name]):
            return found[0]
        raise MissingError(f"there is no Auto Scaling group {quote(name)}")

    def set_hold(self, resource: CapacityResource, text: str | None) -> None:
        tag = {"ResourceId": resource.key.name, "ResourceType": "auto-scaling-group", "Key": HOLD}
        if text is None:
            self._aws.call("delete_tags", Tags=[tag])
        else:
            self._aws.call("create_or_update_tags", Tags=[{**tag, "Value": text, "PropagateAtLaunch": False}])

    def resize(self, resource: CapacityResource, change: JsonObject) -> None:
        sizes = {"MinSize": change["min"], "DesiredCapacity": change["desired"], "MaxSize": change["max"]}
        self._aws.call("update_auto_scaling_group", AutoScalingGroupName=resource.key.name, **sizes)

    def _describe(self, **which: object) -> Iterator[NodeGroup]:
        return map(_group, self._aws.items("describe_auto_scaling_groups", "AutoScalingGroups", "NextToken", **which))


def _group(data: JsonObject) -> NodeGroup:
    tags, instances = tags_in(data.get("Tags")), data.get("Instances") or []
    owner = tags.get("eks:nodegroup-name")
    return NodeGroup(
        key=Key(SCALING_GROUP, "", data["AutoScalingGroupName"]),
        uid=data["AutoScalingGroupARN"],  # which has a UUID
        address=data["AutoScalingGroupARN"],
        tags=tags,
        labels=tags,
        busy="it is being deleted" if data.get("Status") else None,
        refusal=owner and f"it belongs to a managed node group; target kind: NodeGroup, name: {quote(owner)} instead",
        sizes=Sizes(data["MinSize"], data["DesiredCapacity"], data["MaxSize"]),
        instances={each["InstanceId"]: _instance(each) for each in instances},
        trouble=_trouble(data, sum(bool(each.get("ProtectedFromScaleIn")) for each in instances)),
    )


def _instance(data: JsonObject) -> Instance:
    state = data["LifecycleState"]
    weight = int(data.get("WeightedCapacity") or 1)
    return Instance(weight, "Terminat" in state, state == "InService", data.get("InstanceType", ""))


def _trouble(data: JsonObject, protected: int) -> str | None:
    process = "Launch" if data["DesiredCapacity"] else "Terminate"
    if any(each["ProcessName"] == process for each in data.get("SuspendedProcesses") or ()):
        return f"its process {process} is suspended"
    if protected and not data["DesiredCapacity"]:
        return f"{counted(protected, 'instance')} protected from scale-in"
    return None
