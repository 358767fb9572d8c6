"""When a workload sleeps under all the SleepInfos that take it."""

from collections.abc import Sequence

from kubetide.manifests.convert.rules import ForeignRule, Sleep
from kubetide.manifests.convert.source import unconvertible
from kubetide.manifests.convert.timeline import Layer, Repeating, Timeline, union
from kubetide.manifests.convert.week import MINUTES_A_WEEK, WHOLE_WEEK, latched, minutes_ahead, minutes_until, shifted
from kubetide.model.limits import MAX_WINDOWS

_MINUTES_TO_FALL_ASLEEP = 5  # longer than one, so that a late tick does not miss it


def timeline_of_sleeps(takers: Sequence[tuple[ForeignRule, Sleep]]) -> Timeline:
    first = next((sleep for _, sleep in takers if sleep.wakes), takers[0][1])
    zone, low = first.zone, first.replicas
    if first.written and len(takers) == 1:
        return Timeline(low, [Layer([Repeating(zone, latched(first.wakes, first.sleeps), first.written)], "baseline")])
    sleeps = [_moved(rule, sleep, zone) for rule, sleep in takers]
    starts, wakes = union(each.sleeps for each in sleeps), union(each.wakes for each in sleeps)
    if starts.bit_count() > 7 * MAX_WINDOWS:
        raise unconvertible(
            f"is more often than the {MAX_WINDOWS} windows of a schedule allow; name the hours", "spec.sleepAt"
        )
    for rule, sleep in takers:
        if not sleep.wakes:
            rule.draft.differs(f"is not set, so {_without_a_wake_up(bool(wakes))}", "spec.wakeUpAt")
    if not wakes:
        stopping = union(shifted(starts, minute) for minute in range(_MINUTES_TO_FALL_ASLEEP))
        return Timeline("keep", [Layer([Repeating(zone, stopping)], low)])
    asleep = _asleep(sleeps, starts, wakes)
    if asleep is None:
        asleep = WHOLE_WEEK & ~latched(wakes, starts)
        takers[-1][0].draft.differs(
            f"overlaps {takers[0][0].name}, and what kube-green does then depends on which of them acted first; in "
            "the schedule every sleepAt stops a workload that both take, and every wakeUpAt starts it",
            "spec.sleepAt",
        )
    return Timeline(low, [Layer([Repeating(zone, WHOLE_WEEK & ~asleep)], "baseline")])


def _without_a_wake_up(another_wakes: bool) -> str:
    if another_wakes:
        return (
            "a workload that another SleepInfo takes too sleeps until that one's next wakeUpAt. kube-green itself "
            "wakes only what the same SleepInfo stopped"
        )
    return (
        f"workloads that no other SleepInfo wakes are stopped for {_MINUTES_TO_FALL_ASLEEP} minutes from sleepAt and "
        "then left alone, and their counts are not saved"
    )


def _moved(rule: ForeignRule, sleep: Sleep, zone: str) -> Sleep:
    ahead, *at_other_seasons = minutes_ahead(zone, sleep.zone)
    if at_other_seasons:
        message = f"another SleepInfo takes the same workloads in {zone}, so its times are moved there as in January"
        rule.draft.differs(f"{message}, and are off while only one zone has changed its clocks", "spec.timeZone")
    return sleep._replace(sleeps=shifted(sleep.sleeps, ahead), wakes=shifted(sleep.wakes, ahead))


def _asleep(sleeps: list[Sleep], starts: int, wakes: int) -> int | None:
    """Only the SleepInfo that stopped a workload wakes it. None if the weeks then differ by how they began."""
    lengths, following = {}, {}
    for start in (minute for minute, bit in enumerate(f"{starts:b}"[::-1]) if bit == "1"):
        owners = {1 + minutes_until(each.wakes or wakes, start + 1) for each in sleeps if each.sleeps >> start & 1}
        if len(owners) > 1:
            return None
        lengths[start] = owners.pop()
        following[start] = start + lengths[start] + minutes_until(starts, start + lengths[start])
    recurring = set(lengths)
    while (reached := {following[start] % MINUTES_A_WEEK for start in recurring}) != recurring:
        recurring = reached
    if sum(following[start] - start for start in recurring) != MINUTES_A_WEEK:
        return None
    return union(shifted((1 << lengths[start]) - 1, start) for start in recurring)
