"""kubetide rebalance."""

from functools import partial
from typing import Annotated

import typer

from kubetide.cli.arguments import options
from kubetide.cli.arguments.flags import refuse_given
from kubetide.cli.arguments.options import Format
from kubetide.cli.client.api import open_api, path_of
from kubetide.cli.client.placements import move_status
from kubetide.cli.client.status import with_ticks
from kubetide.cli.output.placements import print_share_changes
from kubetide.cli.output.printing import print_data, tell
from kubetide.cli.waiting import exit_with, timeout_flag, wait_until_settled
from kubetide.model.parsing import parse
from kubetide.placement.reports import Rebalanced

app = typer.Typer()


@app.command("rebalance")
def rebalance(
    call: typer.Context,
    schedule: Annotated[str, typer.Argument(metavar="SCHEDULE", help="A stored schedule with a placement.")],
    wait: options.Wait = False,
    timeout: options.Timeout = options.TIMEOUT,
    dry_run: options.DryRun = False,
    endpoint: options.Endpoint = None,
    output: options.Output = Format.TEXT,
) -> None:
    """Divide a placement's total afresh. No cluster is lowered until the others have their replicas ready."""
    if dry_run:
        refuse_given(call, "--wait", because="a dry run changes nothing to wait for")
    patience, api = timeout_flag(call, wait, timeout), open_api(endpoint)
    reply = api.request("POST", path_of("placements", schedule, "rebalance"), {"dryRun": dry_run})
    if output is Format.TEXT:
        print_share_changes([parse(Rebalanced, reply)])
    else:
        print_data(reply, output)
    if patience:
        raise exit_with(
            wait_until_settled(with_ticks(call, partial(move_status, api, schedule), endpoint), patience)[1]
        )
    tell(
        "dry run: nothing was changed"
        if dry_run
        else "the next tick begins the move; `kubetide get placements` shows it"
    )
