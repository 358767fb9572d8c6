"""Autoscalers that would fight over one workload.

A repository holds several environments, so two objects are compared only if they seem to be deployed together.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from kubetide.admission.cpu_and_memory import measured_by, resized_by
from kubetide.admission.fields import group_and_kind, mappings_in, peek
from kubetide.admission.horizontal import HPA, SCALED_OBJECT
from kubetide.admission.origin import Origin, Written
from kubetide.admission.variables import has_variable
from kubetide.admission.vpa import VPA_KINDS, is_vpa
from kubetide.model.base import JsonObject
from kubetide.model.findings import Finding, warning
from kubetide.model.text import quote

_TARGET_FIELDS = {HPA: "scaleTargetRef", SCALED_OBJECT: "scaleTargetRef", **dict.fromkeys(VPA_KINDS, "targetRef")}
# A patch of one of these may be what resolves a conflict.
_DECIDING_FIELDS = {"scaleTargetRef", "targetRef", "metrics", "triggers", "updatePolicy", "resourcePolicy"}
_TRANSFER = "scaledobject.keda.sh/transfer-hpa-ownership"


class _Autoscaler(NamedTuple):
    position: int
    data: JsonObject
    origin: Origin
    place: str

    @property
    def identity(self) -> tuple[str, str]:
        return self.data["kind"], _text(self.data, "metadata", "name")

    @property
    def target_field(self) -> str:
        return _TARGET_FIELDS[group_and_kind(self.data)]

    def __str__(self) -> str:
        return f"{self.identity[0]} {quote(self.identity[1])} ({self.place})"


class _Key(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str


class ScaledWorkload(NamedTuple):
    key: _Key
    containers: list[str]
    origin: Origin

    @property
    def identity(self) -> tuple[str, str]:
        return self.key.kind, self.key.name


_Member: TypeAlias = _Autoscaler | ScaledWorkload


def is_autoscaler(data: JsonObject) -> bool:
    return group_and_kind(data) in _TARGET_FIELDS


def is_workload(data: JsonObject) -> bool:
    """A patch seldom repeats the selector."""
    return {"selector", "template"} <= peek(data, "spec").keys()


def workload_of(data: JsonObject, origin: Origin) -> ScaledWorkload:
    containers = mappings_in(peek(data, "spec", "template", "spec").get("containers"))
    key = _key(data, origin.namespace or _text(data, "metadata", "namespace"), _text(data, "metadata", "name"))
    return ScaledWorkload(key, [_text(each, "name") for each in containers], origin)


def conflicts_among(
    written: Mapping[int, Written], workloads: Sequence[ScaledWorkload]
) -> Iterator[tuple[int, Finding]]:
    """Each warning, with the position of the autoscaler that it is about."""
    autoscalers = [_Autoscaler(position, each.data, each.origin, each.place) for position, each in written.items()]
    for key, members in _by_workload(autoscalers, workloads).items():
        for together in _deployed_together(key, members) if len(members) > 1 else ():
            for autoscaler, finding in _conflicts(f"{key.kind} {quote(key.name)}", together):
                yield autoscaler.position, finding


def _by_workload(autoscalers: Sequence[_Autoscaler], workloads: Sequence[ScaledWorkload]) -> dict[_Key, list[_Member]]:
    members = defaultdict[_Key, list[_Member]](list)
    in_doubt = {each.identity for each in autoscalers if _is_patch(each) and _may_resolve(each.data)}
    for each in autoscalers:
        if not (_is_patch(each) or each.identity in in_doubt or _is_kedas_own(each.data)):
            target = peek(each.data, "spec", each.target_field)
            namespace = each.origin.namespace or _text(each.data, "metadata", "namespace")
            members[_key(target, namespace, target["name"])].append(each)
    for workload in workloads:
        if workload.key in members and not workload.origin.is_patch:
            members[workload.key].append(workload)
    return members


def _deployed_together(key: _Key, members: Sequence[_Member]) -> list[list[_Member]]:
    """Groups them as widely as it can with no object twice in a group, since a copy is for another environment."""
    scopes: list[Callable[[Origin], object]] = [
        lambda origin: origin.kustomization or ("" if key.namespace else origin.folder),
        lambda origin: origin.kustomization or origin.folder,
        lambda origin: origin.kustomization or origin.file,
    ]
    for scope in scopes[-1:] if any(map(has_variable, key)) else scopes:
        groups = defaultdict[object, list[_Member]](list)
        for each in members:
            groups[scope(each.origin)].append(each)
        if all(len({each.identity for each in group}) == len(group) for group in groups.values()):
            break
    return list(groups.values())


def _conflicts(workload: str, together: Sequence[_Member]) -> Iterator[tuple[_Autoscaler, Finding]]:
    containers = next((each.containers for each in together if isinstance(each, ScaledWorkload)), [])
    distinct = dict[tuple[str, str], _Autoscaler]()
    for each in together:
        if isinstance(each, _Autoscaler) and (first := distinct.setdefault(each.identity, each)) is not each:
            yield each, warning("duplicate_name", f"replaces {first}; rename or remove one", "metadata.name")
    taken_over = {_hpa_taken_over(each.data) for each in distinct.values()}
    horizontal = [each for each in distinct.values() if not is_vpa(each.data) and each.identity not in taken_over]
    vertical = [each for each in distinct.values() if is_vpa(each.data) and resized_by(each.data, containers)]
    for rivals in (horizontal, vertical):
        for each in rivals[1:]:
            message = f"{rivals[0]} also scales {workload}; remove all but one"
            yield each, warning("two_autoscalers", message, f"spec.{each.target_field}")
    resized = resized_by(vertical[0].data, containers) if vertical else set()
    for each in horizontal:
        if shared := " and ".join(sorted({use.resource for use in measured_by(each.data) & resized})):
            fix = f'leave {shared} out of controlledResources, set updateMode: "Off", or scale on another metric'
            message = f"resizes the {shared} of {workload}, on which {each} scales it; {fix}"
            yield vertical[0], warning("vpa_and_hpa", message, "spec.targetRef")


def _is_patch(autoscaler: _Autoscaler) -> bool:
    has_target = _text(autoscaler.data, "spec", autoscaler.target_field, "name")
    return autoscaler.origin.is_patch or "$patch" in autoscaler.data or not has_target


def _may_resolve(patch: JsonObject) -> bool:
    return "$patch" in patch or not _DECIDING_FIELDS.isdisjoint(peek(patch, "spec"))


def _is_kedas_own(data: JsonObject) -> bool:
    """The HPA that KEDA makes for a ScaledObject, as `kubectl get` shows it."""
    owners = mappings_in(peek(data, "metadata").get("ownerReferences"))
    return any(each.get("kind") == SCALED_OBJECT[1] for each in owners)


def _hpa_taken_over(data: JsonObject) -> tuple[str, str] | None:
    name = _text(data, "spec", "advanced", "horizontalPodAutoscalerConfig", "name")
    return (HPA[1], name) if _text(data, "metadata", "annotations", _TRANSFER) == "true" else None


def _key(typed: JsonObject, namespace: str, name: str) -> _Key:
    """KEDA's default is a Deployment, and an HPA may name one by an older group or by none."""
    group, kind = group_and_kind(typed)
    return _Key("apps" if group in ("", "extensions") else group, kind or "Deployment", namespace, name)


def _text(data: JsonObject, *keys: str) -> str:
    value = peek(data, *keys[:-1]).get(keys[-1])
    return value if isinstance(value, str) else ""
