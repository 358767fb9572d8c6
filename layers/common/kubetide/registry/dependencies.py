"""Refuses edits after which the stored schedules' dependencies would be broken."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from kubetide.manifests.dependencies import dependency_errors
from kubetide.model.errors import ConflictError, InvalidError
from kubetide.model.findings import Finding, error, under, warning
from kubetide.model.text import quote
from kubetide.policy.desired import ZERO
from kubetide.registry.edits import Edit
from kubetide.state.configuration import Configuration
from kubetide.state.installation import Installation
from kubetide.state.records import SCHEDULE


def check_dependencies(
    installation: Installation, edits: Sequence[Edit], prefixes: Mapping[str, str], *, force: bool
) -> list[Finding]:
    """Returns warnings. `prefixes` has the request's schedules, each with what its fields are to start with."""
    changes = [change for edit in edits for change in edit.changes]
    records = chain((change.record for change in changes if change.record), installation.store.scan(SCHEDULE))
    if not changes or not any('"dependsOn"' in each.body or '"requiredBy"' in each.body for each in records):
        return []  # which spares most fleets the parsing of every schedule
    before = installation.configuration()
    after = before.after(changes)
    _check_none_is_missed(before, after)
    if errors := _new_errors(before, after, prefixes):
        raise InvalidError.of(errors)
    if not force:
        _check_none_is_abandoned(before, after)
    return list(_released_without_dependencies(before, after))


def _check_none_is_missed(before: Configuration, after: Configuration) -> None:
    deleted = after.deleting.keys() - before.deleting.keys()
    for schedule in after.schedules:
        for name in deleted.intersection(schedule.depends_on):
            raise ConflictError(
                f"the schedule {quote(name)} cannot be deleted, since {quote(schedule.name)} has it in dependsOn; "
                "remove it there first, or delete both in one command",
                code="has_dependents",
            )


def _new_errors(before: Configuration, after: Configuration, prefixes: Mapping[str, str]) -> list[Finding]:
    """A cycle that two requests at once have stored does not stop other people's edits."""
    where = "in the store or in this request"
    faults = dependency_errors(after.schedules, after.clusters, where)
    old = dependency_errors(before.schedules, before.clusters, where) if faults else []
    in_old_cycle = {name for name, finding in old if finding.code == "cycle"}
    given = [each for name, finding in faults if name in prefixes for each in under(prefixes[name], [finding])]
    return given or [
        error("cycle", f"the stored schedule {quote(name)}: {finding}")
        for name, finding in faults
        if finding.code == "cycle" and name not in in_old_cycle
    ]


def _check_none_is_abandoned(before: Configuration, after: Configuration) -> None:
    """A schedule without windows sleeps for good once nothing needs it, also under workloads that were released."""
    for cluster in sorted(before.clusters.keys() & after.clusters.keys()):
        no_longer_needed = before.graph_on(cluster).needed - after.graph_on(cluster).needed
        for schedule in after.schedules_on(cluster) if no_longer_needed else ():
            timetable = schedule.timetable
            sleeps = timetable and not timetable.windows and timetable.otherwise == ZERO
            is_kept_up = schedule.name in after.graph_on(cluster).always_needed
            if sleeps and not is_kept_up and schedule.name in no_longer_needed:
                raise ConflictError(
                    f"the schedule {quote(schedule.name)} has no windows and would lose its last dependent in "
                    f"{quote(cluster)}, so it would sleep for good under any workload that still uses it; "
                    "delete it too, give it `otherwise: baseline` first, or add --force",
                    code="last_dependent",
                )


def _released_without_dependencies(before: Configuration, after: Configuration) -> Iterator[Finding]:
    """The workloads of a deleted schedule run day and night, but what they use goes on sleeping."""
    deleted, left = after.deleting.keys() - before.deleting.keys(), dict[str, set[str]]()
    for cluster in before.clusters.keys() & after.clusters.keys() if deleted else ():
        dependencies, graph = before.graph_on(cluster).dependencies, after.graph_on(cluster)
        for name in deleted & dependencies.keys():
            left.setdefault(name, set()).update(set(dependencies[name]) - deleted - graph.always_needed.keys())
    for name, others in sorted(left.items()):
        if needed := ", ".join(sorted(others)[:5]):
            yield warning(
                "dependency_sleeps",
                f"the workloads of {quote(name)} will run all the time, but no longer keep {needed} "
                "awake; if they still need that, keep the schedule, with no windows and `otherwise: baseline`",
            )
