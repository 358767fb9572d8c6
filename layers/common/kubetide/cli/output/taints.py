"""How `kubetide taint` shows its work."""

import sys
from collections import Counter
from collections.abc import Sequence

from kubetide.cli.output.printing import say, tell
from kubetide.model.taint import Taint
from kubetide.model.text import counted
from kubetide.providers.kubernetes.nodes.requests import ClusterTaints, NodeResult, NodeTaintsReport

_MANY_NODES = 50
_PENDING_NAMES = 20
_CLEAR_LINE = "\r\x1b[K"


class TaintProgress:
    """On stderr, for many nodes: a line that counts up on a terminal, and otherwise a line for each tenth."""

    def __init__(self) -> None:
        self.results: list[NodeResult] = []
        self._terminal = sys.stderr.isatty()

    def __call__(self, result: NodeResult, total: int) -> None:
        self.results.append(result)
        done = len(self.results)
        steps = 100 if self._terminal else 10
        if total >= _MANY_NODES and done * steps // total > (done - 1) * steps // total:
            line = f"{done:,} of {total:,} nodes"
            sys.stderr.write(_CLEAR_LINE + line if self._terminal else line + "\n")
            sys.stderr.flush()

    def clear(self) -> None:
        if self._terminal:
            sys.stderr.write(_CLEAR_LINE)
            sys.stderr.flush()


def print_cluster(report: ClusterTaints) -> None:
    status = "changed" if report.changed else "unchanged"
    say(_line(f"cluster/{report.cluster}", status, report.dry_run, report.before, report.after))


def print_nodes(results: Sequence[NodeResult], dry_run: bool) -> None:
    for node in results:
        say(_line(f"node/{node.name}", node.status, dry_run, node.before, node.after))
        for pod in node.evictions or []:
            when = f"after {pod.after_seconds} s" if pod.after_seconds else "at once"
            say(f"  would evict pod {pod.namespace}/{pod.name} {when}")


def tell_outcome(report: NodeTaintsReport) -> None:
    sys.stdout.flush()
    for node in report.nodes:
        if node.error:
            tell(f"error: node/{node.name}: {node.error.message}")
    for finding in report.findings:
        tell(f"{finding.severity}: {finding}")
    if report.pending:
        names = ", ".join(report.pending[:_PENDING_NAMES]) + ", ..." * (len(report.pending) > _PENDING_NAMES)
        tell(f"error: {counted(len(report.pending), 'node')} still pending ({names}); repeat the command to finish")
    counts = Counter(node.status for node in report.nodes)
    parts = [f"{counts[status]:,} {status}" for status in ("changed", "unchanged", "failed") if counts[status]]
    if any(node.evictions is not None for node in report.nodes):
        parts.append(f"{counted(sum(len(node.evictions or []) for node in report.nodes), 'pod')} would be evicted")
    if len(report.nodes) > 1 or len(parts) > 1:
        tell(f"{counted(len(report.nodes), 'node')}: {', '.join(parts)}" + " (dry run)" * report.dry_run)


def _line(name: str, status: str, dry_run: bool, before: Sequence[Taint] | None, after: Sequence[Taint] | None) -> str:
    taints = _listed(before) if before == after else f"{_listed(before)} -> {_listed(after)}"
    return f"{name} {status}{' (dry run)' * dry_run}: {taints}"


def _listed(taints: Sequence[Taint] | None) -> str:
    return "<unknown>" if taints is None else ",".join(map(str, taints)) or "<none>"
