"""The entry point of spread selection: filter, rank, select and assign."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, warning
from kubetide.model.text import counted, listed, quote
from kubetide.spread.advice import advise
from kubetide.spread.assignment import assign
from kubetide.spread.budget import WORK_BUDGET, Budget
from kubetide.spread.candidates import NO_ROOM, Candidate, filter_clusters, rank
from kubetide.spread.placement import ClusterAffinity, Strategy
from kubetide.spread.problem import Problem
from kubetide.spread.request import SpreadPlan, SpreadRequest
from kubetide.spread.rules import Rule, problem_of, rules_of
from kubetide.spread.selection import reasons_left_out, refusal, select

# By how near the group came to a plan.
_CANNOT_BE_MET = ("too_few_groups", "infeasible", "not_enough_capacity")


class ClusterSelection(NamedTuple):
    """The chosen clusters, as places in the ranking."""

    ranked: Sequence[Candidate]
    chosen: Sequence[int]
    problem: Problem
    excluded: dict[str, str]
    findings: list[Finding]
    optimal: bool = True
    affinity_name: str | None = None

    def shares(self, strategy: Strategy, replicas: int, current: Mapping[str, int], key: str) -> dict[str, int]:
        names = [each.cluster.name for each in self.ranked]
        held = {cluster: count for cluster in self.chosen if (count := current.get(names[cluster]))}
        shares = assign(self.ranked, self.chosen, held, self.problem, strategy, replicas, key)
        return {names[cluster]: share for cluster, share in shares.items()}


def plan_spread(request: SpreadRequest, *, work_budget: int = WORK_BUDGET) -> SpreadPlan:
    """Choose clusters and their shares. Equal requests get equal plans, on any machine.

    Raises InvalidError with the code too_few_groups, not_enough_capacity, infeasible or undecided.
    """
    selection = select_clusters(request, work_budget)
    selected = [selection.ranked[cluster] for cluster in selection.chosen]
    assigned = selection.shares(request.placement.strategy, request.replicas, request.current, request.key)
    return SpreadPlan(
        selected=[each.cluster.name for each in selected],
        assigned=assigned,
        excluded=selection.excluded,
        optimal=selection.optimal,
        findings=[*selection.findings, *(advise(request, selected, assigned) if selected else ())],
        affinity_name=selection.affinity_name,
    )


def select_clusters(request: SpreadRequest, work_budget: int) -> ClusterSelection:
    if not (terms := request.placement.cluster_affinities):
        return _select_within(request.placement.cluster_affinity, request, work_budget)
    # A later group that can be met in full comes before an earlier one that needs best effort.
    attempts = [request.model_copy(update={"best_effort": False}), *([request] if request.best_effort else [])]
    failures = dict[str, InvalidError]()
    for attempt, term in product(attempts, terms):
        try:
            selection = _select_within(term, attempt, work_budget // len(terms))
        except InvalidError as failure:
            if failure.code not in _CANNOT_BE_MET:
                raise
            failures[term.affinity_name] = failure
        else:
            return selection._replace(affinity_name=term.affinity_name)
    causes = listed([f"{quote(name)}: {failure.message}" for name, failure in failures.items()], ". ")
    code = max((each.code for each in failures.values()), key=_CANNOT_BE_MET.index)
    raise refusal(code, f"none of clusterAffinities can be met. {causes}", "placement.clusterAffinities")


def _select_within(affinity: ClusterAffinity, request: SpreadRequest, work_budget: int) -> ClusterSelection:
    placement, replicas, strategy = request.placement, request.replicas, request.placement.strategy
    candidates, dropped = filter_clusters(request.clusters or (), placement, affinity, request.current)
    if not candidates:
        if replicas or (placement.spread_constraints and not request.best_effort):
            raise _nothing_eligible(request, dropped)
        return ClusterSelection([], [], problem_of([], [], 0), dropped, [])
    ranked = rank(candidates)
    rules = rules_of(placement, ranked, replicas)
    findings = _lowered_minimums(rules, dropped, request.best_effort)
    room_needed = replicas if strategy.is_capacity_bound else 0
    chosen, optimal = select(ranked, rules, room_needed, Budget(work_budget, len(ranked)))
    left_out = sorted(reasons_left_out(rules, chosen, len(ranked)).items())
    if not optimal:
        message = "the search used up its work budget; this set is valid, but a better-ranked one may exist"
        findings.append(warning("not_optimal", message, "placement.spreadConstraints"))
    excluded = {ranked[cluster].cluster.name: reason for cluster, reason in left_out} | dropped
    return ClusterSelection(ranked, chosen, problem_of(rules, ranked, room_needed), excluded, findings, optimal)


def _lowered_minimums(rules: Sequence[Rule], dropped: Mapping[str, str], best_effort: bool) -> list[Finding]:
    findings = []
    for rule in rules:
        if rule.exists >= rule.asked:
            continue
        message = f"only {rule.exists:,} of {counted(rule.asked, rule.noun)} can be used"
        if not best_effort:
            message += f"{_summary(dropped)}; lower minGroups, add clusters, or allow best effort"
            raise refusal("too_few_groups", message, rule.field)
        findings.append(warning("too_few_groups", f"{message}, so minGroups was lowered", rule.field))
    return findings


def _nothing_eligible(request: SpreadRequest, dropped: Mapping[str, str]) -> InvalidError:
    if request.replicas and NO_ROOM in dropped.values():
        message = f"{counted(request.replicas, 'replica')} cannot be placed: the eligible clusters have room for 0"
        return refusal("not_enough_capacity", message + _summary(dropped), "replicas")
    first = next(iter(request.placement.spread_constraints), None)
    wanted = counted(max(first.min_groups, 1), first.noun) if first else "1 cluster"
    cause = "there are no clusters; give at least one, or give no list and register some with `kubetide apply`"
    if dropped:
        cause = f"no cluster is eligible{_summary(dropped)}"
    return refusal("too_few_groups", f"0 of {wanted} can be used: {cause}", "clusters")


def _summary(dropped: Mapping[str, str]) -> str:
    """A failure has no `excluded`, and what the filter dropped is its likeliest cause."""
    example = {reason: name for name, reason in reversed(list(dropped.items()))}
    reasons = [
        f"{quote(example[reason])} {reason}" + (f", like {count - 1:,} more" if count > 1 else "")
        for reason, count in Counter(dropped.values()).most_common()
    ]
    return f" (left out: {listed(reasons, '; ')})" if reasons else ""
