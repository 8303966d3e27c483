"""Pool a sandbox's open shells: one as a rule, and one more for each call that runs beside another.

A shell for each call, in place of many calls on one, means that a stuck or cancelled call is ended by closing its
shell, and no other call notices.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from threadyard.sandbox.protocol import SandboxUnavailable
from threadyard.sandbox.shell.connection import Shell, ShellLost

_MAX_IDLE_SHELLS = 4
_PING_SECONDS = 3.0


class ShellPool:
    def __init__(self, connect: Callable[[], Awaitable[Shell]]) -> None:
        self._connect = connect
        self._idle: list[Shell] = []
        self._open: set[Shell] = set()
        self._newest: Shell | None = None
        self._closed = False

    @property
    def newest(self) -> Shell:
        """The shell that was opened last, which knows best what the sandbox now is."""
        if self._newest is None:
            raise SandboxUnavailable("The sandbox has not been connected to.")
        return self._newest

    async def ensure_connected(self, *, afresh: bool) -> None:
        if afresh or all(shell.closed for shell in self._open):
            await self._put_back(await self._open_shell())

    @asynccontextmanager
    async def lease(self) -> AsyncIterator[Shell]:
        """A shell that has just answered, so that a sandbox lost earlier is not taken for one lost in mid-call."""
        workspace_id = self.newest.workspace_id
        shell = await self._take_idle() or await self._open_shell()
        try:
            if shell.workspace_id != workspace_id:
                raise SandboxUnavailable("The workspace was replaced by an empty one, so nothing was done.")
            yield shell
        finally:
            await self._put_back(shell)

    async def aclose(self) -> None:
        self._closed = True
        shells, self._open, self._idle = self._open, set(), []
        await asyncio.gather(*(shell.aclose() for shell in shells))

    async def _take_idle(self) -> Shell | None:
        while self._idle:
            shell = self._idle.pop()
            self._open.discard(shell)
            with suppress(ShellLost):
                await shell.ping(_PING_SECONDS)
                self._open.add(shell)
                return shell
        return None

    async def _open_shell(self) -> Shell:
        if self._closed:
            raise SandboxUnavailable("The connection to the sandbox was closed.")
        try:
            self._newest = await self._connect()
        except ShellLost as lost:
            raise SandboxUnavailable(f"The sandbox could not be reached: {lost}.") from lost
        self._open.add(self._newest)
        return self._newest

    async def _put_back(self, shell: Shell) -> None:
        if self._closed or shell.closed or len(self._idle) >= _MAX_IDLE_SHELLS:
            self._open.discard(shell)
            await shell.aclose()
        else:
            self._idle.append(shell)
