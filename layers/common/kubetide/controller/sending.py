"""Has the messages that wait sent: by the function Notify if there is a queue, and otherwise from this process."""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from kubetide.adapters.deadline import NO_DEADLINE
from kubetide.adapters.parallel import in_parallel
from kubetide.adapters.store.base import StoreError
from kubetide.controller.news.tick import FleetFailures
from kubetide.manifests.notifier import Notifier
from kubetide.model.errors import ConflictError, KubetideError
from kubetide.model.times import format_time, whole_minute
from kubetide.reporting.notifications.delivery import Courier, Sent
from kubetide.reporting.notifications.outbox import announce, oldest_waiting
from kubetide.reporting.notifications.places import Place
from kubetide.reporting.results import Result
from kubetide.state.configuration import Configuration
from kubetide.state.installation import Installation
from kubetide.state.records import UnreadableRecordError

_OVERDUE = timedelta(minutes=15)

logger = logging.getLogger(__name__)


def notify_of_tick(
    installation: Installation, configuration: Configuration, results: Sequence[Result], now: datetime
) -> int:
    """Gives the number of notifiers with a message that is overdue. A failure here must not fail the tick."""
    store, notifiers = installation.store, configuration.notifiers
    try:
        with suppress(ConflictError, UnreadableRecordError):
            announce(store, Place().key, notifiers, now, FleetFailures(configuration, results, now).news)
        oldest = {name: at for name, at in oldest_waiting(store).items() if name in notifiers}
    except KubetideError as failure:
        logger.warning("notifications wait for the next tick: %s", failure.message)
        return len(notifiers)
    queue_for_delivery(installation, oldest, "tick")
    return sum(at <= format_time(now - _OVERDUE) for at in oldest.values())


def queue_for_delivery(installation: Installation, notifiers: Collection[str], why: str) -> None:
    """The queue takes one message a minute for each notifier and `why`, so the rest of a storm is summarised."""
    if not notifiers:
        return
    installation.send_soon()
    if url := installation.settings.notifications_queue_url:
        from kubetide.adapters.aws.queue import send_work

        unsent = send_work(url, whole_minute(installation.now()), dict.fromkeys(notifiers, why), "notifier")
        for name, failure in unsent.items():
            logger.warning("the notifier %s waits for the next tick: %s", name, failure)


def with_messages(installation: Installation) -> list[Notifier]:
    """Those that this process is to send for, which is none if there is a queue for that."""
    notifiers = {} if installation.settings.notifications_queue_url else installation.configuration().notifiers
    return [notifiers[name] for name in oldest_waiting(installation.store) if name in notifiers] if notifiers else []


def take_turn(installation: Installation, notifier: Notifier) -> Sent:
    try:
        return Courier(installation, notifier, NO_DEADLINE).deliver()
    except (StoreError, UnreadableRecordError) as failure:
        return Sent(notifier.metadata.name, error=failure.message)


def deliver_waiting(installation: Installation) -> list[Sent]:
    return list(in_parallel(partial(take_turn, installation), with_messages(installation)))
