"""A chart in characters: a row for each day, and a cell for each half hour."""

import math
import sys
from collections.abc import Iterator, Sequence

from kubetide.cli.output.chart import Bar, Chart, day_label, number

_CELL_MINUTES = 30
_CELLS = 24 * 60 // _CELL_MINUTES
# Zero, `keep`, and then rising counts.
_BLOCKS, _PLAIN = "·░▁▂▃▄▅▆▇█", ".~_-=+*#"


def chart_lines(chart: Chart) -> Iterator[str]:
    marks = _BLOCKS if (sys.stdout.encoding or "").lower().startswith("utf") else _PLAIN
    peak = chart.peak

    def mark(bar: Bar) -> str:
        count = chart.count(bar.desired)
        if bar.desired is None or count == 0:
            return marks[bar.desired is None]
        return marks[1 + math.ceil(count / peak * (len(marks) - 2))]

    yield f"{chart.name} ({chart.zone})"
    yield f"{'':16}{''.join(f'{hour:<6}' for hour in range(0, 24, 3))}  {chart.unit}"
    for day, bars in chart.days.items():
        cells = "".join(mark(bar) if bar else " " for bar in _highest_in_each_cell(chart, bars))
        holiday = f"  {chart.holidays[day]}" if day in chart.holidays else ""
        yield f"{day_label(day)}  {cells}  {number(chart.replica_hours(bars)):>6}{holiday}"
    by_count = {bar.desired: bar for bar in sorted(chart.bars, key=lambda bar: chart.count(bar.desired))}
    yield f"{'':16}" + "   ".join(f"{mark(bar)} {chart.label(desired)}" for desired, bar in by_count.items())
    yield f"{chart.summary()}."
    if assumption := chart.assumption():
        yield f"{assumption}; --baseline sets it."


def _highest_in_each_cell(chart: Chart, bars: Sequence[Bar]) -> list[Bar | None]:
    cells: list[Bar | None] = [None] * _CELLS
    for bar in sorted(bars, key=lambda bar: chart.count(bar.desired)):
        first, last = bar.first_minute // _CELL_MINUTES, (bar.first_minute + bar.minutes - 1) // _CELL_MINUTES
        cells[first : last + 1] = [bar] * (last + 1 - first)
    return cells
