"""The count of a workload under the jobs of its CronHorizontalPodAutoscalers: that of the last job to run."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time
from typing import NamedTuple

from kubetide.cron.expression import Expression
from kubetide.cron.spans import MINUTE, MINUTES_A_DAY
from kubetide.manifests.convert.rules import CronHpaJob, ForeignRule, Jobs
from kubetide.manifests.convert.source import Draft, unconvertible
from kubetide.manifests.convert.timeline import Interval, Layer, Repeating, Timeline, held, union
from kubetide.manifests.convert.week import A_SUNDAY, FOUR_YEARS, firings, first_minute, latched, repeats_weekly
from kubetide.model.limits import MAX_WINDOWS

_MOST_JOBS_BY_DATE = 30  # each is compared with every other over four years
_MIDNIGHTS = sum(1 << day * MINUTES_A_DAY for day in range(7))


class _Firing(NamedTuple):
    job: CronHpaJob
    cron: Expression
    draft: Draft
    weekdays_off: int

    @property
    def week(self) -> int | None:
        return firings(self.cron) & ~self.weekdays_off if repeats_weekly(self.cron) else None

    def over_the_years(self) -> int:
        days_off = (self.weekdays_off.to_bytes(7 * MINUTES_A_DAY // 8, "little")) * (FOUR_YEARS // 7 + 1)
        return firings(self.cron, FOUR_YEARS) & ~int.from_bytes(days_off, "little")


def timeline_of_jobs(takers: Sequence[tuple[ForeignRule, Jobs]]) -> Timeline:
    zone = takers[0][1].zone
    jobs = [(job, rule.draft, of.weekdays_off) for rule, of in takers for job in of.jobs]
    if len(jobs) > MAX_WINDOWS:
        raise unconvertible(f"the workload has more than {MAX_WINDOWS} jobs; remove those that are over", "spec.jobs")
    crons, actions = [], [Layer([Repeating(zone, 0)], "keep")]  # which gives the zone, if there are only dates
    for job, draft, weekdays_off in sorted(jobs, key=lambda each: (each[0].second, each[0].replicas)):
        if isinstance(job.when, Interval):
            actions.append(Layer([job.when], job.replicas))
        else:
            crons.append(_Firing(job, job.when, draft, weekdays_off))
            actions.append(Layer([Repeating(zone, crons[-1].week or 0)], job.replicas))
    if not crons:
        _name_the_last_date([(job.when, job, draft) for job, draft, _ in jobs if isinstance(job.when, Interval)])
        return held(Timeline("keep", actions), "baseline")
    lowest = min(each.job.replicas for each in crons)
    weekly = [(each, week) for each in crons if (week := each.week)]
    _name_collisions(weekly)
    if lowest and all(job.replicas == lowest for job, _, _ in jobs):  # 0 is named for every tool alike
        crons[0].draft.differs(f"all set {lowest}, so kubetide keeps the workload there at all times", "spec.jobs")

    if len(jobs) == len(crons) == 2 and (pair := _as_one_window(crons, zone)):
        return _with_dates_off(pair, takers)
    timeline = held(Timeline("keep", actions), lowest) if weekly else Timeline(lowest)
    if len(weekly) < len(crons) < len(jobs):
        raise unconvertible("mixes @date with jobs by date or month; remove the one or the other", "spec.jobs")
    return _with_dates_off(_with_jobs_by_date(timeline, crons, zone) if len(weekly) < len(crons) else timeline, takers)


def _name_the_last_date(dates: list[tuple[Interval, CronHpaJob, Draft]]) -> None:
    _, job, draft = max(dates, key=lambda each: (each[0], each[1].second, each[1].replicas))
    message = f"no job follows it, so the schedule holds {job.replicas} for good, where the controller sets it once"
    draft.differs(f"{message}; shorten the last window, or drop the schedule if its dates are over", job.field)


def _name_collisions(weekly: list[tuple[_Firing, int]]) -> None:
    for index, (each, week) in enumerate(weekly):
        if any(week & earlier for other, earlier in weekly[:index] if other.job.replicas != each.job.replicas):
            message = "runs in the same minute as another job; the later second wins, and then the higher count"
            each.draft.differs(message, f"{each.job.field}.schedule")


def _as_one_window(pair: list[_Firing], zone: str) -> Timeline | None:
    low, high = sorted(pair, key=lambda each: each.job.replicas)
    if low.weekdays_off or high.weekdays_off or (low.cron.minutes & high.cron.minutes and _collide(low, high)):
        return None
    week = latched(high.week, low.week) if high.week and low.week else None
    window = Repeating(zone, week, {"start": high.job.written, "end": low.job.written})
    return Timeline(low.job.replicas, [Layer([window], high.job.replicas)])


def _collide(one: _Firing, other: _Firing) -> bool:
    return bool(one.over_the_years() & other.over_the_years())


def _with_jobs_by_date(weekly: Timeline, crons: list[_Firing], zone: str) -> Timeline:
    """A window has one end, so each of these jobs lasts until the job that usually follows it."""
    if len(crons) > _MOST_JOBS_BY_DATE:
        raise unconvertible(
            f"has jobs by date or month among more than {_MOST_JOBS_BY_DATE}; write it by hand", "spec.jobs"
        )
    fired = [each.over_the_years() for each in crons]
    fired = [minutes & ~union(fired[index + 1 :]) for index, minutes in enumerate(fired)]
    layers, everything = [layer for layer in weekly.layers if layer.then != weekly.otherwise], union(fired)
    as_written = {each.cron: firings(each.cron, FOUR_YEARS) for each in crons}
    by_date = [(each, starts) for each, starts in zip(crons, fired, strict=True) if each.week is None and starts]
    for each, starts in sorted(by_date, key=lambda entry: entry[0].job.replicas):
        if each.job.replicas == weekly.otherwise and not weekly.layers:
            continue
        right, written = _open(starts, everything & ~starts), as_written[each.cron]
        ends = [other for other in crons if other.cron != each.cron]
        if not ends:
            raise unconvertible("has the same time as every other job; remove one", f"{each.job.field}.schedule")
        wrong = ((other, right ^ _open(written, as_written[other.cron])) for other in ends)
        end, off = min(wrong, key=lambda entry: entry[1].bit_count())
        if off:
            at = datetime.combine(A_SUNDAY, time()) + first_minute(off) * MINUTE
            message = f"lasts until {end.job.field} in the schedule, which is not always right, as on {at:%F at %R}"
            each.draft.differs(f"{message}; check it with kubetide preview", f"{each.job.field}.schedule")
        window = Repeating(zone, None, {"start": each.job.written, "end": end.job.written})
        layers.append(Layer([window], each.job.replicas))
    return replace(weekly, layers=layers)


def _open(starts: int, ends: int) -> int:
    """From each start until the next end. Adding a start to a run of ones carries to the run's end."""
    free = (1 << FOUR_YEARS * MINUTES_A_DAY) - 1 & ~ends
    return free & ~(free + (starts & free)) | starts & free


def _with_dates_off(timeline: Timeline, takers: Sequence[tuple[ForeignRule, Jobs]]) -> Timeline:
    """No job runs on those days, so the count of the evening before stays. An exception gives the lowest instead."""
    everywhere = [day for day in takers[0][1].dates_off if all(day in jobs.dates_off for _, jobs in takers)]
    is_weekly = all(isinstance(each, Repeating) and each.week is not None for each in timeline.periods())
    resting = timeline.week(timeline.zone).get(timeline.otherwise, 0) if is_weekly else 0
    eves = _MIDNIGHTS << MINUTES_A_DAY - 1
    for rule, jobs in takers:
        if jobs.dates_off != everywhere:
            message = "is not carried over, since another CronHorizontalPodAutoscaler of the workload has other dates"
            rule.draft.differs(message, "spec.excludeDates")
        elif everywhere and resting & eves != eves:
            message = (
                f"the schedule asks for {timeline.otherwise} on those days, and not for the count of the day before"
            )
            rule.draft.differs(message, "spec.excludeDates")
    return replace(timeline, fields={"exceptDates": everywhere}) if everywhere else timeline
