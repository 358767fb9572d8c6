"""Matches affinities and tolerations through indexes: rule by rule, long lists would cost rules times clusters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import TypeAlias

from kubetide.model.selectors import Requirement
from kubetide.model.taint import Taint, Toleration
from kubetide.spread.bitsets import Tally, mask_of, positions_in
from kubetide.spread.clusters import SpreadCluster
from kubetide.spread.placement import ClusterAffinity, StaticWeight

_Trait: TypeAlias = tuple[str, str | None]  # a key and its value, or None for any value
_WORTH_KEEPING = 8  # a mask takes up to 700 bytes, so those of rare traits are built anew


class _TraitIndex:
    def __init__(self, clusters: Iterable[Iterable[tuple[str, str]]]) -> None:
        self._positions: dict[_Trait, list[int]] = defaultdict(list)
        self._masks: dict[_Trait, int] = {}
        for position, traits in enumerate(clusters):
            for key, value in traits:
                self._positions[key, value].append(position)
                self._positions[key, None].append(position)

    def having(self, key: str, value: str | None = None) -> int:
        if (key, value) in self._masks:
            return self._masks[key, value]
        positions = self._positions.get((key, value), ())
        mask = mask_of(positions)
        if len(positions) > _WORTH_KEEPING:
            self._masks[key, value] = mask
        return mask

    def having_any(self, key: str, values: Iterable[str]) -> int:
        mask = 0
        for value in values:
            mask |= self.having(key, value)
        return mask

    def meeting(self, requirement: Requirement) -> int:
        key, values = requirement.key, requirement.values
        mask = self.having_any(key, values) if values else self.having(key)
        return mask if requirement.operator in ("In", "Exists") else ~mask


class ClusterIndex:
    """Answers with masks over the positions of `clusters`."""

    def __init__(self, clusters: Sequence[SpreadCluster]) -> None:
        self._clusters = clusters
        self._everything = (1 << len(clusters)) - 1

    def mismatches(self, affinity: ClusterAffinity) -> dict[int, str]:
        """For each cluster that the affinity does not match, the first part that it fails."""
        failed = {}
        left = self._everything
        for part, passing in self._parts(affinity):
            failed.update(dict.fromkeys(positions_in(left & ~passing), part))
            left &= passing
        return failed

    def matching(self, affinity: ClusterAffinity) -> int:
        matched = self._everything
        for _, passing in self._parts(affinity):
            matched &= passing
        return matched

    def weights(self, rules: Sequence[StaticWeight]) -> dict[int, int]:
        """The largest matching weight of each cluster that has one."""
        weights = {}
        left = self._everything
        for rule in sorted(rules, key=lambda rule: -rule.weight):
            matched = left & self.matching(rule.target_cluster)
            weights.update(dict.fromkeys(positions_in(matched), rule.weight))
            left ^= matched
        return weights

    def _parts(self, affinity: ClusterAffinity) -> Iterator[tuple[str, int]]:
        if affinity.exclude:
            yield "exclude", ~self._named(affinity.exclude)
        if affinity.cluster_names:
            yield "clusterNames", self._named(affinity.cluster_names)
        if affinity.label_selector:
            for key, value in affinity.label_selector.match_labels.items():
                yield "labelSelector", self._labels.having(key, value)
            for requirement in affinity.label_selector.match_expressions:
                yield "labelSelector", self._labels.meeting(requirement)
        for requirement in affinity.field_selector.match_expressions if affinity.field_selector else ():
            within_zones = (requirement.key, requirement.operator) == ("zone", "In")
            passing = self._only_in(requirement.values) if within_zones else self._fields.meeting(requirement)
            yield "fieldSelector", passing

    def _named(self, names: Iterable[str]) -> int:
        return mask_of(self._position_of[name] for name in names if name in self._position_of)

    def _only_in(self, zones: Iterable[str]) -> int:
        """As in Karmada before 1.18, `zone In` wants every zone of a cluster to be listed."""
        unlisted = self._zone_counts
        for zone in set(zones):
            unlisted = unlisted.minus_one(self._fields.having("zone", zone))
        return unlisted.zeros(self._fields.having("zone"))

    @cached_property
    def _position_of(self) -> dict[str, int]:
        return {cluster.name: position for position, cluster in enumerate(self._clusters)}

    @cached_property
    def _labels(self) -> _TraitIndex:
        return _TraitIndex(cluster.labels.items() for cluster in self._clusters)

    @cached_property
    def _fields(self) -> _TraitIndex:
        return _TraitIndex(
            [(field, value) for field in ("provider", "region", "zone") for value in cluster.field_values(field)]
            for cluster in self._clusters
        )

    @cached_property
    def _zone_counts(self) -> Tally:
        return Tally.of([len(cluster.field_values("zone")) for cluster in self._clusters])


class TolerationIndex:
    def __init__(self, tolerations: Iterable[Toleration]) -> None:
        self._tolerated = {
            (each.key, None if each.operator == "Exists" else each.value, each.effect) for each in tolerations
        }

    def tolerates(self, taint: Taint) -> bool:
        return any(
            (key, value, effect) in self._tolerated
            for key, value in product((taint.key, ""), (taint.value, None))
            for effect in (taint.effect, "")
        )
