"""Open the database, and run transactions on it.

A transaction is a plain function of a connection, run whole on one of the database's own threads. That costs one hop
from the event loop however many statements it has, and a cancelled caller can never leave one half done.
"""

import asyncio
import re
import sqlite3
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, closing, nullcontext
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Engine, RootTransaction, Row, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from threadyard.errors import StartupError, coded
from threadyard.storage.engines import compiled, sqlite
from threadyard.storage.engines.connections import Connections
from threadyard.storage.write_behind import WriteBehind

if TYPE_CHECKING:
    from threadyard.storage.engines.async_connection import AsyncConnection

P = ParamSpec("P")
T = TypeVar("T")

STATE_FILE = "threadyard.db"
POOL_SIZE = 8
# A smaller pool needs all of its connections for transactions.
_SMALLEST_WITH_ASYNC = 4
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 1.0
# A lost connection, read-only, a deadlock, a full disk, too many connections, a shutdown, and a failing disk.
_PASSING_SQLSTATES = ("08", "25006", "40", "53100", "53300", "57P", "58030")
_IDLE_IN_TRANSACTION = "25P03"
_PASSING_SQLITE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_READONLY)


class DatabaseUnavailable(Exception):
    """A transaction failed. Nothing of it was kept, unless the connection was lost just as it committed."""

    def __init__(self, error: DBAPIError | sqlite3.Error) -> None:
        cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        super().__init__(f"The database failed: {cause.rstrip('.')}.")
        self.error = error
        self.may_pass = _may_pass(error)


@dataclass(frozen=True)
class Database:
    engine: Engine
    _threads: ThreadPoolExecutor
    _urgent_thread: ThreadPoolExecutor
    _connections: Connections
    _schema: str | None = None
    _async_connection: "AsyncConnection | None" = None
    _is_bracketed: bool = True
    _waits: Callable[[], bool] = bool
    redact: Callable[[str], str] = str
    behind: WriteBehind | None = None
    # Of each transaction that is being tried again. Every copy of a Database shares them.
    _failures: dict[object, DatabaseUnavailable] = field(default_factory=dict)
    # Transactions that go on, though their callers were cancelled.
    _abandoned: set[Future[Any] | asyncio.Future[Any]] = field(default_factory=set)

    @property
    def awaited_failure(self) -> DatabaseUnavailable | None:
        """A failure that some transaction is waiting out. A nearly full disk may refuse only the large ones."""
        return next(iter(self._failures.values()), None)

    @property
    def is_postgres(self) -> bool:
        return self.engine.dialect.name == "postgresql"

    @property
    def _options(self) -> dict[str, Any]:
        # Only a transaction has the app's schema on its search path.
        schemas = {None: self._schema} if self._schema and not self._is_bracketed else None
        return {"redact": self.redact, "unbracketed": not self._is_bracketed, "schema_translate_map": schemas}

    def urgent(self) -> "Database":
        """On Postgres its transactions queue behind no others, so a busy replica is not taken for dead."""
        return replace(self, _threads=self._urgent_thread)

    def statement_by_statement(self) -> "Database":
        """Each statement commits by itself, which saves two trips to the server. A write must hold its own fence."""
        return replace(self, _is_bracketed=False)

    def in_one_statement(self) -> "Database":
        """The same, for writes that Postgres gets as one statement. SQLite gets several, so it needs a transaction."""
        return self.statement_by_statement() if self.is_postgres else self

    def retrying(self, waits: Callable[[], bool]) -> "Database":
        """It rides out an outage for as long as `waits` says. Its transactions must be safe to commit twice."""
        return replace(self, _waits=waits, _abandoned=set())

    def following(self, behind: WriteBehind) -> "Database":
        """Its transactions begin only when those writes have ended."""
        return replace(self, behind=behind)

    def redacting(self, redact: Callable[[str], str]) -> "Database":
        """Its transactions keep the server's secrets out of the audit trail."""
        return replace(self, redact=redact)

    async def settle(self) -> None:
        """Wait for the transactions of cancelled callers, so that the next read sees what they wrote."""
        await asyncio.gather(*map(asyncio.wrap_future, self._abandoned.copy()), return_exceptions=True)

    async def transact(self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        def attempt() -> T:
            callbacks: list[Callable[[], object]] = []
            with self._connections.take() as connection:
                connection.execution_options(**self._options, after_commit=callbacks)
                with _begin(connection) if self._is_bracketed else nullcontext():
                    result = work(connection, *args, **kwargs)
                # Where none was begun, SQLAlchemy may still count its statements as a transaction.
                connection.commit()
            for callback in callbacks:
                callback()
            return result

        def whole() -> T:
            try:
                return attempt()
            except DBAPIError as error:
                # This process was paused, by a throttle or a long collection, and the server rolled the work back.
                if getattr(error.orig, "sqlstate", None) != _IDLE_IN_TRANSACTION:
                    raise
                return attempt()

        if self.behind:
            await self.behind.flush()
        return await self._retried(whole)

    async def _retried(self, whole: Callable[[], T]) -> T:
        pause = _FIRST_PAUSE
        try:
            while True:
                try:
                    return await self._run(whole)
                except DatabaseUnavailable as failure:
                    if not (failure.may_pass and self._waits()):
                        raise
                    # A first failure may be a deadlock, or a connection that was cut.
                    if pause > _FIRST_PAUSE:
                        self._failures[whole] = failure
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
        finally:
            self._failures.pop(whole, None)

    async def execute(self, statement: compiled.Statement, parameters: compiled.Parameters) -> list[Row[Any]]:
        """Run one statement on Postgres, and give its rows. It must hold its own fence, and be safe to commit twice."""
        if self.behind:
            await self.behind.flush()
        if self._async_connection and (sending := self._async_connection.start(statement, parameters)):
            try:
                if (rows := await asyncio.shield(sending)) is not None:
                    return rows
            except asyncio.CancelledError:
                self._abandon(sending)
                raise
        return await self.statement_by_statement().transact(compiled.rows, statement, parameters)

    async def erase_deleted(self) -> None:
        """Leave no copy of deleted rows in SQLite's files. Postgres decides that for itself."""
        if not self.is_postgres:
            await self._run(lambda: sqlite.truncate_log(self.engine))

    async def _run(self, job: Callable[[], T]) -> T:
        running = self._threads.submit(job)
        try:
            return await asyncio.wrap_future(running)
        except asyncio.CancelledError:
            self._abandon(running)
            raise
        except (DBAPIError, sqlite3.Error) as error:
            raise DatabaseUnavailable(error) from error

    def _abandon(self, running: Future[Any] | asyncio.Future[Any]) -> None:
        self._abandoned.add(running)
        running.add_done_callback(self._abandoned.discard)


def after_commit(connection: Connection, callback: Callable[[], object]) -> None:
    """Call this, on the database's thread, once the transaction of `Database.transact` has committed."""
    connection.get_execution_options()["after_commit"].append(callback)


def redactor(connection: Connection) -> Callable[[str], str]:
    redact: Callable[[str], str] = connection.get_execution_options()["redact"]
    return redact


def _begin(connection: Connection) -> RootTransaction:
    try:
        return connection.begin()
    except DBAPIError as error:
        # The server had closed an idle connection. Nothing has been done, and the pool now makes new ones.
        if not error.connection_invalidated:
            raise
        return connection.begin()


def _may_pass(error: DBAPIError | sqlite3.Error) -> bool:
    """Whether the fault is the database's and not the transaction's, so that the same one may succeed later."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    if isinstance(cause, sqlite3.Error):
        return getattr(cause, "sqlite_errorcode", 0) & 0xFF in _PASSING_SQLITE_CODES
    state = getattr(cause, "sqlstate", "")
    refused = isinstance(error, OperationalError) and state is None
    return refused or getattr(error, "connection_invalidated", False) or (state or "").startswith(_PASSING_SQLSTATES)


def names_postgres(url: str | None) -> bool:
    return bool(re.match(r"postgres(ql)?(\+\w+)?://", url or ""))


@asynccontextmanager
async def open_database(
    state_dir: Path,
    url: str | None = None,
    schema: str = "threadyard",
    *,
    shared: bool = False,
    pool_size: int = POOL_SIZE,
    short_lived: bool = False,
) -> AsyncIterator[Database]:
    """`schema` is the app's own part of a Postgres database. One who is `shared` serves no runs.

    A process that is `short_lived` opens as few connections as it can.
    """
    one = ThreadPoolExecutor(1, thread_name_prefix="database")
    if not (url and names_postgres(url)):
        file = _sqlite_file(url) if url else state_dir / STATE_FILE
        with sqlite.open_engine(file, shared=shared) as engine, closing(Connections(engine)) as connections, one:
            yield Database(engine, one, one, connections)
        return
    if find_spec("psycopg") is None:
        raise StartupError(
            "DATABASE_URL names Postgres, which needs Threadyard's postgres extra. "
            "In Threadyard's source folder, run: pip install '.[postgres]'",
            code="missing_extra",
        )
    from threadyard.storage.engines import postgres
    from threadyard.storage.engines.async_connection import AsyncConnection

    has_async = pool_size >= _SMALLEST_WITH_ASYNC and not (shared or short_lived)
    pooled = pool_size - 1 if has_async else pool_size
    several = ThreadPoolExecutor(pooled - 1, thread_name_prefix="database")
    with postgres.open_engine(url, schema, pooled) as engine, closing(Connections(engine)) as kept, one, several:
        async with aclosing(AsyncConnection(url, engine.dialect, schema, kept)) if has_async else nullcontext() as own:
            yield Database(engine, several, one, kept, schema, own)


@coded("database_unavailable")
def _sqlite_file(text: str) -> Path:
    # The URL may hold a password, so no message repeats it.
    remedy = "Set it to postgresql://user:password@host/database or sqlite:///path/to/file.db, or unset it."
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise StartupError(f"DATABASE_URL is not a database URL. {remedy}") from None
    if url.drivername != "sqlite":
        raise StartupError(f"DATABASE_URL names {url.drivername}, which Threadyard cannot store in. {remedy}")
    if not url.database or url.database == ":memory:" or url.host or url.query:
        raise StartupError(f"DATABASE_URL must name a file and nothing else. {remedy}")
    return Path(url.database)
