"""Open a run's sandbox in the background, on a guess that it will be used.

A guess takes only a place that is free, and gives it up to anyone with a real need. It fails nothing by itself.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from time import monotonic

from threadyard.sandbox.protocol import SandboxError, SandboxUnavailable

log = logging.getLogger(__name__)

# A use that comes this soon after a failure would only have failed in the same way, after the same wait or set-up.
_FRESH_SECONDS = 10

# Not an argument, so that it passes through an app's own provider, which may wrap one of ours.
is_guess: ContextVar[bool] = ContextVar("is_guess", default=False)


class NoRoom(SandboxUnavailable):
    """A guess found no free place. A real use may wait for one, or make one."""


class Ahead:
    """One run's guesses, of which one runs at a time."""

    def __init__(self) -> None:
        self._task: asyncio.Task[None] | None = None
        self._is_needless = False
        self._failure: tuple[SandboxError, float] | None = None

    @property
    def is_running(self) -> bool:
        return self._task is not None and not self._task.done()

    def begin(self, open_sandbox: Callable[[], Awaitable[bool]]) -> None:
        """`open_sandbox` says whether there was one to open. Nothing is begun once the run has had its sandbox."""
        if not (self._is_needless or self._failure or self.is_running):
            self._task = asyncio.create_task(self._guess(open_sandbox))

    async def join(self) -> SandboxError | None:
        """Wait for the guess, before a real use. One use gets its failure, and the others try for themselves."""
        self._is_needless = True
        if self._task and self.is_running:
            await asyncio.wait([self._task])
        failure, self._failure = self._failure, None
        return failure[0] if failure and monotonic() < failure[1] + _FRESH_SECONDS else None

    def cancel(self) -> None:
        """End the guess, and begin no other."""
        self._is_needless = True
        if self._task and not self._task.cancelling():
            self._task.cancel()

    async def aclose(self) -> None:
        self.cancel()
        if self._task and self.is_running:
            await asyncio.wait([self._task])

    async def _guess(self, open_sandbox: Callable[[], Awaitable[bool]]) -> None:
        is_guess.set(True)
        try:
            if await open_sandbox():
                self._is_needless = True
        except Exception as error:  # noqa: BLE001 - a real use meets whatever went wrong, and reports it
            log.debug("A sandbox was not opened ahead of its use: %s", type(error).__name__)
            if isinstance(error, SandboxError) and not isinstance(error, NoRoom):
                self._failure = error, monotonic()
