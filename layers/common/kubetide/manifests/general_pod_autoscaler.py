"""The GeneralPodAutoscaler manifest in its `time` mode, and the ScalingSchedule that it means."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from kubetide.manifests.metadata import API_VERSION, CLUSTERS_ANNOTATION, GROUP, Metadata
from kubetide.manifests.schedule import (
    Cron,
    ScalingSchedule,
    ScheduleSpec,
    WindowSpec,
    check_bounds,
)
from kubetide.manifests.target import ApiVersion, TargetSpec
from kubetide.manifests.target_kinds import CAPACITY_KINDS
from kubetide.model.base import JsonObject, Model, Replicas
from kubetide.model.findings import Finding, warning
from kubetide.model.limits import MAX_WINDOWS
from kubetide.model.names import NamespaceName, ObjectName, check_object_name
from kubetide.model.times import load_zone

GPA_KIND = "GeneralPodAutoscaler"
RANGES_FIELD = "spec.time.ranges"
_TIMEZONE_ANNOTATION = f"{GROUP}/timezone"


def _check_annotations(annotations: dict[str, str]) -> dict[str, str]:
    try:
        load_zone(annotations.get(_TIMEZONE_ANNOTATION, "UTC"))
    except ValueError as problem:
        raise ValueError(f"{_TIMEZONE_ANNOTATION}: {problem}") from None
    if any(len(name) > 253 or not name.isprintable() for name in clusters_named(annotations)):
        raise ValueError(f"{CLUSTERS_ANNOTATION} must be cluster names joined by commas")
    return annotations


def clusters_named(annotations: dict[str, str]) -> list[str]:
    return [name.strip() for name in annotations.get(CLUSTERS_ANNOTATION, "").split(",") if name.strip()]


class GpaMetadata(Model):
    """An object saved with `kubectl get` has more fields here, which do not matter."""

    model_config = ConfigDict(extra="ignore")

    name: ObjectName
    namespace: NamespaceName = "default"
    annotations: Annotated[dict[str, str], AfterValidator(_check_annotations)] = Field(default_factory=dict)

    @property
    def schedule_name(self) -> str:
        return f"{self.namespace}.{self.name}"

    @model_validator(mode="after")
    def _name_fits(self) -> Self:
        check_object_name(self.schedule_name)
        return self


class ScaleTargetRef(Model):
    api_version: ApiVersion | None = None
    kind: str = Field(min_length=1, max_length=63)
    name: ObjectName

    @model_validator(mode="after")
    def _is_a_workload(self) -> Self:
        if self.kind in CAPACITY_KINDS and not self.api_version:
            raise ValueError(f"only a ScalingSchedule can target a {self.kind}; a custom kind needs its apiVersion")
        return self


class TimeRange(Model):
    schedule: Cron
    desired_replicas: Replicas = 0


class TimeMode(Model):
    ranges: list[TimeRange] = Field(max_length=MAX_WINDOWS)


class GpaSpec(Model):
    scale_target_ref: ScaleTargetRef
    min_replicas: Replicas = 1
    max_replicas: Replicas
    time: TimeMode
    behavior: JsonObject | None = None
    metric: None = None
    webhook: None = None
    event: None = None

    @field_validator("metric", "webhook", "event", mode="before")
    @classmethod
    def _only_the_time_mode(cls, value: Any, info: ValidationInfo) -> None:
        raise ValueError(f"the {info.field_name} mode is not supported, only time; use an HPA or KEDA beside it")

    @model_validator(mode="after")
    def _bounds_are_in_order(self) -> Self:
        check_bounds(self.min_replicas, self.max_replicas)
        return self


class GeneralPodAutoscaler(Model):
    """Accepted wherever a ScalingSchedule is, under the name <namespace>.<name>."""

    api_version: Literal["autoscaling.tkex.tencent.com/v1alpha1", "autoscaling.ocgi.dev/v1alpha1"]
    kind: Literal["GeneralPodAutoscaler"]
    metadata: GpaMetadata
    spec: GpaSpec
    status: JsonObject | None = None

    def as_scaling_schedule(self) -> ScalingSchedule:
        ref, annotations = self.spec.scale_target_ref, self.metadata.annotations
        target = TargetSpec(
            api_version=ref.api_version, kind=ref.kind, name=ref.name, namespace=self.metadata.namespace
        )
        spec = ScheduleSpec(
            timezone=annotations.get(_TIMEZONE_ANNOTATION, "UTC"),
            targets=[target],
            windows=[
                WindowSpec(name=f"ranges[{index}]", schedule=each.schedule, desired_replicas=each.desired_replicas)
                for index, each in enumerate(self.spec.time.ranges)
                if each.desired_replicas
            ],
            otherwise="keep",
            min_replicas=self.spec.min_replicas,
            max_replicas=self.spec.max_replicas,
        )
        spec = spec.model_copy(update={"clusters": clusters_named(annotations) or None})
        metadata = Metadata(name=self.metadata.schedule_name).model_copy(update={"annotations": annotations})
        return ScalingSchedule(api_version=API_VERSION, kind="ScalingSchedule", metadata=metadata, spec=spec)

    def window_fields(self) -> list[str]:
        """Where each window of `as_scaling_schedule` is written."""
        return [f"{RANGES_FIELD}[{index}]" for index, each in enumerate(self.spec.time.ranges) if each.desired_replicas]

    def warnings(self) -> list[Finding]:
        ignored = "a GeneralPodAutoscaler ignores a range that asks for 0; a ScalingSchedule can scale to zero"
        found = [
            warning("zero_ignored", ignored, f"{RANGES_FIELD}[{index}].desiredReplicas")
            for index, each in enumerate(self.spec.time.ranges)
            if not each.desired_replicas
        ]
        if self.spec.behavior is not None:
            found.append(warning("ignored", "is ignored: kubetide sets a count in one step", "spec.behavior"))
        if "namespace" not in self.metadata.model_fields_set:
            found.append(warning("defaulted", 'is absent, so the namespace is "default"', "metadata.namespace"))
        return found
