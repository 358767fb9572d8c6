"""The annotations of kube-downscaler or GoKubeDownscaler on one workload or Namespace."""

import re
from dataclasses import dataclass, field

from kubetide.admission.fields import peek
from kubetide.manifests.convert.downscaler_times import IF_GO, parse_times, refusals_in_python
from kubetide.manifests.convert.source import Draft, Options, unconvertible
from kubetide.manifests.convert.timeline import ALWAYS, LONG_AGO, Period, Repeating, whole_minutes
from kubetide.model.base import JsonObject
from kubetide.model.findings import field_path
from kubetide.model.text import did_you_mean, quote
from kubetide.policy.protection import read_time

DIALECTS = {"py": ("kube-downscaler", "py-kube-downscaler", "python"), "go": ("GoKubeDownscaler", "golang")}
TIMES, PERIODS = ("uptime", "downtime"), ("upscale-period", "downscale-period")
FORCES = ("force-uptime", "force-downtime")
REPLICAS = {"py": "downtime-replicas", "go": "downscale-replicas"}
SAVED = {"original-replicas", "original-pause-replicas"}  # the controller's notes; kubetide reads the first itself

_PREFIX = "downscaler/"
_IN_BOTH = (*TIMES, *PERIODS, *FORCES, "exclude", "exclude-until")
_KNOWN = {"py": (*_IN_BOTH, REPLICAS["py"]), "go": (*_IN_BOTH, REPLICAS["go"], "upscale-excluded")}
_WHY_NOT = {
    "grace-period": ": kubetide gives a new workload no grace; annotate it with kubetide.dev/pause-until",
    "scale-children": ": kubetide leaves the objects that a workload owns to their controller",
    REPLICAS["py"]: f': GoKubeDownscaler ignores it, and reads "{REPLICAS["go"]}"',
    REPLICAS["go"]: f"; {IF_GO}",
    "upscale-excluded": f"; {IF_GO}",
}


@dataclass
class Annotations:
    """`times` has the annotations that are set, by their names without the prefix."""

    times: dict[str, list[Period]] = field(default_factory=dict)
    replicas: int | None = None
    wakes_excluded: bool = False

    def __bool__(self) -> bool:
        return bool(self.times) or self.replicas is not None or self.wakes_excluded


def annotation(name: str, under: str = "") -> str:
    return field_path("metadata", "annotations", _PREFIX + name, under=under)


def settings_of(data: JsonObject) -> dict[str, str]:
    """Its annotations, without their prefix. A value that lacks its quotes is read as it was meant."""
    return {
        key.removeprefix(_PREFIX): "" if value is None else str(value).strip()
        for key, value in peek(data, "metadata", "annotations").items()
        if key.startswith(_PREFIX)
    }


def read_scope(data: JsonObject, options: Options, draft: Draft) -> Annotations:
    scope, known = Annotations(), _KNOWN[options.dialect]
    for name, text in settings_of(data).items():
        if name in FORCES and options.dialect == "py" and data.get("kind") != "Namespace":
            draft.differs(f"is not carried over, except from a Namespace; {IF_GO}", annotation(name))
        elif name in known:
            try:
                _read_into(scope, name, text, options, draft)
            except ValueError as problem:
                raise unconvertible(str(problem), annotation(name), code="invalid") from None
        elif name not in SAVED:
            draft.differs(f"is not carried over{_WHY_NOT.get(name) or did_you_mean(name, known)}", annotation(name))
    times, periods = ([name for name in names if name in scope.times] for names in (TIMES, PERIODS))
    if options.dialect == "go" and len(times) + bool(periods) > 1:
        message = "GoKubeDownscaler refuses these together; keep one, and write a holiday as force-downtime"
        raise unconvertible(message, *map(annotation, times + periods), code="invalid")
    return scope


def _read_into(scope: Annotations, name: str, text: str, options: Options, draft: Draft) -> None:
    is_python = options.dialect == "py"
    if name in REPLICAS.values():
        if not re.fullmatch("[0-9]{1,9}", text):
            why = "; the downscaler takes a percentage only for a PodDisruptionBudget" if text.endswith("%") else ""
            raise ValueError(f"must be a whole number, not {quote(text)}{why}")
        scope.replicas = int(text)
    elif name == "upscale-excluded":
        scope.wakes_excluded = text.lower() in ("true", "t", "1")
    elif name == "exclude-until":
        until = read_time(text) if text else LONG_AGO
        scope.times[name] = [whole_minutes(LONG_AGO, until)] if until > LONG_AGO else []
    elif name == "exclude" and is_python:
        scope.times[name] = [] if text.lower() == "false" else [ALWAYS]
        if text.lower() not in ("true", "false"):
            message = f'to kube-downscaler anything but "false" excludes at all times; {IF_GO}'
            draft.to_do(message, annotation(name))
    else:
        words = {"true": "always", "false": "never", "": "never"} if name in FORCES and is_python else {}
        scope.times[name] = parse_times(words.get(text.lower(), text), options)
        for why in refusals_in_python(text, options) if is_python else ():
            draft.refused(why, annotation(name))
        if any(isinstance(period, Repeating) and not period.week for period in scope.times[name]):
            draft.to_do("a range that ends when it starts never matches; a whole day is 00:00-24:00", annotation(name))
