"""The one guarded patch that changes an object's values and its hold together."""

from typing import NamedTuple

from kubetide.manifests.downscaler_notes import DOWNSCALER_ORIGINAL
from kubetide.manifests.target_kinds import HPA
from kubetide.model.base import JsonObject
from kubetide.model.text import printable
from kubetide.policy.decision import Decision
from kubetide.policy.observed import Holder
from kubetide.policy.plan import Write
from kubetide.providers.kubernetes.rules.baselines import in_order, left_by_downscaler
from kubetide.providers.kubernetes.rules.holds import (
    Hold,
    hold_of,
    holder_of,
    is_stored,
    metadata_patch,
    new_hold,
    shards_patch,
)
from kubetide.providers.kubernetes.rules.moves import Step
from kubetide.providers.kubernetes.rules.objects import STOPPED, KubeObject, Values
from kubetide.providers.kubernetes.rules.ownership import ReturnedField


class Patch(NamedTuple):
    """The body of this provider's writes."""

    merge: JsonObject
    returned: tuple[ReturnedField, ...]


def write_for(step: Step, decision: Decision) -> Write | None:
    """The write that takes the step, holding the object or releasing it, or None if none is needed."""
    item, wanted, holder = step.item, step.wanted, holder_of(step.item)
    # An edit may have put the minimum above the saved maximum, and such a baseline can never be written back.
    home = in_order(item, step.baseline) if holder else step.baseline
    if wanted == home or not (holder or decision.saves_baseline):
        return release(item, wanted)
    if wanted == item.values and left_by_downscaler(item):
        return None  # its annotation keeps the baseline

    is_floor = bool(decision.desired and decision.desired.is_floor and not item.scales)

    def hold_by(who: Holder) -> Hold:
        return new_hold(item, who, step.baseline, step.held_at or wanted, is_floor=is_floor)

    is_ours = holder and holder.installation == decision.holder.installation and holder.schedule in decision.claimants
    if holder and is_ours and wanted == item.values and is_stored(item, hold_by(holder)):
        return None
    patch = _patch(item, wanted, hold_by(decision.holder), printable(decision.reason))
    return Write(item.key, patch, decision.holder.schedule)


def release(item: KubeObject, wanted: Values) -> Write | None:
    if wanted == item.values and is_stored(item, None):
        return None
    return Write(item.key, _patch(item, wanted, None, None), None)


def marking_patch(item: KubeObject, *, has_annotations: bool, disowns: bool) -> list[JsonObject]:
    """The JSON Patch that keeps the mark of a stop true, whether or not a window is active.

    A stop by release 0.1.0 is known only from owning the field, so it is marked as that field is given up.
    """
    is_marked, place = STOPPED in item.annotations, f"/metadata/annotations/{STOPPED.replace('/', '~1')}"
    edit: JsonObject
    if is_marked and item.kind != HPA and not item.was_stopped_by_us:  # KEDA copies annotations to its HPA
        edit = {"op": "remove", "path": place}
    elif is_marked or not (disowns and item.was_stopped_by_us) or holder_of(item):
        return []
    elif has_annotations:
        edit = {"op": "add", "path": place, "value": "true"}
    else:
        edit = {"op": "add", "path": "/metadata/annotations", "value": {STOPPED: "true"}}
    return [{"op": "test", "path": "/metadata/resourceVersion", "value": item.version}, edit]


def _patch(item: KubeObject, wanted: Values, hold: Hold | None, note: str | None) -> Patch:
    patch: JsonObject = {"metadata": {"resourceVersion": item.version, **metadata_patch(item, hold, note)}}
    if shards := shards_patch(item):
        patch["spec"] = shards
    original = left_by_downscaler(item)
    if original and (hold or wanted == original):
        # Or it would wake a workload that is later stopped by hand.
        patch["metadata"]["annotations"][DOWNSCALER_ORIGINAL] = None
    if item.is_off(wanted) and not (item.is_off(item.values) or hold or hold_of(item)):
        patch["metadata"]["annotations"][STOPPED] = "true"  # no hold will show that this stop is ours
    elif STOPPED in item.annotations and not item.is_off(wanted):
        patch["metadata"]["annotations"][STOPPED] = None
    for path, now, value in zip(item.paths, item.values, wanted, strict=False):
        if now != value:
            parent = patch
            for step in path.steps[:-1]:
                parent = parent.setdefault(step, {})
            parent[path.name] = path.write(value)
    return Patch(patch, _returned_fields(item, wanted, hold))


def _returned_fields(item: KubeObject, wanted: Values, hold: Hold | None) -> tuple[ReturnedField, ...]:
    before = dict(old.appliers if (old := hold_of(item)) else ())
    still_held = dict(hold.appliers if hold else ())
    return tuple(
        ReturnedField(before[path.name], path.steps)
        for path, now, value in zip(item.paths, item.values, wanted, strict=False)
        if value not in (now, None) and path.name in before and path.name not in still_held
    )
