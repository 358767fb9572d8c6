from datetime import UTC, datetime

import pytest

from kubetide.controller.sending import deliver_waiting
from testbed.receiver import inbox as running_inbox
from tests.support.manifests import notifier

EVERY_EVENT = ["failed", "recovered", "drift", "override", "ready", "sleepSoon"]
BY_DAY = [{"schedule": "* 8-19 * * *", "desiredReplicas": "baseline"}]


def hook(name="n", **spec):
    return notifier(name, webhook={"urlEnv": "KUBETIDE_NOTIFY_URL"}, **spec)


@pytest.fixture
def inbox(monkeypatch):
    with running_inbox() as made:
        monkeypatch.setenv("KUBETIDE_NOTIFY_URL", made.url)
        yield made


@pytest.fixture
def heard(fleet, inbox):
    """Some minutes later a tick runs and sends. Gives the events' names, and keeps them whole in `heard.last`."""
    fleet.now = datetime(2047, 3, 4, 12, tzinfo=UTC)

    def hear(minutes=1):
        fleet.minute(minutes)
        hear.sent = deliver_waiting(fleet.installation)
        events = inbox.take()
        hear.last = [each["data"] for each in events]
        return [each["type"].removeprefix("dev.kubetide.") for each in events]

    return hear
