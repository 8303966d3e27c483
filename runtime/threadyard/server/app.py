"""The ASGI app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from urllib.parse import quote

import httpx
from fastapi import FastAPI, Request, Response
from fastapi.telemetry import TelemetryConfig

from threadyard.runs.replica import Replica
from threadyard.server.agui import endpoint as agui
from threadyard.server.api import files, listing, memory, reattach, threads
from threadyard.server.api.openapi import document
from threadyard.server.auth.callers import Callers
from threadyard.server.auth.guard import Admission, Guard, is_probe
from threadyard.server.auth.thread_policy import ThreadPolicy
from threadyard.server.auth.tokens import SignedTokens
from threadyard.server.forwarding.middleware import Forwarding
from threadyard.server.forwarding.proxy import open_transport
from threadyard.server.http.cors import allow_origins
from threadyard.server.http.encoding import Json, MessageFormat
from threadyard.server.http.errors import handle_errors
from threadyard.server.http.requests import RawPaths

# FastAPI's own log records would hold exceptions with their secrets still in them.
_TELEMETRY: TelemetryConfig = {"exclude": is_probe, "operation_spans": False, "logs": False}


@asynccontextmanager
async def open_api(replica: Replica, admit: Admission) -> AsyncIterator[FastAPI]:
    async with open_transport() as transport:
        yield _create_api(replica, admit, transport)


def _create_api(replica: Replica, admit: Admission, transport: httpx.AsyncBaseTransport) -> FastAPI:
    api = FastAPI(title="Threadyard", openapi_url=None, redirect_slashes=False, telemetry=_TELEMETRY)
    api.state.replica = replica
    api.state.callers = Callers(replica.services.app)
    api.state.thread_policy = ThreadPolicy(replica.services.app)
    api.state.thread_policy.announce(identified=isinstance(admit, SignedTokens))

    @api.get("/healthz")
    async def alive() -> Response:
        return Json({"status": "ok"})

    @api.get("/readyz")
    async def ready() -> Response:
        await replica.check_ready()
        return Json({"status": "ready"})

    described = cache(lambda: document(api, replica.services.app))

    @api.get("/openapi.json")
    async def describe(request: Request) -> Response:
        return Json({**described(), "servers": [{"url": quote(request.scope.get("root_path") or "/")}]})

    @api.get("/routes")
    async def list_routes() -> Response:
        """The keys that runs can name."""
        return Json({"routes": list(replica.services.programs)})

    for router in (threads.router, listing.router, reattach.router, files.router, memory.router, agui.router):
        api.include_router(router)
    handle_errors(api)
    api.add_middleware(MessageFormat, name=replica.services.app.config.server.message_format)
    # The last added is the outermost, so the guard judges the same path as the router.
    api.add_middleware(Guard, admit=admit)
    api.add_middleware(RawPaths)
    api.add_middleware(Forwarding, replica=replica, transport=transport)
    allow_origins(api, replica.services.app.config.server.cors)
    return api
