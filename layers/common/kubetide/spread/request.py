"""What selection is asked, and what it answers."""

from pydantic import Field, field_validator

from kubetide.model.base import JsonObject, Model, Replicas
from kubetide.model.findings import Finding
from kubetide.model.limits import MAX_CLUSTERS
from kubetide.model.parsing import parse
from kubetide.model.text import quote
from kubetide.spread.clusters import ClusterOrManifest, SpreadCluster
from kubetide.spread.placement import Placement


class SpreadRequest(Model):
    clusters: list[ClusterOrManifest] | None = Field(
        default=None, max_length=MAX_CLUSTERS, description="Absent: the registered clusters."
    )
    placement: Placement
    replicas: Replicas
    current: dict[str, Replicas] = Field(
        default_factory=dict, max_length=MAX_CLUSTERS, description="The replicas that each cluster holds now."
    )
    key: str = Field(default="", description="The workload's name. It varies which clusters get the spare replicas.")
    best_effort: bool = Field(default=False, description="Lower a minGroups that exceeds the groups there are.")

    @field_validator("clusters")
    @classmethod
    def _names_differ(cls, clusters: list[SpreadCluster] | None) -> list[SpreadCluster] | None:
        seen: set[str] = set()
        for cluster in clusters or ():
            if cluster.name in seen:
                raise ValueError(f"two clusters are named {quote(cluster.name)}; remove or rename one")
            seen.add(cluster.name)
        return clusters

    def among(self, clusters: list[JsonObject]) -> "SpreadRequest":
        """The same request for these clusters, which are checked as if it had come with them."""
        checked = parse(SpreadRequest, {"clusters": clusters, "placement": {}, "replicas": 0})
        return self.model_copy(update={"clusters": checked.clusters})


class SpreadPlan(Model):
    selected: list[str] = Field(description="Best first. A selected cluster may get no replicas.")
    assigned: dict[str, int] = Field(description="Each cluster's replicas, without zeros.")
    excluded: dict[str, str] = Field(description="Why each of the other clusters was left out.")
    optimal: bool = Field(description="False if the search ran out of budget: the set is valid, but may not be best.")
    findings: list[Finding]
    affinity_name: str | None = Field(
        default=None, exclude_if=lambda name: name is None, description="Which of clusterAffinities was used."
    )
