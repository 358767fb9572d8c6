"""How much of a target runs, against how much would run without kubetide."""

from collections.abc import Sequence
from typing import NamedTuple


class Size(NamedTuple):
    cpus: float = 0
    gib: float = 0
    gpus: float = 0


class Unit(NamedTuple):
    """The pods, nodes or database instances of one size that a count of 1 stands for."""

    number: float = 1
    size: Size = Size()
    instance_type: str = ""


class Usage(NamedTuple):
    """`running` is in pods, nodes or instances. The other numbers are counts, as a schedule writes them."""

    baseline: int  # under an autoscaler, its minimum
    asked: int  # what its settings ask for now
    running: float
    units: Sequence[Unit]
    raised_to: int = 0  # what kubetide wrote. Anything above that is someone else's doing
    usual_maximum: int | None = None  # of an autoscaler, if kubetide has raised it
    is_ours: bool = True  # False if a count below the baseline is not kubetide's doing
    units_are_seen: bool = True  # False while it has no nodes from which to tell

    @property
    def per_count(self) -> float:
        return sum(unit.number for unit in self.units)

    @property
    def missing(self) -> float:
        """What was asked for and does not start is a failure, and no saving."""
        return max(self.baseline * self.per_count - max(self.running, self.asked * self.per_count), 0) * self.is_ours

    @property
    def added(self) -> float:
        each = self.per_count
        above_maximum = 0 if self.usual_maximum is None else self.running - self.usual_maximum * each
        return max(min(self.running, self.raised_to * each) - self.baseline * each, above_maximum, 0)

    def kept_above(self, count: int) -> float:
        """What runs beyond that count, up to the baseline."""
        return max(min(self.running, min(self.asked, self.baseline) * self.per_count) - count * self.per_count, 0)

    def settled_at(self, count: int) -> "Usage":
        return Usage(self.baseline, count, count * self.per_count, self.units, raised_to=count)
