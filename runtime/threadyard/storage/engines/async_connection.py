"""Send a statement to Postgres from the event loop itself, which saves the hop to a thread and back.

A run waits for each of its steps to be stored, and the hop costs a quarter of that wait. This is only a short cut: if
its one connection is busy or the driver fails, the caller runs the statement on a thread, which reports errors.
"""

import asyncio
import logging
from contextvars import Context
from time import monotonic
from typing import Any

import psycopg
from sqlalchemy import Dialect, Row

from threadyard.storage.engines import compiled, postgres
from threadyard.storage.engines.connections import Connections

log = logging.getLogger(__name__)

# After a failure, so that a server that is down or full does not delay every statement.
_PAUSE_SECONDS = 10

Sending = asyncio.Task[list[Row[Any]] | None]


class AsyncConnection:
    def __init__(self, url: str, dialect: Dialect, schema: str, others: Connections) -> None:
        """It connects at its first statement, and again after any of the `others` has been lost."""
        self._conninfo, self._dialect, self._schema = postgres.connection_string(url), dialect, schema
        self._others, self._losses = others, others.losses
        self._loop = asyncio.get_running_loop()
        self._driver: psycopg.AsyncConnection | None = None
        self._cursors: dict[str, psycopg.AsyncRawCursor] = {}
        self._sending: Sending | None = None
        self._usable_from = 0.0

    def start(self, statement: compiled.Statement, parameters: compiled.Parameters) -> Sending | None:
        """Begin a statement that commits by itself. Its task gives the rows, or None if it may not have committed."""
        is_busy = self._sending is not None and not self._sending.done()
        if is_busy or monotonic() < self._usable_from or asyncio.get_running_loop() is not self._loop:
            return None
        # With no context, the finished task keeps nothing of the run.
        self._sending = asyncio.create_task(self._send(statement, parameters), context=Context())
        return self._sending

    async def aclose(self) -> None:
        self._usable_from = float("inf")
        if self._sending:
            await asyncio.wait([self._sending])
        await self._disconnect()

    async def _send(self, statement: compiled.Statement, parameters: compiled.Parameters) -> list[Row[Any]] | None:
        shape = compiled.compile_once(statement, self._dialect, self._schema, tuple(parameters))
        try:
            cursor = compiled.kept_cursor(self._cursors, shape.sql, psycopg.AsyncRawCursor, await self._connected())
            try:
                await cursor.execute(shape.sql, shape.values(parameters))
                return [shape.row(each, cursor) for each in await cursor.fetchall()]
            finally:
                compiled.empty(cursor)
        except psycopg.Error as error:
            log.debug("A statement is left to a thread: %s", type(error).__name__)
            self._usable_from = max(self._usable_from, monotonic() + _PAUSE_SECONDS)
            await self._disconnect()
            return None

    async def _connected(self) -> psycopg.AsyncConnection:
        # After a failover it may still lead to the old primary.
        if self._losses != self._others.losses:
            self._losses = self._others.losses
            await self._disconnect()
        if self._driver is None:
            self._driver = driver = await psycopg.AsyncConnection.connect(self._conninfo, autocommit=True)
            postgres.heed_pooler(driver, await (await driver.execute(postgres.BACKEND_PID)).fetchone())
        return self._driver

    async def _disconnect(self) -> None:
        driver, self._driver = self._driver, None
        self._cursors.clear()
        if driver:
            await driver.close()
