"""The ledger in the store: a partition for each UTC day, with a page for each cluster."""

from datetime import UTC, date, datetime, time, timedelta

from kubetide.adapters.store.base import MAX_RECORD_BYTES, Store, put
from kubetide.manifests.prices import Prices
from kubetide.policy.usage import Unit
from kubetide.reporting.savings.pages import LedgerPage, Reading, closed, halved, turned_to_a_new_day, with_reading
from kubetide.state.packed import pack, unpack

KEPT = timedelta(days=400)
_LEAST_PATIENCE = 3600
_MOST_HALVINGS = 20


def patience_at(resync_minutes: int) -> int:
    """How many seconds between two observations count."""
    return max(_LEAST_PATIENCE, 2 * resync_minutes * 60)


def start_of(day: date) -> int:
    return int(datetime.combine(day, time(), UTC).timestamp())


def partition_of(day: date) -> str:
    return f"ledger/{day}"


class OpenLedger:
    """A cluster's page for one reconcile, which writes it at most once and only if no other has since.

    A cluster that cannot be read gets a page for each day too, so the last is always that of its last reconcile.
    """

    def __init__(self, store: Store, cluster: str, now: datetime, last_reconcile: datetime | None) -> None:
        self._store, self._cluster, self._now, self._day = store, cluster, now, now.astimezone(UTC).date()
        record = store.get(partition_of(self._day), cluster)
        self._version, self._stored = record.version if record else None, unpack(LedgerPage, record)
        self.page = self._stored
        for earlier in dict.fromkeys(
            each.astimezone(UTC).date() for each in (last_reconcile or now, now - timedelta(1))
        ):
            if self.page is None and earlier < self._day:
                last = unpack(LedgerPage, store.get(partition_of(earlier), cluster))
                self.page = turned_to_a_new_day(last) if last and last.is_open else None

    @property
    def nodes(self) -> dict[str, list[Unit]]:
        return self.page.nodes if self.page else {}

    def enter(self, reading: Reading | None, patience: int, prices: Prices | None, *, is_idle: bool) -> None:
        """`reading` is None if the cluster could not be read. Raises ConflictError and StoreError."""
        now = int(self._now.timestamp())
        if is_idle and not (self.page and self.page.is_open):
            return
        page = self.page if self.page and self.page.is_open else self._begun(now, patience)
        if reading is not None and (page.rates or not is_idle):
            page = with_reading(page, reading, now, patience, prices)
        self._write(closed(page) if is_idle else page)

    def _begun(self, now: int, patience: int) -> LedgerPage:
        return (self.page or LedgerPage(at=now, patience=patience)).model_copy(update={"at": now, "is_open": True})

    def _write(self, page: LedgerPage) -> None:
        if page == self._stored:
            return
        expires = start_of(self._day + timedelta(days=1) + KEPT)
        for _ in range(_MOST_HALVINGS):
            record = pack(partition_of(self._day), self._cluster, page, expires)
            if len(record.body) <= MAX_RECORD_BYTES:
                break
            page = halved(page)
        self._store.commit([put(record, self._version)])
