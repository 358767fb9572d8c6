"""The ScalingSchedule manifest."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from kubetide.cron.grammar import parse_expression
from kubetide.manifests.metadata import Metadata
from kubetide.manifests.target_kinds import CAPACITY_KINDS, NODE_KINDS, TAGGED_KINDS, check_name_of
from kubetide.model.base import JsonObject, Model, Replicas
from kubetide.model.duration import HOUR, SECOND, parse_duration
from kubetide.model.limits import MAX_DEPENDENCIES, MAX_REPLICAS, MAX_TARGETS, MAX_WINDOWS
from kubetide.model.names import check_namespace, check_object_name, is_subdomain
from kubetide.model.parsing import describe
from kubetide.model.selectors import LabelSelector
from kubetide.model.text import did_you_mean, near_miss, quote
from kubetide.model.times import Day, WrittenTime, ZoneName
from kubetide.policy.targets import Kind, is_glob
from kubetide.spread.placement import Placement

_WINDOW_FORMS = "schedule; start and end; from and until; or dates"


def _check_cron(text: str) -> str:
    parse_expression(text)
    return text


def _check_namespace_or_glob(text: str) -> str:
    if not is_glob(text):
        return check_namespace(text)
    if not re.fullmatch(r"[-a-z0-9*?\[\]!]{1,100}", text):
        raise ValueError(f"{quote(text)} is not a namespace glob: use lower-case letters, digits, '-', *, ? and [...]")
    return text


def _check_one_namespace(text: str) -> str:
    if is_glob(text):
        raise ValueError(f"namespace takes one name; for a glob write namespaces: [{quote(text)}]")
    return check_namespace(text)


def _check_dependency(text: str) -> str:
    if is_glob(text):
        raise ValueError(f"dependsOn takes names; for a glob such as {quote(text)}, use requiredBy on the dependency")
    return check_object_name(text)


def _check_name_or_glob(text: str) -> str:
    if not is_glob(text):
        return check_object_name(text)
    if not re.fullmatch(r"[-a-z0-9.*?\[\]!]{1,100}", text):
        raise ValueError(
            f"{quote(text)} is not a glob of names: use lower-case letters, digits, '-', '.', *, ? and [...]"
        )
    return text


def _duration(least_seconds: int) -> PlainValidator:
    def read(value: object) -> timedelta:
        if not isinstance(value, str) and not (type(value) is int and value == 0):
            raise ValueError(f"must be a duration with its unit, such as 10m or 1h30m, not {describe(value)}")
        nanoseconds = parse_duration(str(value))
        if not least_seconds * SECOND <= nanoseconds <= 24 * HOUR:
            raise ValueError(f"must be from {least_seconds}s to 24h, not {quote(str(value))}")
        return timedelta(microseconds=nanoseconds // 1000)

    return PlainValidator(read)


def _check_api_version(text: str) -> str:
    group, slash, version = text.rpartition("/")
    if not re.fullmatch(r"[a-z][a-z0-9]{0,62}", version) or (slash and not is_subdomain(group)):
        raise ValueError(f"{quote(text)} is not an apiVersion such as apps/v1")
    return text


def refuse_blank_choice(data: object, by_name: str, by_label: str, would_choose: str) -> object:
    """Null is absent elsewhere. Here an unset template variable leaves it, and absent would widen the choice."""

    def is_blank(value: object) -> bool:
        return value is None or (isinstance(value, dict) and None in value.values() and not any(value.values()))

    written = [key for key in (by_name, by_label) if key in data] if isinstance(data, dict) else []
    if isinstance(data, dict) and written and all(is_blank(data[key]) for key in written):
        raise ValueError(f"{written[0]} is blank, which would choose {would_choose}; fill it in or remove it")
    return data


def _replicas_or(*words: str, schema: object) -> PlainValidator:
    """One message for the whole union, where pydantic would give one for each member."""

    def check(value: object) -> object:
        if (type(value) is int and 0 <= value <= MAX_REPLICAS) or (isinstance(value, str) and value in words):
            return value
        fix = ""
        if isinstance(value, str):
            fix = "; remove the quotes" if value.isdigit() else did_you_mean(value, words)
        allowed = " or ".join((f"a whole number from 0 to {MAX_REPLICAS}", *words))
        raise ValueError(f"must be {allowed}, not {describe(value)}{fix}")

    return PlainValidator(check, json_schema_input_type=schema)


Cron: TypeAlias = Annotated[str, AfterValidator(_check_cron), Field(examples=["0 8 * * mon-fri"])]
ApiVersion: TypeAlias = Annotated[str, AfterValidator(_check_api_version)]
NamespaceGlob: TypeAlias = Annotated[str, AfterValidator(_check_namespace_or_glob)]
_AS_TEXT = WithJsonSchema({"type": "string", "examples": ["10m", "1h30m"]})
ReplicasOrBaseline: TypeAlias = Annotated[
    int | Literal["baseline"], _replicas_or("baseline", schema=Replicas | Literal["baseline"])
]
Otherwise: TypeAlias = Annotated[
    int | Literal["baseline", "keep"], _replicas_or("baseline", "keep", schema=Replicas | Literal["baseline", "keep"])
]


class TargetSpec(Model):
    """Targets of one kind: the one named, those with the selector's labels or tags, or else all."""

    api_version: ApiVersion | None = Field(default=None, description="Needed only for custom kinds.")
    kind: str = Field(min_length=1, max_length=63, examples=["Deployment", "StatefulSet", "CronJob", *CAPACITY_KINDS])
    namespace: Annotated[str, AfterValidator(_check_one_namespace)] | None = None
    namespaces: list[NamespaceGlob] = Field(default_factory=list, description="Names or globs.")
    exclude_namespaces: list[NamespaceGlob] = Field(default_factory=list)
    name: str | None = None
    selector: LabelSelector | None = None
    evict: bool = Field(default=False, description="For nodes: evict the pods that would keep them awake.")
    ignore_namespaces: list[NamespaceGlob] = Field(
        default_factory=list, description="For nodes: names or globs of namespaces whose pods go with them."
    )

    @property
    def capacity_kind(self) -> Kind | None:
        return None if self.api_version else CAPACITY_KINDS.get(self.kind)

    @field_validator("name")
    @classmethod
    def _suits_the_kind(cls, name: str | None, info: ValidationInfo) -> str | None:
        kind = None if info.data.get("api_version") else CAPACITY_KINDS.get(info.data.get("kind", ""))
        return name if name is None else check_name_of(kind, name)

    @model_validator(mode="before")
    @classmethod
    def _choice_is_not_blank(cls, data: object) -> object:
        return refuse_blank_choice(data, "name", "selector", "every object in the namespace")

    @model_validator(mode="after")
    def _says_where(self) -> Self:
        kind = self.capacity_kind
        if kind and (self.namespace or self.namespaces or self.exclude_namespaces):
            fix = "for a Kubernetes object of that kind, give its apiVersion"
            raise ValueError(f"a {self.kind} is in no namespace, so remove that; {fix}")
        if not kind and bool(self.namespace) == bool(self.namespaces):
            if not self.namespace and (meant := near_miss(self.kind, CAPACITY_KINDS, likeness=0.8)):
                raise ValueError(f"give a namespace; or, if you mean kind: {meant}, write it so, with no apiVersion")
            raise ValueError('give either namespace or namespaces; for every namespace write namespaces: ["*"]')
        if (self.name and self.selector) or (kind in TAGGED_KINDS and not (self.name or self.selector)):
            raise ValueError("give either name or selector")
        if (self.evict or self.ignore_namespaces) and kind not in NODE_KINDS:
            raise ValueError("evict and ignoreNamespaces are only for a NodeGroup, an AutoScalingGroup or a NodePool")
        return self


class PeriodSpec(Model):
    """A period in one of four forms."""

    name: str | None = Field(default=None, min_length=1, max_length=100)
    schedule: Cron | None = Field(default=None, description="Active in every minute that matches.")
    start: Cron | None = None
    end: Cron | None = None
    from_: WrittenTime | None = Field(default=None, alias="from")
    until: WrittenTime | None = None
    dates: list[Day] | None = Field(default=None, min_length=1)
    except_dates: list[Day] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        forms = [self.schedule, self.start or self.end, self.from_ or self.until, self.dates]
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
    """A period in one of four forms, with either desiredReplicas or atLeast."""

    desired_replicas: ReplicasOrBaseline | None = None
    at_least: Replicas | None = Field(default=None, description="The higher of this and the baseline.")

    @model_validator(mode="after")
    def _has_one_count(self) -> Self:
        if (self.desired_replicas is None) == (self.at_least is None):
            raise ValueError("give either desiredReplicas or atLeast")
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
    required_by: list[Annotated[str, AfterValidator(_check_name_or_glob)]] = Field(
        default_factory=list, max_length=MAX_DEPENDENCIES, description="Names or globs of the schedules that need it."
    )


class ScheduleSpec(ClusterChoice, Dependencies):
    timezone: ZoneName = Field(default="UTC", examples=["Europe/Berlin"])
    targets: list[TargetSpec] = Field(min_length=1, max_length=MAX_TARGETS)
    windows: list[WindowSpec] = Field(default_factory=list, max_length=MAX_WINDOWS)
    except_dates: list[Day] = Field(default_factory=list, description="Local days on which no window is active.")
    otherwise: Otherwise = Field(default="baseline", description="The desired count while no window is active.")
    min_replicas: Replicas = 0
    max_replicas: Replicas = MAX_REPLICAS
    suspend: bool = Field(default=False, description="Leave the claimed workloads as they are.")
    lead: Annotated[timedelta, _duration(0), _AS_TEXT] | None = Field(
        default=None, description="Start this long before its own or a dependent's next rise from 0."
    )
    ready_timeout: Annotated[timedelta, _duration(1), _AS_TEXT] | None = Field(
        default=None, description="How long its targets may take to settle. Without it, 15m."
    )
    placement: Placement | None = Field(default=None, description="Divides each count among the clusters.")
    failover_after: Annotated[timedelta, _duration(1), _AS_TEXT] | None = Field(
        default=None, description="Start a cluster's share elsewhere once it has been unreachable for this long."
    )

    @model_validator(mode="before")
    @classmethod
    def _choice_is_not_blank(cls, data: object) -> object:
        if isinstance(data, dict) and data.get("placement", True) is None:
            raise ValueError(
                "placement is blank, which would run the whole count in every cluster; fill it in or remove it"
            )
        return refuse_blank_choice(data, "clusters", "clusterSelector", "other clusters than were meant")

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
