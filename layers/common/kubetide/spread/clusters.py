"""A cluster as selection sees it, given plainly or as a Cluster manifest."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, ConfigDict, Field

from kubetide.model.base import JsonObject, Model, Replicas
from kubetide.model.parsing import parse
from kubetide.model.taint import Taint

ClusterName: TypeAlias = Annotated[str, Field(min_length=1, max_length=253)]


class _Traits(Model):
    provider: str | None = None
    region: str | None = None
    zones: list[str] = Field(default_factory=list)
    taints: list[Taint] = Field(default_factory=list)
    score: int = Field(default=0, ge=-(2**63), le=2**63 - 1, description="Higher is better.")
    available_replicas: Replicas | None = Field(default=None, description="How many more fit. Absent: no limit.")


class SpreadCluster(_Traits):
    """A cluster that may be selected."""

    name: ClusterName
    labels: dict[str, str] = Field(default_factory=dict)

    def field_values(self, field: str) -> list[str]:
        """Its distinct values of provider, region or zone. An empty one is no value."""
        if field == "zone":
            return [zone for zone in dict.fromkeys(self.zones) if zone]
        value = self.region if field == "region" else self.provider
        return [value] if value else []


class DeletedCluster(SpreadCluster):
    """One that Karmada still lists, but no longer schedules to."""


class ClusterIdentity(Model):
    model_config = ConfigDict(extra="ignore")

    name: ClusterName
    labels: dict[str, str] = Field(default_factory=dict)


class KarmadaClusterIdentity(ClusterIdentity):
    deletion_timestamp: str | None = None


class KubetideClusterSpec(_Traits):
    connection: JsonObject | None = Field(default=None, description="Not used by selection.")
    aws: JsonObject | None = Field(default=None, description="Not used by selection.")
    protected: bool = Field(default=False, description="Not used by selection.")
    max_override: str | None = Field(default=None, description="Not used by selection.")
    prices: JsonObject | None = Field(default=None, description="Not used by selection.")


class KarmadaClusterSpec(_Traits):
    model_config = ConfigDict(extra="ignore")

    zone: str | None = Field(default=None, description="The older form of `zones`.")


class _Manifest(Model):
    kind: Literal["Cluster"]
    metadata: ClusterIdentity
    spec: _Traits
    status: JsonObject | None = None


class KubetideCluster(_Manifest):
    api_version: Literal["kubetide.dev/v1"]
    spec: KubetideClusterSpec = Field(default_factory=KubetideClusterSpec)


class KarmadaCluster(_Manifest):
    api_version: Literal["cluster.karmada.io/v1alpha1"]
    metadata: KarmadaClusterIdentity
    spec: KarmadaClusterSpec = Field(default_factory=KarmadaClusterSpec)


def read_cluster(data: object) -> SpreadCluster:
    """A cluster in any of its forms. Raises InvalidError."""
    form = _manifest_form(data)
    return _flatten(parse(form, data)) if form else parse(SpreadCluster, data)


def _unwrap_manifest(data: Any) -> Any:
    form = _manifest_form(data)
    return _flatten(form.model_validate(data, by_name=False)) if form else data


def _manifest_form(data: object) -> type[_Manifest] | None:
    if not isinstance(data, dict) or not ("kind" in data or "metadata" in data):
        return None
    return KarmadaCluster if str(data.get("apiVersion")).startswith("cluster.karmada.io/") else KubetideCluster


def _flatten(manifest: _Manifest) -> SpreadCluster:
    traits = {name: getattr(manifest.spec, name) for name in _Traits.model_fields}
    if isinstance(manifest.spec, KarmadaClusterSpec) and manifest.spec.zone and not manifest.spec.zones:
        traits["zones"] = [manifest.spec.zone]
    is_deleted = isinstance(manifest, KarmadaCluster) and manifest.metadata.deletion_timestamp
    form = DeletedCluster if is_deleted else SpreadCluster
    return form(name=manifest.metadata.name, labels=manifest.metadata.labels, **traits)


ClusterOrManifest: TypeAlias = Annotated[
    SpreadCluster,
    BeforeValidator(_unwrap_manifest, json_schema_input_type=SpreadCluster | KubetideCluster | KarmadaCluster),
]
