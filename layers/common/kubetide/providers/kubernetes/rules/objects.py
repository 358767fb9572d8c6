"""The little that scaling needs to know of a workload or an autoscaler."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from kubetide.manifests.target_kinds import (
    AUTOSCALER_VERSIONS,
    BUILT_IN_VERSIONS,
    CRON_JOB,
    DEPLOYMENT,
    HPA,
    KNATIVE_SERVICE,
    REVISION,
    SCALED_OBJECT,
    STATEFUL_SET,
)
from kubetide.model.base import JsonObject
from kubetide.policy.observed import Key, Running
from kubetide.policy.targets import Kind
from kubetide.policy.usage import Size
from kubetide.providers.kubernetes.rules.fields import REPLICAS, FieldPath, read_keda_switch, value_at
from kubetide.providers.kubernetes.rules.kinds import (
    KEDA,
    KINDS,
    KNATIVE,
    RUN_STRATEGIES,
    SCALER_VERSIONS,
    KindRule,
    operator_with,
    rule_of,
)
from kubetide.providers.kubernetes.rules.ownership import LAST_APPLIED, Writer, writers_of
from kubetide.providers.kubernetes.rules.readiness import condition, status_list

NOTE = "kubetide.dev/reason"
HOLD_COPY = "kubetide.dev/hold"
STOPPED = "kubetide.dev/stopped"  # kubetide turned the object off, and saved no baseline
_KEDA_PAUSES = (f"{KEDA}paused", f"{KEDA}paused-scale-in", f"{KEDA}paused-scale-out")
_ANNOTATION_PREFIXES = ("kubetide.dev/", "downscaler/")
_RETENTION = ("persistentVolumeClaimRetentionPolicy", "whenScaled")
_RABBITMQ_OVERRIDE = ("override", "statefulSet", "spec")


class Values(NamedTuple):
    """The fields that kubetide may change; None is an absent one. An autoscaler's count is its minimum."""

    replicas: int | None
    maximum: int | None = None
    paused_at: int | None = None  # the count at which KEDA is paused, or 0 for a hibernated database
    forced: int | None = None  # 1 if KEDA is told to take its triggers for active


class JobTimes(NamedTuple):
    """When a CronJob runs."""

    schedule: str
    zone: str | None
    deadline_seconds: int | None
    last_run: str | None


@dataclass(frozen=True, slots=True)
class KubeObject:
    kind: Kind
    namespace: str
    name: str
    version: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    has_controller: bool
    paths: tuple[FieldPath, ...]
    values: Values
    writers: tuple[tuple[Writer, ...], ...]  # for each of the paths
    annotation_writers: Mapping[str, tuple[Writer, ...]]  # of NOTE and HOLD_COPY, if it has them
    problem: str | None = None  # why `values` could not be read
    scales: Key | None = None  # an autoscaler's workload
    scales_version: str | None = None
    reads_metrics: bool = False  # an autoscaler that is working out the count from them
    paused_by: str | None = None  # the annotation with which a ScaledObject's owner has stopped KEDA
    idle_count: int | None = None  # to which a ScaledObject goes while no trigger is active
    last_applied: str | None = None  # its manifest; kept only if it has no labels, as then an apply may erase ours
    deletes_volumes: bool = False
    job_times: JobTimes | None = None
    running: Running = Running()  # noqa: RUF009
    operates: str | None = None  # the operator that it runs
    routes: tuple[str, ...] = ()  # the Revisions to which a Knative Service sends traffic
    shards: int | None = None
    pod_size: Size | None = None
    uid: str = ""
    touched_at: str = ""
    changed_at: str = ""  # when a StatefulSet was last written, by the cluster's clock

    @property
    def rule(self) -> KindRule:
        return rule_of(self.kind)

    @property
    def key(self) -> Key:
        return Key(self.kind, self.namespace, self.name)

    @property
    def is_switch(self) -> bool:
        """Whether it is only on or off, as a CronJob is, and has no count."""
        return self.paths[0].is_switch

    @property
    def idles(self) -> bool:
        """Whether it goes below its minimum."""
        return self.idle_count is not None

    @property
    def pods_a_replica(self) -> int:
        return max(self.shards, 1) if self.rule.has_shards and type(self.shards) is int else 1

    def count(self, values: Values) -> int:
        """An absent count is what the object's controller takes it for."""
        return _count(self.rule, values)

    def with_count(self, count: int, baseline: Values) -> Values:
        if not self.rule.hibernates:
            return Values(count)
        return Values(count, paused_at=baseline.paused_at or None) if count else self.values._replace(paused_at=0)

    def is_off(self, values: Values) -> bool:
        """Switched off, or paused at 0."""
        return values.replicas == 0 if self.is_switch else values.paused_at == 0

    @property
    def was_stopped_by_us(self) -> bool:
        """Argo CD and Flux come to own the value that they find, also where it is ours."""
        if not self.is_off(self.values):
            return False
        writers = self.writers[0 if self.is_switch else Values._fields.index("paused_at")]
        we_did = STOPPED in self.annotations or any(each.is_kubetide for each in writers)
        return we_did and all(each.is_kubetide or each.applies_what_it_finds for each in writers)

    def is_applied_without_count(self) -> bool:
        with suppress(ValueError, RecursionError):
            return (
                self.last_applied is not None and value_at(json.loads(self.last_applied), *self.paths[0].steps) is None
            )
        return False

    def __str__(self) -> str:
        return f"{self.kind.name} {self.name}"


def read_object(kind: Kind, data: JsonObject, replicas: FieldPath = REPLICAS) -> KubeObject:
    """`replicas` is for a kind that has no row in KINDS."""
    metadata, spec = data["metadata"], value_at(data, "spec") or {}
    rule = rule_of(kind)
    paths = tuple(path.as_in(data) for path in rule.fields) if kind in KINDS else (replicas,)
    try:
        values, problem = Values(*(path.read(value_at(data, *path.steps)) for path in paths)), None
    except ValueError as failure:
        values, problem = Values(None), str(failure)
    namespace = metadata.get("namespace", "")
    scaled_version, scaled = _scale_target(kind, data) if kind in SCALER_VERSIONS else (None, None)
    annotations = relevant_annotations(data, *([KNATIVE] if kind == REVISION else []))
    labels, managed = metadata.get("labels") or {}, metadata.get("managedFields") or ()
    return KubeObject(
        kind=kind,
        namespace=namespace,
        name=metadata["name"],
        version=metadata["resourceVersion"],
        labels=labels,
        annotations=annotations,
        has_controller=any(owner.get("controller") for owner in metadata.get("ownerReferences") or ()),
        paths=paths,
        values=values,
        writers=tuple(writers_of(managed, path.steps) for path in paths),
        annotation_writers={
            key: writers_of(managed, ("metadata", "annotations", key))
            for key in (NOTE, HOLD_COPY)
            if key in annotations
        },
        problem=problem,
        scales=scaled,
        scales_version=scaled_version,
        reads_metrics=bool(scaled) and condition(data, "ScalingActive" if kind == HPA else "Ready").status == "True",
        paused_by=_keda_pause(metadata) if kind == SCALED_OBJECT else None,
        idle_count=value_at(spec, "idleReplicaCount") if kind == SCALED_OBJECT else None,
        last_applied=None if metadata.get("labels") else value_at(metadata, "annotations", LAST_APPLIED),
        deletes_volumes="Delete" in (value_at(spec, *_RETENTION), value_at(spec, *_RABBITMQ_OVERRIDE, *_RETENTION)),
        job_times=_job_times(data) if kind == CRON_JOB else None,
        running=rule.running(data, _count(rule, values)),
        operates=operator_of(data) if kind in (DEPLOYMENT, STATEFUL_SET) else None,
        routes=_routes(data) if kind == KNATIVE_SERVICE else (),
        shards=value_at(spec, "shards"),
        pod_size=rule.size and rule.size(spec),
        uid=metadata.get("uid", ""),
        touched_at=max((each.get("time", "") for each in managed), default=""),
        changed_at=_changed_at(managed) if kind == STATEFUL_SET else "",
    )


def is_started_by_hand(item: KubeObject, values: Values) -> bool:
    """A stopped VirtualMachine that its runStrategy does not start."""
    is_manual = item.paths[0].name == "runStrategy" and values.replicas == RUN_STRATEGIES["Manual"]
    return is_manual and not item.running.pods


def relevant_annotations(data: JsonObject, *more_prefixes: str) -> dict[str, str]:
    annotations, prefixes = data["metadata"].get("annotations") or {}, (*_ANNOTATION_PREFIXES, *more_prefixes)
    return {key: text for key, text in annotations.items() if key.startswith(prefixes)}


def operator_of(workload: JsonObject) -> str | None:
    own, of_pods = (
        value_at(each, "metadata", "labels") or {} for each in (workload, value_at(workload, "spec", "template"))
    )
    return operator_with(own) or operator_with(of_pods)


def _count(rule: KindRule, values: Values) -> int:
    if rule.hibernates and values.paused_at == 0:
        return 0
    count = rule.absent if values.replicas is None else values.replicas
    return min(count, 1) if rule.fields[0].is_switch else count


def _routes(service: JsonObject) -> tuple[str, ...]:
    names = (value_at(each, "revisionName") for each in status_list(service, "traffic"))
    return tuple(dict.fromkeys(map(str, filter(None, names))))


def _changed_at(managed: Sequence[JsonObject]) -> str:
    return max((each.get("time", "") for each in managed if each.get("subresource") != "status"), default="")


def _scale_target(kind: Kind, data: JsonObject) -> tuple[str, Key]:
    spec, namespace = data.get("spec"), data["metadata"].get("namespace", "")
    if kind not in AUTOSCALER_VERSIONS:
        service = value_at(data, "metadata", "labels", "serving.knative.dev/service") or ""
        return SCALER_VERSIONS[kind], Key(KNATIVE_SERVICE, namespace, service)
    name = str(value_at(spec, "scaleTargetRef", "kind") or "Deployment")  # KEDA's default
    version = str(value_at(spec, "scaleTargetRef", "apiVersion") or "v1")
    if Kind.of(version, name).group in ("", "extensions"):
        version = next((known for kind, known in BUILT_IN_VERSIONS.items() if kind.name == name), version)
    return version, Key(Kind.of(version, name), namespace, str(value_at(spec, "scaleTargetRef", "name")))


def _keda_pause(metadata: JsonObject) -> str | None:
    return next((key for key in _KEDA_PAUSES if read_keda_switch(value_at(metadata, "annotations", key))), None)


def _job_times(data: JsonObject) -> JobTimes:
    spec, last_run = data.get("spec", {}), value_at(data, "status", "lastScheduleTime")
    return JobTimes(spec.get("schedule", ""), spec.get("timeZone"), spec.get("startingDeadlineSeconds"), last_run)
