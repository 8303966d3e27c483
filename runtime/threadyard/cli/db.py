"""`threadyard db`."""

import asyncio
import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from threadyard.cli.options import Cwd, load_settings, say
from threadyard.errors import StartupError
from threadyard.server.settings import Settings
from threadyard.specs.config import AppConfig
from threadyard.specs.deployed import SCHEMA_NAME

commands = typer.Typer(no_args_is_help=True, help="Look after an app's database.")


@commands.command()
def move(
    cwd: Cwd = Path(),
    source: Annotated[
        Path | None, typer.Option("--from", help="The SQLite file.", show_default="threadyard.db in the state folder")
    ] = None,
) -> None:
    """Copy an app's threads, grants, memory and audit trail from SQLite into the Postgres that DATABASE_URL names.

    Stop the app first. Everything is copied or nothing is, and the file is kept.
    """
    asyncio.run(_move(load_settings(cwd), source))


async def _move(settings: Settings, source: Path | None) -> None:
    from threadyard.loading.app import load_config
    from threadyard.storage.database import STATE_FILE, DatabaseUnavailable, names_postgres, open_database
    from threadyard.storage.engines import sqlite

    if not names_postgres(settings.database_url):
        raise StartupError("DATABASE_URL does not name Postgres. Set it to postgresql://user:password@host/database.")
    if not (file := source or settings.state_dir / STATE_FILE).is_file():
        raise StartupError(f"There is no {file}. Name the SQLite file with --from.")
    schema = settings.schema_for(load_config(settings.root))
    with sqlite.open_engine(file) as engine, engine.begin() as origin:
        async with open_database(settings.state_dir, settings.database_url, schema) as target:
            from threadyard.storage.engines.moving import copy

            try:
                await target.transact(lambda db: copy(origin, db, lambda name, count: typer.echo(f"{name}: {count}")))
            except DatabaseUnavailable as error:
                raise StartupError(f"{error} Nothing was copied.") from None
    typer.echo(f"Copied into the schema {schema}. Start the app with the same DATABASE_URL, and then remove {file}.")


@commands.command()
def drop(
    cwd: Cwd = Path(),
    app: Annotated[
        str | None, typer.Option(metavar="NAMESPACE/NAME", help="An AgentApp, which need not exist any more.")
    ] = None,
    schema: Annotated[
        str | None, typer.Option(help="The schema itself.", show_default="that of the folder's app")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, for scripts.")] = False,
) -> None:
    """Destroy an app's threads, grants, memory and audit trail in the Postgres database that DATABASE_URL names.

    Stop or delete the app first. Its whole schema is dropped or nothing is, and workspaces are left alone.
    """
    from threadyard.storage.database import names_postgres

    settings = load_settings(cwd)
    if not ((url := settings.database_url) and names_postgres(url)):
        raise StartupError("DATABASE_URL does not name Postgres. Set it to postgresql://user:password@host/database.")
    if find_spec("psycopg") is None:
        raise StartupError(
            "This needs the postgres extra. In Threadyard's source folder, run: pip install '.[postgres]'"
        )
    from threadyard.storage.engines import dropping

    name = _schema_to_drop(settings, app, schema)
    say(f"This destroys {dropping.describe(url, name)}.")
    if not yes and typer.prompt("Type the schema's name to go on") != name:
        raise StartupError(f"That is not {name}. Nothing was dropped.")
    dropping.drop(url, name)
    say(f"Dropped the schema {name}.")


def _schema_to_drop(settings: Settings, app: str | None, schema: str | None) -> str:
    from threadyard.loading.app import load_config

    if app is not None and schema is not None:
        raise StartupError("--app contradicts --schema. Give one of them.")
    if app is not None:
        if not re.fullmatch("[a-z0-9-]+/[a-z0-9.-]+", app):
            raise StartupError(f"--app is {app!r}. Give the AgentApp's namespace and name, as in team/coder.")
        return replace(settings, deployed=None, database_schema=None, name=app).schema_for(AppConfig())
    if schema is not None and not re.fullmatch(SCHEMA_NAME, schema):
        raise StartupError(f"--schema is {schema!r}. An app's schema is named with a-z, 0-9 and _.")
    return schema or settings.schema_for(load_config(settings.root))
