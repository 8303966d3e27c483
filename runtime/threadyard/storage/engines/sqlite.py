"""All that is particular to SQLite: the file, its lock and its log."""

import fcntl
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import cast

from sqlalchemy import URL, Connection, Engine, StaticPool, create_engine
from sqlalchemy.exc import DBAPIError

from threadyard.errors import StartupError
from threadyard.storage.engines.dialects import begin_with
from threadyard.storage.migrations import migrate
from threadyard.storage.tables import replicas

log = logging.getLogger(__name__)

# NORMAL survives any crash of the process. Temporary tables stay in memory since the root may be read-only.
_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=NORMAL",
    "foreign_keys=ON",
    "temp_store=MEMORY",
    "secure_delete=ON",
    f"journal_size_limit={16 << 20}",
)


class DatabaseInUse(StartupError):
    pass


@contextmanager
def open_engine(file: Path, *, shared: bool = False) -> Iterator[Engine]:
    """The migrated database, for this process alone, unless it is only `shared` beside a server."""
    with ExitStack() as stack:
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not shared:
                lock = stack.enter_context(file.with_name(f"{file.name}.lock").open("w"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            engine = _create_engine(file)
            stack.callback(engine.dispose)
            _prepare(engine, shared)
        except BlockingIOError:
            raise DatabaseInUse(
                f"{file} is in use by another Threadyard server, or by a `chat` or `inspect` of this app. "
                "Stop that, reach it with --url, or use another THREADYARD_STATE_DIR.",
                code="database_in_use",
            ) from None
        except (OSError, sqlite3.Error, DBAPIError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise StartupError(
                f"{file} cannot be opened: {cause}. Restore it, or set THREADYARD_STATE_DIR to a writable folder.",
                code="database_unavailable",
            ) from error
        yield engine


def _create_engine(file: Path) -> Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    engine = create_engine(URL.create("sqlite"), creator=connect, poolclass=StaticPool, hide_parameters=True)
    # Left to itself the driver begins at the first write, which would put a fence's check outside its transaction.
    begin_with(engine, lambda connection: _driver(connection).execute("BEGIN IMMEDIATE"))
    return engine


def _prepare(engine: Engine, shared: bool) -> None:
    with engine.begin() as connection:
        migrate(connection)
        # Holding the lock proves that earlier replicas are dead, so their runs need not wait for a lapse.
        if not shared:
            connection.execute(replicas.delete())


def truncate_log(engine: Engine) -> None:
    """Empty the write-ahead log, whose old pages still hold what was deleted. No transaction may be open."""
    with engine.connect() as connection:
        driver = _driver(connection)
        # To wait for a backup to end would hold up every other transaction.
        [patience] = driver.execute("PRAGMA busy_timeout").fetchone()
        driver.execute("PRAGMA busy_timeout=0")
        try:
            blocked, _, _ = driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        finally:
            driver.execute(f"PRAGMA busy_timeout={patience}")
    if blocked:
        log.warning("Another process is reading the database, so deleted data stays in its files for now.")


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)
