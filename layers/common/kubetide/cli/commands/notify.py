"""kubetide notify test."""

from enum import StrEnum
from typing import Annotated

import typer

from kubetide.cli.arguments import options
from kubetide.cli.arguments.options import Format
from kubetide.cli.client.api import open_api, path_of
from kubetide.cli.output.printing import print_data, say

app = typer.Typer()


class NotifyAction(StrEnum):
    TEST = "test"


@app.command("notify")
def notify(
    action: Annotated[NotifyAction, typer.Argument(metavar="test")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="A stored Notifier.")],
    endpoint: options.Endpoint = None,
    output: options.Output = Format.TEXT,
) -> None:
    """Send a sample message through a Notifier."""
    reply = open_api(endpoint).request("POST", path_of("notifiers", name, action))
    if output is Format.TEXT:
        say(f"notifier/{name}: the receiver accepted the test message")
    else:
        print_data(reply, output)
