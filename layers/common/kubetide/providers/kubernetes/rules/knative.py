"""A Knative Service is scaled through the `min-scale` of its routed Revisions, so that no new Revision is made."""

from kubetide.admission.annotations import check_annotations
from kubetide.admission.settings import AdmissionSettings
from kubetide.manifests.target_kinds import REVISION
from kubetide.model.findings import errors_in
from kubetide.policy.decision import Decision
from kubetide.policy.desired import ZERO
from kubetide.policy.observed import Goal
from kubetide.policy.plan import Plan
from kubetide.providers.kubernetes.rules.baselines import baseline_of, in_order, with_maximum
from kubetide.providers.kubernetes.rules.kinds import SCALER_VERSIONS
from kubetide.providers.kubernetes.rules.moves import Step
from kubetide.providers.kubernetes.rules.objects import KubeObject
from kubetide.providers.kubernetes.rules.workload import Workload
from kubetide.providers.kubernetes.rules.writes import write_for


def plan_service(service: Workload, decision: Decision) -> Plan:
    steps = [_step(revision, decision) for revision in service.autoscalers]
    before = max((step.item.count(step.item.values) for step in steps), default=0)
    counts = [step.item.count(step.wanted) for step in steps]
    is_asleep = decision.desired == ZERO
    reason = decision.reason + (", back to baseline" if decision.desired is None else "")
    return Plan(
        action="scaled" if any(step.changes for step in steps) else "unchanged",
        before=before,
        after=max(counts, default=0),
        reason=f"{reason}, through min-scale" + ("; a request can still wake it" if is_asleep else ""),
        schedule=decision.schedule or None,
        who=decision.who,
        writes=tuple(filter(None, (write_for(step, decision) for step in steps))),
        goal=Goal(sum(counts), may_idle=not is_asleep),
        remark="a request can still wake it" if is_asleep else None,
    )


def _step(revision: KubeObject, decision: Decision) -> Step:
    wanted = baseline = baseline_of(revision)
    desired = decision.relative.plain(revision.count(baseline)) if decision.relative else decision.desired
    # An absent min-scale is the cluster's default, which need not be 0.
    if desired and (desired.floor > revision.count(baseline) or not desired.or_baseline):
        wanted = baseline._replace(replicas=desired.floor)
    wanted = with_maximum(revision, wanted, baseline, decision.maximum)
    step = Step(revision, in_order(revision, wanted), baseline)
    if step.changes and wanted != baseline:
        _check(step)
    return step


def _check(step: Step) -> None:
    def errors(annotations: dict[str, str]) -> set[str]:
        data = {"apiVersion": SCALER_VERSIONS[REVISION], "kind": "Revision", "metadata": {"annotations": annotations}}
        return {each.message for each in errors_in(check_annotations(data, AdmissionSettings()))}

    item, now = step.item, dict(step.item.annotations)
    written = {path.name: str(value) for path, value in zip(item.paths, step.wanted, strict=False) if value is not None}
    if new := sorted(errors(now | written) - errors(now)):
        raise ValueError(f"Knative would refuse a min-scale of {step.wanted.replicas}: activation-scale {new[0]}")
