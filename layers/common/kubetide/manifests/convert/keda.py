"""The cron triggers of a KEDA ScaledObject."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from kubetide.admission.fields import peek
from kubetide.admission.horizontal import check_horizontal
from kubetide.cron.grammar import parse_expression
from kubetide.manifests.convert.rules import ForeignRule, Triggers, WorkloadChoice
from kubetide.manifests.convert.source import Draft, Foreign, ObjectMeta, Options, unconvertible
from kubetide.manifests.convert.timeline import ALWAYS, AtLeast, Count, Layer, Repeating, Timeline
from kubetide.manifests.convert.week import FOUR_YEARS, backwards, firings, latched, repeats_weekly, shifted
from kubetide.manifests.convert.workloads import ForeignTargetRef
from kubetide.manifests.downscaler_notes import had_no_pause
from kubetide.manifests.schedule import Cron
from kubetide.model.base import JsonObject, Replicas
from kubetide.model.findings import errors_in, field_path
from kubetide.model.limits import MAX_WINDOWS
from kubetide.model.parsing import parse
from kubetide.model.times import ZoneName

_PREFIX = "autoscaling.keda.sh/"
_PAUSES = {
    "paused": "KEDA is paused",
    "paused-scale-in": "KEDA never lowers the count, which a schedule cannot follow",
    "paused-scale-out": "KEDA never raises the count, which a schedule cannot follow",
}
_NEVER_WAKE = {"cpu", "memory"}  # KEDA does not ask these whether a workload should run at all
_LOST_WITH_THE_OBJECT = {
    "cooldownPeriod": "kubetide scales down as soon as a window ends; to wait, move its end",
    "initialCooldownPeriod": "kubetide gives a new workload no grace; annotate it with kubetide.dev/pause-until",
    "fallback": "a schedule has no metric that could fail",
    "advanced": "kubetide sets the count in one step, without an HPA",
}


def _from_text(value: Any) -> Any:
    return int(value) if isinstance(value, str) and re.fullmatch(r"[0-9]{1,10}", value.strip()) else value


class _CronSettings(Foreign):
    timezone: ZoneName
    start: Cron
    end: Cron
    desired_replicas: Annotated[Replicas, BeforeValidator(_from_text)]


class _Trigger(Foreign):
    type: str
    name: str | None = None
    metric_type: str | None = None
    metadata: JsonObject = Field(default_factory=dict)


class _ScaledObjectSpec(Foreign):
    scale_target_ref: ForeignTargetRef
    min_replica_count: Replicas = 0
    max_replica_count: Replicas = 100
    idle_replica_count: Replicas | None = None
    triggers: list[_Trigger] = Field(max_length=MAX_WINDOWS)

    @property
    def resting_count(self) -> int:
        return self.min_replica_count if self.idle_replica_count is None else self.idle_replica_count


class _ScaledObject(Foreign):
    metadata: ObjectMeta
    spec: _ScaledObjectSpec


def has_cron_trigger(data: JsonObject) -> bool:
    triggers = peek(data, "spec").get("triggers")
    return (
        data.get("kind") in ("ScaledObject", "ScaledJob")
        and isinstance(triggers, list)
        and any(isinstance(trigger, dict) and trigger.get("type") == "cron" for trigger in triggers)
    )


def read_scaled_object(data: JsonObject, options: Options, draft: Draft) -> list[ForeignRule]:
    if data["kind"] == "ScaledJob":
        raise unconvertible("a ScaledJob has no replica count; keep it in KEDA", "kind")
    source = parse(_ScaledObject, data)
    spec = source.spec
    if peek(data, "spec", "advanced").get("scalingModifiers"):
        message = "a formula decides what the triggers mean, which a schedule cannot follow; keep it in KEDA"
        raise unconvertible(message, "spec.advanced.scalingModifiers")
    namespace = draft.namespace_of(source.metadata, options.namespace)
    if _is_on(source.metadata, "force-activation"):
        floor = max(spec.min_replica_count, 1)
        spec = spec.model_copy(update={"min_replica_count": floor, "idle_replica_count": None})
        message = f"KEDA keeps the workload at {floor} or more between the windows, and so does the schedule"
        draft.to_do(f"{message}; if that is temporary, remove it and convert again", _annotation("force-activation"))
    others = {trigger.type for trigger in spec.triggers} - {"cron"}

    triggers, stops = [], []
    for index, trigger in enumerate(spec.triggers):
        if trigger.type == "cron":
            field = f"spec.triggers[{index}]"
            default = {"timezone": options.timezone} if options.timezone else {}
            cron = parse(_CronSettings, default | trigger.metadata, under=f"{field}.metadata")
            draft.name_unknown_fields(cron, f"{field}.metadata")
            count, period = _count(trigger, cron, spec, draft, field), _period(trigger, cron, draft, field)
            if count:
                triggers.append((count, period))
            else:  # not as it is written, so that it is cut out of the other windows
                stops.append(period._replace(written=None) if period.week else period)
    for refusal in errors_in(check_horizontal(data, is_patch=False)):
        draft.refused(refusal.message, *refusal.fields)
    # The HPA takes the highest count of the active triggers.
    triggers.sort(key=lambda each: each[0])
    layers = [Layer([period], AtLeast(count) if others else count) for count, period in triggers]
    otherwise = _beside(others, spec, draft) if others else _instead(spec, draft)
    if stops and otherwise != 0:  # its hours awake become a window, so that a holiday can be added
        layers, otherwise = [Layer([ALWAYS], otherwise), *layers], 0
    layers += [Layer(stops, 0)] if stops else []
    timing = Triggers(Timeline(otherwise, layers, _pause(source.metadata, options, draft)))
    selection = WorkloadChoice.named_by(spec.scale_target_ref)
    return [ForeignRule(draft, namespace, f"{namespace}.{source.metadata.name}", [selection], timing)]


def _count(trigger: _Trigger, cron: _CronSettings, spec: _ScaledObjectSpec, draft: Draft, field: str) -> int:
    if trigger.metric_type not in (None, "", "AverageValue"):
        draft.differs("is not carried over: desiredReplicas is taken as a plain count", f"{field}.metricType")
    field += ".metadata.desiredReplicas"
    if not cron.desired_replicas:
        message = "KEDA 2.16 and later refuse 0, and earlier ones keep the workload running"
        draft.differs(f"{message}; the schedule stops it in that window, whatever the other triggers ask for", field)
        return 0
    count = min(max(cron.desired_replicas, spec.min_replica_count), spec.max_replica_count)
    if count != cron.desired_replicas:
        draft.to_do(f"KEDA keeps an active workload within its bounds, so the window asks for {count}", field)
    return count


def _period(trigger: _Trigger, cron: _CronSettings, draft: Draft, field: str) -> Repeating:
    """KEDA looks ahead, and is active unless the next start comes before the next end. kubetide looks back.

    The two agree where starts and ends take turns.
    """
    name = {"name": trigger.name} if trigger.name else {}
    written = {**name, "start": _in_our_dialect(cron.start), "end": _in_our_dialect(cron.end)}
    start, end = parse_expression(written["start"]), parse_expression(written["end"])
    if start == end:
        raise unconvertible("must differ from start", f"{field}.metadata.end", code="invalid")
    rule = "start and end do not take turns, and KEDA is active whenever an end comes next"
    if not (repeats_weekly(start) and repeats_weekly(end)):
        if not _take_turns(firings(start, FOUR_YEARS), firings(end, FOUR_YEARS)):
            draft.differs(f"{rule}; the window runs from each start to the first end after it", field)
        return Repeating(cron.timezone, None, written)
    starts, ends = firings(start), firings(end)
    active = shifted(backwards(latched(backwards(ends), backwards(starts & ~ends))), -1)
    if active == latched(starts, ends):
        return Repeating(cron.timezone, active, written)
    draft.to_do(f"{rule}; the windows copy that, so check with kubetide preview that you want it", field)
    return Repeating(cron.timezone, active)


def _in_our_dialect(text: str) -> str:
    """To robfig/cron 3 a day field such as */2 is a restriction, so either day field may then match."""
    fields = text.split()
    if len(fields) == 5 and not {"*", "?"} & {fields[2], fields[4]}:
        for position, whole in ((2, "1-31"), (4, "0-6")):
            fields[position] = re.sub(r"^[*?](?=/(?!1$))", whole, fields[position])
    return " ".join(fields)


def _take_turns(starts: int, ends: int) -> bool:
    """Subtracting each earlier firing from the next leaves runs of ones that begin at just those firings."""
    earlier, later = (starts, ends) if starts & -starts < ends & -ends else (ends, starts)
    if earlier.bit_length() > later.bit_length():
        earlier ^= 1 << earlier.bit_length() - 1
    between = later - earlier
    return not starts & ends and between & ~(between << 1) == earlier and between << 1 & ~between == later


def _instead(spec: _ScaledObjectSpec, draft: Draft) -> Count:
    for name, message in _LOST_WITH_THE_OBJECT.items():
        if (spec.model_extra or {}).get(name):
            draft.differs(f"is not carried over: {message}", f"spec.{name}")
    return spec.resting_count


def _beside(others: set[str], spec: _ScaledObjectSpec, draft: Draft) -> Count:
    stay = f"KEDA keeps the other triggers ({', '.join(sorted(others))}): remove only the cron triggers"
    if others <= _NEVER_WAKE and not spec.resting_count:
        draft.to_do(f"{stay} and any idleReplicaCount, and set minReplicaCount to 1 or more", "spec.triggers")
        return 0
    draft.to_do(stay, "spec.triggers")
    if spec.idle_replica_count is not None:
        message = "would let KEDA stop an idle workload inside a window; remove it, and lower minReplicaCount instead"
        draft.differs(message, "spec.idleReplicaCount")
    return "baseline"


def _pause(metadata: ObjectMeta, options: Options, draft: Draft) -> JsonObject:
    is_downscaled = had_no_pause(metadata.annotations, is_python=options.dialect == "py")  # so the pause is its
    pauses = {name: what for name, what in _PAUSES.items() if _is_on(metadata, name)}
    if f"{_PREFIX}paused-replicas" in metadata.annotations and not is_downscaled:
        pauses["paused-replicas"] = _PAUSES["paused"]
    for name, what in pauses.items():
        draft.to_do(
            f"{what}, so the schedule is suspended; to start it, remove this and spec.suspend", _annotation(name)
        )
    return {"suspend": True} if pauses else {}


def _is_on(metadata: ObjectMeta, name: str) -> bool:
    """KEDA takes whatever Go does not read as false for true."""
    return str(metadata.annotations.get(_PREFIX + name, "false")) not in ("false", "False", "FALSE", "f", "F", "0")


def _annotation(name: str) -> str:
    return field_path("metadata", "annotations", _PREFIX + name)
