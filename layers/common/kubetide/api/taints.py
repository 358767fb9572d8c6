"""The routes of EditTaints."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from kubetide.api.routing import Call, Routes
from kubetide.model.base import Model
from kubetide.model.findings import warning
from kubetide.model.limits import MAX_LISTED_EVICTIONS
from kubetide.model.taint import Taint
from kubetide.model.text import counted
from kubetide.model.times import format_time
from kubetide.providers.kubernetes.nodes.requests import (
    ClusterTaintsReport,
    ClusterTaintsRequest,
    FleetTaintsReport,
    FleetTaintsRequest,
    NodeTaintsReport,
    NodeTaintsRequest,
    Specs,
)
from kubetide.taints.edit import edit_taints

if TYPE_CHECKING:
    from kubetide.state.installation import Installation


class EditRequest(Specs):
    taints: list[Taint] = Field(default_factory=list)


class EditReply(Model):
    taints: list[Taint]
    changed: bool


def taints_router(installation: "Installation", most_evictions: int = MAX_LISTED_EVICTIONS) -> Routes:
    """The routes that reach a cluster import what they need when called, so the stateless one starts quickly."""
    routes = Routes()

    @routes.endpoint("POST", "/v1/taints/edit", takes=EditRequest, gives=EditReply)
    def edit_taint_list(call: Call[EditRequest]) -> EditReply:
        """Apply specs in kubectl's grammar to the taints given. No cluster is involved."""
        request = call.input
        taints = edit_taints(request.taints, request.specs, overwrite=request.overwrite, strict=request.strict)
        return EditReply(taints=taints, changed=taints != request.taints)

    @routes.endpoint("POST", "/v1/clusters/{name}/taints", takes=ClusterTaintsRequest, gives=ClusterTaintsReport)
    def taint_cluster(call: Call[ClusterTaintsRequest]) -> ClusterTaintsReport:
        """Edit the taints of a registered cluster, which placements and spread selection obey."""
        report = _taint_clusters(installation, call, [call.path["name"]])
        return ClusterTaintsReport(**dict(report.clusters[0]), placements=report.placements, findings=report.findings)

    @routes.endpoint("POST", "/v1/taints/clusters", takes=FleetTaintsRequest, gives=FleetTaintsReport)
    def taint_chosen_clusters(call: Call[FleetTaintsRequest]) -> FleetTaintsReport:
        """Edit the taints of the registered clusters that have some labels, or are in a region."""
        from kubetide.registry.cluster_taints import chosen_clusters

        return _taint_clusters(installation, call, chosen_clusters(installation.store, call.input))

    @routes.endpoint("POST", "/v1/clusters/{name}/nodes/taints", takes=NodeTaintsRequest, gives=NodeTaintsReport)
    def taint_cluster_nodes(call: Call[NodeTaintsRequest]) -> NodeTaintsReport:
        """Edit the taints of a registered cluster's nodes. A 200 may hold failed and pending nodes."""
        request, cluster = call.input, call.path["name"]
        request.to_edit()  # a bad spec is refused even if the cluster cannot be reached
        request.check_time(installation.now())
        from kubetide.providers.kubernetes.nodes.taints import taint_nodes
        from kubetide.registry.cluster_taints import note_node_expiry

        def before_writing() -> None:
            if request.until:
                note_node_expiry(installation.store, cluster, request.until)

        report = taint_nodes(installation.connect(cluster).until(call.deadline), request, before_writing=before_writing)
        changed = [node.name for node in report.nodes if node.status == "changed"]
        if changed and not request.dry_run:
            _record(installation, call, [cluster], f"{counted(len(changed), 'node')} ({', '.join(changed[:10])})")
        return _within_reply_limit(report, most_evictions)

    return routes


def _taint_clusters(installation: "Installation", call: Call[Any], names: list[str]) -> FleetTaintsReport:
    call.input.to_edit()
    from kubetide.registry.cluster_taints import taint_clusters

    report = taint_clusters(installation, names, call.input)
    if not report.dry_run:
        _record(installation, call, [each.cluster for each in report.clusters if each.changed], "the cluster")
    return report


def _record(installation: "Installation", call: Call[Any], clusters: list[str], subject: str) -> None:
    from kubetide.reporting.history import Entry, record_if_possible

    now, until = installation.now(), f" until {format_time(call.input.until)}" if call.input.until else ""
    reason = f"{' '.join(map(str.strip, call.input.specs))} on {subject}{until}"
    entries = [Entry(at=now, cluster=each, action="tainted", reason=reason, who=call.caller) for each in clusters]
    record_if_possible(installation.store, entries, now)


def _within_reply_limit(report: NodeTaintsReport, most_evictions: int) -> NodeTaintsReport:
    total = sum(len(node.evictions or []) for node in report.nodes)
    if total <= most_evictions:
        return report
    room, nodes = most_evictions, []
    for node in report.nodes:
        listed = (node.evictions or [])[:room]
        room -= len(listed)
        nodes.append(node.model_copy(update={"evictions": listed}))
    cut = warning("evictions_cut", f"{total:,} pods would be evicted, of which the first {most_evictions:,} are listed")
    return report.model_copy(update={"nodes": nodes, "findings": [*report.findings, cut]})
