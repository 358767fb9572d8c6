"""Receivers that are down, slow or strict, and URLs that are secrets."""

import hashlib
import hmac
import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import boto3
import pytest

from kubetide.controller.sending import deliver_waiting
from testbed.aws import aws
from testbed.certificates import Authority
from testbed.control_plane import free_ports
from testbed.proxy import Reply
from testbed.receiver import inbox as running_inbox
from testbed.server import serve
from tests.notifications.conftest import hook
from tests.notifications.formats import check_cloud_event
from tests.support.manifests import cluster, notifier, schedule
from tests.support.shop import eventually

HOOK = "https://hooks.example.test/services/T0/hunter2"


def failing(*namespaces):
    targets = [{"kind": "Deployment", "namespaces": list(namespaces), "name": "web"}]
    return schedule(targets=targets, clusters=["dev"], otherwise=0)


def answering(status, body=b"", **headers):
    return lambda posted: Reply(status, body, {name.replace("_", "-"): each for name, each in headers.items()})


def accept(posted):
    return None


def test_a_receiver_that_is_down_for_an_hour_gets_everything_in_order_with_the_same_ids(fleet, inbox, heard):
    fleet.apply(failing("a"), hook())
    inbox.hook = answering(503)
    assert heard() == []
    fleet.apply(failing("b"))
    assert [heard(minutes) for minutes in (1, 29, 30)] == [[]] * 3
    status = fleet.status("notifier", "n")
    assert (status["waiting"], status["lastError"], status["lastDelivery"]) == (3, "the receiver answered 503", None)
    inbox.hook = accept
    assert (heard(), [each["namespace"] for each in heard.last]) == (["failed", "recovered", "failed"], ["a", "a", "b"])
    assert len({each.body for each in inbox.tried[:5]}) == 1
    status = fleet.status("notifier", "n")
    assert (status["waiting"], status["lastError"], status["lastDelivery"]) == (0, None, "2047-03-04T13:02:00Z")


def test_a_message_is_overdue_after_15_minutes_and_given_up_after_an_hour(fleet, inbox, heard):
    fleet.apply(failing("a"), hook())
    inbox.hook = answering(404, b"channel_not_found")
    heard()
    assert [fleet.minute(minutes).overdue for minutes in (14, 1)] == [0, 1]
    heard(46)
    (row,) = fleet.run("get", "notifiers").out.splitlines()[1:]
    assert row.split()[:6] == ["n", "webhook", "failed,recovered,drift", "-", "0", "1"]
    assert "404 channel_not_found; check that the URL is still valid" in row
    (check,) = [each for each in fleet.run("check", "dev", "-o", "json").json["checks"] if each["name"] == "notifier n"]
    assert (check["ok"], "channel_not_found" in check["detail"]) == (False, True)


def test_retry_after_is_obeyed(fleet, inbox, heard):
    fleet.apply(failing("a"), hook())
    waits = iter(["1", "180"])
    inbox.hook = lambda posted: (wait := next(waits, None)) and Reply(429, b"", {"Retry-After": wait})
    assert ([heard() for _ in range(4)], len(inbox.tried)) == ([[], [], [], ["failed"]], 3)


def test_a_message_that_is_refused_holds_up_no_other(fleet, inbox, heard):
    fleet.apply(failing("a", "b"), hook())
    inbox.hook = lambda posted: Reply(400, b"") if posted.json["subject"] == "dev/a" else None
    assert (heard(), heard.last[0]["namespace"], fleet.status("notifier", "n")["waiting"]) == (["failed"], "b", 1)
    inbox.hook = lambda posted: Reply(400, b"") if posted.json["type"].endswith("failed") else None
    fleet.apply(failing("b"))
    assert heard() == []
    inbox.hook = accept
    assert heard() == ["failed", "recovered"]


def test_a_summary_that_is_refused_holds_up_the_places_that_it_names(fleet, inbox, heard):
    names = [f"team-{number}" for number in range(12)]
    inbox.hook = lambda posted: Reply(413, b"") if "items" in posted.json["data"] else None
    fleet.apply(failing(*names), hook())
    assert heard() == []
    fleet.apply(failing(*names[1:], "other"))
    assert (heard(), heard.last[0]["namespace"]) == (["failed"], "other")
    inbox.hook = accept
    assert heard() == ["failed", "recovered"]


def test_a_backlog_is_summarised_but_what_was_tried_keeps_its_id(fleet, inbox, heard):
    names = [f"team-{number}" for number in range(25)]
    fleet.apply(hook())
    inbox.hook = answering(500)
    for count in range(1, len(names) + 1, 3):
        fleet.apply(failing(*names[:count]))
        heard()
    inbox.hook = accept
    assert (heard(), len({each.body for each in inbox.tried})) == (["failed", "failed"], 2)
    assert sorted([heard.last[0]["namespace"], *(each["namespace"] for each in heard.last[1]["items"])]) == sorted(
        names
    )


def test_a_receiver_that_hangs_delays_neither_scaling_nor_another_receiver(fleet, shop, inbox, monkeypatch):
    web, release, seen = shop.deployment(), threading.Event(), []
    monkeypatch.setattr("kubetide.adapters.webhooks.SECONDS_TO_ANSWER", 2)

    def hang(posted):
        seen.append(web.replicas)
        release.wait(60)

    with running_inbox() as slow:
        slow.hook = hang
        inbox.hook = lambda posted: seen.append(fleet.status("notifier", "hangs")["lastError"])
        monkeypatch.setenv("KUBETIDE_NOTIFY_SLOW", slow.url)
        asleep = shop.always(0, "night", clusters=["dev"])
        fleet.apply(failing("a"), asleep, hook("quick"), notifier("hangs", slack={"urlEnv": "KUBETIDE_NOTIFY_SLOW"}))
        ran = fleet.run("tick", code=1)
        release.set()
    assert (set(seen), len(inbox.take())) == ({0, None}, 1)
    assert "warning: notifier/hangs: the receiver did not answer in 10 s; the next tick tries again" in ran.err


def test_serve_tries_again_by_itself_and_goes_on_beside_a_receiver_that_hangs(plane, inbox):
    release, refusals = threading.Event(), [Reply(503, b"")]
    inbox.hook = lambda posted: refusals.pop() if refusals else None
    with running_inbox() as slow, serve(KUBECONFIG=plane.kubeconfig, KUBETIDE_NOTIFY_SLOW=slow.url) as server:
        slow.hook = lambda posted: release.wait(60) and None
        receivers = [hook(), notifier("hangs", slack={"urlEnv": "KUBETIDE_NOTIFY_SLOW"})]
        server.request(
            "POST", "/v1/apply", {"manifests": [cluster("dev", {"context": "test"}), failing("a"), *receivers]}
        )
        server.request("POST", "/v1/tick")
        eventually(lambda: inbox.accepted)
        error = server.request("GET", "/v1/notifiers/hangs").json["status"]["lastError"]
        release.set()
    assert (len(inbox.tried), len(slow.tried), error) == (2, 1, None)


@pytest.mark.parametrize(("kind", "seconds"), [("slack", 1), ("teams", 0.25), ("webhook", 0)])
def test_each_service_gets_its_own_pace(fleet, inbox, monkeypatch, kind, seconds):
    fleet.apply(failing("a", "b", "c"), notifier(**{kind: {"urlEnv": "KUBETIDE_NOTIFY_URL"}}))
    fleet.minute()
    pauses = []
    monkeypatch.setattr(
        "kubetide.reporting.notifications.delivery.time", Mock(monotonic=lambda: 9, sleep=pauses.append)
    )
    deliver_waiting(fleet.installation)
    assert pauses == [0, seconds, seconds]


def test_senders_at_once_send_a_message_once_and_a_killed_ones_lease_ends(fleet, inbox, heard, monkeypatch):
    fleet.apply(failing("a", "b", "c"), hook())
    fleet.minute()
    with ThreadPoolExecutor() as threads:
        list(threads.map(deliver_waiting, [fleet.installation] * 4))
    assert len(inbox.take()) == 3
    fleet.apply(failing("a", "b"))
    fleet.minute()
    commit, allowed = fleet.store.commit, iter(range(2))  # the lease, and the mark before the send

    def dying(changes):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        commit(changes)

    with monkeypatch.context() as patch:
        patch.setattr(fleet.store, "commit", dying)
        with pytest.raises(KeyboardInterrupt):
            deliver_waiting(fleet.installation)
    assert (heard(0), heard(), inbox.tried[-1].body == inbox.tried[-2].body) == (["recovered"], ["recovered"], True)


def test_a_deleted_notifier_leaves_nothing_for_the_next_of_its_name(fleet, inbox, heard):
    fleet.apply(failing("a"), hook(), flags=["--set", "all"])
    inbox.hook = answering(500)
    heard()
    assert "notifier/n deleted" in fleet.apply(failing("a"), flags=["--set", "all", "--prune"]).out
    fleet.apply(hook())
    assert (fleet.status("notifier", "n")["waiting"], fleet.status("notifier", "n")["lastError"]) == (0, None)


def test_a_test_message_is_signed_and_noted(fleet, inbox, monkeypatch):
    monkeypatch.setenv("KUBETIDE_NOTIFY_KEY", "sesame\n")
    monkeypatch.setenv("KUBETIDE_NOTIFY_URL", inbox.url.replace("//", "//me:p%40ss@"))
    fleet.apply(notifier(webhook={"urlEnv": "KUBETIDE_NOTIFY_URL", "keyEnv": "KUBETIDE_NOTIFY_KEY"}))
    assert fleet.run("notify", "test", "n").out == "notifier/n: the receiver accepted the test message\n"
    (posted,) = inbox.accepted
    check_cloud_event(posted)
    signature = hmac.new(b"sesame", posted.body, hashlib.sha256).hexdigest()
    assert (posted.headers["X-Kubetide-Signature"], posted.json["type"]) == (f"sha256={signature}", "dev.kubetide.test")
    assert (posted.headers["Authorization"], fleet.status("notifier", "n")["lastEvent"]) == (
        "Basic bWU6cEBzcw==",
        "test",
    )
    assert 'there is no notifier "m"' in fleet.run("notify", "test", "m", code=1).err


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("", "is empty or not set"),
        ("hooks.example.test/hunter2", "must hold only a URL"),
        ('{"url": "https://hooks.example.test/hunter2"}', "must hold only a URL"),
        ("https://hooks.example.test:hunter2/", "must hold only a URL"),
        ("ftp://127.0.0.1/hunter2", "must hold only a URL"),
        ("http://hooks.example.test/hunter2", "use https://, or else loopback"),
        ("http://127.0.0.1.example.test/hunter2", "use https://"),
    ],
)
def test_a_bad_url_names_its_field_and_is_not_shown(fleet, monkeypatch, url, message):
    monkeypatch.setenv("KUBETIDE_NOTIFY_URL", url)
    fleet.apply(hook())
    said = fleet.run("notify", "test", "n", code=1).err
    assert said.startswith("error: spec.webhook.urlEnv: the variable KUBETIDE_NOTIFY_URL ")
    assert (message in said, "hunter2" in said) == (True, False)


def test_lambda_takes_no_loopback_without_tls(fleet, inbox, monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "Notify")
    fleet.apply(hook())
    assert (fleet.run("notify", "test", "n", code=1).err.endswith("use https://\n"), inbox.tried) == (True, [])


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"slack": HOOK}, "spec.slack"),
        ({"slack": [HOOK]}, "spec.slack"),
        ({"slack": {HOOK: None}}, "spec.slack"),
        ({"teams": {"url": HOOK}}, "spec.teams"),
        ({"slack": {"urlSecret": HOOK}}, "spec.slack.urlSecret"),
        ({"slack": {"urlSecret": "hooks.slack.com/services/hunter2"}}, "spec.slack.urlSecret"),
        ({HOOK: None}, "spec"),
        ({"slack": {"urlEnv": HOOK}}, "spec.slack.urlEnv"),
        ({"slack": {"urlEnv": "AWS_SECRET_ACCESS_KEY"}}, "spec.slack.urlEnv"),
        ({"slack": {}}, "spec.slack"),
        ({"webhook": {"urlSecret": "a", "keyEnv": "hunter2"}}, "spec.webhook.keyEnv"),
        ({"sns": {"topicArn": HOOK}}, "spec.sns.topicArn"),
        ({}, "spec"),
        ({"slack": {"urlSecret": "a"}, "teams": {"urlSecret": "a"}}, "spec"),
        ({"slack": {"urlSecret": "a"}, "events": ["fail"]}, "spec.events[0]"),
        ({"slack": {"urlSecret": "a"}, "namespaces": []}, "spec.namespaces"),
        ({"slack": {"urlSecret": "a"}, "namespaces": None}, "spec"),
    ],
)
def test_a_bad_manifest_names_its_field_and_shows_no_url(fleet, spec, field):
    refusal = fleet.request("PUT", "/v1/notifiers/n", notifier(**spec), status=422)["error"]
    assert (refusal["findings"][0]["fields"], "hunter2" in json.dumps(refusal)) == ([field], False)


@pytest.mark.parametrize("fault", ["redirect", "echo", "bad header", "closed", "untrusted"])
def test_no_failure_shows_the_url(fleet, inbox, fault, monkeypatch, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    with running_inbox(lambda made: fault == "untrusted" and made.use_tls(Authority(), tmp_path)) as first:
        first.hook = {
            "redirect": answering(307, location=inbox.url),
            "echo": answering(500, first.url.encode()),
        }.get(fault, lambda posted: Reply(500, b"", {"A": "b\r\nno colon"}))
        closed = f"http://127.0.0.1:{free_ports(1)[0]}/{first.secret}"
        monkeypatch.setenv("KUBETIDE_NOTIFY_URL", closed if fault == "closed" else first.url)
        fleet.apply(failing("a"), hook())
        runs = [fleet.run("tick", code=1), fleet.run("notify", "test", "n", code=1), fleet.run("get", "notifiers")]
    assert all("the receiver" in each.out + each.err for each in runs)
    stored = Path(fleet.installation.settings.db).read_bytes().decode("latin-1")
    assert (first.secret[5:] in f"{runs}{caplog.text}{stored}", inbox.tried) == (False, [])


def test_secrets_and_topics(fleet, inbox):
    with aws():
        sns, sqs = boto3.client("sns"), boto3.client("sqs")
        boto3.client("secretsmanager").create_secret(Name="kubetide/url", SecretString=f"\ufeff{inbox.url}\r\n")
        fleet.apply(notifier("found", slack={"urlSecret": "kubetide/url"}))
        fleet.apply(notifier("typo", slack={"urlSecret": "kubetide/ulr"}))
        fleet.apply(notifier("key", webhook={"urlEnv": "KUBETIDE_NOTIFY_URL", "keySecret": "kubetide/none"}))
        fleet.run("notify", "test", "found")
        assert "spec.webhook.keySecret: cannot read" in fleet.run("check", "dev").out
        assert 'spec.slack.urlSecret: cannot read the secret "kubetide/ulr"' in fleet.run("check", "dev").out
        for name, fifo in (("plain", {}), ("ordered.fifo", {"FifoTopic": "true"})):
            topic = sns.create_topic(Name=name, Attributes=fifo)["TopicArn"]
            url = sqs.create_queue(QueueName=name, Attributes={"FifoQueue": "true"} if fifo else {})["QueueUrl"]
            queue = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
            sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue)
            fleet.apply(notifier(sns={"topicArn": topic}))
            sent = fleet.run("notify", "test", "n", "-o", "json").json
            (message,) = sqs.receive_message(QueueUrl=url)["Messages"]
            assert json.loads(json.loads(message["Body"])["Message"])["id"] == sent["id"]
        fleet.apply(notifier(sns={"topicArn": topic.replace("ordered", "gone")}))
        assert "spec.sns.topicArn: cannot publish" in fleet.run("notify", "test", "n", code=1).err
    assert len(inbox.take()) == 1
