"""Build the ASGI app from its routers and middleware."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.telemetry import TelemetryConfig

from threadyard.agents.programs.factories import GraphFactoryError
from threadyard.runs.replica import Replica
from threadyard.server.api import commands, files
from threadyard.server.auth.callers import Callers
from threadyard.server.auth.guard import Admission, Guard, is_probe
from threadyard.server.auth.thread_policy import ThreadPolicy
from threadyard.server.auth.tokens import SignedTokens
from threadyard.server.forwarding.middleware import Forwarding
from threadyard.server.forwarding.proxy import PeerTransport
from threadyard.server.http.cors import allow_origins
from threadyard.server.http.encoding import Json, MessageFormat
from threadyard.server.http.errors import ApiError, Error, handle_errors
from threadyard.server.http.limits import BodyLimits
from threadyard.server.http.requests import RawPaths, refuse_invalid
from threadyard.server.http.slots import Slots
from threadyard.server.langgraph.background import background
from threadyard.server.langgraph.http_app import WithHttpApp
from threadyard.server.ports.links import Links
from threadyard.server.ports.proxy import PortProxy
from threadyard.server.routers import Routers

log = logging.getLogger(__name__)

# FastAPI's own log records would hold exceptions with their secrets still in them.
_TELEMETRY: TelemetryConfig = {"operation_spans": False, "logs": False}


@asynccontextmanager
async def open_api(replica: Replica, admit: Admission) -> AsyncIterator[FastAPI]:
    async with PeerTransport() as transport, background(replica):
        yield _create_api(replica, admit, transport)


def _create_api(replica: Replica, admit: Admission, transport: httpx.AsyncBaseTransport) -> FastAPI:
    config = replica.services.app.config.server
    proxy = PortProxy(replica)
    links = Links(replica.services, proxy)
    api = FastAPI(
        title="Threadyard",
        openapi_url=None,
        redirect_slashes=False,
        # A link's address is a credential.
        telemetry={**_TELEMETRY, "exclude": lambda scope: is_probe(scope) or links.claims(scope)},
        strict_content_type=False,
        default_response_class=Json,
        responses={"default": {"model": Error}},
        generate_unique_id_function=lambda route: route.name,
    )
    api.state.replica, api.state.peers = replica, transport
    api.state.port_proxy, api.state.preview_links = proxy, links
    api.state.command_slots, api.state.transfer_slots = Slots(commands.COMMANDS), Slots(files.TRANSFERS)
    api.state.documenting = asyncio.Lock()
    api.state.callers = Callers(replica.services.app)
    api.state.thread_policy = ThreadPolicy(replica.services.app)
    api.state.thread_policy.announce(identified=isinstance(admit, SignedTokens))
    routers = Routers(api, replica.services.app)
    handle_errors(api)
    api.exception_handler(RequestValidationError)(refuse_invalid)
    api.exception_handler(GraphFactoryError)(_report_factory)
    api.add_middleware(MessageFormat, name=config.message_format)
    api.add_middleware(BodyLimits, size=config.limits.body_size)
    # The last added is the outermost, so the guard judges the same path as the router.
    api.add_middleware(Guard, admit=admit)
    # Outside the guard, which reads a path's parameters from the routes.
    api.add_middleware(routers.ahead_of)
    api.add_middleware(RawPaths)
    api.add_middleware(Forwarding, replica=replica, transport=transport)
    if http := replica.services.app.langgraph.http_app:
        api.add_middleware(WithHttpApp, http=http, api=api, admit=admit)
    allow_origins(api, config.cors)
    api.middleware_stack = links.ahead_of(api.middleware_stack or api.build_middleware_stack())
    return api


async def _report_factory(request: Request, error: GraphFactoryError) -> Response:
    """Say why a graph could not be made for a read, as a run that fails does."""
    log.error("A graph could not be made", exc_info=error)
    return ApiError(500, "internal_error", request.app.state.replica.services.redact(str(error))).response()
