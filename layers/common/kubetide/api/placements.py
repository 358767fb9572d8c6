"""ManageFleet's routes for placements."""

from kubetide.api.routing import Call, NoInput, Routes
from kubetide.model.base import Model
from kubetide.model.paging import PageQuery
from kubetide.placement.reports import PlacementPage, PlacementStatus, Rebalanced
from kubetide.state.installation import Installation


class RebalanceRequest(Model):
    dry_run: bool = False


def add_placement_routes(routes: Routes, installation: Installation) -> None:
    """They import spread selection when called, so that the other routes start quickly."""

    @routes.endpoint("GET", "/v1/placements", takes=PageQuery, gives=PlacementPage)
    def placements(call: Call[PageQuery]) -> PlacementPage:
        """The schedules that have a placement, with each cluster's share and how many of those are ready."""
        from kubetide.registry.placements import list_placements

        return list_placements(installation, call.input)

    @routes.endpoint("GET", "/v1/placements/{name}", takes=NoInput, gives=PlacementStatus)
    def placement(call: Call[NoInput]) -> PlacementStatus:
        """One schedule's placement."""
        from kubetide.registry.placements import show_placement

        return show_placement(installation, call.path["name"])

    @routes.endpoint("POST", "/v1/placements/{name}/rebalance", takes=RebalanceRequest, gives=Rebalanced)
    def divide_afresh(call: Call[RebalanceRequest]) -> Rebalanced:
        """Have the next tick divide the total as if no replica ran yet. The move to those shares has no gap."""
        from kubetide.registry.placements import rebalance

        return rebalance(installation, call.path["name"], who=call.caller, dry_run=call.input.dry_run)
