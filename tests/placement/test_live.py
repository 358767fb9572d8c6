"""Three live clusters, through the stack's real handlers, while a watcher counts the Ready pods."""

import http.client
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta

import pytest

from testbed import workloads
from testbed.live_cluster import live_cluster, wait_for
from testbed.template import Template
from tests.support.deployed import deploy, store_kubeconfig
from tests.support.manifests import TWO_REGIONS, between, cluster, placed, taint_schedule

REGIONS = {"dublin": "eu", "paris": "eu", "ohio": "us"}
HOUR = timedelta(hours=1)
NO_ANSWER = (OSError, RuntimeError, http.client.HTTPException)


@pytest.fixture(scope="module")
def clusters(live):
    """Dublin has only the shipped rights. The others are this module's own, so they may be killed."""
    with ExitStack() as running, ThreadPoolExecutor() as threads:
        paris, ohio = threads.map(lambda _: running.enter_context(live_cluster()), range(2))
        paris.kubeconfig, ohio.kubeconfig = paris.plane.kubeconfig, ohio.plane.kubeconfig
        yield {"dublin": live, "paris": paris, "ohio": ohio}


class World:
    def __init__(self, stack, clusters):
        self.stack, self.clusters, self.namespace = stack, clusters, f"shop-{secrets.token_hex(3)}"
        self.app, self.last_seen, self.totals = (self.namespace, "checkout"), {}, []

    def deploy(self, **replicas):
        for name, each in self.clusters.items():
            each.plane.create(workloads.namespace(self.namespace))
            made = workloads.deployment(*self.app, replicas[name])
            made["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "100m"}}
            each.plane.create(made)
            store_kubeconfig(f"kubetide/{name}", each.kubeconfig)
        wait_for(lambda: self.ready() == replicas, "the first pods")
        self.apply(*(cluster(name, labels={"env": "prod", "in": at}, region=at) for name, at in REGIONS.items()))

    def apply(self, *manifests):
        return self.stack.request("POST", "/v1/apply", {"manifests": manifests})

    def ready(self):
        """The pods of a cluster whose API server is dead go on as they were."""
        for name, each in self.clusters.items():
            with suppress(*NO_ANSWER):
                self.last_seen[name] = each.pods(*self.app)[0]
        return dict(self.last_seen)

    def placement(self):
        (item,) = self.stack.request("GET", "/v1/placements")["items"]
        return item

    def minutes_until(self, state):
        """Minutes pass about as fast as pods start, so ticks meet the clusters in mid-change."""
        for _ in range(150):
            self.stack.minute()
            if (placement := self.placement())["state"] == state:
                return placement
            time.sleep(0.4)
        raise AssertionError(placement)

    @contextmanager
    def watching(self):
        """Notes the fleet's ready total after every event of every pod."""
        ready, stop = {name: set() for name in self.clusters}, threading.Event()
        path = f"/api/v1/namespaces/{self.namespace}/pods?"

        def is_ready(pod):
            return pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]

        def follow(name, plane):
            listed = plane.get(path)
            ready[name] = {pod["metadata"]["name"] for pod in listed["items"] if is_ready(pod)}
            for event in plane.watch(f"{path}resourceVersion={listed['metadata']['resourceVersion']}", 2):
                if event["type"] != "ERROR":
                    pod = {event["object"]["metadata"]["name"]}
                    ready[name] = ready[name] | pod if is_ready(event["object"]) else ready[name] - pod
                    self.totals.append(sum(map(len, ready.values())))

        def keep_following(name):
            while not stop.wait(0.01):
                try:
                    follow(name, self.clusters[name].plane)
                except NO_ANSWER:
                    time.sleep(0.2)

        with ThreadPoolExecutor() as threads:
            watchers = threads.map(keep_following, self.clusters)
            try:
                yield
            finally:
                stop.set()
            list(watchers)

    @contextmanager
    def never_below(self, bound):
        start = len(self.totals)
        yield
        assert min(self.totals[start:]) >= bound, self.totals[start:]


@pytest.fixture
def world(clusters):
    with deploy(Template({"Installation": f"moves-{secrets.token_hex(3)}"})) as stack:
        stack.now = stack.now.replace(second=0)
        made = World(stack, clusters)
        with made.watching():
            yield made
    for each in clusters.values():
        each.plane.request("DELETE", f"/apis/apps/v1/namespaces/{made.namespace}/deployments")


def test_a_total_follows_its_windows_and_a_region_is_drained_and_given_back(world):
    world.deploy(dublin=6, paris=0, ohio=0)
    start = world.stack.now
    day = between(start + 24 * HOUR, start + 96 * HOUR) | {"desiredReplicas": 12}
    maintenance = [between(start + 48 * HOUR, start + 72 * HOUR)]
    world.apply(
        placed(6, world.namespace, placement=TWO_REGIONS, windows=[day], readyTimeout="3h"),
        taint_schedule(
            "eu", ["upgrade:NoExecute"], maintenance, cluster=True, clusterSelector={"matchLabels": {"in": "eu"}}
        ),
    )

    def from_hour(hour, bound):
        world.stack.now = start + hour * HOUR
        with world.never_below(bound):
            placement = world.minutes_until("ready")
        assert {each["name"]: each["share"] for each in placement["clusters"]} == world.ready()
        return placement

    from_hour(0, bound=6)
    assert world.ready() == {"dublin": 5, "paris": 0, "ohio": 1}
    assert from_hour(24, bound=6)["total"] == sum(world.ready().values()) == 12

    drained = from_hour(48, bound=12)
    assert world.ready() == {"dublin": 0, "paris": 0, "ohio": 12}
    assert "only 1 of 2 regions" in drained["message"]
    assert "upgrade:NoExecute" in drained["clusters"][0]["reason"]

    assert from_hour(72, bound=12)["message"] == ""
    assert world.ready() == {"dublin": 4, "paris": 4, "ohio": 4}
    from_hour(96, bound=6)
    assert world.ready() == {"dublin": 2, "paris": 2, "ohio": 2}

    history = world.stack.request("GET", "/v1/history?limit=500")["items"]
    assert "dublin 4 -> 2, ohio 4 -> 2, paris 4 -> 2" in [each["reason"] for each in history]
    assert sum(each["action"] == "tainted" for each in history) == 4

    world.stack.request("DELETE", "/v1/schedules/checkout", status=202)
    with world.never_below(6):
        for _ in range(100):
            world.stack.minute()
            if not world.stack.request("GET", "/v1/schedules")["items"]:
                break
            time.sleep(0.2)
    assert world.ready() == {"dublin": 6, "paris": 0, "ohio": 0}
    assert [each for each in world.stack.records() if each["pk"]["S"] == "placement"] == []


def test_a_receiver_that_never_becomes_ready_stops_the_move(world):
    world.deploy(dublin=2, paris=2, ohio=2)
    world.apply(placed(6, world.namespace, readyTimeout="3m"))
    world.minutes_until("ready")
    world.clusters["ohio"].stuck[world.app] = "ImagePullBackOff"
    with world.never_below(6):
        world.stack.request("POST", "/v1/taints/clusters", {"region": "eu", "specs": ["upgrade:NoExecute"]})
        world.minutes_until("failed")
        wait_for(lambda: world.stack.minute() and "ImagePullBackOff" in world.placement()["message"], "the cause")
        assert "nothing more is lowered: ohio has 2 of 6 ready" in world.placement()["message"]
        assert world.ready() == {"dublin": 2, "paris": 2, "ohio": 2}
        assert world.stack.request("GET", "/v1/schedules/checkout")["status"]["state"] == "failed"
        assert '"FailingClusters":[1.0]' in world.stack.log.getvalue()

        world.clusters["ohio"].stuck.clear()
        world.minutes_until("ready")
    assert world.ready() == {"dublin": 0, "paris": 0, "ohio": 6}


def test_a_killed_api_server_fails_over_and_later_returns(world):
    world.deploy(dublin=2, paris=2, ohio=2)
    world.apply(placed(6, world.namespace, failoverAfter="3m", readyTimeout="3h"))
    world.minutes_until("ready")
    with world.never_below(6):
        with world.clusters["paris"].plane.killed():
            for _ in range(3):
                world.stack.minute()
            assert [each["share"] for each in world.placement()["clusters"]] == [2, 2, 2]
            paris = world.minutes_until("ready")["clusters"][2]
            assert (paris["share"], paris["ready"], paris["state"]) == (0, None, "failed")
            assert "unreachable since" in paris["reason"]
            assert world.ready() == {"dublin": 3, "paris": 2, "ohio": 3}
        world.stack.minute()
        world.minutes_until("ready")
    assert world.ready() == {"dublin": 2, "paris": 2, "ohio": 2}


def test_a_drain_carries_what_a_real_autoscaler_runs(world):
    world.deploy(dublin=1, paris=1, ohio=1)
    for each in world.clusters.values():
        each.plane.create(hpa := workloads.hpa(*world.app, 1, 5 if each is world.clusters["ohio"] else 2))
    world.apply(placed(3, world.namespace, readyTimeout="3h"))
    world.minutes_until("ready")
    world.clusters["ohio"].cpu[world.app] = 900
    wait_for(lambda: world.ready()["ohio"] == 5, "the autoscaler")

    def minimums():
        path = workloads.path_of(hpa)
        return [world.clusters[name].plane.get(path)["spec"]["minReplicas"] for name in ("dublin", "paris")]

    with world.never_below(7):
        world.stack.request("POST", "/v1/clusters/ohio/taints", {"specs": ["upgrade:NoExecute"]})
        placement = world.minutes_until("ready")
    assert (world.ready()["ohio"], sum(minimums())) == (0, 7)
    assert sum(each["share"] for each in placement["clusters"]) == 3
    assert "dublin then falls from" in placement["message"]

    world.stack.now += 3 * HOUR
    wait_for(lambda: world.stack.minute() and sum(minimums()) == 3, "the shares")
