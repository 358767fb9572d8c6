"""Whether a plan may be carried out."""

from collections.abc import Sequence
from dataclasses import replace

from kubetide.model.text import quote
from kubetide.model.times import format_time
from kubetide.policy.decision import Decider
from kubetide.policy.observed import Observed
from kubetide.policy.plan import Action, Plan, Write
from kubetide.policy.protection import PAUSE_UNTIL, is_excluded, paused_until
from kubetide.policy.schedule import Schedule, Share, labels_of


def gate(plan: Plan, target: Observed, claimants: Sequence[Schedule], decider: Decider) -> Plan:
    """The plan itself, or one that says why the target is left alone."""
    schedule = decider.schedule_of(target, claimants)
    try:
        if reason := _reason_to_skip(target, claimants, decider):
            # A suspended schedule asks for no change, though without this gate its holds would end.
            is_frozen = any(each.is_frozen for each in claimants)
            is_asked = not is_frozen or decider.choose(target.key.namespace, claimants, 0).desired is not None
            waits_for = "guard" if plan.action == "scaled" and is_asked else plan.waits_for
            plan = replace(left_alone(target, "skipped", reason, schedule, decider), waits_for=waits_for)
        elif claimants and (share := claimants[0].share) and _lowers(plan, target):
            plan = plan if decider.is_overridden(target) else _within_share(plan, share, target, decider)
    except ValueError as problem:
        plan = left_alone(target, "failed", str(problem), schedule, decider)
    if target.unread:
        return Plan("failed", plan.before, plan.before, target.unread, plan.schedule, goal=plan.goal, may_pass=True)
    return plan


def left_alone(target: Observed, action: Action, reason: str, schedule: str | None, decider: Decider) -> Plan:
    holder = target.holders.get(target.key)
    body = target.undoing(decider.at) if holder and decider.is_ours(holder) else None
    writes = (Write(target.key, body, holder.schedule),) if holder and body else ()
    return Plan(action, target.count, target.count, reason, schedule, writes=writes)


def wait_for(dependency: str | None, plan: Plan, target: Observed) -> Plan:
    """A target is not started while a dependency is not ready. One that runs already is not held back."""
    if dependency is None or not (plan.writes and plan.goal and plan.goal.is_start_from(target.goal)):
        return plan
    reason = f"waiting for {dependency}"
    return Plan("skipped", plan.before, plan.before, reason, plan.schedule, goal=plan.goal, waits_for="dependency")


def _lowers(plan: Plan, target: Observed) -> bool:
    """Also where it only sets back drift, since those replicas may be all that the fleet has ready."""
    is_lower = (plan.after or 0) < (plan.before or 0) or (plan.goal or target.goal) < target.goal
    return is_lower and plan.action == "scaled"


def _within_share(plan: Plan, share: Share, target: Observed, decider: Decider) -> Plan:
    """Leave to lower reaches only down to the count, since the move relies on those replicas."""
    goal = plan.goal or target.goal
    # On its way back, a minimum of 0 has the count 1.
    is_below = max(min(plan.after or 0, goal.replicas), share.is_leaving and goal.is_on) < (share.replicas or 0)
    if is_below and not is_excluded(target):  # as when its owner pauses KEDA, which would end a hold
        reason = f"{plan.reason}; the placement counts on {share.replicas} here, so it stays as it is"
        skipped = left_alone(target, "skipped", reason, plan.schedule, decider)
        return skipped if plan.before == share.replicas else replace(skipped, waits_for="guard")
    if is_below or not share.may_lower:
        reason = f"{plan.reason}; it is lowered once the other clusters are seen to have their replicas ready"
        return replace(left_alone(target, "skipped", reason, plan.schedule, decider), waits_for="placement")
    return plan


def _reason_to_skip(target: Observed, claimants: Sequence[Schedule], decider: Decider) -> str | None:
    policy, excluded = decider.policy, is_excluded(target)
    claimants = [] if excluded else claimants
    if (until := paused_until(target)) and decider.at < until:
        return f"paused until {format_time(until)} by {PAUSE_UNTIL}"
    if frozen := next((schedule for schedule in claimants if schedule.is_frozen), None):
        return decider.explain(frozen)
    adopts = bool(claimants) and (policy.adopt or any(schedule.adopts for schedule in claimants))
    claiming = labels_of(schedule.name for schedule in claimants)
    for holder in target.held_by:
        if not decider.is_ours(holder):
            if not adopts:
                return f"held by the installation {quote(holder.installation)}; --adopt takes it over"
        elif holder.schedule in policy.broken and not excluded and holder.schedule not in claiming:
            return f"{holder.schedule} holds it and has errors, so nothing is changed"
    # What is held when its owner pauses it goes on to the end of the hold, or it would be left at 0.
    return None if target.held_by else target.paused
