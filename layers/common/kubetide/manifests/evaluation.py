"""What a schedule manifest asks for at a time and over days, with no cluster involved."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date, datetime, timedelta
from itertools import islice
from typing import Annotated, Any, Self, TypeAlias

from pydantic import Field

from kubetide.cron.days import CalendarDays
from kubetide.manifests.calendar import read_calendar, with_calendars
from kubetide.manifests.dependencies import graphs_of
from kubetide.manifests.kinds import is_taint_schedule
from kubetide.manifests.read_schedule import check_schedule, read_schedule
from kubetide.model.base import Model
from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, error, errors_in, under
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
    desired_replicas: int | str = Field(description='A number, a percentage, "baseline" or "keep".')
    at_least: int | str | None = Field(description='A floor under "baseline" or a percentage.')
    autoscaler_max: int | None = Field(default=None, exclude_if=lambda maximum: maximum is None)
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
        count, *floors = desired.terms if desired else ["keep"]
        return cls(
            at=at,
            desired_replicas=floors[0] if floors[1:] else count,  # a percentage above the baseline stands for both
            at_least=floors[-1] if floors else None,
            autoscaler_max=desired.autoscaler_max if desired else None,
            active_windows=[window.name for window in verdict.windows],
            **more,
        )


class Holiday(Model):
    date: str
    name: str = Field(description="With its Calendar's in brackets.")


def holidays_among(name_of: Callable[[date], str], first: date, end: date) -> list[Holiday]:
    days = map(date.fromordinal, range(first.toordinal(), end.toordinal()))
    return [Holiday(date=day.isoformat(), name=name) for day in days if (name := name_of(day))]


def holidays_of(timetable: Timetable, start: datetime, end: datetime) -> list[Holiday]:
    first, last = (each.astimezone(timetable.zone).date() for each in (start, end - timedelta(minutes=1)))
    return holidays_among(timetable.holiday_on, first, last + timedelta(days=1))


_Holidays: TypeAlias = Annotated[
    list[Holiday],
    Field(default_factory=list, exclude_if=lambda each: not each, description="The days in its Calendars."),
]


class Evaluation(Change):
    holidays: _Holidays
    next_change: Instant | None = Field(description="Null if the desired count stays for four years.")
    findings: list[Finding]


class Preview(Model):
    changes: list[Change] = Field(description="The desired count at the start, then each time that it changes.")
    holidays: _Holidays
    findings: list[Finding]


Calendars: TypeAlias = Callable[[Collection[str]], Mapping[str, CalendarDays]]


def given_calendars(manifests: Sequence[object], stored: Callable[[], Mapping[str, CalendarDays]] = dict) -> Calendars:
    """The stored ones are read only if a name is not among those given."""
    given = {}
    for index, manifest in enumerate(manifests):
        try:
            calendar = read_calendar(manifest)
        except InvalidError as failure:
            raise InvalidError.of(under(f"calendars[{index}].", failure.findings)) from None
        given[calendar.name] = calendar
    return lambda names: given if given.keys() >= set(names) else {**stored(), **given}


def evaluate_schedule(manifest: object, at: datetime, calendars: Calendars = lambda _: {}) -> Evaluation:
    """What the schedule asks for at `at`, which is local to the schedule if it is naive."""
    return evaluate(*valid_schedule(manifest, calendars), at)


def evaluate(schedule: Schedule, findings: list[Finding], at: datetime) -> Evaluation:
    timetable = running_timetable(schedule)
    at = in_utc(at, timetable.zone)
    more = {"next_change": timetable.next_change(at), "holidays": holidays_of(timetable, at, at + timedelta(minutes=1))}
    return Evaluation.of(at, timetable.verdict(at), schedule, findings=findings, **more)


def preview_schedule(
    manifest: object, start: datetime, days: int = 7, others: Sequence[object] = (), calendars: Calendars = lambda _: {}
) -> Preview:
    """The desired counts over `days` local days from `start`, which is local to the schedule if it is naive.

    `others` are schedules that may depend on it.
    """
    schedule, findings = valid_schedule(manifest, calendars)
    timetable, rest = running_timetable(schedule), [_with_days(read_schedule(each), calendars) for each in others]
    if errors := [each for index, other in enumerate(rest) for each in under(f"others[{index}].", other.errors)]:
        raise InvalidError.of(errors)
    first, end = local_days(timetable, start, days)
    graphs = list(graphs_of([*rest, schedule], {})) if rest else []
    changes = timeline(timetable, first, end, Needs(graphs).of(schedule, first, end))
    if isinstance(schedule, TaintingSchedule) and len(changes) * len(str(schedule.taints)) > 2 * _MAX_NAME_BYTES:
        raise InvalidError("its taints change too often to list over so many days; ask for fewer days")
    return Preview(
        changes=[Change.of(*change, schedule) for change in changes],
        holidays=holidays_of(timetable, first, end),
        findings=findings,
    )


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


def _with_days(schedule: Schedule, calendars: Calendars) -> Schedule:
    return with_calendars(schedule, calendars(schedule.calendars), "in `calendars`")


def valid_schedule(manifest: object, calendars: Calendars = lambda _: {}) -> tuple[Schedule, list[Finding]]:
    schedule: Schedule
    if is_taint_schedule(manifest):
        from kubetide.manifests.taint_schedule import check_taint_schedule

        schedule, findings = check_taint_schedule(manifest)
    else:
        schedule, findings = check_schedule(manifest)
    if errors_in(findings):
        raise InvalidError.of(findings)
    if (schedule := _with_days(schedule, calendars)).errors:
        raise InvalidError.of(schedule.errors)
    return schedule, findings


def running_timetable(schedule: Schedule) -> Timetable:
    """The timetable as it takes effect: a suspended schedule asks for nothing."""
    assert schedule.timetable is not None
    return Timetable(schedule.timetable.zone, (), None) if schedule.suspended else schedule.timetable
