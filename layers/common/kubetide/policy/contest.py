"""In words: what each schedule, override and dependent desires of a target, and why one of them wins."""

from collections.abc import Iterator

from kubetide.policy.decision import Decider
from kubetide.policy.observed import Observed
from kubetide.policy.plan import Plan
from kubetide.policy.protection import is_excluded
from kubetide.policy.schedule import Override


def what_is_desired(target: Observed, decider: Decider, need: str | None) -> Iterator[str]:
    claimants = decider.claimants(target)
    counting, outranked = decider.counting(claimants)
    for each in claimants:
        if each in outranked:
            why = f"its priority {each.priority} is below {counting[0].priority}"
            yield f"{decider.explain(each)}; it does not count, since {why}"
        else:
            yield decider.explain(each)
    yield from map(str, decider.overrides_on(target.key.namespace, claimants) if claimants else ())
    if need:
        yield f"at least baseline: {need}"


def why_it_wins(target: Observed, plan: Plan, decider: Decider, need: str | None) -> str | None:
    """None if there was nothing to choose between, or the choice is not carried out."""
    namespace, claimants = target.key.namespace, decider.claimants(target)
    if frozen := next((each for each in claimants if each.is_frozen), None):
        return f"{frozen.name}: a schedule that is suspended or has errors freezes it, whatever the priority"
    if not claimants or plan.action not in ("scaled", "unchanged") or is_excluded(target):
        return None
    winner = decider.choose(namespace, claimants, target.baseline(), need).source
    if winner is None:
        return "its dependents: what they need has at least its baseline"
    if isinstance(winner, Override):
        replaces = decider.is_overridden(target)
        rules = ["an override with a number replaces the schedules" if replaces else "it asks for more"]
        rules += ["this is the highest override"] if decider.overrides_on(namespace, claimants)[1:] else []
        return f"override {winner.id}: {', and '.join(rules)}"
    counting, outranked = decider.counting(claimants)
    rules = [f"its priority {winner.priority} is the highest of those that desire a count now"] if outranked else []
    rules += [f"its count is the highest of {len(counting)} with the same priority"] if counting[1:] else []
    rules = rules or ["no other schedule desires a count now"] * bool(counting and claimants[1:])
    return f"{winner.name}: {', and '.join(rules)}" if rules else None
