"""Which clusters a schedule applies to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from kubetide.manifests.cluster import Cluster
from kubetide.model.selectors import LabelSelector
from kubetide.model.text import first_of
from kubetide.policy.schedule import Schedule


def choice_of(schedule: Schedule) -> object:
    """Equal for schedules that choose their clusters in the same way."""
    selector = schedule.cluster_selector
    return (selector.model_dump_json(), schedule.avoids_protected) if selector else schedule.clusters


def why_skipped(clusters: Sequence[str]) -> str:
    fix = "to run it there, name the cluster in `clusters`, or use only atLeast and baseline"
    return f"it can go below a baseline, so it skips the protected cluster {first_of(clusters)}; {fix}"


class Placer:
    """Finds the known clusters that a schedule names or selects."""

    def __init__(self, clusters: Mapping[str, Cluster]) -> None:
        self._clusters = clusters
        self._protected = {name: each for name, each in clusters.items() if each.spec.protected}
        self._with_label: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for name, cluster in clusters.items():
            for label in cluster.metadata.labels.items():
                self._with_label[label].append(name)

    def clusters_of(self, schedule: Schedule) -> list[str]:
        if schedule.cluster_selector is None:
            return [name for name in schedule.clusters if name in self._clusters]
        selected = self._selected(schedule.cluster_selector)
        if self._protected and schedule.avoids_protected:
            return [name for name in selected if name not in self._protected]
        return selected

    def skipping(self, schedule: Schedule) -> list[str]:
        """The protected clusters that it selects in vain."""
        selector = schedule.cluster_selector
        if not (self._protected and selector and schedule.avoids_protected):
            return []
        return [name for name, each in self._protected.items() if selector.matches(each.metadata.labels)]

    def _selected(self, selector: LabelSelector) -> list[str]:
        labelled = [self._with_label.get(label, []) for label in selector.match_labels.items()]
        for each in (each for each in selector.match_expressions if each.operator == "In"):
            labelled.append(
                [name for value in dict.fromkeys(each.values) for name in self._with_label.get((each.key, value), ())]
            )
        candidates = min(labelled, key=len, default=self._clusters)
        return [name for name in candidates if selector.matches(self._clusters[name].metadata.labels)]
