"""The cron triggers that KEDA refuses.

KEDA reads expressions with robfig/cron 3, without its shorthands. That is stricter than kubetide's own grammar, which
also has L, #, a Sunday of 7 and ranges that wrap. It is also looser: it takes 30 February, and a zone in front.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from kubetide.admission.fields import Field
from kubetide.admission.keys import read
from kubetide.admission.numbers import MAX_INT64
from kubetide.admission.variables import has_variable
from kubetide.model.text import near_miss, quote
from kubetide.model.times import load_zone

_ZONE_IN_FRONT = re.compile(r"(?:CRON_)?TZ=([^ ]*) ")
_NUMBER = r"\+?0*[0-9]{1,18}"
_TERM = re.compile(rf"(?:[*?](?:-[^/]*)?|(?P<low>[^-/]+)(?:-(?P<high>[^-/]+))?)(?:/(?P<step>{_NUMBER}))?")


class _Part(NamedTuple):
    name: str
    low: int
    high: int
    names: tuple[str, ...] = ()


_PARTS = (
    _Part("minute", 0, 59),
    _Part("hour", 0, 23),
    _Part("day of the month", 1, 31),
    _Part("month", 1, 12, ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")),
    _Part("weekday", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)


def check_cron_trigger(trigger: Field, *, is_whole: bool) -> None:
    """A patch is not whole: what it leaves out may come from its base."""
    if trigger["useCachedMetrics"].value is True:
        trigger["useCachedMetrics"].error("invalid", "KEDA refuses this on a cron trigger; remove it")
    if trigger["metricType"].value == "Utilization":
        trigger["metricType"].error("invalid", "KEDA refuses Utilization on a cron trigger; remove it")
    settings = trigger.mapping("metadata")
    accepted = dict[str, str | None]()
    for name, rule in _SETTINGS.items():
        field = settings[name]
        if field.value is None or (isinstance(field.value, str) and not field.value.strip()):
            if is_whole:
                typo = near_miss(name, settings.value.keys() - _SETTINGS.keys())
                fix = f"is {quote(typo)} a typo of it?" if typo else "add it"
                field.error("missing", f"KEDA refuses a cron trigger without it; {fix}")
        elif not has_variable(field.value) and field.text():
            accepted[name] = read(field, rule)
    if (accepted.get("desiredReplicas") or "").strip() in ("0", "-0"):
        fix = "give the hours in which it runs, and set minReplicaCount to 0"
        settings["desiredReplicas"].warn("invalid", f"KEDA 2.16 and later refuse 0; {fix}")
    if accepted.get("start") and accepted["start"] == accepted.get("end"):
        settings["end"].error("conflict", "KEDA refuses an end that equals the start; change one", settings["start"])


@lru_cache(maxsize=1024)
def check_expression(text: str) -> str:
    """The text as KEDA compares it. Raises ValueError."""
    rest = text.strip()
    try:
        if zone := _ZONE_IN_FRONT.match(rest):
            _zone(zone[1] or "UTC")
            rest = rest[zone.end() :]
        check_robfig_fields(rest)
    except ValueError as problem:
        raise ValueError(f"KEDA refuses {quote(text)}: {problem}") from None
    return text.strip()


def check_robfig_fields(text: str) -> None:
    """The library's own rules, which hold for the other tools that use it too. Raises ValueError."""
    fields = text.split()
    if len(fields) != len(_PARTS):
        raise ValueError("write five fields (minute hour day month weekday), with no seconds and no @ shorthand")
    for part, field in zip(_PARTS, fields, strict=True):
        for term in filter(None, field.split(",")):
            _check_term(part, term)


def _check_term(part: _Part, term: str) -> None:
    written = _TERM.fullmatch(term)
    if not written or (written["step"] and not _value(written["step"])):
        raise ValueError(f"the {part.name} {quote(term)} is not a number, a range (1-5), a step (*/2) or *")
    ends = [_number(part, word) for word in (written["low"], written["high"]) if word]
    if ends != sorted(ends):
        fix = f"{ends[0]}-{part.high},{part.low}-{ends[1]}"
        raise ValueError(f"the {part.name} {quote(term)} runs backwards; write it as two ranges, {fix}")


def _number(part: _Part, word: str) -> int:
    if word.lower() in part.names:
        return part.low + part.names.index(word.lower())
    if re.fullmatch(_NUMBER, word) and part.low <= _value(word) <= part.high:
        return _value(word)
    names = f" or {part.names[0]}-{part.names[-1]}" if part.names else ""
    fix = "; Sunday is 0" if (part.name, word) == ("weekday", "7") else ""
    raise ValueError(f"the {part.name} {quote(word)} must be {part.low}-{part.high}{names}{fix}")


def _value(digits: str) -> int:
    return int(digits.lstrip("+0") or 0)  # int() refuses thousands of digits, even zeros


def _zone(text: str) -> str:
    if text.strip() != "Local":  # Go's name for the zone of the host
        load_zone(text.strip())
    return text


def _count(text: str) -> str:
    """KEDA reads it as JSON, which has no plus sign and no leading zero."""
    if not re.fullmatch(r"-?(0|[1-9][0-9]{0,18})", text.strip()) or abs(int(text)) > MAX_INT64:
        raise ValueError(f'KEDA refuses {quote(text)}; write a whole number in plain digits, such as "3"')
    return text


_SETTINGS: dict[str, Callable[[str], str]] = {
    "timezone": _zone,
    "start": check_expression,
    "end": check_expression,
    "desiredReplicas": _count,
}
