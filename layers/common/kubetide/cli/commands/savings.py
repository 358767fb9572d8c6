"""kubetide estimate and savings."""

import re
from datetime import UTC, datetime, time, timedelta
from enum import StrEnum
from typing import Annotated, Any, TypeAlias

import typer

from kubetide.cli.arguments import options
from kubetide.cli.arguments.options import Format
from kubetide.cli.arguments.times import duration_flag, time_flag
from kubetide.cli.client.api import open_api
from kubetide.cli.output.printing import print_data, tell
from kubetide.cli.output.savings import print_savings
from kubetide.model.errors import InvalidError
from kubetide.model.findings import errors_in
from kubetide.model.limits import MAX_PREVIEW_DAYS
from kubetide.model.parsing import parse
from kubetide.model.times import in_utc, whole_minute
from kubetide.reporting.savings.csv_text import csv_of
from kubetide.reporting.savings.query import SavingsQuery
from kubetide.reporting.savings.report import SavingsPage, SavingsReport

app = typer.Typer()


class SavingsFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"
    CSV = "csv"


Output: TypeAlias = Annotated[SavingsFormat, typer.Option("--output", "-o", case_sensitive=False, help="How to print.")]
By: TypeAlias = Annotated[str, typer.Option(help="cluster, namespace, schedule, or label:KEY for a Namespace's label.")]
CurrencyCode: TypeAlias = Annotated[str | None, typer.Option(help="Only the clusters that are priced in this.")]


@app.command("estimate")
def estimate(
    files: options.Files,
    start: Annotated[str | None, typer.Option("--from", help="A date in UTC. Without it, today.")] = None,
    days: Annotated[int, typer.Option(min=1, max=MAX_PREVIEW_DAYS, help="How many days.")] = 7,
    by: By = "namespace",
    currency: CurrencyCode = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    output: Output = SavingsFormat.TEXT,
) -> None:
    """Work out what schedules would save. It reads the cluster, changes nothing, and needs no installation."""
    from kubetide.cli.file_fleet import FileFleet
    from kubetide.reporting.savings.tally import SavingsTally

    _check(by=by, currency=currency)
    since = whole_minute(in_utc(time_flag(start, "--from") if start else datetime.combine(datetime.now(UTC), time())))
    fleet = FileFleet(files, None, kubeconfig, context)
    report = fleet.estimate(SavingsTally(by, currency), since, since + timedelta(days=days))
    _print(report, output)
    raise typer.Exit(bool(errors_in(report.findings)))


@app.command("savings")
def savings(
    month: Annotated[str | None, typer.Option(help="Such as 2027-03. Without a period, the present month.")] = None,
    since: Annotated[str | None, typer.Option(help="The first day in UTC, or a duration such as 7d.")] = None,
    until: Annotated[str | None, typer.Option(help="The first day that is left out.")] = None,
    by: By = "namespace",
    currency: CurrencyCode = None,
    endpoint: options.Endpoint = None,
    output: Output = SavingsFormat.TEXT,
) -> None:
    """Show what was saved, as the reconciles have observed it."""
    if since and not re.match(r"\s*\d+-", since):
        since = str(max(datetime.now(UTC) - duration_flag(since, "--since"), datetime.fromtimestamp(0, UTC)).date())
    query = {"month": month, "since": since, "until": until, "by": by, "currency": currency}
    _check(**query)
    pages = [parse(SavingsPage, each) for each in open_api(endpoint).pages("/v1/savings", query | {"limit": None})]
    items = [item for page in pages for item in page.items]
    _print(pages[-1].model_copy(update={"items": items}), output)


def _check(**flags: Any) -> None:
    try:
        parse(SavingsQuery, flags).days(datetime.now(UTC))
    except InvalidError as failure:
        first = failure.findings[0]
        raise typer.BadParameter(first.message, param_hint=f"--{next(iter(first.fields), 'month')}") from None


def _print(report: SavingsReport, output: SavingsFormat) -> None:
    if output is SavingsFormat.TEXT:
        print_savings(report)
    elif output is SavingsFormat.CSV:
        print(csv_of(report), end="")
    else:
        print_data(report.model_dump(exclude={"continue_"}), Format(output))
    for finding in report.findings:
        tell(f"{finding.severity}: {finding}")
