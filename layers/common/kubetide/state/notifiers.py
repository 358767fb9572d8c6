"""The stored Notifiers."""

from functools import partial

from kubetide.adapters.store.base import Record
from kubetide.manifests.notifier import Notifier
from kubetide.model.parsing import parse
from kubetide.state.records import read_manifest


def read_notifier(record: Record) -> Notifier:
    """Raises UnreadableRecordError."""
    notifier = read_manifest(record, partial(parse, Notifier))
    metadata = notifier.metadata.model_copy(update={"name": record.key, "resource_version": record.version})
    return notifier.model_copy(update={"metadata": metadata})
