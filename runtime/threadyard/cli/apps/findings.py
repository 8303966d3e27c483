"""Find what is wrong with an app, for the commands that check before they act."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

import typer

from threadyard.cli.options import say, say_problem
from threadyard.errors import Code, StartupError, code_of, labelled
from threadyard.server.settings import Settings

if TYPE_CHECKING:
    from threadyard.loading.route import App


class Finding(NamedTuple):
    name: str
    status: Literal["passed", "warning", "failed"]
    message: str
    """Unless it passed, with the remedy."""
    code: Code | None = None
    """For a failure that start-up would also meet."""

    @property
    def text(self) -> str:
        return labelled(self.message, self.code)


def failures(name: str, problems: Iterable[str]) -> list[Finding]:
    return [Finding(name, "failed", problem, code_of(problem)) for problem in problems]


def examine(settings: Settings, *, langgraph_json: bool = True) -> "tuple[App, list[str]]":
    """The app, and all that would stop it from starting. Raises if its settings cannot be read."""
    from threadyard.loading.app import load_app, load_config
    from threadyard.server.hosting.assembly import checked

    load_config(settings.root)
    app = load_app(settings.root, settings.deployed, langgraph_json=langgraph_json)
    try:
        checked(app, settings)
    except StartupError as error:
        return app, list(error.problems)
    return app, []


def stop_for(problems: list[str]) -> None:
    for problem in problems:
        say_problem(problem)
    if problems:
        raise typer.Exit(1)


def warn_of(app: "App", settings: Settings, problems: list[str]) -> None:
    from threadyard.server.hosting.assembly import warnings_of

    # The others need an app whose models are known.
    for warning in app.langgraph.warnings if problems else warnings_of(app, settings):
        say(f"warning: {warning}", err=True)


def sound(settings: Settings, *, langgraph_json: bool = True) -> "App":
    app, problems = examine(settings, langgraph_json=langgraph_json)
    warn_of(app, settings, problems)
    stop_for(problems)
    return app
