"""Bodies of several megabytes get their answer within the function's memory and time."""

from datetime import date, timedelta

import pytest

from kubetide.manifests.target_kinds import DEPLOYMENT
from kubetide.policy.targets import Target
from tests.support.manifests import ALWAYS, cluster, schedule

EVALUATE = "/v1/cron/evaluate"


def keys(count, value=0):
    return {f"{index:x}_": value for index in range(count)}


def fields_of(reply):
    return [field for finding in reply["error"]["findings"] for field in finding["fields"]]


WRONG = {
    "list entries": (EVALUATE, lambda: {"schedule": schedule(exceptDates=[0] * 2_500_000)}, "spec.exceptDates[0]"),
    "unknown keys": (EVALUATE, lambda: {"schedule": schedule(**keys(350_000, None))}, "spec[0_]"),
    "both": (EVALUATE, lambda: {"schedule": schedule(targets=[keys(60)] * 10_000)}, "spec.targets[0][0_]"),
    "one key": (EVALUATE, lambda: {"schedule": schedule(**{"\x7f" * 5_000_000: 1})}, "spec[\\x7f"),
    "labels": ("/v1/apply", lambda: {"manifests": [cluster("a", labels=keys(450_000))]}, "manifests[0].metadata"),
    "manifests": ("/v1/apply", lambda: {"manifests": [schedule(**keys(90))] * 6000}, "manifests[0].spec[0_]"),
    "taints": ("/v1/taints/edit", lambda: {"specs": ["a-"], "taints": [{}] * 1_700_000}, "taints[0].key"),
}


@pytest.mark.parametrize("name", WRONG)
def test_millions_of_mistakes_are_refused_by_the_first(capped, name):
    target, body, first = WRONG[name]
    status, reply = capped(target, body())
    assert status == 422
    assert fields_of(reply)[0].startswith(first)
    assert len(reply["error"]["findings"]) <= 1000


def test_a_small_manifest_still_gets_every_finding(request_to):
    selector = {"matchExpressions": [{"key": "a", "operator": "In", "values": ["-", "+"]}]}
    targets = [0, {"kind": "CronJob", "namespace": "a", "selector": selector}]
    manifest = schedule(targets=targets) | {"metadata": {"name": "s", "labels": {"a": 1, "b": 2}}}
    values = "spec.targets[1].selector.matchExpressions[0].values"
    assert fields_of(request_to(EVALUATE, {"schedule": manifest})[1]) == [
        *("metadata.labels.a", "metadata.labels.b", "spec.targets[0]", f"{values}[0]", f"{values}[1]")
    ]


def test_the_webhook_denies_a_million_policies(capped):
    vpa = {"spec": {"resourcePolicy": {"containerPolicies": [{}] * 1_200_000}}}
    kind = {"group": "autoscaling.katalyst.kubewharf.io", "kind": "KatalystVerticalPodAutoscaler"}
    _, reply = capped("/v1/admission/vpa/validate", {"request": {"uid": "u", "kind": kind, "object": vpa}})
    assert reply["response"]["allowed"] is False
    assert "50,000" in reply["response"]["status"]["message"]


def test_a_schedule_with_very_many_dates_and_namespaces(capped):
    days = [str(date(2000, 1, 1) + timedelta(index)) for index in range(100_000)]
    targets = [{"kind": "Deployment", "namespaces": [f"n{index}" for index in range(100_000)]}]
    manifest = schedule(targets=targets, windows=[{"dates": days, "atLeast": 2}], exceptDates=["2029-05-05"])
    _, reply = capped(EVALUATE, {"schedule": manifest, "at": "2027-01-01"})
    assert (reply["atLeast"], reply["nextChange"]) == (2, "2029-05-05T00:00:00Z")


def test_a_target_with_very_many_namespaces():
    names = tuple(f"n{index}" for index in range(40_000))
    target = Target("apps/v1", DEPLOYMENT, (*names, "k*", "x[0-9]"), excluded_namespaces=("n7", "n1*"))
    assert sum(target.reaches(name, ()) for name in names) == 40_000 - 1 - 11_111
    assert [name for name in ("kube", "keep", "x1", "x12", "m") if target.reaches(name, ["kube*"])] == ["keep", "x1"]
    assert str(target).endswith("n19 and 39,982 more")


def test_200_windows_that_seldom_match(capped):
    """The one-offs lie in many different months, and each is compared with every window that opens on leap days."""
    one_offs = [
        {"dates": [f"{2101 + index}-{month}-01" for month in range(1, 13)], "desiredReplicas": 0}
        for index in range(100)
    ]
    seldom = [
        {"start": f"{index % 50} {index // 50} 29 2 *", "end": "0 5 29 2 *", "desiredReplicas": 1}
        for index in range(100)
    ]
    manifest = schedule(windows=one_offs + seldom, otherwise=0)
    _, reply = capped("/v1/cron/preview", {"schedule": manifest, "from": "2028-01-01", "days": 366})
    assert [change["at"][5:16] for change in reply["changes"]] == ["01-01T00:00", "02-29T00:00", "02-29T05:00"]


def test_200_windows_that_never_change_the_desired_count(capped):
    windows = [
        {"start": f"{index % 60} {index // 60} 1-28 * *", "end": "0 9 * * *", "atLeast": 1} for index in range(199)
    ]
    _, reply = capped(EVALUATE, {"schedule": schedule(windows=[*windows, {"schedule": ALWAYS, "atLeast": 2}])})
    assert (reply["atLeast"], reply["nextChange"]) == (2, None)
    assert [finding["code"] for finding in reply["findings"]] == ["overruled"] * 199
