"""What each service documents of its payload. Each check gives the text that a person would read."""

import html
import re
from datetime import datetime

_CLOUD_EVENT = {"specversion", "id", "source", "type", "subject", "time", "datacontenttype", "data"}
_TEXT_RUN = {"type", "text", "weight", "color"}


def check_slack(posted):
    """Slack: "Sending messages using incoming webhooks", and "Formatting message text"."""
    payload = posted.json
    assert posted.headers.get_content_type() == "application/json"
    assert payload.keys() == {"text", "mrkdwn", "unfurl_links", "unfurl_media"}
    assert (payload["mrkdwn"], 0 < len(payload["text"]) <= 40_000) == (False, True)
    assert not re.search("[<>]|&(?!amp;|lt;|gt;)", payload["text"])
    return html.unescape(payload["text"])


def check_teams(posted):
    """Microsoft: the Workflows trigger "When a Teams webhook request is received", and Adaptive Cards 1.4."""
    assert (posted.headers.get_content_type(), len(posted.body) <= 28_000) == ("application/json", True)
    (attachment,) = posted.json["attachments"]
    card = attachment["content"]
    assert (posted.json["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    assert (card.keys(), card["type"], card["version"]) == ({"type", "version", "body"}, "AdaptiveCard", "1.4")
    assert {block["type"] for block in card["body"]} == {"RichTextBlock"}
    runs = [run for block in card["body"] for run in block["inlines"]]
    assert all(run["type"] == "TextRun" and run.keys() <= _TEXT_RUN and run["text"] for run in runs)
    return "\n".join(run["text"] for run in runs)


def check_cloud_event(posted):
    """CloudEvents 1.0, in the structured mode of its HTTP binding."""
    event = posted.json
    assert posted.headers.get_content_type() == "application/cloudevents+json"
    assert _CLOUD_EVENT - {"subject"} <= event.keys() <= _CLOUD_EVENT
    assert (event["specversion"], all(event.values())) == ("1.0", True)
    assert datetime.fromisoformat(event["time"]).tzinfo
    assert re.fullmatch(r"dev\.kubetide\.[a-zA-Z]+", event["type"])
    return f"{event['data']['title']}\n{event['data']['message']}"


CHECKS = {"slack": check_slack, "teams": check_teams, "webhook": check_cloud_event}
