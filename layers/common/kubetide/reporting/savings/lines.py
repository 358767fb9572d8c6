"""Amounts by figure, namespace and schedule. A table of them holds either rates or, times seconds, totals."""

from collections.abc import Container, Iterable
from operator import add, mul, sub
from typing import Literal, TypeAlias

from kubetide.policy.usage import Usage

Figure: TypeAlias = Literal["freed", "added", "keptAwake", "nodes", "databases"]
# The figure, the namespace, the schedule and the instance type. Plain tuples, since a report reads a million.
Line: TypeAlias = tuple[Figure, str, str, str]
# Pods, nodes or instances, and their CPUs, GiB and GPUs.
Amounts: TypeAlias = tuple[float, ...]
Table: TypeAlias = dict[Line, Amounts]

# Stands for the namespaces and schedules that did not fit into a record. No real name has brackets.
OTHER = "(other)"
_NOTHING = (0.0,) * 4


def add_to(table: Table, rows: Iterable[tuple[Line, Amounts]], times: float = 1) -> None:
    for line, amounts in rows if times else ():
        more = tuple(each * times for each in amounts)
        table[line] = tuple(map(add, table[line], more)) if line in table else more


def rows_of(figure: Figure, namespace: str, schedule: str, usage: Usage, number: float) -> list[tuple[Line, Amounts]]:
    """So many of a target's pods, nodes or instances, in the mix that it has."""
    shares = ((unit, number * unit.number / usage.per_count) for unit in usage.units if number)
    return [
        ((figure, namespace, schedule, unit.instance_type), (share, *(share * each for each in unit.size)))
        for unit, share in shares
    ]


def lasting(before: Table, after: Table) -> Table:
    """The rates between two observations: nobody knows when one changed, so the lower counts.

    The schedule is the earlier one, which decided in between. An override keeps a workload awake until a reconcile ends
    that, so there the earlier rate counts.
    """
    if any(namespace == OTHER for _, namespace, _, _ in before):
        after = folded(after, {namespace for _, namespace, _, _ in before})
    rates = {
        line: amounts if line[0] == "keptAwake" else tuple(map(min, amounts, after.get(line, _NOTHING)))
        for line, amounts in before.items()
    }
    gone, new = _beyond(before, rates), _beyond(after, rates)  # where both are so, another schedule has taken over
    for line, amounts in before.items():
        if (same := _of_any_schedule(line)) in gone and same in new:
            shares = (min(then / first, 1) if first else 0 for first, then in zip(gone[same], new[same], strict=True))
            add_to(rates, [(line, tuple(map(mul, map(sub, amounts, rates[line]), shares)))])
    return {line: amounts for line, amounts in rates.items() if any(amounts)}


def folded(table: Table, named: Container[str]) -> Table:
    """With all but the named namespaces as one."""
    smaller = Table()
    for line, amounts in table.items():
        add_to(smaller, [(line if line[1] in named else (line[0], OTHER, OTHER, line[3]), amounts)])
    return smaller


def _beyond(table: Table, least: Table) -> Table:
    rest = Table()
    for line, amounts in table.items():
        if amounts != least.get(line):
            add_to(rest, [(_of_any_schedule(line), tuple(map(sub, amounts, least.get(line, _NOTHING))))])
    return rest


def _of_any_schedule(line: Line) -> Line:
    return line[0], line[1], "", line[3]
