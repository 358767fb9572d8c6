"""kubetide convert"""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from kubetide.cli.output.printing import tell, yaml_of
from kubetide.cli.reading.files import read_documents
from kubetide.manifests.convert.downscaler_scope import DIALECTS
from kubetide.manifests.convert.downscaler_times import WEEKDAYS
from kubetide.manifests.convert.objects import UNKNOWN_TOOL, convert_objects
from kubetide.manifests.convert.source import Options
from kubetide.manifests.convert.workloads import RESOURCES
from kubetide.model.errors import InvalidError
from kubetide.model.findings import errors_in
from kubetide.model.names import check_namespace
from kubetide.model.text import counted, did_you_mean, near_miss, quote
from kubetide.model.times import load_zone

app = typer.Typer()


@app.command("convert")
def convert(
    paths: Annotated[list[str] | None, typer.Argument(metavar="FILE|DIR|-", help="The same as -f.")] = None,
    filename: Annotated[
        list[str] | None, typer.Option("--filename", "-f", help="A file, a folder, or - for standard input.")
    ] = None,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="For objects that name none.")] = None,
    cluster: Annotated[
        list[str] | None, typer.Option(help="A registered cluster for the schedules to name. May be repeated.")
    ] = None,
    dialect: Annotated[
        str,
        typer.Option(metavar="NAME", help="Who reads the downscaler/ annotations: py (kube-downscaler) or go."),
    ] = "py",
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="The controller's time zone, for times that name none.")
    ] = None,
    weekdays: Annotated[
        str | None,
        typer.Option(metavar="DAY-DAY", help="The downscaler's DEFAULT_WEEKFRAME, for times that name no days."),
    ] = None,
    include_resources: Annotated[
        str, typer.Option(help=f"What the downscaler scales in an annotated Namespace: {', '.join(RESOURCES)}.")
    ] = "deployments",
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on warnings too.")] = False,
) -> None:
    """Turn the schedules of KEDA, kube-green, kube-downscaler, GoKubeDownscaler and CronHPA into ScalingSchedules.

    The schedules go to standard output, and whatever is not carried over is named on standard error.
    """
    sources = [*(paths or ()), *(filename or ())]
    if not sources:
        raise typer.BadParameter("give a file, a folder, or - for standard input", param_hint="-f")
    options = Options(
        namespace=_checked(namespace, check_namespace, "--namespace"),
        dialect=_read_dialect(dialect),
        timezone=_checked(timezone, load_zone, "--timezone"),
        weekdays=_checked(weekdays, _check_weekdays, "--weekdays"),
        resources=_read_resources(include_resources),
    )
    documents = read_documents(sources)
    conversions = convert_objects([document.data for document in documents], options, cluster or ())
    schedules = [schedule for conversion in conversions for schedule in conversion.schedules]
    sys.stdout.write("".join(f"---\n{yaml_of(schedule)}" for schedule in schedules))
    for conversion in conversions:
        for finding in conversion.findings:
            tell(f"{finding.severity}: {documents[conversion.position].locate(finding)}")
    unknown = sum([finding.code for finding in each.findings] == [UNKNOWN_TOOL] for each in conversions)
    if unknown == len(conversions):
        raise InvalidError(
            f"nothing to convert in {counted(len(documents), 'document')}: there is no ScaledObject with a cron "
            "trigger, no SleepInfo, no CronHorizontalPodAutoscaler of Alibaba Cloud, and no downscaler/ annotation"
        )
    failed = sum(1 for conversion in conversions if errors_in(conversion.findings))
    skipped = len(documents) - len(conversions) + unknown
    tell(f"{counted(len(schedules), 'schedule')} written, {counted(failed, 'object')} failed, {skipped:,} skipped")
    if failed or (strict and any(conversion.findings for conversion in conversions)):
        raise typer.Exit(1)


def _checked(value: str | None, check: Callable[[str], object], flag: str) -> str | None:
    try:
        if value is not None:
            check(value)
    except ValueError as problem:
        raise typer.BadParameter(str(problem), param_hint=flag) from None
    return value


def _check_weekdays(text: str) -> None:
    if not WEEKDAYS.fullmatch(text):
        raise ValueError(f"must be the first and the last day, such as Mon-Fri, not {quote(text)}")


def _read_dialect(text: str) -> str:
    if text.lower() in DIALECTS:
        return text.lower()
    meaning = {name: dialect for dialect, tools in DIALECTS.items() for name in (dialect, *tools)}
    nearest = near_miss(text, meaning, likeness=0.5)
    known = " and ".join(f"{dialect} ({tools[0]})" for dialect, tools in DIALECTS.items())
    fix = f"; did you mean {quote(meaning[nearest])}?" if nearest else "; other tools are known by their kinds"
    raise typer.BadParameter(f"{quote(text)} is not a dialect, which are {known}{fix}", param_hint="--dialect")


def _read_resources(text: str) -> tuple[str, ...]:
    resources = tuple(dict.fromkeys(part.strip().lower() for part in text.split(",")))
    for resource in resources:
        if resource not in RESOURCES:
            fix = did_you_mean(resource, RESOURCES) or "; leave other kinds to the downscaler"
            message = f"{quote(resource)} is not one of {', '.join(RESOURCES)}{fix}"
            raise typer.BadParameter(message, param_hint="--include-resources")
    return resources
