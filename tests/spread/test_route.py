import json
import subprocess
import sys

import pytest

from kubetide.api.resolver import Resolver
from kubetide.api.spread import spread_router
from testbed.lambdas import ROOT, LambdaContext, call, load_handler
from tests.support.spread import by, cluster, request, static

handler = load_handler("select_spread")
ONE = [cluster("a")]


def manifest(name, api_version="kubetide.dev/v1", **spec):
    return {"apiVersion": api_version, "kind": "Cluster", "metadata": {"name": name}, "spec": spec}


def select(body, through=handler):
    return call(through, "POST", "/v1/spread/select", body)


@pytest.mark.parametrize(
    ("case", "status", "answer"),
    [
        ("no_constraint", 200, {"dublin-1": 4, "dublin-2": 3, "frankfurt": 2}),
        ("one_cluster", 200, {"dublin-1": 9}),
        ("region_and_zone", 200, {"dublin-1": 6, "frankfurt": 3}),
        ("cannot_be_met", 422, "too_few_groups"),
    ],
)
def test_sample_events(case, status, answer):
    reply = handler(json.loads((ROOT / "events" / f"select_spread_{case}.json").read_text()), LambdaContext())
    body = json.loads(reply["body"])
    assert (reply["statusCode"], body.get("assigned") or body["error"]["code"]) == (status, answer)


def test_a_request_with_clusters_loads_no_aws_client():
    script = (
        "import json, sys; from testbed.lambdas import *;"
        "event = json.load(open('events/select_spread_one_cluster.json'));"
        "print(load_handler('select_spread')(event, None)['statusCode'], {'boto3', 'urllib3'} & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)
    assert ran.stdout == "200 set()\n"


def test_manifests_stand_in_for_clusters():
    karmada = manifest("k", "cluster.karmada.io/v1alpha1", zone="z2", syncMode="Push") | {"status": {"conditions": []}}
    ours = manifest("o", connection={"inCluster": True}, zones=["z1"], score=1)
    status, reply = select(request([karmada, ours, cluster("p", zones=["z3"])], 1, by("zone", 3)))
    assert (status, reply["selected"]) == (200, ["o", "k", "p"])


def test_registered_clusters_are_used_only_when_none_are_given():
    registered = Resolver(spread_router(lambda: [manifest("registered", connection={"context": "c"})]))
    assert select({"placement": {}, "replicas": 2}, registered)[1]["assigned"] == {"registered": 2}
    assert select(request([], 2), registered)[1]["error"]["code"] == "too_few_groups"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (request(ONE, 1, by("cluster", 3, 2)), "spreadConstraints[0]: maxGroups 2 is below minGroups 3"),
        (request(ONE, 1, by("cluster", -1)), "spreadConstraints[0].minGroups: must be at least 0"),
        (request(ONE, 1, by("cluster"), {"minGroups": 1}), "[0] and [1] both count clusters"),
        (request(ONE, 1, by("stage"), by("stage")), 'both count "stage" label values'),
        (request(ONE, 1, by("zone") | by("stage")), "spreadByField or spreadByLabel, not both"),
        (request(ONE, 1, {"spreadByField": "regions"}), 'did you mean "region"'),
        (request(ONE, 1, scheduling=static(a=0)), "weight: must be at least 1"),
        (request(ONE, 1, placement={"workloadAffinity": {}}), "placement.workloadAffinity: is not supported"),
        (request([*ONE, manifest("a")], 1), 'two clusters are named "a"'),
        (request([manifest("a", region=5)], 1), "clusters[0].spec.region: must be text"),
        (request([manifest("a", availableReplica=5)], 1), 'did you mean "availableReplicas"'),
        (request([manifest("a", "cluster.x-k8s.io/v1beta1")], 1), "clusters[0].apiVersion: must be kubetide.dev/v1"),
        (request([cluster("\ud800")], 1), "clusters[0].name"),
        (request([7], 1), "clusters[0]: must be a mapping"),
        (request(ONE, 2**31), "replicas: must be at most 2147483647"),
        (request(ONE, 1, current={"a": -1}), "current.a: must be at least 0"),
        (request([cluster(f"c{n}") for n in range(5001)], 1), "the limit is 5000"),
        (request(ONE, 1, *[by(f"l{n}") for n in range(101)]), "the limit is 100"),
        (request([cluster("a", zones=list(map(str, range(100_001))))], 1, by("zone")), "more than 100,000 groups"),
    ],
)
def test_a_wrong_request_is_refused_by_name(body, words):
    status, reply = select(body)
    assert status == 422
    assert words in reply["error"]["message"]


def test_odd_text_is_only_text():
    odd = "\ud800\x1b[2J"
    body = request([cluster("a", region=odd, labels={odd: odd})], 1, by("region"), scheduling={}, key=odd)
    assert select(body)[1]["assigned"] == {"a": 1}


def test_a_list_of_mistakes_costs_one_complaint():
    status, reply = select(request(ONE, 1, placement={"clusterTolerations": [{}] * 100_000}))
    assert (status, len(reply["error"]["findings"])) == (422, 1)
