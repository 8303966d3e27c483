"""Run an ASGI app on an event loop that lasts, under a host that may make a new one for each request.

Graphs are made once, and their models' connections, like those of an app's own tools, belong to one loop.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from starlette.types import ASGIApp, Receive, Scope, Send

from threadyard.agents.tools.functions import ThreadPerCall

T = TypeVar("T")


class OwnLoop:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._loop: asyncio.AbstractEventLoop | None = None
        self._starting = threading.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        host, own = asyncio.get_running_loop(), self._started()
        given_up = asyncio.Event()

        async def serve() -> None:
            call = self._app(scope, lambda: _on(host, receive), lambda message: _on(host, lambda: send(message)))
            request, watch = asyncio.ensure_future(call), asyncio.create_task(given_up.wait())
            await asyncio.wait([request, watch], return_when=asyncio.FIRST_COMPLETED)
            watch.cancel()
            request.cancel()
            await request

        serving = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(serve(), own))
        try:
            await asyncio.shield(serving)
        finally:
            # A host that cancels the request must still wait for it to wind up.
            own.call_soon_threadsafe(given_up.set)
            while not serving.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([serving])

    def _started(self) -> asyncio.AbstractEventLoop:
        """At the first request, since a host may fork after it has imported the app."""
        with self._starting:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._loop.set_default_executor(ThreadPerCall())
                threading.Thread(target=self._loop.run_forever, name="threadyard", daemon=True).start()
            return self._loop


async def _on(loop: asyncio.AbstractEventLoop, work: Callable[[], Awaitable[T]]) -> T:
    async def call() -> T:
        return await work()

    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(), loop))
