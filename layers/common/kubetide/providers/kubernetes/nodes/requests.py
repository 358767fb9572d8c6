"""What a taint edit on a cluster or its nodes asks for, and what it reports. The routes and the CLI share these."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from kubetide.model.base import Model
from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, error
from kubetide.model.limits import MAX_TAINT_SPECS
from kubetide.model.names import ObjectName
from kubetide.model.parsing import parse
from kubetide.model.selectors import LabelSelector, parse_selector
from kubetide.model.taint import Taint
from kubetide.model.times import Instant, format_time
from kubetide.placement.reports import ShareChange
from kubetide.taints.edit import TaintEdit

_MOST_NODE_NAMES = 20_000
_REQUIREMENTS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


def _selector_text(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    try:
        selector = parse(LabelSelector, given)
    except InvalidError as failure:
        raise ValueError(failure.message) from None
    terms = [f"{key}={value}" for key, value in selector.match_labels.items()]
    terms += [
        _REQUIREMENTS[each.operator].format(each.key, ",".join(each.values)) for each in selector.match_expressions
    ]
    return ",".join(terms)


Selector: TypeAlias = Annotated[
    str | None, BeforeValidator(_selector_text, json_schema_input_type=str | LabelSelector | None)
]


class Specs(Model):
    specs: list[str] = Field(
        min_length=1, max_length=MAX_TAINT_SPECS, examples=[["dedicated=batch:NoSchedule", "spot-"]]
    )
    overwrite: bool = Field(default=False, description="Replace the value of a taint that is already there.")
    strict: bool = Field(default=False, description="As kubectl: fail on a spec that has nothing to do.")

    def to_edit(self) -> TaintEdit:
        return TaintEdit.parse(self.specs, overwrite=self.overwrite, strict=self.strict)


class TimedSpecs(Specs):
    until: Instant | None = Field(
        default=None, exclude_if=lambda until: until is None, description="When the taints that it adds are removed."
    )

    def check_time(self, now: datetime) -> None:
        if self.until and self.until <= now:
            raise InvalidError.of([error("invalid", f"must be later than now, {format_time(now)}", "until")])
        if self.until and not any(isinstance(spec, Taint) for spec in self.to_edit().specs):
            raise InvalidError.of([error("invalid", "only a taint that is added can be given a time", "until")])


class ClusterTaintsRequest(TimedSpecs):
    dry_run: bool = False


class FleetTaintsRequest(ClusterTaintsRequest):
    """Chooses the clusters that match all that is given."""

    selector: Selector = Field(default=None, description="As `kubectl -l` takes it, or as a label selector.")
    region: str | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _chooses_some(self) -> Self:
        if self.selector is None and self.region is None:
            raise ValueError("choose the clusters with selector or region")
        if self.selector is not None:
            parse_selector(self.selector)
        return self


class ClusterTaints(Model):
    cluster: str
    dry_run: bool
    changed: bool
    before: list[Taint]
    after: list[Taint]


class ClusterTaintsReport(ClusterTaints):
    placements: list[ShareChange] = Field(
        default_factory=list, exclude_if=lambda each: not each, description="In a dry run, those that use the cluster."
    )
    findings: list[Finding] = Field(default_factory=list, exclude_if=lambda each: not each)


class FleetTaintsReport(Model):
    dry_run: bool
    clusters: list[ClusterTaints]
    placements: list[ShareChange] = Field(description="In a dry run, those that use these clusters.")
    findings: list[Finding]


class NodeTaintsRequest(TimedSpecs):
    """Chooses the nodes by exactly one of `nodes`, `selector` and `all`."""

    nodes: list[ObjectName] | None = Field(default=None, min_length=1, max_length=_MOST_NODE_NAMES)
    selector: Selector = Field(
        default=None, description="As `kubectl -l` takes it, or with matchLabels and matchExpressions."
    )
    all: bool = False
    dry_run: bool = False
    force: bool = Field(default=False, description="Allow adding NoExecute to every node of the cluster.")

    @model_validator(mode="after")
    def _chooses_one_way(self) -> Self:
        if self.selector is not None and not self.selector.strip():
            raise ValueError("the selector is empty; to choose every node, say so with all")
        if "\0" in (self.selector or ""):  # the server stops reading there, which could choose every node
            raise ValueError("the selector holds a NUL character")
        if sum((self.nodes is not None, self.selector is not None, self.all)) != 1:
            raise ValueError("choose the nodes with exactly one of nodes, selector and all")
        return self


class Eviction(Model):
    namespace: str
    name: str
    after_seconds: int = Field(description="0, or how long the pod tolerates the taint.")


class NodeFailure(Model):
    code: str
    message: str


class NodeResult(Model):
    """`before` is null if the node could not be read, and `after` also if a write to it went unanswered."""

    name: str
    status: Literal["changed", "unchanged", "failed"]
    before: list[Taint] | None = None
    after: list[Taint] | None = None
    error: NodeFailure | None = None
    evictions: list[Eviction] | None = Field(default=None, description="In a dry run that adds NoExecute.")


class NodeTaintsReport(Model):
    dry_run: bool
    nodes: list[NodeResult]
    pending: list[str] = Field(description="The nodes that were not finished. Repeat the request to finish them.")
    findings: list[Finding]
