"""KEDA's ScaledObjects, on a real API server. No operator runs, so each test does by hand what KEDA would."""

import pytest
import yaml

from testbed import workloads
from testbed.proxy import failure

pytestmark = pytest.mark.usefixtures("custom_kinds")

KEDA = "autoscaling.keda.sh/"
PAUSED, FORCED = f"{KEDA}paused-replicas", f"{KEDA}force-activation"


def scaled_object(shop, annotations=None, **spec):
    manifest = workloads.scaled_object(shop.name, "web", **spec)
    manifest["metadata"]["annotations"] = annotations or {}
    return shop.add(manifest)


def test_keda_is_paused_at_zero_and_its_absent_fields_come_back(shop):
    web, keda = shop.deployment(), scaled_object(shop)
    result = shop.tick(shop.always(0))["web"]
    assert (keda.annotations[PAUSED], web.replicas, web.baseline, result["from"], result["to"]) == ("0", 0, "3", 3, 0)
    copied = {"labels": keda.labels, "annotations": keda.annotations}  # as KEDA does to its own HPA
    its_hpa = shop.hpa(1, 100, "keda-hpa-web", target="web", **copied)
    shop.tick(shop.always(150))
    assert (keda.spec["minReplicaCount"], keda.spec["maxReplicaCount"], PAUSED in keda.annotations) == (150, 150, False)
    assert web.replicas == 150
    shop.tick(shop.always("baseline"))
    assert (keda.is_as_created, web.is_as_created, its_hpa.is_untouched) == (True, True, True)


def test_the_count_is_saved_before_keda_can_take_it_away(shop, front):
    web, keda = shop.deployment(), scaled_object(shop)
    shop.tick(shop.always(0), kubeconfig=front.kubeconfig)
    assert [each.path for each in front.requests if each.method == "PATCH"] == [web.path, keda.path]


def test_a_pause_at_a_count_by_someone_else_is_kept(shop):
    web, keda = shop.deployment(replicas=1), scaled_object(shop, {PAUSED: "1"}, minReplicaCount=2)
    for desired, count in ((0, 0), (5, 1)):
        result = shop.tick(shop.always(desired))["web"]
        assert (keda.annotations[PAUSED], web.replicas, result["to"]) == (str(count), count, count)
    assert ("its owner has paused it at 1" in result["reason"], keda.is_as_created) == (True, True)


@pytest.mark.parametrize("desired", ["baseline", 0])
def test_a_workload_gets_its_count_back_after_its_scaled_object_is_deleted(shop, desired):
    web, keda = shop.deployment(), scaled_object(shop)
    shop.tick(shop.always(0))
    shop.plane.delete(keda.path)
    shop.tick(shop.always(desired))
    shop.tick(shop.always("baseline"))
    assert web.is_as_created


@pytest.mark.parametrize("pause", ["paused", "paused-scale-in", "paused-scale-out"])
def test_what_its_owner_has_paused_is_skipped(shop, pause):
    web, keda = shop.deployment(), scaled_object(shop, {KEDA + pause: "true"}, minReplicaCount=2)
    for desired in (0, 8, "baseline"):
        result = shop.tick(shop.always(desired))["web"]
        assert (result["action"], KEDA + pause in result["reason"]) == ("skipped", True)
    assert (web.is_untouched, keda.is_untouched) == (True, True)


def test_what_its_owner_pauses_in_the_night_still_wakes(shop):
    web, keda = shop.deployment(), scaled_object(shop, minReplicaCount=2)
    shop.tick(shop.always(0))
    keda.annotate(f"{KEDA}paused", "true")
    assert shop.tick(shop.always(0))["web"]["action"] == "unchanged"
    shop.tick(shop.always(8))
    assert (web.is_as_created, keda.spec["minReplicaCount"], keda.annotations) == (True, 2, {f"{KEDA}paused": "true"})


@pytest.mark.parametrize(("count", "woken"), [(3, 3), (1, 2), (0, 2)])
def test_kubetide_starts_the_workload_itself_since_a_failing_trigger_would_not(shop, count, woken):
    web, keda = shop.deployment(replicas=count), scaled_object(shop, minReplicaCount=2)
    shop.tick(shop.always(0))
    result = shop.tick(shop.always("baseline"))["web"]
    assert (web.replicas, result["from"], result["to"], web.traces, keda.is_as_created) == (woken, 0, woken, [], True)


def test_a_wake_that_stops_between_its_two_writes_is_finished(shop, front):
    web, keda = shop.deployment(), scaled_object(shop)
    shop.tick(shop.always(0))
    front.hook = lambda request: failure(403) if request.method == "PATCH" and request.path == web.path else None
    shop.tick(shop.always("baseline"), kubeconfig=front.kubeconfig, code=1)
    shop.tick(shop.always("baseline"))
    assert (web.is_as_created, keda.is_as_created) == (True, True)


def test_scaling_by_hand_under_the_pause_is_drift(shop):
    web, _ = shop.deployment(replicas=2), scaled_object(shop)
    shop.tick(shop.always(0))
    shop.plane.kubectl("-n", shop.name, "scale", "deployment/web", "--replicas=3")
    result = shop.tick(shop.always(0))["web"]
    assert (result["action"], result["from"], result["drift"], web.replicas, web.baseline) == (
        "scaled",
        3,
        True,
        0,
        "2",
    )
    assert "kubectl scale had set it to 3" in result["reason"]


def test_a_workload_that_may_idle_is_forced_active_and_is_not_started_again_and_again(shop):
    web, keda = shop.deployment(replicas=0), scaled_object(shop, minReplicaCount=2, idleReplicaCount=0)
    shop.tick(shop.always(("atLeast", 8)))
    assert (web.replicas, keda.spec["minReplicaCount"], keda.annotations[FORCED]) == (8, 8, "true")
    assert shop.tick(shop.always(("atLeast", 8)))["web"]["action"] == "unchanged"
    web.edit(replicas=0)  # as a KEDA would that does not know the annotation
    assert "KEDA 2.18" in shop.tick(shop.always(("atLeast", 8)), code=1)["web"]["reason"]
    assert web.replicas == 0
    shop.tick(shop.always("baseline"))
    assert (keda.is_as_created, web.is_as_created) == (True, True)


@pytest.mark.parametrize("desired", [1, 2, "25%"])
def test_a_minimum_stays_above_the_idle_count_as_keda_requires(shop, desired):
    web, keda = shop.deployment(replicas=8), scaled_object(shop, minReplicaCount=8, idleReplicaCount=2)
    result = shop.tick(shop.always(desired))["web"]
    assert (keda.spec["minReplicaCount"], result["from"], result["to"]) == (3, 8, 3)
    assert "above the idleReplicaCount of 2" in result["reason"]
    assert shop.tick(shop.always(desired))["web"]["action"] == "unchanged"
    shop.tick(shop.always(0))
    shop.tick(shop.always(desired))
    assert (keda.spec["minReplicaCount"], web.replicas >= 3) == (3, True)
    shop.tick(shop.always("baseline"))
    assert keda.is_as_created


def test_the_output_tells_a_minimum_from_a_count(shop, tmp_path):
    shop.deployment(replicas=8), scaled_object(shop, minReplicaCount=2)
    result = shop.tick(shop.always(8))["web"]
    assert (result["from"], result["to"], result["field"]) == (2, 8, "minReplicaCount")
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(shop.always("baseline")))
    row = shop.cli("tick", "-f", tmp_path / "s.yaml", "--kubeconfig", shop.plane.kubeconfig).out.splitlines()[1]
    assert (row.split()[4:7], "the workload is at 8" in row) == (["scaled", "min=8", "min=2"], True)


@pytest.mark.parametrize(("night_first", "saved"), [(False, "-1"), (True, "1")])
def test_a_pause_that_kube_downscaler_left_is_lifted_in_the_morning(shop, night_first, saved):
    left = {"downscaler/uptime": "Mon-Fri 06:00-21:00 UTC", "downscaler/original-replicas": saved, PAUSED: "0"}
    web, keda = shop.deployment(replicas=0), scaled_object(shop, left, minReplicaCount=2, triggers=[{"type": "kafka"}])
    converted = shop.cli("convert", "-f", "-", stdin=yaml.safe_dump(keda.now))
    for time in ["2027-03-01T05:00Z"] * night_first + ["2027-03-01T07:00Z"]:
        shop.tick(*filter(None, yaml.safe_load_all(converted.out)), flags=["--at", time])
    assert (web.replicas, web.traces, list(keda.annotations)) == (2, [], ["downscaler/uptime"])
