"""The stored Calendars."""

from contextlib import suppress

from kubetide.adapters.store.base import Record, Store
from kubetide.cron.days import CalendarDays
from kubetide.manifests.calendar import read_calendar
from kubetide.model.errors import InvalidError
from kubetide.model.text import quote
from kubetide.state.records import CALENDAR, StoredManifest, UnreadableRecordError, decode


def read_stored_calendar(record: Record) -> CalendarDays:
    """Raises UnreadableRecordError."""
    stored = decode(StoredManifest, record)
    try:
        return read_calendar(stored.manifest)
    except InvalidError as failure:
        raise UnreadableRecordError(
            f"the stored calendar {quote(record.key)} is invalid ({failure.message}); apply it again"
        ) from None


def stored_calendars(store: Store) -> dict[str, CalendarDays]:
    """Those that can be read."""
    found = {}
    for record in store.scan(CALENDAR):
        with suppress(UnreadableRecordError):
            found[record.key] = read_stored_calendar(record)
    return found
