"""kube-green's SleepInfo."""

import re
from collections import defaultdict
from typing import Annotated

from pydantic import BeforeValidator, Field

from kubetide.cron.grammar import parse_expression
from kubetide.manifests.convert.rules import ForeignRule, Label, Sleep, WorkloadChoice, can_all_hold
from kubetide.manifests.convert.source import Draft, Foreign, ObjectMeta, Options, unconvertible
from kubetide.manifests.convert.week import firings
from kubetide.manifests.convert.workloads import RESOURCES
from kubetide.manifests.target_kinds import AUTOSCALER_VERSIONS, BUILT_IN_VERSIONS, CRON_JOB, DEPLOYMENT, STATEFUL_SET
from kubetide.model.base import JsonObject
from kubetide.model.names import LabelKey, LabelValue, is_subdomain
from kubetide.model.parsing import parse
from kubetide.model.text import quote
from kubetide.model.times import ZoneName
from kubetide.policy.targets import Kind

_VERSIONS = {Kind.of(version, kind): version for version, kind in RESOURCES.values()} | BUILT_IN_VERSIONS
_PATCH_ENTRY = re.compile(r"""\b(op|path|value)["']?: *["']?([^\s"',}]*)""")


class _Filter(Foreign):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    match_labels: dict[LabelKey, LabelValue] = Field(default_factory=dict)


class _PatchTarget(Foreign):
    group: str = ""
    kind: str = ""


class _Patch(Foreign):
    target: _PatchTarget = Field(default_factory=_PatchTarget)
    patch: str = ""


class _SleepInfoSpec(Foreign):
    weekdays: Annotated[str, BeforeValidator(lambda day: str(day) if type(day) is int else day), Field(min_length=1)]
    sleep_at: str
    wake_up_at: str = ""
    time_zone: Annotated[ZoneName, BeforeValidator(lambda zone: "UTC" if zone == "" else zone)] = "UTC"
    include_ref: list[_Filter] = Field(default_factory=list)
    exclude_ref: list[_Filter] = Field(default_factory=list)
    suspend_deployments: bool = True
    suspend_stateful_sets: bool = True
    suspend_cron_jobs: bool = False
    patches: list[_Patch] = Field(default_factory=list)


class _SleepInfo(Foreign):
    metadata: ObjectMeta
    spec: _SleepInfoSpec


def read_sleep_info(data: JsonObject, options: Options, draft: Draft) -> list[ForeignRule]:
    source = parse(_SleepInfo, data)
    spec, namespace = source.spec, draft.namespace_of(source.metadata, options.namespace)
    draft.name_unknown_fields(spec, "spec")
    sleep, counts = _sleep(spec, draft), _counts(spec, draft)
    _check_filters(spec, draft)
    by_count, reasons = defaultdict[int, list[WorkloadChoice]](list), list[str]()
    for kind, count in counts.items():
        if isinstance(selection := _selection(spec, kind), WorkloadChoice):
            by_count[count].append(selection)
        else:
            reasons.append(selection)
    if not counts:
        raise unconvertible("it puts no Deployment, StatefulSet or CronJob to sleep", "spec")
    if not by_count:
        raise unconvertible(reasons[0], "spec.includeRef")
    for reason in reasons:
        draft.to_do(reason, "spec.includeRef")
    name = f"{namespace}.{source.metadata.name}"
    return [
        ForeignRule(draft, namespace, name, taken, sleep._replace(replicas=count)) for count, taken in by_count.items()
    ]


def _sleep(spec: _SleepInfoSpec, draft: Draft) -> Sleep:
    sleep = _cron(spec.sleep_at, spec.weekdays, "spec.sleepAt", draft)
    sleeps = firings(parse_expression(sleep))
    if not spec.wake_up_at:
        return Sleep(spec.time_zone, sleeps, 0)
    wake = _cron(spec.wake_up_at, spec.weekdays, "spec.wakeUpAt", draft)
    if (wakes := firings(parse_expression(wake))) & sleeps:
        why = "in a minute of both, kube-green does whichever it did not do last, and a window cannot follow that"
        raise unconvertible(f"must differ from sleepAt in every minute: {why}", "spec.wakeUpAt", code="invalid")
    return Sleep(spec.time_zone, sleeps, wakes, written={"name": "awake", "start": wake, "end": sleep})


def _cron(time: str, weekdays: str, field: str, draft: Draft) -> str:
    hour, colon, minute = time.strip().partition(":")
    if not colon or ":" in minute:
        raise unconvertible(f"must be hours:minutes, such as 20:00, not {quote(time)}", field, code="invalid")
    minute, hour = (part.removeprefix("0") if len(part) == 2 and part.isdigit() else part for part in (minute, hour))
    text = f"{minute} {hour} * * {weekdays.strip()}"
    try:
        if parse_expression(text).nth_weekday:
            raise ValueError("kube-green takes no # among the weekdays; write them as 1-5 or 0,6")
    except ValueError as problem:
        raise unconvertible(str(problem), field, "spec.weekdays", code="invalid") from None
    draft.name_refused_cron("kube-green", f"{minute} {hour} * * *", field)
    draft.name_refused_cron("kube-green", f"* * * * {weekdays}", "spec.weekdays")
    return text


def _counts(spec: _SleepInfoSpec, draft: Draft) -> dict[Kind, int]:
    """The count at which each kind sleeps. A patch takes the place of kube-green's own for its kind."""
    asked = (spec.suspend_deployments, spec.suspend_stateful_sets, spec.suspend_cron_jobs)
    counts = {kind: 0 for kind, suspended in zip((DEPLOYMENT, STATEFUL_SET, CRON_JOB), asked, strict=True) if suspended}
    for index, patch in enumerate(spec.patches):
        kind = Kind(patch.target.group, patch.target.kind)
        counts.pop(kind, None)
        if (count := _count_set_by(patch.patch, kind)) is not None:
            counts[kind] = count
        else:
            message = "is not carried over: kubetide only sets the replicas of a workload, and suspends CronJobs"
            draft.differs(message, f"spec.patches[{index}]")
    return counts


def _count_set_by(patch: str, kind: Kind) -> int | None:
    if kind not in _VERSIONS or kind in AUTOSCALER_VERSIONS:
        return None
    match sorted(_PATCH_ENTRY.findall(patch)):
        case [("op", "add" | "replace"), ("path", "/spec/suspend"), ("value", "true")] if kind == CRON_JOB:
            return 0
        case [("op", "add" | "replace"), ("path", "/spec/replicas"), ("value", count)]:
            return int(count) if re.fullmatch("[0-9]{1,9}", count) else None
    return None


def _check_filters(spec: _SleepInfoSpec, draft: Draft) -> None:
    for list_name, filters in (("includeRef", spec.include_ref), ("excludeRef", spec.exclude_ref)):
        for index, each in enumerate(filters):
            field = f"spec.{list_name}[{index}]"
            draft.name_unknown_fields(each, field)
            if each.name and not is_subdomain(each.name):
                draft.to_do("matches nothing, since kube-green takes only whole names; use matchLabels", field)
            elif each.name and not (each.kind and "/" in each.api_version):
                draft.differs("has no effect in kube-green without apiVersion and kind, but is honoured here", field)
            elif not (each.name or each.match_labels):
                draft.to_do("has no effect in kube-green without a name or matchLabels, nor here", field)


def _selection(spec: _SleepInfoSpec, kind: Kind) -> WorkloadChoice | str:
    """Or why it takes none. kube-green joins all entries of both lists with AND, and applies a name to its own kind."""
    labels = frozenset(
        Label(key, value, is_wanted)
        for filters, is_wanted in ((spec.include_ref, True), (spec.exclude_ref, False))
        for each in filters
        for key, value in each.match_labels.items()
    )
    names, excluded = _names(spec.include_ref, kind), frozenset(filter(is_subdomain, _names(spec.exclude_ref, kind)))
    none_sleeps = f"so no {kind.name} sleeps"
    if len(names) > 1:
        both = f"{'both' if len(names) == 2 else 'all the'} names at once ({', '.join(map(quote, names[:5]))})"
        return f"kube-green requires {both}, {none_sleeps}; write a SleepInfo for each, or give them one label"
    if not can_all_hold(labels):
        return f"kube-green requires all the labels at once, {none_sleeps}; write a SleepInfo for each value"
    if names and (names[0] in excluded or not is_subdomain(names[0])):
        return f"{quote(names[0])} is excluded too, or is not a name, {none_sleeps}; correct the name"
    if names:
        return WorkloadChoice(_VERSIONS[kind], kind, names[0], labels=labels)
    return WorkloadChoice(_VERSIONS[kind], kind, None, excluded, labels)


def _names(filters: list[_Filter], kind: Kind) -> list[str]:
    def suits(each: _Filter) -> bool:
        has_group = "/" not in each.api_version or each.api_version.startswith(f"{kind.group}/")
        return has_group and each.kind in ("", kind.name)

    return list(dict.fromkeys(each.name for each in filters if each.name and suits(each)))
