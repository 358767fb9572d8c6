"""Whether anything may go to sleep soon, from the manifests alone. It says when a warning is worth working out."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from kubetide.policy.desired import ZERO
from kubetide.policy.schedule import Override, Schedule

WARNING_TIME = timedelta(minutes=15)


def ending_soon(schedules: Iterable[Schedule], overrides: Iterable[Override], at: datetime) -> Iterator[str]:
    """A schedule that comes to ask for nothing may leave its targets to one of a lower priority, which asks for 0."""
    soon = at + WARNING_TIME
    for schedule in schedules:
        if (desired := schedule.verdict(soon).desired) in (ZERO, None) and desired != schedule.verdict(at).desired:
            yield f"{schedule.name} ends"
    yield from (f"{each.id} ends" for each in overrides if at < each.until <= soon and each.desired != ZERO)
