"""How a move is reported: its numbers, what others did to the workload, and what deserves a warning."""

from collections.abc import Iterator
from typing import NamedTuple

from kubetide.manifests.target_kinds import SCALED_OBJECT
from kubetide.model.findings import Finding, warning
from kubetide.model.text import printable
from kubetide.policy.decision import Decision
from kubetide.policy.desired import ZERO
from kubetide.providers.kubernetes.rules.baselines import baseline_of, last_written, outside_writers, saved_baseline
from kubetide.providers.kubernetes.rules.holds import erased_labels, hold_of, shards_patch
from kubetide.providers.kubernetes.rules.kinds import RUN_STRATEGIES
from kubetide.providers.kubernetes.rules.missed_jobs import missed_job_warning
from kubetide.providers.kubernetes.rules.moves import Move, Step
from kubetide.providers.kubernetes.rules.objects import KubeObject, Values, is_started_by_hand


class Counts(NamedTuple):
    before: int
    after: int
    field: str | None = None  # the autoscaler's field, if these are its minimum and not the workload's count


class OutsideChange(NamedTuple):
    text: str
    is_drift: bool
    writer: str


def counts_of(move: Move) -> Counts:
    """The workload's count where that changes or is fixed, and otherwise its autoscaler's minimum."""
    workload, autoscaler = move.workload.item, move.autoscaler
    now, wanted = workload.count(workload.values), workload.count(move.workload.wanted)
    if autoscaler is None or now != wanted or now == 0 or autoscaler.wanted.paused_at is not None:
        return Counts(now, wanted, workload.paths[0].name if workload.scales else None)
    item = autoscaler.item
    return Counts(item.count(item.values), item.count(autoscaler.wanted), item.paths[0].name)


def reason_for(move: Move, decision: Decision) -> str:
    reason = decision.reason + (", back to baseline" if decision.desired is None else "")
    if shards_patch(move.workload.item):
        reason += ", and its shards back to baseline"
    if move.autoscaler:
        reason += f", through {move.autoscaler.item}"
        if field := counts_of(move).field:
            workload = move.workload.item
            reason += f" (the numbers are its {field}; the workload is at {workload.count(workload.values)})"
    return reason


def outside_change(move: Move) -> OutsideChange | None:
    """What someone else has done since the last write. It is drift unless it was a request for a new baseline."""
    step, scaler = move.workload, move.autoscaler and move.autoscaler.item
    workload, written = step.item, last_written(step.item)
    if scaler and last_written(scaler) != scaler.values:
        return _describe(scaler, baseline_of(scaler), f"changed {scaler}")
    count = workload.count(workload.values)
    did = ("resumed it" if count else "suspended it") if workload.is_switch else f"set it to {count}"
    if scaler is None:
        return _describe(workload, step.baseline, did) if written != workload.values and not step.held_at else None
    # An autoscaler moves a running workload by right, so only a start from our 0 counts.
    was_stopped = written.replicas == 0 or (scaler.values.paused_at == 0 and hold_of(scaler) is not None)
    return _describe(workload, baseline_of(workload), did) if was_stopped and count else None


def warnings_for(move: Move, decision: Decision) -> Iterator[Finding]:
    workload, step = move.workload.item, move.workload
    times = workload.job_times if step.changes else None
    if times and (text := missed_job_warning(times, decision.at, resumes=bool(workload.count(step.wanted)))):
        yield warning("missed_job", text)
    if step.changes and workload.values.replicas == RUN_STRATEGIES["Manual"] and workload.is_switch:
        yield warning("manual_start", "its runStrategy is Manual, so someone will have to start it after it wakes")
    for each in move.steps:
        if erased := erased_labels(each.item):
            yield warning("hold_recovered", f"{erased[0]} was erased from {each.item}; the hold's second copy was used")
        if each.changes and (tool := _deployed_held_count(each.item)):
            yield warning(
                "deploy_ignored",
                f"{tool} deployed the very values at which {each.item} was held, which changes no baseline; "
                "if they are meant to last, deploy them again now",
            )
    if move.autoscaler and (pinned := _pinned(move.autoscaler, decision)):
        yield warning("autoscaler_pinned", pinned)
    if move.autoscaler and not decision.saves_baseline and (lost := _lost_setting(move.autoscaler)):
        yield warning("no_baseline", f"{lost} for good, since keep saves no baseline; use otherwise: baseline")
    is_saved = decision.saves_baseline or hold_of(workload) or workload.is_switch
    if step.changes and decision.desired == ZERO and not (is_saved or move.autoscaler):
        lost = f"its count of {workload.count(workload.values)} is lost"
        yield warning("no_baseline", f"{lost}, since keep saves no baseline; use otherwise: baseline")
    if not step.changes and _may_have_lost_both_copies(workload, decision):
        yield warning(
            "baseline_in_doubt",
            f"kubetide set it to {workload.values.replicas}, and kubectl may since have erased its hold; "
            "if that is not its usual count, scale it, and give its manifest a label",
        )


def _pinned(scaler: Step, decision: Decision) -> str | None:
    item, wanted, usual, _ = scaler
    least = item.count(usual)
    if not scaler.changes or wanted.replicas != wanted.maximum or not usual.maximum or least >= usual.maximum:
        return None
    if decision.maximum and decision.maximum.replicas == wanted.maximum:
        return None  # as it was asked for
    fix = "" if decision.who else "; give the window an autoscalerMax above its count"
    return f"{item} usually scales from {least} to {usual.maximum}, and is now pinned at {wanted.maximum}{fix}"


def _lost_setting(scaler: Step) -> str | None:
    if scaler.wanted.maximum != scaler.baseline.maximum:
        return f"the maximum of {scaler.item} is raised to {scaler.wanted.maximum}"
    if scaler.baseline.paused_at and scaler.wanted.paused_at == 0:
        return f"the pause of {scaler.item} at {scaler.baseline.paused_at} is replaced"
    return None


def _may_have_lost_both_copies(item: KubeObject, decision: Decision) -> bool:
    """A `kubectl apply` that erases the labels and a `rollout undo` do that, if no reconcile comes between them.

    With a count in the manifest, the same apply would have set the count that its owner wants.
    """
    if not (item.last_applied and decision.desired and decision.saves_baseline) or hold_of(item):
        return False
    we_set_it = any(each.is_kubetide for each in item.writers[0])
    return we_set_it and item.values.replicas in (0, decision.desired.floor) and item.is_applied_without_count()


def why_not_as_desired(move: Move, decision: Decision) -> str | None:
    scaler = move.autoscaler
    item, wanted, *_ = scaler or move.workload
    if decision.desired != ZERO and item.is_off(wanted) and item.was_stopped_by_us and not hold_of(item):
        return f"kubetide stopped {item} and has no baseline for it, so it stays stopped until you start it"
    if scaler and decision.desired != ZERO:
        if scaler.item.paused_by:
            return f"its owner has paused it with {scaler.item.paused_by}"
        if scaler.wanted.paused_at is not None:
            return f"its owner has paused it at {scaler.wanted.paused_at}"
        desired, idle = decision.desired, item.idle_count
        if idle and desired and desired.floor and desired.resolve(item.count(scaler.baseline)) <= idle:
            return f"KEDA needs a minimum above the idleReplicaCount of {idle}; lower that, or remove it"
    if decision.desired != ZERO and is_started_by_hand(item, wanted):
        return f"its runStrategy is Manual, so it stays stopped until you run `virtctl start {item.name}`"
    if move.workload.item.is_switch and decision.desired != ZERO and not item.count(wanted):
        return "someone else suspended it, so it stays suspended"
    return "its baseline is 0, so it is not started" if _stays_at_zero(move, decision) else None


def _stays_at_zero(move: Move, decision: Decision) -> bool:
    keda_may_start_it = move.autoscaler is not None and move.autoscaler.item.kind == SCALED_OBJECT
    wants_baseline = decision.desired is not None and decision.desired.or_baseline
    return wants_baseline and not move.workload.item.count(move.workload.wanted) and not keda_may_start_it


def _describe(item: KubeObject, baseline: Values, did: str) -> OutsideChange:
    writer = _names(item)
    if baseline == saved_baseline(item):
        return OutsideChange(f"drift: {writer} had {did}", True, writer)
    # An edit of an autoscaler by hand lasts, but it is not what the deploy tool has, so it still counts as drift.
    by_hand = bool(item.scales) and not any(writer.is_deploy for writer in outside_writers(item))
    return OutsideChange(
        f"{'drift: ' if by_hand else ''}{writer} had {did}, which is the new baseline", by_hand, writer
    )


def _names(item: KubeObject) -> str:
    writers = outside_writers(item) if hold_of(item) else [each for each in item.writers[0] if not each.is_kubetide]
    unnamed = "someone" if item.scales or item.is_switch else "kubectl scale or the like"
    return printable(" and ".join(dict.fromkeys(map(str, writers)))) or unnamed


def _deployed_held_count(item: KubeObject) -> str | None:
    """Only a server-side apply leaves a trace of having asked for a value that was there already."""
    if hold_of(item) is None or last_written(item) != item.values:
        return None
    fields = zip(item.values, saved_baseline(item), item.writers, strict=False)
    tools = (each for now, saved, writers in fields if now != saved for each in writers if each.applies)
    return next((printable(each.manager) for each in tools if each.is_deploy and not each.applies_what_it_finds), None)
