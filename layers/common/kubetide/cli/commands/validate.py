"""kubetide validate: check manifests before they reach a cluster."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Annotated

import typer

from kubetide.adapters.environment import read_settings
from kubetide.admission.conflicts import ScaledWorkload, conflicts_among, is_autoscaler, is_workload, workload_of
from kubetide.admission.fields import peek
from kubetide.admission.horizontal import is_horizontal
from kubetide.admission.origin import Written
from kubetide.admission.settings import AdmissionSettings
from kubetide.cli.arguments.options import Format
from kubetide.cli.output.printing import print_data, say, say_workflow_command
from kubetide.cli.output.validation import Report
from kubetide.cli.reading.files import Document, FileProblem, no_documents, scan_documents
from kubetide.cli.reading.kustomize import Origins
from kubetide.manifests.judging import judge
from kubetide.manifests.kinds import is_ours

app = typer.Typer()


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"
    GITHUB = "github"


@app.command("validate")
def validate(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="FILE|DIR|-", help="Files, folders, or - for standard input.")
    ] = None,
    files: Annotated[list[str] | None, typer.Option("--filename", "-f", help="The same, as kubectl spells it.")] = None,
    output: Annotated[
        ReportFormat, typer.Option("--output", "-o", case_sensitive=False, help="github gives workflow annotations.")
    ] = ReportFormat.TEXT,
    defaults: Annotated[bool, typer.Option(help="Apply an event source's defaults first, as the webhook does.")] = True,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    allow_empty: Annotated[bool, typer.Option("--allow-empty", help="Pass if there is no document at all.")] = False,
) -> None:
    """Check kubetide's manifests and annotations, HPAs, VPAs, and the settings of KEDA and Knative."""
    sources = [*(paths or []), *(files or [])]
    if not sources:
        raise typer.BadParameter("name a file or a folder, or - for standard input")
    report = _check(scan_documents(sources), read_settings(AdmissionSettings), defaults)
    if not (report.checked or report.skipped or report.found or allow_empty):
        raise no_documents(sources)
    passed = not report.count("error") and not (strict and report.count("warning"))
    if output in (ReportFormat.JSON, ReportFormat.YAML):
        print_data({"valid": passed, **report.as_data()}, Format(output))
    else:
        for entry in report.entries:
            if output is ReportFormat.GITHUB:
                say_workflow_command(entry.as_workflow_command())
            else:
                say(entry.as_text())
        say(report.summary())
    raise typer.Exit(0 if passed else 1)


def _check(scanned: Iterator[Document | FileProblem], settings: AdmissionSettings, defaults: bool) -> Report:
    report, origins = Report(), Origins()
    # Only what a check across files needs is kept, each with its position in the input.
    ours, autoscalers, workloads = dict[int, Document](), dict[int, Document](), list[ScaledWorkload]()
    for position, each in enumerate(scanned):
        if isinstance(each, FileProblem):
            report.add_problem(position, each)
        elif isinstance(each.data, list):  # such as a JSON Patch beside a kustomization
            report.skipped += 1
        elif is_ours(each.data):
            report.checked += 1
            ours[position] = each
        else:
            data = peek(each.data)
            is_patch = is_horizontal(data) and origins.of(each.source).is_patch
            checked, findings = judge(each.data, settings, apply_defaults=defaults, is_patch=is_patch)
            report.checked += checked
            report.skipped += not checked
            report.add(position, each, findings)
            if is_autoscaler(data):
                autoscalers[position] = each
            elif is_workload(data):
                workloads.append(workload_of(data, origins.of(each.source)))
    for position, finding in conflicts_among(_written(autoscalers, origins), workloads):
        report.add(position, autoscalers[position], [finding])
    if ours:
        from kubetide.manifests.judging_together import judge_together  # other files need no cron rules

        for position, findings in zip(ours, judge_together(list(_written(ours, origins).values())), strict=True):
            report.add(position, ours[position], findings)
    return report


def _written(documents: Mapping[int, Document], origins: Origins) -> dict[int, Written]:
    return {position: Written(each.data, origins.of(each.source), each.line) for position, each in documents.items()}
