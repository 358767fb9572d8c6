"""Registered clusters, and the taints that are edited on them."""

from contextlib import suppress
from datetime import datetime

from kubetide.adapters.store.base import Record, Store
from kubetide.manifests.cluster import Cluster
from kubetide.manifests.metadata import TIMED_TAINTS_ANNOTATION
from kubetide.model.base import JsonObject
from kubetide.model.errors import InvalidError
from kubetide.model.parsing import parse
from kubetide.model.taint import Taint
from kubetide.model.text import quote
from kubetide.state.records import CLUSTER, TIMED_TAINTS, StoredManifest, UnreadableRecordError, decode, encode, require
from kubetide.state.timed_taints import decode_timed_taints
from kubetide.taints.ownership import Tainted


def read_cluster(record: Record) -> Cluster:
    """With the taints that were added by edits. Raises UnreadableRecordError."""
    stored = decode(StoredManifest, record)
    try:
        return parse(Cluster, effective_manifest(stored))
    except InvalidError as failure:
        raise UnreadableRecordError(
            f"the stored cluster {quote(record.key)} is corrupt ({failure.message}); apply it again or delete it"
        ) from None


def effective_manifest(stored: StoredManifest) -> JsonObject:
    if not stored.added_taints:
        return stored.manifest
    declared = parse(Cluster, stored.manifest).spec.taints
    taints = {(taint.key, taint.effect): taint for taint in (*declared, *stored.added_taints)}
    return with_taints(stored.manifest, list(taints.values()))


def require_cluster(store: Store, name: str) -> Cluster:
    return read_cluster(require(store, CLUSTER, name))


def registered_clusters(store: Store, now: datetime) -> list[JsonObject]:
    """The manifests that can be read, by name, with their timed taints."""
    manifests, timed = [], {each.key: each for each in store.scan(TIMED_TAINTS)}
    for record in store.scan(CLUSTER):
        with suppress(UnreadableRecordError):
            cluster = read_cluster(record)
            taints = decode_timed_taints(timed.get(record.key)).beside(cluster.spec.taints, now).taints
            manifests.append(with_taints(cluster.model_dump(exclude_none=True), taints))
    return manifests


def with_timed_taints(manifest: JsonObject, tainted: Tainted) -> JsonObject:
    if not tainted.timed:
        return manifest
    metadata, timed = manifest["metadata"], ",".join(str(each.taint) for each in tainted.timed)
    annotations = (metadata.get("annotations") or {}) | {TIMED_TAINTS_ANNOTATION: timed}
    return with_taints(manifest, tainted.taints) | {"metadata": metadata | {"annotations": annotations}}


def without_timed_taints(manifest: JsonObject) -> JsonObject:
    """Of a valid manifest."""
    annotations = dict(manifest["metadata"].get("annotations") or {})
    if (timed := annotations.pop(TIMED_TAINTS_ANNOTATION, None)) is None:
        return manifest
    metadata = {key: value for key, value in manifest["metadata"].items() if key != "annotations"}
    lasting = [each for each in parse(Cluster, manifest).spec.taints if str(each) not in timed.split(",")]
    return with_taints(manifest, lasting) | {
        "metadata": metadata | ({"annotations": annotations} if annotations else {})
    }


def with_lasting_taints(record: Record, taints: list[Taint]) -> Record:
    """What an edit adds is kept apart from the manifest, so that `apply` keeps it."""
    stored = decode(StoredManifest, record)
    declared = [taint for taint in parse(Cluster, stored.manifest).spec.taints if taint in taints]
    added = [taint for taint in taints if taint not in declared or taint in stored.added_taints]
    edited = stored.model_copy(update={"manifest": with_taints(stored.manifest, declared), "added_taints": added})
    return encode(CLUSTER, record.key, edited)


def with_taints(manifest: JsonObject, taints: list[Taint]) -> JsonObject:
    spec = {key: value for key, value in manifest["spec"].items() if key != "taints"}
    return manifest | {"spec": spec | ({"taints": [taint.model_dump() for taint in taints]} if taints else {})}
