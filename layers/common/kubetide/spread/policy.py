"""Karmada's PropagationPolicy and ClusterPropagationPolicy, of which selection reads only the placement."""

from collections.abc import Iterator

from kubetide.model.base import JsonObject
from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, error, field_path, warning
from kubetide.model.parsing import describe, parse
from kubetide.model.text import did_you_mean
from kubetide.spread.placement import Placement

POLICY_KINDS = ("PropagationPolicy", "ClusterPropagationPolicy")

_SPEC_FIELDS = (
    "activationPreference",
    "association",
    "conflictResolution",
    "dependentOverrides",
    "failover",
    "placement",
    "preemption",
    "preserveResourcesOnDeletion",
    "priority",
    "propagateDeps",
    "resourceSelectors",
    "schedulePriority",
    "schedulerName",
    "suspension",
)
_PLACEMENT_FIELDS = tuple(each.alias for each in Placement.model_fields.values())


def read_policy(policy: JsonObject) -> tuple[Placement, list[Finding]]:
    """Its placement, and warnings. Raises InvalidError."""
    spec = policy.get("spec")
    if not isinstance(spec, dict):
        raise InvalidError.of([error("invalid", f"must be a mapping, not {describe(spec)}", "spec")])
    strays = list(_stray_fields(policy, spec))
    if spec.get("placement") is not None:
        ignored = [warning("unknown_field", f"{problem} (it is ignored)", field) for field, problem in strays]
        return parse(Placement, spec["placement"], under="spec.placement"), ignored
    # No placement means every cluster, and a typo or a wrong indent must not come to mean that.
    if strays:
        raise InvalidError.of([error("unknown_field", problem, field) for field, problem in strays])
    if "placement" not in spec and not spec.get("resourceSelectors"):
        raise InvalidError.of([error("missing", "has neither a placement nor resourceSelectors; add them", "spec")])
    return Placement(), []


def names_of(policy: JsonObject) -> list[str]:
    """What it can be called, shortest first: NAME, NAMESPACE/NAME and KIND/NAME."""
    metadata = policy.get("metadata")
    if not (isinstance(metadata, dict) and metadata.get("name")):
        return []
    name, kind = str(metadata["name"]), policy["kind"]
    namespaces = [metadata.get("namespace") or "default"] if kind == "PropagationPolicy" else []
    return [name, *(f"{each}/{name}" for each in (*namespaces, kind, kind.lower()))]


def _stray_fields(policy: JsonObject, spec: JsonObject) -> Iterator[tuple[str, str]]:
    for key in policy:
        if key == "placement" or key in _PLACEMENT_FIELDS:
            yield key, f"belongs under spec{'' if key == 'placement' else '.placement'}; indent it"
    for key in spec:
        if key in _PLACEMENT_FIELDS:
            yield field_path("spec", key), "belongs under spec.placement; indent it"
        elif key not in _SPEC_FIELDS:
            fix = did_you_mean(key, _SPEC_FIELDS) or "; remove it"
            yield field_path("spec", key), f"a Karmada policy has no such field{fix}"
