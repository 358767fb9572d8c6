"""Mistakes in kubetide's annotations, on an object of any kind."""

from collections.abc import Callable
from functools import lru_cache

from kubetide.admission.fields import Field, findings_of, peek
from kubetide.admission.variables import has_variable
from kubetide.manifests.kinds import is_ours
from kubetide.manifests.metadata import ADOPT_ANNOTATION, CLUSTERS_ANNOTATION, GROUP, OVERLAPS_ANNOTATION
from kubetide.model.base import JsonObject
from kubetide.model.findings import Finding
from kubetide.model.text import near_miss, quote
from kubetide.policy.protection import ALLOW_VOLUME_DELETION, EXCLUDE, PAUSE_UNTIL, meant_by, read_switch, read_time

_PREFIX = f"{GROUP}/"
_OWN = ("metadata", "annotations")
_LABELS = ("metadata", "labels")
_PLACES = (_OWN, ("spec", "template", *_OWN), ("spec", "jobTemplate", "spec", "template", *_OWN))
_READERS: dict[str, Callable[[str], object]] = {
    EXCLUDE: read_switch,
    PAUSE_UNTIL: read_time,
    ALLOW_VOLUME_DELETION: read_switch,
}
_ON_MANIFESTS = (ADOPT_ANNOTATION, CLUSTERS_ANNOTATION, OVERLAPS_ANNOTATION, f"{_PREFIX}timezone")
_ENDINGS = tuple(key.removeprefix(GROUP) for key in (*_READERS, *_ON_MANIFESTS))
_LIKENESS = 0.8


def has_own_annotations(data: JsonObject) -> bool:
    """Also a label that should be one."""
    is_labelled = not _READERS.keys().isdisjoint(peek(data, *_LABELS))
    return is_labelled or any(_seems_ours(key) for place in _PLACES for key in peek(data, *place))


def check_own_annotations(data: JsonObject) -> list[Finding]:
    return findings_of(data, _check)


def _check(root: Field) -> None:
    is_manifest = is_ours(root.value)
    for place in _PLACES:
        for key, value in peek(root.value, *place).items():
            if value is not None and _seems_ours(key):  # null is how a patch removes one
                field = root.mapping(*place)[key]
                if is_manifest:
                    _check_on_manifest(field, key)
                elif field.text() is not None:
                    _check_annotation(field, key, is_on_pods=place is not _OWN)
    for key in _READERS:
        if peek(root.value, *_LABELS).get(key) is not None and key not in peek(root.value, *_OWN):
            root.mapping(*_LABELS)[key].warn("no_effect", "has no effect as a label; move it to metadata.annotations")


def _check_on_manifest(field: Field, key: str) -> None:
    if _nearest(key.partition("/")[2], tuple(_READERS)):
        field.warn("no_effect", "has no effect on kubetide's own manifests; put it on the workload or its Namespace")
    else:
        _check_ignored(field, key, _ON_MANIFESTS)


def _check_annotation(field: Field, key: str, *, is_on_pods: bool) -> None:
    effect = "keeps the nodes of these pods awake" if is_on_pods else "leaves the affected workloads alone"
    until_fixed = "" if key == ALLOW_VOLUME_DELETION else f"; until it is fixed, kubetide {effect}"
    if key in _READERS:
        try:
            if not has_variable(field.value):
                _READERS[key](field.value)
        except ValueError as problem:
            field.warn("invalid", f"{problem}{until_fixed}")
    elif key.startswith(_PREFIX) and (meant := meant_by(key)):
        field.warn("unknown_key", f"should be {meant}{until_fixed}")
    else:
        _check_ignored(field, key, tuple(_READERS))


def _check_ignored(field: Field, key: str, known: tuple[str, ...]) -> None:
    """A typo that a reconcile does not notice, such as another domain."""
    if key not in known and (meant := _nearest(key.partition("/")[2], known)):
        field.warn("unknown_key", f"this key is not known, so it is ignored; did you mean {quote(meant)}?")


def _seems_ours(key: object) -> bool:
    if not isinstance(key, str):
        return False
    return key.startswith(_PREFIX) or (key.endswith(_ENDINGS) and _is_near_our_domain(key.partition("/")[0]))


@lru_cache(maxsize=256)
def _is_near_our_domain(domain: str) -> bool:
    return bool(near_miss(domain, [GROUP], _LIKENESS) or near_miss(domain.partition(".")[0], ["kubetide"], 1))


@lru_cache(maxsize=256)
def _nearest(name: str, known: tuple[str, ...]) -> str | None:
    """By the name alone, or the prefix that all keys share would make any two look alike."""
    meant = near_miss(name, [key.removeprefix(_PREFIX) for key in known], _LIKENESS)
    return meant and _PREFIX + meant
