"""What one tick tells the next, and each cluster, about a placement. It is stored, so no field is ever renamed."""

from datetime import datetime

from pydantic import Field

from kubetide.model.base import Model
from kubetide.model.times import Instant
from kubetide.policy.schedule import Share
from kubetide.policy.states import State


class Shares(Model):
    # ---- The division
    decided_for: str = ""  # a digest of the schedule, its total and its clusters
    total: int = 0
    shares: dict[str, int] = Field(default_factory=dict)  # without zeros
    left_out: dict[str, str] = Field(default_factory=dict)  # for what was observed there
    not_selected: dict[str, list[str]] = Field(default_factory=dict)  # by the reason
    failed: list[str] = Field(default_factory=list)  # unreachable for longer than failoverAfter
    doubted_at: Instant | None = None  # when most clusters were last unreachable; failoverAfter counts from then
    away: list[str] = Field(default_factory=list)  # when one of these returns, the total is divided afresh
    rooms: dict[str, list[int]] = Field(default_factory=dict)  # its availableReplicas, and the room that this meant
    unmet: str = ""  # the constraint that best effort has let go
    problem: str = ""  # why the placement cannot be met
    may_lower: bool = True
    is_fall: bool = False  # the total fell, and no share rose
    wants_rebalance: bool = False
    looking_since: Instant | None = None  # the next division waits for observations from then on

    # ---- The move
    carried: dict[str, int] = Field(default_factory=dict)  # minimums above the shares, for what autoscalers ran
    carried_for: list[str] = Field(default_factory=list)  # the donors
    carried_until: Instant | None = None  # set once the donors are lowered
    counts: dict[str, int] = Field(default_factory=dict)  # what each cluster is told to run now
    epoch: int = 0  # an observation counts only if its reconcile knew this one
    lower_until: Instant | None = None  # a cluster is lowered to its count only by a reconcile that begins by then
    since: Instant | None = None  # None once it has settled
    state: State = "waiting"
    message: str = ""

    def wanted(self) -> dict[str, int]:
        """Where the move ends."""
        return self.shares | {name: max(count, self.shares.get(name, 0)) for name, count in self.carried.items()}

    def share_of(self, cluster: str, now: datetime, *, is_current: bool, is_released: bool) -> Share:
        """`is_released` if the cluster is on its way back to its baseline."""
        count, share = self.counts.get(cluster), self.shares.get(cluster, 0)
        may_lower = self.lower_until is not None and now <= self.lower_until
        if count is None:
            why = self.left_out.get(cluster) or (self.state == "failed" and self.message)
            return Share(None, False, "it has no share yet", None if cluster in self.left_out else why or NEXT_TICK)
        waits = None if is_current else NEXT_TICK
        if is_released:
            reason, waits = f"{count}, on its way back to baseline", self.message or NEXT_TICK
        elif count == share:
            reason = f"its share is {share} of {self.total}"
        elif count <= self.carried.get(cluster, 0):
            reason = f"its share is {share} of {self.total}, and it carries {count - share} more for a while"
        else:
            reason, waits = f"it keeps {count} until its share of {share} is safe", self.message or NEXT_TICK
        return Share(count, may_lower, reason, self.problem or waits)


NEXT_TICK = "the next tick divides the total"
