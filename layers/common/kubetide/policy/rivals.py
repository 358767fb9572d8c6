"""Schedules that claim the same workloads: which of them get in each other's way, and which save a baseline."""

from collections.abc import Sequence

from kubetide.policy.schedule import Schedule
from kubetide.policy.targets import Target, is_glob

OVERLAP = "overlap"


def are_rivals(one: Schedule, other: Schedule) -> bool:
    """With one priority the higher count wins, so neither has the hours that it shows."""
    if one.priority != other.priority or (one.may_overlap and other.may_overlap):
        return False
    return _has_hours(one) and _has_hours(other) and _hours(one) != _hours(other)


def first_rivals(claimants: Sequence[Schedule]) -> tuple[Schedule, Schedule] | None:
    first = dict[int, Schedule]()
    for each in filter(_has_hours, claimants):
        if are_rivals(rival := first.setdefault(each.priority, each), each):
            return rival, each
    return None


def describe_rivals(one: str, other: str, what: object) -> str:
    fix = "give them different priorities, or leave these workloads out of one"
    return f"{one} and {other} both claim {what} with different hours, and the higher count wins; {fix}"


def covers(outer: Target, inner: Target, namespace: str, protected: Sequence[str]) -> bool:
    """Whether `outer` is sure to claim all that `inner` does in one of its namespaces or globs."""
    if outer.kind != inner.kind or outer.name not in (None, inner.name):
        return False
    selectors = ("selector", "namespace_selector", "excluded_selector")
    if any(getattr(outer, each) not in (None, getattr(inner, each)) for each in selectors):
        return False
    if is_glob(namespace):
        is_inside = any(
            each == namespace or (each[-1:] == "*" and namespace.startswith(each[:-1])) for each in outer.namespaces
        )
        if not (is_inside and set(outer.excluded_namespaces) <= set(inner.excluded_namespaces)):
            return False
    is_left_out = (
        outer.excludes(inner.name) if inner.name else not set(outer.excluded_names) <= set(inner.excluded_names)
    )
    return not is_left_out and outer.reaches(namespace, protected)


def _has_hours(schedule: Schedule) -> bool:
    """One that only raises counts now and then, as for a sale, is meant to go with another."""
    if schedule.is_frozen or schedule.placement:
        return False
    return schedule.saves_baseline or schedule.may_lower


def _hours(schedule: Schedule) -> object:
    timetable = schedule.timetable
    assert timetable
    windows = {(each.period, each.except_dates) for each in timetable.windows}
    return (timetable.zone, windows, timetable.except_dates) if windows else None
