"""The schedule of a workload that several objects scale, perhaps of several tools."""

from collections.abc import Sequence
from itertools import groupby

from kubetide.manifests.convert.cron_hpa_times import timeline_of_jobs
from kubetide.manifests.convert.kube_green_times import timeline_of_sleeps
from kubetide.manifests.convert.rules import Downtime, ForeignRule, Jobs, Sleep, Triggers
from kubetide.manifests.convert.timeline import Timeline
from kubetide.manifests.convert.windows import one_spec, specs_for
from kubetide.model.base import JsonObject


def combined_specs(rules: Sequence[ForeignRule]) -> list[JsonObject]:
    """While kube-downscaler or kube-green has a workload down, its count wins. Otherwise KEDA's or CronHPA's does."""
    stops = [rule.timing.timeline for rule in rules if isinstance(rule.timing, Downtime)]
    sleeps = [(rule, rule.timing) for rule in rules if isinstance(rule.timing, Sleep)]
    for _, alike in groupby(sorted(sleeps, key=lambda each: each[1].replicas), lambda each: each[1].replicas):
        stops.append(timeline_of_sleeps(list(alike)))
    counts = [rule.timing.timeline for rule in rules if isinstance(rule.timing, Triggers)]
    if jobs := [(rule, rule.timing) for rule in rules if isinstance(rule.timing, Jobs)]:
        counts.append(timeline_of_jobs(jobs))
    # One that never stops it matters only if it is alone: it wakes a workload that was left asleep.
    stops = [stop for stop in stops if stop.otherwise != "baseline"] or ([] if counts else stops[:1])
    _name_rivals(rules, stops, counts)

    # From the inside out: the lowest count is decided first, and one that never wakes has nothing inside to keep.
    stops.sort(key=lambda stop: (stop.otherwise == "keep", -stop.otherwise if isinstance(stop.otherwise, int) else 0))
    inner, *outer = [*counts, *stops]
    if len(counts) <= 1 and outer and not inner.fields:
        whole = inner
        for stop in outer:
            whole = stop.while_up(whole)
        if spec := one_spec(whole, whole.otherwise):
            return [spec]
    below = counts or [inner]
    specs = [spec for timeline in below for spec in specs_for(timeline)]
    for stop in stops if counts else outer:
        specs += _above(stop, specs, rules[0])
    return specs


def _above(stop: Timeline, specs: list[JsonObject], rule: ForeignRule) -> list[JsonObject]:
    if spec := one_spec(stop, "keep" if stop.otherwise == "keep" else "baseline"):
        message = "its times and the other object's fit no one schedule, so the stops are one of a higher priority"
        rule.draft.to_do(f"{message}; add a holiday to that one as a window, not as an exception", "spec")
        return [spec | {"otherwise": "keep", "priority": 1 + max(each.get("priority", 0) for each in specs)}]
    message = "another object stops the workload by several time zones, so the higher count wins and the stops are lost"
    rule.draft.differs(f"{message}; write its times in one zone", "spec")
    return specs_for(stop)


def _name_rivals(rules: Sequence[ForeignRule], stops: list[Timeline], counts: list[Timeline]) -> None:
    """Only a pause on the ScaledObject is an agreement. Other controllers undo each other's changes."""
    pauses = sum(isinstance(rule.timing, Downtime) and rule.timing.pauses_keda for rule in rules)
    others = ", ".join(dict.fromkeys(rule.name for rule in rules[1:6]))
    if len(counts) > 1:
        rules[0].draft.differs(f"{others} scales the same workload; of their counts, the highest wins", "metadata.name")
    elif len(counts) + len(stops) - pauses > 1:
        message = f"{others} scales the same workload, and today they may undo each other's changes"
        rules[0].draft.differs(f"{message}; in the schedule it is down whenever one says so", "metadata.name")
