"""Which of the things that are so are news, and to whom. The rules change `Incidents`, and give the messages."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Protocol, TypeAlias

from pydantic import BaseModel, ConfigDict

from kubetide.manifests.notifier import Notifier
from kubetide.model.text import digest_of
from kubetide.reporting.notifications.notices import Notice, Wording
from kubetide.reporting.notifications.places import Place
from kubetide.reporting.results import Result

# One morning's failures come over several reconciles. A target that fails later than this is news again.
_SECONDS_OF_ONE_INCIDENT = 3600
# Shorter than a day's waking hours, so that each night's drift is told once.
_SECONDS_TO_FORGET_DRIFT = 6 * 3600
_TIMES_THAT_KEEP_UNDOING = 2
_RETURNS_THAT_ARE_TOLD, _SECONDS_TO_STAY_AWAY = 2, 1800

# What kubetide was trying to do when it failed, if anything.
Aim: TypeAlias = Literal["wake", "sleep", "place", ""]
_VERBS = {
    "wake": "did not wake",
    "sleep": "did not go to sleep",
    "place": "cannot place its replicas",
    "": "has failed",
}


class _Remembered(BaseModel):
    """Stored, so a field is never renamed or removed. Times are seconds since the epoch."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    to: list[str] = []  # the notifiers that have had their chance to be told


class OpenFailure(_Remembered):
    place: Place
    since: int
    told_at: dict[Aim, int] = {}
    targets: dict[str, Aim] = {}  # by their digests
    keeps_coming_back: bool = False
    well_since: int | None = None
    earlier: list[tuple[str, Aim]] = []  # those that stopped failing while others went on

    @property
    def ever(self) -> set[tuple[str, Aim]]:
        return {*self.earlier, *self.targets.items()}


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
    ends: dict[str, list[int]] = {}  # of the last hour's failures
    drift: dict[str, OpenDrift] = {}
    told: dict[str, Told] = {}


class Addressed(NamedTuple):
    notice: Notice
    to: Collection[str]


class FailedTarget(NamedTuple):
    result: Result
    aim: Aim = ""


class Failing(NamedTuple):
    """What fails in one place."""

    failures: Sequence[FailedTarget]
    audience: Set[str]  # as editions


class Judge(Protocol):
    """Of a place whose `targets`, by their digests, have failed."""

    def is_in_doubt(self, place: Place, targets: Mapping[str, Aim]) -> bool: ...

    def recovery(self, place: Place, since: datetime, targets: Set[tuple[str, Aim]]) -> Notice: ...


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
    incidents: Incidents, failing: Mapping[Place, Failing], judge: Judge, at: datetime
) -> Iterator[Addressed]:
    """A failure ends when its place has none beyond doubt. One that keeps coming back must also stay away."""
    now, keys = int(at.timestamp()), {place.key for place in failing}
    recent = (
        (key, [e for e in ends if abs(now - e) < _SECONDS_OF_ONE_INCIDENT]) for key, ends in incidents.ends.items()
    )
    incidents.ends = {key: ends for key, ends in recent if ends}
    for key, known in sorted(incidents.failures.items()):
        if key in keys or judge.is_in_doubt(known.place, known.targets):
            known.well_since = None
            continue
        known.well_since = known.well_since or now
        if not known.keeps_coming_back or abs(now - known.well_since) >= _SECONDS_TO_STAY_AWAY:
            del incidents.failures[key]
            incidents.ends.setdefault(key, []).append(now)
            yield Addressed(judge.recovery(known.place, _time(known.since), known.ever), _names_in(known.to))
    for place, (failures, audience) in failing.items():
        keeps_coming_back = len(incidents.ends.get(place.key, ())) >= _RETURNS_THAT_ARE_TOLD
        fresh = OpenFailure(place=place, since=now, keeps_coming_back=keeps_coming_back)
        known = incidents.failures.setdefault(place.key, fresh)
        news = _take_in(known, failures, now, is_in_doubt=judge.is_in_doubt(place, known.targets))
        untold = _untold(known, audience)
        for told, to in ((failures, untold), (news, audience - set(untold))):
            if told and to:
                verb = _VERBS[told[0].aim] if len({each.aim for each in told}) == 1 else _VERBS[""]
                yield Addressed(Wording(at, place).failed([each.result for each in told], verb), _names_in(to))


def editions_of(notifiers: Mapping[str, Notifier], names: Iterable[str]) -> set[str]:
    """A notifier that is changed, or made again, hears anew of what fails."""
    return {f"{name} {notifiers[name].metadata.resource_version}" for name in names}


def target_digest(subject: str) -> str:
    return digest_of([subject])[:8]


def _take_in(
    known: OpenFailure, failures: Sequence[FailedTarget], now: int, *, is_in_doubt: bool
) -> list[FailedTarget]:
    """Gives those that everyone is to hear of. The other failures of one wake or one sleep belong to its message."""
    by_digest, ever = {target_digest(each.result.subject): each for each in failures}, known.ever
    just_told = {aim for aim, at in known.told_at.items() if abs(now - at) < _SECONDS_OF_ONE_INCIDENT}
    news = [
        each
        for digest, each in by_digest.items()
        if known.targets.get(digest) != each.aim
        if each.aim not in just_told or not (each.aim or (digest, each.aim) in ever)
    ]
    known.told_at = known.told_at | {each.aim: now for each in news}
    targets = {digest: each.aim for digest, each in by_digest.items()}
    known.targets = known.targets | targets if is_in_doubt else targets
    known.earlier = sorted(ever - known.targets.items())
    return news


def _names_in(editions: Iterable[str]) -> list[str]:
    return sorted({each.partition(" ")[0] for each in editions})


def drift_news(incidents: Incidents, drifted: Mapping[str, Drifted], at: datetime) -> Iterator[Addressed]:
    now = int(at.timestamp())
    incidents.drift = {
        key: each for key, each in incidents.drift.items() if abs(now - each.last) < _SECONDS_TO_FORGET_DRIFT
    }
    for namespace, (writers, wording, audience) in drifted.items():
        known = incidents.drift.setdefault(namespace, OpenDrift(since=now))
        times = {target: known.times.get(target_digest(target), 0) + 1 for target in writers}
        known.last, known.times = now, known.times | {target_digest(target): each for target, each in times.items()}
        worst = max(times, key=times.__getitem__)
        if times[worst] >= _TIMES_THAT_KEEP_UNDOING and (untold := _untold(known, audience)):
            notice = wording.drift(worst, writers[worst], times[worst], _time(known.since), len(known.times) - 1)
            yield Addressed(notice, untold)


def standing_news(incidents: Incidents, standing: Mapping[str, Standing], at: datetime) -> Iterator[Addressed]:
    incidents.told = {
        key: each for key, each in incidents.told.items() if key in standing or each.until > at.timestamp()
    }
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


def _time(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
