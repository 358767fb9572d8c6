"""What a reconcile tells the tick about the placed workloads of its cluster."""

from contextlib import suppress
from dataclasses import replace

from kubetide.adapters.errors import ForbiddenError, UnauthorizedError
from kubetide.controller.job import Job
from kubetide.controller.planning import Task
from kubetide.controller.survey import Survey
from kubetide.model.errors import KubetideError
from kubetide.placement.situation import Observation, Step
from kubetide.policy.decision import Decider
from kubetide.policy.desired import BASELINE
from kubetide.policy.observed import Key, Observed
from kubetide.policy.protection import EXCLUDE, is_excluded
from kubetide.policy.schedule import Schedule, Share
from kubetide.policy.states import status_of
from kubetide.providers.catalog import Providers
from kubetide.state.placements import Observations


def after_failure(job: Job, before: Observations, failure: KubetideError | str) -> Observations:
    """A cluster that turns kubetide away has answered, so its replicas are likely well."""
    is_refusal = isinstance(failure, UnauthorizedError | ForbiddenError)
    since = None if is_refusal else before.unreachable_since or job.at
    return replace(before, error=failure if isinstance(failure, str) else failure.message, unreachable_since=since)


def observations_of(
    job: Job, before: Observations, survey: Survey, tasks: list[Task], providers: Providers
) -> Observations:
    by_key, rows, silent = {task.key: task for task in tasks}, dict[str, Observation](), list[str]()
    unread = {each.schedule: each for each in survey.inventory.unread}
    reasons = {each.schedule: each.reason for each in survey.inventory.problems.failures}
    for schedule in job.policy.schedules:
        if not schedule.share:
            continue
        target = schedule.targets[0]
        if task := by_key.get(key := Key(target.kind, target.namespaces[0], target.name or "")):
            row = _observation(task, schedule, survey.decider, providers)
        elif schedule.label in unread:
            why = reasons.get(schedule.name) or reasons.get(None) or "it cannot be read"
            silent += [] if unread[schedule.label].is_refused else [why]
            row = before.placements.get(schedule.name) or Observation("unread", left_out=why)
            row = row._replace(step="unread", ready=0, is_evidence=False, message=why)
        else:
            row = Observation("absent", left_out=f"it has no {key}")
        rows[schedule.name] = row._replace(epoch=schedule.share.epoch, told=schedule.share.replicas)
    return after_failure(job, before, silent[0]) if silent and len(silent) == len(rows) else Observations(rows)


def _observation(task: Task, schedule: Schedule, decider: Decider, providers: Providers) -> Observation:
    target, plan, running = task.target, task.plan, task.target.running
    ready, summary = running.ready or 0, target.summary()
    seen = Observation("absent", running=target.goal.replicas, pods=running.pods, uid=target.uid)
    seen = seen._replace(ready=min(ready, target.goal.replicas))
    if schedule not in (claimants := decider.claimants(target)):
        is_placed = claimants and claimants[0].share
        return seen._replace(left_out=f"{claimants[0].name} places it now" if is_placed else "it is not held there")
    assert schedule.share
    step, (baseline, may_idle) = _step(task, schedule.share, decider), _baseline(task, claimants, decider, providers)
    with suppress(ValueError):  # which has made its plan fail
        if is_excluded(target):
            seen = seen._replace(left_out=f"it is excluded by {EXCLUDE}")
            if plan.waits_for == "guard":  # no leave to lower would release it
                return seen._replace(message=plan.reason)
            is_to_be_released = plan.action == "scaled" or plan.waits_for
            return seen._replace(step=step, baseline=baseline, may_idle=may_idle) if is_to_be_released else seen
    is_untouched = plan.action in ("unchanged", "skipped") and all(map(decider.is_ours, target.held_by))
    says_why = step != "held" and plan.action != "scaled" and (step, plan.action) != ("done", "unchanged")
    return seen._replace(
        step=step,
        is_evidence=is_untouched and running.ready is not None and (running.is_current or running.is_seen),
        unready_kept=0 if running.stops_unready_first else max(running.pods - ready, 0),
        baseline=baseline,
        may_idle=may_idle,
        is_autoscaled=summary.autoscaler is not None,
        maximum=summary.maximum or 0,
        message=plan.reason if says_why else status_of(target.goal, running).message,
    )


def _step(task: Task, share: Share, decider: Decider) -> Step:
    target, plan = task.target, task.plan
    if share.is_leaving and _stays_as_its_owner_has_it(task):
        return "done"
    if plan.waits_for or plan.action not in ("unchanged", "skipped"):
        return "held" if plan.waits_for == "placement" else "pending"
    if plan.who or decider.is_overridden(target):
        return "overridden"
    return "done" if _is_in_force(share, target) else "pending"


def _is_in_force(share: Share, target: Observed) -> bool:
    """A plan may also change nothing because it cannot."""
    told, count, minimum = share.replicas, target.goal.replicas, target.summary().minimum
    if not told or minimum is None:
        return told in (None, count)
    return told <= count and (told == minimum or share.is_leaving)


def _stays_as_its_owner_has_it(task: Task) -> bool:
    """As under a pause, with no hold to end."""
    return task.plan.action == "skipped" and task.plan.waits_for in (None, "guard") and not task.target.held_by


def _baseline(task: Task, claimants: list[Schedule], decider: Decider, providers: Providers) -> tuple[int, bool]:
    """Its count once it is released, and whether it may then idle. One that may has at least 1, since 0 stops it.

    Under an autoscaler, a workload that was at 0 stays at 0.
    """
    target = task.target
    try:
        decision = replace(decider.decide(target, claimants), desired=BASELINE, relative=None)
        goal = providers.of(target.key.kind).plan(target, decision).goal or target.goal
        least = min(target.baseline(), goal.replicas)
    except ValueError:
        return target.goal.replicas, False
    count = max(least, goal.is_on)
    count = min(count, target.goal.replicas) if _stays_as_its_owner_has_it(task) else count
    return count, goal.may_idle and (not least or target.summary().idles)
