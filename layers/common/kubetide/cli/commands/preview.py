"""kubetide preview."""

from datetime import datetime, time
from pathlib import Path
from typing import Annotated

import typer

from kubetide.cli.arguments import options
from kubetide.cli.arguments.options import Format
from kubetide.cli.arguments.times import time_flag
from kubetide.cli.manifests import clusters_in, read_whole_set, require_no_errors
from kubetide.cli.output.chart import chart_of
from kubetide.cli.output.chart_svg import svg_of
from kubetide.cli.output.chart_text import chart_lines
from kubetide.cli.output.printing import print_data, say, tell
from kubetide.manifests.dependencies import graphs_of
from kubetide.manifests.evaluation import Change, holidays_of, local_days, running_timetable, timeline
from kubetide.model.errors import InvalidError
from kubetide.model.limits import MAX_PREVIEW_DAYS, MAX_REPLICAS
from kubetide.policy.leads import Needs

app = typer.Typer()


@app.command("preview")
def preview(
    files: options.Files,
    start: Annotated[str | None, typer.Option("--from", help="A date or time, local to the schedule.")] = None,
    days: Annotated[int, typer.Option(min=1, max=MAX_PREVIEW_DAYS, help="How many days.")] = 7,
    baseline: Annotated[int, typer.Option(min=0, max=MAX_REPLICAS, help="The count to assume as baseline.")] = 1,
    svg: Annotated[Path | None, typer.Option(help="Also draw it into this file.")] = None,
    output: options.Output = Format.TEXT,
) -> None:
    """Draw a schedule's days from today, with the replica-hours. It needs no cluster."""
    written = time_flag(start, "--from") if start else None
    manifests = read_whole_set(files)
    require_no_errors(manifests, "there is no preview")
    charts, data = [], []
    schedules = [each.checked.schedule for each in manifests if each.checked.schedule]
    needs = Needs(list(graphs_of(schedules, clusters_in(manifests))))
    for schedule in filter(None, (each.checked.any_schedule for each in manifests)):
        timetable = running_timetable(schedule)
        first, end = local_days(timetable, written or datetime.combine(datetime.now(timetable.zone), time()), days)
        changes = timeline(timetable, first, end, needs.of(schedule, first, end))
        charts.append(chart := chart_of(schedule, timetable, changes, end, baseline))
        listed = [Change.of(*change, schedule).model_dump() for change in changes] if output is not Format.TEXT else []
        data.append({"name": schedule.name, "timezone": chart.zone, **chart.totals(), "changes": listed})
        if holidays := holidays_of(timetable, first, end):
            data[-1]["holidays"] = [each.model_dump() for each in holidays]
    if not charts:
        raise InvalidError(f"no schedule to preview in {', '.join(files)}")
    if svg:
        _write(svg, svg_of(charts))
    if output is not Format.TEXT:
        print_data({"schedules": data}, output)
        return
    for number, chart in enumerate(charts):
        for line in ([""] if number else []) + list(chart_lines(chart)):
            say(line)


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as failure:
        raise InvalidError(f"cannot write {path}: {failure.strerror}") from None
    tell(f"wrote {path}")
