"""Which clusters a schedule applies to."""

from collections import defaultdict
from collections.abc import Mapping

from kubetide.manifests.cluster import Cluster
from kubetide.model.selectors import LabelSelector
from kubetide.policy.schedule import Schedule


def choice_of(schedule: Schedule) -> object:
    """Equal for schedules that choose their clusters in the same way."""
    return schedule.cluster_selector.model_dump_json() if schedule.cluster_selector else schedule.clusters


class Placer:
    """Finds the known clusters that a schedule names or selects."""

    def __init__(self, clusters: Mapping[str, Cluster]) -> None:
        self._clusters = clusters
        self._with_label: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for name, cluster in clusters.items():
            for label in cluster.metadata.labels.items():
                self._with_label[label].append(name)

    def clusters_of(self, schedule: Schedule) -> list[str]:
        if schedule.cluster_selector is None:
            return [name for name in schedule.clusters if name in self._clusters]
        return self._selected(schedule.cluster_selector)

    def _selected(self, selector: LabelSelector) -> list[str]:
        labelled = (self._with_label.get(label, []) for label in selector.match_labels.items())
        candidates = min(labelled, key=len, default=self._clusters)
        return [name for name in candidates if selector.matches(self._clusters[name].metadata.labels)]
