"""Many messages at once become one summary for each event."""

from collections.abc import Sequence

from kubetide.model.text import first_of
from kubetide.reporting.notifications.notices import Brief, Notice, new_id

STORM = 10
_MOST_ITEMS, _MOST_LINES, _MOST_PLACES = 200, 10, 100
_LONGEST_BRIEF = 200
_TITLES = {
    "failed": "failures",
    "recovered": "failures have ended",
    "drift": "namespaces have drift",
    "override": "overrides were made",
    "ready": "wakes are ready",
    "sleepSoon": "namespaces go to sleep soon",
}


def in_groups(notices: Sequence[Notice]) -> list[list[int]]:
    """Their indexes, by the messages to send. What is said of one place stays in its order.

    One that was tried stays as it is, since it may have arrived and must keep its ID.
    """
    if sum(each.count for each in notices if not each.was_tried) <= STORM:
        return [[index] for index in range(len(notices))]
    groups, open_for, last_about = list[list[int]](), dict[str, int](), dict[object, int]()
    for index, notice in enumerate(notices):
        places = places_in(notice)
        if len(places) < notice.count:  # a summary that leaves out some of its places may be about any
            open_for = {event: number for event, number in open_for.items() if number == len(groups) - 1}
        number = None if notice.was_tried else open_for.get(notice.event)
        if number is None or any(last_about.get(each, 0) > number for each in places):
            number = len(groups)
            groups.append([])
        groups[number].append(index)
        last_about |= dict.fromkeys(places, number)
        open_for = {} if len(places) < notice.count else open_for
        open_for |= {} if notice.was_tried else {notice.event: number}
    return groups


def summary_of(notices: Sequence[Notice]) -> Notice:
    """They have one event. It is as old as the last of them, so that each gets its hour of retries."""
    if len(notices) == 1:
        return notices[0]
    count, items = sum(each.count for each in notices), [brief for each in notices for brief in _briefs(each)]
    clusters, items = {each.cluster for each in notices}, items[:_MOST_ITEMS]
    lines = [": ".join(filter(None, (each.title, each.message))) for each in items[:_MOST_LINES]]
    if others := ["/".join(filter(None, (e.cluster, e.namespace, e.schedule))) for e in items[_MOST_LINES:]]:
        lines.append(f"Also: {first_of(others + [''] * (count - len(items)), min(len(others), _MOST_PLACES))}")
    return Notice(
        id=new_id(),
        event=notices[0].event,
        at=max(each.at for each in notices),
        cluster=clusters.pop() if len(clusters) == 1 else None,
        title=f"{count:,} {_TITLES[notices[0].event]}",
        lines=lines,
        count=count,
        items=items,
    )


def places_in(notice: Notice) -> list[object]:
    """A summary of very many leaves some out."""
    return [(each.cluster, each.namespace, each.schedule) for each in _briefs(notice)]


def _briefs(notice: Notice) -> list[Brief]:
    if notice.items:
        return notice.items
    message = notice.lines[-1 if notice.event == "sleepSoon" else 0] if notice.lines else ""
    place = notice.model_dump(include={"cluster", "namespace", "schedule"})
    place["incident"] = notice.details.get("incident")
    return [Brief(title=notice.title[:_LONGEST_BRIEF], message=message[:_LONGEST_BRIEF], **place)]
