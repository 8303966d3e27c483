"""Run the subcommand that the arguments name."""

import sys

import typer

from threadyard.cli.apps.start import start
from threadyard.cli.options import new_group, say_problem
from threadyard.errors import StartupError


def dispatch() -> None:
    """The exit code is 1 when what was checked or run failed, and 2 when it could not be tried."""
    try:
        (_only_start() if sys.argv[1:2] == ["start"] else _all_commands())()
    except Exception as error:
        from threadyard.client import ApiFailure

        if not isinstance(error, StartupError | ApiFailure | OSError):
            raise
        for problem in getattr(error, "problems", [str(error)]):
            say_problem(problem)
        raise SystemExit(2) from None


def _only_start() -> typer.Typer:
    """A server does not wait for the other commands to be imported and described."""
    commands = new_group()
    # Without a callback, Typer would take a lone command for the whole program.
    commands.callback()(lambda: None)
    commands.command()(start)
    return commands


def _all_commands() -> typer.Typer:
    from threadyard.cli.commands import commands

    return commands
