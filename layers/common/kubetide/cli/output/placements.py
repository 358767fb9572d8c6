"""Shares as tables."""

from collections.abc import Sequence

from kubetide.cli.output.printing import print_table, say, tell
from kubetide.placement.reports import PlacementStatus, ShareChange


def print_placements(placements: Sequence[PlacementStatus]) -> None:
    """A row for each placement, and under it one for each of its clusters."""
    rows = list[Sequence[object]]()
    for each in placements:
        known = [row.ready for row in each.clusters if row.ready is not None]
        ready = sum(known) if known else None
        rows.append((each.schedule, "(total)", each.total, ready, each.state, each.message))
        rows += [(each.schedule, row.name, row.share, row.ready, row.state, row.reason) for row in each.clusters]
    print_table(("SCHEDULE", "CLUSTER", "SHARE", "READY", "STATE", "MESSAGE"), rows)


def print_share_changes(changes: Sequence[ShareChange], *, after_other_lines: bool = False) -> None:
    rows = [
        (each.schedule, name, each.before.get(name, 0), each.after.get(name, 0))
        for each in changes
        for name in sorted({**each.before, **each.after})
    ]
    if rows:
        if after_other_lines:
            say()
        print_table(("SCHEDULE", "CLUSTER", "BEFORE", "AFTER"), rows)
    for each in (each for each in changes if each.message):
        tell(f"warning: {each.schedule}: {each.message}")
