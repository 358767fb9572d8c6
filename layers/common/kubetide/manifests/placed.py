"""What a schedule has to be like to have a placement."""

from collections.abc import Iterator

from kubetide.manifests.schedule import ScheduleSpec
from kubetide.manifests.target_kinds import CRON_JOB
from kubetide.model.findings import Finding, error, warning
from kubetide.model.text import counted
from kubetide.policy.timetable import Timetable
from kubetide.spread.placement import Placement, Strategy

_NEEDS_A_NUMBER = "with a placement this is a total for all clusters, so it must be a number"


def placement_errors(spec: ScheduleSpec) -> Iterator[Finding]:
    if spec.placement is None:
        if spec.failover_after:
            yield error("invalid", "needs a placement, which says where the share may go", "spec.failoverAfter")
        return
    target, kind = spec.targets[0], spec.targets[0].kind_names[0]
    if len(spec.targets) > 1 or len(target.kind_names) > 1:
        yield error("invalid", "a placement divides one workload; give each a schedule of its own", "spec.targets")
    elif target.is_capacity or kind == CRON_JOB.name:
        field = f"spec.targets[0].{target.kind_field(kind)}"
        yield error("invalid", f"a {kind} has no replicas to divide; remove the placement", field)
    elif not (target.name and target.namespace) or any(
        (target.exclude_namespaces, target.namespace_selector, target.exclude_names, target.exclude_selector)
    ):
        yield error("invalid", "a placement needs one workload; give only its name and namespace", "spec.targets[0]")
    for index, window in enumerate(spec.windows):
        if not isinstance(window.desired_replicas, int):
            field = "desiredReplicas" if window.at_least is None else "atLeast"
            yield error("invalid", f"{_NEEDS_A_NUMBER} in desiredReplicas", f"spec.windows[{index}].{field}")
    if not isinstance(spec.otherwise, int):
        yield error("invalid", f"{_NEEDS_A_NUMBER}, such as otherwise: 2", "spec.otherwise")
    if spec.required_by:
        fix = "only its share decides a placed workload's count, so no dependent can need it; remove this"
        yield error("invalid", fix, "spec.requiredBy")


def totals_of(timetable: Timetable) -> list[int]:
    """Those above 0, lowest first."""
    return sorted({each.floor for each in timetable.desired_counts if each.floor})


def total_findings(placement: Placement, timetable: Timetable) -> Iterator[Finding]:
    if placement.strategy is Strategy.DUPLICATED:
        if placement.replica_scheduling is None:
            fix = "to divide it, write replicaScheduling: {replicaSchedulingType: Divided}"
            message = f"is absent, so each selected cluster runs the whole count; {fix}"
            yield warning("duplicated", message, "spec.placement.replicaScheduling")
        return
    for index, constraint in enumerate(placement.spread_constraints):
        # One cluster can be in several zones.
        if constraint.field != "zone" and (
            few := [each for each in totals_of(timetable) if each < constraint.min_groups]
        ):
            groups = counted(constraint.min_groups, constraint.noun)
            message = f"a total of {few[0]} cannot be divided among {groups}; raise that count or lower minGroups"
            yield error("infeasible", message, f"spec.placement.spreadConstraints[{index}].minGroups")
