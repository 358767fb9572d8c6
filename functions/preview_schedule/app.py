"""PreviewSchedule: /v1/cron/*."""

from kubetide.api.cron import cron_router
from kubetide.api.resolver import Resolver
from kubetide.cron.days import CalendarDays


def _stored_calendars() -> dict[str, CalendarDays]:
    from kubetide.state.installation import Installation  # a request that brings its calendars never loads boto3

    return Installation.from_environment().calendars()


handler = Resolver(cron_router(_stored_calendars))
