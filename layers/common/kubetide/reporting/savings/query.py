"""What a report of the ledger is asked for."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from kubetide.manifests.prices import Currency
from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, error, warning
from kubetide.model.limits import MAX_SAVINGS_DAYS, MAX_SAVINGS_PAGE
from kubetide.model.paging import PageQuery
from kubetide.model.text import quote
from kubetide.model.times import Time, check_year, in_utc
from kubetide.reporting.savings.report import Grouping


def _check_month(text: str) -> str:
    if not re.fullmatch("[0-9]{4}-(0?[1-9]|1[0-2])", text) or text.startswith("0000"):
        raise ValueError(f"must be a month written as 2027-03, not {quote(text)}")
    check_year(_first_of(text))
    return text


def _first_of(month: str) -> datetime:
    return datetime(int(month[:4]), int(month[5:]), 1, tzinfo=UTC)


class SavingsQuery(PageQuery):
    """Days are UTC. Without a period, it is the present month."""

    limit: int = Field(default=MAX_SAVINGS_PAGE, ge=1, le=MAX_SAVINGS_PAGE, strict=False)
    month: Annotated[str, AfterValidator(_check_month)] | None = Field(default=None, examples=["2027-03"])
    since: Time | None = Field(default=None, description="The first day. By default, the first of its month.")
    until: Time | None = Field(default=None, description="The first day that is left out. By default, tomorrow.")
    by: Grouping = Field(default="namespace", description="cluster, namespace, schedule, or label:KEY of a Namespace.")
    currency: Currency | None = Field(default=None, description="Only what is priced in this.")

    @model_validator(mode="after")
    def _one_period(self) -> Self:
        if self.month and (self.since or self.until):
            raise ValueError("give either month, or since and until")
        return self

    def days(self, now: datetime) -> tuple[date, date, list[Finding]]:
        """The first day, and the first that is left out. Raises InvalidError."""
        if not (self.since or self.until):
            first = (_first_of(self.month) if self.month else in_utc(now)).date().replace(day=1)
            return first, (first + timedelta(days=31)).replace(day=1), []
        since, until = (each and in_utc(each) for each in (self.since, self.until))
        last = (until - timedelta(seconds=1) if until else in_utc(now)).date()
        first, end = since.date() if since else last.replace(day=1), last + timedelta(days=1)
        if end <= first or (since and until and until <= since):
            fix = "must be later than since; it is the first day that is left out"
            raise InvalidError.of([error("invalid", *((fix, "until") if until else ("is in the future", "since")))])
        if (end - first).days > MAX_SAVINGS_DAYS:
            message = f"the period has {(end - first).days:,} days; the limit is {MAX_SAVINGS_DAYS}"
            raise InvalidError.of([error("out_of_bounds", message, "since")])
        widened = f"the ledger has whole UTC days, so this is for {first} to {last}"
        is_widened = any(each and each.time() != time() for each in (since, until))
        return first, end, [warning("whole_days", widened)] * is_widened
