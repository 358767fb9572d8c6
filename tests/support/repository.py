"""What teams keep in their repositories."""

import yaml

CRON = {"timezone": "Europe/Lisbon", "start": "0 7 * * 1-5", "end": "30 19 * * 1-5", "desiredReplicas": "4"}
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "cart"}


def written(version, kind, name="cart", namespace="shop", metadata=(), **spec):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **dict(metadata)}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def hpa(**fields):
    return written("autoscaling/v2", "HorizontalPodAutoscaler", **{"scaleTargetRef": TARGET, "maxReplicas": 9} | fields)


def scaled_object(**fields):
    defaults = {"scaleTargetRef": {"name": "cart"}, "triggers": [cron()]}
    return written("keda.sh/v1alpha1", "ScaledObject", **defaults | fields)


def cron(**settings):
    return {"type": "cron", "metadata": CRON | settings}


def vpa(*policies, **fields):
    defaults = {"targetRef": TARGET, "resourcePolicy": {"containerPolicies": list(policies)}}
    return written("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", **defaults | fields)


def deployment(*containers, **fields):
    template = {"spec": {"containers": [{"name": name} for name in containers]}}
    return written("apps/v1", "Deployment", **{"selector": {}, "template": template} | fields)


def schedule(name="nights", **fields):
    defaults = {
        "targets": [{"kind": "Deployment", "namespace": name}],
        "windows": [{"start": "0 8 * * *", "end": "0 20 * * *", "desiredReplicas": "baseline"}],
        "otherwise": 0,
    }
    return written("kubetide.dev/v1", "ScalingSchedule", name, None, **defaults | fields)


def cluster(name, **labels):
    return written("kubetide.dev/v1", "Cluster", name, None, {"labels": labels}, connection={"context": name})


def patch(whole, **spec):
    return whole | {"spec": spec}


def as_yaml(*documents):
    return yaml.safe_dump_all(documents, sort_keys=False)


def outcome(findings):
    return [f"{each.severity} {each.code}" for each in findings]
