"""What `kubetide validate` found, as text, as data and as GitHub workflow commands."""

from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from kubetide.admission.fields import group_and_kind, peek
from kubetide.cli.reading.document import place
from kubetide.cli.reading.files import STANDARD_INPUT, Document, FileProblem
from kubetide.model.base import JsonObject
from kubetide.model.findings import Finding
from kubetide.model.text import counted

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class LocatedFinding(NamedTuple):
    """A finding, its place, and the object that it is about. `line` is 0 for a whole file."""

    file: str
    line: int
    finding: Finding
    kind: str = ""
    name: str = ""

    def as_text(self) -> str:
        return f"{place(self.file, self.line)}: {self.finding.severity}: {self._message()} [{self.finding.code}]"

    def as_data(self) -> JsonObject:
        where = {"file": self.file, "line": self.line or None, "kind": self.kind or None, "name": self.name or None}
        return where | self.finding.model_dump()

    def as_workflow_command(self) -> str:
        """Without the leading "::"."""
        properties = {"file": self.file, "line": str(self.line or 1), "title": f"kubetide {self.finding.code}"}
        message = self._message()
        if self.file == STANDARD_INPUT:  # GitHub has no file to pin it to
            del properties["file"], properties["line"]
            message = f"{place(self.file, self.line)}: {message}"
        listed = ",".join(f"{name}={value.translate(_IN_PROPERTY)}" for name, value in properties.items())
        return f"{self.finding.severity} {listed}::{message.translate(_IN_MESSAGE)}"

    def _message(self) -> str:
        subject = "/".join(filter(None, (self.kind, self.name)))
        return f"{subject}: {self.finding}" if subject else str(self.finding)


@dataclass
class Report:
    found: dict[int, list[LocatedFinding]] = field(default_factory=dict)  # by position in the input
    checked: int = 0
    skipped: int = 0

    @property
    def entries(self) -> list[LocatedFinding]:
        """In the order of the input, whenever each was found."""
        return [entry for _, entries in sorted(self.found.items()) for entry in sorted(entries, key=attrgetter("line"))]

    def add_problem(self, position: int, problem: FileProblem) -> None:
        self.found[position] = [LocatedFinding(*problem)]

    def add(self, position: int, document: Document, findings: list[Finding]) -> None:
        if not findings:
            return
        _, kind = group_and_kind(peek(document.data))
        name = peek(document.data, "metadata").get("name")
        self.found.setdefault(position, []).extend(
            LocatedFinding(
                document.source, document.line_for(finding), finding, kind, name if isinstance(name, str) else ""
            )
            for finding in findings
        )

    def count(self, severity: str) -> int:
        return sum(entry.finding.severity == severity for entries in self.found.values() for entry in entries)

    def summary(self) -> str:
        found = f"{counted(self.count('error'), 'error')}, {counted(self.count('warning'), 'warning')}"
        return f"{self.checked:,} checked, {self.skipped:,} skipped: {found}"

    def as_data(self) -> JsonObject:
        return {
            "checked": self.checked,
            "skipped": self.skipped,
            "errors": self.count("error"),
            "warnings": self.count("warning"),
            "findings": [entry.as_data() for entry in self.entries],
        }
