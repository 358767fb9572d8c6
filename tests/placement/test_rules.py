"""The move rule by itself, and what a schedule with a placement has to be like."""

import json
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubetide.model.errors import InvalidError
from kubetide.model.parsing import parse
from kubetide.placement.carry import carried_into
from kubetide.placement.division import Divider
from kubetide.placement.move import advance
from kubetide.placement.shares import Shares
from kubetide.placement.situation import Contact, Members, Observation, Situation
from kubetide.spread.clusters import SpreadCluster
from kubetide.spread.placement import Placement
from testbed.moves.simulation import simulate
from tests.support.manifests import ALWAYS, DIVIDED, TWO_REGIONS, placed, schedule, utc
from tests.support.spread import plan, random_request, randoms

NOW, MINUTE = utc("2027-03-01T12:00"), timedelta(minutes=1)


def settled(**shares):
    return Shares(decided_for="before", total=sum(shares.values()), shares=shares, counts=shares, epoch=1)


def situation(shares, total, *, drained=(), age=0, placement=DIVIDED, room=None, **seen):
    """Each cluster is given as its ready replicas, or as the fields of its observation."""
    taints = [{"key": "x", "effect": "NoExecute"}]
    clusters = [{"name": name, "taints": taints * (name in drained), "availableReplicas": room} for name in seen]

    def observation(name, given):
        count = shares.counts.get(name, 0)
        row = Observation("done", shares.epoch, count, running=count, pods=count, ready=count, is_evidence=True)
        return row._replace(**given if isinstance(given, dict) else {"ready": given})

    return Situation(
        name="checkout",
        now=NOW,
        total=total,
        placement=parse(Placement, placement),
        decided_for=f"{total} {drained}",
        members=Members([parse(SpreadCluster, each) for each in clusters]),
        observations={name: observation(name, given) for name, given in seen.items()},
        contacts={name: Contact(NOW - age * MINUTE) for name in seen},
        errors={},
        ready_timeout=15 * MINUTE,
    )


def test_the_simulation_keeps_the_bound_and_settles():
    counts = simulate(seed=1, steps=4000)
    assert counts["lowerings, each checked against the bound"] > 20
    assert counts["ticks that lost a race"]


@pytest.mark.parametrize(
    ("receiver", "age", "donor"),
    [
        ({}, 0, 0),
        ({}, 1, 0),
        ({}, 2, 3),
        ({}, -5, 3),
        ({"ready": 5}, 0, 3),
        ({"epoch": 1}, 0, 3),
        ({"is_evidence": False}, 0, 3),
        ({"unready_kept": 1}, 0, 3),
    ],
)
def test_a_donor_is_lowered_only_on_fresh_evidence_from_after_the_raise(receiver, age, donor):
    raised = advance(before := settled(a=3, b=3), situation(before, 6, drained="a", a=3, b={"ready": 6, "running": 6}))
    assert (raised.counts, raised.lower_until) == ({"a": 3, "b": 6}, None)
    after = advance(raised, situation(raised, 6, drained="a", age=age, a=3, b=receiver))
    assert after.counts == {"a": donor, "b": 6}
    assert after.lower_until == (None if donor else NOW + (2 - age) * MINUTE)


counts = st.integers(0, 12)


@given(
    st.lists(st.tuples(counts, counts, st.integers(0, 2)), min_size=2, max_size=4), st.integers(0, 30), st.booleans()
)
def test_whatever_is_ready_no_step_leaves_less_than_the_total(rows, total, drains):
    before = settled(**{f"c{index}": count + 1 for index, (count, _, _) in enumerate(rows)})
    seen = {
        name: {"ready": min(ready, count + 1), "unready_kept": min(kept, max(count + 1 - ready, 0))}
        for name, (count, ready, kept) in zip(before.counts, rows, strict=True)
    }
    decided = advance(before, situation(before, total, drained=["c0"] * drains, **seen))
    assert all(decided.counts[name] >= count for name, count in before.counts.items()) or not total
    after = advance(decided, situation(decided, total, drained=["c0"] * drains, **seen))
    assert sum(after.shares.values()) == total
    if any(after.counts[name] < count for name, count in decided.counts.items()):
        left = (min(each["ready"], max(after.counts[name] - each["unready_kept"], 0)) for name, each in seen.items())
        assert sum(left) >= total


@given(randoms)
def test_placements_that_share_their_clusters_each_get_the_shares_of_spread_selection(random):
    body = random_request(random, 5)
    for each in body["clusters"] if random.random() < 0.8 else ():
        del each["availableReplicas"]
    members, placement = (
        Members([parse(SpreadCluster, each) for each in body["clusters"]]),
        parse(Placement, body["placement"]),
    )
    for key in "abcdefghijkl":
        total, current = (
            random.randint(1, 12),
            {f"c{each}": random.randint(1, 5) for each in range(random.randint(3, 4))},
        )
        shares = Divider(key, placement, members).divide(total, current).shares
        with suppress(InvalidError):
            assert shares == plan(body | {"replicas": total, "current": current, "key": key}).assigned


def test_one_sick_cluster_does_not_keep_the_others_at_the_days_count():
    decided = advance(before := settled(a=20, b=20, c=20), situation(before, 12, a=20, b=20, c=0))
    assert advance(decided, situation(decided, 12, a=20, b=20, c=0)).counts == {"a": 4, "b": 8, "c": 4}
    decided = advance(before, situation(before, 1, a=20, b=20, c=0))
    assert advance(decided, situation(decided, 1, a=20, b=20, c=0)).counts == {"a": 0, "b": 1, "c": 1}


def test_a_move_that_is_stuck_does_not_become_a_fall():
    stuck = settled(a=2, b=2, c=2).model_copy(update={"counts": {"a": 6, "b": 2, "c": 2}})
    for _ in range(2):
        stuck = advance(stuck, situation(stuck, 6, a=6, b=0, c=2))
    assert stuck.counts == {"a": 6, "b": 2, "c": 2}


def test_what_an_autoscaler_runs_is_carried_once_and_never_becomes_a_share():
    def step(shares, **seen):
        return advance(shares, situation(shares, 4, drained="a", **seen))

    scaled = {"is_autoscaled": True}
    looking = step(settled(a=2, b=2), a=scaled, b=scaled)
    assert (looking.counts, looking.state) == ({"a": 2, "b": 2}, "waiting")
    raised = step(looking, a=scaled | {"running": 10}, b=scaled | {"running": 7})
    assert (raised.shares, raised.counts) == ({"b": 4}, {"a": 2, "b": 17})
    lowered = step(raised, a=scaled | {"running": 30}, b=scaled)
    assert lowered.counts == {"a": 0, "b": 17}
    lowered = step(lowered.model_copy(update={"decided_for": "an unrelated change"}), a=scaled | {"pods": 9}, b=scaled)
    done = step(lowered, a=scaled, b=scaled | {"maximum": 10})
    assert "it carries 13 more until 2027-03-01T12:15:00Z; b then falls from 17 to at most 10" in done.message
    assert (done.state, done.carried_until) == ("ready", NOW + 15 * MINUTE)
    for _ in range(2):
        later = replace(situation(done, 4, drained="a", age=-15, a=scaled, b=scaled), now=NOW + 15 * MINUTE)
        done = advance(done, later)
    assert (done.counts, done.carried) == ({"a": 0, "b": 4}, {})


@given(st.integers(0, 40), st.lists(st.integers(0, 20), min_size=3, max_size=3))
def test_a_carry_goes_where_there_is_room_and_is_never_cut_short(excess, free):
    old, new = {"a": 4, "b": 2, "c": 2, "d": 2}, {"b": 5, "c": 3, "d": 2}
    rooms = {name: share + more for (name, share), more in zip(new.items(), free, strict=True)}
    seen = {"a": Observation("done", running=4 + excess, is_autoscaled=True)}
    wanted = new | carried_into(new, old, Shares(), seen, rooms)
    assert sum(wanted.values()) == 10 + excess
    assert sum(max(wanted[name] - rooms[name], 0) for name in new) == max(excess - sum(free), 0)
    assert wanted["d"] == 2 or excess > free[0] + free[1]


def test_what_an_autoscaler_runs_in_a_cluster_that_joins_is_carried():
    shares, scaled = settled(a=2, b=2), {"is_autoscaled": True}
    for _ in range(2):
        shares = advance(shares, situation(shares, 4, a=scaled, b=scaled, c=scaled | {"running": 12}))
    assert (shares.shares, shares.counts, shares.lower_until) == ({"a": 2, "b": 2}, {"a": 8, "b": 8, "c": 0}, None)


def test_a_rise_past_the_room_there_is_takes_what_fits():
    before, by_room = settled(a=2, b=2), {"replicaScheduling": {"replicaDivisionPreference": "Aggregated"}}
    after = advance(before, situation(before, 60, placement=by_room, room=5, a=2, b=2))
    assert (after.counts, after.state) == ({"a": 7, "b": 7}, "failed")
    for room, counts in ((5, {"a": 7, "b": 7}), (1, {"a": 8, "b": 8})):  # only a new figure gives more room
        assert advance(after, situation(after, 61, placement=by_room, room=room, a=7, b=7)).counts == counts


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (placed("baseline"), "spec.otherwise"),
        (placed(2, windows=[{"schedule": ALWAYS, "atLeast": 3}]), "spec.windows[0].atLeast"),
        (placed(2, windows=[{"schedule": ALWAYS, "desiredReplicas": "baseline"}]), "spec.windows[0].desiredReplicas"),
        (placed(2, targets=[{"kind": "Deployment", "namespace": "shop"}]), "spec.targets[0]"),
        (placed(2, targets=[{"kind": "Deployment", "namespaces": ["a*"], "name": "x"}]), "spec.targets[0]"),
        (placed(2, targets=[{"kind": "CronJob", "namespace": "a", "name": "x"}]), "spec.targets[0].kind"),
        (placed(2, targets=[{"kind": "NodeGroup", "name": "x"}]), "spec.targets[0].kind"),
        (placed(2, targets=[{"kind": "Deployment", "namespace": "a", "name": "x"}] * 2), "spec.targets"),
        (placed(2, requiredBy=["*"]), "spec.requiredBy"),
        (placed(2, failoverAfter="soon"), "spec.failoverAfter"),
        (placed(2, placement=None), "spec"),
        (placed(1, placement=TWO_REGIONS), "spec.placement.spreadConstraints[0].minGroups"),
        (schedule(failoverAfter="5m"), "spec.failoverAfter"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused_by_its_field(cli, manifest, field):
    ran = cli("validate", "-", stdin=json.dumps(manifest))
    assert (ran.code, f" {field}: " in ran.out) == (1, True), ran.out


def test_a_tick_from_files_refuses_a_placement_and_leaves_its_workload(shop):
    app, manifest = shop.deployment("checkout"), placed(1, shop.name)
    del manifest["spec"]["clusterSelector"]
    shop.tick(manifest, shop.always(0), code=1)
    assert "spec.placement: needs a store" in shop.ran.out
    assert app.is_untouched
