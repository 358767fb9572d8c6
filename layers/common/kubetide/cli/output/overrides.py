"""An override and what it affects, with times on the user's clock."""

import re

from kubetide.cli.output.printing import say, tell
from kubetide.cli.output.results import print_results
from kubetide.model.base import JsonObject
from kubetide.model.parsing import parse
from kubetide.model.text import counted, first_of
from kubetide.model.times import parse_time
from kubetide.reporting.results import Result

_MOST_NAMED = 5
_INSTANT = re.compile(r"(?<=until )\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


def local_time(instant: str) -> str:
    time = parse_time(instant).astimezone()
    return time.isoformat() if time.utcoffset() else instant


def print_override(reply: JsonObject) -> None:
    where = f"{reply['namespace'] or 'all'} of {reply['cluster']}"
    what = f"{reply['replicas']} in {where} until {local_time(reply['until'])}"
    if not reply.get("dryRun"):
        say(f"override/{reply['id']} created: {what}")
        return
    say(f"override (dry run): {what}")
    results = [parse(Result, each) for each in reply["results"]]
    print_results(
        [each.model_copy(update={"reason": _with_local_times(each.reason), "message": ""}) for each in results],
        dry_run=True,
    )


def tell_effects(dry_run: JsonObject) -> None:
    results = [parse(Result, each) for each in dry_run["results"]]
    if reached := [each.subject for each in results if _follows(each)]:
        tell(f"it affects {counted(len(reached), 'workload')}: {first_of(reached, _MOST_NAMED)}")
    if left := [each for each in results if not _follows(each)]:
        tell(f"warning: {counted(len(left), 'workload')} will not follow it, such as {_with_local_times(str(left[0]))}")
    tell_warnings(dry_run)


def tell_warnings(dry_run: JsonObject) -> None:
    for each in dry_run["findings"]:
        tell(f"warning: {_with_local_times(each['message'])}")


def _follows(result: Result) -> bool:
    return result.action in ("scaled", "unchanged") or result.reason.startswith("waiting for")


def _with_local_times(text: str) -> str:
    return _INSTANT.sub(lambda found: local_time(found[0]), text)
