"""The messages that wait, by notifier and in their order. They are stored together with what made them news."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import chain, takewhile
from typing import NamedTuple

from kubetide.adapters.store.base import Record, Store, put
from kubetide.manifests.notifier import Notifier
from kubetide.model.times import format_time
from kubetide.reporting.notifications.incidents import Addressed, Incidents
from kubetide.reporting.notifications.notices import Notice
from kubetide.reporting.notifications.storms import in_groups, summary_of
from kubetide.state.packed import pack, unpack
from kubetide.state.records import INCIDENTS, OUTBOX, decode_or_none, encode, in_commits

# Only a message that nothing sends stays so long, as when its notifier is deleted.
_KEPT = timedelta(days=7)
# A reconcile that is further behind the last change is not late. One of the two had a wrong clock.
_LATEST_SECONDS = 600
_PAGE = 200


class Waiting(NamedTuple):
    record: Record
    notice: Notice


def announce(
    store: Store,
    key: str,
    notifiers: Mapping[str, Notifier],
    now: datetime,
    news: Callable[[Incidents], Iterable[Addressed]],
) -> list[str]:
    """Gives the notifiers that have new messages. Raises ConflictError if another has told the news meanwhile."""
    record, seconds = store.get(INCIDENTS, key), int(now.timestamp())
    before = unpack(Incidents, record) or Incidents()
    if 0 < before.at - seconds <= _LATEST_SECONDS:
        return []
    after, by_notifier = before.model_copy(deep=True), defaultdict[str, list[Notice]](list)
    for notice, audience in news(after):
        for name in audience:
            if name in notifiers and notice.event in notifiers[name].spec.events:
                by_notifier[name].append(notice)
    if after.model_dump() == before.model_dump():
        return []
    after.at = seconds
    messages = [put(each, None) for name, notices in by_notifier.items() for each in _records(name, notices, now)]
    changes = [put(pack(INCIDENTS, key, after), record.version if record else None), *messages]
    together, *more = in_commits(changes, lambda change: [change])
    if more:  # they go first, since a message that comes twice is better than none
        store.append([each.record for each in chain(*more) if each.record])
    store.commit(together)
    return list(by_notifier)


def waiting_for(store: Store, notifier: str) -> Iterator[Waiting]:
    records = store.scan(OUTBOX, after=f"{notifier} ", page=_PAGE)
    own = takewhile(lambda record: record.key.startswith(f"{notifier} "), records)
    return (Waiting(record, notice) for record in own if (notice := decode_or_none(Notice, record)))


def oldest_waiting(store: Store) -> dict[str, str]:
    """For each notifier that has messages, the time of the first."""
    oldest = dict[str, str]()
    for record in store.scan(OUTBOX):
        notifier, _, rest = record.key.partition(" ")
        if notifier not in oldest and decode_or_none(Notice, record):
            oldest[notifier] = rest.partition(" ")[0]
    return oldest


def replacement(waiting: Waiting, notice: Notice) -> Waiting:
    """In the same place of the order."""
    return Waiting(encode(OUTBOX, waiting.record.key, notice, waiting.record.expires), notice)


def _records(notifier: str, notices: list[Notice], now: datetime) -> Iterator[Record]:
    for number, group in enumerate(in_groups(notices)):
        notice = summary_of([notices[index] for index in group])
        key = f"{notifier} {format_time(now)} {now.microsecond:06} {number:03} {notice.id}"
        yield encode(OUTBOX, key, notice, int((now + _KEPT).timestamp()))
