"""A flag that would be ignored is refused, since the command would then do something that was not asked for."""

from copy import copy
from typing import Any

import typer

from kubetide.cli.arguments.help import CommandWithHelp
from kubetide.model.text import quote

# Two values may be meant as "both", and only the last would count. Other flags may be overridden, as in kubectl.
_ONE_TARGET = {
    "--by",
    "--cluster",
    "--context",
    "--month",
    "--namespace",
    "--region",
    "--schedule",
    "--selector",
    "--set",
}
# An unset shell variable must not choose the current cluster or the current time.
_NOT_EMPTY = {"--at", "--context", "--for", "--kubeconfig", "--region", "--until"}


class StrictCommand(CommandWithHelp):
    """The class of every command."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, list(args))
        if not ctx.resilient_parsing:  # shell completion reads unfinished calls
            for flag, values in self._values_by_flag(ctx, args).items():
                if flag in _NOT_EMPTY and "" in values:
                    raise typer.BadParameter("it is empty; give a value, or leave the flag out", param_hint=flag)
                if flag in _ONE_TARGET and len(set(values)) > 1:
                    given = " and ".join(map(quote, dict.fromkeys(values)))
                    message = f"it takes one value, not {given}; run the command once for each"
                    raise typer.BadParameter(message, param_hint=flag)
        return rest

    def _values_by_flag(self, ctx: Any, args: list[str]) -> dict[str, list[str]]:
        """Every value that the checked flags were given, which the parser keeps only for a flag that may repeat."""
        repeating, flags = copy(self), {}
        repeating.params = list(map(copy, self.params))
        for each in repeating.params:
            for flag in (_ONE_TARGET | _NOT_EMPTY).intersection(() if each.multiple else each.opts):
                each.multiple, flags[each.name] = True, flag
        values, _, _ = repeating.make_parser(ctx).parse_args(list(args))
        return {flags[name]: given for name, given in values.items() if name in flags}


def refuse_given(call: typer.Context, *flags: str, because: str) -> None:
    """Refuses those of the flags that are on the command line. An environment variable is meant for all commands."""
    by_flag = {flag: each.name or "" for each in call.command.params for flag in each.opts}
    for flag in flags:
        source = call.get_parameter_source(by_flag[flag])
        if source and source.name == "COMMANDLINE" and call.params[by_flag[flag]]:
            raise typer.BadParameter(f"nothing was done, because it would be ignored: {because}", param_hint=flag)
