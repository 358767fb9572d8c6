"""kubetide taint"""

from datetime import timedelta
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from kubetide.cli.arguments import options
from kubetide.cli.arguments.flags import refuse_given
from kubetide.cli.arguments.options import Context, Endpoint, Format, Kubeconfig
from kubetide.cli.arguments.taints import KubectlFlags, split_arguments
from kubetide.cli.arguments.times import expiry_flags
from kubetide.cli.output.placements import print_share_changes
from kubetide.cli.output.printing import print_data, say, tell
from kubetide.cli.output.taints import TaintProgress, print_cluster, print_nodes, tell_outcome
from kubetide.cli.waiting import exit_with, timeout_flag, wait_until_settled
from kubetide.model.base import JsonObject
from kubetide.model.parsing import parse
from kubetide.model.taint import Taint
from kubetide.providers.kubernetes.nodes.requests import (
    ClusterTaints,
    ClusterTaintsReport,
    FleetTaintsReport,
    NodeTaintsReport,
    NodeTaintsRequest,
)
from kubetide.taints.edit import TaintEdit

app = typer.Typer()

_INTERRUPTED = 130
_EVERY = {"nodes": "to choose every node, use --all", "cluster": "give a label such as env=prod"}


class DryRunMode(StrEnum):
    NONE = "none"
    CLIENT = "client"
    SERVER = "server"


class TaintFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    YAML = "yaml"
    NAME = "name"


@app.command("taint", cls=KubectlFlags, no_args_is_help=True)
def taint(
    call: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="nodes|cluster NAME... SPEC...", show_default=False)],
    selector: Annotated[str | None, typer.Option("--selector", "-l", help="Choose by label.")] = None,
    region: Annotated[str | None, typer.Option(help="Choose the registered clusters of this region.")] = None,
    every_node: Annotated[bool, typer.Option("--all", help="Choose every node.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the value of a taint that is there.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="As kubectl, fail on a spec with nothing to do.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Allow adding NoExecute to every node.")] = False,
    duration: options.For = None,
    until: options.Until = None,
    wait: Annotated[bool, typer.Option("--wait", help="Until the placed workloads have left the clusters.")] = False,
    timeout: options.Timeout = options.TIMEOUT,
    dry_run: Annotated[
        DryRunMode, typer.Option(help="Change nothing. Alone it means client; =server also has each write checked.")
    ] = DryRunMode.NONE,
    output: Annotated[TaintFormat, typer.Option("--output", "-o", case_sensitive=False, help="How to print.")] = (
        TaintFormat.TEXT
    ),
    cluster: Annotated[str | None, typer.Option(help="A registered cluster, instead of the kubeconfig's.")] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    endpoint: Endpoint = None,
    _namespace: Annotated[str | None, typer.Option("--namespace", "-n", hidden=True)] = None,  # nodes have none
) -> None:
    """Add and remove taints on nodes or on registered clusters, without losing a concurrent change.

    key=value:Effect or key:Effect adds a taint, key:Effect- removes it, and key- removes the key with every effect.
    The effect is NoSchedule, PreferNoSchedule or NoExecute. On a cluster, NoExecute drains the placed workloads.
    """
    kind, names, specs = split_arguments(words)
    body: JsonObject = {"specs": specs, "overwrite": overwrite, "strict": strict, "dryRun": dry_run != DryRunMode.NONE}
    _refuse_what_is_ignored(call, kind, is_registered=cluster is not None, is_dry_run=body["dryRun"])
    patience, is_chosen = timeout_flag(call, wait, timeout), selector is not None or region is not None
    body |= {"until": expiry} if (expiry := expiry_flags(duration, until)) else {}
    for wrong, rule in (
        (kind == "cluster" and len(names) + is_chosen != 1, "give one cluster's name, or choose with -l or --region"),
        (
            kind == "nodes" and sum((bool(names), selector is not None, every_node)) != 1,
            "choose the nodes in exactly one way: by name, with -l SELECTOR, or with --all",
        ),
        # An unset shell variable must not turn into every node, or into some other cluster.
        (selector is not None and not selector.strip(), f"the selector is empty; {_EVERY[kind]}"),
        (cluster == "", "--cluster cannot be empty"),
    ):
        if wrong:
            raise typer.BadParameter(rule)
    edit = TaintEdit.parse(specs)  # before any credential plugin asks for a login
    if kind == "cluster":
        body |= {"selector": selector, "region": region} if is_chosen else {}
        _taint_clusters(call, endpoint, names, body, edit, output, patience)
        return
    choice = {"nodes": names or None, "selector": selector, "all": every_node, "force": force}
    request = parse(NodeTaintsRequest, body | choice)
    if cluster:
        _show_nodes(_taint_through_api(endpoint, cluster, request), output)
    else:
        _show_nodes(_taint_directly(kubeconfig, context, request, dry_run), output)


def _refuse_what_is_ignored(call: typer.Context, kind: str, *, is_registered: bool, is_dry_run: bool) -> None:
    if kind == "cluster":
        refuse_given(call, "--all", "--cluster", "--force", because="it is for `taint nodes`")
        refuse_given(call, "--namespace", because="a cluster's taint applies to every namespace")
    else:
        refuse_given(call, "--region", "--wait", because="it is for `taint cluster`")
    if kind == "cluster" or is_registered:
        refuse_given(call, "--kubeconfig", "--context", because="a registered cluster has its own connection")
    else:
        refuse_given(call, "--endpoint", because="without --cluster NAME, the kubeconfig chooses the cluster")
        refuse_given(call, "--for", "--until", because="only a registered cluster is visited again; add --cluster NAME")
    if is_dry_run:
        refuse_given(call, "--wait", because="a dry run changes nothing to wait for")


def _taint_directly(
    kubeconfig: str | None, context: str | None, request: NodeTaintsRequest, dry_run: DryRunMode
) -> NodeTaintsReport:
    from kubetide.adapters.connections import local_client
    from kubetide.providers.kubernetes.nodes.taints import taint_nodes

    progress = TaintProgress()
    try:
        with local_client(kubeconfig, context) as client:
            report = taint_nodes(client, request, server_dry_run=dry_run == DryRunMode.SERVER, on_result=progress)
    except KeyboardInterrupt:
        progress.clear()
        tell(f"interrupted after at least {len(progress.results):,} of the nodes; repeat the command to finish")
        raise typer.Exit(_INTERRUPTED) from None
    progress.clear()
    return report


def _taint_through_api(endpoint: str | None, cluster: str, request: NodeTaintsRequest) -> NodeTaintsReport:
    """One request has 29 seconds, so this asks again for the pending nodes for as long as that gets somewhere."""
    from kubetide.cli.client.api import open_api, path_of

    api, path, body = open_api(endpoint), path_of("clusters", cluster, "nodes", "taints"), request.model_dump()
    report = latest = parse(NodeTaintsReport, api.request("POST", path, body))
    while latest.pending and any(node.status != "failed" for node in latest.nodes):
        tell(f"{len(report.nodes):,} of {len(report.nodes) + len(latest.pending):,} nodes")
        rest = body | {"nodes": latest.pending, "selector": None, "all": False}
        latest = parse(NodeTaintsReport, api.request("POST", path, rest))
        report = latest.model_copy(
            update={"nodes": report.nodes + latest.nodes, "findings": report.findings + latest.findings}
        )
    return report


def _taint_clusters(
    call: typer.Context,
    endpoint: str | None,
    names: list[str],
    body: JsonObject,
    edit: TaintEdit,
    output: TaintFormat,
    patience: timedelta | None,
) -> None:
    from kubetide.cli.client.api import open_api, path_of
    from kubetide.cli.client.placements import drain_status
    from kubetide.cli.client.status import with_ticks

    api = open_api(endpoint)
    reply = api.request("POST", path_of("clusters", names[0], "taints") if names else "/v1/taints/clusters", body)
    report = parse(ClusterTaintsReport, reply) if names else parse(FleetTaintsReport, reply)
    clusters: list[ClusterTaints] = [report] if isinstance(report, ClusterTaintsReport) else report.clusters
    if output in (TaintFormat.JSON, TaintFormat.YAML):
        print_data(reply, Format(output))
    for each in clusters:
        if output is TaintFormat.TEXT:
            print_cluster(each)
        elif output is TaintFormat.NAME:
            say(f"cluster/{each.cluster}")
    if output is TaintFormat.TEXT:
        print_share_changes(report.placements, after_other_lines=True)
    for finding in report.findings:
        tell(f"{finding.severity}: {finding}")
    if not edit.evicts and any(spec.effect == "NoSchedule" for spec in edit.specs if isinstance(spec, Taint)):
        tell("running replicas stay, since NoSchedule only keeps new placements away; NoExecute moves them")
    if patience:
        look = partial(drain_status, api, [each.cluster for each in clusters], evicts=edit.evicts)
        raise exit_with(wait_until_settled(with_ticks(call, look, endpoint), patience)[1])


def _show_nodes(report: NodeTaintsReport, output: TaintFormat) -> None:
    if output is TaintFormat.TEXT:
        print_nodes(report.nodes, report.dry_run)
    elif output is TaintFormat.NAME:
        for node in report.nodes:
            if not node.error:
                say(f"node/{node.name}")
    else:
        print_data(report.model_dump(), Format(output))
    tell_outcome(report)
    if report.pending or any(node.error for node in report.nodes):
        raise typer.Exit(1)
