"""Sorts the workloads of a namespace by the rules that take them, so that each has one schedule for all its rules."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from kubetide.admission.fields import peek
from kubetide.manifests.convert.rules import ForeignRule, Label, WorkloadChoice, can_all_hold
from kubetide.manifests.convert.source import unconvertible
from kubetide.manifests.convert.workloads import WorkloadName
from kubetide.model.base import JsonObject
from kubetide.model.text import quote
from kubetide.policy.targets import Kind

_MOST_OVERLAPS = 200

_Taker: TypeAlias = tuple[ForeignRule, WorkloadChoice]


@dataclass(eq=False)
class Group:
    """The workloads that just these rules take. The targets of the groups that it `outranks` take them too."""

    rules: tuple[ForeignRule, ...]
    selections: list[WorkloadChoice] = field(default_factory=list)
    outranks: set["Group"] = field(default_factory=set)


def group_workloads(rules: Sequence[ForeignRule], objects: Mapping[WorkloadName, JsonObject]) -> list[Group]:
    """For the rules of one namespace. A group comes after those that it outranks."""
    by_kind = defaultdict[Kind, list[_Taker]](list)
    for rule in rules:
        for selection in rule.selections:
            by_kind[selection.kind].append((rule, selection))
    groups: dict[tuple[ForeignRule, ...], Group] = {}
    for takers in by_kind.values():
        for part, of_part in _by_name(takers, objects):
            found: dict[frozenset[Label], Group] = {}
            for labels in _label_combinations(of_part):
                members = tuple(rule for rule, selection in of_part if selection.labels <= labels)
                group = groups.setdefault(members, Group(members))
                group.selections.append(part._replace(labels=labels))
                group.outranks.update(other for fewer, other in found.items() if fewer < labels)
                found[labels] = group
    return sorted(groups.values(), key=lambda group: len(group.rules))


def _by_name(
    takers: list[_Taker], objects: Mapping[WorkloadName, JsonObject]
) -> Iterator[tuple[WorkloadChoice, list[_Taker]]]:
    """All the workloads that no rule names, and then each of the others, with the rules that may take them."""
    wide = [taker for taker in takers if not taker[1].name]
    _check_number(len(wide))
    named: dict[str, list[_Taker]] = {name: [] for _, selection in wide for name in sorted(selection.excluded)}
    for rule, selection in takers:
        if selection.name:
            named.setdefault(selection.name, []).append((rule, selection))
    if wide:
        yield wide[0][1]._replace(excluded=frozenset(named)), wide
    rule, first = takers[0]
    for name, of_name in named.items():
        _check_number(len(of_name))
        of_name += [taker for taker in wide if name not in taker[1].excluded]
        data = objects.get(WorkloadName(rule.namespace, first.kind, name))
        yield WorkloadChoice(first.api_version, first.kind, name), _by_known_labels(of_name, name, data)


def _by_known_labels(takers: list[_Taker], name: str, data: JsonObject | None) -> list[_Taker]:
    """A target with a name can test only one label, so with more they are tested here."""
    if data is None and len({label for _, selection in takers for label in selection.labels}) <= 1:
        return takers
    labels = peek(data, "metadata", "labels")
    if data is None:
        labels = {each.key: each.value for _, taken in takers if taken.name for each in taken.labels if each.is_wanted}
        for rule, selection in takers:
            if selection.labels:
                message = f"the labels of the {selection.kind.name} {quote(name)} are guessed; add it to the input"
                rule.draft.differs(message, "spec.excludeRef", "spec.includeRef")
    return [
        (rule, selection._replace(labels=frozenset()))
        for rule, selection in takers
        if all((labels.get(each.key) == each.value) == each.is_wanted for each in selection.labels)
    ]


def _label_combinations(takers: list[_Taker]) -> list[frozenset[Label]]:
    found: dict[frozenset[Label], None] = {}
    for _, selection in takers:
        joined = (selection.labels | other for other in (frozenset[Label](), *found))
        found |= dict.fromkeys(filter(can_all_hold, joined))
        _check_number(len(found))
    return sorted(found, key=len)


def _check_number(overlaps: int) -> None:
    if overlaps > _MOST_OVERLAPS:
        message = f"the objects of its namespace can overlap in more than {_MOST_OVERLAPS} ways; convert fewer at once"
        raise unconvertible(message, "metadata.namespace")
