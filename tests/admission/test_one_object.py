"""The rules that `validate` and `validate_manifest` have for one object, and the webhooks do not."""

import re
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubetide import validate_manifest
from kubetide.policy.protection import EXCLUDE, PAUSE_UNTIL, is_excluded, paused_until
from testbed.lambdas import load_handler
from tests.support.admission import post, review
from tests.support.repository import cluster, cron, deployment, hpa, outcome, patch, scaled_object, schedule, written


def annotated(annotations):
    return written("v1", "Namespace", metadata={"annotations": annotations})


def triggered(**settings):
    return scaled_object(triggers=[{"type": "cpu"}, cron(**settings)])


def targeting(*targets):
    return schedule(targets=[{"apiVersion": version, "kind": kind, "namespace": "shop"} for version, kind in targets])


@pytest.mark.parametrize(
    ("data", "expected", "words"),
    [
        (annotated({"kubetide.dev/exlude": "true"}), "warning unknown_key", "should be kubetide.dev/exclude; until"),
        (annotated({"kubetide.io/exclude": "true"}), "warning unknown_key", "so it is ignored"),
        (annotated({"kubetide.dev/allow-volume-delete": "true"}), "warning unknown_key", "volume-deletion"),
        (annotated({"kubetide.dev/allow-volume-deletion": "yes"}), "warning invalid", 'write "true" or "false"'),
        (annotated({PAUSE_UNTIL: "Monday"}), "warning invalid", "must be a time"),
        (annotated({EXCLUDE: True}), "error invalid", "quote it"),
        (deployment(template={"metadata": {"annotations": {EXCLUDE: "1"}}}), "warning invalid", "nodes of these pods"),
        (deployment(metadata={"labels": {EXCLUDE: "true"}}), "warning no_effect", "as a label"),
        (schedule(metadata={"annotations": {EXCLUDE: "true"}}), "warning no_effect", "on the workload"),
        (schedule(metadata={"annotations": {"kubetide.dev/adpt": "true"}}), "warning unknown_key", "dev/adopt"),
        (hpa(minReplicas=10), "error min_above_max", "minimum 10 is above the maximum 9"),
        (hpa(minReplicas="10"), "error invalid", "remove the quotes"),
        (hpa(maxReplicas=0), "error min_above_max", "default minimum"),
        (patch(hpa(), minReplicas=3, maxReplicas=2), "error min_above_max", "spec.minReplicas"),
        (scaled_object(minReplicaCount=101), "error min_above_max", "the default maximum 100"),
        (scaled_object(idleReplicaCount=0), "error conflict", "not below the minimum 0"),
        (triggered(start="0 7 * * 1-7"), "error invalid", "triggers[1].metadata.start: KEDA refuses"),
        (triggered(end="0 22-2 * * *"), "error invalid", "two ranges, 22-23,0-2"),
        (triggered(end=" 0 7 * * 1-5"), "error conflict", "equals the start"),
        (triggered(timezone="Europe/Lisbo"), "error invalid", 'did you mean "Europe/Lisbon"'),
        (triggered(timezone=None, timeZone="UTC"), "error missing", 'is "timeZone" a typo'),
        (triggered(start=""), "error missing", "add it"),
        (triggered(desiredReplicas="0"), "warning invalid", "KEDA 2.16 and later"),
        (triggered(desiredReplicas="05"), "error invalid", "plain digits"),
        (triggered(desiredReplicas=5), "error invalid", "quote it"),
        (scaled_object(triggers=[cron() | {"useCachedMetrics": True}]), "error invalid", "useCachedMetrics"),
        (scaled_object(triggers=[cron() | {"metricType": "Utilization"}]), "error invalid", "metricType"),
        (written("keda.sh/v1alpha1", "ScaledJob", triggers=[cron(end="@daily")]), "error invalid", "five fields"),
        (targeting(("v1", "Node")), "error unscalable_kind", "target a NodeGroup"),
        (
            schedule(targets=[{"apiVersion": "batch/v1", "kinds": ["CronJob", "Job"], "namespace": "shop"}]),
            "warning unscalable_kind",
            "spec.targets[0].kinds[1]",
        ),
        (targeting(("v1", "Deployment")), "error unscalable_kind", "write apiVersion: apps/v1"),
        (targeting(("apps/v1", "Statefulset")), "error unscalable_kind", 'did you mean "StatefulSet"'),
        (targeting(("apps/v1", "Deployment"), ("apps/v1", "DaemonSet")), "warning unscalable_kind", "targets[1].kind"),
        (targeting(("autoscaling/v2", "HorizontalPodAutoscaler")), "error unknown_kind", "name the workload"),
    ],
)
def test_a_mistake_gives_one_finding(data, expected, words):
    findings = validate_manifest(data)
    assert outcome(findings) == [expected]
    assert words in str(findings[0])


@pytest.mark.parametrize(
    "data",
    [
        annotated(
            {EXCLUDE: " True", PAUSE_UNTIL: "2027-03-01", "downscaler/exclude": "x", "kubevela.dev/exclude": "x"}
        ),
        annotated({EXCLUDE: None, PAUSE_UNTIL: "${UNTIL}", "kubetide.dev/hold": "{}", "kubetide.dev/reason": ""}),
        hpa(minReplicas=9),
        scaled_object(idleReplicaCount=0, minReplicaCount=0),
        hpa(minReplicas="${MIN}"),
        scaled_object(minReplicaCount=150, maxReplicaCount="${MAX}"),
        patch(scaled_object(), minReplicaCount=150),
        patch(scaled_object(), idleReplicaCount=0, triggers=[{"type": "cron", "metadata": {"desiredReplicas": "2"}}]),
        written("keda.sh/v1alpha1", "ScaledJob", minReplicaCount=5, maxReplicaCount=2),
        triggered(timezone="{{ .Values.zone }}", start="0 ${HOUR} * * *", end="$(END)", desiredReplicas="$COUNT"),
        triggered(timezone="Local", start="CRON_TZ=Asia/Tokyo 0 0 30 feb ?", desiredReplicas=" 2 "),
        targeting(("argoproj.io/v1alpha1", "Rollout"), ("v1", "ReplicationController"), ("example.com/v1", "Node")),
        cluster("dev"),
    ],
)
def test_what_works_or_is_not_yet_filled_in_passes(data):
    assert validate_manifest(data) == []


@st.composite
def typos(draw):
    key = draw(st.sampled_from([EXCLUDE, PAUSE_UNTIL]))
    cut = draw(st.integers(len("kubetide.dev/"), len(key)))
    return key[:cut] + draw(st.text("deU-_", max_size=2)) + key[cut + draw(st.integers(0, 3)) :]


@given(typos(), st.sampled_from(["true", "False ", "no", "", "2027-03-01T08:00Z", "2027-02-30", "0001-01-01"]))
def test_it_warns_of_a_failure_just_where_a_reconcile_fails(key, text):
    target = SimpleNamespace(annotations=[{key: text}])
    try:
        _, fails = (is_excluded(target), paused_until(target)), False
    except ValueError:
        fails = True
    assert any("until it is fixed" in each.message for each in validate_manifest(annotated({key: text}))) == fails


counts = st.none() | st.sampled_from([0, 1, 2, 100, 101])


@given(counts, counts)
def test_bounds_are_refused_just_where_the_hpa_would_have_no_valid_count(least, most):
    allowed = range(least or 1, (100 if most is None else most) + 1)
    expected = [] if allowed else ["error min_above_max"]
    assert outcome(validate_manifest(scaled_object(minReplicaCount=least, maxReplicaCount=most))) == expected
    assert outcome(validate_manifest(hpa(minReplicas=least, maxReplicas=allowed.stop - 1))) == expected


@given(st.integers(0, 4), st.data())
def test_a_range_must_rise_within_its_field(position, data):
    low, high = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 6)][position]
    ends = st.sampled_from([0, low, low + 1, high, high + 1])
    first, last, step = data.draw(ends), data.draw(ends), data.draw(st.integers(0, 2))
    start = " ".join(f"1,{first}-{last}/{step}" if index == position else "*" for index in range(5))
    assert (validate_manifest(triggered(start=start)) == []) == (low <= first <= last <= high and step > 0)


@pytest.mark.parametrize("start", ["0 0 L * *", "0 0 * * fri#2", "0 0 0 * * *", "0 0 * * sat-sun", "TZ=Mars 0 0 * * *"])
def test_keda_has_less_cron_than_a_schedule(start):
    assert outcome(validate_manifest(triggered(start=start))) == ["error invalid"]


@settings(max_examples=30)
@given(st.lists(st.sampled_from([("v1", "Pod"), ("batch/v1", "Job"), ("apps/v1", "Deployment")]), min_size=1))
def test_a_schedule_fails_only_if_no_target_can_work(targets):
    findings = [each for each in validate_manifest(targeting(*targets)) if each.code == "unscalable_kind"]
    never = [index for index, (_, kind) in enumerate(targets) if kind != "Deployment"]
    assert [int(re.sub(r"\D", "", each.fields[0])) for each in findings] == never
    assert all((each.severity == "error") == (len(never) == len(targets)) for each in findings)


@pytest.mark.parametrize("name", ["annotations", "vpa"])
def test_the_webhooks_deny_none_of_this(name):
    data = scaled_object(minReplicaCount=101, metadata={"annotations": {EXCLUDE: True}})
    reply = post(load_handler(f"validate_{name}"), f"/v1/admission/{name}/validate", review(data))
    assert (reply["response"]["allowed"], reply["response"].get("warnings", [])) == (True, [])
