"""What an hour costs on a cluster."""

import re
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, Field

from kubetide.model.base import Model
from kubetide.model.text import quote

DOLLARS = "USD"


def _check_currency(text: str) -> str:
    if not re.fullmatch("[A-Z]{3}", text):
        raise ValueError(f"must be a currency's code in three capitals, such as USD or EUR, not {quote(text)}")
    return text


Currency: TypeAlias = Annotated[
    str, AfterValidator(_check_currency), Field(json_schema_extra={"pattern": "^[A-Z]{3}$"})
]
Price: TypeAlias = Annotated[float, Field(ge=0, le=10**9, allow_inf_nan=False)]


class Prices(Model):
    """Each is for one hour. In USD, one that is left out has a default."""

    currency: Currency = DOLLARS
    cpu_hour: Price | None = None
    gib_hour: Price | None = None
    gpu_hour: Price | None = None
    instances: dict[str, Price] = Field(
        default_factory=dict, description="By instance type or database class, such as m6i.large or db.t4g.medium."
    )

    def filled_from(self, other: "Prices | None") -> "Prices":
        """With the other's prices where it has none, unless they are in another currency."""
        if other is None or other.currency != self.currency:
            return self
        own = {name: value for name, value in self if value is not None}
        return other.model_copy(update=own | {"instances": other.instances | self.instances})


# OpenCost's defaults for AWS on demand.
DEFAULT_PRICES = Prices.model_construct(cpu_hour=0.031611, gib_hour=0.004237, gpu_hour=0.95)
