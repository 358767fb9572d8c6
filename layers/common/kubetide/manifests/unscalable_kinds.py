"""Targets that name, with its apiVersion, a kind that kubetide can scale in no cluster."""

from collections.abc import Iterator, Set

from kubetide.admission.fields import peek
from kubetide.manifests.kinds import is_schedule
from kubetide.manifests.target_kinds import BUILT_IN_VERSIONS
from kubetide.model.base import JsonObject
from kubetide.model.findings import Finding, error, warning
from kubetide.model.limits import MAX_TARGETS
from kubetide.model.text import did_you_mean, quote
from kubetide.policy.targets import Kind

# All kinds of these groups are known, and only those of BUILT_IN_VERSIONS have a count and a namespace.
_KNOWN_GROUPS = {
    *("", "apps", "autoscaling", "batch", "extensions", "policy", "karpenter.sh"),
    *(
        f"{each}.k8s.io"
        for each in (
            *("admissionregistration", "apiextensions", "apiregistration", "autoscaling", "certificates"),
            *("coordination", "discovery", "events", "flowcontrol.apiserver", "gateway.networking", "networking"),
            *("node", "rbac.authorization", "resource", "scheduling", "storage"),
        )
    ),
}
_FIXES = {
    "Node": "for nodes, target a NodeGroup, an AutoScalingGroup or a NodePool, with no apiVersion",
    "NodePool": "for Karpenter's, remove the apiVersion and the namespace",
    "HorizontalPodAutoscaler": "target the workload that it scales",
    "Namespace": "target the kinds of workload in it",
    "Pod": "target the workload that owns it",
    "Job": "target its CronJob",
    "DaemonSet": "its pods stop when their nodes do",
    "Service": "target its workload; a Knative Service has apiVersion serving.knative.dev/v1",
    **{kind.name: f"write apiVersion: {version}, or none" for kind, version in BUILT_IN_VERSIONS.items()},
}


def check_target_kinds(manifest: JsonObject, refused: Set[str]) -> list[Finding]:
    """Errors if the schedule has no other target. Otherwise it still works, so they are warnings.

    `refused` are the fields that have an error already.
    """
    targets = list(_targets(manifest)) if is_schedule(manifest) else []
    problems = [(problem, field) for field, version, name in targets if (problem := _problem(version, name))]
    report = error if len(problems) == len(targets) else warning
    return [
        report("unscalable_kind", problem, field)
        for problem, field in problems
        if refused.isdisjoint((field, field.rpartition(".")[0]))
    ]


def _targets(manifest: JsonObject) -> Iterator[tuple[str, object, object]]:
    """The field, apiVersion and kind of each."""
    spec = peek(manifest, "spec")
    listed = spec["targets"][:MAX_TARGETS] if isinstance(spec.get("targets"), list) else []
    targets = {f"spec.targets[{index}]": peek(each) for index, each in enumerate(listed)}
    for field, target in (targets or {"spec.scaleTargetRef": peek(spec, "scaleTargetRef")}).items():
        version, kinds = target.get("apiVersion"), target.get("kinds")
        if isinstance(kinds, list):
            yield from ((f"{field}.kinds[{index}]", version, each) for index, each in enumerate(kinds[:MAX_TARGETS]))
        else:
            yield f"{field}.kind", version, target.get("kind")


def _problem(version: object, name: object) -> str | None:
    if not (version and isinstance(version, str) and isinstance(name, str)):
        return None
    kind = Kind.of(version, name)
    if kind.group not in _KNOWN_GROUPS or kind in BUILT_IN_VERSIONS:
        return None
    fix = f"; {_FIXES[name]}" if name in _FIXES else did_you_mean(name, [each.name for each in BUILT_IN_VERSIONS])
    return f"kubetide can never scale {quote(name)} of {quote(version)}{fix or '; remove this target'}"
