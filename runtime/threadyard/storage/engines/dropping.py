"""Drop an app's schema from Postgres, and nothing that is in use or is someone else's."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg.sql import SQL, Identifier

from threadyard.errors import StartupError
from threadyard.storage import tables
from threadyard.storage.engines.postgres import connection_string
from threadyard.storage.migrations import known_formats

# Longer than a takeover waits, since nothing undoes a drop.
SILENT_SECONDS = 15
_VERSION = "alembic_version"
_IN_EVERY_FORMAT = {_VERSION, "replicas", "threads", "runs", "commands", "grants", "checkpoints", "writes"}

_Connection = psycopg.Connection[tuple[object, ...]]


def describe(url: str, schema: str) -> str:
    """What a drop would destroy, and where. It raises if the schema is missing, in use or not Threadyard's."""
    with _transaction(url, schema) as connection:
        _check(connection, schema)
        [(threads,)] = connection.execute(SQL("SELECT count(*) FROM {}").format(Identifier(schema, "threads")))
        place = f"the database {connection.info.dbname} on {connection.info.host}"
        return f"the schema {schema} of {place}, with its threads ({threads}), grants, memory and audit trail"


def drop(url: str, schema: str) -> None:
    """All or nothing. There is no CASCADE, so Postgres refuses if anything else is in the schema or depends on it."""
    with _transaction(url, schema) as connection:
        ours = _check(connection, schema, lock=True)
        connection.execute(SQL("DROP TABLE {}").format(SQL(", ").join(Identifier(schema, name) for name in ours)))
        connection.execute(SQL("DROP FUNCTION IF EXISTS {}()").format(Identifier(schema, "audit_is_append_only")))
        connection.execute(SQL("DROP SCHEMA {}").format(Identifier(schema)))


@contextmanager
def _transaction(url: str, schema: str) -> Iterator[_Connection]:
    try:
        with psycopg.connect(connection_string(url), prepare_threshold=None) as connection:
            connection.execute("SET LOCAL lock_timeout = '30s'")
            yield connection
    except psycopg.errors.DependentObjectsStillExist as error:
        others = "; ".join((error.diag.message_detail or "").splitlines()[:10])
        raise StartupError(
            f"Nothing was dropped, because objects that are not Threadyard's need the schema {schema}: {others}. "
            "Move or drop those first."
        ) from None
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise StartupError(
            f"The schema {schema} could not be dropped: {cause}. "
            "Check DATABASE_URL, that the server is up, and that the role owns the schema."
        ) from None


def _check(connection: _Connection, schema: str, *, lock: bool = False) -> list[str]:
    """The names of Threadyard's tables in the schema."""
    if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [schema]).fetchone():
        raise StartupError(f"The database has no schema {schema}. Check DATABASE_URL, and --app or --schema.")
    present = {
        name for (name,) in connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = %s", [schema])
    }
    if not present >= _IN_EVERY_FORMAT:
        raise StartupError(f"The schema {schema} is not Threadyard's: it lacks its tables. Check --app or --schema.")
    replicas, version = Identifier(schema, "replicas"), Identifier(schema, _VERSION)
    if lock:
        # No replica can start, or join, between this check and the drop.
        connection.execute(SQL("LOCK TABLE {}, {}").format(version, replicas))
    [(found,)] = connection.execute(SQL("SELECT max(version_num) FROM {}").format(version))
    if found not in known_formats():
        raise StartupError(
            f"The schema {schema} has format {found}, which this release does not know. Use the release that wrote it."
        )
    alive = SQL("SELECT 1 FROM {} WHERE heartbeat_at > date_part('epoch', clock_timestamp()) - %s").format(replicas)
    if connection.execute(alive, [SILENT_SECONDS]).fetchone():
        raise StartupError(
            f"A replica is running on the schema {schema}, or was in the last {SILENT_SECONDS} seconds. "
            "Stop or delete the app, and try again."
        )
    return [name for name in (_VERSION, *tables.schema.tables) if name in present]
