"""What a desired count means for each kind of target: the values that the workload and its autoscaler should have."""

from dataclasses import replace
from typing import NamedTuple

from kubetide.manifests.target_kinds import HPA
from kubetide.policy.decision import Decision
from kubetide.policy.desired import BASELINE, ZERO, DesiredCount
from kubetide.providers.kubernetes.rules.baselines import (
    baseline_of,
    in_order,
    last_written,
    outside_writers,
    with_maximum,
)
from kubetide.providers.kubernetes.rules.holds import hold_of
from kubetide.providers.kubernetes.rules.objects import KubeObject, Values


class Step(NamedTuple):
    """Where one object goes. It is held if that is not its baseline."""

    item: KubeObject
    wanted: Values
    baseline: Values
    # Set if the count is left as an autoscaler has it, which must not come to look like kubetide's own write.
    held_at: Values | None = None

    @property
    def changes(self) -> bool:
        return self.wanted != self.item.values


class Move(NamedTuple):
    workload: Step
    autoscaler: Step | None = None

    @property
    def steps(self) -> tuple[Step, ...]:
        """In the order of their writes."""
        if self.autoscaler is None:
            return (self.workload,)
        if self.autoscaler.wanted.paused_at == 0:
            return self.workload, self.autoscaler  # KEDA takes the count to 0 at once, so it has to be saved before
        return self.autoscaler, self.workload  # or the autoscaler would undo the workload's new count


def with_percentage_of(item: KubeObject, autoscaler: KubeObject | None, decision: Decision) -> Decision:
    """A percentage is of the baseline that this move leaves, and starts nothing that its owner has stopped."""
    if not (relative := decision.relative):
        return decision
    if autoscaler is None:
        return replace(decision, desired=relative.plain(item.count(_baseline_alone(item, decision))))
    is_stopped = autoscaler.kind == HPA and not relative.floor and item.count(baseline_of(item)) == 0
    return replace(decision, desired=BASELINE) if is_stopped else decision


def move_for(item: KubeObject, autoscaler: KubeObject | None, decision: Decision) -> Move:
    """With no desired count, what is held returns to its baseline."""
    desired, saves_baseline = decision.desired, decision.saves_baseline
    if autoscaler is None:
        return Move(_step_alone(item, decision))
    baseline, usual_bounds = _baseline_under(item, desired, autoscaled=True), baseline_of(autoscaler)
    bounds = in_order(autoscaler, usual_bounds)
    if autoscaler.kind == HPA:
        bounds = _with_minimum(autoscaler, bounds, desired)
        step = _step_under_hpa(item, baseline, autoscaler, bounds, desired)
    else:
        if autoscaler.paused_by and desired and (desired != ZERO or item.values.replicas != 0):
            desired = BASELINE  # its owner wants it left as it is, so all that is left to do is to end our own hold
        elif _only_lowers_the_minimum(autoscaler, bounds, decision):
            bounds, desired = _with_minimum(autoscaler, bounds, desired), BASELINE
        bounds = _keda_settings(autoscaler, bounds, desired, saves_baseline=saves_baseline)
        step = _step_under_keda(item, baseline, autoscaler, bounds, desired)
    if bounds.paused_at is None and not autoscaler.paused_by:
        bounds = with_maximum(autoscaler, bounds, usual_bounds, decision.maximum)
    return Move(step, Step(autoscaler, bounds, usual_bounds))


def _only_lowers_the_minimum(keda: KubeObject, usual: Values, decision: Decision) -> bool:
    """Such a percentage is no reason to end KEDA's idling."""
    relative, minimum = decision.relative, keda.count(usual)
    if not (relative and keda.idles) or relative.floor or usual.paused_at is not None:
        return False
    return relative.resolve(minimum) < minimum


def _step_alone(item: KubeObject, decision: Decision) -> Step:
    desired, saves_baseline, baseline = decision.desired, decision.saves_baseline, _baseline_alone(item, decision)
    if desired is None:
        return Step(item, in_order(item, baseline) if hold_of(item) else item.values, baseline)
    usual = item.count(baseline)
    count = desired.resolve(usual)
    if item.is_switch:
        # One that someone else suspended stays so. Where no baseline is saved, the field's owner tells who did.
        may_resume = item.was_stopped_by_us and not (saves_baseline or hold_of(item))
        count = min(count, 1 if may_resume else usual)
    elif desired.is_floor and _is_raised_above(item, count):
        return _leave_count(item, baseline)  # an autoscaler raised it, and a floor lowers nothing
    return Step(item, baseline if count == usual else item.with_count(count, baseline), baseline)


def _baseline_alone(item: KubeObject, decision: Decision) -> Values:
    """A raise above a percentage floor is the baseline only afterwards, or it would be multiplied at once."""
    relative, baseline = decision.relative, baseline_of(item)
    if relative and relative.is_floor and relative.resolve(item.count(baseline)) <= item.count(item.values):
        return baseline
    return _baseline_under(item, None if relative else decision.desired, autoscaled=False)


def _baseline_under(item: KubeObject, desired: DesiredCount | None, *, autoscaled: bool) -> Values:
    """Under a floor, whether the one that it was held for or the one that comes, a raised count is the new baseline."""
    baseline, hold = baseline_of(item), hold_of(item)
    if hold is None or item.scales or item.is_switch:
        return baseline
    floors = [item.count(last_written(item))] if hold.is_floor else []
    floors += [desired.resolve(item.count(baseline))] if desired and desired.is_floor else []
    if not any(_is_raised_above(item, floor) for floor in floors):
        return baseline
    writers = outside_writers(item)
    by_autoscaler = any(writer.is_autoscaler for writer in writers) if writers else autoscaled
    return baseline if by_autoscaler else item.values


def _is_raised_above(item: KubeObject, count: int) -> bool:
    return item.count(item.values) > count and item.values != last_written(item)


def _with_minimum(autoscaler: KubeObject, bounds: Values, desired: DesiredCount | None) -> Values:
    usual = autoscaler.count(bounds)
    minimum = desired.resolve(usual) if desired and desired.floor else usual
    if autoscaler.idle_count:  # KEDA refuses a ScaledObject whose minimum is not above it
        minimum = max(minimum, min(autoscaler.idle_count + 1, usual))
    return bounds if minimum == usual else in_order(autoscaler, bounds._replace(replicas=minimum))


def _step_under_hpa(
    item: KubeObject, baseline: Values, hpa: KubeObject, bounds: Values, desired: DesiredCount | None
) -> Step:
    if desired == ZERO:
        return Step(item, Values(0), baseline)  # an HPA cannot go to 0, but leaves a workload at 0 alone
    if desired is None or desired == BASELINE:
        return _return_to(baseline, item, hpa, desired)
    if item.values.replicas != 0:
        return _leave_count(item, baseline)
    return Step(item, Values(_starting_count(item, baseline, hpa.count(bounds), desired)), baseline)


def _keda_settings(keda: KubeObject, usual: Values, desired: DesiredCount | None, *, saves_baseline: bool) -> Values:
    if desired == ZERO:
        return usual._replace(paused_at=0)
    if not (desired and desired.floor):
        return usual
    if usual.paused_at == 0 and keda.was_stopped_by_us and not (saves_baseline or hold_of(keda)):
        usual = usual._replace(paused_at=None)
    if usual.paused_at is not None:
        return usual  # its owner's pause overrules any minimum
    # While its triggers are quiet, KEDA takes a workload that may idle to 0, whatever its minimum.
    return _with_minimum(keda, usual._replace(forced=1) if keda.idles else usual, desired)


def _step_under_keda(
    item: KubeObject, baseline: Values, keda: KubeObject, wanted: Values, desired: DesiredCount | None
) -> Step:
    """The workload is held and started here too: the ScaledObject may be deleted, and its triggers may be failing."""
    is_held, minimum = hold_of(item) is not None, keda.count(wanted)
    if item.count(baseline) == 0:
        baseline = _resting_count(item, baseline, keda)
    if desired == ZERO:
        return Step(item, Values(0), baseline)
    if wanted.paused_at is not None:
        return _hand_over(item, Values(wanted.paused_at) if is_held else item.values)
    if desired is None or desired == BASELINE:
        if item.values.replicas == 0 and not (keda.paused_by or keda.idles) and item.count(baseline) < minimum:
            baseline = Values(minimum)
        return _return_to(baseline, item, keda, BASELINE)
    if item.values.replicas != 0:
        return _leave_count(item, baseline) if is_held else _hand_over(item, item.values)
    if keda.idles and keda.values == wanted and not is_held:
        raise ValueError(
            f"{keda} keeps it at 0 although it is forced to be active; that needs KEDA 2.18 or later, "
            "so upgrade KEDA or remove idleReplicaCount"
        )
    start = Values(_starting_count(item, baseline, minimum, desired))
    # KEDA takes workloads to 0 and back itself, so a 0 that kubetide did not cause is nothing to return to.
    return Step(item, start, baseline) if is_held and not keda.idles else _hand_over(item, start)


def _resting_count(item: KubeObject, baseline: Values, keda: KubeObject) -> Values:
    """For a workload that is at 0 with no count saved: the least at which KEDA would have it, but for our pause."""
    usual = baseline_of(keda)
    if usual.paused_at is not None:
        return baseline
    if keda.paused_by:  # KEDA will never start it, so what our pause stopped has to get a replica
        was_stopped_by_us = hold_of(keda) is not None and keda.values.paused_at == 0 and hold_of(item) is None
        return Values(max(keda.count(usual), 1)) if was_stopped_by_us else baseline
    return baseline if keda.idles else Values(keda.count(usual))


def _starting_count(item: KubeObject, baseline: Values, minimum: int, desired: DesiredCount) -> int:
    return DesiredCount(minimum, desired.or_baseline).resolve(item.count(baseline))


def _return_to(baseline: Values, item: KubeObject, autoscaler: KubeObject, desired: DesiredCount | None) -> Step:
    moved_by_autoscaler = item.values.replicas != 0 and item.values != last_written(item)
    # The load may need every replica that we started, and an autoscaler with metrics is the one that knows.
    may_be_needed = autoscaler.reads_metrics and item.count(item.values) > item.count(baseline)
    if (moved_by_autoscaler or may_be_needed) and baseline.replicas != 0:
        return _hand_over(item, item.values)
    return Step(item, baseline if desired or hold_of(item) else item.values, baseline)


def _leave_count(item: KubeObject, baseline: Values) -> Step:
    return Step(item, item.values, baseline, last_written(item))


def _hand_over(item: KubeObject, count: Values) -> Step:
    """The count is the autoscaler's again, so any hold on the workload ends here."""
    return Step(item, count, count)
