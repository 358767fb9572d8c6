"""The thread of `serve` that delivers notifications, so that no receiver can delay a tick."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from kubetide.adapters.webhooks import SECONDS_TO_ANSWER
from kubetide.api.notifying import log_sent
from kubetide.api.ticking import logger
from kubetide.controller.notifying import deliver_waiting
from kubetide.model.errors import KubetideError
from kubetide.state.installation import Installation

_FIRST_PAUSE, _LONGEST_PAUSE = 5, 60


@contextmanager
def sending(installation: Installation) -> Iterator[None]:
    """After each tick, and while something waits, ever less often."""
    roused, stopping = threading.Event(), threading.Event()
    installation.send_soon = roused.set

    def loop() -> None:
        pause = None
        while not stopping.is_set():
            roused.clear()
            pause = min(2 * pause if pause else _FIRST_PAUSE, _LONGEST_PAUSE) if _turn(installation) else None
            roused.wait(pause)

    thread = threading.Thread(target=loop, name="notify", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        roused.set()
    thread.join(SECONDS_TO_ANSWER)


def _turn(installation: Installation) -> bool:
    """Whether something may still wait."""
    try:
        turns = deliver_waiting(installation)
    except KubetideError as failure:
        logger.error("nothing was sent", code=failure.code, reason=failure.message)
    except Exception:  # the next turn must still come
        logger.exception("nothing was sent")
    else:
        for each in turns:
            log_sent(each)
        return bool(turns)
    return True
