"""Which nodes and databases count as removed."""

import pytest


def removed_an_hour(site):
    """In the second hour after 20:00, when all has settled."""

    def total():
        return site.stack.request("GET", "/v1/savings?month=2047-03")["total"]["removed"]

    site.minute(60)
    before = total()
    site.minute(60)
    return {name: round(value - before[name], 3) for name, value in total().items()}


def evening(site, *targets, **spec):
    site.apply(site.schedule("night", *targets, **spec))
    site.at("19:59")
    for _ in range(4):
        site.minute()


@pytest.mark.parametrize(("spec", "hours"), [({}, 6), ({"otherwise": 2}, 0)])
def test_only_a_group_that_kubetide_takes_to_0_counts(account, spec, hours):
    group = account.make("scaling_group", "own", (0, 6, 9))
    evening(account, {"kind": "AutoScalingGroup", "name": "own"}, **spec)
    if not hours:
        group.resize(2, 2, 9)  # as cluster-autoscaler would
        account.aws.settle()
    assert removed_an_hour(account)["nodeHours"] == hours


def test_each_member_of_a_cluster_counts(account):
    account.make("db_cluster", "aurora", members=2)
    evening(account, {"kind": "DBCluster", "name": "aurora"})
    assert removed_an_hour(account) == {"nodeHours": 0, "databaseHours": 2, "cost": 0}


def test_a_pools_nodes_count_unless_karpenter_was_removing_them_and_are_priced_by_their_size(site):
    pool = site.make("node_pool", "spot", nodes=3)
    site.plane.delete(f"/apis/karpenter.sh/v1/nodeclaims/{pool.claims[0]['metadata']['name']}")
    evening(site, {"kind": "NodePool"})
    pool.finish()
    cost = round(2 * (1000 * 0.031611 + 4096 * 0.004237), 3)
    assert removed_an_hour(site) == {"nodeHours": 2, "databaseHours": 0, "cost": pytest.approx(cost, abs=0.002)}
