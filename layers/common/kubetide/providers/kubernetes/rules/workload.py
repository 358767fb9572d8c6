"""The provider's target: a workload with its autoscalers, or a held autoscaler whose workload is gone.

The routed Revisions of a Knative Service stand in the place of its autoscalers.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from kubetide.manifests.target_kinds import HPA, KNATIVE_SERVICE, SCALED_OBJECT
from kubetide.policy.observed import Goal, Observed, Running, Summary
from kubetide.policy.usage import Usage
from kubetide.providers.kubernetes.rules.baselines import baseline_of
from kubetide.providers.kubernetes.rules.holds import holder_of
from kubetide.providers.kubernetes.rules.objects import HOLD_COPY, NOTE, STOPPED, KubeObject, Values, is_started_by_hand
from kubetide.providers.kubernetes.rules.usage import usage_of


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload(Observed):
    item: KubeObject
    autoscalers: Sequence[KubeObject]
    namespace_annotations: Mapping[str, str]

    @classmethod
    def of(
        cls,
        item: KubeObject,
        autoscalers: Sequence[KubeObject],
        namespace_annotations: Mapping[str, str],
        unread: str | None = None,
        namespace_labels: Mapping[str, str] | None = None,
    ) -> Self:
        objects, scaler = (item, *autoscalers), next(iter(autoscalers), None)
        if item.kind == KNATIVE_SERVICE:
            counts = [each.count(each.values) for each in autoscalers]
            is_put_to_sleep = not any(counts) and any(map(holder_of, autoscalers))
            count, goal = max(counts, default=None), Goal(sum(counts), may_idle=not is_put_to_sleep)
            running = _of_revisions(item, autoscalers)
        else:
            count = None if item.values.replicas is None and not item.is_switch else item.count(item.values)
            goal, running = goal_of(item, item.values, scaler, scaler.values if scaler else None), item.running
        return cls(
            key=item.key,
            count=count,
            goal=goal,
            running=running,
            uid=item.uid,
            touched_at=max(each.touched_at for each in objects),
            served_by=item.rule.operator or (scaler.rule.operator if scaler else None),
            operates=item.operates,
            holders={each.key: holder_of(each) for each in objects},
            labels=item.labels,
            annotations=(namespace_annotations, *map(_owners_annotations, objects)),
            has_controller=item.has_controller,
            problem=_problem(item, autoscalers),
            paused=next((_describe_pause(each) for each in autoscalers if each.paused_by), None),
            unread=unread,
            namespace_labels=namespace_labels,
            item=item,
            autoscalers=autoscalers,
            namespace_annotations=namespace_annotations,
        )

    def baseline(self) -> int:
        """Under an autoscaler, that is its minimum."""
        item = self.autoscalers[-1] if self.autoscalers else self.item
        return item.count(baseline_of(item))

    def usage(self) -> Usage | None:
        return usage_of(self, self.item, self.autoscalers)

    def summary(self) -> Summary:
        count = self.item.count(self.item.values) if self.count is None else self.count
        # Of a running workload it is the autoscaler's minimum that comes back, and of a stopped one its own count.
        objects = (*self.autoscalers, self.item) if count else (self.item, *self.autoscalers)
        held, baseline, maximum = next((each for each in objects if self.holders[each.key]), None), None, None
        with suppress(ValueError):
            baseline = held.count(baseline_of(held)) if held else None
            maximum = baseline_of(self.autoscalers[-1]).maximum if self.autoscalers else None
        return Summary(
            replicas=count,
            holder=self.holders[held.key] if held else None,
            baseline=baseline,
            autoscaler=", ".join(map(str, self.autoscalers)) or None,
            starts_from_zero=any(each.kind != HPA for each in self.autoscalers),
            minimum=max((each.count(each.values) for each in self.autoscalers), default=None),
            maximum=maximum,
            idles=any(each.idles for each in self.autoscalers),
        )


def goal_of(item: KubeObject, values: Values, scaler: KubeObject | None, bounds: Values | None) -> Goal:
    """The count at which a workload with these values, under an autoscaler with these bounds, comes to rest."""
    count = 0 if is_started_by_hand(item, values) else item.count(values)
    if scaler is None or bounds is None or scaler.paused_by:
        return Goal(count)
    if bounds.paused_at is not None:
        return Goal(bounds.paused_at or count)
    may_idle = scaler.kind == SCALED_OBJECT
    stays_at_zero = not count and (not may_idle or (scaler.idles and not bounds.forced))
    return Goal(0 if stays_at_zero else max(count, scaler.count(bounds)), may_idle)


def _of_revisions(service: KubeObject, revisions: Sequence[KubeObject]) -> Running:
    """Spare pods of one Revision make up for none that another lacks."""
    parts, least = [each.running for each in (service, *revisions)], [each.count(each.values) for each in revisions]
    pods = [each.running.pods for each in revisions]
    is_short = any(has < needs for has, needs in zip(pods, least, strict=True))
    hint = "Knative has not met min-scale yet; only 1.21 and later act on a change of it" if is_short else None
    return Running(
        ready=sum(map(min, pods, least)) if any(least) else sum(pods),
        pods=sum(pods),
        is_current=service.running.is_current,
        refusal=next((each.refusal for each in parts if each.refusal), None),
        cause=next((each.cause for each in parts if each.cause), hint),
    )


def _owners_annotations(item: KubeObject) -> dict[str, str]:
    return {key: text for key, text in item.annotations.items() if key not in (NOTE, HOLD_COPY, STOPPED)}


def _problem(item: KubeObject, autoscalers: Sequence[KubeObject]) -> str | None:
    if invalid := next((each for each in (item, *autoscalers) if each.problem), None):
        return f"{invalid} cannot be read: {invalid.problem}"
    if len(autoscalers) > 1 and item.kind != KNATIVE_SERVICE:
        return f"both {' and '.join(map(str, autoscalers))} scale it; remove all but one"
    return None


def _describe_pause(autoscaler: KubeObject) -> str:
    fix = "remove that annotation to let kubetide scale it"
    return f"its owner has paused {autoscaler} with {autoscaler.paused_by}; {fix}"
