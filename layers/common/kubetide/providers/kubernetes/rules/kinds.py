"""For each kind, how it sleeps and how its readiness is read. A kind with a scale subresource needs no row."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from kubetide.manifests.target_kinds import (
    AUTOSCALER_VERSIONS,
    BUILT_IN_VERSIONS,
    CRON_JOB,
    DEPLOYMENT,
    ELASTICSEARCH,
    HPA,
    KAFKA_NODE_POOL,
    KNATIVE_SERVICE,
    REVISION,
    SCALED_OBJECT,
)
from kubetide.model.base import JsonObject
from kubetide.policy.observed import Running
from kubetide.policy.targets import Kind
from kubetide.policy.usage import Size
from kubetide.providers.kubernetes.rules import readiness, sizes
from kubetide.providers.kubernetes.rules.fields import (
    NO_FIELD,
    REPLICAS,
    FieldPath,
    count_annotation,
    one_of,
    read_count,
    read_keda_switch,
    suspended_by,
    value_at,
)

KEDA, KNATIVE = "autoscaling.keda.sh/", "autoscaling.knative.dev/"
# These are scaled together with the workload that they belong to.
SCALER_VERSIONS = {**AUTOSCALER_VERSIONS, REVISION: "serving.knative.dev/v1"}
# In the place of a label, a pod has its controller under this key, as "Deployment/web".
OWNER = ""
RUN_STRATEGIES = {"Halted": 0, "Always": 1, "RerunOnFailure": 2, "Manual": 3, "Once": 4, "WaitAsReceiver": 5}

_K8S = "app.kubernetes.io/"
_MONITORING = "monitoring.coreos.com"


class KindRule(NamedTuple):
    # In the order of objects.Values: the count or minimum, the maximum, a pause, KEDA's forced activation.
    fields: tuple[FieldPath, ...] = (REPLICAS,)
    running: Callable[[JsonObject, int], Running] = readiness.no_readiness
    pods: str = ""  # the labels of its pods, with {} for its name
    operator: str | None = None  # a key of OPERATORS
    scalers: tuple[Kind, ...] = tuple(AUTOSCALER_VERSIONS)
    absent: int = 1  # its count if the field is absent
    hibernates: bool = False  # its count cannot be 0, so it is paused
    is_data_store: bool = False  # each replica has a volume, which its operator may delete with it
    has_fixed_count: bool = False  # it can only be stopped, and started at the same count
    has_shards: bool = False  # `spec.shards` multiplies its count
    size: Callable[[object], Size] | None = sizes.of_template  # of one pod. None if it has no pods that last


def _switch(
    field: FieldPath, running: Callable[[JsonObject, int], Running], pods: str, operator: str | None
) -> KindRule:
    return KindRule((field,), running, pods, operator, scalers=(), size=None)


def _monitoring(name: str, scalers: tuple[Kind, ...] = ()) -> KindRule:
    """The scale subresource of a Prometheus, and so its autoscaler, sets the shards. That stops nothing."""
    pods = f"{_K8S}instance={{}},{_K8S}name={name},{_K8S}managed-by=prometheus-operator"
    return KindRule(
        (REPLICAS,),
        readiness.prometheus,
        pods,
        "the Prometheus operator",
        scalers,
        has_shards=True,
        size=sizes.of_resources,
    )


def _count_nodes(node_sets: object) -> int:
    return sum(read_count(value_at(each, "count")) or 0 for each in node_sets) if isinstance(node_sets, list) else 0


_SUSPEND = suspended_by("spec", "suspend")
_KEDA_PAUSE = FieldPath(
    ("metadata", "annotations", f"{KEDA}paused"),
    lambda text: None if text is None else 1 - (read_keda_switch(text) or 0),
    lambda count: None if count is None else "false" if count else "true",
    is_switch=True,
)
_KEDA_FORCED = FieldPath(
    ("metadata", "annotations", f"{KEDA}force-activation"),
    read_keda_switch,
    lambda forced: None if forced is None else "true" if forced else "false",
)
_RUN_STRATEGY = one_of(("spec", "runStrategy"), RUN_STRATEGIES, is_switch=True)._replace(
    older=one_of(("spec", "running"), {False: 0, True: 1}, is_switch=True)
)

KINDS: dict[Kind, KindRule] = {
    **{kind: KindRule(running=readiness.replicated, pods=f"{OWNER}={kind.name}/{{}}") for kind in BUILT_IN_VERSIONS},
    DEPLOYMENT: KindRule(running=readiness.deployment, pods=f"{OWNER}=Deployment/{{}}"),
    CRON_JOB: _switch(_SUSPEND, readiness.cron_job, "", None),
    HPA: KindRule((FieldPath(("spec", "minReplicas")), FieldPath(("spec", "maxReplicas")))),
    SCALED_OBJECT: KindRule(
        (
            FieldPath(("spec", "minReplicaCount")),
            FieldPath(("spec", "maxReplicaCount")),
            count_annotation(f"{KEDA}paused-replicas"),
            _KEDA_FORCED,
        ),
        operator="KEDA",
        absent=0,
    ),
    Kind("keda.sh", "ScaledJob"): _switch(_KEDA_PAUSE, readiness.scaled_job, "scaledjob.keda.sh/name={}", "KEDA"),
    Kind("postgresql.cnpg.io", "Cluster"): KindRule(
        (
            FieldPath(("spec", "instances")),
            NO_FIELD,
            one_of(("metadata", "annotations", "cnpg.io/hibernation"), {"on": 0, "off": 1}),
        ),
        readiness.cnpg_cluster,
        "cnpg.io/cluster={},cnpg.io/podRole=instance",
        "CloudNativePG",
        scalers=(),
        hibernates=True,
        size=sizes.of_resources,
        is_data_store=True,
    ),
    Kind("acid.zalan.do", "postgresql"): KindRule(
        (FieldPath(("spec", "numberOfInstances")),),
        readiness.zalando_postgresql,
        "cluster-name={},application=spilo",
        "the Zalando Postgres operator",
        scalers=(),
        size=sizes.of_resources,
        is_data_store=True,
    ),
    Kind(_MONITORING, "Prometheus"): _monitoring("prometheus"),
    Kind(_MONITORING, "PrometheusAgent"): _monitoring("prometheus-agent"),
    Kind(_MONITORING, "Alertmanager"): _monitoring("alertmanager", tuple(AUTOSCALER_VERSIONS)),
    Kind("rabbitmq.com", "RabbitmqCluster"): KindRule(
        (REPLICAS,),
        readiness.rabbitmq_cluster,
        f"{_K8S}name={{}},{_K8S}component=rabbitmq",
        "the RabbitMQ operator",
        scalers=(),
        has_fixed_count=True,
        size=sizes.of_resources,
    ),
    Kind("kibana.k8s.elastic.co", "Kibana"): KindRule(
        (FieldPath(("spec", "count")),),
        readiness.elastic,
        "kibana.k8s.elastic.co/name={}",
        "ECK",
        absent=0,
        size=sizes.of_pod_template,
    ),
    ELASTICSEARCH: KindRule(
        (FieldPath(("spec", "nodeSets"), _count_nodes),),
        readiness.elastic,
        "elasticsearch.k8s.elastic.co/cluster-name={}",
        scalers=(),
    ),
    Kind("kafka.strimzi.io", "KafkaConnect"): KindRule(
        (REPLICAS,),
        readiness.strimzi,
        "strimzi.io/name={}-connect,strimzi.io/kind=KafkaConnect",
        "Strimzi",
        size=sizes.of_resources,
    ),
    KAFKA_NODE_POOL: KindRule(operator="Strimzi"),
    Kind("argoproj.io", "Rollout"): KindRule((REPLICAS,), readiness.rollout, f"{OWNER}=Rollout/{{}}", "Argo Rollouts"),
    Kind("argoproj.io", "CronWorkflow"): _switch(_SUSPEND, readiness.cron_workflow, "", "Argo Workflows"),
    Kind("kubevirt.io", "VirtualMachine"): _switch(
        _RUN_STRATEGY, readiness.virtual_machine, f"{OWNER}=VirtualMachineInstance/{{}}", "KubeVirt"
    )._replace(size=sizes.of_domain),
    KNATIVE_SERVICE: KindRule(
        (NO_FIELD,), readiness.knative, "serving.knative.dev/service={}", "Knative Serving", (REVISION,), absent=0
    ),
    REVISION: KindRule(
        (
            count_annotation(f"{KNATIVE}min-scale", f"{KNATIVE}minScale"),
            count_annotation(f"{KNATIVE}max-scale", f"{KNATIVE}maxScale"),
        ),
        readiness.knative,
        scalers=(REVISION,),
        size=sizes.of_pod,
        absent=0,
    ),
}

# The labels, any one of which marks an operator's own workload or its pods in the usual installations.
OPERATORS = {
    "KEDA": ("app=keda-operator", f"{_K8S}name=keda-operator"),
    "CloudNativePG": (f"{_K8S}name=cloudnative-pg",),
    "the Zalando Postgres operator": ("application=postgres-operator", f"{_K8S}name=postgres-operator"),
    "the Prometheus operator": (f"{_K8S}name=prometheus-operator", f"{_K8S}component=prometheus-operator"),
    "the RabbitMQ operator": (f"{_K8S}name=rabbitmq-cluster-operator", f"{_K8S}component=rabbitmq-operator"),
    "ECK": ("control-plane=elastic-operator", f"{_K8S}name=elastic-operator"),
    "Strimzi": ("strimzi.io/kind=cluster-operator",),
    "Argo Rollouts": (f"{_K8S}name=argo-rollouts", f"{_K8S}component=rollouts-controller"),
    "Argo Workflows": ("app=workflow-controller", f"{_K8S}component=workflow-controller"),
    "KubeVirt": ("kubevirt.io=virt-controller", "kubevirt.io=virt-api"),
    "Knative Serving": (f"{_K8S}name=knative-serving",),
}
_OPERATOR_BY_LABEL = {tuple(label.split("=")): name for name, labels in OPERATORS.items() for label in labels}
_WITH_SCALE_SUBRESOURCE = KindRule()


def rule_of(kind: Kind) -> KindRule:
    return KINDS.get(kind, _WITH_SCALE_SUBRESOURCE)


def operator_with(labels: Mapping[str, str]) -> str | None:
    return next((_OPERATOR_BY_LABEL[label] for label in labels.items() if label in _OPERATOR_BY_LABEL), None)
