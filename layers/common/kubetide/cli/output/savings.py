"""A report of savings in a terminal: a table with bars for each figure that is not 0."""

import math
import sys
from collections.abc import Sequence
from datetime import time, timedelta

from kubetide.cli.output.chart import number
from kubetide.cli.output.printing import print_table, say
from kubetide.model.times import format_time, in_utc
from kubetide.reporting.savings.report import BY_LABEL, MachineHours, PodHours, SavingsPage, SavingsReport

_BAR = 24
_MOST_ROWS = 50
_TITLES = {
    "freed": "Freed: the requests of pods that did not run. They become money only when nodes go.",
    "removed": "Removed: the nodes and databases that kubetide took away. Do not add this to what was freed.",
    "added": "Added: the requests of pods above a baseline.",
    "kept_awake": "Kept awake by overrides: the requests of pods that would have been asleep.",
}

_Row = tuple[str, PodHours | MachineHours]


def print_savings(report: SavingsReport) -> None:
    since, until = in_utc(report.since), in_utc(report.until)
    period = f"from {since.date()} to {(until - timedelta(days=1)).date()}, in UTC"
    period = period if since.time() == time() else f"from {format_time(since)} until {format_time(until)}"
    say(f"{'Observed' if isinstance(report, SavingsPage) else 'Estimated'} {period}")
    shown = [figure for figure in _TITLES if _has_hours(getattr(report.total, figure))]
    for figure in shown:
        say()
        say(_TITLES[figure])
        _print_figure(
            report, [(each.key, getattr(each, figure)) for each in report.items], getattr(report.total, figure)
        )
    if not shown:
        say("Nothing is freed, added or removed in this period.")


def _print_figure(report: SavingsReport, rows: Sequence[_Row], total: PodHours | MachineHours) -> None:
    def weight(hours: PodHours | MachineHours) -> float:
        return hours.cost if total.cost else sum(value for _, value in hours)

    rows = sorted((row for row in rows if _has_hours(row[1])), key=lambda row: -weight(row[1]))
    fields = [name for name, value in total if name != "cost" and value]
    mark = "█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#"
    longest = max((weight(each) for _, each in rows), default=0)

    def cells(key: str, hours: PodHours | MachineHours, bar: str) -> list[str]:
        return [key, *(number(getattr(hours, name)) for name in fields), f"{hours.cost:,.2f}", bar or " "]

    lines = [
        cells(key, each, mark * math.ceil(weight(each) / (longest or 1) * _BAR)) for key, each in rows[:_MOST_ROWS]
    ]
    header = [report.by.removeprefix(BY_LABEL), *(name.replace("_", " ") for name in fields), report.currency, ""]
    print_table(list(map(str.upper, header)), [*lines, *[cells("total", total, "")] * (len(rows) > 1)])
    if len(rows) > _MOST_ROWS:
        say(f"The total includes {len(rows) - _MOST_ROWS:,} more, which -o csv lists.")


def _has_hours(hours: PodHours | MachineHours) -> bool:
    return any(value for _, value in hours)
