"""How many replicas a window, a schedule or an override asks for."""

from collections.abc import Iterable
from typing import NamedTuple

from kubetide.model.limits import MAX_REPLICAS


class Percentage(NamedTuple):
    """Of a workload's baseline, rounded up."""

    percent: int
    most: int = MAX_REPLICAS  # its schedule's maxReplicas

    def of(self, baseline: int) -> int:
        return min(-(-baseline * self.percent // 100), self.most)

    def __str__(self) -> str:
        return f"{self.percent}%" + (f" up to {self.most}" if self.most < MAX_REPLICAS else "")


class DesiredCount(NamedTuple):
    """The highest of `floor`, its percentages and, with `or_baseline`, the workload's baseline."""

    floor: int
    or_baseline: bool = False
    percentages: tuple[Percentage, ...] = ()  # the highest first
    autoscaler_max: int | None = None

    @property
    def is_floor(self) -> bool:
        """Whether it is `atLeast`, which only ever raises a count."""
        return self.or_baseline and bool(self.floor or self.percentages)

    @property
    def is_plain(self) -> bool:
        return not (self.percentages or self.autoscaler_max)

    @property
    def may_lower(self) -> bool:
        """Whether it is below some baseline."""
        return not (
            self.or_baseline or any(percent >= 100 and most == MAX_REPLICAS for percent, most in self.percentages)
        )

    def resolve(self, baseline: int) -> int:
        count = max(self.floor, baseline) if self.or_baseline else self.floor
        return max(count, *(each.of(baseline) for each in self.percentages)) if self.percentages else count

    def plain(self, baseline: int) -> "DesiredCount":
        """As a provider takes it. A percentage of a baseline of 0 is that baseline, and no order to stop."""
        if self.is_plain:
            return self
        count = self.resolve(baseline)
        if self.percentages and count == baseline and (count > self.floor or not count):
            return DesiredCount(self.floor, or_baseline=True)
        return DesiredCount(count if self.percentages else self.floor, self.or_baseline)

    def overrules(self, other: "DesiredCount") -> bool:
        """Whether the other adds nothing to this one, whatever the baseline."""
        return self != other and highest([self, other]) == self

    @property
    def terms(self) -> list[int | str]:
        """It is the highest of these."""
        return [*["baseline"] * self.or_baseline, *map(str, self.percentages), *filter(None, [self.floor])] or [0]

    def __str__(self) -> str:
        first, *others = self.terms
        text = f"{first}, at least {' and '.join(map(str, others))}" if others else str(first)
        return text + (f", autoscalerMax {self.autoscaler_max}" if self.autoscaler_max else "")


BASELINE = DesiredCount(0, or_baseline=True)
ZERO = DesiredCount(0)


def desired_count(replicas: int | str) -> DesiredCount:
    """Of a number, "baseline", or a percentage such as "50%"."""
    if isinstance(replicas, int):
        return DesiredCount(replicas)
    if replicas == "baseline":
        return BASELINE
    return DesiredCount(0, False, (Percentage(percent),)) if (percent := int(replicas.removesuffix("%"))) else ZERO


def highest(desired_counts: Iterable[DesiredCount]) -> DesiredCount:
    floors, baselines, percentages, maximums = zip(*desired_counts, strict=True)
    or_baseline, kept = any(baselines), list[Percentage]()
    for each in sorted(sum(percentages, ()), reverse=True):
        if not (or_baseline and each.percent <= 100) and not (kept and each.most <= kept[-1].most):
            kept.append(each)
    return DesiredCount(max(floors), or_baseline, tuple(kept), max(filter(None, maximums), default=None))
