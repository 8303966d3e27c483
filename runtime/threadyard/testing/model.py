"""The scripted model inside a test. It has a thread and a loop of its own, so a blocking client cannot stall it."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from anyio.from_thread import BlockingPortal, start_blocking_portal

from threadyard.testing.script import Script
from threadyard.testing.scripted.endpoints import base_url, listen, serving
from threadyard.testing.scripted.stage import Stage

T = TypeVar("T")


class ScriptedModel:
    """A server of the providers' APIs on a free loopback port, for the length of a `with` block."""

    url: str
    """An OpenAI client's `base_url`, ending in `/v1`. Set on entering the block."""
    origin: str
    """`url` without the `/v1`, for the clients of other providers."""

    def __init__(self, script: Script | None = None, *, api_key: str | None = None) -> None:
        self._api_key = api_key
        self._stage = Stage()
        self._portal: BlockingPortal | None = None
        self._running = ExitStack()
        self.add(script or Script())

    def __enter__(self) -> Self:
        if hasattr(self, "url"):
            raise RuntimeError("A ScriptedModel runs once. Make a new one.")
        with ExitStack() as stack:
            listener = stack.enter_context(listen("127.0.0.1", 0))
            portal = stack.enter_context(start_blocking_portal(name="scripted-model"))
            stack.callback(portal.call, portal.stop, True)
            stack.enter_context(portal.wrap_async_context_manager(serving(self._stage, listener, self._api_key)))
            self.url, self._portal, self._running = base_url(listener), portal, stack.pop_all()
        self.origin = self.url.removesuffix("/v1")
        return self

    def __exit__(self, *exception: object) -> None:
        self._running.close()
        self._portal = None

    def add(self, script: Script) -> None:
        """Add turns. One with the same `user`, `system` and `model` as an earlier one replaces it."""
        self._on_loop(lambda: self._stage.add(script))

    @property
    def requests(self) -> list[dict[str, Any]]:
        """The bodies of the latest requests, oldest first."""
        return [json.loads(body) for body in self._on_loop(lambda: list(self._stage.requests))]

    def release(self, name: str) -> None:
        """Let the requests of this hold go, and any that come later."""
        self._on_loop(lambda: self._stage.gate(name).released.set())

    def wait_until_held(self, name: str, *, count: int = 1, timeout: float = 30) -> None:
        """Block until `count` requests are waiting at this hold, or raise TimeoutError."""
        self._held(name, count, timeout).result()

    async def until_held(self, name: str, *, count: int = 1, timeout: float = 30) -> None:
        """`wait_until_held`, for async tests."""
        await asyncio.wrap_future(self._held(name, count, timeout))

    def _held(self, name: str, count: int, timeout: float) -> Future[None]:
        if self._portal is None:
            raise RuntimeError("The ScriptedModel is not running. Use it in a `with` block.")
        gate = self._on_loop(lambda: self._stage.gate(name))
        return self._portal.start_task_soon(gate.until_held, count, timeout)

    def _on_loop(self, action: Callable[[], T]) -> T:
        return action() if self._portal is None else self._portal.call(action)
