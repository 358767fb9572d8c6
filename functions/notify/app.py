"""Notify: SQS FIFO, one message group for each notifier; and the route that sends a test."""

from typing import Any

from kubetide.api.notifying import handle_turns, notify_router
from kubetide.api.resolver import Resolver
from kubetide.state.installation import Installation

installation = Installation.from_environment()
resolver = Resolver(notify_router(installation))


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    if "Records" not in event:
        return resolver.resolve(event, context)
    handle_turns(installation, event["Records"], context)
    return {"batchItemFailures": []}
