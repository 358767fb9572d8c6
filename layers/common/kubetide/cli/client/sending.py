"""Nothing else may be running on a local store, so a command that ticks it also sends its notifications."""

from functools import cache, partial

import typer

from kubetide.cli.output.printing import tell
from kubetide.model.errors import KubetideError
from kubetide.model.text import counted
from kubetide.state.installation import Installation


def send_at_the_end(call: typer.Context, installation: Installation) -> None:
    """After the command's scaling and output, whatever its exit code, which a receiver never changes."""

    @cache
    def once() -> None:
        call.call_on_close(partial(_send, installation))

    installation.send_soon = once


def _send(installation: Installation) -> None:
    from kubetide.controller.sending import deliver_waiting

    try:
        turns = deliver_waiting(installation)
    except KubetideError as failure:
        return tell(f"warning: notifications wait for the next tick: {failure.message}")
    for each in turns:
        if each.error:
            fate = (
                f"{counted(each.lost, 'message')} given up after an hour" if each.lost else "the next tick tries again"
            )
            tell(f"warning: notifier/{each.notifier}: {each.error}; {fate}")
    return None
