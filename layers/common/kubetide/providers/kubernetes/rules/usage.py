"""How many pods a workload would have without kubetide."""

from collections.abc import Sequence

from kubetide.manifests.target_kinds import HPA, KNATIVE_SERVICE
from kubetide.policy.observed import Observed
from kubetide.policy.usage import Unit, Usage
from kubetide.providers.kubernetes.rules.baselines import baseline_of, last_written
from kubetide.providers.kubernetes.rules.objects import KubeObject


def usage_of(target: Observed, item: KubeObject, autoscalers: Sequence[KubeObject]) -> Usage | None:
    """None for a kind with no lasting pods, such as a CronJob. Raises ValueError if a baseline is lost."""
    size = autoscalers[0].pod_size if item.kind == KNATIVE_SERVICE and autoscalers else item.pod_size
    if size is None or item.scales:
        return None
    shards = item.shards if type(item.shards) is int and item.shards > 0 else 1
    raised_maximums = (
        usual for each in autoscalers if (usual := baseline_of(each).maximum) and usual < (each.values.maximum or 0)
    )
    return Usage(
        baseline=sum(_least(item, each) for each in autoscalers) if autoscalers else item.count(baseline_of(item)),
        asked=target.goal.replicas,
        running=max(target.running.pods, target.running.ready or 0),
        units=(Unit(shards, size),),
        raised_to=sum(each.count(last_written(each)) for each in autoscalers or [item]),
        usual_maximum=next(raised_maximums, None),
    )


def _least(item: KubeObject, autoscaler: KubeObject) -> int:
    """The lowest count at which its owner's settings would have it."""
    usual = baseline_of(autoscaler)
    if autoscaler.paused_by or (autoscaler.kind == HPA and not item.count(baseline_of(item))):
        return item.count(baseline_of(item))
    if usual.paused_at is not None:
        return usual.paused_at
    return autoscaler.idle_count if type(autoscaler.idle_count) is int else autoscaler.count(usual)
