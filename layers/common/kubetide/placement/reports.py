"""Placements as the routes show them."""

from pydantic import Field

from kubetide.model.base import Model
from kubetide.policy.states import State


class ClusterShare(Model):
    name: str
    share: int
    ready: int | None = Field(description="As its last reconcile saw it. Null if it could not be read.")
    state: State
    reason: str = Field(description="Why it has no share, or is not at its share.")
    drained: bool = Field(
        default=False, exclude_if=lambda drained: not drained, description="By a taint that it does not tolerate."
    )


class PlacementStatus(Model):
    schedule: str
    total: int | None = Field(description="What its windows ask for now. Null while it is being deleted.")
    state: State
    message: str
    suspended: bool
    clusters: list[ClusterShare]


class PlacementPage(Model):
    items: list[PlacementStatus]
    continue_: str | None = Field(alias="continue")


class ShareChange(Model):
    """The shares that a placement has, and those that it will move to if its clusters stay as they are."""

    schedule: str
    before: dict[str, int]
    after: dict[str, int]
    message: str = Field(description="What cannot be met.")


class Rebalanced(ShareChange):
    dry_run: bool
