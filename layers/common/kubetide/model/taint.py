"""Taints and tolerations, as nodes, pods, clusters and placements carry them."""

from typing import Literal, TypeAlias

from pydantic import Field

from kubetide.model.base import Model
from kubetide.model.names import LabelKey, LabelValue

Effect: TypeAlias = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


class Taint(Model):
    """Its identity is its key and effect."""

    key: LabelKey
    value: LabelValue = Field(default="", exclude_if=lambda value: not value)
    effect: Effect
    time_added: str | None = Field(default=None, exclude_if=lambda value: value is None)

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(Model):
    """An empty key or effect matches any."""

    key: str = ""
    operator: Literal["Equal", "Exists", ""] = "Equal"
    value: str = ""
    effect: Literal[Effect, ""] = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )
