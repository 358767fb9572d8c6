"""Every route, for the hosts that run them all in one process."""

from kubetide.api.annotations import annotations_router
from kubetide.api.cron import cron_router
from kubetide.api.fleet import fleet_router
from kubetide.api.notifying import notify_router
from kubetide.api.routing import Routes
from kubetide.api.spread import spread_router
from kubetide.api.taints import taints_router
from kubetide.api.vpa import vpa_router
from kubetide.state.installation import Installation


def all_routers(installation: Installation) -> list[Routes]:
    return [cron_router(installation.calendars), annotations_router(), vpa_router(), *registry_routers(installation)]


def registry_routers(installation: Installation) -> list[Routes]:
    """Those with a route that uses the store."""
    own = (taints_router, fleet_router, notify_router)
    return [spread_router(installation.registered_clusters), *(router(installation) for router in own)]
