"""The stored Notifiers."""

from kubetide.adapters.store.base import Record
from kubetide.manifests.notifier import Notifier
from kubetide.model.errors import InvalidError
from kubetide.model.parsing import parse
from kubetide.model.text import quote
from kubetide.state.records import StoredManifest, UnreadableRecordError, decode


def read_notifier(record: Record) -> Notifier:
    """Raises UnreadableRecordError."""
    stored = decode(StoredManifest, record)
    try:
        notifier = parse(Notifier, stored.manifest)
    except InvalidError as failure:
        raise UnreadableRecordError(
            f"the stored notifier {quote(record.key)} is invalid ({failure.message}); apply it again"
        ) from None
    metadata = notifier.metadata.model_copy(update={"name": record.key, "resource_version": record.version})
    return notifier.model_copy(update={"metadata": metadata})
