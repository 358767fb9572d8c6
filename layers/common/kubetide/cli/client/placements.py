"""Placements in the terms of --wait."""

from collections.abc import Collection

from kubetide.cli.client.api import Api, path_of
from kubetide.model.parsing import parse
from kubetide.placement.reports import PlacementStatus
from kubetide.policy.states import SETTLED, State
from kubetide.reporting.status import StatusReport, TargetStatus, overall


def move_status(api: Api, schedule: str) -> StatusReport:
    item = _whole(parse(PlacementStatus, api.request("GET", path_of("placements", schedule))))
    return StatusReport(state=item.state, items=[item])


def drain_status(api: Api, clusters: Collection[str], *, evicts: bool) -> StatusReport:
    """Of the placements that use these clusters: whether they have left, or without `evicts` whether they settled."""
    placements = (parse(PlacementStatus, each) for each in api.items("/v1/placements"))
    concerned = [each for each in placements if any(row.name in clusters for row in each.clusters)]
    items = [_leaving(each, clusters) if evicts or each.suspended else _whole(each) for each in concerned]
    nothing = TargetStatus(state="ready", message="no placement uses these clusters, so nothing moves")
    return StatusReport(state=overall(items) or "ready", items=items or [nothing])


def _whole(placement: PlacementStatus) -> TargetStatus:
    return _item(placement, placement.state, placement.message)


def _leaving(placement: PlacementStatus, clusters: Collection[str]) -> TargetStatus:
    staying = [row for row in placement.clusters if row.name in clusters and row.state != "asleep"]
    if placement.suspended:
        return _item(placement, "failed" if any(row.drained for row in staying) else "ready", placement.message)
    if placement.state == "waiting" or (staying and placement.state not in SETTLED):
        return _whole(placement)
    if not staying:
        return _item(placement, "ready", "; ".join(filter(None, ("it has left", placement.message))))
    row = min(staying, key=lambda row: row.share)
    if row.share:
        return _item(placement, "ready", f"it tolerates the taint, so {row.name} keeps its share of {row.share}")
    return _item(placement, "failed", f"it is not known to have left {row.name}: {row.reason}")


def _item(placement: PlacementStatus, state: State, message: str) -> TargetStatus:
    return TargetStatus(kind="placement", name=placement.schedule, state=state, message=message)
