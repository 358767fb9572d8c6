"""A resource together with its hold and its nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from kubetide.manifests.target_kinds import TAGGED_KINDS
from kubetide.model.text import quote
from kubetide.policy.observed import Goal, Holder, Observed, Summary
from kubetide.policy.usage import Usage
from kubetide.providers.capacity.rules.hold import CONSENT, HOLD, CapacityHold, Saved, cluster_word, read_hold
from kubetide.providers.capacity.rules.nodes import Node, Occupants
from kubetide.providers.capacity.rules.resource import CapacityResource
from kubetide.providers.capacity.rules.steps import CapacityStep, Resize, SaveHold, Uncordon

# Just after a change, AWS may still describe the resource as it was. That must not be taken for "restored".
SECONDS_TO_SHOW = 30


class HoldCopy(NamedTuple):
    """As the store has it."""

    text: str | None = None
    version: str | None = None


class Nodes(NamedTuple):
    items: Sequence[Node] = ()
    unread: str | None = None
    is_refused: bool = False


@dataclass(frozen=True, kw_only=True)
class Capacity(Observed):
    resource: CapacityResource
    cluster: str
    hold: CapacityHold | None
    copy: HoldCopy | None  # None if none is kept
    nodes: Nodes
    refusal: str | None  # why it may not be changed, though its hold may be dropped
    occupants: Occupants | None = None  # None until they are looked at

    @property
    def saved(self) -> Saved | None:
        return self.hold.saved if self.hold else None

    @property
    def unknown(self) -> str | None:
        """Why there is no telling which Nodes it has."""
        return self.nodes.unread or self.resource.why_elsewhere(self.nodes.items)

    @property
    def is_draining(self) -> bool:
        return "draining" in (self.saved or ())

    def was_lowered(self, at: datetime, within_seconds: int) -> bool:
        return abs(at.timestamp() - int((self.saved or {}).get("lowered", 0))) < within_seconds

    def uncordoning(self) -> list[CapacityStep]:
        """Not those that are already being removed, or they would pass for ready."""
        nodes = [node for node in self.nodes.items if node.is_marked and not self.resource.is_leaving(node)]
        return [Uncordon(nodes)] if nodes else []

    def launching(self, *, allowed: bool) -> list[CapacityStep]:
        change = self.resource.launching(self.saved, allowed=allowed)
        return [Resize(change)] if change else []

    def back_to_work(self) -> list[CapacityStep]:
        return self.launching(allowed=True) + self.uncordoning()

    def undoing(self, at: datetime) -> tuple["Capacity", list[CapacityStep]] | None:
        """Nodes that are about to go stay cordoned. A drain begins anew, if the hold may still be written."""
        is_lowered = not self.is_draining and (not self.count or self.was_lowered(at, SECONDS_TO_SHOW))
        if not self.hold or self.resource.busy or is_lowered:
            return None
        steps = self.back_to_work()
        if self.is_draining and not (self.refusal or self.nodes.unread):
            saved = {key: value for key, value in self.hold.saved.items() if key != "draining"}
            steps.append(SaveHold(self.hold._replace(saved=saved)))
        return (self, steps) if steps else None

    def baseline(self) -> int:
        return self.resource.baseline(self.saved)

    def usage(self) -> Usage:
        return self.resource.usage(self.saved, self.nodes.items)

    def summary(self) -> Summary:
        return Summary(self.resource.count, self.holders[self.key], self.baseline() if self.hold else None)


def has_consent(resource: CapacityResource, cluster: str) -> bool:
    return resource.key.kind not in TAGGED_KINDS or resource.tags.get(CONSENT) == cluster


def target_of(resource: CapacityResource, cluster: str, copy: HoldCopy | None, nodes: Nodes) -> Capacity:
    """`nodes` are those of the whole cluster."""
    hold, problem = _hold_of(resource, copy)
    nodes = nodes._replace(items=[node for node in nodes.items if resource.has_node(node)])
    running, refusal = resource.running(nodes.items), resource.refusal or _lack_of_consent(resource, cluster)
    if nodes.unread:
        running = running._replace(ready=None, is_current=False, cause=nodes.unread, is_unread=True)
    is_here = hold is not None and hold.cluster == cluster_word(cluster)
    return Capacity(
        key=resource.key,
        count=resource.count,
        holders={resource.key: hold and Holder(hold.installation, hold.schedule, cluster if is_here else hold.cluster)},
        labels=resource.labels,
        goal=Goal(resource.count),
        running=running,
        annotations=[resource.tags],
        has_controller=resource.has_controller,
        cannot_stop=bool(resource.cannot_stop or running.refusal or refusal or problem),
        problem=problem,
        paused=resource.paused,
        resource=resource,
        cluster=cluster,
        hold=hold,
        copy=copy,
        nodes=nodes,
        refusal=refusal,
    )


def _hold_of(resource: CapacityResource, copy: HoldCopy | None) -> tuple[CapacityHold | None, str | None]:
    """The tag comes first, so that its owner can edit the baseline there."""
    problem = None
    for text in filter(None, (resource.tags.get(HOLD), copy and copy.text)):
        try:
            return read_hold(text), None
        except ValueError as failure:
            problem = problem or str(failure)
    return None, problem


def _lack_of_consent(resource: CapacityResource, cluster: str) -> str | None:
    if has_consent(resource, cluster):
        return None
    other = f", and not {quote(resource.tags[CONSENT])}" if CONSENT in resource.tags else ""
    return f"kubetide changes it only if it has the tag {CONSENT} with the value {quote(cluster)}{other}"
