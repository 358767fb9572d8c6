"""The placement of a Karmada PropagationPolicy."""

from enum import Enum, auto
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from kubetide.model.base import Model
from kubetide.model.limits import MAX_CLUSTER_AFFINITIES, MAX_SPREAD_CONSTRAINTS
from kubetide.model.selectors import LabelSelector, Requirement
from kubetide.model.taint import Toleration
from kubetide.model.text import quote


class FieldRequirement(Requirement):
    key: Literal["provider", "region", "zone"]
    values: list[str] = Field(default_factory=list)


class FieldSelector(Model):
    match_expressions: list[FieldRequirement] = Field(default_factory=list)


class ClusterAffinity(Model):
    """Every part that is given must match."""

    cluster_names: list[str] | None = None
    exclude: list[str] | None = None
    label_selector: LabelSelector | None = None
    field_selector: FieldSelector | None = None


class NamedAffinity(ClusterAffinity):
    affinity_name: str = Field(min_length=1, max_length=253)


class ClusterAffinityTerm(NamedAffinity):
    overflow_affinities: list[NamedAffinity] = Field(
        default_factory=list,
        max_length=MAX_CLUSTER_AFFINITIES,
        exclude_if=lambda groups: not groups,
        description="More clusters. Each group gets only the replicas for which those before it have no room.",
    )


class ClusterToleration(Toleration):
    """An empty key or effect matches any. With Exists, the value is ignored."""

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("is empty; give a key, or write operator: Exists to tolerate every taint")
        return self


class SpreadConstraint(Model):
    """Bounds on the number of distinct clusters, regions, zones, providers or values of a label."""

    spread_by_field: Literal["cluster", "region", "zone", "provider", ""] = ""
    spread_by_label: str = ""
    min_groups: int = Field(default=0, ge=0, le=2**63 - 1, description="0 means 1.")
    max_groups: int = Field(default=0, ge=0, le=2**63 - 1, description="0 means no limit.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.spread_by_field and self.spread_by_label:
            raise ValueError("give spreadByField or spreadByLabel, not both; use two constraints")
        if 0 < self.max_groups < self.min_groups:
            raise ValueError(f"maxGroups {self.max_groups} is below minGroups {self.min_groups}")
        return self

    @property
    def field(self) -> str:
        """Empty for a label."""
        return "" if self.spread_by_label else self.spread_by_field or "cluster"

    @property
    def noun(self) -> str:
        """What one group is called."""
        return self.field or f"{quote(self.spread_by_label)} label value"


class StaticWeight(Model):
    target_cluster: ClusterAffinity
    weight: int = Field(ge=1, le=2**63 - 1)


class WeightPreference(Model):
    static_weight_list: list[StaticWeight] = Field(default_factory=list)
    dynamic_weight: Literal["AvailableReplicas", ""] = ""


class ReplicaScheduling(Model):
    replica_scheduling_type: Literal["Duplicated", "Divided", ""] = "Divided"
    replica_division_preference: Literal["Weighted", "Aggregated", ""] = "Weighted"
    weight_preference: WeightPreference = Field(default_factory=WeightPreference)


class Strategy(Enum):
    DUPLICATED = auto()
    STATIC_WEIGHT = auto()
    DYNAMIC_WEIGHT = auto()
    AGGREGATED = auto()

    @property
    def is_capacity_bound(self) -> bool:
        return self in (Strategy.DYNAMIC_WEIGHT, Strategy.AGGREGATED)


class Placement(Model):
    """Which clusters may be used, how widely to spread, and how to divide the replicas."""

    cluster_affinity: ClusterAffinity = Field(default_factory=ClusterAffinity)
    cluster_affinities: list[ClusterAffinityTerm] = Field(
        default_factory=list,
        max_length=MAX_CLUSTER_AFFINITIES,
        exclude_if=lambda terms: not terms,
        description="In place of clusterAffinity. The first that can be met is used.",
    )
    cluster_tolerations: list[ClusterToleration] = Field(default_factory=list)
    spread_constraints: list[SpreadConstraint] = Field(default_factory=list, max_length=MAX_SPREAD_CONSTRAINTS)
    replica_scheduling: ReplicaScheduling | None = Field(default=None, description="Absent: Duplicated.")
    workload_affinity: SkipJsonSchema[None] = Field(default=None, exclude=True)

    @field_validator("workload_affinity", mode="before")
    @classmethod
    def _is_not_supported(cls, _value: object) -> None:
        raise ValueError(
            "is not supported, because kubetide does not know where other workloads run; "
            "remove it, and choose or exclude those clusters in clusterAffinity"
        )

    @field_validator("spread_constraints")
    @classmethod
    def _each_given_once(cls, constraints: list[SpreadConstraint]) -> list[SpreadConstraint]:
        first_at: dict[tuple[str, str], int] = {}
        for index, constraint in enumerate(constraints):
            first = first_at.setdefault((constraint.field, constraint.spread_by_label), index)
            if first != index:
                raise ValueError(f"[{first}] and [{index}] both count {constraint.noun}s; merge them into one")
        return constraints

    @model_validator(mode="after")
    def _has_clear_affinities(self) -> Self:
        if self.cluster_affinities and self.cluster_affinity != ClusterAffinity():
            raise ValueError("give clusterAffinity or clusterAffinities, not both")
        names = [each.affinity_name for each in self.cluster_affinities]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f"two of clusterAffinities are named {quote(name)}; rename one")
        if any(each.overflow_affinities for each in self.cluster_affinities) and not self.strategy.is_capacity_bound:
            raise ValueError("overflowAffinities needs a strategy that respects room; use dynamicWeight or Aggregated")
        return self

    @property
    def text(self) -> str:
        """Equal for equal placements."""
        return str(self.model_dump(exclude_defaults=True))

    @property
    def strategy(self) -> Strategy:
        scheduling = self.replica_scheduling
        if scheduling is None or scheduling.replica_scheduling_type == "Duplicated":
            return Strategy.DUPLICATED
        if scheduling.replica_division_preference == "Aggregated":
            return Strategy.AGGREGATED
        return Strategy.DYNAMIC_WEIGHT if scheduling.weight_preference.dynamic_weight else Strategy.STATIC_WEIGHT

    @property
    def static_weights(self) -> list[StaticWeight]:
        return self.replica_scheduling.weight_preference.static_weight_list if self.replica_scheduling else []
