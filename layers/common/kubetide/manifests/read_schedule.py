"""From a ScalingSchedule or GeneralPodAutoscaler manifest to the Schedule that the rules work on."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from kubetide.cron.days import Days
from kubetide.cron.grammar import parse_expression
from kubetide.cron.periods import Dates, Matching, Once, Period, Recurring
from kubetide.cron.spans import MINUTE
from kubetide.manifests.general_pod_autoscaler import GPA_KIND, GeneralPodAutoscaler, clusters_named
from kubetide.manifests.metadata import ADOPT_ANNOTATION, OVERLAPS_ANNOTATION
from kubetide.manifests.placed import placement_errors, total_findings
from kubetide.manifests.schedule import (
    ClusterChoice,
    Dependencies,
    Exceptions,
    PeriodSpec,
    ScalingSchedule,
    ScheduleSpec,
    WindowSpec,
)
from kubetide.manifests.schedule_warnings import gpa_warnings, schedule_warnings, zone_warnings
from kubetide.manifests.target import TargetSpec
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
from kubetide.policy.desired import BASELINE, ZERO, DesiredCount, desired_count, highest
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
    is_gpa: bool = False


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
    warnings_of = gpa_warnings if source.is_gpa else schedule_warnings
    warnings = list(warnings_of(source.manifest.spec, schedule, source.window_fields))
    if schedule.placement and schedule.timetable:
        warnings += total_findings(schedule.placement, schedule.timetable)
    return schedule, [*schedule.errors, *_data_loss(source, schedule), *source.warnings, *warnings]


def _data_loss(source: _Source, schedule: Schedule) -> Iterator[Finding]:
    """Not among the schedule's own errors, which would freeze it: what it already holds must still be raised again."""
    assert schedule.timetable
    counts = [each for each in schedule.timetable.desired_counts if each != BASELINE]
    for _, target, kind, field in _kinds_in(source):
        if counts and (reason := NEVER_LOWERED.get(Kind.of(target.api_version or "", kind))):
            if all(each.is_floor for each in counts):
                yield warning("would_lose_data", f"{reason}; what atLeast raises will stay raised", field)
            else:
                yield error("would_lose_data", f"{reason}; remove this target", field)


def _kinds_in(source: _Source) -> Iterator[tuple[int, TargetSpec, str, str]]:
    """Each kind of each target, with the target's index and the kind's field."""
    for index, (target, field) in enumerate(zip(source.manifest.spec.targets, source.target_fields, strict=True)):
        for kind in dict.fromkeys(target.kind_names):
            yield index, target, kind, f"{field}.{target.kind_field(kind)}"


def _source(data: object) -> _Source:
    if isinstance(data, dict) and data.get("kind") == GPA_KIND:
        gpa = parse(GeneralPodAutoscaler, data)
        return _Source(gpa.as_scaling_schedule(), ["spec.scaleTargetRef"], gpa.window_fields(), gpa.warnings(), True)
    manifest = parse(ScalingSchedule, data)
    if errors := [*placement_errors(manifest.spec), *_capacity_errors(manifest.spec)]:
        raise InvalidError.of(errors)
    targets = [f"spec.targets[{index}]" for index in range(len(manifest.spec.targets))]
    windows = [f"spec.windows[{index}]" for index in range(len(manifest.spec.windows))]
    return _Source(manifest, targets, windows, zone_warnings(manifest.spec.timezone))


def _capacity_errors(spec: ScheduleSpec) -> Iterator[Finding]:
    """A group's size is its autoscaler's, so a percentage of it would grow from day to day."""
    if any(target.is_capacity for target in spec.targets):
        timetable, fix = _timetable(spec), "give nodes and databases a schedule of their own, with numbers"
        fields = [*(f"spec.windows[{index}]" for index in range(len(spec.windows))), "spec.otherwise"]
        for field, desired in zip(fields, timetable.desired_counts, strict=False):
            if not desired.is_plain:
                yield error("invalid", f"percentages and autoscalerMax are only for workloads; {fix}", field)


def _schedule(source: _Source) -> Schedule:
    spec, targets, errors = source.manifest.spec, [], []
    for index, target, kind, field in _kinds_in(source):
        if problem := _kind_problem(target, kind):
            errors.append(error("unknown_kind", problem, field))
        else:
            targets.append(_target(target, kind, index))
    timetable = _timetable(spec)
    return Schedule(
        name=source.manifest.metadata.name,
        timetable=timetable,
        only_raises=not any(each.may_lower for each in timetable.desired_counts),
        targets=tuple(targets),
        clusters=tuple(dict.fromkeys(spec.clusters or ())),
        cluster_selector=spec.cluster_selector,
        suspended=spec.suspend,
        adopts=source.manifest.metadata.annotations.get(ADOPT_ANNOTATION) == "true",
        errors=tuple(errors),
        lacks_targets=bool(errors),
        depends_on=tuple(spec.depends_on),
        required_by=tuple(spec.required_by),
        ready_timeout=spec.ready_timeout,
        placement=spec.placement,
        failover_after=spec.failover_after,
        priority=spec.priority,
        may_overlap=source.is_gpa or source.manifest.metadata.annotations.get(OVERLAPS_ANNOTATION) == "true",
        calendars=calendars_named(spec, spec.windows),
    )


def calendars_named(spec: Exceptions, windows: Sequence[PeriodSpec]) -> dict[str, str]:
    """Each with a field that names it."""
    found = {name: f"spec.exceptCalendars[{index}]" for index, name in enumerate(spec.except_calendars)}
    for number, window in enumerate(windows):
        for index, name in enumerate(window.except_calendars):
            found.setdefault(name, f"spec.windows[{number}].exceptCalendars[{index}]")
        if window.calendar:
            found.setdefault(window.calendar, f"spec.windows[{number}].calendar")
    return found


def _kind_problem(target: TargetSpec, kind: str) -> str | None:
    if kind in ("HPA", *(each.name for each in AUTOSCALER_VERSIONS)):
        return f"name the workload that the {kind} scales; kubetide finds its autoscaler"
    if Kind.of(target.api_version or "", kind) == REVISION:
        return "name the Knative Service; kubetide finds the Revisions that get its traffic"
    if target.api_version or kind in _VERSION_OF or target.capacity_kind(kind):
        return None
    kinds = [*_VERSION_OF, *CAPACITY_KINDS]
    fix = did_you_mean(kind, kinds) or "; a custom kind with a scale subresource needs its apiVersion"
    return f"{quote(kind)} is not a built-in kind that can be scaled ({', '.join(kinds)}){fix}"


def _target(spec: TargetSpec, kind: str, index: int) -> Target:
    is_capacity = spec.capacity_kind(kind)
    api_version = CAPACITY if is_capacity else spec.api_version or _VERSION_OF[kind]
    return Target(
        api_version=api_version,
        kind=Kind.of(api_version, kind),
        namespaces=("",) if is_capacity else (spec.namespace,) if spec.namespace else tuple(spec.namespaces) or ("*",),
        excluded_namespaces=tuple(spec.exclude_namespaces),
        name=spec.name,
        selector=spec.selector,
        evicts=spec.evict,
        ignored_namespaces=tuple(spec.ignore_namespaces),
        namespace_selector=spec.namespace_selector,
        excluded_names=tuple(spec.exclude_names),
        excluded_selector=spec.exclude_selector,
        index=index,
    )


def _timetable(spec: ScheduleSpec) -> Timetable:
    def limited(replicas: int | str) -> DesiredCount:
        if (desired := desired_count(replicas)) == BASELINE:
            return desired
        floor = min(max(desired.floor, spec.min_replicas), spec.max_replicas)
        percentages = [each._replace(most=spec.max_replicas) for each in desired.percentages if spec.max_replicas]
        return DesiredCount(floor, False, tuple(percentages))

    def desired_in(window: WindowSpec) -> DesiredCount:
        if window.at_least is None:
            desired = limited(window.desired_replicas or 0)
        else:
            desired = highest([limited(window.at_least), BASELINE])
        has_maximum = window.autoscaler_max and desired != ZERO
        return desired._replace(autoscaler_max=window.autoscaler_max) if has_maximum else desired

    zone = load_zone(spec.timezone)
    windows = (
        Window(
            name=window.name or f"windows[{index}]",
            period=period_of(window, zone, f"spec.windows[{index}]"),
            desired=desired_in(window),
            except_dates=window.excepted_days,
        )
        for index, window in enumerate(spec.windows)
    )
    otherwise = None if spec.otherwise == "keep" else limited(spec.otherwise)
    lead_minutes = math.ceil((spec.lead or timedelta()) / MINUTE)
    return Timetable(zone, tuple(windows), otherwise, spec.excepted_days, lead_minutes)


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
    return Dates(Days.of(window.dates or (), filter(None, [window.calendar])))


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
    readable = [parse_or_none(TargetSpec, written) for written in written_targets[:MAX_TARGETS]]
    kinds = [(index, each, kind) for index, each in enumerate(readable) if each for kind in each.kind_names]
    targets = [_target(each, kind, index) for index, each, kind in kinds if not _kind_problem(each, kind)]
    choice = parse_or_none(ClusterChoice, written_clusters) or ClusterChoice()
    depends, required = (parse_or_none(Dependencies, {key: spec.get(key)}) for key in ("dependsOn", "requiredBy"))
    return Schedule(
        name=name,
        timetable=None,
        targets=tuple(targets),
        clusters=tuple(choice.clusters or ()),
        cluster_selector=choice.cluster_selector,
        errors=tuple(errors),
        lacks_targets=len(targets) < max(len(written_targets), len(kinds), 1) or None in readable,
        depends_on=tuple(depends.depends_on if depends else ()),
        required_by=tuple(required.required_by if required else ()),
    )


def _mapping(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}
