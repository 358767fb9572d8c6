"""What people ask of a stored Notifier besides applying it: how it fares, and its deletion."""

from collections.abc import Iterator
from itertools import islice

from kubetide.adapters.deadline import Deadline
from kubetide.adapters.store.base import ANY_VERSION, MAX_COMMIT_WRITES, Record, RecordChange, Store, delete
from kubetide.manifests.notifier import Notifier
from kubetide.model.errors import InvalidError
from kubetide.registry.edits import Edit, Edited, EditReport, carry_out
from kubetide.reporting.notifications.deliveries import Deliveries
from kubetide.reporting.notifications.outbox import waiting_for
from kubetide.state.installation import Installation
from kubetide.state.records import DELIVERY, NOTIFIER, OUTBOX, decode_or_none, require


def deliveries_of(store: Store, name: str) -> Deliveries:
    return decode_or_none(Deliveries, store.get(DELIVERY, name)) or Deliveries()


def problems_of(installation: Installation, notifier: Notifier) -> Iterator[str]:
    """Without sending anything. Outside the stack, a variable may be set only in the process that sends."""
    from kubetide.reporting.notifications.receivers import check_secrets

    try:
        check_secrets(notifier.spec, reads_variables=not installation.allow_local)
    except InvalidError as failure:
        yield failure.message
    if cause := deliveries_of(installation.store, notifier.metadata.name).last_error:
        yield f"its last message was not delivered: {cause}"


def delete_notifier(
    installation: Installation, name: str, *, who: str, dry_run: bool, deadline: Deadline
) -> EditReport:
    edit = notifier_deletion(installation.store, require(installation.store, NOTIFIER, name))
    return carry_out(installation, [edit], who=who, dry_run=dry_run, deadline=deadline)


def notifier_deletion(store: Store, record: Record) -> Edit:
    """With what waits for it, or the next notifier of that name would get that."""
    keys = [each.record.key for each in islice(waiting_for(store, record.key), MAX_COMMIT_WRITES - 3)]
    others = [(DELIVERY, record.key), *((OUTBOX, key) for key in keys)]
    changes = [delete(record), *(RecordChange(partition, key, None, ANY_VERSION) for partition, key in others)]
    return Edit(Edited(kind="notifier", name=record.key, action="deleted"), changes)
