"""A registered cluster's timed taints. They have a record of their own, so that the tick never writes a Cluster."""

from datetime import UTC, datetime

from pydantic import Field

from kubetide.adapters.store.base import Record, RecordChange, put
from kubetide.model.taint import Taint
from kubetide.model.times import Instant
from kubetide.state.records import TIMED_TAINTS, Stored, decode_or_blank, encode
from kubetide.taints.edit import identity
from kubetide.taints.ownership import Tainted, TimedTaint

# In the place of the expiries of a corrupt record, so that the nodes are searched.
LOST = datetime.fromtimestamp(0, UTC)


class StoredTimedTaints(Stored):
    """Under the cluster's name."""

    taints: list[TimedTaint] = Field(default_factory=list)
    node_expiries: list[Instant] = Field(default_factory=list)  # when taints on its nodes are to be removed

    def beside(self, lasting: list[Taint], now: datetime | None = None) -> Tainted:
        """A lasting taint of the same key and effect wins. With `now`, those that have expired are left out."""
        taken = set(map(identity, lasting))
        timed = [each for each in self.taints if identity(each.taint) not in taken and not (now and each.is_over(now))]
        return Tainted([*lasting, *(each.taint for each in timed)], timed)


def decode_timed_taints(record: Record | None) -> StoredTimedTaints:
    return decode_or_blank(record, StoredTimedTaints(node_expiries=[LOST] if record else []))


def timed_taints_change(cluster: str, timed: StoredTimedTaints, expected: str | None) -> RecordChange:
    return put(encode(TIMED_TAINTS, cluster, timed), expected)
