"""The entry point of spread selection: filter, rank, select and assign."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product

from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, warning
from kubetide.model.text import counted, quote
from kubetide.spread.advice import advise, listed
from kubetide.spread.assignment import assign
from kubetide.spread.budget import WORK_BUDGET, Budget
from kubetide.spread.candidates import NO_ROOM, filter_clusters, rank
from kubetide.spread.placement import ClusterAffinity
from kubetide.spread.request import SpreadPlan, SpreadRequest
from kubetide.spread.rules import Rule, problem_of, rules_of
from kubetide.spread.selection import reasons_left_out, refusal, select

# By how near the group came to a plan.
_CANNOT_BE_MET = ("too_few_groups", "infeasible", "not_enough_capacity")


def plan_spread(request: SpreadRequest, *, work_budget: int = WORK_BUDGET) -> SpreadPlan:
    """Choose clusters and their shares. Equal requests get equal plans, on any machine.

    Raises InvalidError with the code too_few_groups, not_enough_capacity, infeasible or undecided.
    """
    if not (terms := request.placement.cluster_affinities):
        return _plan_within(request.placement.cluster_affinity, request, work_budget)
    # A later group that can be met in full comes before an earlier one that needs best effort.
    attempts = [request.model_copy(update={"best_effort": False}), *([request] if request.best_effort else [])]
    failures = dict[str, InvalidError]()
    for attempt, term in product(attempts, terms):
        try:
            plan = _plan_within(term, attempt, work_budget // len(terms))
        except InvalidError as failure:
            if failure.code not in _CANNOT_BE_MET:
                raise
            failures[term.affinity_name] = failure
        else:
            return plan.model_copy(update={"affinity_name": term.affinity_name})
    causes = listed([f"{quote(name)}: {failure.message}" for name, failure in failures.items()], ". ")
    code = max((each.code for each in failures.values()), key=_CANNOT_BE_MET.index)
    raise refusal(code, f"none of clusterAffinities can be met. {causes}", "placement.clusterAffinities")


def _plan_within(affinity: ClusterAffinity, request: SpreadRequest, work_budget: int) -> SpreadPlan:
    placement, replicas, strategy = request.placement, request.replicas, request.placement.strategy
    candidates, dropped = filter_clusters(request.clusters or (), placement, affinity, request.current)
    if not candidates:
        if replicas or (placement.spread_constraints and not request.best_effort):
            raise _nothing_eligible(request, dropped)
        return SpreadPlan(selected=[], assigned={}, excluded=dropped, optimal=True, findings=[])
    ranked = rank(candidates)
    rules = rules_of(placement, ranked, replicas)
    findings = _lowered_minimums(rules, dropped, request.best_effort)
    room_needed = replicas if strategy.is_capacity_bound else 0
    chosen, optimal = select(ranked, rules, room_needed, Budget(work_budget, len(ranked)))
    shares = assign(ranked, chosen, problem_of(rules, ranked, room_needed), strategy, replicas, request.key)

    names = [candidate.cluster.name for candidate in ranked]
    assigned = {names[cluster]: share for cluster, share in shares.items()}
    left_out = sorted(reasons_left_out(rules, chosen, len(ranked)).items())
    if not optimal:
        message = "the search used up its work budget; this set is valid, but a better-ranked one may exist"
        findings.append(warning("not_optimal", message, "placement.spreadConstraints"))
    return SpreadPlan(
        selected=[names[cluster] for cluster in chosen],
        assigned=assigned,
        excluded={names[cluster]: reason for cluster, reason in left_out} | dropped,
        optimal=optimal,
        findings=[*findings, *advise(request, [ranked[cluster] for cluster in chosen], assigned)],
    )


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
