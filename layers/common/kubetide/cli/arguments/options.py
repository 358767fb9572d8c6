"""Flags that several commands share, spelled as kubectl spells them."""

from enum import StrEnum
from typing import Annotated, TypeAlias

import typer


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"


Files: TypeAlias = Annotated[
    list[str], typer.Option("--filename", "-f", help="A file, a folder, or - for standard input. May be repeated.")
]
Output: TypeAlias = Annotated[Format, typer.Option("--output", "-o", case_sensitive=False, help="How to print.")]
Kubeconfig: TypeAlias = Annotated[str | None, typer.Option(help="The kubeconfig file, instead of $KUBECONFIG.")]
Context: TypeAlias = Annotated[str | None, typer.Option(help="The kubeconfig context, instead of the current one.")]
DryRun: TypeAlias = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")]
Endpoint: TypeAlias = Annotated[
    str | None, typer.Option(envvar="KUBETIDE_ENDPOINT", help="The URL of the stack's API or of `kubetide serve`.")
]
FilesOrStore: TypeAlias = Annotated[
    list[str] | None, typer.Option("--filename", "-f", help="A file, a folder, or -. Without it, the store.")
]
At: TypeAlias = Annotated[str | None, typer.Option(help="Decide as at this time, such as 2027-03-01T21:00.")]
Wait: TypeAlias = Annotated[bool, typer.Option("--wait", help="Until all has settled. Exit 1 if something fails.")]
Timeout: TypeAlias = Annotated[str, typer.Option(help="How long --wait waits at most.")]
TIMEOUT = "15m"
For: TypeAlias = Annotated[str | None, typer.Option("--for", help="How long: 45m, 2h, 3d.")]
Until: TypeAlias = Annotated[
    str | None, typer.Option(help="The next 01:00 on your clock, or a time with an offset: 2027-03-01T17:00+01:00.")
]
