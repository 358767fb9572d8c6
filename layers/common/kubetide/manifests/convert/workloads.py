"""The workloads that other tools' objects refer to, and what the input shows of them."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import AliasChoices, Field

from kubetide.admission.fields import peek
from kubetide.manifests.convert.source import Foreign
from kubetide.manifests.target_kinds import BUILT_IN_VERSIONS
from kubetide.model.base import JsonObject
from kubetide.model.names import ObjectName
from kubetide.policy.targets import Kind

_BUILT_IN = {(kind.group, kind.name.lower()): kind for kind in BUILT_IN_VERSIONS}
_BUILT_IN |= {("extensions", name): _BUILT_IN["apps", name] for name in ("deployment", "replicaset")}

# By the names that the downscalers' --include-resources has for them.
RESOURCES = {
    "deployments": ("apps/v1", "Deployment"),
    "statefulsets": ("apps/v1", "StatefulSet"),
    "cronjobs": ("batch/v1", "CronJob"),
    "horizontalpodautoscalers": ("autoscaling/v2", "HorizontalPodAutoscaler"),
    "scaledobjects": ("keda.sh/v1alpha1", "ScaledObject"),
    "rollouts": ("argoproj.io/v1alpha1", "Rollout"),
    "stacks": ("zalando.org/v1", "Stack"),
    "prometheuses": ("monitoring.coreos.com/v1", "Prometheus"),
    "postgresqls": ("acid.zalan.do/v1", "postgresql"),
    "kafkaconnects": ("kafka.strimzi.io/v1", "KafkaConnect"),
}


class WorkloadName(NamedTuple):
    namespace: str
    kind: Kind
    name: str


class ForeignTargetRef(Foreign):
    api_version: str = "apps/v1"
    kind: str = "Deployment"
    name: ObjectName = Field(validation_alias=AliasChoices("name", "deploymentName"))  # the latter in KEDA 1

    def workload(self, namespace: str) -> WorkloadName:
        return WorkloadName(namespace, kind_of(self.api_version, self.kind), self.name)


class AutoscalerSpec(Foreign):
    scale_target_ref: ForeignTargetRef


def kind_of(api_version: str, name: str) -> Kind:
    kind = Kind.of(api_version, name)
    return _BUILT_IN.get((kind.group, name.lower()), kind)


def index_objects(objects: Iterable[JsonObject], default_namespace: str | None) -> dict[WorkloadName, JsonObject]:
    return {key: data for data in objects if (key := key_of(data, default_namespace))}


def key_of(data: JsonObject, default_namespace: str | None) -> WorkloadName | None:
    metadata = peek(data, "metadata")
    namespace, name = metadata.get("namespace") or default_namespace or "default", metadata.get("name")
    match namespace, data.get("apiVersion"), data.get("kind"), name:
        case str(), str(api_version), str(kind), str():
            return WorkloadName(namespace, kind_of(api_version, kind), name)
    return None
