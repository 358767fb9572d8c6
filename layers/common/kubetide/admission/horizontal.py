"""Rules for HorizontalPodAutoscalers, and for KEDA's ScaledObjects and ScaledJobs. The webhooks do not use them."""

from kubetide.admission.fields import Field, findings_of, group_and_kind, peek
from kubetide.admission.keda_cron import check_cron_trigger
from kubetide.model.base import JsonObject
from kubetide.model.findings import Finding
from kubetide.model.limits import MAX_REPLICAS
from kubetide.model.parsing import describe

HPA = ("autoscaling", "HorizontalPodAutoscaler")
SCALED_OBJECT = ("keda.sh", "ScaledObject")
_SCALED_JOB = ("keda.sh", "ScaledJob")
# A document that lacks one of these is a patch, and its base may set what it leaves out.
_REQUIRED = {
    HPA: {"scaleTargetRef", "maxReplicas"},
    SCALED_OBJECT: {"scaleTargetRef", "triggers"},
    _SCALED_JOB: {"jobTargetRef", "triggers"},
}
_KEDA_MAXIMUM = 100


def is_horizontal(data: JsonObject) -> bool:
    return group_and_kind(data) in _REQUIRED


def is_whole(data: JsonObject) -> bool:
    return _REQUIRED[group_and_kind(data)] <= peek(data, "spec").keys()


def check_horizontal(data: JsonObject, *, is_patch: bool) -> list[Finding]:
    """An object of any other kind has no findings."""
    if not (is_horizontal(data) and peek(data, "spec")):
        return []
    return findings_of(data, lambda root: _check(root, whole=is_whole(data) and not is_patch))


def _check(root: Field, *, whole: bool) -> None:
    kind, spec = group_and_kind(root.value), root.mapping("spec")
    if kind == HPA:
        _check_bounds(spec["minReplicas"], spec["maxReplicas"], None)
        return
    if kind == SCALED_OBJECT:  # of a ScaledJob, KEDA lowers a minimum that is too high
        _check_bounds(spec["minReplicaCount"], spec["maxReplicaCount"], _KEDA_MAXIMUM if whole else None)
        _check_idle(spec["idleReplicaCount"], spec["minReplicaCount"], 0 if whole else None)
    for trigger in spec["triggers"].items() if isinstance(spec["triggers"].value, list) else ():
        if peek(trigger.value).get("type") == "cron":
            check_cron_trigger(trigger, is_whole=whole)


def _check_bounds(least: Field, most: Field, default_maximum: int | None) -> None:
    for field in (least, most):
        if isinstance(field.value, str) and field.value.isdecimal():
            field.error("invalid", f"must be a whole number, not {describe(field.value)}; remove the quotes")
    low, high = _count(least), _count(most, default_maximum)
    if high is None:
        return
    if low is not None and low > high:
        maximum = f"{'default ' if most.value is None else ''}maximum {high}"
        least.error("min_above_max", f"the minimum {low} is above the {maximum}; lower one or raise the other", most)
    elif high < 1:
        # Also for KEDA, whose minimum of 0 becomes 1 in the HPA that it makes.
        most.error("min_above_max", f"the maximum {high} is below 1, an HPA's default minimum; raise it")


def _check_idle(idle: Field, least: Field, default_minimum: int | None) -> None:
    count, low = _count(idle), _count(least, default_minimum)
    # KEDA takes a minimum of 0 for 1 here, but only if it is written.
    if count is not None and low is not None and count >= (low or int(least.value == 0)):
        message = f"KEDA refuses {count}, as it is not below the minimum {low}; remove it, or raise minReplicaCount"
        idle.error("conflict", message, least)


def _count(field: Field, default: int | None = None) -> int | None:
    """None if it is not known. A value of another type may be a placeholder, and is left to schema validation."""
    if field.value is None:
        return default
    return field.value if type(field.value) is int and abs(field.value) <= MAX_REPLICAS else None
