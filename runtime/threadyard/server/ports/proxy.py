"""Connect an authorised request to a port of its thread's sandbox, and keep the sandbox awake meanwhile."""

import asyncio
import math
import time
from dataclasses import dataclass, replace

from starlette.datastructures import Headers
from starlette.responses import RedirectResponse
from starlette.types import Receive, Scope, Send

from threadyard.permissions.policy import ANY_COMMAND, Denied
from threadyard.runs.replica import Replica, ShuttingDown
from threadyard.runs.services import Services
from threadyard.sandbox.ports import PortsUnsupported, PortUnreachable
from threadyard.sandbox.protocol import FileMissing, SandboxError, WorkspaceGone
from threadyard.server.http.errors import ApiError, api_error
from threadyard.server.http.slots import Slots
from threadyard.server.ports.connections import CONNECTIONS, Connection, until_first_ends
from threadyard.server.ports.http_relay import HttpRelay
from threadyard.server.ports.target import Target
from threadyard.server.ports.tokens import Link
from threadyard.server.ports.visits import Visits
from threadyard.server.ports.websocket_relay import WebSocketRelay
from threadyard.storage.audit import Actor
from threadyard.storage.database import DatabaseUnavailable
from threadyard.storage.threads import Thread, ThreadReplaced

METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
IDLE_SECONDS = 600
_WATCH_SECONDS = 1
# A page keeps its sockets open for good, and would hold up every rollout.
_DRAINING_SECONDS = 5


@dataclass(frozen=True)
class Access:
    """What a caller, or a link, has been found to allow."""

    thread: Thread
    target: Target
    caller: str | None
    """The key that awake sandboxes are counted by."""
    visitor: Actor | Link
    expires_at: float = math.inf


def check_enabled(services: Services) -> None:
    if not services.app.config.server.sandbox_api.ports:
        message = "This app does not let callers reach sandboxes' ports. Set server.sandboxApi.ports to true."
        raise ApiError(403, "sandbox_api_disabled", message)


def check_permitted(services: Services) -> None:
    """A server can do whatever a command can, and no rule can tell what. So only the rule against all of them holds."""
    if services.policy.judge("bash", "true") == (denied := Denied(ANY_COMMAND)):
        raise ApiError(403, "permission_denied", f"{denied.message('bash')} It closes the sandbox's ports too.")


def link_expired() -> ApiError:
    return ApiError(401, "unauthorized", "This preview link has expired. Ask for a new one.")


class PortProxy:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._slots = Slots(CONNECTIONS)
        self._visits = Visits(replica.services.database)

    async def serve(self, access: Access, headers: Headers, scope: Scope, receive: Receive, send: Send) -> None:
        """Raises ApiError only while nothing has been answered."""
        target = access.target
        if scope["type"] == "websocket":
            await self._run(WebSocketRelay(target, scope.get("subprotocols", ()), headers, receive, send), access)
        elif not target.path and "text/html" in headers.get("accept", ""):
            # Without the slash, a page's relative addresses would miss the prefix.
            await RedirectResponse(target.prefix + replace(target, path="/").resource)(scope, receive, send)
        else:
            await self._run(HttpRelay(target, scope["method"], headers, receive, send), access)

    async def _run(self, relay: HttpRelay | WebSocketRelay, access: Access) -> None:
        services, thread = self._replica.services, access.thread
        tenant = access.visitor.tenant if isinstance(access.visitor, Actor) else None
        try:
            async with (
                self._slots.hold(thread.id),
                services.sandboxes.without_run(
                    services.database, thread, read_only=True, caller=access.caller, tenant=tenant or ""
                ) as held,
                held.open_port(access.target.port) as stream,
            ):
                await self._visits.record(thread, access.target.port, access.visitor)
                connection = Connection(stream)
                await until_first_ends(relay.run(connection), self._watch(connection, access))
        except (ApiError, SandboxError, ShuttingDown, ThreadReplaced, DatabaseUnavailable) as error:
            refusal = _refusal(error, access.target.port)
            if not relay.has_answered:
                raise refusal from None
            await relay.break_off(str(refusal))

    async def _watch(self, connection: Connection, access: Access) -> None:
        """Raises when the connection must end."""
        draining_for = 0
        while time.time() < access.expires_at:
            if connection.idle_seconds > IDLE_SECONDS:
                raise PortUnreachable(f"nothing was sent either way for {IDLE_SECONDS} seconds")
            if draining_for >= _DRAINING_SECONDS:
                raise ShuttingDown
            draining_for += _WATCH_SECONDS if self._replica.draining else 0
            await asyncio.sleep(_WATCH_SECONDS)
        raise link_expired()


def _refusal(error: Exception, port: int) -> ApiError:
    match error:
        case PortUnreachable():
            message = (
                f"No server answers on port {port}: {error}. Start one in the background, on localhost. "
                "A sandbox that has slept has lost its processes, so its servers must be started again."
            )
            return ApiError(502, "port_unreachable", message)
        case FileMissing() | WorkspaceGone():
            return ApiError(502, "port_unreachable", f"No server answers on port {port}. {error}")
        case PortsUnsupported():
            return ApiError(501, "ports_unsupported", str(error))
        case SandboxError():
            return ApiError(503, "sandbox_unavailable", str(error))
    return api_error(error)
