"""From a decision to the plan for one workload."""

from dataclasses import replace

from kubetide.manifests.target_kinds import KNATIVE_SERVICE
from kubetide.policy.decision import Decision
from kubetide.policy.desired import BASELINE, ZERO
from kubetide.policy.plan import Action, Plan
from kubetide.providers.kubernetes.rules.data_loss import check_may_change, why_not_now
from kubetide.providers.kubernetes.rules.holds import shards_patch
from kubetide.providers.kubernetes.rules.messages import (
    counts_of,
    outside_change,
    reason_for,
    warnings_for,
    why_not_as_desired,
)
from kubetide.providers.kubernetes.rules.moves import move_for, with_percentage_of
from kubetide.providers.kubernetes.rules.usage import least_under
from kubetide.providers.kubernetes.rules.workload import Workload, goal_of
from kubetide.providers.kubernetes.rules.writes import release, write_for


def plan_workload(workload: Workload, decision: Decision) -> Plan:
    item, schedule = workload.item, decision.schedule or None
    if decision.drops_hold:
        writes = tuple(filter(None, (release(each, each.values) for each in (item, *workload.autoscalers))))
        return Plan(
            "unchanged", workload.count, workload.count, "orphaned: the hold is dropped", schedule, writes=writes
        )
    if item.kind == KNATIVE_SERVICE:
        from kubetide.providers.kubernetes.rules.knative import plan_service  # it loads the annotation rules

        return plan_service(workload, decision)
    if decision.desired == ZERO and (item.rule.is_data_store or item.rule.has_fixed_count):
        decision = replace(decision, saves_baseline=True)  # even under `keep`, since no other count is safe to wake to
    autoscaler = next(iter(workload.autoscalers), None)
    decision = with_percentage_of(item, autoscaler, decision)
    move = move_for(item, autoscaler, decision)
    before, after, field = counts_of(move)
    check_may_change(move)
    if refusal := why_not_now(move):
        if not item.count(item.values) and decision.desired and decision.desired != BASELINE and workload.held_by:
            # More replicas than were asked for are better than none.
            return plan_workload(
                workload, replace(decision, desired=BASELINE, relative=None, reason=f"{decision.reason}; {refusal}")
            )
        # With no schedule left to raise it again, only a person can end the hold, so it is a failure.
        action: Action = "skipped" if decision.claimants else "failed"
        return Plan(action, before, before, refusal, schedule, field=field, waits_for="guard")
    writes = tuple(filter(None, (write_for(step, decision) for step in move.steps)))
    change, remark = outside_change(move) if writes else None, why_not_as_desired(move, decision)
    scaler = move.autoscaler
    return Plan(
        action="scaled" if shards_patch(item) or any(step.changes for step in move.steps) else "unchanged",
        before=before,
        after=after,
        field=field,
        reason="; ".join(filter(None, (reason_for(move, decision), remark, change and change.text))),
        schedule=schedule,
        who=decision.who,
        drifted_by=change.writer if change and change.is_drift else None,
        writes=writes,
        warnings=tuple(warnings_for(move, decision)),
        goal=goal_of(item, move.workload.wanted, autoscaler, scaler and scaler.wanted),
        remark=remark,
        least=least_under(scaler.item, scaler.wanted, item.count(move.workload.wanted)) if scaler else None,
    )
