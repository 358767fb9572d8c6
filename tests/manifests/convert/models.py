"""What each tool does, step by step, from reading its source. Nothing here comes from kubetide.

The tests' times are on the hour or half hour, so a model's count holds from one step to the next.
"""

from bisect import bisect_right
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from tests.support.convert import BASELINE, END, MONDAY, changes_in

HALF_HOUR = timedelta(minutes=30)
RUN_UP, RUN_OUT = 21 * 48, 8 * 48  # for the tools that remember, and for KEDA, which looks ahead
TIMES = [MONDAY + step * HALF_HOUR for step in range(-RUN_UP, (END - MONDAY) // HALF_HOUR + RUN_OUT)]
STEPS = range(len(TIMES) - RUN_OUT)
DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def changes(counts):
    return changes_in(zip(TIMES[RUN_UP:], counts[RUN_UP:], strict=False))


@cache
def _clocks(zone):
    return [time.astimezone(ZoneInfo(zone)) for time in TIMES]


@cache
def fired(cron, zone):
    """Each field is * or a list of numbers."""
    fields = [None if field == "*" else set(map(int, field.split(","))) for field in cron.split()]
    values = ((at.minute, at.hour, at.day, at.month, at.isoweekday() % 7) for at in _clocks(zone))
    return [
        step for step, now in enumerate(values) if all(f is None or v in f for f, v in zip(fields, now, strict=True))
    ]


@cache
def matched(spec):
    if "," in spec:
        return frozenset().union(*map(matched, spec.split(",")))
    if spec in ("always", "true", "never", "false"):
        return frozenset(STEPS if spec in ("always", "true") else ())
    if spec.startswith(("from ", "until ")):
        word, time = spec.split()
        return frozenset(step for step in STEPS if (TIMES[step] >= datetime.fromisoformat(time)) == (word == "from"))
    if spec[0].isdigit():
        start, end = datetime.fromisoformat(spec[:25]), datetime.fromisoformat(spec[26:])
        return frozenset(step for step in STEPS if start <= TIMES[step] < end)
    days, hours, zone = spec.split()
    first, last = map(DAYS.index, days.split("-"))
    start, end = (int(each[:2]) * 60 + int(each[3:]) for each in hours.split("-"))

    def matches(local):
        day, minute = local.weekday(), local.hour * 60 + local.minute
        on_the_day = first <= day <= last if first <= last else day >= first or day <= last
        return on_the_day and (start <= minute < end if start <= end else minute >= start or minute < end)

    return frozenset(step for step in STEPS if matches(_clocks(zone)[step]))


def _spans(scope):
    spans = {name: matched(spec) for name, spec in scope.items() if not name.endswith(("replicas", "until"))}
    return spans | {
        "exclude_until": matched(f"until {scope['exclude_until']}" if "exclude_until" in scope else "never")
    }


def py_downscaler(own, of_namespace):
    """The count while down, or None while up."""
    low = int((of_namespace | own).get("downtime_replicas", 0))
    has_periods = any(spec != "never" for name, spec in (of_namespace | own).items() if name.endswith("period"))
    own, of_namespace = _spans(own), _spans(of_namespace)
    excluded = {step for scope in (own, of_namespace) for name in scope if "exclude" in name for step in scope[name]}
    spans, count = of_namespace | own, None
    for step in STEPS:
        if step in excluded or step in of_namespace.get("force_uptime", ()):
            count = None
        elif step in of_namespace.get("force_downtime", ()):
            count = low
        elif not has_periods:
            count = None if step in spans.get("uptime", STEPS) and step not in spans.get("downtime", ()) else low
        elif (step in spans.get("upscale_period", ())) != (step in spans.get("downscale_period", ())):
            count = low if step in spans.get("downscale_period", ()) else None
        yield count


def go_downscaler(own, of_namespace):
    """As `py_downscaler`, with --upscale-excluded. Where it is forced both ways, it is "either"."""
    low = int((of_namespace | own).get("downscale_replicas", 0))
    scopes = [_spans(own), _spans(of_namespace)]

    def first_with(*names):
        return next((scope for scope in scopes if scope.keys() & names), {})

    excluded = {*first_with("exclude").get("exclude", ()), *scopes[0]["exclude_until"], *scopes[1]["exclude_until"]}
    forces = first_with("force_uptime", "force_downtime")
    times, count = first_with("uptime", "downtime", "upscale_period", "downscale_period"), None
    for step in STEPS:
        up, down = step in forces.get("force_uptime", ()), step in forces.get("force_downtime", ())
        if step in excluded:
            count = None
        elif up or down:
            count = "either" if up and down else low if down else None
        elif "downtime" in times:
            count = low if step in times["downtime"] else None
        elif "uptime" in times:
            count = None if step in times["uptime"] else low
        elif (step in times.get("upscale_period", ())) != (step in times.get("downscale_period", ())):
            count = low if step in times.get("downscale_period", ()) else None
        yield count


def keda(spec):
    """A trigger is active unless its next start comes before its next end; the HPA takes the highest of them."""
    crons = [trigger["metadata"] for trigger in spec["triggers"] if trigger["type"] == "cron"]
    edges = [
        (int(c["desiredReplicas"]), fired(c["start"], c["timezone"]), fired(c["end"], c["timezone"])) for c in crons
    ]
    lowest, highest = spec.get("minReplicaCount", 0), spec.get("maxReplicaCount", 100)
    of_the_others = BASELINE if len(crons) < len(spec["triggers"]) else 0
    for step in STEPS:
        active = [
            n for n, starts, ends in edges if starts[bisect_right(starts, step)] >= ends[bisect_right(ends, step)]
        ]
        yield max(min(max(*active, lowest), highest) if active else lowest, of_the_others)


def cron_hpa(specs, zone):
    """Jobs run in the order of their seconds, and not on a day that their own object excludes."""
    actions = {}
    for spec in specs:
        off = {step for pattern in spec.get("excludeDates", ()) for step in fired(pattern.split(" ", 1)[1], zone)}
        for job in spec["jobs"]:
            second, rest = job["schedule"].split(" ", 1)
            if second == "@date":
                second, steps = 0, [TIMES.index(datetime.fromisoformat(rest).replace(tzinfo=ZoneInfo(zone)))]
            else:
                steps = fired(rest, zone)
            for step in set(steps) - off:
                actions.setdefault(step, []).append((int(second), job["targetSize"]))
    count = BASELINE
    for step in STEPS:
        count = max(actions[step])[1] if step in actions else count
        yield count


def kube_green_takes(spec, kind, name, labels):
    def holds(entry, wanted):
        by_name = entry.get("kind") != kind or (entry["name"] == name) == wanted
        return by_name and all((labels.get(k) == v) == wanted for k, v in entry.get("matchLabels", {}).items())

    entries = [(each, True) for each in spec.get("includeRef", ())] + [
        (each, False) for each in spec.get("excludeRef", ())
    ]
    return spec.get(f"suspend{kind}s", True) and all(holds(*entry) for entry in entries)


def kube_green(specs, any_wakes=False):
    """A SleepInfo saves the count only of a workload that is running, and wakes only what it has saved.

    The stop of one without a wakeUpAt is ended by any other, as its author means it.
    """

    def steps(spec, field):
        hour, _, minute = (spec[field] or "").partition(":")
        cron = f"{int(minute)} {int(hour)} * * {spec['weekdays']}" if hour else None
        return set(fired(cron, spec.get("timeZone", "UTC"))) if cron else set()

    infos = [(steps(spec, "sleepAt"), steps(spec, "wakeUpAt")) for spec in specs]
    all_wakes = set().union(*(wakes for _, wakes in infos))
    wakes_at = None
    for step in STEPS:
        if wakes_at is not None and step in wakes_at:
            wakes_at = None
        for sleeps, wakes in infos:
            if wakes_at is None and step in sleeps:
                wakes_at = all_wakes if any_wakes or not wakes else wakes
        yield None if wakes_at is None else 0


def together(*stops, counts=None):
    """The lowest count of those that have it down, and else `counts` or the baseline."""
    counts = counts or [BASELINE] * len(STEPS)
    return [min((n for n in down if n is not None), default=up) for up, *down in zip(counts, *stops, strict=True)]
