"""Which workloads kube-downscaler or GoKubeDownscaler scales, and by whose annotations."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from kubetide.admission.fields import mappings_in, peek
from kubetide.manifests.convert.downscaler_rules import downtime_of
from kubetide.manifests.convert.downscaler_scope import (
    REPLICAS,
    SAVED,
    Annotations,
    annotation,
    read_scope,
    settings_of,
)
from kubetide.manifests.convert.rules import Downtime, ForeignRule, WorkloadChoice
from kubetide.manifests.convert.source import Draft, Foreign, ObjectMeta, Options, unconvertible
from kubetide.manifests.convert.timeline import ALWAYS, Timeline
from kubetide.manifests.convert.workloads import (
    RESOURCES,
    AutoscalerSpec,
    ForeignTargetRef,
    WorkloadName,
    key_of,
    kind_of,
)
from kubetide.manifests.target_kinds import AUTOSCALER_VERSIONS, CRON_JOB, HPA, SCALED_OBJECT
from kubetide.model.base import JsonObject
from kubetide.model.errors import InvalidError
from kubetide.model.parsing import parse
from kubetide.model.text import quote
from kubetide.policy.targets import Kind

_KINDS = {name: Kind.of(*resource) for name, resource in RESOURCES.items()}
_HOLDING_BACK = {"exclude", "exclude-until", "force-uptime"}
_ANNOTATIONS = "metadata.annotations"
# The defaults of --exclude-namespaces. GoKubeDownscaler finds its patterns anywhere in a name.
_SKIPPED_NAMESPACES = {"py": re.compile("^kube-system$"), "go": re.compile("kube-system|kube-downscaler")}
# Those of --exclude-deployments, which hold for every kind.
_SKIPPED_NAMES = {"py": ("py-kube-downscaler", "kube-downscaler", "downscaler"), "go": ()}
_ORDER = {SCALED_OBJECT.name: 0, "Namespace": 2}


class _Object(Foreign):
    api_version: str
    kind: str
    metadata: ObjectMeta


class Downscaler:
    """A workload inherits from its Namespace, and a Namespace leaves out its workloads. So `read` them in `order`."""

    def __init__(
        self, objects: Iterable[JsonObject], options: Options, index: Mapping[WorkloadName, JsonObject]
    ) -> None:
        self._options, self._index = options, index
        self._included = [_KINDS[name] for name in options.resources]
        self._of_namespace: dict[str, Annotations | None] = {}  # None if it cannot be read
        self._left_out = defaultdict[tuple[str, Kind], set[str]](set)
        self._paused: set[WorkloadName] = set()
        self._with_workloads = {key.namespace for key in index if key.kind in self._included}
        for data in objects:
            if data.get("kind") == "Namespace" and isinstance(name := peek(data, "metadata").get("name"), str):
                self._of_namespace[name] = None
                with suppress(InvalidError):
                    self._of_namespace[name] = read_scope(data, options, Draft())

    @staticmethod
    def order(data: JsonObject) -> int:
        return _ORDER.get(str(data.get("kind")), 1)

    def reads(self, data: JsonObject) -> bool:
        key = key_of(data, self._options.namespace)
        if data.get("kind") == "ReplicaSet" or (key and self._is_kedas_hpa(data, key)):  # with its owner's annotations
            return False
        if settings_of(data) or settings_of(peek(data, *_path_to_pod(data))):
            return True
        if not (key and key.kind in self._included and self._of_namespace.get(key.namespace)):
            return False
        if self._is_skipped(key.namespace):  # its Namespace has the warning
            return False
        is_owned = self._options.dialect == "py" and bool(_controllers(data))
        return key.kind in AUTOSCALER_VERSIONS or is_owned or key.name in _SKIPPED_NAMES[self._options.dialect]

    def read(self, data: JsonObject, draft: Draft) -> list[ForeignRule]:
        source = parse(_Object, data)
        name = source.metadata.name
        if source.kind == "Namespace":
            if self._is_skipped(name):
                return _skip(data, f"the namespace {quote(name)}", "--exclude-namespaces", draft)
            return self._read_namespace(name, data, draft)
        self._name_those_of_pods(data, draft)
        if source.kind == "Pod":
            return []
        namespace = draft.namespace_of(source.metadata, self._options.namespace)
        kind = kind_of(source.api_version, source.kind)
        if self._is_skipped(namespace):
            return _skip(data, f"the namespace {quote(namespace)}", "--exclude-namespaces", draft)
        if name in _SKIPPED_NAMES[self._options.dialect]:
            self._left_out[namespace, kind].add(name)
            return _skip(data, f"the name {quote(name)}", "--exclude-deployments", draft)
        try:
            return self._read_workload(source, data, WorkloadName(namespace, kind, name), draft)
        except InvalidError:
            self._left_out[namespace, kind].add(name)  # its Namespace's times were not meant for it
            raise

    def _is_skipped(self, namespace: str) -> bool:
        return bool(_SKIPPED_NAMESPACES[self._options.dialect].search(namespace))

    def _is_kedas_hpa(self, data: JsonObject, key: WorkloadName) -> bool:
        """Only if its ScaledObject is in the input, or else the annotations would be lost."""
        return key.kind == HPA and any(
            owner.get("kind") == SCALED_OBJECT.name
            and WorkloadName(key.namespace, SCALED_OBJECT, str(owner.get("name"))) in self._index
            for owner in _controllers(data)
        )

    def _name_those_of_pods(self, data: JsonObject, draft: Draft) -> None:
        path = _path_to_pod(data)
        repeated = settings_of(data).items() if path else ()  # charts often write the same ones in both places
        for name, text in settings_of(peek(data, *path)).items():
            field = annotation(name, under=".".join(path))
            if name == "force-uptime" and self._options.dialect == "py":
                draft.differs("is not carried over from a pod; use kubetide wake", field)
            elif (name, text) not in repeated:
                draft.to_do("has no effect on a pod; move it to the workload's own metadata.annotations", field)

    def _read_namespace(self, name: str, data: JsonObject, draft: Draft) -> list[ForeignRule]:
        scope = read_scope(data, self._options, draft)
        resources = [each for each in self._options.resources if _KINDS[each] not in AUTOSCALER_VERSIONS]
        by_count = defaultdict[int, list[WorkloadChoice]](list)
        for each in resources:
            kind, left_out = _KINDS[each], frozenset(self._left_out[name, _KINDS[each]])
            by_count[self._low(kind, Annotations(), scope)].append(
                WorkloadChoice(RESOURCES[each][0], kind, excluded=left_out)
            )
        rules = []
        for low, selections in by_count.items():
            if timeline := downtime_of(Annotations(), scope, low, self._options.dialect, draft):
                self._name_a_rise(low, None, draft)
                rules.append(ForeignRule(draft, name, name, selections, Downtime(timeline)))
        if rules and self._may_lack_workloads(name, data):
            message = f"the schedule takes all {' and '.join(resources)} of {quote(name)}, and the input has none"
            draft.to_do(f"{message}; add them, so that their own annotations are honoured", _ANNOTATIONS)
        elif not rules and ALWAYS not in scope.times.get("exclude", ()):
            message = f"{quote(name)} is never scaled down as a whole, so it gets no schedule"
            draft.to_do(f"{message}; if a flag such as --default-uptime gives its times, add them here", _ANNOTATIONS)
        return rules

    def _may_lack_workloads(self, namespace: str, data: JsonObject) -> bool:
        """In an export from a cluster, which has UIDs, a namespace may be empty."""
        is_exported = "uid" in peek(data, "metadata") and bool(self._with_workloads)
        return namespace not in self._with_workloads and not is_exported

    def _read_workload(self, source: _Object, data: JsonObject, key: WorkloadName, draft: Draft) -> list[ForeignRule]:
        own, inherited = read_scope(data, self._options, draft), self._of_namespace.get(key.namespace, Annotations())
        if inherited is None:
            raise unconvertible("it inherits from its Namespace, so correct that one's annotations first", "metadata")
        if self._is_passed_over(data, key, own, inherited, draft):
            return []
        low, is_autoscaler = self._low(key.kind, own, inherited), key.kind in AUTOSCALER_VERSIONS
        timeline = self._timeline(key.kind, own, inherited, low, draft)
        if key.kind in self._included and not is_autoscaler and not self._leaves_namespace(key, timeline, inherited):
            return []
        if key.kind == SCALED_OBJECT:
            self._leave_to_keda(
                _target(source, data, key.kind).workload(key.namespace), draft, is_scaled=bool(timeline)
            )
        if not timeline:
            if not inherited:
                draft.to_do("nothing in the input ever scales it down, so it gets no schedule", _ANNOTATIONS)
            return []
        target = _target(source, data, key.kind)
        if key.kind == HPA and not low and not self._may_stop(target.workload(key.namespace), own, draft):
            return []
        self._name_differences(key.kind, low, peek(data, "spec"), draft)
        timing = Downtime(timeline, pauses_keda=key.kind == SCALED_OBJECT)
        return [
            ForeignRule(draft, key.namespace, f"{key.namespace}.{key.name}", [WorkloadChoice.named_by(target)], timing)
        ]

    def _is_passed_over(
        self, data: JsonObject, key: WorkloadName, own: Annotations, inherited: Annotations, draft: Draft
    ) -> bool:
        """Whether it has no say in the schedules. Warns if its owner would expect it to."""
        is_included, is_autoscaler = key.kind in self._included, key.kind in AUTOSCALER_VERSIONS
        if inherited and not (own.times or is_autoscaler):
            _name_if_missed(data, key, draft, is_included=is_included)
        if not own and not (is_autoscaler and is_included):
            if not inherited and not draft.findings:
                draft.to_do("it was scaled down by its Namespace or by a flag, and the input has neither", "metadata")
            return True
        if self._options.dialect == "go" and (key in self._paused or _controllers(data)):
            why = "scales its ScaledObject instead" if key in self._paused else "leaves it to its controller"
            draft.to_do(f"are not read, since GoKubeDownscaler {why}", _ANNOTATIONS)
            return True
        return False

    def _timeline(
        self, kind: Kind, own: Annotations, inherited: Annotations, low: int, draft: Draft
    ) -> Timeline | None:
        """None if the downscaler never scales it."""
        # Annotations show that the controller was told to scale their kind, unless they only hold it back.
        if not (kind in self._included or kind in AUTOSCALER_VERSIONS or _asks_for_scaling(own)):
            return None
        if ALWAYS in own.times.get("force-uptime", ()):
            return Timeline("baseline")  # which wakes it, if it was left asleep
        return downtime_of(own, inherited, low, self._options.dialect, draft)

    def _may_stop(self, workload: WorkloadName, of_hpa: Annotations, draft: Draft) -> bool:
        """A downscaler cannot set an HPA to 0. So 0 is converted only for the HPA's own times, if unopposed."""
        if not _asks_for_scaling(of_hpa):
            return False
        if settings_of(self._index.get(workload, {})).keys() <= SAVED:
            return True
        message = f"is 0, which an HPA does not take as its minimum, so {quote(workload.name)} keeps its own times"
        cure = "set 1 or more, or remove the HPA's annotations"
        draft.to_do(f"{message}; {cure}", annotation(REPLICAS[self._options.dialect]))
        return False

    def _leave_to_keda(self, workload: WorkloadName, draft: Draft, *, is_scaled: bool) -> None:
        """Also if the ScaledObject is excluded: to stop the workload, kubetide would have to pause it."""
        self._paused.add(workload)
        self._left_out[workload.namespace, workload.kind].add(workload.name)
        is_skipped = self._options.dialect == "go" and SCALED_OBJECT in self._included
        if self._of_namespace.get(workload.namespace) and not (is_scaled or is_skipped):
            message = f"the downscaler still stops {quote(workload.name)} itself, but no schedule does"
            draft.differs(f"{message}; to have it stopped, take it out of its Namespace's excludeNames", _ANNOTATIONS)

    def _low(self, kind: Kind, own: Annotations, inherited: Annotations) -> int:
        if kind == CRON_JOB and self._options.dialect == "go":  # it is suspended whatever the count
            return 0
        return (inherited.replicas or 0) if own.replicas is None else own.replicas

    def _leaves_namespace(self, key: WorkloadName, timeline: Timeline | None, inherited: Annotations) -> bool:
        low = self._low(key.kind, Annotations(), inherited)
        if timeline and timeline == downtime_of(Annotations(), inherited, low, self._options.dialect, Draft()):
            return False
        self._left_out[key.namespace, key.kind].add(key.name)
        return True

    def _name_differences(self, kind: Kind, low: int, spec: JsonObject, draft: Draft) -> None:
        if kind not in self._included:
            message = "the downscaler scales this kind only if told to; confirm that with --include-resources"
            draft.to_do(f"{message}, or else drop the schedule", "kind")
        if kind == HPA and not low:
            message = "is 0, which an HPA does not take as its minimum, but kubetide stops the workload"
            draft.differs(message, annotation(REPLICAS[self._options.dialect]))
        elif kind == SCALED_OBJECT and low:
            message = (
                f"kubetide sets KEDA's minimum to {low} in place of pausing it, so its triggers can still add more"
            )
            draft.differs(message, annotation(REPLICAS[self._options.dialect]))
        else:
            self._name_a_rise(low, spec.get("minReplicas" if kind == HPA else "replicas"), draft)

    def _name_a_rise(self, low: int, replicas: object, draft: Draft) -> None:
        if low and not (isinstance(replicas, int) and replicas >= low):
            message = f"kubetide also raises a workload to {low} if it has fewer, which the downscaler does not"
            draft.differs(message, annotation(REPLICAS[self._options.dialect]))


def _skip(data: JsonObject, what: str, flag: str, draft: Draft) -> list[ForeignRule]:
    if settings_of(data).get("exclude", "").lower() != "true":
        message = f"the downscaler skips {what} by default, and so do the schedules"
        cure = f'confirm that with downscaler/exclude: "true", or, if you changed {flag}, write its schedule by hand'
        draft.to_do(f"{message}; {cure}", "metadata.name")
    return []


def _name_if_missed(data: JsonObject, key: WorkloadName, draft: Draft, *, is_included: bool) -> None:
    """It goes by the times of its Namespace, but that one's schedule does not take it."""
    if not is_included:
        message = f"the downscaler seems to scale it, but its Namespace's schedule takes no {key.kind.name}"
        draft.differs(f"{message}; see --include-resources, or wake it before you hand over", _ANNOTATIONS)
    elif _controllers(data):
        message = "its Namespace's schedule skips what a controller owns; to have it scaled, name it in a target"
        draft.differs(message, "metadata.ownerReferences")


def _path_to_pod(data: JsonObject) -> tuple[str, ...]:
    paths = {"Pod": (), CRON_JOB.name: ("spec", "jobTemplate", "spec", "template")}
    return paths.get(str(data.get("kind")), ("spec", "template"))


def _asks_for_scaling(own: Annotations) -> bool:
    return not own.times.keys() <= _HOLDING_BACK


def _controllers(data: JsonObject) -> list[JsonObject]:
    return [owner for owner in mappings_in(peek(data, "metadata").get("ownerReferences")) if owner.get("controller")]


def _target(source: _Object, data: JsonObject, kind: Kind) -> ForeignTargetRef:
    if kind in AUTOSCALER_VERSIONS:
        return parse(AutoscalerSpec, data.get("spec"), under="spec").scale_target_ref
    if kind not in _KINDS.values():
        raise unconvertible(f"kubetide cannot scale a {quote(source.kind)}; leave it to the downscaler", "kind")
    return ForeignTargetRef(api_version=source.api_version, kind=source.kind, name=source.metadata.name)
