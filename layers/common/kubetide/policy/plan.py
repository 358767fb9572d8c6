"""What is to be done with a target, and what could not be done."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from kubetide.model.findings import Finding
from kubetide.policy.observed import Goal, Key
from kubetide.policy.targets import Kind

Action: TypeAlias = Literal["scaled", "unchanged", "skipped", "failed"]


class Write(NamedTuple):
    """One request that changes an object and its hold together, and fails if the object has changed since."""

    key: Key
    body: Any  # which only its provider reads
    held_for: str | None  # the schedule for which the object is held afterwards


class TargetFailure(NamedTuple):
    """Something that could not be read or finished. It may be about a whole kind or namespace."""

    reason: str
    kind: Kind
    namespace: str | None = None
    name: str | None = None
    schedule: str | None = None


@dataclass(frozen=True, slots=True)
class Plan:
    action: Action
    before: int | None
    after: int | None
    reason: str
    schedule: str | None = None
    who: str | None = None
    drifted_by: str | None = None  # who had changed it, if this sets that back
    writes: tuple[Write, ...] = ()  # in the order in which they have to be made
    warnings: tuple[Finding, ...] = ()
    field: str | None = None  # set if `before` and `after` are the minimum of an autoscaler or a group
    goal: Goal | None = None  # once the writes are made; None if it stays as observed
    least: int | None = None  # the count to which its autoscaler, if it has one, may then take it
    remark: str | None = None  # why that is not what was desired
    # If it is skipped, and has a change to make. "work" is a change that is under way in the target itself.
    waits_for: Literal["dependency", "guard", "time", "work", "drain", "placement"] | None = None
    needs_closer_look: bool = False  # it assumes something that only `look_closer` reads
    may_pass: bool = False  # it was not written, for a cause that may end by itself

    @property
    def drift(self) -> bool:
        return self.drifted_by is not None
