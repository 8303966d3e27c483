"""The subcommands of `threadyard`. Each imports what it needs when it runs, so that help comes at once."""

from typing import Annotated

import typer

from threadyard.cli import admin, db, manual, memory
from threadyard.cli.apps import authoring
from threadyard.cli.apps.build import build
from threadyard.cli.apps.dev import dev
from threadyard.cli.apps.evaluate import evaluate
from threadyard.cli.apps.new import new
from threadyard.cli.apps.start import start
from threadyard.cli.apps.test import run_tests
from threadyard.cli.apps.verify import verify
from threadyard.cli.audit import audit
from threadyard.cli.options import new_group, say
from threadyard.cli.threads import manage
from threadyard.cli.threads.chat import chat
from threadyard.cli.threads.inspect import inspect
from threadyard.cli.threads.run import run
from threadyard.cli.usage import usage

commands = new_group()
for command in (new, dev, chat, inspect, run, start, authoring.routes, authoring.check, verify, authoring.typegen):
    commands.command()(command)
commands.command("test", context_settings={"ignore_unknown_options": True})(run_tests)
commands.command("eval")(evaluate)
for other in (audit, build, usage, manual.docs, manual.add):
    commands.command()(other)
for name, group in {"threads": manage, "admin": admin, "memory": memory, "db": db}.items():
    commands.add_typer(group.commands, name=name)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"threadyard {version('threadyard')}")
        raise typer.Exit


@commands.callback()
def threadyard(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Serve LangGraph agents, with a workspace for every conversation thread."""
