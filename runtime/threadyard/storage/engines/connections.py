"""Keep connections open between transactions, since to take one from SQLAlchemy's pool costs as much as a statement."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, Engine, ExceptionContext, event


class Connections:
    """There are never more of them than transactions have run at once."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # Each with the number of losses that had been seen when it left the pool.
        self._idle: list[tuple[int, Connection]] = []
        self.losses = 0
        event.listen(engine, "handle_error", self._count_loss)

    @contextmanager
    def take(self) -> Iterator[Connection]:
        """The one that was used last. The block must leave no transaction open, unless it raises."""
        losses, connection = self._kept() or (self.losses, self._engine.connect())
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        self._idle.append((losses, connection))

    def close(self) -> None:
        """Give the idle ones back to the pool."""
        while kept := self._kept():
            kept[1].close()

    def _kept(self) -> tuple[int, Connection] | None:
        """An idle one. Those from before a loss go back to the pool, which replaces all that are as old."""
        with suppress(IndexError):
            while (kept := self._idle.pop())[0] != self.losses:
                kept[1].close()
            return kept
        return None

    def _count_loss(self, context: ExceptionContext) -> None:
        if context.is_disconnect:
            self.losses += 1
