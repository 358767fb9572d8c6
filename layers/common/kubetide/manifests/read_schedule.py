"""From a ScalingSchedule or GeneralPodAutoscaler manifest to the Schedule that the rules work on."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import Any, NamedTuple

from kubetide.cron.grammar import parse_expression
from kubetide.cron.periods import Dates, Matching, Once, Period, Recurring
from kubetide.cron.spans import MINUTE
from kubetide.manifests.general_pod_autoscaler import GPA_KIND, GeneralPodAutoscaler, clusters_named
from kubetide.manifests.metadata import ADOPT_ANNOTATION
from kubetide.manifests.placed import placement_errors, total_findings
from kubetide.manifests.schedule import (
    ClusterChoice,
    Dependencies,
    PeriodSpec,
    ScalingSchedule,
    ScheduleSpec,
    TargetSpec,
)
from kubetide.manifests.schedule_warnings import schedule_warnings, zone_warnings
from kubetide.manifests.target_kinds import (
    AUTOSCALER_VERSIONS,
    BUILT_IN_VERSIONS,
    CAPACITY_KINDS,
    NEVER_LOWERED,
    REVISION,
)
from kubetide.model.base import JsonObject
from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, error, warning
from kubetide.model.limits import MAX_TARGETS
from kubetide.model.parsing import parse, parse_or_none
from kubetide.model.text import did_you_mean, quote
from kubetide.model.times import load_zone
from kubetide.policy.desired import BASELINE, DesiredCount, desired_count
from kubetide.policy.schedule import Schedule
from kubetide.policy.targets import CAPACITY, Kind, Target
from kubetide.policy.timetable import Timetable, Window

_VERSION_OF = {kind.name: version for kind, version in BUILT_IN_VERSIONS.items()}


class _Source(NamedTuple):
    """A manifest as a ScalingSchedule, and where its parts are written."""

    manifest: ScalingSchedule
    target_fields: list[str]
    window_fields: list[str]
    warnings: list[Finding]


def read_schedule(data: object) -> Schedule:
    """Never raises: what is wrong is in `errors`. A target of an unknown kind does not affect the others."""
    try:
        return _schedule(_source(data))
    except InvalidError as failure:
        return salvaged(data, failure.findings)


def check_schedule(data: object) -> tuple[Schedule, list[Finding]]:
    """The schedule, with its errors and the warnings that take longer to find."""
    try:
        source = _source(data)
        schedule = _schedule(source)
    except InvalidError as failure:
        return salvaged(data, failure.findings), failure.findings
    warnings = list(schedule_warnings(source.manifest.spec, schedule, source.window_fields))
    if schedule.placement and schedule.timetable:
        warnings += total_findings(schedule.placement, schedule.timetable)
    return schedule, [*schedule.errors, *_data_loss(source, schedule), *source.warnings, *warnings]


def _data_loss(source: _Source, schedule: Schedule) -> Iterator[Finding]:
    """Not among the schedule's own errors, which would freeze it: what it already holds must still be raised again."""
    assert schedule.timetable
    asked = [*(window.desired for window in schedule.timetable.windows), schedule.timetable.otherwise]
    counts = [each for each in asked if each and each != BASELINE]
    for target, field in zip(source.manifest.spec.targets, source.target_fields, strict=True):
        if counts and (reason := NEVER_LOWERED.get(Kind.of(target.api_version or "", target.kind))):
            if all(each.is_floor for each in counts):
                yield warning("would_lose_data", f"{reason}; what atLeast raises will stay raised", f"{field}.kind")
            else:
                yield error("would_lose_data", f"{reason}; remove this target", f"{field}.kind")


def _source(data: object) -> _Source:
    if isinstance(data, dict) and data.get("kind") == GPA_KIND:
        gpa = parse(GeneralPodAutoscaler, data)
        return _Source(gpa.as_scaling_schedule(), ["spec.scaleTargetRef"], gpa.window_fields(), gpa.warnings())
    manifest = parse(ScalingSchedule, data)
    if errors := list(placement_errors(manifest.spec)):
        raise InvalidError.of(errors)
    targets = [f"spec.targets[{index}]" for index in range(len(manifest.spec.targets))]
    windows = [f"spec.windows[{index}]" for index in range(len(manifest.spec.windows))]
    return _Source(manifest, targets, windows, zone_warnings(manifest.spec.timezone))


def _schedule(source: _Source) -> Schedule:
    spec = source.manifest.spec
    problems = [_kind_problem(target) for target in spec.targets]
    return Schedule(
        name=source.manifest.metadata.name,
        timetable=_timetable(spec),
        targets=tuple(_target(target) for target, problem in zip(spec.targets, problems, strict=True) if not problem),
        clusters=tuple(dict.fromkeys(spec.clusters or ())),
        cluster_selector=spec.cluster_selector,
        suspended=spec.suspend,
        adopts=source.manifest.metadata.annotations.get(ADOPT_ANNOTATION) == "true",
        errors=tuple(
            error("unknown_kind", problem, f"{field}.kind")
            for problem, field in zip(problems, source.target_fields, strict=True)
            if problem
        ),
        lacks_targets=any(problems),
        depends_on=tuple(spec.depends_on),
        required_by=tuple(spec.required_by),
        ready_timeout=spec.ready_timeout,
        placement=spec.placement,
        failover_after=spec.failover_after,
    )


def _kind_problem(target: TargetSpec) -> str | None:
    if target.kind in ("HPA", *(kind.name for kind in AUTOSCALER_VERSIONS)):
        return f"name the workload that the {target.kind} scales; kubetide finds its autoscaler"
    if Kind.of(target.api_version or "", target.kind) == REVISION:
        return "name the Knative Service; kubetide finds the Revisions that get its traffic"
    if target.api_version or target.kind in _VERSION_OF or target.capacity_kind:
        return None
    kinds = [*_VERSION_OF, *CAPACITY_KINDS]
    fix = did_you_mean(target.kind, kinds) or "; a custom kind with a scale subresource needs its apiVersion"
    return f"{quote(target.kind)} is not a built-in kind that can be scaled ({', '.join(kinds)}){fix}"


def _target(spec: TargetSpec) -> Target:
    if kind := spec.capacity_kind:
        return Target(CAPACITY, kind, ("",), (), spec.name, spec.selector, spec.evict, tuple(spec.ignore_namespaces))
    api_version = spec.api_version or _VERSION_OF[spec.kind]
    return Target(
        api_version=api_version,
        kind=Kind.of(api_version, spec.kind),
        namespaces=(spec.namespace,) if spec.namespace else tuple(spec.namespaces),
        excluded_namespaces=tuple(spec.exclude_namespaces),
        name=spec.name,
        selector=spec.selector,
    )


def _timetable(spec: ScheduleSpec) -> Timetable:
    def clamped(desired: DesiredCount) -> DesiredCount:
        return desired._replace(floor=min(max(desired.floor, spec.min_replicas), spec.max_replicas))

    def desired_of(replicas: Any) -> DesiredCount:
        desired = desired_count(replicas)
        return desired if desired.or_baseline else clamped(desired)

    zone = load_zone(spec.timezone)
    windows = (
        Window(
            name=window.name or f"windows[{index}]",
            period=period_of(window, zone, f"spec.windows[{index}]"),
            desired=desired_of(window.desired_replicas)
            if window.at_least is None
            else clamped(DesiredCount(window.at_least, True)),
            except_dates=frozenset(window.except_dates),
        )
        for index, window in enumerate(spec.windows)
    )
    otherwise = None if spec.otherwise == "keep" else desired_of(spec.otherwise)
    lead_minutes = math.ceil((spec.lead or timedelta()) / MINUTE)
    return Timetable(zone, tuple(windows), otherwise, frozenset(spec.except_dates), lead_minutes)


def period_of(window: PeriodSpec, zone: tzinfo, field: str) -> Period:
    if window.schedule:
        return Matching(parse_expression(window.schedule))
    if window.start and window.end:
        return Recurring(parse_expression(window.start), parse_expression(window.end))
    if window.from_ and window.until:
        if _placed(window.until, zone) <= _placed(window.from_, zone):
            fix = "must be later than from; a date alone means the first minute of that day"
            raise InvalidError.of([error("invalid", fix, f"{field}.until")])
        return Once(window.from_, window.until)
    return Dates(frozenset(window.dates or ()))


def _placed(time: datetime, zone: tzinfo) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=zone)


def salvaged(data: object, errors: Sequence[Finding]) -> Schedule:
    """The name, clusters, targets and dependencies of a manifest with errors, as far as each can be read on its own."""
    manifest = _mapping(data)
    metadata, spec = _mapping(manifest.get("metadata")), _mapping(manifest.get("spec"))
    name = metadata["name"] if isinstance(metadata.get("name"), str) else "(unnamed)"
    written_targets = spec["targets"] if isinstance(spec.get("targets"), list) else []
    written_clusters = {key: spec.get(key) for key in ("clusters", "clusterSelector")}
    if manifest.get("kind") == GPA_KIND:
        namespace = metadata["namespace"] if isinstance(metadata.get("namespace"), str) else "default"
        name = f"{namespace}.{name}"
        written_targets = [{**_mapping(spec.get("scaleTargetRef")), "namespace": namespace}]
        texts = {key: text for key, text in _mapping(metadata.get("annotations")).items() if isinstance(text, str)}
        written_clusters = {"clusters": clusters_named(texts) or None}
    readable = (parse_or_none(TargetSpec, written) for written in written_targets[:MAX_TARGETS])
    targets = [_target(target) for target in readable if target and not _kind_problem(target)]
    choice = parse_or_none(ClusterChoice, written_clusters) or ClusterChoice()
    depends, required = (parse_or_none(Dependencies, {key: spec.get(key)}) for key in ("dependsOn", "requiredBy"))
    return Schedule(
        name=name,
        timetable=None,
        targets=tuple(targets),
        clusters=tuple(choice.clusters or ()),
        cluster_selector=choice.cluster_selector,
        errors=tuple(errors),
        lacks_targets=len(targets) < max(len(written_targets), 1),
        depends_on=tuple(depends.depends_on if depends else ()),
        required_by=tuple(required.required_by if required else ()),
    )


def _mapping(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}
