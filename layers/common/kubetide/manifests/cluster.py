"""The Cluster manifest."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from kubetide.manifests.amounts import Duration, lasting
from kubetide.manifests.metadata import Metadata
from kubetide.manifests.prices import Prices
from kubetide.model.base import JsonObject, Model, Replicas
from kubetide.model.taint import Taint

_SECRET_ID = r"[A-Za-z0-9/_+=.@:-]{1,2048}"
_EKS_NAME = r"^[0-9A-Za-z][A-Za-z0-9_-]{0,99}$"


class _Account(Model):
    region: str = Field(pattern=r"^[a-z]{2,4}(-[a-z]+){1,2}-[0-9]{1,2}$", examples=["eu-west-1"])
    role_arn: str | None = Field(
        default=None,
        pattern=r"^arn:aws[a-z-]*:iam::[0-9]{12}:role/[A-Za-z0-9+=,.@_/-]{1,576}$",
        description="A role to assume, for a cluster in another account.",
    )


class Eks(_Account):
    name: str = Field(pattern=_EKS_NAME)


class Aws(_Account):
    """Where the cluster's node groups and databases are."""

    cluster_name: str | None = Field(
        default=None, pattern=_EKS_NAME, description="Its name in EKS; by default the connection's, or else its own."
    )

    @property
    def place(self) -> tuple[str, str | None]:
        """The region, and the account of the role."""
        return self.region, self.role_arn and self.role_arn.split(":")[4]


class Connection(Model):
    """Exactly one way to reach the cluster. It names credentials and never holds them."""

    eks: Eks | None = None
    kubeconfig_secret: str | None = Field(default=None, description="The name or ARN of a Secrets Manager secret.")
    context: str | None = Field(default=None, min_length=1, description="A context of the local kubeconfig.")
    in_cluster: bool = Field(default=False, description="The service account of the pod that runs `serve`.")

    @field_validator("kubeconfig_secret")
    @classmethod
    def _names_a_secret(cls, text: str | None) -> str | None:
        # The value is left out of the message: the usual mistake is to paste the kubeconfig itself.
        if text is not None and not re.fullmatch(_SECRET_ID, text):
            raise ValueError("must be the name or ARN of a Secrets Manager secret, not the kubeconfig itself")
        return text

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(map(bool, (self.eks, self.kubeconfig_secret, self.context, self.in_cluster))) != 1:
            raise ValueError("give exactly one of eks, kubeconfigSecret, context and inCluster")
        return self


class ClusterSpec(Model):
    connection: Connection
    aws: Aws | None = Field(default=None, description="By default, the region and role of an eks connection.")
    provider: str | None = None
    region: str | None = None
    zones: list[str] = Field(default_factory=list)
    taints: list[Taint] = Field(default_factory=list)
    score: int = Field(default=0, ge=-(2**63), le=2**63 - 1)
    available_replicas: Replicas | None = None
    protected: bool = Field(default=False, description="No override or selecting schedule may lower a workload.")
    max_override: Annotated[Duration, lasting(60, timedelta(days=3660))] | None = Field(
        default=None, description="How long an override may last."
    )
    prices: Prices | None = Field(default=None, description="For `savings` and `estimate`.")


class Cluster(Model):
    """A cluster that kubetide may reach, and what spread selection knows of it."""

    api_version: Literal["kubetide.dev/v1"]
    kind: Literal["Cluster"]
    metadata: Metadata
    spec: ClusterSpec
    status: JsonObject | None = Field(default=None, description="Written by kubetide; ignored on input.")

    @property
    def aws(self) -> Aws | None:
        """With its defaults filled in."""
        eks = self.spec.connection.eks
        aws = self.spec.aws or (Aws(region=eks.region, role_arn=eks.role_arn) if eks else None)
        if aws is None:
            return None
        return aws.model_copy(update={"cluster_name": aws.cluster_name or (eks.name if eks else self.metadata.name)})
