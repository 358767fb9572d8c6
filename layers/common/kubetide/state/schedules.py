"""The stored schedules, of both kinds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from kubetide.adapters.store.base import Record
from kubetide.cron.days import CalendarDays
from kubetide.manifests.calendar import with_calendars
from kubetide.manifests.read_schedule import read_schedule
from kubetide.model.findings import error
from kubetide.policy.schedule import Schedule, TaintingSchedule
from kubetide.state.records import (
    TAINT_SCHEDULE,
    StoredManifest,
    UnreadableRecordError,
    decode,
)


class StoredSchedule(NamedTuple):
    schedule: Schedule
    deleting: str | None

    def with_calendars(self, calendars: Mapping[str, CalendarDays]) -> "StoredSchedule":
        """The days of a deleted one no longer matter."""
        if self.deleting or not self.schedule.calendars:
            return self
        return StoredSchedule(with_calendars(self.schedule, calendars, "in the store"), None)


def read_stored_schedule(record: Record) -> StoredSchedule:
    try:
        stored = decode(StoredManifest, record)
    except UnreadableRecordError as failure:
        kind = TaintingSchedule if record.partition == TAINT_SCHEDULE else Schedule
        return StoredSchedule(kind(record.key, None, errors=(error(failure.code, failure.message),)), None)
    schedule: Schedule
    if record.partition == TAINT_SCHEDULE:
        from kubetide.manifests.taint_schedule import check_taint_schedule

        schedule = check_taint_schedule(stored.manifest)[0]
    else:
        schedule = read_schedule(stored.manifest)
    return StoredSchedule(
        schedule if schedule.name == record.key else replace(schedule, name=record.key), stored.deleting
    )
