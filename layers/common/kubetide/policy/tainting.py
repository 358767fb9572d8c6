"""Which taints a cluster's TaintSchedules want on a node, and which of those that are there they may remove."""

from collections.abc import Collection, Mapping

from kubetide.policy.decision import Decider
from kubetide.policy.observed import Holder
from kubetide.policy.schedule import TAINT_LABEL, TaintingSchedule
from kubetide.taints.ownership import Tainted


class NodeTaintRule:
    """On a node, a schedule is recorded as INSTALLATION/NAME. The `held_back` ones neither add nor remove."""

    def __init__(self, decider: Decider, held_back: Collection[TaintingSchedule] = ()) -> None:
        self._decider, policy = decider, decider.policy
        self._prefix = f"{policy.installation}/"
        frozen = [each for each in policy.taint_schedules if each.is_frozen or each in held_back]
        self._frozen = policy.broken.union(each.label for each in frozen)
        self._active = [each for each in policy.taint_schedules if each not in frozen and each.is_active(decider.at)]

    def wanted_on(self, labels: Mapping[str, str]) -> list[TaintingSchedule]:
        return [each for each in self._active if each.nodes and each.nodes.matches(labels)]

    def applied(self, labels: Mapping[str, str], tainted: Tainted) -> Tainted:
        wanted = {self._prefix + each.label.removeprefix(TAINT_LABEL): each.taints for each in self.wanted_on(labels)}
        tainted = tainted.orphaned(lambda owner: self.label_of(owner) in self._decider.policy.orphaned)
        return tainted.scheduled(wanted, self._may_end, self._decider.at)

    def label_of(self, owner: str) -> str | None:
        """None for a schedule of another installation, or of another registration of this cluster."""
        label = TAINT_LABEL + owner.removeprefix(self._prefix)
        return label if owner.startswith(self._prefix) and self._decider.may_release(Holder("", label)) else None

    def _may_end(self, owner: str) -> bool:
        return (label := self.label_of(owner)) is not None and label not in self._frozen
