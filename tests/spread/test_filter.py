from hypothesis import given
from hypothesis import strategies as st

from kubetide.model.parsing import parse
from kubetide.model.taint import Taint
from kubetide.spread.clusters import SpreadCluster
from kubetide.spread.matching import ClusterIndex, TolerationIndex
from kubetide.spread.placement import ClusterToleration, StaticWeight
from tests.support.spread import DYNAMIC, by, cluster, plan, request, static


def test_each_cluster_left_out_keeps_its_reason():
    fine = {"region": "r", "labels": {"env": "prod", "stage": "a"}}
    clusters = [
        cluster("kept", **fine, taints=[{"key": "k", "effect": "PreferNoSchedule"}]),
        cluster("holder", 0, **fine, taints=[{"key": "k", "effect": "NoSchedule"}]),
        cluster("third", 1, **fine),
        cluster("banned", **fine),
        cluster("dev", region="r"),
        cluster("cordoned", **fine, taints=[{"key": "k", "effect": "NoSchedule"}]),
        cluster("drained", **fine, taints=[{"key": "k", "value": "v", "effect": "NoExecute"}]),
        cluster("nowhere", labels=fine["labels"], region=""),
        cluster("stageless", region="r", labels={"env": "prod"}),
        cluster("full", 0, **fine),
    ]
    affinity = {"clusterAffinity": {"exclude": ["banned"], "labelSelector": {"matchLabels": {"env": "prod"}}}}
    constraints = by("region"), by("stage"), by("cluster", 1, 2)
    current = {"holder": 1, "drained": 1, "cordoned": 0}
    result = plan(request(clusters, 3, *constraints, scheduling=DYNAMIC, placement=affinity, current=current))
    assert result.assigned == {"holder": 1, "kept": 2}
    assert result.excluded == {
        "third": "would exceed 2 clusters (maxGroups)",
        "banned": "is in clusterAffinity.exclude",
        "dev": "does not match clusterAffinity.labelSelector",
        "cordoned": "has the taint k:NoSchedule, which is not tolerated",
        "drained": "has the taint k=v:NoExecute, which is not tolerated",
        "nowhere": "has no region to spread by",
        "stageless": 'has no label "stage" to spread by',
        "full": "has no room",
    }


def test_weights_drop_the_unweighted_only_if_an_eligible_cluster_has_one():
    body = request([cluster("a"), cluster("b")], 2, scheduling=static(a=1))
    assert plan(body).excluded == {"b": "matches no rule of staticWeightList"}
    body["placement"]["clusterAffinity"] = {"exclude": ["a"]}
    assert plan(body).assigned == {"b": 2}


words = st.sampled_from("xyz")
some_words = st.lists(words, max_size=3)


def requirements(keys):
    with_values = {"operator": st.sampled_from(["In", "NotIn"]), "values": st.lists(words, min_size=1, max_size=3)}
    without = {"operator": st.sampled_from(["Exists", "DoesNotExist"])}
    either = (st.fixed_dictionaries({"key": keys, **rest}) for rest in (with_values, without))
    return st.lists(st.one_of(*either), max_size=2)


labels = st.dictionaries(words, words, max_size=2)
traits = st.fixed_dictionaries({"labels": labels, "zones": some_words, "region": st.none() | words})
affinities = st.fixed_dictionaries(
    {},
    optional={
        "clusterNames": st.lists(st.sampled_from("0123")),
        "exclude": st.lists(st.sampled_from("0123"), max_size=1),
        "labelSelector": st.fixed_dictionaries(
            {}, optional={"matchLabels": labels, "matchExpressions": requirements(words)}
        ),
        "fieldSelector": st.fixed_dictionaries({"matchExpressions": requirements(st.sampled_from(["zone", "region"]))}),
    },
)


def matches(affinity, each):
    def meets(requirement):
        if requirement.key == "region":
            return requirement.matches({"region": each.region} if each.region else {})
        verdicts = [requirement.matches({"zone": zone}) for zone in each.zones]
        return all(verdicts) if verdicts else requirement.matches({})

    return (
        each.name not in (affinity.exclude or ())
        and each.name in (affinity.cluster_names or [each.name])
        and (not affinity.label_selector or affinity.label_selector.matches(each.labels))
        and (not affinity.field_selector or all(map(meets, affinity.field_selector.match_expressions)))
    )


@given(st.lists(traits, max_size=14), st.lists(st.tuples(affinities, st.integers(1, 4)), min_size=1, max_size=4))
def test_the_index_agrees_with_matching_one_by_one(all_traits, weighted):
    clusters = [parse(SpreadCluster, {"name": str(n), **each}) for n, each in enumerate(all_traits)]
    rules = [parse(StaticWeight, {"targetCluster": affinity, "weight": weight}) for affinity, weight in weighted]
    index = ClusterIndex(clusters)
    for n, each in enumerate(clusters):
        matching = [rule.weight for rule in rules if matches(rule.target_cluster, each)]
        assert index.weights(rules).get(n) == max(matching, default=None)
        assert (n not in index.mismatches(rules[0].target_cluster)) == matches(rules[0].target_cluster, each)


effects = st.sampled_from(["NoSchedule", "NoExecute"])
maybe_word = st.sampled_from(["", "x", "y"])
operators = st.sampled_from(["", "Equal", "Exists"])
tolerations = st.builds(
    ClusterToleration, key=maybe_word, operator=operators, value=maybe_word, effect=st.just("") | effects
)


@given(st.lists(tolerations, max_size=3), st.builds(Taint, key=words, value=maybe_word, effect=effects))
def test_the_toleration_index_agrees_with_each_toleration(given_tolerations, taint):
    expected = any(each.tolerates(taint) for each in given_tolerations)
    assert TolerationIndex(given_tolerations).tolerates(taint) == expected
