"""Dates, times and time zones as users write them. Each parser raises ValueError with the form to use."""

import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache, lru_cache
from importlib.resources import files
from typing import Annotated, TypeAlias
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, PlainSerializer, PlainValidator, WithJsonSchema

from kubetide.model.parsing import describe
from kubetide.model.text import did_you_mean, near_miss, quote

_DATE = r"(\d{4})-(\d\d?)-(\d\d?)"
_TIME = re.compile(
    _DATE + r"(?:[T ](\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?(Z|UTC|[+-]\d\d(?::?[0-5]\d)?)?)?", re.ASCII | re.IGNORECASE
)
# Far enough from the ends of the calendar that searching years around a time cannot overflow.
_FIRST_YEAR, _LAST_YEAR = 1970, 9000


def parse_date(value: object) -> date:
    text = value.isoformat() if isinstance(value, date) else value
    written = re.fullmatch(_DATE, text.strip(), re.ASCII) if isinstance(text, str) else None
    if not written:
        raise ValueError(f"must be a date written as 2027-03-01, not {describe(text)}")
    try:
        return date(*map(int, written.groups()))
    except ValueError:
        raise ValueError(f"{quote(written.group())} is not a day of the calendar; write year-month-day") from None


def parse_time(value: object) -> datetime:
    """Naive unless an offset is written. A date alone means its first minute, and 24:00 the end of the day."""
    text = value.isoformat() if isinstance(value, date) else value
    written = _TIME.fullmatch(text.strip()) if isinstance(text, str) else None
    if not written:
        raise ValueError(
            f"must be a time written as 2027-03-01T17:00, with Z or +01:00 for an offset, not {describe(text)}"
        )
    year, month, day, hour, minute, second = (int(part or 0) for part in written.groups()[:6])
    offset = (written[7] or "").upper().replace("UTC", "Z")
    days_later, hour = (1, 0) if (hour, minute, second) == (24, 0, 0) else (0, hour)
    try:
        time = datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{offset}")
        return time + timedelta(days=days_later)
    except (ValueError, OverflowError):
        raise ValueError(f"{quote(written.group())} is not a time of the calendar; write year-month-day") from None


def check_year(time: datetime) -> datetime:
    if not _FIRST_YEAR <= time.year <= _LAST_YEAR:
        raise ValueError(f"the year must be from {_FIRST_YEAR} to {_LAST_YEAR}, not {time.year}")
    return time


def check_offset(time: datetime) -> datetime:
    if time.tzinfo is None:
        raise ValueError(f"{time:%Y-%m-%dT%H:%M} could be in any time zone; add Z or an offset such as +01:00")
    return time


def _parse_instant(value: object) -> datetime:
    """One that we worked out may lie just outside the years. One that is written must be inside in UTC, as stored."""
    if isinstance(value, datetime):
        return check_offset(value.replace(microsecond=0))
    time = check_offset(parse_time(value))
    check_year(in_utc(check_year(time)))
    return time


def in_utc(time: datetime, zone: tzinfo = UTC) -> datetime:
    """The instant that a time names, reading one without an offset in `zone`."""
    return (time if time.tzinfo else time.replace(tzinfo=zone)).astimezone(UTC)


def format_time(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def whole_minute(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(second=0, microsecond=0)


@cache
def _zone_names() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="ascii").split())


@cache
def load_zone(name: str) -> ZoneInfo:
    """From the tzdata package, because ZoneInfo(name) prefers the host's files, which may be old or absent."""
    names = _zone_names()
    if name not in names:
        fix = _zone_meant(name, names) or "; use one such as Europe/Berlin or UTC"
        raise ValueError(f"{quote(name)} is not an IANA time zone{fix}")
    with files("tzdata").joinpath("zoneinfo", *name.split("/")).open("rb") as data:
        return ZoneInfo.from_file(data, key=name)


@lru_cache(maxsize=16)  # a search takes milliseconds, and a mistake is often repeated
def _zone_meant(name: str, names: frozenset[str]) -> str:
    by_city = {each.rpartition("/")[2]: each for each in sorted(names)}
    # What looks most like an abbreviation or an offset is hours away from it: EST for CEST, or UTC for UTC+1.
    if len(name) <= 4 or re.search(r"[0-9]", name):
        exact = near_miss(name, by_city, likeness=1) if name.isalpha() else None
        return did_you_mean(by_city[exact], names) if exact else ""
    city = near_miss(name.rpartition("/")[2], by_city) if name.replace("/", "").isalpha() else None
    return did_you_mean(by_city[city] if city else name, names)


def _check_zone(name: str) -> str:
    load_zone(name)
    return name


WrittenTime: TypeAlias = Annotated[
    datetime, PlainValidator(parse_time), WithJsonSchema({"type": "string", "examples": ["2027-03-01T17:00"]})
]
Time: TypeAlias = Annotated[WrittenTime, AfterValidator(check_year)]
Instant: TypeAlias = Annotated[
    datetime,
    PlainValidator(_parse_instant),
    PlainSerializer(format_time),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
ZoneName: TypeAlias = Annotated[str, AfterValidator(_check_zone)]
