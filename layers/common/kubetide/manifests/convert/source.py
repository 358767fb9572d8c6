"""What the converters share: another tool's object going in, and what is to be said about it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ConfigDict, Field

from kubetide.admission.keda_cron import check_robfig_fields
from kubetide.model.base import JsonObject, Model
from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, error, field_path, warning
from kubetide.model.names import NamespaceName, ObjectName
from kubetide.model.text import did_you_mean


class Options(NamedTuple):
    """What the other tools' controllers were told, and the objects therefore do not say."""

    namespace: str | None = None
    dialect: str = "py"
    timezone: str | None = None
    weekdays: str | None = None
    resources: tuple[str, ...] = ("deployments",)


class Foreign(Model):
    """Part of another tool's object. Fields that we do not read are in `model_extra`."""

    model_config = ConfigDict(extra="allow")


class ObjectMeta(Foreign):
    name: ObjectName
    namespace: NamespaceName | None = None
    annotations: JsonObject = Field(default_factory=dict)


@dataclass(eq=False)
class Draft:
    """What becomes of one object."""

    schedules: list[JsonObject] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def differs(self, message: str, *fields: str) -> None:
        self.say(warning("not_carried_over", message, *fields))

    def to_do(self, message: str, *fields: str) -> None:
        self.say(warning("hand_over", message, *fields))

    def refused(self, why: str, *fields: str) -> None:
        """Its meaning is plain, so it is converted. But the schedule will do what the other tool never did."""
        self.differs(f"{why}. It is converted as written, so check that you want it to take effect", *fields)

    def name_refused_cron(self, tool: str, text: str, *fields: str) -> None:
        try:
            check_robfig_fields(text)
        except ValueError as problem:
            self.refused(f"{tool} refuses it: {problem}", *fields)

    def say(self, finding: Finding) -> None:
        """Once, though the object may be part of several schedules."""
        if finding not in self.findings[-100:]:
            self.findings.append(finding)

    def name_unknown_fields(self, part: Foreign, under: str) -> None:
        known = [each.alias or name for name, each in type(part).model_fields.items()]
        for name in part.model_extra or ():
            self.differs(
                f"is not carried over: it is not known{did_you_mean(name, known)}", field_path(name, under=under)
            )

    def namespace_of(self, metadata: ObjectMeta, fallback: str | None) -> str:
        if not (metadata.namespace or fallback):
            self.to_do('is not set, so "default" is assumed; if that is wrong, give --namespace', "metadata.namespace")
        return metadata.namespace or fallback or "default"


def unconvertible(message: str, *fields: str, code: str = "unsupported") -> InvalidError:
    return InvalidError.of([error(code, message, *fields)])
