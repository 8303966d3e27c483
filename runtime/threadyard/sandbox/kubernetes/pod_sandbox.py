"""A sandbox in a Pod. It tells the operator of busy times and memory kills, and asks it why a container ended."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from threadyard.sandbox.kubernetes.api import ApiUnavailable, SandboxThreadApi
from threadyard.sandbox.kubernetes.busy import BusyMark
from threadyard.sandbox.kubernetes.egress import EgressRefusals
from threadyard.sandbox.protocol import CommandResult, SandboxError
from threadyard.sandbox.shell import Shell, ShellSandbox
from threadyard.sandbox.shell.programs import Program
from threadyard.specs.sandboxthread import OOM_KILLED_AT
from threadyard.specs.units import format_time

# A command's result waits no longer than this for an explanation.
_SECONDS = 2


class PodSandbox(ShellSandbox):
    def __init__(
        self,
        api: SandboxThreadApi,
        name: str,
        connect: Callable[[], Awaitable[Shell]],
        max_attach: timedelta,
        refusals: EgressRefusals | None,
    ) -> None:
        super().__init__(connect, max_attach, spares=True)
        self._api, self._name, self._refusals = api, name, refusals
        self._busy = BusyMark(api, name)

    async def run(self, key: str, command: str, timeout: timedelta) -> CommandResult:
        with self._busy.held():
            return await super().run(key, command, timeout)

    async def attach(self, key: str) -> CommandResult:
        with self._busy.held():
            return await super().attach(key)

    async def kill(self, key: str) -> None:
        # Takes over the mark that a cancelled wait left, and so withdraws it.
        with self._busy.held():
            await super().kill(key)

    @asynccontextmanager
    async def program(self, name: str) -> AsyncIterator[Program]:
        with self._busy.held():
            async with super().program(name) as program:
                yield program

    async def aclose(self) -> None:
        await asyncio.gather(self._busy.aclose(), super().aclose())

    async def why_ended(self, instance_id: str) -> str:
        with suppress(ApiUnavailable, SandboxError, TimeoutError):
            async with asyncio.timeout(_SECONDS):
                thread = await self._api.get(self._name)
            if thread and (ended := thread.status.last_termination) and ended.container_id == instance_id:
                return ended.message
        return ""

    async def _provider_notice(self, seconds: float) -> str | None:
        refused = await self._refusals.of(self._name, seconds) if self._refusals else []
        return "".join(f"[{message}]\n" for message in refused)

    async def _report_oom_kill(self) -> None:
        with suppress(ApiUnavailable, SandboxError, TimeoutError):
            async with asyncio.timeout(_SECONDS):
                await self._api.annotate(self._name, OOM_KILLED_AT, format_time(datetime.now(UTC)))
