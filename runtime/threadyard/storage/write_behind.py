"""Let a run go on while one of its writes commits, and hold its later writes back until then."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


class WriteBehind:
    """Works only on the event loop that made it. An app's code may start another, which ends when that code returns."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._writes: set[asyncio.Task[None]] = set()

    def start(self, write: Callable[[], Coroutine[Any, Any, None]]) -> bool:
        """False if the caller must make the write itself."""
        if asyncio.get_running_loop() is not self._loop:
            return False
        self._writes.add(task := asyncio.create_task(write()))
        task.add_done_callback(self._writes.discard)
        return True

    async def flush(self) -> None:
        """Wait for the writes that have been started. To cancel this cancels none of them."""
        if self._writes and asyncio.get_running_loop() is self._loop and asyncio.current_task() not in self._writes:
            await asyncio.wait(self._writes)
