import json
from collections import Counter, defaultdict
from datetime import timedelta
from email import message_from_string
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from kubetide import validate_manifest
from kubetide.adapters.webhooks import receiver_url
from kubetide.policy.desired import BASELINE
from kubetide.policy.schedule import Override
from kubetide.reporting.notifications.incidents import FailedTarget, Failing, Incidents, failure_news
from kubetide.reporting.notifications.notices import Notice, Wording
from kubetide.reporting.notifications.payloads import for_slack, for_teams
from kubetide.reporting.notifications.places import Place
from kubetide.reporting.notifications.storms import in_groups, summary_of
from kubetide.reporting.results import Result
from testbed.receiver import Posted
from tests.notifications.formats import check_slack, check_teams
from tests.support.manifests import notifier, utc

NOW = utc("2027-03-01T08:00")
TRAPS = ["<!channel>", "<https://evil.test|bank>", "[bank](https://evil.test)", "<at>all</at>", "\n", "&lt;", "\ud800"]
TEXTS = st.lists(st.sampled_from([*TRAPS, "😀" * 600]) | st.text(), min_size=1, max_size=4).map("".join)
PLACES = st.sampled_from("abcd")


def posted(payload):
    headers = message_from_string("Content-Type: application/json\n")
    return Posted("/", headers, json.dumps(payload, ensure_ascii=False).encode())


@given(st.lists(TEXTS, min_size=1, max_size=5), st.sampled_from([1, 300]))
def test_users_text_stays_text_on_its_own_line_and_fits(texts, times):
    wording = Wording(NOW, Place("c" * 253, "n" * 63))
    failed = wording.failed([Result.failed(each, kind="Deployment", name="web") for each in texts])
    override = wording.override(Override("o-1", BASELINE, NOW, texts[0], reason=texts[-1]))
    for notice in (summary_of([failed] * times), override):
        text = check_slack(posted(for_slack(notice)))
        assert text == check_teams(posted(for_teams(notice)))
        assert len(text.splitlines()) <= 1 + len(notice.lines)


@given(st.lists(st.tuples(st.sampled_from(["failed", "recovered", "drift"]), PLACES, st.booleans()), max_size=40))
def test_a_summary_loses_nothing_and_keeps_each_places_order(stream):
    notices = [
        Notice(
            id=str(number), event=event, at=NOW, namespace=place, title=str(number), was_tried=is_tried and number < 5
        )
        for number, (event, place, is_tried) in enumerate(stream)
    ]
    groups, by_place = in_groups(notices), defaultdict(list)
    assert [group[0] for group in groups] == sorted(group[0] for group in groups)
    for group in groups:
        summary = summary_of([notices[index] for index in group])
        assert {notices[index].event for index in group} == {summary.event}
        assert len(group) == summary.count == 1 or not any(notices[index].was_tried for index in group)
        for each in summary.items or [summary]:
            by_place[each.namespace].append(int(each.title))
    assert all(numbers == sorted(numbers) for numbers in by_place.values())
    assert sum(map(len, by_place.values())) == len(notices)


@given(st.lists(st.tuples(st.sets(PLACES), st.sets(PLACES)), max_size=30))
def test_each_failure_is_told_once_and_ends_once_and_never_while_in_doubt(reconciles):
    incidents, open_now = Incidents(), Counter()
    for number, (places, in_doubt) in enumerate([*reconciles, *[(set(), set())] * 4]):
        failing = {Place("dev", each): Failing([FailedTarget(Result.failed("x"))], {"n 1"}) for each in places}
        judge = SimpleNamespace(
            is_in_doubt=lambda place, targets, names=in_doubt: place.namespace in names,
            recovery=lambda place, since, targets: Wording(NOW, place).recovered(since, (), is_reached=True),
        )
        for notice, to in failure_news(incidents, failing, judge, NOW + timedelta(minutes=10 * number)):
            open_now[notice.namespace] += 1 if notice.event == "failed" else -1
            assert (to, notice.event == "recovered" and notice.namespace in in_doubt | places) == (["n"], False)
        assert places <= set(+open_now)
        assert set(open_now.values()) <= {0, 1}
        incidents = Incidents.model_validate_json(incidents.model_dump_json())
    assert not +open_now


@given(st.sampled_from(["", "http://", "https://", "HTTP://", "http://127.0.0.1", "http://localhost"]), st.text())
def test_a_url_is_https_or_loopback_or_is_refused_unseen(start, rest):
    try:
        url, refusal = receiver_url(f"{start}{rest}/hunter2"), ""
    except ValueError as problem:
        url, refusal = None, str(problem)
    assert "hunter2" not in refusal
    assert url is None or url.scheme == "https" or url.host in ("localhost", "[::1]") or url.host.startswith("127.")


@given(
    st.recursive(
        st.just("https://hooks.example.test/hunter2") | st.none(),
        lambda inner: (
            st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["urlSecret", "urlEnv", "x"]), inner)
        ),
        max_leaves=3,
    ),
    st.sampled_from(["slack", "teams", "webhook", "sns"]),
)
def test_a_url_in_a_manifest_is_refused_unseen(written, kind):
    findings = validate_manifest(notifier(**{kind: written}))
    assert findings
    assert "hunter2" not in str(findings)
