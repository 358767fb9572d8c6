"""The state of a schedule that the tick itself carries out: a placement, or a TaintSchedule for clusters."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from kubetide.policy.schedule import Schedule, TaintingSchedule
from kubetide.policy.states import State
from kubetide.state.configuration import Configuration


class FleetState(NamedTuple):
    state: tuple[State, str] | None = None  # None if only its clusters' reconciles can say
    clusters: Sequence[str] = ()  # where it is still at work
    reaches_clusters: bool = True


def fleet_state(
    read: Callable[[], Configuration], schedule: Schedule, members: Sequence[str], now: datetime
) -> FleetState:
    """The configuration is read only for such a schedule."""
    if schedule.placement and (placed := read().placements.get(schedule.name)):
        return FleetState(placed.state(now), sorted(placed.clusters - placed.members.names))
    if not isinstance(schedule, TaintingSchedule) or schedule.nodes is not None:
        return FleetState()
    tainted = read().tainting.clusters_tainted_by(schedule.name)
    return FleetState(_of_taints(read(), schedule, members, tainted, now), tainted, reaches_clusters=False)


def _of_taints(
    configuration: Configuration, schedule: TaintingSchedule, members: Sequence[str], tainted: list[str], now: datetime
) -> tuple[State, str]:
    wanted = members if schedule.is_active(now) and schedule.name not in configuration.tainting.deleting else ()
    for name in (name for name in wanted if name in configuration.clusters):
        has = configuration.taints_of(name)
        for other in filter(None, map(has.in_the_way_of, schedule.taints)):
            return "failed", f"{name} has {other} already, and kubetide replaces no taint"
        if not set(map(str, has.taints)).issuperset(map(str, schedule.taints)):
            return "waiting", "the next tick adds its taints"
    if set(tainted).difference(wanted) and not schedule.is_frozen:
        return "waiting", "the next tick removes its taints"
    return "ready" if wanted or tainted else "asleep", ""
