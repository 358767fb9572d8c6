"""Counts and durations, as manifests write them."""

import re
from datetime import timedelta
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, WithJsonSchema

from kubetide.model.base import Replicas
from kubetide.model.duration import format_duration, parse_long_duration
from kubetide.model.limits import MAX_PERCENT, MAX_REPLICAS
from kubetide.model.parsing import describe
from kubetide.model.text import did_you_mean

_PERCENTAGE = "[0-9]{1,9}%"
_Percentage: TypeAlias = Annotated[str, Field(pattern=f"^{_PERCENTAGE}$", description="Of the baseline, rounded up.")]


def _replicas_or(*words: str, schema: object, percentage: bool = False) -> PlainValidator:
    """One message for the whole union, where pydantic would give one for each member."""

    def check(value: object) -> object:
        if (type(value) is int and 0 <= value <= MAX_REPLICAS) or (isinstance(value, str) and value in words):
            return value
        fix = ""
        if isinstance(value, str):
            if percentage and re.fullmatch(_PERCENTAGE, value) and int(value[:-1]) <= MAX_PERCENT:
                return value
            fix = "; remove the quotes" if value.isdigit() else did_you_mean(value, words)
        forms = [f"a whole number from 0 to {MAX_REPLICAS}", *words]
        forms += [f"a whole percentage from 0% to {MAX_PERCENT}%"] * percentage
        raise ValueError(f"must be {' or '.join(forms)}, not {describe(value)}{fix}")

    return PlainValidator(check, json_schema_input_type=schema)


_Baseline: TypeAlias = Replicas | Literal["baseline"]
ReplicasOrBaseline: TypeAlias = Annotated[int | Literal["baseline"], _replicas_or("baseline", schema=_Baseline)]
WindowCount: TypeAlias = Annotated[int | str, _replicas_or("baseline", schema=_Baseline | _Percentage, percentage=True)]
Floor: TypeAlias = Annotated[int | str, _replicas_or(schema=Replicas | _Percentage, percentage=True)]
Otherwise: TypeAlias = Annotated[
    int | str,
    _replicas_or("baseline", "keep", schema=Replicas | Literal["baseline", "keep"] | _Percentage, percentage=True),
]


def _read_duration(value: object) -> timedelta:
    if not isinstance(value, str) and not (type(value) is int and value == 0):
        raise ValueError(f"must be a duration with its unit, such as 10m or 1h30m, not {describe(value)}")
    return parse_long_duration(str(value))


Duration: TypeAlias = Annotated[
    timedelta,
    PlainValidator(_read_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": "string", "examples": ["10m", "1h30m"]}),
]


def lasting(least_seconds: int, most: timedelta = timedelta(hours=24)) -> AfterValidator:
    def check(duration: timedelta) -> timedelta:
        if not timedelta(seconds=least_seconds) <= duration <= most:
            raise ValueError(
                f"must be from {format_duration(timedelta(seconds=least_seconds))} to {format_duration(most)}"
            )
        return duration

    return AfterValidator(check)
