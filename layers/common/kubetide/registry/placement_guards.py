"""Refuses edits that would take a placed workload's replicas away unnoticed, and warns of what cannot be met."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from kubetide.adapters.deadline import Deadline
from kubetide.manifests.placed import totals_of
from kubetide.model.errors import ConflictError, InvalidError
from kubetide.model.findings import Finding, error, warning
from kubetide.model.text import listed, quote
from kubetide.registry.edits import Edit
from kubetide.state.cluster_state import held_for, read_states
from kubetide.state.configuration import Configuration
from kubetide.state.installation import Installation
from kubetide.state.placed import Placed
from kubetide.state.records import CLUSTER, PLACEMENT, SCHEDULE


def check_placements(
    installation: Installation, edits: Sequence[Edit], prefixes: Mapping[str, str], deadline: Deadline, *, force: bool
) -> list[Finding]:
    """Returns warnings. `prefixes` has the request's schedules, each with what its fields are to start with."""
    changes = [change for edit in edits for change in edit.changes]
    changed = {each.key: each.record for each in changes if each.partition == SCHEDULE and each.record}
    if not (changed or any(each.partition == CLUSTER for each in changes)):
        return []
    if not (
        any('"placement"' in each.body for each in changed.values()) or any(installation.store.scan(PLACEMENT, page=1))
    ):
        return []  # which spares most fleets the parsing of every schedule
    before = installation.configuration()
    after = before.after(changes)
    if rivals := _rivals(after):
        new = sorted(rivals.keys() - _rivals(before).keys())
        if errors := [_rivalry(names, rivals[names], prefixes) for names in new]:
            raise InvalidError.of(errors)
    shares = {name: each.shares for name, each in before.placements.items()} | before.broken_placements()
    for name in () if force else sorted(changed.keys() & shares.keys()):
        if name in after.deleting:
            _check_deletion(installation, name, before.placements.get(name), after)
        elif shares[name].counts:
            _check_change(name, shares[name].target, after)
    given = (each for name, each in after.placements.items() if name in changed and name in prefixes)
    deleted = (
        each for name, each in before.placements.items() if name in changed and after.deleting.get(name) == "release"
    )
    findings = [found for each in given if not deadline.has_passed for found in _unmet(each, prefixes[each.name])]
    return findings + [found for each in deleted for found in _after_deletion(each, after)]


def _rivals(configuration: Configuration) -> dict[tuple[str, str], str]:
    """Pairs of placements of one workload, each with a cluster that both select."""
    owners, found = dict[tuple[str, str], str](), dict[tuple[str, str], str]()
    targets = Counter(each.shares.target for each in configuration.placements.values())
    for name, placed in sorted(configuration.placements.items()):
        for cluster in sorted(placed.members.names) if targets[placed.shares.target] > 1 else ():
            if (owner := owners.setdefault((placed.shares.target, cluster), name)) != name:
                found.setdefault((owner, name), cluster)
    return found


def _rivalry(names: tuple[str, str], cluster: str, prefixes: Mapping[str, str]) -> Finding:
    both = " and ".join(map(quote, names))
    message = f"the schedules {both} would both place one workload in {quote(cluster)}; keep one"
    return error("conflict", message, *[f"{prefixes[name]}spec.placement" for name in names if name in prefixes][:1])


def _check_deletion(installation: Installation, name: str, placed: Placed | None, after: Configuration) -> None:
    """`placed` is None if the schedule has errors."""
    heirs = after.placements.taken_over[name]
    if after.deleting[name] == "orphan" or heirs == 1 or (placed and placed.is_deleted):
        return
    if heirs:
        what = f"several placements would take over from {quote(name)}, and none would wait for another's replicas"
        fix = "keep each one's total at what its clusters run, and add --force"
        raise ConflictError(f"{what}; {fix}", code="needs_force")
    if placed is None:
        what = f"{quote(name)} has errors, so its replicas might stop before others are ready"
        raise ConflictError(f"{what}; correct it first, or add --force or --orphan", code="needs_force")
    _check_baselines(installation, placed)


def _check_change(name: str, target: str, after: Configuration) -> None:
    if name not in after.placements:
        what = f"without its placement, {quote(name)} would run its whole count in every cluster at once"
        raise ConflictError(f"{what}; to do that, add --force", code="needs_force")
    if after.placements[name].shares.target != target:
        what = f"{target} would return to its baselines in every cluster at once"
        raise ConflictError(f"{what}; delete {quote(name)} first, or add --force", code="needs_force")


def _check_baselines(installation: Installation, placed: Placed) -> None:
    observations, running, baselines = installation.observations(), 0, 0
    counts = placed.shares.counts
    if not counts:  # it may hold replicas all the same, taken over or from before it had shares
        states = read_states(installation.store)
        labels = placed.predecessors | {placed.schedule.label}
        counts = {cluster: 0 for cluster, state in states.items() if labels & held_for(state)}
    for cluster, count in counts.items():
        seen = observations[cluster].placements.get(placed.name) if cluster in observations else None
        if seen and seen.left_out and seen.step not in ("held", "pending"):
            continue
        running += max(0 if seen.left_out else count, seen.running) if seen else count
        if seen and cluster not in placed.shares.failed:
            baselines += 0 if seen.may_idle else seen.baseline
    if baselines < running:
        raise ConflictError(
            f"{quote(placed.name)} runs {running:,} replicas, and its clusters' baselines add up to {baselines:,}; "
            "add --force to return to those, or delete it with --orphan to leave the counts as they are",
            code="needs_force",
        )


def _after_deletion(placed: Placed, after: Configuration) -> Iterator[Finding]:
    if placed.name in after.placements.taken_over:
        return
    idle = (each for each in placed.members.tainted if not placed.shares.counts.get(each.name, True))
    names = [each.name for each in idle if any(taint.effect == "NoExecute" for taint in each.taints)]
    if names:
        yield warning(
            "drained", f"{quote(placed.name)} returns to its baseline in drained clusters too: {listed(names)}"
        )
    own = placed.schedule.targets[0]
    others = {each for cluster in placed.clusters for each in after.schedules_on(cluster) if each.may_lower}
    key = own.kind, own.namespaces[0], own.name or ""
    if heirs := sorted(each.name for each in others if any(target.may_claim(*key) for target in each.targets)):
        message = f"once {quote(placed.name)} is gone, {listed(heirs)} may take its workload below its baselines"
        yield warning("claimed_next", f"{message}; to prevent that, leave it out there with excludeNames")


def _unmet(placed: Placed, prefix: str) -> Iterator[Finding]:
    """Only a warning, since its clusters may be registered next. The tick, which also knows the room, has a failure."""
    from kubetide.placement.division import Divider

    schedule = placed.schedule
    assert schedule.placement
    assert schedule.timetable
    divider, totals = (
        Divider(placed.name, schedule.placement, placed.members.with_available({})),
        totals_of(schedule.timetable),
    )
    for total in dict.fromkeys(totals[:1] + totals[-1:]):
        if problem := divider.divide(total, placed.shares.shares, away=divider.drained()).problem:
            message = f"a total of {total:,} cannot be placed on the registered clusters: {problem}"
            yield warning("cannot_be_met", message, f"{prefix}spec.placement")
            return
