"""`threadyard db`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from threadyard.cli.options import Cwd, load_settings
from threadyard.errors import StartupError
from threadyard.server.settings import Settings

commands = typer.Typer(no_args_is_help=True, help="Look after an app's database.")


@commands.command()
def move(
    cwd: Cwd = Path(),
    source: Annotated[
        Path | None, typer.Option("--from", help="The SQLite file.", show_default="threadyard.db in the state folder")
    ] = None,
) -> None:
    """Copy an app's threads, grants and memory from SQLite into the Postgres database that DATABASE_URL names.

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
