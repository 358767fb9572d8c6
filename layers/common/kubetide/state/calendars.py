"""The stored Calendars."""

from contextlib import suppress

from kubetide.adapters.store.base import Record, Store
from kubetide.cron.days import CalendarDays
from kubetide.manifests.calendar import read_calendar
from kubetide.state.records import CALENDAR, UnreadableRecordError, read_manifest


def read_stored_calendar(record: Record) -> CalendarDays:
    """Raises UnreadableRecordError."""
    return read_manifest(record, read_calendar)


def stored_calendars(store: Store) -> dict[str, CalendarDays]:
    """Those that can be read."""
    found = {}
    for record in store.scan(CALENDAR):
        with suppress(UnreadableRecordError):
            found[record.key] = read_stored_calendar(record)
    return found
