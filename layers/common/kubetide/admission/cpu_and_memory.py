"""Which of CPU and memory an autoscaler acts on. Nothing here reports a malformed field; it only counts for nothing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kubetide.admission.fields import group_and_kind, mappings_in, peek
from kubetide.admission.horizontal import HPA, is_whole
from kubetide.admission.variables import has_variable
from kubetide.admission.vpa import KATALYST
from kubetide.model.base import JsonObject

_RESOURCES = ("cpu", "memory")
_ANY = "*"
# Where autoscaling/v1 keeps the metrics for which it has no field.
_V1_METRICS = "autoscaling.alpha.kubernetes.io/metrics"


class Use(NamedTuple):
    resource: str
    container: str = _ANY


def measured_by(horizontal: JsonObject) -> set[Use]:
    return {
        Use(resource, container if container and isinstance(container, str) else _ANY)
        for resource, container in _metrics(horizontal)
        if isinstance(resource, str) and resource in _RESOURCES
    }


def resized_by(vpa: JsonObject, containers: Sequence[str]) -> set[Use]:
    """`containers` are the workload's, or none if it is not known."""
    update = peek(vpa, "spec", "updatePolicy")
    if _is_off(update.get("updateMode")) or _is_off(update.get("podUpdatingStrategy")):
        return set()
    default = () if group_and_kind(vpa) == KATALYST else _RESOURCES
    policies = mappings_in(peek(vpa, "spec", "resourcePolicy").get("containerPolicies"))
    controlled = {str(each.get("containerName", _ANY)): _controlled(each, default) for each in policies}
    if not containers:
        # The policies are taken to name every container, unless all that they do is switch off sidecars.
        has_main = any(controlled.values()) or str(peek(vpa, "spec", "targetRef").get("name")) in controlled
        containers = [*controlled, *([] if has_main else [_ANY])]
    others = controlled.get(_ANY, default)
    uses = {Use(resource, name) for name in containers for resource in controlled.get(name, others)}
    return uses | {Use(each.resource) for each in uses}  # a metric of the whole pod includes each container


def _metrics(horizontal: JsonObject) -> Iterator[tuple[object, object]]:
    spec = peek(horizontal, "spec")
    if group_and_kind(horizontal) != HPA:
        for trigger in mappings_in(spec.get("triggers")):
            yield trigger.get("type"), peek(trigger, "metadata").get("containerName")
        return
    for metric in mappings_in(spec.get("metrics")):
        source = peek(metric, "resource") or peek(metric, "containerResource")
        yield source.get("name"), source.get("container")
    has_metrics = spec.get("metrics") or _V1_METRICS in peek(horizontal, "metadata", "annotations")
    if spec.get("targetCPUUtilizationPercentage") or (is_whole(horizontal) and not has_metrics):
        yield "cpu", None


def _controlled(policy: JsonObject, default: Sequence[str]) -> Sequence[str]:
    if _is_off(policy.get("mode")):
        return ()
    listed = policy.get("controlledResources")
    if listed is None:
        listed = [each.get("resourceName") for each in mappings_in(policy.get("controlledResourcesPolicies"))]
        listed = listed or list(default)
    return [each for each in _RESOURCES if each in listed] if isinstance(listed, list) else ()


def _is_off(mode: object) -> bool:
    """YAML reads an unquoted Off as false, which is an error of its own. A variable may be Off."""
    return mode is False or mode == "Off" or has_variable(mode)
