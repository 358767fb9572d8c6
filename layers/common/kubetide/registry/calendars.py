"""Refuses edits after which a stored schedule would name a Calendar that is not there."""

from collections.abc import Iterator, Sequence

from kubetide.adapters.deadline import Deadline
from kubetide.adapters.store.base import Record, delete
from kubetide.manifests.batch import Checked
from kubetide.manifests.calendar import unknown_calendars
from kubetide.model.errors import ConflictError
from kubetide.model.findings import Finding
from kubetide.model.text import first_of, quote
from kubetide.registry.edits import Edit, Edited, EditReport, carry_out
from kubetide.state.installation import Installation
from kubetide.state.records import CALENDAR, require


def delete_calendar(
    installation: Installation, name: str, *, who: str, dry_run: bool, deadline: Deadline
) -> EditReport:
    edits = [calendar_deletion(require(installation.store, CALENDAR, name))]
    check_none_is_in_use(installation, edits)
    return carry_out(installation, edits, who=who, dry_run=dry_run, deadline=deadline)


def calendar_deletion(record: Record) -> Edit:
    return Edit(Edited(kind="calendar", name=record.key, action="deleted"), [delete(record)])


def check_none_is_in_use(installation: Installation, edits: Sequence[Edit]) -> None:
    deleted = [each.edited.name for each in edits if (each.edited.kind, each.edited.action) == (CALENDAR, "deleted")]
    if not deleted:
        return
    after = installation.configuration().after(change for edit in edits for change in edit.changes)
    for name in deleted:
        if users := after.users_of(name):
            schedules = first_of(list(map(quote, users)))
            raise ConflictError(
                f"the calendar {quote(name)} cannot be deleted, since the schedule {schedules} would lose "
                "its days; remove it there first",
                code="in_use",
            )


def missing_calendars(installation: Installation, checked: Sequence[Checked]) -> Iterator[tuple[int, Finding]]:
    """Each error comes with the index of its manifest."""
    naming = [(index, own) for index, each in enumerate(checked) if (own := each.any_schedule) and own.calendars]
    if naming:
        known = installation.configuration().calendars.keys() | {each.name for each in checked if each.calendar}
        for index, schedule in naming:
            yield from ((index, each) for each in unknown_calendars(schedule, known, "in the store or in this request"))
