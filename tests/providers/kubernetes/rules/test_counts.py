"""What each desired count does to each kind of target, and what comes back afterwards."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.planning import HELM_3, cron_job, deployment, hpa, keda

AT_LEAST_8 = ("atLeast", 8)
PAUSED, FORCED = "autoscaling.keda.sh/paused-replicas", "autoscaling.keda.sh/force-activation"


@pytest.mark.parametrize(
    ("count", "desired", "action", "to", "baseline"),
    [
        (3, 0, "scaled", 0, "3"),
        (3, 5, "scaled", 5, "3"),
        (3, 3, "unchanged", 3, None),
        (3, "baseline", "unchanged", 3, None),
        (3, AT_LEAST_8, "scaled", 8, "3"),
        (9, AT_LEAST_8, "unchanged", 9, None),
        (0, 0, "unchanged", 0, None),
        (0, 2, "scaled", 2, "0"),
        (0, "baseline", "unchanged", 0, None),
    ],
)
def test_a_workload_on_its_own(count, desired, action, to, baseline):
    web = deployment(count)
    plan = web.tick(desired)
    assert (plan.action, plan.before, plan.after, len(plan.writes)) == (action, count, to, int(action == "scaled"))
    assert (web.count, web.labels.get("kubetide.dev/baseline")) == (to, baseline)


@pytest.mark.parametrize(
    ("count", "desired", "to", "bounds", "reported"),
    [
        (3, 0, 0, (2, 5), (3, 0, None)),
        (3, 4, 3, (4, 5), (2, 4, "minReplicas")),
        (3, 1, 3, (1, 5), (2, 1, "minReplicas")),
        (3, AT_LEAST_8, 3, (8, 8), (2, 8, "minReplicas")),
        (3, ("atLeast", 1), 3, (2, 5), (2, 2, "minReplicas")),
        (0, 4, 4, (4, 5), (0, 4, None)),
        (0, "baseline", 0, (2, 5), (0, 0, None)),
    ],
)
def test_under_an_hpa_of_2_to_5(count, desired, to, bounds, reported):
    web = deployment(count, hpa(2, 5))
    plan, spec = web.tick(desired), web.autoscalers[0].data["spec"]
    assert (web.count, (spec["minReplicas"], spec["maxReplicas"])) == (to, bounds)
    assert (plan.before, plan.after, plan.field) == reported


@pytest.mark.parametrize(
    ("count", "spec", "desired", "to", "minimum", "maximum", "annotations"),
    [
        (3, {}, 0, 0, None, None, {PAUSED: "0"}),
        (3, {}, 4, 3, 4, None, {}),
        (3, {}, 150, 3, 150, 150, {}),
        (0, {}, 4, 4, 4, None, {}),
        (0, {}, "baseline", 0, None, None, {}),
        (0, {"minReplicaCount": 2}, "baseline", 2, 2, None, {}),
        (0, {"minReplicaCount": 2, "idleReplicaCount": 0}, "baseline", 0, 2, None, {}),
        (0, {"minReplicaCount": 2, "idleReplicaCount": 0}, AT_LEAST_8, 8, 8, None, {FORCED: "true"}),
    ],
)
def test_under_keda(count, spec, desired, to, minimum, maximum, annotations):
    web = deployment(count, keda(**spec))
    web.tick(desired)
    (scaler,) = web.autoscalers
    bounds = [scaler.data["spec"].get(key) for key in ("minReplicaCount", "maxReplicaCount")]
    assert (web.count, bounds) == (to, [minimum, maximum])
    assert {key: text for key, text in scaler.annotations.items() if "keda" in key} == annotations


@pytest.mark.parametrize(
    ("suspended", "desired_counts", "otherwise", "runs"),
    [
        (False, [0], "baseline", 0),
        (False, [0, 2], "baseline", 1),
        (False, [0, 2], "keep", 1),
        (True, [2], "baseline", 0),
        (True, [2], "keep", 0),
        (True, [0, 2], "keep", 0),
        (True, [0, "baseline"], "baseline", 0),
    ],
)
def test_a_cron_job_that_someone_else_suspended_stays_so(suspended, desired_counts, otherwise, runs):
    job = cron_job(suspend=suspended)
    *_, plan = (job.tick(desired, otherwise=otherwise) for desired in desired_counts)
    assert (job.count, "stays suspended" in plan.reason) == (runs, suspended)


@pytest.mark.parametrize(("by_owner", "pause"), [(True, "0"), (False, None)])
def test_keep_lifts_only_a_pause_of_its_own(by_owner, pause):
    web = deployment(0, keda({"paused-replicas": "0"})) if by_owner else deployment(3, keda())
    for desired in (0, 2):
        web.tick(desired, otherwise="keep")
    assert (web.autoscalers[0].annotations.get(PAUSED), web.count) == (pause, 0 if by_owner else 2)


def test_keep_warns_when_it_replaces_the_owners_pause():
    (finding,) = deployment(3, keda({"paused-replicas": "3"})).tick(0, otherwise="keep").warnings
    assert "at 3 is replaced for good" in finding.message


def test_keep_warns_when_it_raises_a_maximum_for_good():
    web = deployment(3, hpa(2, 5))
    assert [each.code for each in web.tick(("atLeast", 9), otherwise="keep").warnings] == [
        "autoscaler_pinned",
        "no_baseline",
    ]
    assert web.autoscalers[0].traces == []


COUNTS = st.integers(1, 12)
DESIRED_COUNTS = st.lists(st.just(0) | st.just("baseline") | COUNTS | st.tuples(st.just("atLeast"), COUNTS), max_size=6)
TARGETS = st.one_of(
    st.builds(deployment, st.integers(0, 12)),
    st.builds(cron_job, suspend=st.booleans()),
    st.builds(deployment, st.integers(0, 5), st.builds(hpa, st.integers(1, 3), st.integers(5, 9))),
    st.builds(deployment, st.integers(2, 5), st.builds(keda, minReplicaCount=st.sampled_from([None, 0, 2]))),
)


@given(TARGETS, DESIRED_COUNTS)
def test_a_second_tick_writes_nothing(target, desired_counts):
    for desired in desired_counts:
        target.tick(desired)
        again = target.plan(desired)
        assert (again.action, again.writes) == ("unchanged", ())


@given(TARGETS, DESIRED_COUNTS, st.data())
def test_everything_comes_back_though_ticks_stop_between_writes_and_labels_are_erased(target, desired_counts, data):
    objects = [target, *target.autoscalers]
    began = [copy.deepcopy(each.data["spec"]) for each in objects]
    for desired in desired_counts:
        target.tick(desired, writes=data.draw(st.sampled_from([1, None])))
        for each in data.draw(st.lists(st.sampled_from(objects), max_size=1)):
            each.patch({"metadata": {"labels": None}}, HELM_3)
    target.tick(None)
    assert [(each.data["spec"], each.traces) for each in objects] == [(spec, []) for spec in began]
