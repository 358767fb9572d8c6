"""The values that an object's owner wants: what its hold saved, unless the owner has since asked for others."""

from contextlib import suppress

from kubetide.manifests.downscaler_notes import DOWNSCALER_ORIGINAL, had_no_pause
from kubetide.manifests.target_kinds import REVISION, SCALED_OBJECT
from kubetide.model.limits import MAX_REPLICAS
from kubetide.policy.decision import Maximum
from kubetide.providers.kubernetes.rules.fields import read_count
from kubetide.providers.kubernetes.rules.holds import BASELINE_LABELS, HELD_AT_LABELS, Hold, hold_of, values_in
from kubetide.providers.kubernetes.rules.objects import NOTE, KubeObject, Values
from kubetide.providers.kubernetes.rules.ownership import Writer

_DOWNSCALER_ASLEEP = ("downscaler/downtime-replicas", "downscaler/downscale-replicas")
_KEDA_DEFAULT_MAXIMUM = 100


def baseline_of(item: KubeObject) -> Values:
    """Raises ValueError if the saved baseline is invalid or gone."""
    hold = hold_of(item)
    _check_not_lost(item, hold)
    if hold is None:
        return left_by_downscaler(item) or item.values
    saved, written = values_in(hold, BASELINE_LABELS, item), values_in(hold, HELD_AT_LABELS, item)
    deployers = {writer for writer in outside_writers(item) if writer.is_deploy}
    # Bounds are settings, so anyone's edit of them lasts. A count lasts only if it comes from a deploy.
    asked = [
        bool(item.scales and now != held_at) or not deployers.isdisjoint(writers)
        for now, held_at, writers in zip(item.values, written, item.writers, strict=False)
    ]
    return Values(*(now if is_new else old for now, old, is_new in zip(item.values, saved, asked, strict=False)))


def saved_baseline(item: KubeObject) -> Values:
    return values_in(hold, BASELINE_LABELS, item) if (hold := hold_of(item)) else item.values


def last_written(item: KubeObject) -> Values:
    return values_in(hold, HELD_AT_LABELS, item) if (hold := hold_of(item)) else item.values


def outside_writers(item: KubeObject) -> list[Writer]:
    """Who has changed a held object since kubetide wrote it, as far as the API server has recorded that."""
    fields = zip(item.values, last_written(item), item.writers, strict=False)
    return [each for now, held_at, writers in fields if now != held_at for each in writers if not each.is_kubetide]


def in_order(item: KubeObject, values: Values) -> Values:
    """With an autoscaler's maximum raised to its minimum."""
    if item.kind == REVISION and not values.maximum:
        return values  # which is no limit
    maximum = _KEDA_DEFAULT_MAXIMUM if values.maximum is None else values.maximum
    return values._replace(maximum=values.replicas) if item.scales and item.count(values) > maximum else values


def with_maximum(item: KubeObject, values: Values, usual: Values, asked: Maximum | None) -> Values:
    """An autoscaler's values during a window with an autoscalerMax."""
    if asked is None:
        return values
    own = usual.maximum or (MAX_REPLICAS if item.kind == REVISION else _KEDA_DEFAULT_MAXIMUM)
    stays = own == asked.replicas or (asked.only_raises and own > asked.replicas)
    return in_order(item, values._replace(maximum=usual.maximum if stays else asked.replicas))


def left_by_downscaler(item: KubeObject) -> Values | None:
    """What an object had before kube-downscaler put it to sleep, if it is still asleep."""
    if DOWNSCALER_ORIGINAL not in item.annotations or hold_of(item):
        return None
    # It pauses a ScaledObject, and saves the pause that was there. For none it saves a number that is no count.
    field = "paused_at" if item.kind == SCALED_OBJECT else "replicas"
    writers = item.writers[Values._fields.index(field)]
    # Its count for the night may come from a Namespace or a flag, and then only its name as the writer tells.
    by_downscaler = any("downscaler" in each.manager or each.manager.startswith("pykube") for each in writers)
    if (
        str(getattr(item.values, field)) not in ("0", *map(item.annotations.get, _DOWNSCALER_ASLEEP))
        and not by_downscaler
    ):
        return None
    original = None
    with suppress(ValueError):
        original = read_count(item.annotations[DOWNSCALER_ORIGINAL])
    if item.kind == SCALED_OBJECT:
        is_python = not any("downscaler" in each.manager for each in writers)  # whose client is pykube
        return item.values._replace(paused_at=None if had_no_pause(item.annotations, is_python=is_python) else original)
    return Values(original, item.values.maximum) if original else None


def _check_not_lost(item: KubeObject, hold: Hold | None) -> None:
    """A field that is still as kubetide set it, with no baseline to return to, must not be taken for the owner's."""
    if hold is None and not any(writer.is_kubetide for writer in item.annotation_writers.get(NOTE, ())):
        return
    labels = hold.labels if hold else {}
    written = values_in(hold, HELD_AT_LABELS, item) if hold else item.values
    for index, (path, writers) in enumerate(zip(item.paths, item.writers, strict=True)):
        label, now = BASELINE_LABELS[index], item.values[index]
        if label in labels:
            continue
        if HELD_AT_LABELS[index] in labels:
            # An autoscaler's hold also lists the fields that kubetide left alone, and their owners still own those.
            is_ours = now == written[index] and (not item.scales or all(each.is_kubetide for each in writers))
        else:
            left_by_us = any(each.is_kubetide for each in writers) or (now == 0 and not writers)
            is_ours = left_by_us and BASELINE_LABELS[0] not in labels
        if is_ours:
            field = path.name
            raise ValueError(
                f"the baseline of {item} was erased while kubetide held it; set {field} to its usual value, "
                f"or put that value in the label {label}"
            )
