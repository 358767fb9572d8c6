"""Checks valid manifests against what is stored already."""

from collections.abc import Iterator, Sequence

from kubetide.adapters.deadline import Deadline
from kubetide.manifests.batch import Checked
from kubetide.manifests.cluster_matching import Placer, why_skipped
from kubetide.manifests.neighbours import Neighbours
from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, under, warning
from kubetide.policy.schedule import Schedule
from kubetide.registry.calendars import check_none_is_in_use, missing_calendars
from kubetide.registry.dependencies import check_dependencies
from kubetide.registry.edits import Edit
from kubetide.registry.placement_guards import check_placements
from kubetide.state.installation import Installation


def check_edits(
    installation: Installation,
    checked: Sequence[Checked],
    edits: Sequence[Edit],
    prefixes: Sequence[str],
    deadline: Deadline,
    *,
    force: bool,
) -> list[Finding]:
    """Raises for an error, and gives all warnings. Each edit has a prefix for the fields of its findings."""
    if errors := [
        each for index, found in missing_calendars(installation, checked) for each in under(prefixes[index], [found])
    ]:
        raise InvalidError.of(errors)
    check_none_is_in_use(installation, edits)
    by_name = {each.name: prefix for each, prefix in zip(checked, prefixes, strict=False) if each.schedule}
    of_the_fleet = check_dependencies(installation, edits, by_name, force=force)
    of_the_fleet += check_placements(installation, edits, by_name, deadline, force=force)
    own = zip(prefixes, _among_the_stored(installation, checked, edits), strict=False)
    of_edits = zip(prefixes, (edit.findings for edit in edits), strict=True)
    return [each for prefix, found in (*own, ("", of_the_fleet), *of_edits) for each in under(prefix, found)]


def _among_the_stored(
    installation: Installation, checked: Sequence[Checked], edits: Sequence[Edit]
) -> Iterator[list[Finding]]:
    """The warnings of each manifest."""
    if not any(each.schedule or (each.cluster and each.cluster.spec.protected) for each in checked):
        yield from (each.findings for each in checked)
        return
    stored = installation.configuration()
    replaced = {each.edited.name for each in edits if each.edited.kind == "schedule"}
    others = [each for each in stored.schedules if each.name not in replaced]
    clusters = stored.clusters | {each.name: each.cluster for each in checked if each.cluster}
    neighbours = Neighbours(
        [each.schedule for each in checked if each.schedule],
        others,
        clusters,
        installation.settings.all_protected_namespaces,
    )
    for each in checked:
        if each.schedule:
            yield neighbours.revised(each.schedule, each.findings)
        else:
            yield [*each.findings, *_now_skipping(each, others)]


def _now_skipping(checked: Checked, stored: Sequence[Schedule]) -> Iterator[Finding]:
    if checked.cluster and checked.cluster.spec.protected:
        for schedule in filter(Placer({checked.name: checked.cluster}).skipping, stored):
            yield warning("protected", f"{schedule.name}: {why_skipped([checked.name])}", "spec.protected")
