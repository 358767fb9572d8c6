"""What a check has to say about one thing in its input."""

import re
from collections.abc import Iterable
from typing import Literal

from kubetide.model.base import Model
from kubetide.model.text import printable

_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_LONGEST_KEY = 320  # more than that of any label or annotation


class Finding(Model):
    """An error or a warning, with the fields that it is about."""

    severity: Literal["error", "warning"]
    code: str
    message: str
    fields: list[str]

    def __str__(self) -> str:
        return f"{', '.join(self.fields)}: {self.message}" if self.fields else self.message


def error(code: str, message: str, *fields: str) -> Finding:
    return Finding(severity="error", code=code, message=message, fields=list(fields))


def warning(code: str, message: str, *fields: str) -> Finding:
    return Finding(severity="warning", code=code, message=message, fields=list(fields))


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def under(prefix: str, findings: Iterable[Finding]) -> list[Finding]:
    """For a document that is a part of a larger one."""
    return [each.model_copy(update={"fields": [prefix + field for field in each.fields]}) for each in findings]


def field_path(*steps: str | int, under: str = "") -> str:
    """`spec.windows[0].start`, or `metadata.annotations[autoscaling.knative.dev/minScale]`."""
    path = under
    for step in steps:
        key = str(step)
        if len(key) > _LONGEST_KEY:
            key = key[:_LONGEST_KEY] + "..."
        if _PLAIN_KEY.fullmatch(key):
            path = f"{path}.{key}" if path else key
        else:
            path += f"[{printable(key)}]"
    return path
