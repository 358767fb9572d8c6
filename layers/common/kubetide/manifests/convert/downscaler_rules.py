"""When a workload is down, by its own annotations and those of its Namespace."""

from collections.abc import Sequence

from kubetide.manifests.convert.downscaler_scope import FORCES, PERIODS, TIMES, Annotations, annotation
from kubetide.manifests.convert.source import Draft
from kubetide.manifests.convert.timeline import ALWAYS, Layer, Period, Timeline, held


def downtime_of(own: Annotations, of_namespace: Annotations, low: int, dialect: str, draft: Draft) -> Timeline | None:
    """None if it is never down."""
    settings = _in_go(own, of_namespace) if dialect == "go" else _in_python(own, of_namespace)
    uptime, downtime = settings.get("uptime", [ALWAYS]), settings.get("downtime", [])
    wake, stop, forced_up, forced_down = (settings.get(name, []) for name in (*PERIODS, *FORCES))
    up = [*forced_up, *settings["exclude"], *settings["exclude-until"]]
    forced = [Layer(forced_down, low), Layer(up, "baseline")]
    if ALWAYS in up:
        return None
    if not (wake or stop):
        timeline = Timeline(low, [Layer(uptime, "baseline"), Layer(downtime, low), *forced])
    elif wake or forced_up:
        timeline = _between_periods(wake, stop, forced, low, draft)
    else:
        draft.differs("has no upscale-period, so the workload's count is not saved", annotation("downscale-period"))
        timeline = Timeline("keep", [Layer(stop, low), *forced])
    if low not in timeline.counts() and timeline.has_one_clock:
        return None
    if dialect == "go":
        _name_what_go_leaves(settings, own.wakes_excluded or of_namespace.wakes_excluded, draft)
    return timeline


def _in_python(own: Annotations, of_namespace: Annotations) -> dict[str, list[Period]]:
    """Each annotation is inherited on its own, and no workload can leave its Namespace's exclusion."""
    excluded = [each for scope in (own, of_namespace) for each in scope.times.get("exclude", ())]
    return of_namespace.times | own.times | {"exclude": excluded} | _excluded_until(own, of_namespace)


def _in_go(own: Annotations, of_namespace: Annotations) -> dict[str, list[Period]]:
    """A workload that sets one annotation of a group inherits none of that group."""
    settings: dict[str, list[Period]] = {"exclude": []}
    for group in ((*TIMES, *PERIODS), FORCES, ("exclude",)):
        scope = own if own.times.keys() & group else of_namespace
        settings |= {name: scope.times[name] for name in group if name in scope.times}
    return settings | _excluded_until(own, of_namespace)


def _excluded_until(*scopes: Annotations) -> dict[str, list[Period]]:
    return {"exclude-until": [period for scope in scopes for period in scope.times.get("exclude-until", ())]}


def _between_periods(
    wake: Sequence[Period], stop: Sequence[Period], forced: list[Layer], low: int, draft: Draft
) -> Timeline:
    """Periods replace uptime and downtime. They act only while they last, and not at all while both do."""
    actions = Timeline("keep", [Layer(stop, low), Layer(wake, Timeline("baseline", [Layer(stop, "keep")])), *forced])
    field = annotation("downscale-period")
    if stop:
        draft.differs("kubetide also undoes a change by hand between the periods; use kubetide wake for that", field)
    if not actions.has_one_clock:
        message = f"the times in other zones are moved to {actions.zone} as in January"
        draft.differs(f"{message}, and are off while only one zone has changed its clocks", field)
    return held(actions, low)


def _name_what_go_leaves(settings: dict[str, list[Period]], wakes_excluded: bool, draft: Draft) -> None:
    """Where GoKubeDownscaler does nothing, a workload keeps its last count. A schedule has to ask for one."""
    runs = "GoKubeDownscaler leaves the workload as it is, even at 0, and kubetide runs it"
    for name in ("exclude", "exclude-until"):
        if settings[name] and not wakes_excluded:
            draft.differs(f"while it is excluded, {runs}", annotation(name))
    up, down = (settings.get(name, []) for name in FORCES)
    if "keep" in Timeline(0, [Layer(up, Timeline(0, [Layer(down, "keep")]))]).counts():
        draft.differs(f"while both are active, {runs}", *map(annotation, FORCES))
    if down and ALWAYS not in down and not any(settings.get(name) for name in PERIODS) and not settings.keys() & TIMES:
        draft.differs(f"after it, without an uptime or downtime, {runs}", annotation("force-downtime"))
