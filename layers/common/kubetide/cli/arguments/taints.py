"""The arguments of `kubetide taint`, read as `kubectl taint` reads them."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import typer

from kubetide.cli.arguments.flags import StrictCommand
from kubetide.model.text import quote

_NODE_WORDS = ("nodes", "node", "no", "nodes.v1.", "node.v1.")
_CLUSTER_WORDS = ("cluster", "clusters")
_SWITCHES = ("--all", "--overwrite", "--strict", "--force", "--wait")
_TRUE = ("1", "t", "true")
_FALSE = ("0", "f", "false")
_DRY_RUNS = {"": "client", **dict.fromkeys(_TRUE, "client"), **dict.fromkeys(_FALSE, "none")}


class KubectlFlags(StrictCommand):
    """Also takes the spellings of Go's flag parser: --all=true, -l=a=b, and --dry-run with or without a value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        return super().parse_args(ctx, [*_respelled(args[:end]), *args[end:]])


class Arguments(NamedTuple):
    kind: Literal["nodes", "cluster"]
    names: list[str]
    specs: list[str]


def split_arguments(words: Sequence[str]) -> Arguments:
    """A word is a spec if it holds '=' or ':' or ends in '-', which no name can."""
    first_spec = next((index for index, word in enumerate(words) if _is_spec(word)), len(words))
    subjects, specs = list(words[:first_spec]), list(words[first_spec:])
    if not specs:
        raise typer.BadParameter("give at least one taint: key=value:Effect to add it, or key- to remove it")
    for stray in (word for word in specs if not _is_spec(word)):
        raise typer.BadParameter(f"{quote(stray)} is not a taint, and names must come before the taints")
    if subjects and subjects[0].lower() in _CLUSTER_WORDS:
        return Arguments("cluster", subjects[1:], specs)
    if subjects and subjects[0].lower() in _NODE_WORDS:
        return Arguments("nodes", subjects[1:], specs)
    pairs = [subject.partition("/") for subject in subjects]
    kinds = {kind.lower() if slash else "" for kind, slash, _ in pairs}
    if kinds and (kinds.issubset(_NODE_WORDS) or kinds.issubset(_CLUSTER_WORDS)):
        return Arguments("nodes" if kinds.issubset(_NODE_WORDS) else "cluster", [name for *_, name in pairs], specs)
    raise typer.BadParameter("start with `nodes`, `node/NAME` or `cluster`; nothing else has taints")


def _is_spec(word: str) -> bool:
    return "=" in word or ":" in word or word.rstrip().endswith("-")


def _respelled(words: Sequence[str]) -> list[str]:
    respelled: list[str] = []
    for word in words:
        flag, equals, value = word.partition("=")
        if flag == "--dry-run" and (value or not equals):
            respelled.append(f"{flag}={_DRY_RUNS.get(value.lower(), value)}")
        elif flag in _SWITCHES and value.lower() in _TRUE:
            respelled.append(flag)
        elif flag in _SWITCHES and value.lower() in _FALSE:
            respelled = [earlier for earlier in respelled if earlier != flag]
        elif flag in ("-l", "-o", "-n") and equals:
            respelled += [flag, value]
        else:
            respelled.append(word)
    return respelled
