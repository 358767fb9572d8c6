"""How a notifier's deliveries have gone, as it is stored."""

from kubetide.model.times import Instant
from kubetide.state.records import Stored


class Deliveries(Stored):
    last_delivery: Instant | None = None
    last_event: str | None = None
    last_attempt: Instant | None = None
    last_error: str | None = None  # of that attempt
    lost: int = 0  # messages that were given up, since the notifier was made
    retry_at: Instant | None = None  # as the receiver has asked
    busy_until: Instant | None = None  # the lease of a sender
