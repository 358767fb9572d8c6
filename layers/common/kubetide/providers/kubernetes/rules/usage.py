"""How many pods a workload would have without kubetide."""

from collections.abc import Callable, Sequence

from kubetide.manifests.target_kinds import HPA, KNATIVE_SERVICE
from kubetide.policy.observed import Observed
from kubetide.policy.usage import Unit, Usage
from kubetide.providers.kubernetes.rules.baselines import baseline_of, last_written
from kubetide.providers.kubernetes.rules.objects import KubeObject, Values, is_started_by_hand


def usage_of(target: Observed, item: KubeObject, autoscalers: Sequence[KubeObject]) -> Usage | None:
    """None for a kind with no lasting pods, such as a CronJob. Raises ValueError if a baseline is lost."""

    def least(values_of: Callable[[KubeObject], Values]) -> list[int]:
        own = values_of(item)
        alone = 0 if is_started_by_hand(item, own) else item.count(own)
        return [least_under(each, values_of(each), alone) for each in autoscalers] or [alone]

    if item.pod_size is None or item.scales:
        return None
    baselines, units = least(baseline_of), [Unit(item.pods_a_replica, item.pod_size)]
    if item.kind == KNATIVE_SERVICE and autoscalers:  # each Revision has a size of its own
        weights = baselines if any(baselines) else [1] * len(baselines)
        sizes = zip(weights, (each.pod_size or item.pod_size for each in autoscalers), strict=True)
        units = [Unit(weight / sum(weights), size) for weight, size in sizes if weight]
    raised_maximums = (
        usual for each in autoscalers if (usual := baseline_of(each).maximum) and usual < (each.values.maximum or 0)
    )
    return Usage(
        baseline=sum(baselines),
        asked=target.goal.replicas,
        running=max(target.running.pods, target.running.ready or 0),
        units=units,
        raised_to=sum(least(last_written)),
        usual_maximum=next(raised_maximums, None),
    )


def least_under(autoscaler: KubeObject, bounds: Values, count: int) -> int:
    """Where a workload with that count comes to rest under these bounds, when it has no load."""
    if autoscaler.paused_by or (autoscaler.kind == HPA and not count):
        return count
    if bounds.paused_at is not None:
        return bounds.paused_at
    idles = type(autoscaler.idle_count) is int and not bounds.forced
    return (autoscaler.idle_count or 0) if idles else autoscaler.count(bounds)
