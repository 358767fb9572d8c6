"""Taints that kubetide adds for a time, and the record by which it removes those and no others."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ConfigDict, Field

from kubetide.model.base import Model
from kubetide.model.errors import InvalidError, KubetideError
from kubetide.model.parsing import parse
from kubetide.model.strict_json import load_json
from kubetide.model.taint import Taint
from kubetide.model.times import Instant
from kubetide.taints.edit import TaintEdit, identity

# The annotation of a node that has the record.
RECORD = "kubetide.dev/taints"
# The end of a cluster's taint whose schedule was deleted with --orphan.
FOR_GOOD = datetime(9000, 1, 1, tzinfo=UTC)


class TimedTaint(Model):
    """It stays while it has a schedule, and until its time. This is stored, on nodes too."""

    model_config = ConfigDict(extra="allow")

    taint: Taint
    schedules: list[str] = Field(default_factory=list)
    until: Instant | None = None

    def is_over(self, now: datetime) -> bool:
        return not self.schedules and (self.until is None or self.until <= now)


class _TaintRecord(Model):
    model_config = ConfigDict(extra="ignore")

    taints: list[TimedTaint]


def record_text(timed: Sequence[TimedTaint]) -> str:
    return json.dumps({"taints": [each.model_dump(exclude_defaults=True) for each in timed]}, separators=(",", ":"))


def read_record(text: str) -> list[TimedTaint]:
    """Raises ValueError."""
    try:
        return parse(_TaintRecord, load_json(text.encode(errors="replace"))).taints
    except KubetideError as failure:
        fix = "remove it, and any taint that should have ended"
        raise ValueError(f"its annotation {RECORD} cannot be read ({failure.message}); {fix}") from None


class Tainted(NamedTuple):
    """A node's or a cluster's taints, and which of them are timed."""

    taints: list[Taint]
    timed: list[TimedTaint]

    @property
    def lasting(self) -> list[Taint]:
        timed = {str(each.taint) for each in self.timed}
        return [each for each in self.taints if str(each) not in timed]

    def edited(self, edit: TaintEdit, until: datetime | None = None) -> "Tainted":
        """A taint that is added with no time lasts from then on. One that was lasting already gets no time."""
        taints, lasting, timed = edit.apply(self.taints), set(map(str, self.lasting)), self._still_ours()
        for spec in (each for each in edit.specs if isinstance(each, Taint)):
            if until is None:
                timed.pop(str(spec), None)
            elif (other := self.in_the_way_of(spec)) and str(other) in lasting:
                fix = "overwrite it without a time, or remove it first"
                raise InvalidError(f"{other} has no end, and would be lost when {spec} ends; {fix}", code="exists")
            elif str(spec) not in lasting:
                timed[str(spec)] = timed.get(str(spec), TimedTaint(taint=spec)).model_copy(update={"until": until})
        present = set(map(str, taints))
        return Tainted(taints, [each for text, each in timed.items() if text in present])

    def scheduled(
        self, wanted: Mapping[str, Sequence[Taint]], may_end: Callable[[str], bool], now: datetime
    ) -> "Tainted":
        """With the taints that each schedule wants now, unless one of that key and effect is there.

        `may_end` says for which schedules `wanted` is complete. The others' records stay as they are.
        """
        timed = dict[str, TimedTaint]()
        for text, each in self._still_ours().items():
            staying = [name for name in each.schedules if not may_end(name) or text in map(str, wanted.get(name, ()))]
            timed[text] = each.model_copy(update={"schedules": staying})
        asked = {str(taint) for taints in wanted.values() for taint in taints}
        over = {text for text, each in timed.items() if each.is_over(now) and text not in asked}
        taints = {identity(each): each for each in self.taints if str(each) not in over}
        for name, taint in ((owner, each) for owner in sorted(wanted) for each in wanted[owner]):
            if identity(taint) not in taints:
                taints[identity(taint)], timed[str(taint)] = taint, TimedTaint(taint=taint)
            if (ours := timed.get(str(taint))) and name not in ours.schedules:
                timed[str(taint)] = ours.model_copy(update={"schedules": [*ours.schedules, name]})
        return Tainted(list(taints.values()), [each for text, each in timed.items() if text not in over])

    def orphaned(self, is_orphaned: Callable[[str], bool]) -> "Tainted":
        """What these schedules have added lasts from now on."""
        return self._replace(timed=[each for each in self.timed if not any(map(is_orphaned, each.schedules))])

    def in_the_way_of(self, wanted: Taint) -> Taint | None:
        """The taint that has its key and effect, with another value."""
        return next(
            (each for each in self.taints if identity(each) == identity(wanted) and each.value != wanted.value), None
        )

    def _still_ours(self) -> dict[str, TimedTaint]:
        """One that someone has removed or given another value is not ours any more."""
        present = set(map(str, self.taints))
        return {str(each.taint): each for each in self.timed if str(each.taint) in present}


def edit_warnings(before: Tainted, edit: TaintEdit, until: datetime | None) -> Iterator[tuple[str, str]]:
    """The code and the text of each way in which an edit by hand does not last as long as it seems to."""
    lasting = set(map(str, before.lasting))
    for spec in edit.specs:
        if isinstance(spec, Taint):
            if until and str(spec) in lasting:
                yield "does_not_expire", f"{spec} was there already with no end, so it stays; remove it first"
            continue
        for each in (each for each in before.timed if each.schedules and spec.matches(each.taint)):
            name = each.schedules[0].rpartition("/")[2]
            yield "scheduled", f"the TaintSchedule {name} adds {each.taint} again; suspend or delete that first"
