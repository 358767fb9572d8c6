"""The Python API, which `kubetide` exports. These signatures are a promise; what they call is not."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from kubetide.admission.settings import AdmissionSettings
from kubetide.manifests import evaluation
from kubetide.manifests.evaluation import Change as Change
from kubetide.manifests.evaluation import Evaluation as Evaluation
from kubetide.manifests.evaluation import Preview as Preview
from kubetide.manifests.judging import judge
from kubetide.model.base import Model
from kubetide.model.errors import KubetideError as KubetideError
from kubetide.model.findings import Finding as Finding
from kubetide.model.parsing import parse
from kubetide.model.taint import Taint as Taint
from kubetide.model.times import Time
from kubetide.spread.plan import plan_spread
from kubetide.spread.request import SpreadPlan as SpreadPlan
from kubetide.spread.request import SpreadRequest
from kubetide.taints.edit import edit_taints as edit_taints


class _At(Model):
    at: Time


class _Days(Model):
    start: Time
    days: int


def evaluate_schedule(
    schedule: dict[str, Any], at: datetime | str, *, calendars: Iterable[dict[str, Any]] = ()
) -> Evaluation:
    """A schedule's desired count at a time. A time without an offset is in the schedule's time zone.

    `calendars` are the Calendar manifests that it names. Raises KubetideError if any has errors.
    """
    return evaluation.evaluate_schedule(
        schedule, parse(_At, {"at": at}).at, evaluation.given_calendars(list(calendars))
    )


def preview_schedule(
    schedule: dict[str, Any], start: datetime | str, days: int = 7, *, calendars: Iterable[dict[str, Any]] = ()
) -> Preview:
    """The desired count at `start`, and each change in the next `days`. Raises KubetideError for a bad schedule."""
    asked = parse(_Days, {"start": start, "days": days})
    return evaluation.preview_schedule(
        schedule, asked.start, asked.days, (), evaluation.given_calendars(list(calendars))
    )


def validate_manifest(manifest: dict[str, Any], *, apply_defaults: bool = True) -> list[Finding]:
    """What `kubetide validate` finds in one document, with the default settings. A kind without rules has nothing."""
    return judge(manifest, AdmissionSettings(), apply_defaults=apply_defaults)[1]


def select_spread(
    clusters: Iterable[dict[str, Any]],
    placement: dict[str, Any],
    replicas: int,
    *,
    current: Mapping[str, int] | None = None,
    key: str = "",
    best_effort: bool = False,
) -> SpreadPlan:
    """Choose clusters and each one's share. Raises KubetideError if the input is wrong or cannot be met."""
    request = {"clusters": list(clusters), "placement": placement, "replicas": replicas}
    return plan_spread(
        parse(SpreadRequest, request | {"current": dict(current or {}), "key": key, "bestEffort": best_effort})
    )
