"""The routes of PreviewSchedule."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache

from pydantic import Field

from kubetide.api.routing import Call, Routes
from kubetide.cron.days import CalendarDays
from kubetide.manifests.evaluation import (
    Calendars,
    Evaluation,
    Preview,
    evaluate_schedule,
    given_calendars,
    preview_schedule,
)
from kubetide.model.base import JsonObject, Model
from kubetide.model.limits import MAX_OTHERS_IN_A_PREVIEW, MAX_PREVIEW_DAYS
from kubetide.model.times import Time

_SCHEDULE = "A ScalingSchedule or GeneralPodAutoscaler manifest."
_TIME = "Now if absent, and in the schedule's zone unless it has an offset."


class _OfASchedule(Model):
    schedule: JsonObject = Field(description=_SCHEDULE)
    calendars: list[JsonObject] = Field(
        default_factory=list,
        max_length=MAX_OTHERS_IN_A_PREVIEW,
        description="In place of the stored ones of these names.",
    )


class EvaluateRequest(_OfASchedule):
    at: Time | None = Field(default=None, description=_TIME)


class PreviewRequest(_OfASchedule):
    from_: Time | None = Field(default=None, alias="from", description=_TIME)
    days: int = Field(default=7, ge=1, le=MAX_PREVIEW_DAYS)
    others: list[JsonObject] = Field(
        default_factory=list, max_length=MAX_OTHERS_IN_A_PREVIEW, description="Schedules that may depend on it."
    )


def cron_router(stored_calendars: Callable[[], Mapping[str, CalendarDays]] = dict) -> Routes:
    routes = Routes()

    def calendars(asked: _OfASchedule) -> Calendars:
        return given_calendars(asked.calendars, cache(stored_calendars))

    @routes.endpoint("POST", "/v1/cron/evaluate", takes=EvaluateRequest, gives=Evaluation)
    def evaluate(call: Call[EvaluateRequest]) -> Evaluation:
        """What a schedule asks for at one time, and when that changes."""
        return evaluate_schedule(call.input.schedule, call.input.at or datetime.now(UTC), calendars(call.input))

    @routes.endpoint("POST", "/v1/cron/preview", takes=PreviewRequest, gives=Preview)
    def preview(call: Call[PreviewRequest]) -> Preview:
        """Each change of a schedule's desired count over some days."""
        asked = call.input
        return preview_schedule(
            asked.schedule, asked.from_ or datetime.now(UTC), asked.days, asked.others, calendars(asked)
        )

    return routes
