"""What schedules mean for each other and for protected clusters, as far as their manifests tell."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from kubetide.manifests.cluster import Cluster
from kubetide.manifests.cluster_matching import Placer, choice_of, why_skipped
from kubetide.manifests.schedule_warnings import NO_BASELINE
from kubetide.model.findings import Finding, warning
from kubetide.policy.rivals import OVERLAP, are_rivals, covers, describe_rivals
from kubetide.policy.schedule import Schedule
from kubetide.policy.targets import PROTECTED_NAMESPACES, Kind, Target, is_glob

# Past this, what is left is for the reconciles to warn of.
_MOST_COMPARISONS = 200_000

_Claims = list[tuple[Schedule, Target]]


class Neighbours:
    """The `given` schedules, among themselves and some `others`. A set of clusters is an int with a bit for each."""

    def __init__(
        self,
        given: Sequence[Schedule],
        others: Sequence[Schedule],
        clusters: Mapping[str, Cluster],
        protected: Sequence[str] = PROTECTED_NAMESPACES,
    ) -> None:
        self._protected = protected
        self._given, self._placer, self._comparisons_left = set(given), Placer(clusters), _MOST_COMPARISONS
        self._bits, self._places = dict[object, int](), dict[object, int]()
        self._where = {each: self._clusters_of(each) for each in (*given, *others) if not each.is_frozen}
        self._claims = defaultdict[tuple[Kind, str | None], defaultdict[int, _Claims]](lambda: defaultdict(list))
        for schedule, where in self._where.items():
            for target in schedule.targets:
                for namespace in {None if is_glob(each) else each for each in target.namespaces}:
                    self._claims[target.kind, namespace][where].append((schedule, target))
        self._meeting = cache(self._claims_in)
        self._rivals = self._find_rivals() if len(self._where) > 1 else {}

    def revised(self, schedule: Schedule, findings: Sequence[Finding]) -> list[Finding]:
        """The findings of a given schedule, in the light of the others."""
        kept = [each for each in findings if each.code != NO_BASELINE or not self._is_saved_by_others(schedule)]
        if skipping := self._placer.skipping(schedule):
            kept.append(warning("protected", why_skipped(skipping), "spec.clusterSelector"))
        return kept + ([self._rivals[schedule]] if schedule in self._rivals else [])

    def _find_rivals(self) -> dict[Schedule, Finding]:
        found, named = dict[Schedule, Finding](), set[frozenset[Schedule]]()
        for inner in self._where:
            for target in inner.targets:
                for outer in (
                    each for namespace in target.namespaces for each in self._around(inner, target, namespace)
                ):
                    own, other = (inner, outer) if inner in self._given else (outer, inner)
                    is_new = own in self._given and own not in found and frozenset((own, other)) not in named
                    if is_new and own.name != other.name and are_rivals(own, other):
                        named.add(frozenset((own, other)))
                        found[own] = warning(OVERLAP, describe_rivals(own.name, other.name, target), "spec")
        return found

    def _is_saved_by_others(self, schedule: Schedule) -> bool:
        if schedule not in self._where:
            return False
        for target in schedule.targets:
            for namespace in target.namespaces:
                unsaved = self._where[schedule]
                for other in self._around(schedule, target, namespace):
                    unsaved &= ~self._where[other] if other.saves_baseline else unsaved
                if unsaved:
                    return False
        return True

    def _around(self, schedule: Schedule, target: Target, namespace: str) -> Iterator[Schedule]:
        """The others that claim all of that, in at least one of its clusters."""
        for key in (None,) if is_glob(namespace) else (namespace, None):
            for other, outer in self._meeting(target.kind, key, self._where[schedule]):
                self._comparisons_left -= 1
                if self._comparisons_left < 0:
                    return
                if other is not schedule and covers(outer, target, namespace, self._protected):
                    yield other

    def _claims_in(self, kind: Kind, namespace: str | None, where: int) -> _Claims:
        by_clusters = self._claims[kind, namespace]
        return [claim for others, claims in by_clusters.items() if others & where for claim in claims]

    def _clusters_of(self, schedule: Schedule) -> int:
        """One whose clusters are not known meets those that choose theirs in the same words."""
        if (choice := choice_of(schedule)) not in self._places:
            places: Sequence[object] = schedule.clusters or self._placer.clusters_of(schedule) or [choice]
            self._places[choice] = sum(1 << self._bits.setdefault(each, len(self._bits)) for each in places)
        return self._places[choice]
