"""The targets of a ScalingSchedule, as they are written."""

import re
from typing import Annotated, Self, TypeAlias

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from kubetide.manifests.target_kinds import CAPACITY_KINDS, NODE_KINDS, TAGGED_KINDS, check_name_of
from kubetide.model.base import Model
from kubetide.model.limits import MAX_KINDS
from kubetide.model.names import check_namespace, check_object_name, is_subdomain
from kubetide.model.selectors import LabelSelector
from kubetide.model.text import near_miss, quote
from kubetide.policy.targets import Kind, is_glob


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


def check_name_or_glob(text: str) -> str:
    if not is_glob(text):
        return check_object_name(text)
    if not re.fullmatch(r"[-a-z0-9.*?\[\]!]{1,100}", text):
        raise ValueError(
            f"{quote(text)} is not a glob of names: use lower-case letters, digits, '-', '.', *, ? and [...]"
        )
    return text


def _check_api_version(text: str) -> str:
    group, slash, version = text.rpartition("/")
    if not re.fullmatch(r"[a-z][a-z0-9]{0,62}", version) or (slash and not is_subdomain(group)):
        raise ValueError(f"{quote(text)} is not an apiVersion such as apps/v1")
    return text


def refuse_blank_choice(data: object, *keys: str, would_choose: str) -> object:
    """Null is absent elsewhere. Here an unset template variable leaves it, and absent would widen the choice."""

    def is_blank(value: object) -> bool:
        return value is None or (isinstance(value, dict) and None in value.values() and not any(value.values()))

    written = [key for key in keys if key in data] if isinstance(data, dict) else []
    if isinstance(data, dict) and written and all(is_blank(data[key]) for key in written):
        raise ValueError(f"{written[0]} is blank, which would choose {would_choose}; fill it in or remove it")
    return data


ApiVersion: TypeAlias = Annotated[str, AfterValidator(_check_api_version)]
NamespaceGlob: TypeAlias = Annotated[str, AfterValidator(_check_namespace_or_glob)]
_KindName: TypeAlias = Annotated[
    str, Field(min_length=1, max_length=63, examples=["Deployment", "StatefulSet", "CronJob", *CAPACITY_KINDS])
]


class TargetSpec(Model):
    """The object that is named, those with the selector's labels or tags, or else all of its kinds."""

    api_version: ApiVersion | None = Field(default=None, description="Needed only for custom kinds.")
    kind: _KindName | None = None
    kinds: list[_KindName] | None = Field(default=None, min_length=1, max_length=MAX_KINDS)
    namespace: Annotated[str, AfterValidator(_check_one_namespace)] | None = None
    namespaces: list[NamespaceGlob] = Field(default_factory=list, description="Names or globs.")
    namespace_selector: LabelSelector | None = Field(default=None, description="Namespaces by their labels.")
    exclude_namespaces: list[NamespaceGlob] = Field(default_factory=list)
    name: str | None = None
    selector: LabelSelector | None = None
    exclude_names: list[str] = Field(default_factory=list, description="Names or globs of objects to leave out.")
    exclude_selector: LabelSelector | None = Field(default=None, description="The labels of objects to leave out.")
    evict: bool = Field(default=False, description="For nodes: evict the pods that would keep them awake.")
    ignore_namespaces: list[NamespaceGlob] = Field(
        default_factory=list, description="For nodes: names or globs of namespaces whose pods go with them."
    )

    @property
    def kind_names(self) -> list[str]:
        return [self.kind] if self.kind else self.kinds or []

    def kind_field(self, kind: str) -> str:
        return f"kinds[{self.kinds.index(kind)}]" if self.kinds else "kind"

    def capacity_kind(self, kind: str) -> Kind | None:
        return None if self.api_version else CAPACITY_KINDS.get(kind)

    @property
    def is_capacity(self) -> bool:
        return any(map(self.capacity_kind, self.kind_names))

    @field_validator("name")
    @classmethod
    def _suits_the_kind(cls, name: str | None, info: ValidationInfo) -> str | None:
        return name if name is None else check_name_of(_first_capacity_kind(info), name)

    @field_validator("exclude_names")
    @classmethod
    def _could_be_names(cls, names: list[str], info: ValidationInfo) -> list[str]:
        """One that no object can have is a typo, which would leave its object unprotected."""
        if kind := _first_capacity_kind(info):
            return [check_name_of(kind, name) if not is_glob(name) else name[:255] for name in names]
        return list(map(check_name_or_glob, names))

    @field_validator("exclude_selector")
    @classmethod
    def _leaves_something(cls, selector: LabelSelector | None) -> LabelSelector | None:
        if selector == LabelSelector():
            raise ValueError("is empty, which would leave out every object; fill it in or remove it")
        return selector

    @model_validator(mode="before")
    @classmethod
    def _choice_is_not_blank(cls, data: object) -> object:
        if isinstance(data, dict) and isinstance(data.get("kind"), list):
            raise ValueError("kind takes one name; for a list, write kinds")
        refuse_blank_choice(data, "namespaceSelector", would_choose="more namespaces than were meant")
        refuse_blank_choice(data, "excludeSelector", would_choose="what was meant to be left out")
        return refuse_blank_choice(data, "name", "selector", would_choose="every object in the namespace")

    @model_validator(mode="after")
    def _is_clear(self) -> Self:
        if bool(self.kind) == bool(self.kinds):
            raise ValueError("give either kind, such as Deployment, or kinds, such as [Deployment, StatefulSet]")
        for name in self.kind_names:
            self._says_where(name)
        return self

    def _says_where(self, name: str) -> None:
        kind, has_namespaces = self.capacity_kind(name), self.namespace or self.namespaces or self.namespace_selector
        if kind and (has_namespaces or self.exclude_namespaces):
            fix = "for a Kubernetes object of that kind, give its apiVersion"
            raise ValueError(f"a {name} is in no namespace, so remove that; {fix}")
        if not (kind or has_namespaces) and (meant := near_miss(name, CAPACITY_KINDS, likeness=0.8)):
            raise ValueError(f"give a namespace; or, if you mean kind: {meant}, write it so, with no apiVersion")
        if not (kind or has_namespaces) or (self.namespace and self.namespaces):
            fix = 'for every namespace write namespaces: ["*"]'
            raise ValueError(f"give either namespace or namespaces, or a namespaceSelector; {fix}")
        if (self.name and self.selector) or (kind in TAGGED_KINDS and not (self.name or self.selector)):
            raise ValueError("give either name or selector")
        if (self.evict or self.ignore_namespaces) and kind not in NODE_KINDS:
            raise ValueError("evict and ignoreNamespaces are only for a NodeGroup, an AutoScalingGroup or a NodePool")


def _first_capacity_kind(info: ValidationInfo) -> Kind | None:
    (name, *_) = info.data.get("kinds") or [info.data.get("kind")]
    return None if info.data.get("api_version") else CAPACITY_KINDS.get(name or "")
