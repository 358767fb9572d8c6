"""The tick's part in notifications: its own failures, such as a move's, and having what waits sent."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from kubetide.adapters.deadline import NO_DEADLINE, Deadline
from kubetide.adapters.parallel import in_parallel
from kubetide.adapters.store.base import StoreError
from kubetide.manifests.cluster_matching import Placer
from kubetide.manifests.notifier import Notifier
from kubetide.model.errors import ConflictError, KubetideError
from kubetide.model.times import format_time, whole_minute
from kubetide.policy.states import SETTLED
from kubetide.policy.targets import is_glob
from kubetide.reporting.notifications.delivery import Courier, Sent
from kubetide.reporting.notifications.incidents import Addressed, Failing, Incidents, failure_news
from kubetide.reporting.notifications.notices import Notice, Wording
from kubetide.reporting.notifications.outbox import announce, oldest_waiting
from kubetide.reporting.results import Result
from kubetide.state.configuration import Configuration
from kubetide.state.installation import Installation
from kubetide.state.records import UnreadableRecordError

_FLEET = "(fleet)"  # no cluster has brackets in its name
_OVERDUE = timedelta(minutes=15)

logger = logging.getLogger(__name__)


def notify_of_tick(
    installation: Installation, configuration: Configuration, results: Sequence[Result], now: datetime
) -> int:
    """Gives the number of notifiers with a message that is overdue. A failure here must not fail the tick."""
    store, notifiers = installation.store, configuration.notifiers
    try:
        with suppress(ConflictError, UnreadableRecordError):
            announce(store, _FLEET, notifiers, now, partial(_fleet_news, configuration, results, now))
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


def deliver_waiting(installation: Installation, deadline: Deadline = NO_DEADLINE) -> list[Sent]:
    """From this process, unless there is a queue for that. A slow receiver holds up no other."""
    notifiers = {} if installation.settings.notifications_queue_url else installation.configuration().notifiers

    def turn(notifier: Notifier) -> Sent:
        try:
            return Courier(installation, notifier, deadline).deliver()
        except (StoreError, UnreadableRecordError) as failure:
            return Sent(notifier.metadata.name, error=failure.message)

    names = sorted(notifiers.keys() & oldest_waiting(installation.store)) if notifiers else []
    return list(in_parallel(turn, [notifiers[name] for name in names]))


def _fleet_news(
    configuration: Configuration, results: Sequence[Result], now: datetime, incidents: Incidents, seconds: int
) -> Iterator[Addressed]:
    by_schedule = defaultdict[str, list[Result]](list)
    for result in (each for each in results if each.action == "failed"):
        by_schedule[result.schedule or ""].append(result)
    failing = {
        name: Failing(
            each,
            Wording(now, None, schedule=name or None),
            "cannot place its replicas" if name in configuration.placements else "has failed",
            _audience(configuration, name),
        )
        for name, each in by_schedule.items()
    }

    def is_moving(name: str) -> bool:
        placed = configuration.placements.get(name)
        return placed is not None and not placed.is_suspended and placed.state(now)[0] not in SETTLED

    def recovery(name: str, since: datetime) -> Notice:
        return Wording(now, None, schedule=name or None).recovered(since, None)

    return failure_news(incidents, failing, is_moving, recovery, seconds)


def _audience(configuration: Configuration, name: str) -> set[str]:
    """Those that cover one of the schedule's clusters, and a namespace that it names. The tick knows no labels."""
    schedule = next((each for each in configuration.schedules if each.name == name), None)
    clusters = (
        [configuration.clusters[each] for each in Placer(configuration.clusters).clusters_of(schedule)]
        if schedule
        else []
    )
    named = [each for target in schedule.targets for each in target.namespaces if not is_glob(each)] if schedule else []
    return {
        key
        for key, notifier in configuration.notifiers.items()
        if any(map(notifier.spec.covers_cluster, [None, *clusters]))
        if any(notifier.spec.covers_namespace(each, None) for each in [None, *named])
    }
