"""The report of `savings` and `estimate`."""

from typing import Annotated, TypeAlias

from pydantic import AfterValidator, Field

from kubetide.model.base import Model
from kubetide.model.findings import Finding
from kubetide.model.names import check_label_key
from kubetide.model.text import did_you_mean, quote
from kubetide.model.times import Instant

BY_LABEL = "label:"
_GROUPINGS = ("cluster", "namespace", "schedule")


def check_grouping(text: str) -> str:
    if text.startswith(BY_LABEL):
        check_label_key(text.removeprefix(BY_LABEL))
    elif text not in _GROUPINGS:
        fix = did_you_mean(text, _GROUPINGS) or "; for a Namespace's label, write such as label:team"
        raise ValueError(f"must be cluster, namespace, schedule or label:KEY, not {quote(text)}{fix}")
    return text


Grouping: TypeAlias = Annotated[str, AfterValidator(check_grouping)]


class PodHours(Model):
    replica_hours: float
    cpu_hours: float
    gib_hours: float
    gpu_hours: float
    cost: float


class MachineHours(Model):
    node_hours: float
    database_hours: float
    cost: float


class Figures(Model):
    """Never add `freed` to `removed`: the pods that did not run are what the nodes that were removed had run."""

    freed: PodHours = Field(description="The requests of the pods that did not run. It is money only when nodes go.")
    added: PodHours = Field(description="The requests of the pods that kubetide ran above a baseline.")
    removed: MachineHours = Field(description="The nodes and databases that kubetide itself took away.")
    kept_awake: PodHours = Field(description="What would have been freed but for overrides.")


class SavingsItem(Figures):
    key: str


class Unsized(Model):
    count: int = Field(description="At most 200 for each cluster and day are counted.")
    names: list[str] = Field(description="The first 200, as cluster/namespace/kind/name.")


class SavingsReport(Model):
    since: Instant
    until: Instant
    by: str
    currency: str
    default_prices: bool = Field(description="Whether a cost was worked out from a default price.")
    total: Figures
    items: list[SavingsItem] = Field(description="In order of their keys.")
    without_requests: Unsized = Field(description="Workloads whose replica hours count, but which have no size.")
    findings: list[Finding]


class SavingsPage(SavingsReport):
    unobserved_hours: float = Field(description="Summed over the clusters. Nothing that was not observed is counted.")
    continue_: str | None = Field(alias="continue", description="For more items. The total is that of all pages.")
