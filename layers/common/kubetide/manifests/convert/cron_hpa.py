"""Alibaba Cloud's CronHorizontalPodAutoscaler."""

import re
from collections.abc import Mapping
from datetime import date, timedelta

from pydantic import Field

from kubetide.cron.expression import Expression
from kubetide.cron.grammar import parse_expression
from kubetide.cron.spans import MINUTE, MINUTES_A_DAY
from kubetide.manifests.convert.rules import CronHpaJob, ForeignRule, Jobs, WorkloadChoice
from kubetide.manifests.convert.source import Draft, Foreign, ObjectMeta, Options, unconvertible
from kubetide.manifests.convert.timeline import Interval
from kubetide.manifests.convert.week import WHOLE_WEEK, firings, minute_of_week, repeats_weekly
from kubetide.manifests.convert.workloads import AutoscalerSpec, ForeignTargetRef, WorkloadName
from kubetide.manifests.target_kinds import HPA
from kubetide.model.base import JsonObject, Replicas
from kubetide.model.limits import MAX_WINDOWS
from kubetide.model.parsing import parse
from kubetide.model.text import quote
from kubetide.model.times import check_year, in_utc, load_zone, parse_time, whole_minute

_DATE = re.compile(r"@date \d{4}-\d\d-\d\d +\d\d:\d\d:\d\d(\.\d+)?")
_A_LEAP_YEAR = [date(2028, 1, 1) + timedelta(days=day) for day in range(366)]


class _Job(Foreign):
    name: str = ""
    schedule: str
    target_size: Replicas
    run_once: bool = False


class _Spec(Foreign):
    scale_target_ref: ForeignTargetRef
    jobs: list[_Job] = Field(min_length=1, max_length=MAX_WINDOWS)
    exclude_dates: list[str] = Field(default_factory=list, max_length=len(_A_LEAP_YEAR))


class _CronHpa(Foreign):
    metadata: ObjectMeta
    spec: _Spec


def is_cron_hpa(data: JsonObject) -> bool:
    """Other controllers have a kind of this name too, with other fields."""
    version = data.get("apiVersion", "autoscaling.alibabacloud.com/")
    return data.get("kind") == "CronHorizontalPodAutoscaler" and str(version).startswith(
        "autoscaling.alibabacloud.com/"
    )


def read_cron_hpa(
    data: JsonObject, options: Options, objects: Mapping[WorkloadName, JsonObject], draft: Draft
) -> list[ForeignRule]:
    source = parse(_CronHpa, data)
    spec, namespace = source.spec, draft.namespace_of(source.metadata, options.namespace)
    draft.name_unknown_fields(spec, "spec")
    if not options.timezone:
        message = "have no time zone, so UTC is assumed; give the controller's TZ (often Asia/Shanghai) as --timezone"
        draft.to_do(message, "spec.jobs")
    zone = options.timezone or "UTC"
    jobs = [job for index, each in enumerate(spec.jobs) if (job := _job(each, f"spec.jobs[{index}]", zone, draft))]
    if not jobs:
        raise unconvertible(
            'none has a time of its own; write one that runs once as "@date 2027-03-01 09:00:00"', "spec.jobs"
        )
    target = spec.scale_target_ref
    if target.kind == HPA.name:
        if (hpa := objects.get(WorkloadName(namespace, HPA, target.name))) is None:
            message = "a schedule names the workload, so add this HorizontalPodAutoscaler to the input"
            raise unconvertible(message, "spec.scaleTargetRef")
        target = parse(AutoscalerSpec, hpa.get("spec"), under="its HorizontalPodAutoscaler's spec").scale_target_ref
        for job in jobs:
            if not job.replicas:
                draft.differs(
                    "an HPA takes no minimum of 0, but kubetide stops the workload", f"{job.field}.targetSize"
                )
    timing = Jobs(zone, jobs, *_days_off(spec.exclude_dates, draft))
    timing = timing._replace(jobs=[job for job in jobs if _ever_runs(job, timing, draft)])
    if not timing.jobs:
        raise unconvertible("leaves no day on which a job runs; remove the object or a pattern", "spec.excludeDates")
    return [
        ForeignRule(draft, namespace, f"{namespace}.{source.metadata.name}", [WorkloadChoice.named_by(target)], timing)
    ]


def _job(job: _Job, field: str, zone: str, draft: Draft) -> CronHpaJob | None:
    draft.name_unknown_fields(job, field)
    text = job.schedule.strip()
    try:
        if text.startswith("@date "):
            at = in_utc(check_year(parse_time(text.removeprefix("@date "))), load_zone(zone))
            if not _DATE.fullmatch(text):
                draft.refused('the controller takes only the form "@date 2027-03-01 09:00:00"', f"{field}.schedule")
            return CronHpaJob(
                field, job.target_size, Interval(whole_minute(at), whole_minute(at) + MINUTE), text, at.second
            )
        second, cron = _without_seconds(text)
    except ValueError as problem:
        raise unconvertible(str(problem), f"{field}.schedule", code="invalid") from None
    if job.run_once:
        message = (
            'is not carried over, since its time depends on when it was applied; write "@date 2027-03-01 09:00:00"'
        )
        draft.differs(message, f"{field}.runOnce")
        return None
    if not cron.startswith("@"):
        draft.name_refused_cron("the controller", cron, f"{field}.schedule")
    if len(text.split()) == 5:
        message = f"starts with the seconds, so the controller and the schedule read it as {quote(cron)}"
        draft.to_do(f'{message}; if you meant ordinary cron, put "0 " in front', f"{field}.schedule")
    return CronHpaJob(field, job.target_size, parse_expression(cron), cron, second)


def _ever_runs(job: CronHpaJob, jobs: Jobs, draft: Draft) -> bool:
    if isinstance(job.when, Interval):
        wall = job.when.start.astimezone(load_zone(jobs.zone))
        runs = not jobs.weekdays_off >> minute_of_week(wall) & 1 and f"{wall:%m-%d}" not in jobs.dates_off
    else:
        runs = bool((firings(job.when) if repeats_weekly(job.when) else WHOLE_WEEK) & ~jobs.weekdays_off)
    if not runs:
        draft.to_do("never runs, because of excludeDates", job.field)
    return runs


def _without_seconds(text: str) -> tuple[int, str]:
    """The last second of a minute in which it fires, and the rest as five fields. The weekday may be left out."""
    if text.startswith("@"):
        parse_expression(text)
        return 0, text
    fields = text.split()
    form = 'write second minute hour day month weekday, such as "0 30 8 * * 1-5"'
    if len(fields) not in (5, 6):
        raise ValueError(f"{quote(text)} has {len(fields)} fields; {form}")
    try:
        second = parse_expression(f"{fields[0]} 0 * * *").minutes.bit_length() - 1
    except ValueError:
        raise ValueError(f"the second {quote(fields[0])} must be 0-59; {form}") from None
    cron = " ".join([*fields, "*"][1:6])
    try:
        parse_expression(cron)
    except ValueError as problem:
        raise ValueError(f"after the seconds, {problem}; {form}") from None
    return second, cron


def _days_off(patterns: list[str], draft: Draft) -> tuple[int, list[str]]:
    """The weekdays, as minutes of the week, and the days of every year."""
    weekdays, dates = 0, set[str]()
    for index, text in enumerate(patterns):
        days = _whole_days(text)
        if days:
            draft.name_refused_cron("the controller", _without_seconds(text.strip())[1], f"spec.excludeDates[{index}]")
        if days and repeats_weekly(days):
            weekdays |= firings(days)
        elif days and len(days.weekdays) == 7 and days.needs_both_days:
            dates.update(f"{day:%m-%d}" for day in _A_LEAP_YEAR if days.minutes_on(day))
        else:
            message = 'is not carried over; write whole days by date or by weekday, as "* * * 15 11 *" or "* * * * * 5"'
            draft.differs(message, f"spec.excludeDates[{index}]")
    return weekdays, sorted(dates)


def _whole_days(text: str) -> Expression | None:
    try:
        days = parse_expression(_without_seconds(text.strip())[1])
    except ValueError:
        return None
    return days if days.minutes.bit_count() == MINUTES_A_DAY else None
