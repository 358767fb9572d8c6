"""200 workloads that a quota keeps from waking: one message with the cause, and one more on recovery."""

import json
import secrets
from datetime import timedelta

import boto3
import pytest

from testbed import workloads
from testbed.live_cluster import wait_for
from testbed.proxy import Reply
from testbed.receiver import inbox as running_inbox
from testbed.server import serve
from testbed.template import Template
from tests.notifications.formats import CHECKS
from tests.support.deployed import deploy, store_kubeconfig
from tests.support.manifests import cluster, notifier, schedule
from tests.support.shop import Thing

COUNT = 200


class Crowd:
    """They begin asleep. The test writes their statuses, as their controller would: 200 real pods take a minute."""

    def __init__(self, plane, installation):
        self.plane, self.namespace = plane, f"crowd-{secrets.token_hex(3)}"
        plane.create(workloads.namespace(self.namespace))
        held = {"kubetide.dev/baseline": "1", "kubetide.dev/held-by": installation, "kubetide.dev/held-for": "s"}
        self.things = [
            Thing(plane, workloads.deployment(self.namespace, f"app-{n}", 0, labels=held)) for n in range(COUNT)
        ]
        targets = [{"kind": "Deployment", "namespace": self.namespace}]
        self.schedule = schedule(targets=targets, clusters=["dev"], otherwise="baseline")

    def refuse(self):
        for number, each in enumerate(self.things):
            message = f'pods "app-{number}-x" is forbidden: exceeded quota: q, requested: pods=1, limited: pods=0'
            self._report(each, conditions=[{"type": "ReplicaFailure", "status": "True", "message": message}])

    def start(self):
        for each in self.things:
            self._report(each, conditions=None, replicas=1, readyReplicas=1, updatedReplicas=1)

    def _report(self, thing, **status):
        self.plane.patch(f"{thing.path}/status", {"status": {"observedGeneration": 2, **status}})


@pytest.fixture
def crowd(plane):
    made = Crowd(plane, f"crowd-{secrets.token_hex(3)}")
    yield made
    plane.delete(f"/apis/apps/v1/namespaces/{made.namespace}/deployments")


def installation_of(crowd):
    return crowd.things[0].created["metadata"]["labels"]["kubetide.dev/held-by"]


def check_both_messages(inbox, crowd):
    for kind, check in CHECKS.items():
        failed, recovered = (check(each) for each in inbox.accepted if each.path.endswith(kind))
        assert failed.splitlines()[:2] == [
            f"dev/{crowd.namespace} did not wake",
            f"Deployment {crowd.namespace}/app-0 and 199 more: exceeded quota: q, requested: pods=1, limited: pods=0",
        ]
        assert recovered.startswith(f"dev/{crowd.namespace} has recovered after")
        assert recovered.endswith("Its targets: 200 ready.")


def test_through_the_handlers(crowd, tmp_path, monkeypatch):
    def with_tls(made):
        monkeypatch.setenv("SSL_CERT_FILE", str(made.use_tls(crowd.plane.authority, tmp_path)))

    with deploy(Template({"Installation": installation_of(crowd)})) as stack, running_inbox(with_tls) as inbox:
        store_kubeconfig("kubetide/dev", crowd.plane.kubeconfig)
        for kind in CHECKS:
            boto3.client("secretsmanager").create_secret(Name=f"kubetide/{kind}", SecretString=f"{inbox.url}/{kind}")
        notifiers = [notifier(kind, **{kind: {"urlSecret": f"kubetide/{kind}"}}) for kind in CHECKS]
        stack.request("POST", "/v1/apply", {"manifests": [cluster("dev"), crowd.schedule, *notifiers]})
        stack.minute()
        crowd.refuse()
        inbox.hook = lambda posted: Reply(503, b"")
        stack.minute()
        stack.now += timedelta(minutes=20)
        inbox.hook = lambda posted: None
        stack.minute()
        assert len(inbox.accepted) == 3
        crowd.start()
        stack.now += timedelta(minutes=5)
        stack.minute()
        stack.minute()
        check_both_messages(inbox, crowd)
        stack.request("GET", "/v1/notifiers")
        everything = [stack.log.getvalue(), json.dumps(stack.records()), *stack.replies, *stack.messages]
    assert inbox.secret not in "".join(everything)
    metric = stack.template.properties("NotificationsAlarm")["MetricName"]
    ticks = [each for each in map(json.loads, stack.log.getvalue().splitlines()) if metric in each]
    assert [each[metric] for each in ticks] == [[0], [0], [3], [0], [0]]


def test_through_serve(crowd):
    with running_inbox() as inbox:
        urls = {f"KUBETIDE_NOTIFY_{kind}": f"{inbox.url}/{kind}" for kind in CHECKS}
        with serve(KUBECONFIG=crowd.plane.kubeconfig, KUBETIDE_INSTALLATION=installation_of(crowd), **urls) as server:
            notifiers = [notifier(kind, **{kind: {"urlEnv": f"KUBETIDE_NOTIFY_{kind}"}}) for kind in CHECKS]
            manifests = [cluster("dev", {"context": "test"}), crowd.schedule, *notifiers]
            assert server.request("POST", "/v1/apply", {"manifests": manifests}).status == 200
            for step, messages in ((list, 0), (crowd.refuse, 3), (list, 3), (crowd.start, 6)):
                step()
                assert server.request("POST", "/v1/tick?results=true").status == 200
                wait_for(lambda count=messages: len(inbox.accepted) == count, "the messages")
            check_both_messages(inbox, crowd)
            assert inbox.secret not in server.log
