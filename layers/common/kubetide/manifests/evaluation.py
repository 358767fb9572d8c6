"""What a schedule manifest asks for at a time and over days, with no cluster involved."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Literal, Self

from pydantic import Field

from kubetide.manifests.dependencies import graphs_of
from kubetide.manifests.kinds import is_taint_schedule
from kubetide.manifests.read_schedule import check_schedule, read_schedule
from kubetide.model.base import Model
from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, error, errors_in
from kubetide.model.limits import MAX_PREVIEW_DAYS
from kubetide.model.times import Instant, in_utc
from kubetide.policy.leads import Needs, with_needs
from kubetide.policy.schedule import TAINTED, Schedule, TaintingSchedule
from kubetide.policy.timetable import Timetable, Verdict

# These keep a reply inside what Lambda can return.
MAX_CHANGES = 20_000
_MAX_NAME_BYTES = 3_000_000


class Change(Model):
    """A schedule's desired count from a time on."""

    at: Instant
    desired_replicas: int | Literal["baseline", "keep"]
    at_least: int | None = Field(description='A floor under "baseline".')
    active_windows: list[str]
    taints: list[str] | None = Field(
        default=None,
        exclude_if=lambda taints: taints is None,
        description="Of a TaintSchedule: those that it wants. Its desiredReplicas is then 1, and otherwise 0.",
    )

    @classmethod
    def of(cls, at: datetime, verdict: Verdict, schedule: Schedule, **more: Any) -> Self:
        desired = verdict.desired
        if isinstance(schedule, TaintingSchedule):
            more["taints"] = list(map(str, schedule.taints)) if desired == TAINTED else []
        return cls(
            at=at,
            desired_replicas="keep" if desired is None else "baseline" if desired.or_baseline else desired.floor,
            at_least=desired.floor if desired and desired.or_baseline and desired.floor else None,
            active_windows=[window.name for window in verdict.windows],
            **more,
        )


class Evaluation(Change):
    next_change: Instant | None = Field(description="Null if the desired count stays for four years.")
    findings: list[Finding]


class Preview(Model):
    changes: list[Change] = Field(description="The desired count at the start, then each time that it changes.")
    findings: list[Finding]


def evaluate_schedule(manifest: object, at: datetime) -> Evaluation:
    """What the schedule asks for at `at`, which is local to the schedule if it is naive."""
    return evaluate(*valid_schedule(manifest), at)


def evaluate(schedule: Schedule, findings: list[Finding], at: datetime) -> Evaluation:
    timetable = running_timetable(schedule)
    at = in_utc(at, timetable.zone)
    return Evaluation.of(at, timetable.verdict(at), schedule, next_change=timetable.next_change(at), findings=findings)


def preview_schedule(manifest: object, start: datetime, days: int = 7, others: Sequence[object] = ()) -> Preview:
    """The desired counts over `days` local days from `start`, which is local to the schedule if it is naive.

    `others` are schedules that may depend on it.
    """
    schedule, findings = valid_schedule(manifest)
    timetable, rest = running_timetable(schedule), list(map(read_schedule, others))
    if errors := [_among_others(index, each) for index, other in enumerate(rest) for each in other.errors]:
        raise InvalidError.of(errors)
    first, end = local_days(timetable, start, days)
    graphs = list(graphs_of([*rest, schedule], {})) if rest else []
    changes = timeline(timetable, first, end, Needs(graphs).of(schedule, first, end))
    if isinstance(schedule, TaintingSchedule) and len(changes) * len(str(schedule.taints)) > 2 * _MAX_NAME_BYTES:
        raise InvalidError("its taints change too often to list over so many days; ask for fewer days")
    return Preview(changes=[Change.of(*change, schedule) for change in changes], findings=findings)


def local_days(timetable: Timetable, start: datetime, days: int) -> tuple[datetime, datetime]:
    if not 1 <= days <= MAX_PREVIEW_DAYS:
        raise InvalidError.of([error("out_of_bounds", f"must be from 1 to {MAX_PREVIEW_DAYS}, not {days}", "days")])
    start = in_utc(start, timetable.zone)
    return start, in_utc(start.astimezone(timetable.zone) + timedelta(days=days))


def timeline(timetable: Timetable, start: datetime, end: datetime, needed: int = 0) -> list[tuple[datetime, Verdict]]:
    """`needed` has the minutes from `start` in which dependents need the schedule."""
    own = timetable.changes(start, end)
    changes = list(islice(with_needs(own, needed, start, end) if needed else own, MAX_CHANGES + 1))
    name_bytes = sum(len(ascii(window.name)) * 2 for _, verdict in changes for window in verdict.windows)
    if len(changes) > MAX_CHANGES or name_bytes > _MAX_NAME_BYTES:
        raise InvalidError("the desired count changes too often to list over so many days; ask for fewer days")
    return changes


def _among_others(index: int, finding: Finding) -> Finding:
    return finding.model_copy(update={"fields": [f"others[{index}].{field}" for field in finding.fields]})


def valid_schedule(manifest: object) -> tuple[Schedule, list[Finding]]:
    schedule: Schedule
    if is_taint_schedule(manifest):
        from kubetide.manifests.taint_schedule import check_taint_schedule

        schedule, findings = check_taint_schedule(manifest)
    else:
        schedule, findings = check_schedule(manifest)
    if errors_in(findings):
        raise InvalidError.of(findings)
    return schedule, findings


def running_timetable(schedule: Schedule) -> Timetable:
    """The timetable as it takes effect: a suspended schedule asks for nothing."""
    assert schedule.timetable is not None
    return Timetable(schedule.timetable.zone, (), None) if schedule.suspended else schedule.timetable
