"""Overrides: counts that people ask for by hand, for a limited time."""

import secrets
from itertools import islice
from typing import Literal

from pydantic import Field

from kubetide.adapters.store.base import delete, put
from kubetide.manifests.schedule import ReplicasOrBaseline
from kubetide.model.base import Model
from kubetide.model.errors import InvalidError, NotFoundError
from kubetide.model.findings import error
from kubetide.model.names import ObjectName
from kubetide.model.paging import PageQuery, continue_from
from kubetide.model.text import quote
from kubetide.model.times import Instant, format_time
from kubetide.reporting.history import Entry, record_if_possible
from kubetide.state.installation import Installation
from kubetide.state.records import CLUSTER, OVERRIDE, SCHEDULE, StoredOverride, decode_or_none, encode, publish, require


class OverrideRequest(Model):
    replicas: ReplicasOrBaseline = Field(
        description='"baseline" lowers nothing; a number replaces what the schedules ask for.'
    )
    until: Instant
    schedule: ObjectName | None = Field(default=None, description="Only the workloads that this schedule claims.")
    reason: str | None = Field(default=None, max_length=500)


class OverridePage(Model):
    items: list[StoredOverride]
    continue_: str | None = Field(alias="continue")


def add_override(
    installation: Installation, cluster: str, namespace: str | None, request: OverrideRequest, who: str
) -> StoredOverride:
    store, now = installation.store, installation.now()
    require(store, CLUSTER, cluster)
    if request.schedule:
        require(store, SCHEDULE, request.schedule)
    if request.until <= now:
        raise InvalidError.of([error("invalid", f"must be later than now, {format_time(now)}", "until")])
    override = StoredOverride(
        id=f"o-{secrets.token_hex(5)}",
        cluster=cluster,
        namespace=namespace,
        author=who,
        created_at=now,
        **dict(request),
    )
    publish(store, [put(encode(OVERRIDE, override.id, override, int(override.until.timestamp()) + 1), None)])
    _record(installation, override, "overridden", who)
    installation.act_now(cluster, f"made {override.id}")
    return override


def cancel_override(
    installation: Installation, cluster: str, namespace: str | None, override_id: str, who: str
) -> StoredOverride:
    """The path's scope is what IAM checked, so an override outside it is not found."""
    record = require(installation.store, OVERRIDE, override_id)
    override = decode_or_none(StoredOverride, record)
    if override is None and namespace is None:  # a corrupt one has no scope left, and must still be removable
        now = installation.now()
        override = StoredOverride(
            id=record.key, cluster=cluster, replicas="baseline", until=now, author="", created_at=now
        )
    if override is None or override.cluster != cluster or namespace not in (None, override.namespace):
        raise NotFoundError(f"there is no override {quote(override_id)} here; `kubetide get overrides` lists them")
    publish(installation.store, [delete(record)])
    _record(installation, override, "cancelled", who)
    installation.act_now(cluster, f"cancelled {override.id}")
    return override


def list_overrides(installation: Installation, query: PageQuery) -> OverridePage:
    now = installation.now()
    stored = (decode_or_none(StoredOverride, each) for each in installation.store.scan(OVERRIDE, after=query.after))
    found = list(islice((each for each in stored if each and each.until > now), query.limit + 1))
    items = found[: query.limit]
    return OverridePage(items=items, continue_=continue_from(items[-1].id) if len(found) > len(items) else None)


def _record(
    installation: Installation, override: StoredOverride, action: Literal["overridden", "cancelled"], who: str
) -> None:
    now, why = installation.now(), f" ({override.reason})" if override.reason else ""
    entry = Entry(
        at=now,
        cluster=override.cluster,
        namespace=override.namespace,
        schedule=override.schedule,
        action=action,
        reason=f"override {override.id}: {override.replicas} until {format_time(override.until)}{why}",
        who=who,
    )
    record_if_possible(installation.store, [entry], now)
