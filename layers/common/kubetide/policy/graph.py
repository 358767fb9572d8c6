"""Which of a cluster's schedules depend on which: `dependsOn` and `requiredBy`, resolved to names."""

import re
from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from kubetide.policy.schedule import Schedule
from kubetide.policy.targets import is_glob

Node = TypeVar("Node", bound=Hashable)

# Leads add up along a chain. Past a week, the sum only costs time.
_LEADS_UP_TO_A_WEEK = (2 << 7 * 24 * 60) - 1
_MOST_CYCLES_NAMED = 100
_MOST_NAMES_IN_A_CYCLE = 20


class Acyclic(NamedTuple, Generic[Node]):
    edges: dict[Node, Collection[Node]]  # every node comes after those that it has an edge to
    cycles: list[list[Node]]  # each was cut between its last node and its first


def without_cycles(edges: Mapping[Node, Collection[Node]]) -> Acyclic[Node]:
    """A depth-first search. graphlib would stop at the first cycle, and a reconcile has to go on."""
    done, cycles, path = dict[Node, Collection[Node]](), list[list[Node]](), dict[Node, Collection[Node]]()
    stack: list[Iterator[Node]] = [iter(edges)]
    while stack:
        for node in stack[-1]:
            if node in done:
                continue
            if node not in path:
                path[node] = edges.get(node, ())
                stack.append(iter(path[node]))
                break
            last = next(reversed(path))
            path[last] = [other for other in path[last] if other not in path]
            if len(cycles) < _MOST_CYCLES_NAMED:
                cycles.append((nodes := list(path))[nodes.index(node) :])
        else:
            stack.pop()
            if path:
                node, others = path.popitem()
                done[node] = others
    return Acyclic(done, cycles)


def _reachable(start: str, edges: Mapping[str, Iterable[str]]) -> set[str]:
    """With the start itself."""
    found, unvisited = {start}, [start]
    while unvisited:
        new = set(edges.get(unvisited.pop(), ())) - found
        found |= new
        unvisited += new
    return found


class Graph:
    """`retiring` schedules claim nothing any more, but what they still hold is released in order. The workloads of
    `skipped` ones run all the time.

    A name that is not here is ignored, since that schedule may well apply only to other clusters.
    """

    def __init__(
        self, schedules: Sequence[Schedule] = (), retiring: Sequence[Schedule] = (), skipped: Sequence[Schedule] = ()
    ) -> None:
        self.schedules = {each.name: each for each in (*retiring, *schedules)}
        edges = {
            name: dict.fromkeys(other for other in each.depends_on if other in self.schedules)
            for name, each in self.schedules.items()
        }
        staying = {each.name for each in schedules}
        matches = self._add_required_by(edges, staying)
        self.dependencies, self.cycles = without_cycles(edges)
        self._below: dict[str, set[str]] = {}
        self.needed = set(chain(*self.dependencies.values()))
        self.has_edges = bool(self.needed)
        # Whatever runs in this cluster without a schedule may still need these.
        unmatched = (name for name, dependents in matches.items() if staying.isdisjoint(dependents))
        self.always_needed = dict.fromkeys(unmatched, "its requiredBy matches no schedule here")
        if skipped:
            whole = Graph([*schedules, *skipped]).dependencies
            raisable = {each.name for each in schedules if not each.placement}  # no need changes a share
            for each in skipped:
                why = f"{each.name} needs it, and skips this protected cluster"
                self.always_needed |= dict.fromkeys(raisable.intersection(whole[each.name]), why)

    def depends(self, dependent: str, dependency: str) -> bool:
        """Directly or not."""
        if dependent not in self._below:
            self._below[dependent] = _reachable(dependent, self.dependencies)
        return dependency != dependent and dependency in self._below[dependent]

    def lowest(self, names: Collection[str]) -> list[str]:
        """Those that depend on none of the others."""
        if len(names) == 1 or not self.has_edges:
            return list(names)
        return [name for name in names if not any(self.depends(name, other) for other in names)]

    @cached_property
    def lead_sums(self) -> int:
        """Bit n is set if some schedule starts n minutes ahead of a dependent, by the leads along a chain."""
        of_dependents, found = dict.fromkeys(self.dependencies, 0), 0
        for name, others in reversed(self.dependencies.items()):
            sums = of_dependents[name] << self.schedules[name].lead_minutes & _LEADS_UP_TO_A_WEEK
            found |= sums
            for other in others:
                of_dependents[other] |= sums | 1
        return found

    @property
    def longest_lead_minutes(self) -> int:
        return max(self.lead_sums.bit_length() - 1, 0)

    def _add_required_by(self, edges: dict[str, dict[str, None]], staying: set[str]) -> dict[str, list[str]]:
        """Returns what each `requiredBy` matches. A glob skips what is written down by name as coming before."""
        requiring = [each for each in self.schedules.values() if each.required_by]
        matches = {each.name: [name for name in each.required_by if name in self.schedules] for each in requiring}
        _add_edges(edges, matches)
        names = sorted(self.schedules) if requiring else []
        for each in requiring:
            if patterns := list(filter(is_glob, each.required_by)):
                # One that is being replaced must not form a cycle with its successor.
                skipped = _reachable(each.name, edges) | (set() if each.name in staying else matches.keys())
                matches[each.name] += [
                    name for glob in patterns for name in _matching(glob, names) if name not in skipped
                ]
        _add_edges(edges, matches)
        return matches


def _matching(glob: str, sorted_names: Sequence[str]) -> Iterable[str]:
    """Only the names that start as it does are tried."""
    start = re.split(r"[*?\[]", glob, maxsplit=1)[0]
    candidates = sorted_names[bisect_left(sorted_names, start) : bisect_left(sorted_names, start + "\U0010ffff")]
    return candidates if glob == f"{start}*" else (name for name in candidates if fnmatchcase(name, glob))


def _add_edges(edges: dict[str, dict[str, None]], dependents: Mapping[str, Iterable[str]]) -> None:
    for name, others in dependents.items():
        for other in others:
            edges[other][name] = None


NO_GRAPH = Graph()


def graph_of(
    schedules: Sequence[Schedule], retiring: Sequence[Schedule] = (), skipped: Sequence[Schedule] = ()
) -> Graph:
    """Most clusters have no dependencies, and share one empty graph."""
    return (
        Graph(schedules, retiring, skipped)
        if any(each.is_ordered for each in (*schedules, *retiring, *skipped))
        else NO_GRAPH
    )


def describe_cycle(names: Sequence[str]) -> str:
    shown = [*names[:_MOST_NAMES_IN_A_CYCLE], *(["..."] if names[_MOST_NAMES_IN_A_CYCLE:] else []), names[0]]
    fix = "remove one of these dependencies, or order two requiredBy globs with a dependsOn"
    return f"these schedules depend on each other in a cycle: {' -> '.join(shown)}; {fix}"
