"""The tick's own failures: a placement's, and a stored record that cannot be used."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime

from kubetide.manifests.cluster_matching import Placer
from kubetide.policy.states import SETTLED
from kubetide.reporting.notifications.incidents import (
    Addressed,
    Aim,
    FailedTarget,
    Failing,
    Incidents,
    editions_of,
    failure_news,
)
from kubetide.reporting.notifications.notices import Notice, Wording
from kubetide.reporting.notifications.places import Place
from kubetide.reporting.results import Result
from kubetide.state.configuration import Configuration


@dataclass(frozen=True)
class FleetFailures:
    configuration: Configuration
    results: Sequence[Result]
    now: datetime

    def news(self, incidents: Incidents) -> Iterator[Addressed]:
        by_place, notifiers = defaultdict[Place, list[FailedTarget]](list), self.configuration.notifiers
        for result in (each for each in self.results if each.action == "failed"):
            aim: Aim = "place" if result.schedule in self.configuration.placements else ""
            by_place[Place(schedule=result.schedule) if result.schedule else Place(result.cluster)].append(
                FailedTarget(result, aim)
            )
        failing = {
            place: Failing(each, editions_of(notifiers, self._audience(place))) for place, each in by_place.items()
        }
        return failure_news(incidents, failing, self, self.now)

    def is_in_doubt(self, place: Place, targets: Mapping[str, Aim]) -> bool:
        placed = self.configuration.placements.get(place.schedule or "")
        return placed is not None and not placed.is_suspended and placed.state(self.now)[0] not in SETTLED

    def recovery(self, place: Place, since: datetime, targets: Set[tuple[str, Aim]]) -> Notice:
        placed = self.configuration.placements.get(place.schedule or "")
        return Wording(self.now, place).recovered(since, (), is_reached=bool(placed and not placed.is_suspended))

    def _audience(self, place: Place) -> set[str]:
        """Those that cover one of a schedule's clusters and one of its namespaces, whose labels the tick lacks."""
        known, clusters, namespaces = self.configuration, list[str](), list[str]()
        for schedule in (each for each in known.schedules if each.name == place.schedule):
            clusters += Placer(known.clusters).clusters_of(schedule)
            namespaces += [each for target in schedule.targets for each in target.namespaces]
        return {
            name
            for name, each in known.notifiers.items()
            if place.cluster in (each.spec.clusters or ())
            or any(map(each.spec.covers_cluster, [None, *(known.clusters[cluster] for cluster in clusters)]))
            if any(each.spec.covers_namespace(namespace, None) for namespace in [None, *namespaces])
        }
