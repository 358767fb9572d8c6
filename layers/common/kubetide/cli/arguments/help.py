"""What --help shows besides the docstrings: a placeholder for each value, and examples for each command."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

# By flag. A flag that takes one of a few words is left out, because Typer lists the words.
_PLACEHOLDERS = {
    **dict.fromkeys(("--filename", "--kubeconfig", "--svg", "--tls-cert", "--tls-key"), "FILE"),
    **dict.fromkeys(("--cluster", "--context", "--key", "--namespace", "--region", "--schedule", "--set"), "NAME"),
    **dict.fromkeys(("--baseline", "--days", "--limit", "--port", "--replicas"), "N"),
    **dict.fromkeys(("--at", "--from", "--until"), "TIME"),
    **dict.fromkeys(("--allow-host", "--host"), "HOST"),
    "--by": "GROUPING",
    "--currency": "CODE",
    "--endpoint": "URL",
    "--month": "MONTH",
    **dict.fromkeys(("--for", "--timeout"), "DURATION"),
    "--include-resources": "KIND,...",
    "--reason": "TEXT",
    "--selector": "SELECTOR",
    "--since": "DURATION|TIME",
}
# By command: what follows `kubetide COMMAND`.
_EXAMPLES = {
    "tick": ("-f office-hours.yaml --dry-run --at 2027-03-01T21:00", "-f office-hours.yaml --context dev --wait"),
    "preview": ("-f office-hours.yaml --from 2027-03-01 --days 14",),
    "estimate": ("-f office-hours.yaml", "-f office-hours.yaml --days 31 --by label:team"),
    "savings": ("--month 2027-03 --by label:team -o csv", "--since 7d --by cluster"),
    "validate": ("office-hours.yaml", "manifests/ --strict -o github"),
    "spread": ("-f clusters.yaml -f two-regions.yaml --replicas 9",),
    "convert": ("kube-green.yaml --cluster dev-eu",),
    "taint": (
        "nodes node-1 node-2 dedicated=batch:NoSchedule",
        "nodes -l pool=spot draining:NoExecute --dry-run",
        "cluster --region eu-west-1 upgrade:NoExecute --for 2h --wait",
        "cluster prod-eu maintenance-",
    ),
    "apply": ("-f office-hours.yaml --cluster dev-eu", "-f fleet/ --set platform --prune --dry-run"),
    "get": ("schedules", "placements", "cluster dev-eu -o yaml"),
    "delete": ("schedule office-hours --dry-run", "schedule shop orders-db --wait"),
    "wake": ("--cluster dev-eu -n shop --for 2h --reason 'late release' --wait",),
    "sleep": ("--cluster dev-eu -n shop --until 2027-03-01T08:00+01:00",),
    "override": ("--cluster prod-eu -n shop --replicas 10 --for 3h",),
    "status": ("--cluster dev-eu -n shop", "-f office-hours.yaml --context dev"),
    "rebalance": ("checkout --dry-run", "checkout --wait"),
    "explain": ("deployment/web --cluster dev-eu -n shop",),
    "check": ("dev-eu",),
    "history": ("--cluster dev-eu --since 12h",),
    "notify": ("test shop",),
    "serve": ("--tick --port 8080",),
}


class RootWithHelp(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self.get_params(ctx))
        self.epilog = "For a command's options and examples, run `kubetide COMMAND --help`."
        super().format_help(ctx, formatter)


class CommandWithHelp(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self.get_params(ctx))
        arguments = [each for each in self.params if isinstance(each, TyperArgument) and each.help]
        self.help = "\n\n".join([self.help or "", *(f"{each.metavar}: {each.help}" for each in arguments)])
        examples = (f"kubetide {self.name} {rest}" for rest in _EXAMPLES[self.name or ""])
        self.epilog = "\n".join(["Examples:", *examples])
        super().format_help(ctx, formatter)


def _hide_types(parameters: list[Any]) -> None:
    for each in parameters:
        if isinstance(each, TyperArgument):
            each.hidden = True  # Typer's table of arguments always shows their types. The usage line still names them.
        elif each.metavar is None:
            each.metavar = "" if each.is_flag else _PLACEHOLDERS.get(max(each.opts, key=len))
