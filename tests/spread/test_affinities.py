"""clusterAffinities: ordered groups, of which the first that can be met is used."""

from contextlib import suppress

import pytest
from hypothesis import given, settings

from kubetide.model.errors import InvalidError
from tests.support.spread import AGGREGATED, DYNAMIC, by, cluster, plan, random_request, randoms, request

CLUSTERS = [cluster("a", 2, region="eu"), cluster("b", 5, region="eu"), cluster("c", 5, region="us")]


def groups(*names):
    return {"clusterAffinities": [{"affinityName": each, "clusterNames": list(each)} for each in names]}


@pytest.mark.parametrize(("replicas", "used"), [(2, "a"), (3, "ab"), (8, "bc")])
def test_the_first_group_with_room_is_used(replicas, used):
    made = plan(request(CLUSTERS, replicas, scheduling=DYNAMIC, placement=groups("a", "ab", "bc")))
    assert (made.affinity_name, made.selected and set(made.selected)) == (used, set(used))


def test_best_effort_comes_after_every_group_that_can_be_met():
    def used(*names):
        return plan(request(CLUSTERS, 2, by("region", 2), placement=groups(*names), bestEffort=True)).affinity_name

    assert (used("ab", "bc"), used("ab", "c")) == ("bc", "ab")


@pytest.mark.parametrize(
    ("placement", "words"),
    [
        (groups("a", "b"), 'none of clusterAffinities can be met. "a": .*"b": '),
        (groups("a", "a"), 'two of clusterAffinities are named "a"'),
        (groups("a") | {"clusterAffinity": {"exclude": ["b"]}}, "not both"),
    ],
)
def test_refusals(placement, words):
    with pytest.raises(InvalidError, match=words):
        plan(request(CLUSTERS, 9, scheduling=DYNAMIC, placement=placement))


@given(randoms)
def test_it_is_the_plan_of_the_first_group_that_has_one(random):
    body, expected, got = random_request(random, 6), None, None
    affinities = [{"clusterNames": [f"c{each}" for each in random.sample(range(6), size)]} for size in (2, 4, 6)]
    for affinity in reversed(affinities):
        with suppress(InvalidError):
            expected = plan(body | {"placement": body["placement"] | {"clusterAffinity": affinity}}).assigned
    terms = [each | {"affinityName": str(index)} for index, each in enumerate(affinities)]
    with suppress(InvalidError):
        got = plan(body | {"placement": body["placement"] | {"clusterAffinities": terms}}).assigned
    assert got == expected


def overflowing(first, *others):
    (term,), spare = groups(first)["clusterAffinities"], groups(*others)["clusterAffinities"]
    return {"clusterAffinities": [term | {"overflowAffinities": spare}]}


@pytest.mark.parametrize("scheduling", [DYNAMIC, AGGREGATED])
@pytest.mark.parametrize(
    ("replicas", "current", "assigned"),
    [
        (2, {}, {"a": 2}),
        (4, {}, {"a": 2, "c": 2}),
        (9, {}, {"a": 2, "c": 5, "b": 2}),
        (3, {"a": 2, "c": 5, "b": 2}, {"a": 2, "c": 1}),
        (3, {"b": 1}, {"a": 2, "b": 1}),
    ],
)
def test_overflow_groups_fill_in_order_and_empty_in_reverse(scheduling, replicas, current, assigned):
    body = request(CLUSTERS, replicas, scheduling=scheduling, placement=overflowing("a", "c", "abc"), current=current)
    assert plan(body).assigned == assigned


def test_overflow_meets_the_constraints_and_needs_room():
    def assigned(replicas, constraint, scheduling=DYNAMIC):
        body = request(CLUSTERS, replicas, constraint, scheduling=scheduling, placement=overflowing("a", "bc"))
        return plan(body).assigned

    assert assigned(2, by("region", 2)) == {"a": 1, "c": 1}
    assert assigned(2, by("cluster", 1, 1)) == {"a": 2}
    assert assigned(3, by("cluster", 1, 1)) == {"b": 3}
    with pytest.raises(InvalidError, match="overflowAffinities needs a strategy that respects room"):
        assigned(2, by("cluster"), scheduling={})


@settings(max_examples=60)
@given(randoms)
def test_a_group_grows_only_when_those_before_it_are_full(random):
    spare = {name: random.randint(0, 4) for name in "abcdef"}
    current = {name: random.choice([0, 0, 1, 3]) for name in spare}
    room = {name: spare[name] + current[name] for name in spare}
    replicas, tiers = random.randint(0, sum(room.values())), ("ab", "cd", "ef")
    clusters, scheduling = [cluster(*each) for each in spare.items()], random.choice([DYNAMIC, AGGREGATED])
    got = plan(request(clusters, replicas, scheduling=scheduling, placement=overflowing(*tiers), current=current))
    shares = dict.fromkeys(spare, 0) | got.assigned
    least, most = (current, room) if replicas >= sum(current.values()) else (dict.fromkeys(spare, 0), current)
    assert sum(shares.values()) == replicas
    assert all(least[name] <= shares[name] <= most[name] for name in spare)
    for index, tier in enumerate(tiers):
        if any(shares[name] > least[name] for name in tier):
            assert all(shares[name] == most[name] for name in "".join(tiers[:index]))
