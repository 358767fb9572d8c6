"""clusterAffinities: ordered groups, of which the first that can be met is used."""

from contextlib import suppress

import pytest
from hypothesis import given

from kubetide.model.errors import InvalidError
from tests.support.spread import DYNAMIC, by, cluster, plan, random_request, randoms, request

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
