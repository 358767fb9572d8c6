"""What a valid schedule probably does not mean."""

import re
from collections.abc import Iterator, Sequence

from kubetide.cron.periods import Dates, Matching
from kubetide.manifests.schedule import Exceptions, PeriodSpec, ScheduleSpec
from kubetide.model.findings import Finding, warning
from kubetide.model.text import quote
from kubetide.policy.desired import BASELINE, ZERO, DesiredCount, highest
from kubetide.policy.overruled import ANY_CALENDAR, overruled_windows
from kubetide.policy.schedule import Schedule
from kubetide.policy.timetable import Timetable, Window

NO_BASELINE = "no_baseline"
_ONE_MINUTE = "is active for one minute at a time, since a schedule is matched against every minute"
_DAYLIGHT_SAVING_ZONES = {"EST": "America/New_York", "MST": "America/Denver"}


def schedule_warnings(spec: ScheduleSpec, schedule: Schedule, window_fields: Sequence[str]) -> Iterator[Finding]:
    assert schedule.timetable
    timetable = schedule.timetable.with_calendars(dict.fromkeys(schedule.calendars, ANY_CALENDAR))
    windows = timetable.windows
    yield from period_warnings(spec.windows, windows, window_fields)
    field_of = {id(window): field for window, field in zip(windows, window_fields, strict=True)}
    for window, winner in overruled_windows(timetable):
        yield warning("overruled", _overruled_advice(window, winner), field_of[id(window)])
    yield from _exceptions_that_raise(spec, timetable, window_fields)
    has_workloads = not all(target.is_capacity for target in spec.targets)
    if (
        has_workloads
        and spec.otherwise == "keep"
        and (loss := _lost_under_keep({window.desired for window in windows if window.desired.is_plain}))
    ):
        message = f"keep saves no baseline, so {loss}; use otherwise: baseline to get the original count back"
        yield warning(NO_BASELINE, message, "spec.otherwise")
    if spec.priority > 0 and spec.windows and "otherwise" not in spec.model_fields_set:
        fix = "write otherwise: keep to leave those times to the others, or otherwise: baseline if that is meant"
        message = f"outside its windows it asks for baseline, and outranks other schedules then too; {fix}"
        yield warning("outranks_always", message, "spec.priority")
    if spec.suspend:
        yield warning("suspended", "the schedule is suspended, so its workloads stay as they are", "spec.suspend")


def gpa_warnings(spec: ScheduleSpec, schedule: Schedule, range_fields: Sequence[str]) -> Iterator[Finding]:
    """Its ranges have no other form and no exceptions, and overlap in order to step up."""
    assert schedule.timetable
    for written, window, field in zip(spec.windows, schedule.timetable.windows, range_fields, strict=True):
        if written.schedule and _matches_single_minutes(window):
            fix = 'for whole hours, write * as the minute, as in "* 9-16 * * *"'
            yield warning("single_minutes", f"{quote(written.schedule)} {_ONE_MINUTE}; {fix}", f"{field}.schedule")


def _exceptions_that_raise(spec: ScheduleSpec, timetable: Timetable, fields: Sequence[str]) -> Iterator[Finding]:
    """On a day that is excepted, a window that lowers gives way to `otherwise`."""
    otherwise = timetable.otherwise
    if otherwise is None:
        return
    running = highest([otherwise, DesiredCount(int(otherwise != ZERO))])  # a baseline is seldom 0
    lower = [
        each for each in timetable.windows if each.desired != otherwise and highest([running, each.desired]) == running
    ]
    places: list[tuple[Exceptions, str, list[Window]]] = [(spec, "spec", lower)]
    places += [
        (own, field, [each])
        for own, field, each in zip(spec.windows, fields, timetable.windows, strict=True)
        if each in lower
    ]
    for written, field, windows in places:
        if windows and written.excepted_days:
            yield warning(
                "exception_raises",
                f"on these days {quote(windows[0].name)} does not lower the count to {windows[0].desired}, so it is "
                f"{otherwise} all day; for a day off, write the hours that are awake as windows, with "
                f"otherwise: {windows[0].desired}",
                f"{field}.{'exceptCalendars' if written.except_calendars else 'exceptDates'}",
            )


def period_warnings(specs: Sequence[PeriodSpec], windows: Sequence[Window], fields: Sequence[str]) -> Iterator[Finding]:
    for written, window, field in zip(specs, windows, fields, strict=True):
        if written.schedule and _matches_single_minutes(window):
            yield warning("single_minutes", _single_minutes_advice(written.schedule, window), f"{field}.schedule")


def _lost_under_keep(desired_counts: set[DesiredCount]) -> str | None:
    if ZERO in desired_counts:
        return "a window at 0 loses each workload's count for good"
    if any(desired.is_floor for desired in desired_counts):
        return "what atLeast raises, an autoscaler's bounds too, stays raised for good"
    if BASELINE in desired_counts and len(desired_counts) > 1:
        return "a window that asks for it gets whatever count another window left"
    return None


def zone_warnings(name: str) -> list[Finding]:
    """IANA has a few names that do not mean what they seem to."""
    if name in _DAYLIGHT_SAVING_ZONES:
        advice = f"has no daylight saving time; to follow the clocks there, use {_DAYLIGHT_SAVING_ZONES[name]}"
    elif offset := re.fullmatch(r"Etc/GMT([-+])([1-9][0-9]?)", name):
        advice = f"is UTC{'-' if offset[1] == '+' else '+'}{offset[2]}, since these names have the sign reversed"
    else:
        return []
    return [warning("misleading_zone", f"{quote(name)} {advice}", "spec.timezone")]


def _matches_single_minutes(window: Window) -> bool:
    return isinstance(window.period, Matching) and not (bits := window.period.expression.minutes) & bits >> 1


def _single_minutes_advice(text: str, window: Window) -> str:
    assert isinstance(window.period, Matching)
    minutes = window.period.expression.minutes
    fields = text.split()
    days = " ".join(fields[2:]) or "* * *"  # a shorthand has no fields
    hour, minute = divmod((minutes & -minutes).bit_length() - 1, 60)
    whole_hours = f', or schedule: "* {fields[1]} {days}"' if minutes.bit_count() > 1 and fields[1:] else ""
    return (
        f"{quote(text)} {_ONE_MINUTE}; "
        f'for a period write start: "{minute} {hour} {days}" and an end such as '
        f'end: "{minute} {(hour + 8) % 24} {days}"{whole_hours}'
    )


def _overruled_advice(window: Window, winner: Window) -> str:
    fix = "exceptDates: [2027-12-25]"
    if isinstance(window.period, Dates):
        days = window.period.days
        fix = f"exceptCalendars: [{days.names[0]}]" if days.names else f"exceptDates: [{next(days.examples())}]"
    return (
        f"{quote(window.name)} asks for {window.desired}, but the highest window wins and {quote(winner.name)} asks "
        f"for {winner.desired} at the same time; narrow that window, or switch it off with {fix}"
    )
