"""Each command's --help has examples that can be run, and no Python types."""

import re
import shlex

import pytest
from typer.main import get_command

from kubetide.cli.main import build_app

COMMANDS = list(get_command(build_app([])).commands)
TYPE = re.compile(r"<[^|>=]*>|list\[")  # a choice, such as <text|json>, is not a type


@pytest.fixture
def help_of(cli, monkeypatch):
    def run(*command):
        monkeypatch.setenv("COLUMNS", "80")
        ran = cli(*command, "--help")
        assert ran.code == 0, ran.err
        return re.sub(r"\x1b\[[0-9;]*m", "", ran.out)

    return run


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_no_python_type(help_of, command):
    assert TYPE.findall(help_of(*command.split())) == []


@pytest.mark.parametrize("command", COMMANDS)
def test_each_example_is_a_valid_call(help_of, command):
    examples = [shlex.split(line) for line in help_of(command).partition("Examples:")[2].splitlines() if line.strip()]
    assert examples
    for program, name, *arguments in examples:
        assert (program, name) == ("kubetide", command)
        get_command(build_app([])).commands[name].make_context(name, arguments)  # parses, and runs nothing


def test_help_names_values_and_describes_arguments(help_of):
    assert re.search(r"--filename +-f +FILE .*--from +TIME .*--days +N ", help_of("preview"), re.DOTALL)
    assert re.search(r"Usage: .*KIND.*NAME.*KIND: schedule, taintschedule, calendar", help_of("get"), re.DOTALL)
