"""The kinds of operators, on stand-ins for their CRDs. Each status is one that the real operator writes."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubetide.policy.observed import Goal
from kubetide.policy.states import status_of
from kubetide.policy.targets import Kind
from kubetide.providers.kubernetes.rules.kinds import KINDS
from kubetide.providers.kubernetes.rules.objects import read_object
from testbed import operators, workloads
from testbed.operators import MIN_SCALE, OTHERS, STAND_INS, conditions, operated, report
from testbed.proxy import failure

pytestmark = pytest.mark.usefixtures("custom_kinds")

HEALTHY = {"phase": "Cluster in healthy state"}
HIBERNATION = "cnpg.io/hibernation"
ALLOWED = {"kubetide.dev/allow-volume-deletion": "true"}


def available(generation=2, **more):
    return [each | {"observedGeneration": generation} for each in conditions(Available=True, **more)]


def target(shop, kind):
    return [shop.target(kind, apiVersion=(STAND_INS | OTHERS)[kind].api_version)]


def tick(shop, kind, desired, code=0):
    return shop.tick(shop.always(desired, targets=target(shop, kind)), code=code)["it"]


@pytest.mark.parametrize(
    ("kind", "count", "status", "state"),
    [
        ("Cluster", 3, HEALTHY | {"readyInstances": 3}, "ready"),
        ("Cluster", 3, HEALTHY | {"instances": 3}, "starting"),
        ("Cluster", 3, HEALTHY | {"readyInstances": 3, "conditions": conditions(**{HIBERNATION: False})}, "starting"),
        ("Cluster", 3, {"phase": "Unable to create required cluster objects"}, "failed"),
        ("Cluster", 0, HEALTHY | {"conditions": conditions(**{HIBERNATION: (False, "WaitingForHealthy")})}, "stopping"),
        ("Cluster", 0, HEALTHY | {"conditions": conditions(**{HIBERNATION: True})}, "asleep"),
        ("postgresql", 3, {"PostgresClusterStatus": "Updating"}, "starting"),
        ("Prometheus", 3, {"replicas": 6, "availableReplicas": 6, "conditions": available()}, "ready"),
        ("Prometheus", 3, {"replicas": 6, "availableReplicas": 5, "conditions": available()}, "starting"),
        ("Prometheus", 3, {"replicas": 6, "availableReplicas": 6, "conditions": available(1)}, "starting"),
        ("PrometheusAgent", 3, {"availableReplicas": 0, "conditions": available(Reconciled=False)}, "failed"),
        ("Alertmanager", 0, {"replicas": 1, "conditions": available()}, "stopping"),
        ("Alertmanager", 0, {"replicas": 0, "conditions": available()}, "asleep"),
        ("RabbitmqCluster", 3, {"observedGeneration": 2, "conditions": conditions(AllReplicasReady=True)}, "ready"),
        ("RabbitmqCluster", 3, {"conditions": conditions(AllReplicasReady=True, ReconcileSuccess=False)}, "starting"),
        ("RabbitmqCluster", 0, {"observedGeneration": 1, "conditions": conditions(AllReplicasReady=False)}, "asleep"),
        ("Kibana", 3, {"observedGeneration": 2, "health": "green", "availableNodes": 3}, "ready"),
        ("Kibana", 3, {"observedGeneration": 2, "health": "green"}, "starting"),
        ("KafkaConnect", 3, {"observedGeneration": 2, "conditions": conditions(Ready=True)}, "ready"),
        ("KafkaConnect", 3, {"observedGeneration": 1, "conditions": conditions(Ready=True)}, "starting"),
        ("Rollout", 3, {"observedGeneration": "2", "phase": "Paused", "availableReplicas": 3}, "ready"),
        ("Rollout", 3, {"observedGeneration": "1", "phase": "Healthy", "availableReplicas": 3}, "starting"),
        ("Rollout", 3, {"observedGeneration": "2", "phase": "Degraded", "message": "InvalidSpec"}, "failed"),
        ("CronWorkflow", 1, {}, "ready"),
        ("CronWorkflow", 1, {"conditions": conditions(SpecError=True)}, "failed"),
        ("CronWorkflow", 0, {"active": [{"name": "run"}]}, "stopping"),
        ("ScaledJob", 1, {"conditions": conditions(Ready=True, Paused=True)}, "starting"),
        ("ScaledJob", 1, {"conditions": conditions(Ready=True, Paused=False)}, "ready"),
        ("ScaledJob", 0, {"conditions": conditions(Ready=True, Paused=True)}, "asleep"),
        ("VirtualMachine", 1, {"observedGeneration": 1, "ready": True, "created": True}, "ready"),
        ("VirtualMachine", 1, {"created": True, "printableStatus": "ErrorUnschedulable"}, "starting"),
        ("VirtualMachine", 0, {"created": True, "printableStatus": "Stopping"}, "stopping"),
        ("VirtualMachine", 0, {"printableStatus": "Stopped"}, "asleep"),
    ],
)
def test_each_status_is_read_as_its_operator_means_it(kind, count, status, state):
    data = operated(kind, "shop", "it", generation=2) | {"status": status}
    running = KINDS[Kind.of(data["apiVersion"], kind)].running(data, count)
    assert status_of(Goal(count), running).state == state


KEYS = st.sampled_from(
    ["conditions", "type", "status", "message", "observedGeneration", "replicas", "phase", "active", "traffic"]
)
ANYTHING = st.recursive(
    st.none() | st.integers() | st.text(max_size=3) | st.sampled_from(["Ready", "Available", "False"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(ANYTHING)
def test_no_status_is_too_odd_to_read(status):
    for kind in KINDS:
        data = {"metadata": {"name": "it", "resourceVersion": "1"}, "spec": {}, "status": status}
        assert status_of(Goal(1), read_object(kind, data).running).message.isprintable()


@pytest.mark.parametrize(
    ("kind", "spec", "annotations"),
    [
        ("Cluster", {"instances": 3}, {HIBERNATION: "on"}),
        ("postgresql", {"numberOfInstances": 0}, {}),
        ("Prometheus", {"replicas": 0, "shards": 2}, {}),
        *((kind, {"replicas": 0}, {}) for kind in ("PrometheusAgent", "Alertmanager", "RabbitmqCluster")),
        *((kind, {"replicas": 0}, {}) for kind in ("KafkaConnect", "Rollout")),
        ("Kibana", {"count": 0}, {}),
        ("CronWorkflow", {"suspend": True}, {}),
        ("ScaledJob", {}, {"autoscaling.keda.sh/paused": "true"}),
        ("VirtualMachine", {"runStrategy": "Halted"}, {}),
    ],
)
def test_each_kind_sleeps_by_its_own_field_and_wakes_as_it_was(shop, kind, spec, annotations):
    thing = shop.add(operated(kind, shop.name, "it"))
    assert tick(shop, kind, 0)["to"] == 0
    assert (thing.spec, {k: v for k, v in thing.annotations.items() if k not in thing.traces}) == (spec, annotations)
    assert tick(shop, kind, 0)["action"] == "unchanged"
    woken = tick(shop, kind, "baseline")
    assert (woken["state"], thing.is_as_created) == ("ready" if kind == "CronWorkflow" else "starting", True)


@pytest.mark.parametrize("written", ["on", "off"])
def test_a_hibernation_that_its_owner_wrote_comes_back(shop, written):
    thing = shop.add(operated("Cluster", shop.name, "it", annotations={HIBERNATION: written}))
    tick(shop, "Cluster", 0)
    assert tick(shop, "Cluster", "baseline")["to"] == (0 if written == "on" else 3)
    assert thing.is_as_created


@pytest.mark.parametrize(("kind", "field"), [("Cluster", "instances"), ("postgresql", "numberOfInstances")])
def test_a_data_store_goes_below_its_baseline_only_to_zero_unless_that_is_allowed(shop, kind, field):
    thing = shop.add(operated(kind, shop.name, "it"))
    refused = tick(shop, kind, 1)
    assert (refused["state"], "allow-volume-deletion" in refused["reason"], thing.is_untouched) == (
        "waiting",
        True,
        True,
    )
    assert [tick(shop, kind, desired)["to"] for desired in (5, "baseline", 0, 1)] == [5, 3, 0, 3]
    thing.annotate(*next(iter(ALLOWED.items())))
    assert (tick(shop, kind, 1)["to"], thing.spec[field]) == (1, 1)


def test_rabbitmq_wakes_only_to_its_old_count(shop):
    thing = shop.add(operated("RabbitmqCluster", shop.name, "it", annotations=ALLOWED))
    assert [tick(shop, "RabbitmqCluster", desired)["to"] for desired in (5, 1, 0, 5)] == [3, 3, 0, 3]
    assert thing.is_as_created


@pytest.mark.parametrize("kind", ["Elasticsearch", "KafkaNodePool"])
def test_a_kind_that_would_lose_data_is_refused(fleet, shop, kind):
    thing = shop.add(operated(kind, shop.name, "it", annotations=ALLOWED))
    assert "their data" in tick(shop, kind, 0, code=1)["reason"]
    assert (
        f"lower a{'n' * (kind[0] == 'E')} {kind}" in fleet.apply(shop.always(0, targets=target(shop, kind)), code=1).err
    )
    fleet.apply(shop.always("baseline", targets=target(shop, kind), clusters=["dev"]))
    assert (
        "their data" in fleet.run("sleep", "--cluster", "dev", "--for", "1h", "--wait", "--timeout", "1s", code=1).err
    )
    assert thing.is_untouched


def test_a_virtual_machine_that_only_starts_by_hand_says_so(shop):
    thing = shop.add(operated("VirtualMachine", shop.name, "it", {"runStrategy": "Manual"}))
    tick(shop, "VirtualMachine", 0)
    assert shop.warnings == ["manual_start"]
    woken = tick(shop, "VirtualMachine", "baseline")
    assert (woken["state"], "virtctl start it" in woken["message"], thing.is_as_created) == ("asleep", True, True)


def test_the_pods_of_a_zalando_database_are_counted(shop, cli):
    report(
        shop.plane,
        shop.add(operated("postgresql", shop.name, "it", {"numberOfInstances": 1})).created,
        PostgresClusterStatus="Running",
    )
    manifest = json.dumps(shop.always("baseline", targets=target(shop, "postgresql")))

    def state_with_a_pod_of(application):
        spec, labels = {"containers": [{"name": "a", "image": "a"}]}, {"cluster-name": "it", "application": application}
        pod = shop.add(workloads.manifest("v1", "Pod", shop.name, application, spec, labels=labels))
        report(shop.plane, pod.created, phase="Running", conditions=conditions(Ready=True))
        return cli("status", "-f", "-", "--kubeconfig", shop.plane.kubeconfig, "-o", "json", stdin=manifest).json[
            "state"
        ]

    assert [state_with_a_pod_of(each) for each in ("db-connection-pooler", "spilo")] == ["starting", "ready"]


@pytest.fixture
def service(shop):
    thing = shop.add(operated("Service", shop.name, "it"))

    def route(*numbers):
        traffic = [{"revisionName": f"it-{each:05}"} for each in numbers]
        report(shop.plane, thing.created, traffic=traffic, conditions=conditions(Ready=True))

    thing.route = route
    yield thing
    assert thing.is_as_created


def test_a_knative_service_is_scaled_through_the_revisions_that_get_traffic(shop, service):
    scales = ({"min_scale": "1"}, {"minScale": "2", "maxScale": "3"}, {})
    old, *routed = (shop.add(operators.revision(shop.name, "it", number, **each)) for number, each in enumerate(scales))
    service.route(1, 2)
    assert "a request can still wake it" in tick(shop, "Service", 0)["reason"]
    assert (routed[0].annotations["autoscaling.knative.dev/minScale"], routed[1].annotations[MIN_SCALE]) == ("0", "0")
    assert [each.traces for each in routed] == [[], []]  # Knative would copy them to the pods, and restart those
    assert tick(shop, "Service", 5)["state"] == "starting"
    assert routed[0].annotations["autoscaling.knative.dev/maxScale"] == "5"
    for each in routed:
        report(shop.plane, each.created, actualReplicas=5)
    assert tick(shop, "Service", 5)["state"] == "ready"
    assert old.is_untouched

    service.route(0)
    tick(shop, "Service", 0)
    assert ([each.is_as_created for each in routed], old.annotations[MIN_SCALE]) == ([True, True], "0")
    shop.tick(
        shop.always(0, targets=[shop.target()]), shop.always("baseline", "other", targets=target(shop, "Service"))
    )
    assert old.is_as_created


def test_autoscaler_max_is_the_max_scale_of_a_knative_revision(shop, service):
    revision = shop.add(operators.revision(shop.name, "it", 1, min_scale="2"))
    canary = shop.add(operators.revision(shop.name, "it", 2, min_scale="1"))
    service.route(1, 2)
    window = {"schedule": "* * * * *", "atLeast": "200%", "autoscalerMax": 9}
    shop.tick(
        shop.always(None, targets=target(shop, "Service"))
        | {"spec": {"targets": target(shop, "Service"), "windows": [window]}}
    )
    assert (revision.annotations[MIN_SCALE], revision.annotations["autoscaling.knative.dev/max-scale"]) == ("4", "9")
    assert canary.annotations[MIN_SCALE] == "2"
    tick(shop, "Service", "baseline")
    assert revision.is_as_created


def test_an_idle_knative_service_is_ready_and_a_value_that_knative_would_refuse_is_not_written(fleet, shop, service):
    revision = shop.add(operators.revision(shop.name, "it", 1, activation_scale="2"))
    service.route(1)
    assert tick(shop, "Service", "baseline")["message"] == "idle, and free to start"
    assert "activation-scale must be at least min-scale 3" in tick(shop, "Service", 3, code=1)["reason"]
    fleet.apply(shop.always(0, targets=target(shop, "Service"), clusters=["dev"]))
    fleet.minute()
    assert "is at 0, and is asleep" in fleet.run("explain", "ksvc/it", "--cluster", "dev", "-n", shop.name).out
    fleet.run("delete", "schedule", "s", "--wait")
    assert revision.is_as_created


def test_a_claimed_operator_outlasts_its_objects_and_check_says_if_it_is_not_found(fleet, shop):
    database = shop.add(operated("Cluster", shop.name, "it"))
    fleet.apply(shop.always(0, targets=[shop.target(), *target(shop, "Cluster")], clusters=["dev"]))
    assert "its Deployment cannot be identified" in fleet.run("check", "dev").out
    operator = shop.deployment("cnpg", labels={"app.kubernetes.io/name": "cloudnative-pg"})
    assert "cannot be identified" not in fleet.run("check", "dev").out
    fleet.minute()
    fleet.minute()
    assert (database.annotations[HIBERNATION], operator.replicas) == ("on", 3)
    report(shop.plane, database.created, conditions=conditions(**{HIBERNATION: True}))
    fleet.minute()
    assert operator.replicas == 0
    fleet.run("wake", "--cluster", "dev", "--for", "1h")
    fleet.minute()
    assert (database.annotations[HIBERNATION], operator.replicas) == ("on", 3)
    operator.report_ready()
    fleet.minute()
    assert database.is_as_created
    operator.delete()


@pytest.mark.parametrize("kind", ["Cluster", "RabbitmqCluster"])
def test_a_data_store_keeps_its_baseline_even_under_keep(shop, kind):
    thing = shop.add(operated(kind, shop.name, "it"))
    for desired in (0, 2):
        shop.tick(shop.always(desired, targets=target(shop, kind), otherwise="keep"))
    assert thing.is_as_created


@pytest.mark.parametrize(("otherwise", "state", "count"), [("keep", "ready", 3), (0, "asleep", 0)])
def test_a_knative_service_that_is_left_free_to_start_keeps_its_dependency(shop, service, otherwise, state, count):
    database = shop.deployment("db")
    shop.add(operators.revision(shop.name, "it", 1, min_scale="0"))
    service.route(1)
    site = shop.always(None, targets=target(shop, "Service"), otherwise=otherwise, dependsOn=["db"])
    assert (shop.tick(site, shop.always(0, "db"))["it"]["state"], database.replicas) == (state, count)


def test_an_operator_stays_up_while_its_objects_cannot_be_listed(shop, front):
    operator = shop.deployment("rollouts", labels={"app.kubernetes.io/name": "argo-rollouts"})
    front.hook = lambda request: failure(403) if request.path.endswith("/rollouts") else None
    shop.tick(shop.always(0, targets=[shop.target(), *target(shop, "Rollout")]), kubeconfig=front.kubeconfig, code=1)
    assert operator.is_untouched
