"""Serve an app from a background thread, for a command or a test that is its only client."""

import asyncio
import contextvars
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

import uvicorn
from anyio.from_thread import start_blocking_portal

from threadyard.agents.redaction import Redactor
from threadyard.agents.tools.functions import ThreadPerCall
from threadyard.loading.route import App
from threadyard.server.app import open_api
from threadyard.server.auth.guard import BearerToken
from threadyard.server.hosting.assembly import open_replica
from threadyard.server.hosting.websockets import BoundedWebSocket
from threadyard.server.ports.websocket_relay import MAX_MESSAGE_BYTES
from threadyard.server.settings import Settings
from threadyard.storage import replicas
from threadyard.storage.database import names_postgres, open_database


@contextmanager
def in_background(
    app: App, settings: Settings, redact: Redactor, *, skip_chores: bool = False
) -> Iterator[tuple[str, str]]:
    """Gives its URL and token. The token stands in for the app's own authentication."""
    token, context = secrets.token_urlsafe(), contextvars.copy_context()

    @asynccontextmanager
    async def serving() -> AsyncIterator[str]:
        for variable, value in context.items():
            if variable.name.startswith("threadyard."):
                variable.set(value)
        asyncio.get_running_loop().set_default_executor(ThreadPerCall())
        async with (
            open_replica(
                app,
                replace(settings, replica_url=None),
                redact,
                skip_upkeep=names_postgres(settings.database_url),
                skip_chores=skip_chores,
            ) as replica,
            open_api(replica, BearerToken(token)) as api,
            _on_loopback(api, replica.hand_over) as url,
        ):
            yield url

    with start_blocking_portal(name="threadyard") as portal, portal.wrap_async_context_manager(serving()) as url:
        yield url, token


def url_of_holder(settings: Settings) -> str | None:
    """Where the server that has the app's SQLite file, such as `threadyard dev`, says that it can be reached."""

    async def look() -> str | None:
        async with open_database(settings.state_dir, settings.database_url, shared=True) as database:
            return next((member.url for member in await database.transact(replicas.members)), None)

    return asyncio.run(look())


@asynccontextmanager
async def _on_loopback(api: Callable[..., object], before_closing: Callable[[], None]) -> AsyncIterator[str]:
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        server = uvicorn.Server(
            uvicorn.Config(
                api,
                lifespan="off",
                ws=BoundedWebSocket,
                ws_max_size=MAX_MESSAGE_BYTES,
                ws_per_message_deflate=False,
                log_config=None,
                access_log=False,
                timeout_graceful_shutdown=1,
            )
        )
        url, serving = f"http://127.0.0.1:{listener.getsockname()[1]}", asyncio.create_task(server.serve([listener]))
        try:
            yield url
        finally:
            before_closing()
            server.should_exit = True
            await serving
