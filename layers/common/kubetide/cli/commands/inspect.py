"""kubetide explain, check and history."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Annotated

import typer

from kubetide.cli.arguments import options
from kubetide.cli.arguments.options import Format
from kubetide.cli.arguments.times import duration_flag, time_flag
from kubetide.cli.client.api import open_api, path_of
from kubetide.cli.output.printing import print_data, print_table, say, tell
from kubetide.cli.output.results import shown_count
from kubetide.model.base import JsonObject
from kubetide.model.text import quote
from kubetide.model.times import format_time, parse_time
from kubetide.policy.states import SETTLED
from kubetide.reporting.history import KEPT

app = typer.Typer()

_MINUTE = timedelta(minutes=1)
_HISTORY_FIELDS = ("at", "cluster", "kind", "namespace", "name", "action", "from", "to", "drift", "who", "reason")


@app.command("explain")
def explain(
    workload: Annotated[str, typer.Argument(metavar="KIND/NAME", help="Such as deployment/web or nodegroup/general.")],
    cluster: Annotated[str, typer.Option(help="A registered cluster.")],
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="The workload's namespace.")] = "default",
    endpoint: options.Endpoint = None,
    output: options.Output = Format.TEXT,
) -> None:
    """Say why a workload is at its count, and when that changes."""
    kind, _, name = workload.partition("/")
    if not kind or not name:
        raise typer.BadParameter("write it as deployment/web", param_hint="KIND/NAME")
    query = {"kind": kind, "namespace": namespace, "name": name}
    told = open_api(endpoint).request("GET", path_of("clusters", cluster, "explain"), query=query)
    if output is not Format.TEXT:
        print_data(told, output)
        return
    decision = told["decision"]
    place = "/".join(filter(None, (decision["namespace"], decision["name"])))
    say(f"{decision['kind']} {place} in {cluster} {_how_it_is(told)}")
    lines = [
        (
            "Cause",
            told.get("message")
            if told.get("state") not in SETTLED and told.get("message") != decision["reason"]
            else None,
        ),
        ("Why" if decision["action"] == "unchanged" else decision["action"].title(), decision["reason"]),
        _pending_change(told),
        ("Baseline", _baseline(told)),
        ("Autoscaler", told["autoscaler"]),
        ("Depends on", ", ".join(told.get("dependsOn", ()))),
        *(
            ("Desired", desired)
            for desired in told["wishes"]
            if told["wishes"][1:] or desired not in decision["reason"]
        ),
        ("Winner", told.get("winner")),
        ("Next change", _next_change(told["nextChange"])),
        ("Last reconcile", told["lastPass"] or "never"),
        ("Last error", told["lastError"]),
    ]
    for label, text in lines:
        if text:
            say(f"  {'Wanted' if label == 'Scaled' else label}:".ljust(20) + text)
    if told["history"]:
        say()
        _print_history(told["history"], ("at", "action", "from", "to", "drift", "who", "reason"))
    if not told.get("historyIsComplete", True):
        tell(f"warning: there was no time to search all of the history; run `kubetide history -n {namespace}`")


def _next_change(change: JsonObject | None) -> str:
    if change is None:
        return "none found"
    to = "" if change["to"] is None else f"to {change['to']} "
    return f"{to}at {change['at']} ({change['reason']})"


def _how_it_is(told: JsonObject) -> str:
    if "state" not in told:  # an older endpoint
        return f"is at {told['replicas']}"
    state, ready = "has failed" if told["state"] == "failed" else f"is {told['state']}", told["ready"]
    if told["state"] in SETTLED and ready in (None, told["replicas"]):
        return f"is at {told['replicas']}, and {state}"
    return f"{state}: it is set to {told['replicas']}" + ("" if ready is None else f", with {ready} ready")


def _pending_change(told: JsonObject) -> tuple[str, str | None]:
    decision, next_reconcile = told["decision"], told.get("nextReconcile")  # which an older endpoint does not send
    if decision["action"] != "scaled":
        return "", None
    before, after = (shown_count(decision[key], decision.get("field")) for key in ("from", "to"))
    if next_reconcile and parse_time(next_reconcile) - parse_time(told["at"]) > _MINUTE:
        return "Next resync", f"sets it from {before} to {after}, at {next_reconcile}"
    return "Next tick", f"sets it from {before} to {after}"


def _baseline(told: JsonObject) -> str | None:
    never = "" if told.get("startsFromZero", True) else "; a baseline of 0 never starts it"
    if not told["heldBy"]:
        return f"0{never}" if told["wishes"] and told["replicas"] == 0 and never else None
    held = f"{told['baseline']}, held by the installation {quote(told['heldBy'])}"
    return held + (never if told["baseline"] == 0 else "")


@app.command("check")
def check(
    cluster: Annotated[str, typer.Argument(metavar="CLUSTER", help="A registered cluster.")],
    endpoint: options.Endpoint = None,
    output: options.Output = Format.TEXT,
) -> None:
    """Test a cluster's network, credentials and permissions, and print the command that fixes each gap."""
    report = open_api(endpoint).request("GET", path_of("clusters", cluster, "check"))
    if output is not Format.TEXT:
        print_data(report, output)
    else:
        verdict = {(True, True): "ok", (True, False): "ok", (False, True): "FAILED", (False, False): "warning"}
        rows = [(each["name"], verdict[each["ok"], each["required"]], each["detail"]) for each in report["checks"]]
        print_table(("CHECK", "RESULT", "DETAIL"), rows)
        if fixes := [each["fix"] for each in report["checks"] if each["fix"]]:
            for line in ("", "To fix it, run as an administrator of that cluster:", *fixes):
                say(line)
    raise typer.Exit(not report["ok"])


@app.command("history")
def history(
    cluster: Annotated[str | None, typer.Option(help="Only this cluster.")] = None,
    schedule: Annotated[str | None, typer.Option(help="Only this schedule.")] = None,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Only this namespace.")] = None,
    since: Annotated[str | None, typer.Option(help="A duration such as 12h, or a time with an offset.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="At most this many.")] = 100,
    endpoint: options.Endpoint = None,
    output: options.Output = Format.TEXT,
) -> None:
    """Show the changes and failures of the last 30 days, newest first."""
    query = {"cluster": cluster, "schedule": schedule, "namespace": namespace, "since": since and _since(since)}
    if query["since"] and parse_time(query["since"]) < datetime.now(UTC) - KEPT - _MINUTE:
        tell(f"warning: the history keeps only the last {KEPT.days} days")
    entries = list(islice(open_api(endpoint).items("/v1/history", {**query, "limit": min(limit, 500)}), limit))
    if output is not Format.TEXT:
        print_data({"items": entries}, output)
    elif entries:
        _print_history(entries, _HISTORY_FIELDS)
    else:
        tell("no history")
    if entries and parse_time(entries[0]["at"]) > datetime.now(UTC) + _MINUTE:
        tell("warning: the first entries are dated in the future, as by `tick --at`; --since leaves them out")


def _since(text: str) -> str:
    if re.match(r"\d{4}-", text):
        return format_time(time_flag(text, "--since", needs_offset=True))
    return format_time(max(datetime.now(UTC) - duration_flag(text, "--since"), datetime.fromtimestamp(0, UTC)))


def _print_history(entries: Sequence[JsonObject], fields: Sequence[str]) -> None:
    rows = [list(map((entry | {"drift": "yes" if entry["drift"] else None}).get, fields)) for entry in entries]
    print_table(list(map(str.upper, fields)), rows)
