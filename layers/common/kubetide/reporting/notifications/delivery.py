"""Sends what waits for one notifier, in order and at least once. Whoever calls this again is the retry."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from kubetide.adapters.deadline import Deadline
from kubetide.adapters.store.base import ANY_VERSION, MAX_COMMIT_WRITES, RecordChange, put
from kubetide.adapters.webhooks import NotDeliveredError
from kubetide.manifests.notifier import Notifier
from kubetide.model.errors import ConflictError, InvalidError, KubetideError, UpstreamError
from kubetide.reporting.notifications.deliveries import Deliveries
from kubetide.reporting.notifications.notices import Notice
from kubetide.reporting.notifications.outbox import Waiting, replacement, waiting_for
from kubetide.reporting.notifications.receivers import Receiver, open_receiver
from kubetide.reporting.notifications.storms import in_groups, places_in, summary_of
from kubetide.state.installation import Installation
from kubetide.state.records import DELIVERY, OUTBOX, decode_or_blank, encode

RETRIED_FOR = timedelta(hours=1)
SECONDS_A_TURN = 20
# A turn and its last message. A sender that is killed holds up its notifier for this long.
_LEASE = timedelta(seconds=50)
_LONGEST_PAUSE = timedelta(minutes=30)
_SECONDS_WORTH_WAITING = 5
_MOST_A_TURN = 2000


class Sent(NamedTuple):
    notifier: str
    delivered: int = 0
    lost: int = 0
    error: str | None = None


class Courier:
    """One turn. A lease keeps two senders on one store from sending the same message."""

    def __init__(self, installation: Installation, notifier: Notifier, deadline: Deadline) -> None:
        self._installation, self._store, self._spec = installation, installation.store, notifier.spec
        self._name, self._deadline = notifier.metadata.name, min(deadline, Deadline.after(SECONDS_A_TURN))
        record = self._store.get(DELIVERY, self._name)
        self._state, self._version = decode_or_blank(record, Deliveries()), record.version if record else None
        self._sent, self._not_before = Sent(self._name), 0.0

    def deliver(self) -> Sent:
        """Raises StoreError."""
        now = self._installation.now()
        if self._is_waiting(now) or not next(waiting_for(self._store, self._name), None):
            return self._sent
        with suppress(ConflictError):
            self._save(busy_until=now + _LEASE, retry_at=None)
            try:
                self._send_all(self._summarised(list(islice(waiting_for(self._store, self._name), _MOST_A_TURN))))
            finally:
                self._save(busy_until=None, lost=self._state.lost + self._sent.lost)
        return self._sent

    def send_now(self, notice: Notice) -> None:
        """Past the outbox. Raises the failure."""
        failure = self._try(notice)
        with suppress(ConflictError):
            if not self._state.busy_until or not self._is_waiting(self._installation.now()):
                self._save()
        if failure:
            raise failure

    def _is_waiting(self, now: datetime) -> bool:
        """A time that is too far ahead was set by `tick --at`."""
        times = ((self._state.busy_until, _LEASE * 2), (self._state.retry_at, _LONGEST_PAUSE))
        return any(until and now < until <= now + longest for until, longest in times)

    def _summarised(self, waiting: Sequence[Waiting]) -> list[Waiting]:
        """A summary is stored before it is sent, so that a retry has the same ID."""
        messages = []
        for group in in_groups([each.notice for each in waiting]):
            first, *others = (waiting[index] for index in group)
            for start in range(0, len(others), MAX_COMMIT_WRITES - 1):
                some, version = others[start : start + MAX_COMMIT_WRITES - 1], first.record.version
                first = replacement(first, summary_of([each.notice for each in (first, *some)]))
                self._store.commit([put(first.record, version), *map(_removal, some)])
            messages.append(first)
        return messages

    def _send_all(self, messages: Sequence[Waiting]) -> None:
        refused = set[object]()  # the places whose later messages have to wait
        for index, message in enumerate(messages):
            if self._deadline.has_passed:
                return
            places = places_in(message.notice)
            may_be_about_any = len(places) < message.notice.count
            if refused and may_be_about_any:
                return
            if refused.intersection(places):
                refused.update(places)
                continue
            if not message.notice.was_tried:
                version, message = message.record.version, replacement(message, _as_tried(message.notice))
                self._store.commit([put(message.record, version)])
            if (failure := self._try(message.notice)) is None:
                self._store.commit([_removal(message)])
                self._sent = self._sent._replace(delivered=self._sent.delivered + 1)
            elif isinstance(failure, NotDeliveredError) and failure.is_about_the_message and not may_be_about_any:
                refused.update(places)
                self._drop_expired([message])
            else:
                self._drop_expired(messages[index:])
                return

    def _try(self, notice: Notice) -> KubetideError | None:
        """Waits for the receiver's rate, and for as long as it asks, if that is short."""
        while True:
            time.sleep(max(self._not_before - time.monotonic(), 0))
            failure, now = self._send(notice), self._installation.now()
            wait = failure.retry_after if isinstance(failure, NotDeliveredError) else None
            if wait is None or not max(wait, 1) <= min(_SECONDS_WORTH_WAITING, self._deadline.seconds_left):
                break
            self._not_before = time.monotonic() + max(wait, 1)
        if failure:
            retry_at = now + timedelta(seconds=min(wait, _LONGEST_PAUSE.total_seconds())) if wait else None
            self._sent = self._sent._replace(error=failure.message)
            self._note(last_attempt=now, last_error=failure.message, retry_at=retry_at)
        else:
            self._note(last_attempt=now, last_error=None, last_delivery=now, last_event=notice.event, retry_at=None)
        return failure

    def _send(self, notice: Notice) -> KubetideError | None:
        try:
            self._receiver.send(notice)
        except (InvalidError, UpstreamError) as failure:
            return failure
        self._not_before = time.monotonic() + self._receiver.seconds_between
        return None

    @cached_property
    def _receiver(self) -> Receiver:
        return open_receiver(self._spec, self._installation.settings.installation)

    def _drop_expired(self, messages: Sequence[Waiting]) -> None:
        """Only after a failure, so that a receiver that is back gets all that waits."""
        oldest_kept = self._installation.now() - RETRIED_FOR
        if old := [each for each in messages if each.notice.at < oldest_kept][:MAX_COMMIT_WRITES]:
            self._store.commit(list(map(_removal, old)))
            self._sent = self._sent._replace(lost=self._sent.lost + sum(each.notice.count for each in old))

    def _note(self, **fields: Any) -> None:
        self._state = self._state.model_copy(update=fields)

    def _save(self, **fields: Any) -> None:
        self._note(**fields)
        record = encode(DELIVERY, self._name, self._state)
        self._store.commit([put(record, self._version)])
        self._version = record.version


def _as_tried(notice: Notice) -> Notice:
    return notice.model_copy(update={"was_tried": True})


def _removal(waiting: Waiting) -> RecordChange:
    return RecordChange(OUTBOX, waiting.record.key, None, ANY_VERSION)
