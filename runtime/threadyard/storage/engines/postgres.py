"""All that is particular to Postgres: connections, an app's own schema, and limits on a replica that has stopped."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.errors import ReadOnlySqlTransaction
from psycopg.pq import TransactionStatus
from sqlalchemy import URL, Connection, Engine, ExceptionContext, create_engine, event, inspect
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import CreateSchema

from threadyard.errors import StartupError, coded
from threadyard.storage.engines import compiled
from threadyard.storage.engines.dialects import begin_with, take_turns
from threadyard.storage.migrations import migrate

BACKEND_PID = "SELECT pg_backend_pid()"

# The URL's own parameters win. These notice a server that has vanished without closing its connections.
_DEFAULTS = {
    "application_name": "threadyard",
    "client_encoding": "UTF8",
    "connect_timeout": "3",
    "keepalives_idle": "10",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
}
# One round trip, and nothing set on the session, which a pooler may share. The timeouts take back the locks of a
# replica that is stopped in mid-transaction, sooner than its heartbeat lapses.
_BEGIN = (
    'BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = "{schema}"; '
    "SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL statement_timeout = '30s'"
)


@contextmanager
def open_engine(url: str, schema: str, connections: int) -> Iterator[Engine]:
    """The migrated schema, which other replicas may be migrating at the same moment."""
    engine = _create_engine(connection_string(url), schema, connections)
    try:
        _prepare(engine, schema)
        yield engine
    finally:
        engine.dispose()


@coded("database_unavailable")
def reach(url: str) -> None:
    """It changes nothing."""
    try:
        psycopg.connect(connection_string(url)).close()
    except psycopg.Error as error:
        raise StartupError(
            f"DATABASE_URL: {str(error).splitlines()[0]}. Check it, and that the server is up."
        ) from None


def allow_long(connection: Connection) -> None:
    """For a transaction whose size follows the database's."""
    connection.exec_driver_sql(
        "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '1min'"
    )


@coded("database_unavailable")
def connection_string(url: str) -> str:
    try:
        # libpq reads the URL, so several hosts and every parameter work as they do for psql.
        given = conninfo_to_dict(re.sub(r"^\w+(\+\w+)?", "postgresql", url))
    except psycopg.Error:
        raise StartupError(
            "DATABASE_URL is not a URL that Postgres takes. Write postgresql://user:password@host:5432/database, "
            "with any special character in the password percent-encoded."
        ) from None
    if "@" in str(given.get("host", "")):
        raise StartupError("DATABASE_URL has an @ in its password. Write it as %40.")
    # Of several hosts, libpq would take the first that answers, which after a failover is a standby.
    primary = {"target_session_attrs": "read-write"} if "," in str(given.get("host", "")) else {}
    return make_conninfo("", **(_DEFAULTS | primary | given))


def heed_pooler(connection: psycopg.BaseConnection[Any], pid_row: object) -> None:
    """Through a pooler, prepare no statements: the next transaction may be in another session.

    `pid_row` is what BACKEND_PID gave. A pooler greets its clients with a made-up process id.
    """
    if pid_row != (connection.info.backend_pid,):
        connection.prepare_threshold = None


def _connect(conninfo: str) -> psycopg.Connection:
    connection = psycopg.connect(conninfo, autocommit=True)
    try:
        heed_pooler(connection, connection.execute(BACKEND_PID).fetchone())
    except psycopg.Error:
        connection.close()
        raise
    return connection


def _drop_unusable(context: ExceptionContext) -> None:
    """Drop connections that psycopg does not mark as broken, but that are of no more use."""
    error = context.original_exception
    # The server's name may now lead to the new primary.
    on_standby = isinstance(error, ReadOnlySqlTransaction)
    # libpq's own errors have no SQLSTATE. A session that is ended during a batch can stay stuck in pipeline mode.
    in_driver = isinstance(error, psycopg.OperationalError) and error.sqlstate is None
    if on_standby or in_driver:
        context.is_disconnect = True


def _roll_back(connection: Connection) -> None:
    """Roll back behind psycopg, which would also drop every prepared statement. Each forwarded request rolls back."""
    if not connection.invalidated:
        libpq = cast(psycopg.Connection, connection.connection.driver_connection).pgconn
        if libpq.transaction_status == TransactionStatus.INTRANS:
            # If this fails, psycopg tries next, and reports it.
            with suppress(psycopg.Error):
                libpq.exec_(b"ROLLBACK")


def _create_engine(conninfo: str, schema: str, connections: int) -> Engine:
    engine = create_engine(
        URL.create("postgresql+psycopg"),
        creator=lambda: _connect(conninfo),
        isolation_level="AUTOCOMMIT",
        use_native_hstore=False,
        pool_size=connections,
        max_overflow=0,
        pool_use_lifo=True,
        hide_parameters=True,
    )
    event.listen(engine, "handle_error", _drop_unusable)
    event.listen(engine, "rollback", _roll_back)
    begin = _BEGIN.format(schema=schema)
    begin_with(engine, lambda connection: compiled.command(connection, begin))
    return engine


@coded("database_unavailable")
def _prepare(engine: Engine, schema: str) -> None:
    try:
        with engine.begin() as connection:
            if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) != "UTF8":
                raise StartupError(f"DATABASE_URL names a database in {encoding}. Create one with ENCODING UTF8.")
            allow_long(connection)
            take_turns(connection, "migration")
            # Asked first, since a role may own its schema and have no right to create any.
            if not inspect(connection).has_schema(schema):
                connection.execute(CreateSchema(schema))
            migrate(connection)
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise StartupError(
            f"DATABASE_URL: the schema {schema} cannot be opened: {cause}. "
            "Check the URL, that the server is up, and that the role owns the schema or may create it."
        ) from None
