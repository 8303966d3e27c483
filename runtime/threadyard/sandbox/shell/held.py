"""Open a shell for each use of a sandbox, for providers whose shells are cheap to start."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta

from threadyard.sandbox.shell.connection import Shell
from threadyard.sandbox.shell.sandbox import ShellSandbox


class HeldSandboxes:
    def __init__(self, max_attach: timedelta) -> None:
        self._max_attach = max_attach
        self._held: set[ShellSandbox] = set()

    @asynccontextmanager
    async def hold(self, connect: Callable[[], Awaitable[Shell]]) -> AsyncIterator[ShellSandbox]:
        self._held.add(sandbox := ShellSandbox(connect, self._max_attach))
        try:
            await sandbox.ensure_connected()
            yield sandbox
        finally:
            self._held.discard(sandbox)
            await sandbox.aclose()

    async def aclose(self) -> None:
        await asyncio.gather(*(sandbox.aclose() for sandbox in self._held))
