"""Which of the things that are so are news, and to whom. The rules change `Incidents`, and give the messages."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from kubetide.model.text import digest_of
from kubetide.reporting.notifications.notices import Notice, Wording
from kubetide.reporting.results import Result

# One morning's failures come over several reconciles. A target that fails later than this is news again.
_SECONDS_OF_ONE_INCIDENT = 3600
# Shorter than a day's waking hours, so that each night's drift is told once.
_SECONDS_TO_FORGET_DRIFT = 6 * 3600
_TIMES_THAT_KEEP_UNDOING = 2


class _Remembered(BaseModel):
    """Stored, so a field is never renamed or removed. Times are seconds since the epoch."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    to: list[str] = []  # the notifiers that have had their chance to be told


class OpenFailure(_Remembered):
    since: int
    told_at: int
    targets: list[str] = []  # as digests


class OpenDrift(_Remembered):
    since: int
    last: int = 0
    times: dict[str, int] = {}  # by the digest of the target


class Told(_Remembered):
    until: int = 0  # it is remembered until then, and for as long as it still holds


class Incidents(BaseModel):
    model_config = ConfigDict(extra="allow", defer_build=True)

    at: int = 0  # of the last change
    failures: dict[str, OpenFailure] = {}
    drift: dict[str, OpenDrift] = {}
    told: dict[str, Told] = {}


class Addressed(NamedTuple):
    notice: Notice
    to: Collection[str]


class Failing(NamedTuple):
    """What fails in one place."""

    results: Sequence[Result]
    wording: Wording
    verb: str
    audience: Set[str]


class Standing(NamedTuple):
    """Something that is told once."""

    notice: Callable[[], Notice]
    audience: Set[str]  # empty while it is not yet so
    until: datetime | None = None


class Drifted(NamedTuple):
    writers: Mapping[str, str]  # by target
    wording: Wording
    audience: Set[str]


def failure_news(
    incidents: Incidents,
    failing: Mapping[str, Failing],
    is_in_doubt: Callable[[str], bool],
    recovery: Callable[[str, datetime], Notice],
    now: int,
) -> Iterator[Addressed]:
    """A failure ends when its place has none, unless that is in doubt: unread, or with a change under way."""
    for place, (results, wording, verb, audience) in failing.items():
        targets = {_digest(each.subject) for each in results}
        known = incidents.failures.setdefault(place, OpenFailure(since=now, told_at=now))
        if not targets.issubset(known.targets) and abs(now - known.told_at) >= _SECONDS_OF_ONE_INCIDENT:
            known.told_at, known.to = now, []
        known.targets = sorted(targets.union(known.targets) if is_in_doubt(place) else targets)
        if untold := _untold(known, audience):
            yield Addressed(wording.failed(results, verb), untold)
    for place in sorted(incidents.failures.keys() - failing.keys()):
        if not is_in_doubt(place):
            ended = incidents.failures.pop(place)
            yield Addressed(recovery(place, _time(ended.since)), ended.to)


def drift_news(incidents: Incidents, drifted: Mapping[str, Drifted], now: int) -> Iterator[Addressed]:
    incidents.drift = {
        key: each for key, each in incidents.drift.items() if abs(now - each.last) < _SECONDS_TO_FORGET_DRIFT
    }
    for namespace, (writers, wording, audience) in drifted.items():
        known = incidents.drift.setdefault(namespace, OpenDrift(since=now))
        times = {target: known.times.get(_digest(target), 0) + 1 for target in writers}
        known.last, known.times = now, known.times | {_digest(target): each for target, each in times.items()}
        worst = max(times, key=times.__getitem__)
        if times[worst] >= _TIMES_THAT_KEEP_UNDOING and (untold := _untold(known, audience)):
            notice = wording.drift(worst, writers[worst], times[worst], _time(known.since), len(known.times) - 1)
            yield Addressed(notice, untold)


def standing_news(incidents: Incidents, standing: Mapping[str, Standing], now: int) -> Iterator[Addressed]:
    incidents.told = {key: each for key, each in incidents.told.items() if key in standing or each.until > now}
    for key, (notice, audience, until) in standing.items():
        if audience:
            known = incidents.told.setdefault(key, Told(until=int(until.timestamp()) if until else 0))
            if untold := _untold(known, audience):
                yield Addressed(notice(), untold)


def _untold(known: _Remembered, audience: Set[str]) -> list[str]:
    """So a notifier that is new hears of what is so already."""
    untold = sorted(audience - set(known.to))
    known.to = [*known.to, *untold]
    return untold


def _digest(subject: str) -> str:
    return digest_of([subject])[:8]


def _time(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
