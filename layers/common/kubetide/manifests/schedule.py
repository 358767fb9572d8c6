"""The ScalingSchedule manifest."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from kubetide.cron.days import NO_DAYS, Days
from kubetide.cron.grammar import parse_expression
from kubetide.manifests.amounts import Duration, Floor, Otherwise, WindowCount, lasting
from kubetide.manifests.calendar import WrittenDays
from kubetide.manifests.metadata import Metadata
from kubetide.manifests.target import TargetSpec, check_name_or_glob, refuse_blank_choice
from kubetide.model.base import JsonObject, Model, Replicas
from kubetide.model.limits import MAX_CALENDARS_NAMED, MAX_DEPENDENCIES, MAX_REPLICAS, MAX_TARGETS, MAX_WINDOWS
from kubetide.model.names import ObjectName, check_object_name
from kubetide.model.selectors import LabelSelector
from kubetide.model.text import quote
from kubetide.model.times import WrittenTime, ZoneName
from kubetide.policy.desired import ZERO, desired_count
from kubetide.policy.targets import is_glob
from kubetide.spread.placement import Placement

_WINDOW_FORMS = "schedule; start and end; from and until; dates; or calendar"


def _check_cron(text: str) -> str:
    parse_expression(text)
    return text


def _check_dependency(text: str) -> str:
    if is_glob(text):
        raise ValueError(f"dependsOn takes names; for a glob such as {quote(text)}, use requiredBy on the dependency")
    return check_object_name(text)


Cron: TypeAlias = Annotated[str, AfterValidator(_check_cron), Field(examples=["0 8 * * mon-fri"])]


class Exceptions(Model):
    except_dates: list[WrittenDays] = Field(default_factory=list, description="Local days on which it is not active.")
    except_calendars: list[ObjectName] = Field(
        default_factory=list, max_length=MAX_CALENDARS_NAMED, description="The same, for the days of these Calendars."
    )

    @property
    def excepted_days(self) -> Days:
        return (
            Days.of(self.except_dates, self.except_calendars) if self.except_dates or self.except_calendars else NO_DAYS
        )


class PeriodSpec(Exceptions):
    """A period in one of five forms."""

    name: str | None = Field(default=None, min_length=1, max_length=100)
    schedule: Cron | None = Field(default=None, description="Active in every minute that matches.")
    start: Cron | None = None
    end: Cron | None = None
    from_: WrittenTime | None = Field(default=None, alias="from")
    until: WrittenTime | None = None
    dates: list[WrittenDays] | None = Field(default=None, min_length=1)
    calendar: ObjectName | None = Field(default=None, description="Active on each day of this Calendar.")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        forms = [self.schedule, self.start or self.end, self.from_ or self.until, self.dates, self.calendar]
        if sum(map(bool, forms)) != 1:
            raise ValueError(f"a window needs exactly one of these forms: {_WINDOW_FORMS}")
        if bool(self.start) != bool(self.end):
            raise ValueError(f"start and end go together; add {'end' if self.start else 'start'}")
        if bool(self.from_) != bool(self.until):
            raise ValueError(f"from and until go together; add {'until' if self.from_ else 'from'}")
        if self.start and self.end and parse_expression(self.start) == parse_expression(self.end):
            raise ValueError('start equals end, so the window never opens; for always, use schedule: "* * * * *"')
        return self


class WindowSpec(PeriodSpec):
    """A period in one of five forms, with either desiredReplicas or atLeast."""

    desired_replicas: WindowCount | None = None
    at_least: Floor | None = Field(default=None, description="The higher of this and the baseline.")
    autoscaler_max: Annotated[Replicas, Field(ge=1)] | None = Field(
        default=None, description="The maximum of each workload's autoscaler during the window."
    )

    @model_validator(mode="after")
    def _has_one_count(self) -> Self:
        if (self.desired_replicas is None) == (self.at_least is None):
            raise ValueError("give either desiredReplicas or atLeast")
        count = desired_count(self.desired_replicas if self.desired_replicas is not None else self.at_least or 0)
        if self.autoscaler_max and self.at_least is None and count == ZERO:
            raise ValueError("a window at 0 stops the workload, so autoscalerMax has no effect; remove it")
        if self.autoscaler_max and count.floor > self.autoscaler_max:
            raise ValueError(f"autoscalerMax ({self.autoscaler_max}) is below its count ({count.floor}); raise it")
        return self


class ClusterChoice(Model):
    """The clusters of a schedule, by name or by label."""

    clusters: list[Annotated[str, Field(min_length=1, max_length=253)]] | None = Field(default=None, min_length=1)
    cluster_selector: LabelSelector | None = None

    @model_validator(mode="after")
    def _one_way_to_name_clusters(self) -> Self:
        if self.clusters and self.cluster_selector:
            raise ValueError("give either clusters or clusterSelector")
        return self


class Dependencies(Model):
    depends_on: list[Annotated[str, AfterValidator(_check_dependency)]] = Field(
        default_factory=list, max_length=MAX_DEPENDENCIES, description="The schedules that this one needs."
    )
    required_by: list[Annotated[str, AfterValidator(check_name_or_glob)]] = Field(
        default_factory=list, max_length=MAX_DEPENDENCIES, description="Names or globs of the schedules that need it."
    )


class ScheduleSpec(ClusterChoice, Dependencies, Exceptions):
    timezone: ZoneName = Field(default="UTC", examples=["Europe/Berlin"])
    targets: list[TargetSpec] = Field(min_length=1, max_length=MAX_TARGETS)
    windows: list[WindowSpec] = Field(default_factory=list, max_length=MAX_WINDOWS)
    otherwise: Otherwise = Field(default="baseline", description="The desired count while no window is active.")
    priority: int = Field(
        default=0, ge=-MAX_REPLICAS, le=MAX_REPLICAS, description="While it desires a count, lower ones do not count."
    )
    min_replicas: Replicas = 0
    max_replicas: Replicas = MAX_REPLICAS
    suspend: bool = Field(default=False, description="Leave the claimed workloads as they are.")
    lead: Annotated[Duration, lasting(0)] | None = Field(
        default=None, description="Start this long before its own or a dependent's next rise from 0."
    )
    ready_timeout: Annotated[Duration, lasting(1)] | None = Field(
        default=None, description="How long its targets may take to settle. Without it, 15m."
    )
    placement: Placement | None = Field(default=None, description="Divides each count among the clusters.")
    failover_after: Annotated[Duration, lasting(1)] | None = Field(
        default=None, description="Start a cluster's share elsewhere once it has been unreachable for this long."
    )

    @model_validator(mode="before")
    @classmethod
    def _choice_is_not_blank(cls, data: object) -> object:
        if isinstance(data, dict) and data.get("placement", True) is None:
            raise ValueError(
                "placement is blank, which would run the whole count in every cluster; fill it in or remove it"
            )
        return refuse_blank_choice(data, "clusters", "clusterSelector", would_choose="other clusters than were meant")

    @model_validator(mode="after")
    def _bounds_are_in_order(self) -> Self:
        check_bounds(self.min_replicas, self.max_replicas)
        return self


def check_bounds(lowest: int, highest: int) -> None:
    if lowest > highest:
        raise ValueError(f"minReplicas ({lowest}) is above maxReplicas ({highest})")


class ScalingSchedule(Model):
    """When workloads run, and with how many replicas."""

    api_version: Literal["kubetide.dev/v1"]
    kind: Literal["ScalingSchedule"]
    metadata: Metadata
    spec: ScheduleSpec
    status: JsonObject | None = Field(default=None, description="Written by kubetide; ignored on input.")
