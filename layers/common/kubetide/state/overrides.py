"""A stored override, within the guard rails that its cluster has now."""

from kubetide.manifests.cluster import Cluster
from kubetide.policy.desired import desired_count
from kubetide.policy.schedule import Override
from kubetide.state.records import StoredOverride


def why_ignored(override: StoredOverride, cluster: Cluster) -> str | None:
    """Any number could lower a workload, since it replaces what the schedules ask for."""
    if cluster.spec.protected and override.replicas != "baseline":
        return f"the cluster {override.cluster} is protected, and a count of {override.replicas} could lower a workload"
    return None


def bounded(override: StoredOverride, cluster: Cluster) -> StoredOverride:
    longest = cluster.spec.max_override
    if longest and override.until - override.created_at > longest:
        return override.model_copy(update={"until": override.created_at + longest})
    return override


def as_override(stored: StoredOverride) -> Override:
    desired = desired_count(stored.replicas)
    return Override(stored.id, desired, stored.until, stored.author, stored.namespace, stored.schedule, stored.reason)
