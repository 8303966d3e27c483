"""What several commands share: their options, their port, and how they print."""

import json
import os
import re
import socket
from pathlib import Path
from typing import Annotated, Literal

import typer

from threadyard.errors import StartupError, code_of, labelled
from threadyard.server.settings import Settings, read_settings

Cwd = Annotated[Path, typer.Option(help="The app's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
EnvFile = Annotated[
    Path | None,
    typer.Option(help="A file of NAME=value lines to load.", show_default="env in threadyard.yaml, or .env"),
]
Url = Annotated[
    str | None,
    typer.Option(envvar="THREADYARD_URL", help="A running app's URL. Its token is read from THREADYARD_TOKEN."),
]
ThreadId = Annotated[str | None, typer.Option(help="Go on with this thread.", show_default="a new one")]
ThreadArgument = Annotated[str, typer.Argument(help="The thread's id.")]
ThreadStatus = Annotated[
    Literal["idle", "busy", "interrupted"] | None, typer.Option(help="Only the threads that have this status.")
]
ThreadLimit = Annotated[int, typer.Option(min=1, help="The most threads to list.")]
Headers = Annotated[
    list[str] | None, typer.Option("--header", help="A header for each request, as NAME: VALUE. It may be repeated.")
]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def new_group() -> typer.Typer:
    return typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def environment(cwd: Path, env_file: Path | None = None) -> dict[str, str]:
    """This process's variables, over those in a file that was named, over langgraph.json's, over those in .env.

    --env-file names a file in place of threadyard.yaml's `env`, and either in place of .env.
    """
    from threadyard.loading.langgraph_json.variables import declared_variables, read_variables

    if env_file and not env_file.is_file():
        raise StartupError(f"There is no {env_file}. Correct --env-file.", code="invalid_environment")
    env_file = env_file or _configured_file(cwd)
    loaded, declared = read_variables(env_file or cwd / ".env"), declared_variables(cwd)
    return (declared | loaded if env_file else loaded | declared) | dict(os.environ)


def _configured_file(cwd: Path) -> Path | None:
    from threadyard.cli.env_setting import check_file, named_file

    if file := named_file(cwd):
        check_file(file)
        # Not an error, since neither a fresh clone nor an image has the file.
        if not file.exists() and "THREADYARD_AGENTAPP" not in os.environ:
            say(f"warning: env in threadyard.yaml names {file}, which does not exist. It is not loaded.", err=True)
    return file


def load_settings(cwd: Path, env_file: Path | None = None) -> Settings:
    os.environ.update(environment(cwd, env_file))
    return read_settings(cwd, os.environ)


def inert(text: str) -> str:
    """Make text from a user, a model or a tool safe to print, so that it cannot drive the terminal."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(text: str, *, err: bool = False) -> None:
    typer.echo(inert(text), err=err)


def say_problem(problem: str) -> None:
    say(f"error: {labelled(problem, code_of(problem))}", err=True)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


Live = Annotated[bool, typer.Option("--live", help="Use the real model.")]
Record = Annotated[bool, typer.Option("--record", help="Use the real model, and save its answers as fixtures.")]


def mode_of(live: bool, record: bool) -> Literal["replay", "live", "record"]:
    if live and record:
        raise StartupError("--live contradicts --record. Drop one of them.")
    return "live" if live else "record" if record else "replay"


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise StartupError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another --port.", code="port_unavailable"
        ) from None
