"""One fleet with one placement: a time of faults and changes, and then a calm one in which it has to settle.

The bound: when kubetide lowers a cluster, the replicas that are ready and sure to stay are at least the lowest total of
the last minutes. Only pods that crashed too lately to be seen are excused.
"""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from random import Random

from kubetide.adapters.deadline import NO_DEADLINE
from kubetide.adapters.store.base import Record, RecordChange
from kubetide.controller.placing import clusters_to_watch, share_changes
from kubetide.controller.situations import Situations
from kubetide.model.base import Model
from kubetide.policy.schedule import Share
from kubetide.state.configuration import Configuration
from kubetide.state.placements import Observations
from kubetide.state.records import CLUSTER, PLACEMENT, SCHEDULE, ClusterState, StoredManifest, encode
from testbed.moves.cluster import ModelCluster
from tests.support.manifests import cluster, schedule

NAME = "checkout"
_SECOND, _MINUTE = timedelta(seconds=1), timedelta(minutes=1)
_LONGEST_RECONCILE = 50 * _SECOND
# The age of the oldest evidence that may be used, when the write of the slowest reconcile lands.
_LATELY = 2 * _MINUTE + _LONGEST_RECONCILE
_MINUTES_TO_SETTLE = 25
_PLACEMENTS = (
    {},
    {"spreadConstraints": [{"spreadByField": "region", "minGroups": 2}]},
    {"spreadConstraints": [{"spreadByField": "cluster", "maxGroups": 2}]},
    {"spreadConstraints": [{"spreadByField": "cluster", "maxGroups": 1}]},
    {"clusterAffinities": [{"affinityName": "first", "clusterNames": ["c0"]}, {"affinityName": "any"}]},
)


class BrokenPromiseError(AssertionError):
    pass


class Episode:
    def __init__(self, seed: str, counts: Counter[str]) -> None:
        self.luck, self.counts, self.seed = Random(seed), counts, seed
        luck, self.now = self.luck, datetime(2027, 3, 1, tzinfo=UTC)
        is_autoscaled = luck.random() < 0.4
        self.clusters = {
            f"c{number}": ModelCluster(
                f"c{number}", f"r{number % 3}", luck.choice((0, 1, 3, 20)), is_autoscaled and luck.random() < 0.8
            )
            for number in range(luck.randint(2, 5))
        }
        self.configuration, self.observations, self.times = Configuration({}), {}, {}
        self.digests, self.watched, self.states = {}, set(), {}
        self.drained, self.unselected = set(), set()
        self.total, self.placement, self.is_deleted = luck.randint(2, 60), luck.choice(_PLACEMENTS), False
        self.totals, self.crashes = [], []  # the totals that have ended and when, and the pods that crashed and when
        self.late: dict[str, tuple[datetime, Callable[[], None]]] = {}  # by the cluster or the tick
        for name in self.clusters:
            self._apply_cluster(name)
        self._apply_schedule()

    def play(self, steps: int) -> None:
        actions = {
            self.tick: 12, self.late_tick: 4, self.reconcile: 36, self.late_reconcile: 10, self.killed_reconcile: 3,
            self.controllers_step: 22, self.nothing_for_minutes: 1, self.change_total: 2, self.drain_or_return: 2,
            self.kill_or_restart: 1, self.stick_or_free: 1, self.crash_pods: 1, self.change_load: 2, self.deploy: 0.5,
            self.leave_or_join: 0.7, self.rebalance: 0.5, self.change_placement: 0.4, self.delete_or_apply: 0.3,
            self.lose_a_record: 0.2,
        }  # fmt: skip
        # Each episode has a few kinds of trouble often and none of the others, which finds more than an even mix.
        weights = [each if each >= 10 else each * self.luck.choice((0, 0, 1, 6)) for each in actions.values()]
        weights[list(actions).index(self.controllers_step)] = self.luck.choice((3, 22, 60))
        pace = self.luck.choice((1, 8, 20))
        for action in self.luck.choices(list(actions), weights, k=steps):
            self._pass(self.luck.randint(0, pace) * _SECOND)
            self.counts[action.__name__.replace("_", " ")] += 1
            action()
        self._settle()

    # ---- kubetide

    def tick(self) -> None:
        self._begin_tick()()

    def late_tick(self) -> None:
        """It decides now and stores later, so it is also the second of two at once."""
        self.late.setdefault(f"tick {self.now}", (self.now + self.luck.randint(1, 90) * _SECOND, self._begin_tick()))

    def reconcile(self, name: str | None = None) -> None:
        if (name := name or self._any().name) not in self.late:
            self._begin_reconcile(name)()

    def late_reconcile(self) -> None:
        if (name := self._any().name) not in self.late:
            self.late[name] = self.now + self.luck.random() * _LONGEST_RECONCILE, self._begin_reconcile(name)

    def killed_reconcile(self) -> None:
        if (name := self._any().name) not in self.late:
            self._begin_reconcile(name, is_recorded=False)()

    def _begin_tick(self) -> Callable[[], None]:
        situations = Situations(self.configuration, self.observations, self.times, self.now, self.states)
        decided = list(share_changes(self.configuration, situations, NO_DEADLINE))
        if any("a fault in kubetide" in result.reason for each in decided for result in each.results):
            self._fail("the rule has raised an exception")
        changes = [each.change for each in decided if each.change]

        def store() -> None:
            won = [each for each in changes if each.expected == self.configuration.version_if(PLACEMENT, each.key)]
            self.counts["ticks that lost a race"] += len(changes) - len(won)
            self.configuration = self.configuration.after(won) if won else self.configuration
            self.watched = clusters_to_watch(self.configuration, situations)

        return store

    def _begin_reconcile(self, name: str, *, is_recorded: bool = True) -> Callable[[], None]:
        model, at, placed = self.clusters[name], self.now, self.configuration.placements.get(NAME)
        is_placed = placed and (name in placed.clusters or name in placed.inherited(self.states))
        share = placed.on(name, at).share if is_placed else None
        digest, before = self.configuration.digests([name], at)[name], self.observations.get(name, Observations({}))
        seen = Observations({NAME: model.observe(share)} if share else {})
        if model.is_down:
            seen = Observations(before.placements, "no answer", before.unreachable_since or at)

        def finish() -> None:
            if not (seen.error or model.is_down):
                self._write(model, share)
            if is_recorded:
                self.observations, self.times = self.observations | {name: seen}, self.times | {name: at}
            has_written = share and seen.placements.get(NAME) and seen.placements[NAME].step == "pending"
            self.digests[name] = digest if is_recorded and not (has_written or seen.error) else None

        return finish

    def _write(self, model: ModelCluster, share: Share | None) -> None:
        had = model.sure_to_stay
        if share:
            model.write(share)
        elif model.floor != model.baseline:  # the hold is released
            model.set_to(model.baseline)
        holds = {"apps/v1 Deployment": [NAME] * (model.floor != model.baseline)}
        self.states = self.states | {model.name: ClusterState(holds=holds)}
        if model.sure_to_stay < had:
            self.counts["lowerings, each checked against the bound"] += 1
            lately = self.now - _LATELY
            bound = min([self._total_now(), *(total for total, end in self.totals if end >= lately)])
            excused = sum(count for count, at in self.crashes if at >= lately)
            if (ready := sum(each.sure_to_stay for each in self.clusters.values())) + excused < bound:
                self._fail(f"lowering {model.name} left {ready} ready, below the bound of {bound}")

    # ---- The world

    def controllers_step(self) -> None:
        self._any().run_controllers(self.luck)

    def nothing_for_minutes(self) -> None:
        self.crash_pods()
        self._pass(self.luck.randint(1, 20) * _MINUTE)

    def change_total(self) -> None:
        self._end_total()
        self.total = self.luck.choice((0, 2, 3, 12, 13, 60, self.total + 2))
        self._apply_schedule()

    def change_placement(self) -> None:
        self.placement = self.luck.choice(_PLACEMENTS)
        self._apply_schedule()

    def delete_or_apply(self) -> None:
        self._end_total()
        self.is_deleted = not self.is_deleted
        self._apply_schedule()

    def drain_or_return(self) -> None:
        self.drained ^= {name := self._any().name}
        self._apply_cluster(name)

    def leave_or_join(self) -> None:
        self.unselected ^= {name := self._any().name}
        self._apply_cluster(name)

    def rebalance(self) -> None:
        if placed := self.configuration.placements.get(NAME):
            self._store(PLACEMENT, NAME, placed.shares.model_copy(update={"wants_rebalance": True}))

    def kill_or_restart(self) -> None:
        model = self._any()
        model.is_down = not model.is_down and self.luck.random() < 0.6

    def stick_or_free(self) -> None:
        model = self._any()
        model.is_stuck = not model.is_stuck and self.luck.random() < 0.6

    def crash_pods(self) -> None:
        count = self.luck.randint(0, (model := self._any()).ready)
        model.ready -= count
        self.crashes.append((count, self.now))

    def change_load(self) -> None:
        self._any().load = self.luck.randint(0, 40)

    def deploy(self) -> None:
        """A pipeline starts replicas where there were to be none."""
        if not (model := self._any()).replicas and not model.is_down:
            model.set_to(model.baseline)

    def lose_a_record(self) -> None:
        if self.luck.random() < 0.3:
            self._store(PLACEMENT, NAME, ClusterState())  # which is corrupt as shares
        self.observations = {name: each for name, each in self.observations.items() if self.luck.random() < 0.5}

    # ---- The end

    def _settle(self) -> None:
        """Clusters are visited only when the tick would visit them."""
        self._pass(2 * _MINUTE)
        for model in self.clusters.values():
            model.is_down = model.is_stuck = False
        for name in ("c0", "c1"):  # so that every placement can be met, at least with best effort
            self.unselected.discard(name)
            self.drained -= {"c1"}
            self._apply_cluster(name)
        for minute in range(_MINUTES_TO_SETTLE):
            self._pass(_MINUTE)
            self.tick()
            for name, digest in self.configuration.digests(self.clusters, self.now).items():
                if digest != self.digests.get(name) or name in self.watched or minute % 5 == 0:
                    self.reconcile(name)
                self.clusters[name].run_controllers()
        self._check_settled()
        self.counts["episodes that settled"] += 1

    def _check_settled(self) -> None:
        placed = self.configuration.placements.get(NAME)
        floors = {name: each.floor for name, each in self.clusters.items()}
        expected = {name: each.baseline for name, each in self.clusters.items()}
        if placed and not self.is_deleted:
            shares = placed.shares
            if shares.state not in ("ready", "asleep") or shares.carried or sum(shares.shares.values()) != self.total:
                self._fail("it has not settled")
            if shares.shares.keys() & (self.drained | self.unselected):
                self._fail("a cluster that is drained or not selected has a share")
            expected |= {name: shares.shares.get(name, 0) for name in self.clusters.keys() - self.unselected}
        if floors != expected or (self.is_deleted and placed):
            self._fail(f"the clusters are at {floors}, not {expected}")

    # ---- Helpers

    def _pass(self, time: timedelta) -> None:
        end = self.now + time
        for key, (at, finish) in sorted(self.late.items(), key=lambda item: item[1][0]):
            if at <= end:
                self.now = at
                del self.late[key]
                finish()
        self.now = end

    def _any(self) -> ModelCluster:
        return self.luck.choice(list(self.clusters.values()))

    def _total_now(self) -> int:
        """After a deletion, the baselines of the clusters that the placement had and that have not failed."""
        if not self.is_deleted:
            return self.total
        placed = self.configuration.placements.get(NAME)
        names = placed.shares.counts.keys() - placed.shares.left_out.keys() if placed else ()
        return sum(self.clusters[name].baseline for name in names)

    def _end_total(self) -> None:
        self.totals.append((0 if self.is_deleted else self.total, self.now))

    def _apply_cluster(self, name: str) -> None:
        taints = [{"key": "maintenance", "effect": "NoExecute"}] * (name in self.drained)
        labels = {} if name in self.unselected else {"env": "prod"}
        manifest = cluster(name, labels=labels, region=self.clusters[name].region, taints=taints)
        self._store(CLUSTER, name, StoredManifest(manifest=manifest, updated_at=self.now, updated_by="simulation"))

    def _apply_schedule(self) -> None:
        manifest = schedule(
            NAME,
            targets=[{"kind": "Deployment", "namespace": "shop", "name": NAME}],
            clusterSelector={"matchLabels": {"env": "prod"}},
            otherwise=self.total,
            placement=self.placement | {"replicaScheduling": {"replicaSchedulingType": "Divided"}},
            failoverAfter="2m",
            readyTimeout="5m",
        )
        deleting = "release" if self.is_deleted else None
        stored = StoredManifest(manifest=manifest, updated_at=self.now, updated_by="simulation", deleting=deleting)
        self._store(SCHEDULE, NAME, stored)

    def _store(self, partition: str, key: str, body: Model) -> None:
        record = Record(partition, key, encode(partition, key, body).body, version=f"r{self.luck.getrandbits(64)}")
        self.configuration = self.configuration.after([RecordChange(partition, key, record, None)])

    def _fail(self, what: str) -> None:
        placed = self.configuration.placements.get(NAME)
        facts = (f"episode {self.seed} at {self.now}", placed and placed.shares, *self.clusters.values())
        raise BrokenPromiseError("\n".join(map(str, (what, *facts))))


def simulate(seed: int, steps: int) -> Counter[str]:
    """Returns how often each thing happened. Raises BrokenPromiseError."""
    counts, lengths = Counter[str](), Random(seed)
    while counts["steps"] < steps:
        length = lengths.choice((10, 50, 200, 600))
        Episode(f"{seed}/{counts['steps']}", counts).play(length)
        counts["steps"] += length
    return counts
