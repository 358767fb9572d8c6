"""Walks an object of someone else's kind, where any JSON value may stand in any place."""

from collections.abc import Callable, Iterator
from typing import Any

from kubetide.model.base import JsonObject
from kubetide.model.findings import Finding, error, field_path, warning
from kubetide.model.limits import MAX_FINDINGS
from kubetide.model.parsing import describe

# Longer would only make the reply too large for Lambda to return.
_LONGEST_PATH = 500


class _EnoughError(Exception):
    pass


class Field:
    """A value and its place. Reading it as the wrong type records an error and gives an empty value."""

    __slots__ = ("_findings", "_steps", "_subject", "value")

    def __init__(self, value: Any, findings: list[Finding], steps: tuple[str | int, ...], subject: str) -> None:
        self.value = value
        self._findings = findings
        self._steps = steps
        self._subject = subject

    def __getitem__(self, key: str) -> "Field":
        """An entry of a field that `mapping` returned. Its value is None if it is absent."""
        return Field(self.value.get(key), self._findings, (*self._steps, key), self._subject)

    def about(self, subject: str) -> "Field":
        """The same field, but messages at or below it start with the subject."""
        return Field(self.value, self._findings, self._steps, f"{subject}: ")

    def mapping(self, *keys: str) -> "Field":
        """This field as a mapping, or the mapping that the keys lead to."""
        here = self
        if not self._is(dict, "a mapping"):
            here = Field({}, self._findings, self._steps, self._subject)
        return here[keys[0]].mapping(*keys[1:]) if keys else here

    def items(self) -> Iterator["Field"]:
        for index, value in enumerate(self.value if self._is(list, "a list") else ()):
            yield Field(value, self._findings, (*self._steps, index), self._subject)

    def text(self) -> str | None:
        if isinstance(self.value, bool):
            self.error("invalid", f"must be text, not {describe(self.value)}; quote it, as YAML also reads Off, On, "
                       "yes and no as booleans")  # fmt: skip
        elif isinstance(self.value, int | float):
            self.error("invalid", f"must be text, not {describe(self.value)}; quote it")
        elif self._is(str, "text"):
            return str(self.value)
        return None

    def error(self, code: str, message: str, *others: "Field") -> None:
        self._record(error, code, message, others)

    def warn(self, code: str, message: str, *others: "Field") -> None:
        self._record(warning, code, message, others)

    def _is(self, kind: type, name: str) -> bool:
        if self.value is not None and not isinstance(self.value, kind):
            self.error("invalid", f"must be {name}, not {describe(self.value)}")
        return isinstance(self.value, kind)

    def _record(self, make: Callable[..., Finding], code: str, message: str, others: tuple["Field", ...]) -> None:
        if len(self._findings) == MAX_FINDINGS:
            raise _EnoughError
        paths = [field_path(*field._steps)[:_LONGEST_PATH] for field in (self, *others)]
        self._findings.append(make(code, self._subject + message, *paths))


def findings_of(data: JsonObject, rules: Callable[[Field], None]) -> list[Finding]:
    findings: list[Finding] = []
    try:
        rules(Field(data, findings, (), ""))
    except _EnoughError:
        findings.append(error("too_many", f"the check stopped after {MAX_FINDINGS:,} findings; fix these first"))
    return findings


def peek(data: Any, *keys: str) -> JsonObject:
    """The mapping that the keys lead to, or an empty one, without a finding."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def mappings_in(value: object) -> list[JsonObject]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def group_and_kind(data: JsonObject) -> tuple[str, str]:
    """Each is empty where the object does not say."""
    version, kind = data.get("apiVersion"), data.get("kind")
    return version.rpartition("/")[0] if isinstance(version, str) else "", kind if isinstance(kind, str) else ""
