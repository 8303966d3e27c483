"""Bringing a database up to this release's schema."""

from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table

from threadyard.errors import StartupError

_FOLDER = Path(__file__).parent
_VERSION = table("alembic_version", column("version_num"))


def known_formats() -> set[str]:
    """The revisions, each of which is in its file's name: `v0001_….py`."""
    return {file.name[1:5] for file in (_FOLDER / "versions").glob("v[0-9]*.py")}


def migrate(connection: Connection) -> None:
    """Runs inside the caller's transaction, so an interrupted upgrade leaves the old schema whole."""
    known, found = known_formats(), _format_of(connection)
    if found is not None and found not in known:
        raise StartupError(
            f"The database has schema {found}, from a newer Threadyard; this one knows up to {max(known)}. "
            "Run the newer release, or restore a backup from before the upgrade.",
            code="database_too_new",
        )
    if found != max(known):
        _upgrade(connection)


def _format_of(connection: Connection) -> str | None:
    return connection.scalar(select(_VERSION)) if inspect(connection).has_table(_VERSION.name) else None


def _upgrade(connection: Connection) -> None:
    # Alembic is slow to import, and most starts find the schema current.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
