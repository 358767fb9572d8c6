"""A message in the format of each receiver. No text in it can mention anyone or hide the address of a link."""

import html
from urllib.parse import quote

from kubetide.model.base import JsonObject
from kubetide.model.times import format_time
from kubetide.reporting.notifications.notices import Notice

# Teams takes 28 KB, and a character may take four bytes.
_MOST_CHARACTERS = 6000
_COLOURS = {"failed": "attention", "drift": "warning", "recovered": "good", "ready": "good"}


def text_of(notice: Notice) -> str:
    text = "\n".join([notice.title, *notice.lines])
    return text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "..."


def for_slack(notice: Notice) -> JsonObject:
    """Slack's mentions and links are all in angle brackets."""
    text = html.escape(text_of(notice), quote=False)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def for_teams(notice: Notice) -> JsonObject:
    """A TextBlock would render Markdown, which a TextRun does not."""
    title, *lines = text_of(notice).split("\n")
    runs = [{"text": title, "weight": "bolder", "color": _COLOURS.get(notice.event, "default")}]
    runs += [{"text": line} for line in lines]
    body = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", **run}]} for run in runs]
    card = {"type": "AdaptiveCard", "version": "1.4", "body": body}
    return {
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    }


def cloud_event(notice: Notice, installation: str) -> JsonObject:
    place = notice.model_dump(include={"cluster", "namespace", "schedule"})
    summary = {"count": notice.count, "items": [each.model_dump() for each in notice.items]} if notice.items else {}
    subject = "/".join(filter(None, place.values()))
    return {
        "specversion": "1.0",
        "id": notice.id,
        "source": f"/kubetide/{quote(installation)}",
        "type": f"dev.kubetide.{notice.event}",
        **({"subject": subject} if subject else {}),
        "time": format_time(notice.at),
        "datacontenttype": "application/json",
        "data": {**place, "title": notice.title, "message": "\n".join(notice.lines), **notice.details, **summary},
    }
