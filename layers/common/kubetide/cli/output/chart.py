"""A schedule's desired counts laid out on local days, with the replica-hours that they add up to."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from kubetide.cron.spans import MINUTE, spans_between
from kubetide.policy.desired import DesiredCount
from kubetide.policy.schedule import Schedule, TaintingSchedule
from kubetide.policy.timetable import Timetable, Verdict


class Bar(NamedTuple):
    """One desired count. It starts at a wall-clock minute of a day, and lasts some real minutes."""

    first_minute: int
    minutes: int
    desired: DesiredCount | None


@dataclass(frozen=True)
class Chart:
    name: str
    zone: str
    baseline: int
    days: dict[date, list[Bar]]
    taints: str = ""  # of a TaintSchedule, whose count is 1 while they are there
    is_total: bool = False
    holidays: Mapping[date, str] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        return "hours" if self.taints else "replica-hours"

    def label(self, desired: DesiredCount | None) -> str:
        return (self.taints if self.count(desired) else "no taints") if self.taints else str(desired or "keep")

    def count(self, desired: DesiredCount | None) -> int:
        """`keep` is drawn as the baseline, since what it keeps is not known without a cluster."""
        return self.baseline if desired is None else desired.resolve(self.baseline)

    @property
    def bars(self) -> list[Bar]:
        return [bar for bars in self.days.values() for bar in bars]

    @property
    def peak(self) -> int:
        return max(self.count(bar.desired) for bar in self.bars)

    def replica_hours(self, bars: Sequence[Bar]) -> float:
        return sum(self.count(bar.desired) * bar.minutes for bar in bars) / 60

    def totals(self) -> dict[str, float]:
        hours = sum(bar.minutes for bar in self.bars) / 60
        if self.taints:
            return {"taintedHours": round(self.replica_hours(self.bars), 2)}
        return {
            "baseline": self.baseline,
            "replicaHours": round(self.replica_hours(self.bars), 2),
            "replicaHoursAtPeak": round(self.peak * hours, 2),
        }

    def summary(self) -> str:
        totals = self.totals()
        if self.taints:
            return f"{number(totals['taintedHours'])} hours with its taints"
        hours, at_peak = totals["replicaHours"], totals["replicaHoursAtPeak"]
        text = f"{number(hours)} replica-hours {'in all clusters together' if self.is_total else 'for each workload'}"
        if hours < at_peak:
            text += f", {1 - hours / at_peak:.0%} less than {number(at_peak)} at its peak of {self.peak} throughout"
        return text

    def assumption(self) -> str | None:
        if all(bar.desired and not (bar.desired.or_baseline or bar.desired.percentages) for bar in self.bars):
            return None
        keeps = any(bar.desired is None for bar in self.bars)
        return f"Drawn with a baseline of {self.baseline}{', which keep is counted as too' if keeps else ''}"


def number(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def day_label(day: date) -> str:
    return f"{('Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun')[day.weekday()]} {day}"


def chart_of(
    schedule: Schedule, timetable: Timetable, changes: Sequence[tuple[datetime, Verdict]], end: datetime, baseline: int
) -> Chart:
    days: dict[date, list[Bar]] = {}
    times = [time for time, _ in changes]
    for span in spans_between(times[0], end, timetable.zone):
        time, stop = span.start, span.start + timedelta(minutes=span.length)
        while time < stop:
            following = bisect_right(times, time)
            until = min([stop, *times[following : following + 1]])
            first = span.first_minute + (time - span.start) // MINUTE
            days.setdefault(span.day, []).append(
                Bar(first, (until - time) // MINUTE, changes[following - 1][1].desired)
            )
            time = until
    taints = ", ".join(map(str, schedule.taints)) if isinstance(schedule, TaintingSchedule) else ""
    holidays = {day: name for day in days if (name := timetable.holiday_on(day))}
    return Chart(schedule.name, str(timetable.zone), baseline, days, taints, schedule.placement is not None, holidays)
