"""`kubetide spread` on Karmada's own manifests."""

import pytest
import yaml

SELECTORS = [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}]
BOTH = {"north": 3, "south": 3}


def policy(name="api", kind="PropagationPolicy", namespace=None, **spec):
    metadata = {"name": name, "namespace": namespace}
    spec = {"resourceSelectors": SELECTORS, **spec}
    return {"apiVersion": "policy.karmada.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}


def member(name, metadata=(), **spec):
    metadata = {"name": name, **dict(metadata)}
    return {"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": metadata, "spec": spec}


def only(name):
    return {"clusterAffinity": {"clusterNames": [name]}}


@pytest.fixture
def spread(cli):
    def run(*policies, flags=(), south=None):
        text = yaml.safe_dump_all([*policies, member("north"), south or member("south")], sort_keys=False)
        return cli("spread", "-f", "-", "--replicas", 3, "-o", "json", *flags, stdin=text)

    return run


@pytest.mark.parametrize("kind", ["PropagationPolicy", "ClusterPropagationPolicy"])
@pytest.mark.parametrize(
    "spec",
    [
        {},
        {"placement": None},
        {"placement": {"workloadAffinity": None, "clusterAffinities": []}},
        {"priority": 5, "propagateDeps": True, "failover": {"cluster": {}}, "conflictResolution": "Overwrite"},
    ],
)
def test_without_a_placement_every_cluster_runs_the_whole_count(spread, kind, spec):
    ran = spread(policy(kind=kind, **spec))
    assert (ran.json["assigned"], ran.err) == (BOTH, "")


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (policy(placment=only("north")), 'spec.placment: a Karmada policy has no such field; did you mean "placement"'),
        (policy(placement=None, **only("north")), "spec.clusterAffinity: belongs under spec.placement"),
        (policy() | {"placement": only("north")}, "placement: belongs under spec;"),
        (policy() | {"spec": None}, "spec: must be a mapping"),
        (policy(placement={"workloadAffinity": {"affinity": {"groupByLabelKey": "app"}}}), "is not supported"),
        (policy(placement={"clusterTolerations": [{"key": "load", "operator": "Lt"}]}), "must be Equal or Exists"),
        (policy(placement={"clusterTolerations": [{"key": None}]}), "clusterTolerations[0]: is empty"),
    ],
)
def test_what_would_give_a_wrong_answer_is_refused(spread, written, words):
    ran = spread(written)
    assert (ran.code, ran.out, words in ran.err) == (1, "", True), ran.err
    assert "unknown field" not in ran.err


def test_a_field_beside_the_placement_is_ignored_with_a_warning(spread):
    ran = spread(policy(placement={}, replicaScheduling={}))
    assert ran.json["assigned"] == BOTH
    assert ran.err.startswith("warning: <stdin>:12: spec.replicaScheduling: belongs under spec.placement")


@pytest.mark.parametrize(
    ("toleration", "value", "is_tolerated", "codes"),
    [
        ({"effect": "NoSchedule"}, "", True, ["toleration_without_key"]),
        ({"effect": "NoSchedule"}, "on", False, ["toleration_without_key"]),
        ({"effect": "NoExecute"}, "", False, ["toleration_without_key"]),
        ({"operator": "Equal", "value": "on"}, "on", True, ["toleration_without_key"]),
        ({"key": "repair", "operator": "Exists", "value": "other"}, "on", True, ["no_effect"]),
        ({"operator": "Exists"}, "on", True, []),
    ],
)
def test_tolerations_match_as_in_karmada(spread, toleration, value, is_tolerated, codes):
    south = member("south", taints=[{"key": "repair", "value": value, "effect": "NoSchedule"}])
    ran = spread(policy(placement={"clusterTolerations": [toleration]}), south=south)
    assert ran.json["assigned"] == (BOTH if is_tolerated else {"north": 3})
    assert [each["code"] for each in ran.json["findings"]] == codes


def test_a_later_group_is_used_only_if_the_first_cannot_be(spread):
    groups = [{"affinityName": name, "clusterNames": [name]} for name in ("south", "north")]
    written = policy(placement={"clusterAffinities": groups})
    assert spread(written).json["assigned"] == {"south": 3}
    ran = spread(written, south=member("south", {"deletionTimestamp": "2027-03-01T08:00:00Z"}, syncMode="Push"))
    assert (ran.json["assigned"], ran.json["excluded"]) == ({"north": 3}, {"south": "is being deleted"})


SEVERAL = (
    policy("api", namespace="shop", placement=only("north")),
    policy("api", kind="ClusterPropagationPolicy", placement=only("south")),
    policy("config"),
    policy("unusable", placement={"workloadAffinity": {}}),
)


@pytest.mark.parametrize(
    ("name", "assigned"),
    [
        ("config", BOTH),
        ("default/config", BOTH),
        ("shop/api", {"north": 3}),
        ("ClusterPropagationPolicy/api", {"south": 3}),
    ],
)
def test_a_flag_picks_one_policy_and_the_others_are_not_read(spread, name, assigned):
    assert spread(*SEVERAL, flags=("--policy", name)).json["assigned"] == assigned


@pytest.mark.parametrize(
    ("policies", "name", "words"),
    [
        (SEVERAL, None, 'with --policy: "shop/api", "ClusterPropagationPolicy/api", "config", "unusable"\n'),
        (SEVERAL, "api", 'with --policy: "shop/api", "ClusterPropagationPolicy/api"\n'),
        (SEVERAL, "confg", 'no policy named "confg"; did you mean "config"?'),
        ([policy()], "", 'no policy named ""; they hold "api"'),
        ([only("north")], "api", "leave out --policy"),
        ([policy(), policy()], "api", "give only one"),
    ],
)
def test_without_one_policy_it_says_how_to_pick(spread, policies, name, words):
    ran = spread(*policies, flags=() if name is None else ("--policy", name))
    assert (ran.code, words in ran.err) == (1, True), ran.err
