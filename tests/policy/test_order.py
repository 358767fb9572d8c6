"""The ordering rule on random graphs, through whole reconciles of targets that take their time."""

import fnmatch
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubetide.adapters.deadline import NO_DEADLINE
from kubetide.controller.job import Job
from kubetide.controller.reconcile import reconcile
from kubetide.manifests.read_schedule import read_schedule
from kubetide.policy.decision import Decider, Policy
from kubetide.policy.demand import order_of
from kubetide.policy.graph import Graph
from kubetide.policy.leads import BegunLeads
from kubetide.policy.observed import Goal, Key, Running
from kubetide.policy.progress import Progress
from kubetide.policy.schedule import Schedule
from kubetide.providers import catalog
from tests.support.lamps import LAMP, VERSION, LampProvider, Lamps
from tests.support.manifests import schedule, utc


class Killed(BaseException):
    pass


class SlowLamps(LampProvider):
    """A lamp's `glow` follows its brightness only when the test lets it."""

    def __init__(self, world):
        super().__init__(world.lamps, NO_DEADLINE)
        self._world = world

    def observe_one(self, key, api_version):
        lamp = self._find(key)
        operated = {"served_by": self._world.served.get(key.name), "operates": self._world.operators.get(key.name)}
        return replace(super().observe_one(key, api_version), running=Running(lamp.glow, lamp.glow), **operated)

    def apply(self, write):
        if write.key.name in self._world.fatal:
            raise Killed
        self._world.writes.append((write.key.name, write.body["brightness"]))
        super().apply(write)


class World:
    """`claims` has each schedule's lamps. Every lamp begins on."""

    def __init__(self, claims, **specs):
        self.lamps, self.claims, self.specs = Lamps(), claims, specs
        self.by_name = {name: self.lamps.add("shop", name, 2) for names in claims.values() for name in names}
        self.now, self.progress, self.awake = utc("2027-03-01T00:00"), Progress(), set()
        self.fatal, self.writes, self.served, self.operators = set(), [], {}, {}
        self.catch_up(self.by_name)

    def catch_up(self, names):
        for name in set(names) & self.by_name.keys():
            self.by_name[name].glow = self.by_name[name].brightness

    @property
    def on(self):
        return {name for name, lamp in self.by_name.items() if lamp.brightness}

    def reconcile(self, minutes=0):
        """Returns the writes that landed."""
        schedules = [read_schedule(self._manifest(name)) for name in self.claims]
        policy, self.writes = Policy("test", schedules, graph=Graph(schedules)), []
        self.now += timedelta(minutes=minutes)
        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            patch.setattr(catalog, "CATALOG", [catalog.Registration(lambda kind: True, lambda _: SlowLamps(self))])
            self.outcome = reconcile(Job("dev", None, policy, self.now, progress=self.progress))
            self.progress = self.outcome.progress
        return self.writes

    def settle(self):
        """Returns the lamps that were written, in order."""
        order = []
        for _ in range(2 * len(self.by_name) + 2):
            order += sorted(name for name, _ in self.reconcile())
            self.catch_up(self.by_name)
            if not self.outcome.is_under_way:
                return order
        raise AssertionError("it never settles")

    def _manifest(self, name):
        targets = [
            {"apiVersion": VERSION, "kind": LAMP.name, "namespace": "shop", "name": each} for each in self.claims[name]
        ]
        spec = {"otherwise": "baseline" if name in self.awake else 0} | self.specs.get(name, {})
        return schedule(name, targets=targets, **spec)


NAMES = st.sets(st.sampled_from("abcdefg"))
EDGES = st.sets(st.tuples(*[st.sampled_from("abcdefg")] * 2).filter(lambda pair: pair[0] != pair[1]), max_size=12)
# Who is awake, whose pods catch up, and at whose write the reconcile dies.
STEPS = st.lists(st.tuples(st.none() | NAMES, NAMES, st.just(set()) | NAMES), max_size=12)


def graph_from(edges, order):
    """With no cycle, and written in both ways. Returns the specs, and all that each schedule depends on."""
    specs, below = {name: {"dependsOn": [], "requiredBy": []} for name in order}, {name: set() for name in order}
    pairs = sorted({tuple(sorted(edge, key=order.index)) for edge in edges}, key=lambda pair: order.index(pair[1]))
    for dependency, dependent in pairs:
        below[dependent] |= {dependency, *below[dependency]}
        if dependency < dependent:
            specs[dependent]["dependsOn"].append(dependency)
        else:
            specs[dependency]["requiredBy"].append(dependent)
    return specs, below


@given(EDGES, st.permutations("abcdefg"), STEPS)
def test_nothing_starts_before_its_dependencies_or_stops_under_its_dependents(edges, order, steps):
    specs, below = graph_from(edges, order)
    world = World({name: [name] for name in order}, **specs)
    for awake, catching_up, world.fatal in steps:
        world.awake = world.awake if awake is None else awake
        was_on, glowing = world.on, {name for name, lamp in world.by_name.items() if lamp.glow}
        for name, count in world.reconcile():
            if count:
                assert below[name] <= was_on & glowing & world.on
            else:
                assert not any(name in below[other] for other in was_on | glowing | world.on)
        world.catch_up(catching_up)
    world.fatal = set()
    world.settle()
    assert world.on == world.awake.union(*(below[name] for name in world.awake))
    assert {each.state for each in world.outcome.results} <= {"ready", "asleep"}


@given(EDGES, st.permutations("abcdefg"), st.lists(NAMES, min_size=7, max_size=7), NAMES)
def test_with_shared_targets_nothing_waits_or_runs_for_ever(edges, order, shares, awake):
    claims = {name: sorted({name, *more}) for name, more in zip(order, shares, strict=True)}
    world = World(claims, **graph_from(edges, order)[0])
    world.settle()
    assert world.on == set()
    world.awake = awake
    world.settle()
    assert world.on >= {lamp for name in awake for lamp in claims[name]}


def test_a_target_of_both_a_schedule_and_its_dependency_is_ordered_with_the_dependency():
    world = World({"team": ["app", "db"], "data": ["db"], "default": ["app", "db"]}, team={"dependsOn": ["data"]})
    assert world.settle() == ["app", "db"]
    world.awake = {"default"}
    assert world.settle() == ["db", "app"]


def test_an_operator_outlasts_its_objects_even_if_its_schedule_depends_on_theirs():
    claims = {"apps": ["app", "operator"], "data": ["db"], "nodes": ["node"]}
    world = World(claims, apps={"dependsOn": ["data"]}, nodes={"requiredBy": ["*"]})
    world.served, world.operators = {"db": "postgres"}, {"operator": "postgres"}
    assert world.settle() == ["app", "db", "operator", "node"]
    world.awake = {"data"}
    assert world.settle() == ["node", "operator", "db"]


@pytest.mark.parametrize("spec", [{"suspend": True}, {"otherwise": "keep"}, {"timezone": "Nowhere"}])
def test_a_dependent_that_asks_for_nothing_counts_as_running_unless_it_is_at_zero(spec):
    world = World({"shop": ["app"], "data": ["db"]}, shop={"dependsOn": ["data"], **spec})
    assert world.settle() == []
    world.by_name["app"].brightness = world.by_name["app"].glow = 0
    assert world.settle() == ["db"]


def test_a_dependency_that_is_left_asleep_delays_nothing():
    world = World({"shop": ["app"], "data": ["db"]}, shop={"dependsOn": ["data"]})
    world.settle()
    world.by_name["db"].annotate("kubetide.dev/pause-until", "2999-01-01")
    world.awake = {"shop"}
    assert world.settle() == ["app"]
    assert [each.state for each in world.outcome.results] == ["ready", "waiting"]


def test_each_timeout_in_a_chain_runs_from_its_own_start():
    specs = {"a": {"dependsOn": ["b"]}, "b": {"dependsOn": ["c"], "readyTimeout": "5m"}, "c": {"readyTimeout": "30m"}}
    world = World({name: [name] for name in "abc"}, **specs)
    world.settle()
    world.awake = {"a"}
    started = {name: minute for minute in range(40) for name, _ in world.reconcile(1)}
    assert started == {"c": 0, "b": 30, "a": 35}


def test_a_schedule_whose_required_by_matches_nothing_stays_at_baseline():
    world = World({"nodes": ["node"], "shop": ["app"]}, nodes={"requiredBy": ["team-*"]})
    assert world.settle() == ["app"]
    assert "matches no schedule here" in world.outcome.results[1].reason


def test_a_stored_cycle_is_reported_and_strands_nothing():
    world = World({"a": ["a"], "b": ["b"]}, a={"dependsOn": ["b"]}, b={"dependsOn": ["a"]})
    world.settle()
    world.awake = {"a", "b"}
    assert sorted(world.settle()) == ["a", "b"]
    assert "a -> b -> a" in world.outcome.failures[0].reason


@settings(max_examples=25)
@given(st.lists(st.sets(st.sampled_from("xy"), max_size=1), min_size=17, max_size=17), st.booleans())
def test_a_dependent_starts_at_the_timeout_however_its_dependency_fails_to_be_ready(ready_in_turn, is_guarded):
    world = World({"shop": ["app"], "data": ["x", "y"]}, shop={"dependsOn": ["data"]})
    world.settle()
    world.awake = {"shop"}
    world.reconcile()
    if is_guarded:
        world.specs["data"] = {"otherwise": 5}
        for name in "xy":
            world.by_name[name].annotate("kubetide.dev/pause-until", "2999-01-01")
    started = []
    for minute, ready in enumerate(ready_in_turn, 1):
        for name in "xy":
            world.by_name[name].glow = 2 if name in ready else 0
        started += [minute for name, _ in world.reconcile(1) if name == "app"]
    assert started == [15]


def test_a_dependency_at_keep_can_be_woken():
    night = {"otherwise": "keep", "windows": [{"schedule": "* * * * *", "desiredReplicas": 0}]}
    world = World({"shop": ["app"], "data": ["db"]}, shop={"dependsOn": ["data"]}, data=night)
    world.settle()
    world.awake = {"shop"}
    assert (world.settle(), world.by_name["db"].brightness) == (["db", "app"], 2)


@given(st.text("ab-*?[]!", min_size=1, max_size=4), st.sets(st.text("ab", min_size=1, max_size=3)))
def test_a_glob_matches_as_in_a_shell(glob, names):
    schedules = [Schedule(name, None) for name in names]
    graph = Graph([Schedule("x", None, required_by=(glob,)), *schedules])
    assert {name for name in names if graph.depends(name, "x")} == set(fnmatch.filter(names, glob))


def test_a_dependency_is_needed_only_while_the_schedule_that_counts_runs_its_dependent():
    def lamps(name, **spec):
        targets = [{"apiVersion": VERSION, "kind": LAMP.name, "namespace": "shop", "name": spec.pop("lamp", "app")}]
        return read_schedule(schedule(name, targets=targets, **spec))

    world = World({"app": ["app"], "db": ["db"]})
    shutdown = [{"from": "2027-03-01T00:00", "until": "2027-03-01T12:00", "desiredReplicas": 0}]
    schedules = [
        lamps("db", lamp="db", otherwise=0, lead="30m"),
        lamps("app", dependsOn=["db"]),
        lamps("shutdown", priority=1, windows=shutdown, otherwise="keep"),
    ]
    graph = Graph(schedules)
    targets = [SlowLamps(world).observe_one(Key(LAMP, "shop", name), VERSION) for name in ("app", "db")]
    targets = [replace(each, goal=Goal(0), running=Running(0, 0)) for each in targets]
    for at, is_needed in (("11:29", False), ("11:30", True)):
        decider = Decider(Policy("ours", schedules, graph=graph), utc(f"2027-03-01T{at}"))
        needs = order_of(decider, targets, (), {}).needs()
        assert any(key.name == "db" and need.is_now for key, need in needs.items()) == is_needed
    assert len({tuple(BegunLeads(utc(f"2027-03-01T{at}")).of(graph, ())) for at in ("11:29", "11:30")}) == 2


def test_a_deleted_glob_forms_no_cycle_with_its_successor():
    old, new = (Schedule(name, None, required_by=("*",)) for name in ("old", "new"))
    assert Graph([new, Schedule("shop", None)], [old]).cycles == []
