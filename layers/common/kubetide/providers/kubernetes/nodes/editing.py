"""Changes the taints of nodes side by side, and never loses a change that someone else makes meanwhile."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from kubetide.adapters.errors import ClusterError, OutOfTimeError, RejectedError, UnreachableError, WriteConflictError
from kubetide.adapters.kubernetes.client import JSON_PATCH, KubeClient
from kubetide.adapters.parallel import CONNECTIONS, in_parallel
from kubetide.adapters.retries import Retries
from kubetide.model.base import JsonObject
from kubetide.model.errors import KubetideError
from kubetide.providers.kubernetes.nodes.selection import NODES, ChosenNode
from kubetide.taints.ownership import RECORD, Tainted, record_text

_MOST_ATTEMPTS = 100


class NodeEdit(NamedTuple):
    """`before` is None if the node could not be read, and `after` also if a write to it went unanswered."""

    node: ChosenNode
    before: Tainted | None
    after: Tainted | None
    failure: KubetideError | None = None


@dataclass(frozen=True)
class NodeEditor:
    """`change` is also told whether a write of ours may have landed already."""

    client: KubeClient
    change: Callable[[ChosenNode, bool], Tainted]
    dry_run: bool = False
    writes: bool = True

    def edit_all(self, nodes: Sequence[ChosenNode]) -> Generator[NodeEdit]:
        """Leaves out the rest once time has run out, or the cluster has been silent for a round of connections."""
        lately_silent: deque[bool] = deque([False], maxlen=CONNECTIONS)

        def edit_unless_gone(node: ChosenNode) -> NodeEdit | None:
            if all(lately_silent.copy()):  # copied, since other threads append
                return None
            done = self._edit(node)
            lately_silent.append(bool(done and isinstance(done.failure, UnreachableError)))
            return None if done and isinstance(done.failure, OutOfTimeError) else done

        with closing(in_parallel(edit_unless_gone, nodes)) as edits:
            yield from filter(None, edits)

    def _edit(self, node: ChosenNode) -> NodeEdit:
        if node.failure:
            return NodeEdit(node, None, None, node.failure)
        unanswered_from = None
        retries = Retries(_MOST_ATTEMPTS, first_pause=0.01, longest_pause=0.5, deadline=self.client.deadline)
        while True:
            before = node.tainted
            try:
                after = self.change(node, unanswered_from is not None)
                if after == before:
                    return NodeEdit(node, unanswered_from or before, after)
                try:
                    return NodeEdit(node, before, self._write(node, after))
                except (RejectedError, WriteConflictError) as refusal:
                    node = self._read_again(node, refusal, retries)
                    if refusal.maybe_applied:  # the change that the guard met may be our own
                        unanswered_from = unanswered_from or before
            except KubetideError as failure:
                is_unknown = isinstance(failure, ClusterError) and (failure.maybe_applied or failure.status == 404)
                return NodeEdit(node, before, None if is_unknown else before, failure)

    def _write(self, node: ChosenNode, after: Tainted) -> Tainted:
        """The guard is the taints themselves. A resourceVersion would also fail at each of the kubelet's reports."""
        if not self.writes:
            return after
        # What is kept goes back as it came, with any field that we do not know.
        kept = {str(taint): given for taint, given in zip(node.tainted.taints, node.taints or [], strict=True)}
        taints = [kept.get(str(each)) or each.model_dump() for each in after.taints]
        patch: list[JsonObject] = [
            {"op": "test", "path": "/spec/taints", "value": node.taints},
            {"op": "add", "path": "/spec/taints", "value": taints},
            *(_record_patch(node, after) if after.timed or node.tainted.timed else ()),
        ]
        return ChosenNode.of(self.client.patch(NODES.path(name=node.name), patch, JSON_PATCH, self.dry_run)).tainted

    def _read_again(self, node: ChosenNode, refusal: ClusterError, retries: Retries) -> ChosenNode:
        """A failed guard is a bare 422. Validation and admission also answer 422, but they say why."""
        explained = (refusal.details.get("details") or {}).get("causes") or "denied" in refusal.message
        if refusal.status not in (409, 422) or explained:
            raise refusal
        busy = WriteConflictError(f"its taints changed under each of {_MOST_ATTEMPTS} tries; repeat the request")
        retries.wait_or_raise(busy)
        latest = ChosenNode.of(self.client.get(NODES.path(name=node.name)))
        if refusal.status == 422 and latest.version == node.version:
            raise refusal  # nobody has touched the node, so it was not the guard
        return latest


def _record_patch(node: ChosenNode, after: Tainted) -> list[JsonObject]:
    """A patch cannot test or add a key of a mapping that is absent."""
    text, path = record_text(after.timed), "/metadata/annotations"
    if not node.has_annotations:
        return [{"op": "test", "path": path, "value": None}, {"op": "add", "path": path, "value": {RECORD: text}}]
    path += "/" + RECORD.replace("/", "~1")
    change = {"op": "add", "path": path, "value": text} if after.timed else {"op": "remove", "path": path}
    return [{"op": "test", "path": path, "value": node.record}, change]
