"""The Calendar manifest, and how schedules find the calendars that they name."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal, TypeAlias, TypeVar

from pydantic import Field, PlainValidator, ValidationInfo, WithJsonSchema, field_validator

from kubetide.cron.days import CalendarDays, DayRange, Days, parse_days
from kubetide.manifests.metadata import Metadata
from kubetide.model.base import JsonObject, Model
from kubetide.model.findings import Finding, error
from kubetide.model.limits import MAX_COUNTRIES
from kubetide.model.parsing import parse
from kubetide.model.text import did_you_mean, quote
from kubetide.policy.schedule import Schedule

S = TypeVar("S", bound=Schedule)

UNKNOWN_CALENDAR = "unknown_calendar"

WrittenDays: TypeAlias = Annotated[
    DayRange,
    PlainValidator(parse_days),
    WithJsonSchema({"type": "string", "examples": ["2027-05-07", "2027-12-27..2027-12-31", "12-24"]}),
]


class PublicHolidays(Model):
    country: str = Field(description="Its ISO 3166 code.", examples=["DE"])
    subdivision: str | None = Field(default=None, description="Adds those of a state or province.", examples=["BE"])

    @field_validator("country")
    @classmethod
    def _is_a_country(cls, text: str) -> str:
        from kubetide.cron.public_holidays import country_code

        return country_code(text)

    @field_validator("subdivision")
    @classmethod
    def _is_in_the_country(cls, text: str | None, info: ValidationInfo) -> str | None:
        from kubetide.cron.public_holidays import subdivision_code

        return subdivision_code(info.data["country"], text) if text is not None and "country" in info.data else text


class CalendarSpec(Model):
    holidays: list[PublicHolidays] = Field(default_factory=list, max_length=MAX_COUNTRIES)
    dates: list[WrittenDays] = Field(default_factory=list)
    working_dates: list[WrittenDays] = Field(default_factory=list, description="Days that are taken out again.")


class Calendar(Model):
    """Days that several schedules share, such as the holidays of an office."""

    api_version: Literal["kubetide.dev/v1"]
    kind: Literal["Calendar"]
    metadata: Metadata
    spec: CalendarSpec
    status: JsonObject | None = Field(default=None, description="Written by kubetide; ignored on input.")


def read_calendar(data: object) -> CalendarDays:
    """Raises InvalidError."""
    manifest = parse(Calendar, data)
    spec, holidays = manifest.spec, []
    for each in spec.holidays:
        from kubetide.cron.public_holidays import holidays_in

        holidays.append(partial(holidays_in, each.country, each.subdivision))
    return CalendarDays(manifest.metadata.name, holidays, Days.of(spec.dates), Days.of(spec.working_dates))


def with_calendars(schedule: S, calendars: Mapping[str, CalendarDays], where: str) -> S:
    """Without one of them its days are not known, so it is frozen like any other schedule with errors."""
    if not (schedule.calendars and schedule.timetable):
        return schedule
    if errors := tuple(unknown_calendars(schedule, calendars, where)):
        return replace(schedule, timetable=None, placement=None, errors=(*schedule.errors, *errors))
    return replace(schedule, timetable=schedule.timetable.with_calendars(calendars))


def unknown_calendars(schedule: Schedule, known: Collection[str], where: str) -> Iterator[Finding]:
    """`where` completes "there is no such Calendar ..."."""
    for name, field in schedule.calendars.items():
        if name not in known:
            fix = did_you_mean(name, known) or "; add or correct it, or remove the name"
            yield error(UNKNOWN_CALENDAR, f"there is no valid Calendar {quote(name)} {where}{fix}", field)
