"""A placement's stored shares, and what each cluster's last reconcile observed of the placed workloads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from pydantic import ConfigDict, Field

from kubetide.adapters.store.base import MAX_RECORD_BYTES, Record, Store
from kubetide.model.times import Instant
from kubetide.placement.shares import Shares
from kubetide.placement.situation import Observation, Step
from kubetide.state.records import OBSERVED, Stored, decode_or_blank, decode_or_none, encode

_MOST_MESSAGES = 200
_LONGEST_MESSAGE = 300


class StoredShares(Stored, Shares):
    """Under the schedule's name. Only the tick decides them."""

    target: str  # so that they are never taken for another workload's


# An Observation, which pydantic checks several times as fast in this form.
_Row = tuple[Step, int, int | None, int, int, int, bool, int, int, bool, int, str, str, str, bool]


class _StoredObservations(Stored):
    model_config = ConfigDict(strict=False)  # JSON has only lists for the rows

    error: str | None = None
    unreachable_since: Instant | None = None
    placements: dict[str, _Row] = Field(default_factory=dict)


@dataclass(frozen=True)
class Observations:
    """Of one cluster, by schedule. They are stored with its state, whose `lastPass` is their time."""

    placements: Mapping[str, Observation]
    error: str | None = None  # why none could be made, so that these are from before
    unreachable_since: datetime | None = None
    version: str | None = field(default=None, compare=False)

    @cached_property
    def noteworthy(self) -> dict[str, str | None]:
        """Why each is left out, or None where a settled placement has something to do."""
        found = ((name, each) for name, each in self.placements.items() if each.left_out or not each.is_quiet)
        return {name: each.left_out if each.is_quiet else None for name, each in found}


def decode_shares(record: Record) -> StoredShares:
    """If they are corrupt, the total is placed as if for the first time, starting from what runs."""
    return decode_or_blank(record, StoredShares(target=""))


def decode_observations(record: Record | None) -> Observations:
    """If they are lost or corrupt, nothing is lowered until the next reconcile has made new ones."""
    stored = decode_or_none(_StoredObservations, record) or _StoredObservations()
    rows = dict(zip(stored.placements, map(Observation._make, stored.placements.values()), strict=True))
    return Observations(rows, stored.error, stored.unreachable_since, record.version if record else None)


def read_observations(store: Store, known: Mapping[str, Observations]) -> dict[str, Observations]:
    """For every cluster. Those that are `known` and have not changed are not parsed again."""
    return {
        each.key: old if (old := known.get(each.key)) and old.version == each.version else decode_observations(each)
        for each in store.scan(OBSERVED)
    }


def encode_observations(cluster: str, observations: Observations) -> Record:
    """Those that do not fit are left out, and then count as not observed."""
    rows, messages = dict[str, _Row](), 0
    for name, each in observations.placements.items():
        messages += bool(each.message)
        rows[name] = each._replace(message=each.message[:_LONGEST_MESSAGE] if messages <= _MOST_MESSAGES else "")
    while True:
        stored = _StoredObservations(
            error=observations.error, unreachable_since=observations.unreachable_since, placements=rows
        )
        if len((record := encode(OBSERVED, cluster, stored)).body) <= MAX_RECORD_BYTES:
            return record
        rows = dict(list(rows.items())[: len(rows) * 9 // 10])
