"""What Notify does with the messages of its queue, and its one route."""

from collections.abc import Iterable
from typing import Any

from aws_lambda_powertools import Logger
from pydantic import ConfigDict

from kubetide.adapters.deadline import Deadline
from kubetide.api.routing import Call, PostQuery, Routes
from kubetide.model.base import JsonObject, Model
from kubetide.model.errors import KubetideError
from kubetide.model.names import ObjectName
from kubetide.model.parsing import parse
from kubetide.model.strict_json import load_json
from kubetide.model.times import Instant
from kubetide.reporting.notifications.delivery import Courier, Sent
from kubetide.reporting.notifications.notices import Wording
from kubetide.reporting.notifications.places import Place
from kubetide.state.installation import Installation
from kubetide.state.notifiers import read_notifier
from kubetide.state.records import NOTIFIER, require

logger = Logger(service="kubetide")

# The last message of a turn may take ten, and then the turn is recorded.
_SECONDS_TO_FINISH = 15


class Turn(Model):
    """A message of the queue."""

    model_config = ConfigDict(extra="ignore")

    notifier: ObjectName


class Tested(Model):
    """The receiver has accepted the message."""

    notifier: str
    id: str
    at: Instant


def notify_router(installation: Installation) -> Routes:
    routes = Routes()

    @routes.endpoint("POST", "/v1/notifiers/{name}/test", takes=PostQuery, gives=Tested)
    def test(call: Call[PostQuery]) -> Tested:
        """Send a sample message now, with the rights and the network of the real ones."""
        name = call.path["name"]
        notice = Wording(installation.now(), Place()).test(name, call.caller)
        _courier(installation, name, call.deadline).send_now(notice)
        return Tested(notifier=name, id=notice.id, at=notice.at)

    return routes


def handle_turns(installation: Installation, records: Iterable[JsonObject], context: Any) -> None:
    """No failure is raised: what is not sent stays in the outbox, and the next tick asks again."""
    deadline = Deadline.of_invocation(context, reserve=_SECONDS_TO_FINISH)
    for record in records:
        try:
            name = parse(Turn, load_json(str(record.get("body")).encode(errors="replace"))).notifier
            log_sent(_courier(installation, name, deadline).deliver())
        except KubetideError as failure:
            logger.error("nothing was sent", code=failure.code, reason=failure.message)


def log_sent(sent: Sent) -> None:
    if sent.error or sent.delivered:
        log = logger.error if sent.lost else logger.warning if sent.error else logger.info
        log("not notified" if sent.error else "notified", **sent._asdict())


def _courier(installation: Installation, name: str, deadline: Deadline) -> Courier:
    return Courier(installation, read_notifier(require(installation.store, NOTIFIER, name)), deadline)
