"""The stored TaintSchedules and timed taints, by cluster."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from kubetide.manifests.cluster_matching import Placer
from kubetide.policy.schedule import TaintingSchedule
from kubetide.state.timed_taints import StoredTimedTaints


class Tainting:
    def __init__(
        self,
        schedules: Iterable[tuple[TaintingSchedule, str, str | None]],
        timed: Mapping[str, StoredTimedTaints],
        placer: Placer,
    ) -> None:
        """Each schedule comes with its version, and how it is being deleted."""
        self.timed = timed
        self.schedules, self.deleting = dict[str, TaintingSchedule](), dict[str, str]()
        self.of_clusters = defaultdict[str, list[TaintingSchedule]](list)
        self.of_nodes = defaultdict[str, list[TaintingSchedule]](list)
        self._versions = dict[str, str]()
        for schedule, version, deleting in schedules:
            self.schedules[schedule.name], self._versions[schedule.name] = schedule, version
            if deleting:
                self.deleting[schedule.name] = deleting
            elif not schedule.errors:
                for cluster in placer.clusters_of(schedule):
                    (self.of_clusters if schedule.nodes is None else self.of_nodes)[cluster].append(schedule)

    @property
    def broken(self) -> list[TaintingSchedule]:
        return [each for each in self.schedules.values() if each.errors and each.name not in self.deleting]

    @property
    def orphaned(self) -> list[TaintingSchedule]:
        return [self.schedules[name] for name, how in self.deleting.items() if how == "orphan"]

    def clusters_tainted_by(self, name: str) -> list[str]:
        return [cluster for cluster, own in self.timed.items() if any(name in each.schedules for each in own.taints)]

    def expiries(self, cluster: str) -> list[datetime]:
        """Of the taints that were put on its nodes by hand."""
        return self.timed[cluster].node_expiries if cluster in self.timed else []

    def has_expired(self, cluster: str, at: datetime) -> bool:
        return any(each <= at for each in self.expiries(cluster))

    def with_work_on_nodes(self, at: datetime) -> set[str]:
        """The clusters to visit each minute, since a node may join at any time."""
        active = {name for name, each in self.schedules.items() if each.is_active(at)}
        found = {cluster for cluster, own in self.of_nodes.items() if any(each.name in active for each in own)}
        return found | {cluster for cluster in self.timed if self.has_expired(cluster, at)}

    def digest_parts(self, cluster: str, at: datetime) -> Iterator[str]:
        yield from (f"{self._versions[each.name]} {each.is_active(at)}" for each in self.of_nodes.get(cluster, ()))
        yield from (str(each) for each in self.expiries(cluster) if each <= at)
