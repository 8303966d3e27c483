"""Keep an idle `sh` open in the warm Pods that the operator will hand out next, so that a claim need not open one.

Nothing is sent to such a shell. It is given out once, to the SandboxThread whose status names its very container.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

from threadyard.sandbox.kubernetes.api import ApiUnavailable, Pod
from threadyard.sandbox.protocol import SandboxError
from threadyard.sandbox.shell import Channel, ShellLost
from threadyard.specs.sandboxthread import CONTAINER, WARM_PREFIX

log = logging.getLogger(__name__)

MOST_SHELLS = 4
# A Pod leaves the pool at about the moment that its thread's status names it, and either news may come first.
_GRACE_SECONDS = 2.0
# An older chart does not let the runtime watch Pods, and that may last.
_RETRY_SECONDS = 30.0

Watch = Callable[[], AsyncGenerator[tuple[Pod, bool]]]
"""Each Pod that no thread has, and then each change, with whether it is still such a Pod."""


class Container(NamedTuple):
    pod: str
    id: str
    """Unlike the Pod's name, it is never used again."""


@dataclass
class _Spare:
    channel: Channel | None
    """None once it has been given out."""
    wanted_at: float


class WarmShells:
    def __init__(self, watch: Watch, open_shell: Callable[[str], Awaitable[Channel]]) -> None:
        self._watch, self._open_shell = watch, open_shell
        # By Pod: when it was made, and its container.
        self._ready: dict[str, tuple[str, Container]] = {}
        self._spares: dict[Container, _Spare] = {}
        self._changed = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        self._tasks = [asyncio.create_task(self._follow()), asyncio.create_task(self._keep())]

    def take(self, container: Container) -> Channel | None:
        """The open shell in a container that the caller's SandboxThread is bound to, if there is one."""
        if (spare := self._spares.get(container)) is None or spare.channel is None or spare.channel.closed:
            return None
        channel, spare.channel = spare.channel, None
        return channel

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*map(self._drop, [*self._spares]))

    async def _follow(self) -> None:
        while True:
            began = monotonic()
            try:
                async with aclosing(self._watch()) as changes:
                    async for pod, is_free in changes:
                        self._note(pod, is_free=is_free)
            except (ApiUnavailable, SandboxError) as error:
                log.debug("The warm Pods cannot be watched, so each claim opens its own shell: %s", error)
            # The next watch names them all again.
            self._ready.clear()
            self._changed.set()
            await asyncio.sleep(began + _RETRY_SECONDS - monotonic())

    def _note(self, pod: Pod, *, is_free: bool) -> None:
        name, container = pod.metadata.name, pod.ready_container(CONTAINER)
        if is_free and container and name.startswith(WARM_PREFIX):
            self._ready[name] = pod.metadata.creation_timestamp, Container(name, container)
        else:
            self._ready.pop(name, None)
        self._changed.set()

    async def _keep(self) -> None:
        wanted: list[Container] = []
        while True:
            self._changed.clear()
            for container in self._spares.keys() & wanted:
                self._spares[container].wanted_at = monotonic()
            # The operator gives out the oldest first.
            wanted = [container for _, container in sorted(self._ready.values())[:MOST_SHELLS]]
            for container in self._spares.keys() - wanted:
                if monotonic() >= self._spares[container].wanted_at + _GRACE_SECONDS:
                    await self._drop(container)
            for container in wanted:
                await self._ensure(container)
            with suppress(TimeoutError):
                async with asyncio.timeout(_GRACE_SECONDS if self._spares.keys() - wanted else None):
                    await self._changed.wait()

    async def _ensure(self, container: Container) -> None:
        """Open a shell, or open it again if it has ended, as when an API server restarts and the watch ends too."""
        if (spare := self._spares.get(container)) and not (spare.channel and spare.channel.closed):
            return
        await self._drop(container)
        try:
            self._spares[container] = _Spare(await self._open_shell(container.pod), monotonic())
        except ShellLost as lost:
            log.debug("No shell is kept in the warm Pod %s: %s", container.pod, lost)

    async def _drop(self, container: Container) -> None:
        if (spare := self._spares.pop(container, None)) and spare.channel:
            await spare.channel.aclose()
