"""The TaintSchedule manifest, and the schedule that it means."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kubetide.manifests.metadata import Metadata
from kubetide.manifests.read_schedule import calendars_named, period_of, salvaged
from kubetide.manifests.schedule import ClusterChoice, Exceptions, PeriodSpec
from kubetide.manifests.schedule_warnings import period_warnings, zone_warnings
from kubetide.manifests.target import refuse_blank_choice
from kubetide.model.base import JsonObject, Model
from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, warning
from kubetide.model.limits import MAX_TAINT_SPECS, MAX_WINDOWS
from kubetide.model.parsing import parse
from kubetide.model.selectors import LabelSelector
from kubetide.model.taint import Taint
from kubetide.model.text import quote
from kubetide.model.times import ZoneName, load_zone
from kubetide.policy.desired import ZERO
from kubetide.policy.schedule import TAINTED, TaintingSchedule
from kubetide.policy.timetable import Timetable, Window
from kubetide.taints.edit import identity
from kubetide.taints.specs import parse_spec


def _taint(text: str) -> Taint:
    if not isinstance(spec := parse_spec(text), Taint):
        raise ValueError(f"{quote(text)} removes a taint; a schedule only adds them, and removes its own afterwards")
    return spec


def _check_taint(text: str) -> str:
    _taint(text)
    return text


class TaintScheduleSpec(ClusterChoice, Exceptions):
    timezone: ZoneName = Field(default="UTC", examples=["Europe/Berlin"])
    nodes: LabelSelector | None = Field(default=None, description="The nodes to taint. {} is every node.")
    cluster: bool = Field(default=False, description="Taint the registered cluster itself, which moves placements.")
    taints: list[Annotated[str, AfterValidator(_check_taint)]] = Field(
        min_length=1, max_length=MAX_TAINT_SPECS, examples=[["reserved=training:NoSchedule"]]
    )
    windows: list[PeriodSpec] = Field(min_length=1, max_length=MAX_WINDOWS)
    suspend: bool = Field(default=False, description="Neither add nor remove its taints.")
    force: bool = Field(default=False, description="Allow NoExecute on every node of a cluster.")

    @model_validator(mode="before")
    @classmethod
    def _choices_are_not_blank(cls, data: object) -> object:
        refuse_blank_choice(data, "nodes", "cluster", would_choose="every node")
        return refuse_blank_choice(data, "clusters", "clusterSelector", would_choose="other clusters than were meant")

    @model_validator(mode="after")
    def _is_clear(self) -> Self:
        if (self.nodes is not None) == self.cluster:
            raise ValueError("give either nodes, with a label selector, or cluster: true")
        taints = list(map(_taint, self.taints))
        if len(set(map(identity, taints))) < len(taints):
            raise ValueError("two of its taints have the same key and effect; keep one")
        if self.nodes == LabelSelector() and not self.force and any(each.effect == "NoExecute" for each in taints):
            raise ValueError("NoExecute on every node leaves the evicted pods nowhere to go; it needs force: true")
        return self


class TaintSchedule(Model):
    """When nodes or registered clusters have some taints."""

    api_version: Literal["kubetide.dev/v1"]
    kind: Literal["TaintSchedule"]
    metadata: Metadata
    spec: TaintScheduleSpec
    status: JsonObject | None = Field(default=None, description="Written by kubetide; ignored on input.")


def check_taint_schedule(data: object) -> tuple[TaintingSchedule, list[Finding]]:
    """Never raises. One with errors has no timetable, so its taints stay as they are."""
    try:
        manifest = parse(TaintSchedule, data)
        spec, zone = manifest.spec, load_zone(manifest.spec.timezone)
        fields = [f"spec.windows[{index}]" for index in range(len(spec.windows))]
        windows = tuple(
            Window(each.name or field.removeprefix("spec."), period_of(each, zone, field), TAINTED, each.excepted_days)
            for each, field in zip(spec.windows, fields, strict=True)
        )
    except InvalidError as failure:
        return TaintingSchedule(salvaged(data, ()).name, None, errors=tuple(failure.findings)), failure.findings
    schedule = TaintingSchedule(
        name=manifest.metadata.name,
        timetable=Timetable(zone, windows, ZERO, spec.excepted_days),
        clusters=tuple(dict.fromkeys(spec.clusters or ())),
        cluster_selector=spec.cluster_selector,
        suspended=spec.suspend,
        taints=tuple(map(_taint, spec.taints)),
        nodes=spec.nodes,
        force=spec.force,
        calendars=calendars_named(spec, spec.windows),
    )
    findings = [*zone_warnings(spec.timezone), *period_warnings(spec.windows, windows, fields)]
    if spec.suspend:
        findings.append(
            warning("suspended", "the schedule is suspended, so its taints stay as they are", "spec.suspend")
        )
    return schedule, findings
