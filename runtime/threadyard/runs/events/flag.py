"""Wait for a signal, for a limited time, at less cost than `asyncio.timeout` has."""

import asyncio
from contextvars import Context


class Flag:
    """An `asyncio.Event` for one waiter, with a time limit. One timer serves many waits, as each token ends one."""

    def __init__(self) -> None:
        self.is_set = False
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._deadline = self._rings_at = 0.0

    def set(self) -> None:
        self.is_set = True
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self, seconds: float) -> None:
        if self.is_set:
            return
        loop = asyncio.get_running_loop()
        self._waiter, self._deadline = loop.create_future(), loop.time() + seconds
        if self._timer is None or self._deadline < self._rings_at:
            self._arm()
        await self._waiter

    def _arm(self) -> None:
        if self._timer:
            self._timer.cancel()
        # With no context, a timer that outlives its stream keeps nothing of the request.
        self._timer = asyncio.get_running_loop().call_at(self._deadline, self._ring, context=Context())
        self._rings_at = self._deadline

    def _ring(self) -> None:
        self._timer = None
        if self._waiter is None or self._waiter.done():
            return
        if self._deadline > self._rings_at:
            self._arm()
        else:
            self._waiter.set_result(None)
