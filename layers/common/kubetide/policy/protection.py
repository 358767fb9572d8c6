"""The annotations with which the owners of a target keep kubetide away from it."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache

from kubetide.model.text import near_miss, quote
from kubetide.model.times import check_year, in_utc, parse_time
from kubetide.policy.observed import Observed

EXCLUDE = "kubetide.dev/exclude"
PAUSE_UNTIL = "kubetide.dev/pause-until"
ALLOW_VOLUME_DELETION = "kubetide.dev/allow-volume-deletion"
NEVER, FOR_EVER = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def is_excluded(target: Observed) -> bool:
    """Raises ValueError for a typo in either annotation, which must not leave the target unprotected."""
    for annotations in target.annotations:
        for key in annotations.keys() - {EXCLUDE, PAUSE_UNTIL}:
            if meant := meant_by(key):
                raise ValueError(f"the annotation {quote(key)}, here or on the Namespace, should be {meant}")
    try:
        return max(map(read_switch, _values(target, EXCLUDE)), default=False)
    except ValueError as problem:
        raise ValueError(f"the annotation {EXCLUDE} {problem}") from None


def paused_until(target: Observed) -> datetime | None:
    """Raises ValueError if a value is not a time."""
    try:
        return max(map(read_time, _values(target, PAUSE_UNTIL)), default=None)
    except ValueError as problem:
        raise ValueError(f"the annotation {PAUSE_UNTIL}, here or on the Namespace, {problem}") from None


def protected_until(annotations: Mapping[str, str]) -> datetime:
    """For what is no target, and so has nowhere to report a typo. Any typo protects."""
    if any(map(meant_by, annotations.keys() - {EXCLUDE, PAUSE_UNTIL})):
        return FOR_EVER
    if annotations.get(EXCLUDE, "false").strip().lower() != "false":
        return FOR_EVER
    try:
        return read_time(annotations[PAUSE_UNTIL]) if PAUSE_UNTIL in annotations else NEVER
    except ValueError:
        return FOR_EVER


def is_true(text: str) -> bool:
    return text.strip().lower() == "true"


@lru_cache(maxsize=1024)
def meant_by(key: str) -> str | None:
    return near_miss(key, (EXCLUDE, PAUSE_UNTIL), likeness=0.9)


def read_switch(text: str) -> bool:
    if text.strip().lower() not in ("true", "false"):
        raise ValueError(f'is {quote(text)}; write "true" or "false"')
    return is_true(text)


def read_time(text: str) -> datetime:
    return in_utc(check_year(parse_time(text)))


def _values(target: Observed, key: str) -> list[str]:
    return [annotations[key] for annotations in target.annotations if key in annotations]
