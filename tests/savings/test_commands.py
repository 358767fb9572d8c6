"""`savings` and `estimate` on a real API server with no controllers, where no pod ever runs."""

import csv
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from kubetide.adapters.store.base import ANY_VERSION, put
from testbed import operators, workloads
from testbed.lambdas import ROOT, call
from testbed.proxy import failure
from tests.docs.test_pages import FENCED
from tests.support.fleet import Fleet
from tests.support.manifests import cluster, schedule
from tests.support.shop import Shop

MONDAY = datetime(2047, 3, 4, tzinfo=UTC)
BY_DAY = [{"schedule": "* 8-19 * * *", "desiredReplicas": "baseline"}]
REQUESTS = {"cpu": "500m", "memory": "2Gi"}


def sized(shop, name="web", replicas=4, **resources):
    made = workloads.deployment(shop.name, name, replicas)
    made["spec"]["template"]["spec"]["containers"][0]["resources"] = resources or {"requests": REQUESTS}
    return shop.add(made)


def nights(shop, name="nights", **spec):
    return schedule(name, **{"targets": [shop.target()], "clusters": ["dev"], "otherwise": 0, **spec})


def hours_pass(fleet, hours):
    for _ in range(hours):
        fleet.minute(60)


def savings(fleet, *flags):
    return fleet.run("savings", "--month", "2047-03", "-o", "json", *flags).json


def freed(fleet):
    return savings(fleet)["total"]["freed"]["replicaHours"]


def estimate(shop, *manifests, flags=("-o", "json"), code=0, kubeconfig=None):
    arguments = ("--from", "2047-03-04", "--kubeconfig", kubeconfig or shop.plane.kubeconfig, *flags)
    ran = shop.cli("estimate", "-f", "-", *arguments, stdin="\n---\n".join(map(json.dumps, manifests)))
    assert ran.code == code, ran
    return ran


@pytest.fixture
def asleep(fleet, shop):
    """Four pods, from Monday's first minute on."""
    web = sized(shop)
    fleet.apply(nights(shop))
    fleet.now = MONDAY
    fleet.minute(0)
    return web


def test_a_night_on_each_store_costs_one_write_a_reconcile(store, shop, cli, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(shop.plane.kubeconfig))
    sized(shop, requests=REQUESTS, limits={"nvidia.com/gpu": 1})
    fleet, written = Fleet(cli), []
    fleet.apply(cluster("dev", {"context": "test"}), nights(shop))
    commit, fleet.now = fleet.store.commit, MONDAY - timedelta(minutes=150)
    monkeypatch.setattr(fleet.store, "commit", lambda changes: (written.extend(changes), commit(changes)))
    hours_pass(fleet, 4)
    pages = [each.record for each in written if each.partition.startswith("ledger")]
    assert [each.partition[-2:] for each in pages] == ["03", "03", "04", "04"]
    assert pages[-1].expires == (MONDAY + timedelta(days=401)).timestamp()
    report = savings(fleet)
    cost = round(6 * 0.031611 + 24 * 0.004237 + 12 * 0.95, 4)
    assert report["total"]["freed"] == {"replicaHours": 12, "cpuHours": 6, "gibHours": 24, "gpuHours": 12, "cost": cost}
    assert (report["currency"], report["defaultPrices"], report["unobservedHours"]) == ("USD", True, 0)
    for period in (
        "--since=2047-03-04 --until=2047-03-05",
        "--until=2047-03-04",
        "--since=2047-03-03T23:00Z --until=2047-03-04",
    ):
        assert fleet.run("savings", *period.split(), "-o", "json").json["total"]["freed"]["replicaHours"] == 6


def test_each_grouping_and_format(fleet, shop, asleep):
    blog = Shop(shop.plane, None)
    blog.deployment(replicas=1)
    shop.plane.patch(f"/api/v1/namespaces/{shop.name}", {"metadata": {"labels": {"team": "checkout"}}})
    fleet.apply(nights(blog, "blog"))
    fleet.minute(0)
    hours_pass(fleet, 2)

    def by(grouping):
        return {each["key"]: each["freed"]["replicaHours"] for each in savings(fleet, "--by", grouping)["items"]}

    assert by("cluster") == {"dev": 10}
    assert by("namespace") == by("label:kubernetes.io/metadata.name") == {shop.name: 8, blog.name: 2}
    assert (by("schedule"), by("label:team")) == ({"nights": 8, "blog": 2}, {"checkout": 8, "(none)": 2})
    assert savings(fleet)["withoutRequests"] == {"count": 1, "names": [f"dev/{blog.name}/Deployment/web"]}
    rows = csv.DictReader(fleet.run("savings", "--month=2047-03", "--by=schedule", "-ocsv").out.splitlines())
    assert [(each["key"], each["freed.cpuHours"], each["currency"]) for each in rows] == [
        ("blog", "0.0", "USD"),
        ("nights", "4.0", "USD"),
    ]
    text = fleet.run("savings", "--month=2047-03", "--by=schedule")
    assert text.out.splitlines()[4].split() == ["nights", "8", "4", "16", "0.19", "█" * 24]
    assert ("default prices in USD" in text.err, "1 workload without requests" in text.err) == (True, True)
    first = fleet.request("GET", "/v1/savings?month=2047-03&by=schedule&limit=1")
    second = fleet.request("GET", f"/v1/savings?month=2047-03&by=schedule&continue={first['continue']}")
    assert [each["key"] for each in first["items"] + second["items"]] == ["blog", "nights"]


def test_what_something_else_woke_saved_nothing(fleet, shop, asleep):
    shop.plane.patch(f"{asleep.path}/scale", {"spec": {"replicas": 9}})
    asleep.report_ready()
    hours_pass(fleet, 1)
    assert savings(fleet)["items"] == []
    hours_pass(fleet, 1)  # its pods do not go
    assert (asleep.replicas, savings(fleet)["items"]) == (0, [])


@pytest.mark.parametrize("refusal", [None, failure(403)])
def test_a_wake_that_is_refused_or_starts_no_pod_is_no_saving(fleet, shop, front, asleep, refusal):
    fleet.apply(nights(shop, windows=[BY_DAY[0] | {"schedule": "* 2-19 * * *", "desiredReplicas": 3}]))
    front.hook = lambda request: refusal if request.method == "PATCH" else None
    hours_pass(fleet, 5)
    assert freed(fleet) == (1 * 4 if refusal else 2 * 4 + 3 * 1)  # a refusal also loses the interval before it


@pytest.mark.parametrize("refusal", [None, failure(403)])
def test_what_stays_down_does_not_vouch_for_a_neighbour_that_keeps_running(fleet, shop, front, refusal):
    _, busy = sized(shop, "idle"), sized(shop, "busy")
    wake = [{"schedule": "* 2-23 * * *", "desiredReplicas": "baseline"}]
    fleet.apply(
        nights(shop, "idle", targets=[shop.target(name="idle")], windows=wake),
        nights(shop, "busy", targets=[shop.target(name="busy")]),
    )
    fleet.now = MONDAY
    fleet.minute(0)
    front.hook = lambda request: refusal if request.method == "PATCH" and "/idle" in request.path else None
    for _ in range(5):
        shop.plane.patch(f"{busy.path}/scale", {"spec": {"replicas": 4}})
        busy.report_ready()
        hours_pass(fleet, 1)
    items = savings(fleet, "--by", "schedule")["items"]
    assert {each["key"]: each["freed"]["replicaHours"] for each in items} == {"idle": 4 if refusal else 8}


def test_the_schedule_that_decides_gets_the_saving(fleet, shop, asleep):
    fleet.apply(
        nights(shop, "high", priority=1, otherwise="keep", windows=[{"schedule": "* 2-4 * * *", "desiredReplicas": 0}])
    )
    hours_pass(fleet, 6)
    items = savings(fleet, "--by", "schedule")["items"]
    assert {each["key"]: each["freed"]["replicaHours"] for each in items} == {"high": 12, "nights": 12}


@pytest.mark.parametrize(("idle", "pods", "added"), [({}, 9, 0), ({}, 11, 2), ({"idleReplicaCount": 0}, 3, 0)])
def test_a_raised_maximum_adds_only_the_pods_above_the_usual_one(fleet, shop, custom_kinds, idle, pods, added):
    sized(shop, replicas=pods).report_ready()
    shop.add(workloads.scaled_object(shop.name, "web", minReplicaCount=3, maxReplicaCount=9, **idle))
    fleet.apply(nights(shop, windows=[BY_DAY[0] | {"schedule": "* * * * *", "autoscalerMax": 20}]))
    fleet.now = MONDAY
    hours_pass(fleet, 3)
    assert savings(fleet)["total"]["added"]["replicaHours"] == added


def test_next_months_prices_do_not_reach_back(fleet, shop, asleep):
    fleet.apply(cluster("dev", {"context": "front"}, prices={"cpuHour": 1, "gibHour": 0}))
    fleet.minute(28 * 24 * 60 - 30)
    fleet.apply(cluster("dev", {"context": "front"}, prices={"currency": "EUR", "cpuHour": 100}))
    hours_pass(fleet, 1)
    assert (savings(fleet)["currency"], savings(fleet)["total"]["freed"]["cost"]) == ("USD", 2 * 1.5)


def test_days_inside_an_outage_of_kubetide_are_not_observed_while_it_lasts_and_afterwards(fleet, asleep):
    fleet.now += timedelta(days=10)
    for _ in range(2):
        assert fleet.request("GET", "/v1/savings?since=2047-03-06&until=2047-03-12")["unobservedHours"] == 144
        fleet.minute()


def test_an_override_is_told_apart(fleet, shop, asleep):
    until = (fleet.now + timedelta(hours=3)).isoformat()
    fleet.request("POST", "/v1/clusters/dev/overrides", {"replicas": "baseline", "until": until})
    fleet.minute(0)
    asleep.report_ready()
    hours_pass(fleet, 3)
    total = savings(fleet)["total"]
    assert (total["freed"]["replicaHours"], total["keptAwake"]["replicaHours"]) == (0, 12)


def test_an_outage_counts_for_an_hour_and_the_rest_is_told(fleet, front, asleep):
    front.hook = lambda request: failure(401)
    for _ in range(5):
        fleet.minute(12 * 60)
    assert fleet.request("GET", "/v1/savings?month=2047-03")["unobservedHours"] == 59
    front.hook = lambda request: None
    hours_pass(fleet, 1)
    report = fleet.request("GET", "/v1/savings?month=2047-03")
    assert (report["total"]["freed"]["replicaHours"], report["unobservedHours"]) == (4, 60)
    assert "dev for 60.0 h" in report["findings"][0]["message"]
    assert fleet.request("GET", "/v1/savings?since=2047-03-05&until=2047-03-06")["unobservedHours"] == 24


def test_targets_that_cannot_be_read_are_bridged_for_an_hour_and_then_told(fleet, front, asleep):
    def refuse(request):
        return failure(403) if "/deployments" in request.path else None

    for hook, minutes in ((refuse, 20), (lambda request: None, 10), (refuse, 60), (refuse, 30)):
        front.hook = hook
        fleet.minute(minutes)
    report = fleet.request("GET", "/v1/savings?month=2047-03")
    assert (report["total"]["freed"]["replicaHours"], report["unobservedHours"]) == (2, 1.5)


@pytest.mark.parametrize("deleted", [["schedule nights"], ["schedule nights", "cluster dev"]])
def test_what_is_deleted_keeps_its_savings_and_is_not_missed(fleet, asleep, deleted):
    hours_pass(fleet, 1)
    for each in deleted:
        fleet.run("delete", *each.split())
        fleet.minute(0)
    fleet.minute(5 * 24 * 60)
    report = fleet.request("GET", "/v1/savings?month=2047-03&by=schedule")
    assert [(each["key"], each["freed"]["replicaHours"]) for each in report["items"]] == [("nights", 4)]
    assert report["unobservedHours"] == 0


def test_a_cluster_under_two_names_counts_once(fleet, shop, asleep):
    fleet.apply(cluster("twin", {"context": "front"}), nights(shop, clusters=["dev", "twin"]))
    fleet.minute(0)
    hours_pass(fleet, 2)
    assert freed(fleet) == 8


def test_a_day_keeps_its_prices_and_gets_those_that_it_lacked(fleet, asleep):
    def cost_once(**prices):
        fleet.apply(cluster("dev", {"context": "front"}, prices=prices))
        report = savings(fleet)
        return report["currency"], report["total"]["freed"]["cost"], [each["code"] for each in report["findings"]]

    hours_pass(fleet, 1)
    assert cost_once(currency="EUR", cpuHour=1) == ("EUR", 2, ["no_price"])
    fleet.minute()
    assert cost_once(currency="EUR", cpuHour=9, gibHour=0) == ("EUR", pytest.approx(2, abs=0.04), [])
    cost_once(currency="CHF")
    fleet.minute(24 * 60)
    said = fleet.run("savings", "--month", "2047-03", code=1).err
    assert ("dev in CHF, dev in EUR" in said, "--currency CHF" in said) == (True, True)
    assert savings(fleet, "--currency", "CHF")["total"]["freed"]["replicaHours"] == 4


@pytest.mark.parametrize("change", [{"body": "{"}, {"body": '{"zlib": "AAAA"}'}, {"format": 2}])
def test_a_page_that_cannot_be_read_is_named_and_stops_no_scaling(fleet, asleep, change):
    fleet.store.commit([put(replace(fleet.store.get("ledger/2047-03-04", "dev"), **change), ANY_VERSION)])
    assert "dev on 2047-03-04" in savings(fleet)["findings"][0]["message"]
    asleep.edit(replicas=1)
    hours_pass(fleet, 2)
    assert (asleep.replicas, freed(fleet)) == (0, 0 if "format" in change else 4)


@pytest.mark.parametrize(
    ("flags", "flag"),
    [
        ("--month 2047-13", "--month"),
        ("--month March", "--month"),
        ("--month 2047-03 --since 2047-03-01", "--month"),
        ("--since 2047-02-30", "--since"),
        ("--since yesterday", "--since"),
        ("--since 2047-03-05 --until 2047-03-05", "--until"),
        ("--since 2020-01-01 --until 2047-01-01", "--since"),
        ("--by team", "--by"),
        ("--by label:", "--by"),
        ("--currency euro", "--currency"),
    ],
)
def test_a_bad_flag_is_named(cli, flags, flag):
    ran = cli("savings", *flags.split())
    assert (ran.code, f"Invalid value for {flag}" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("prices", "field"),
    [
        ({"cpuHour": -1}, "cpuHour"),
        ({"gibHour": "0.1"}, "gibHour"),
        ({"gpuHour": True}, "gpuHour"),
        ({"gpuHour": 1e300}, "gpuHour"),
        ({"currency": "€"}, "currency"),
        ({"instances": {"m6i.large": "cheap"}}, "instances[m6i.large]"),
    ],
)
def test_a_bad_price_is_named(cli, prices, field):
    ran = cli("validate", "-", stdin=json.dumps(cluster("dev", prices=prices)))
    assert (ran.code, f"spec.prices.{field}: " in ran.out) == (1, True)


def test_a_period_that_takes_too_long_is_refused(fleet):
    status, reply = call(fleet._routes, "GET", "/v1/savings", seconds=0)
    assert (status, "ask for a shorter period" in reply["error"]["message"]) == (413, True)


def test_the_manuals_example_prints_what_it_shows(shop):
    sized(shop, replicas=3)
    example = (ROOT / "examples/schedules/office-hours.yaml").read_text().replace("shop", shop.name)
    ran = shop.cli("estimate", "-f", "-", "--from", "2027-03-01", "--kubeconfig", shop.plane.kubeconfig, stdin=example)
    shown = FENCED.findall((ROOT / "docs/savings.md").read_text())[1][2]
    assert (ran.out + ran.err).replace(shop.name, "shop").split() == shown.split()


def test_an_estimate_only_reads_and_is_the_same_while_asleep(shop, front):
    sized(shop)
    by_day = schedule(targets=[shop.target()], windows=BY_DAY, otherwise=0)
    awake = estimate(shop, by_day, kubeconfig=front.kubeconfig).json
    assert (awake["total"]["freed"]["cpuHours"], front.count() - front.count("GET")) == (7 * 12 * 2, 0)
    shop.tick(shop.always(0, "other"))
    assert estimate(shop, by_day).json["total"] == awake["total"]


@pytest.mark.parametrize(
    ("scaler", "spec", "expected"),
    [
        (None, {"otherwise": "25%"}, (3, 0)),
        (None, {"otherwise": 6}, (0, 2)),
        ({"hpa": (2, 9)}, {"otherwise": 0}, (2, 0)),
        ({"hpa": (3, 9)}, {"otherwise": 1}, (2, 0)),
        ({"hpa": (2, 9)}, {"windows": [{"schedule": "* * * * *", "atLeast": 1, "autoscalerMax": 20}]}, (0, 0)),
        ({"minReplicaCount": 3, "idleReplicaCount": 0}, {"otherwise": 4}, (0, 4)),
        ({"hpa": (2, 9)}, {"otherwise": 3}, (0, 1)),
        ({"minReplicaCount": 3}, {"otherwise": 0}, (3, 0)),
        ({"minReplicaCount": 3, "idleReplicaCount": 0}, {"otherwise": 0}, (0, 0)),
        (None, {"otherwise": 0, "suspend": True}, (0, 0)),
    ],
)
def test_pods_freed_and_added(shop, custom_kinds, scaler, spec, expected):
    sized(shop)
    shop.add(workloads.cron_job(shop.name, "report"))
    if scaler:
        shop.hpa(*scaler["hpa"]) if "hpa" in scaler else shop.add(workloads.scaled_object(shop.name, "web", **scaler))
    total = estimate(shop, schedule(targets=[shop.target(), shop.target("CronJob")], **spec)).json["total"]
    assert tuple(total[each]["replicaHours"] / 168 for each in ("freed", "added")) == expected


def test_an_operators_kind_has_its_size_elsewhere(shop, custom_kinds):
    spec = {"replicas": 2, "shards": 3, "resources": {"requests": REQUESTS}}
    shop.add(workloads.manifest("monitoring.coreos.com/v1", "Prometheus", shop.name, "main", spec))
    target = shop.target("Prometheus", apiVersion="monitoring.coreos.com/v1")
    assert estimate(shop, schedule(targets=[target], otherwise=0)).json["total"]["freed"]["cpuHours"] == 3 * 168


def test_each_revision_has_its_own_size_and_a_machine_that_is_started_by_hand_saves_nothing(shop, custom_kinds):
    shop.add(service := operators.operated("Service", shop.name, "k"))
    for number, cpu, least in ((1, "8", "1"), (2, "100m", "9")):
        spec = {"containers": [{"image": "i", "resources": {"requests": {"cpu": cpu}}}]}
        shop.add(operators.revision(shop.name, "k", number, min_scale=least) | {"spec": spec})
    operators.report(shop.plane, service, traffic=[{"revisionName": f"k-0000{number}"} for number in (1, 2)])
    for strategy in ("Always", "Manual"):
        shop.add(operators.operated("VirtualMachine", shop.name, strategy.lower(), {"runStrategy": strategy}))
    kinds = {"Service": "serving.knative.dev/v1", "VirtualMachine": "kubevirt.io/v1"}
    targets = [shop.target(kind, apiVersion=version) for kind, version in kinds.items()]
    hours = estimate(shop, schedule(targets=targets, otherwise=0)).json["total"]["freed"]
    assert (hours["replicaHours"] / 168, hours["cpuHours"] / 168) == pytest.approx((11, 8.9))


def test_an_estimate_counts_a_cluster_with_two_names_once_and_needs_the_currency(shop):
    sized(shop)
    files = [nights(shop, clusters=["dev", "twin"]), *(cluster(name, {"context": "test"}) for name in ("dev", "twin"))]
    assert estimate(shop, *files).json["total"]["freed"]["replicaHours"] == 4 * 168
    assert "no cluster here has that currency" in estimate(shop, *files, flags=["--currency=EUR"], code=1).err


def test_two_names_of_a_cluster_each_count_their_own_targets_while_those_sleep(fleet, shop):
    shops = {"a": shop, "b": Shop(shop.plane, None)}
    files = [cluster(name, {"context": "test"}) for name in shops]
    files += [nights(each, name, clusters=[name]) for name, each in shops.items()]
    things = list(map(sized, shops.values()))
    fleet.apply(*files)
    fleet.minute()
    assert [each.replicas for each in things] == [0, 0]
    assert [each["freed"]["replicaHours"] for each in estimate(shop, *files).json["items"]] == [4 * 168] * 2


def test_an_estimate_says_what_it_leaves_out(shop):
    sized(shop)
    shop.deployment("paused", annotations={"kubetide.dev/pause-until": "2047-03-05T00:00Z"})
    kept = schedule(targets=[shop.target(name="web")], windows=[BY_DAY[0] | {"desiredReplicas": 0}], otherwise="keep")
    others = [schedule(name, targets=[shop.target(name=name)], otherwise=0) for name in ("paused", "typo")]
    ran = estimate(shop, kept, *others, code=1)
    assert ran.json["total"]["freed"]["replicaHours"] == 3 * 6 * 24
    assert all(each in ran.err for each in ("keep saves no baseline", "paused until", "typo: not found"))
