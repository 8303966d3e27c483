"""The endpoints that reach a sandbox's ports with the caller's own credentials, and that give links to them."""

import math
import re
import time
from datetime import UTC, datetime
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Request, Response, WebSocket
from opentelemetry import trace
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from starlette.types import Receive, Scope, Send

from threadyard.server.auth import authorization
from threadyard.server.http.cors import refuse_foreign_socket
from threadyard.server.http.encoding import Json, ResponseModel
from threadyard.server.http.errors import ApiError
from threadyard.server.http.limits import RAW_RECEIVE, sent_headers
from threadyard.server.http.openapi import CONTENT, describe
from threadyard.server.http.requests import Body, ThreadId, read_thread_id
from threadyard.server.ports.links import Links
from threadyard.server.ports.proxy import METHODS, Access, PortProxy, check_enabled, check_permitted
from threadyard.server.ports.target import Target
from threadyard.server.ports.tokens import MAKER_DIGITS, Link
from threadyard.server.ports.visits import record_link
from threadyard.specs.units import Time, format_time
from threadyard.storage.runs import Caller
from threadyard.storage.threads import Thread

_MAX_PORT = 65535
_ROOT, _BELOW = "/{thread_id}/ports/{port}", "/{thread_id}/ports/{port}/{path:path}"
_PORT = f"{CONTENT} sandbox_api_disabled permission_denied invalid_request"
_PROXIED = (
    f"{_PORT} port_unreachable invalid_port_response ports_unsupported too_many_connections sandbox_unavailable "
    "shutting_down"
)
PortSegment = Annotated[str, WithJsonSchema({"type": "integer", "minimum": 1, "maximum": _MAX_PORT})]

router = APIRouter(prefix="/threads")


class NewPreview(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    port: int = Field(ge=1, le=_MAX_PORT)
    expires_in: float = Field(15 * 60, alias="expiresIn", gt=0, le=24 * 3600, description="In seconds.")


class Preview(ResponseModel):
    url: str = Field(description="Relative to the server, unless server.sandboxApi.previewUrl is set.")
    expires_at: Time = Field(serialization_alias="expiresAt")


@router.post("/{thread_id}/previews", response_model=Preview, openapi_extra=describe(_PORT))
async def create_preview(request: Request, thread_id: ThreadId, body: Body[NewPreview]) -> Response:
    """A link that opens a port of the sandbox in a browser, for anyone who has it, until it expires."""
    thread, caller = await _authorize(request, thread_id, body.port)
    expires_at = math.ceil(time.time() + body.expires_in)
    link = Link(thread.incarnation, body.port, expires_at, caller.key and caller.key[:MAKER_DIGITS])
    links: Links = request.app.state.preview_links
    preview = Preview(url=await links.url_for(link, request.scope), expires_at=datetime.fromtimestamp(expires_at, UTC))
    database = authorization.replica_of(request).services.database
    await database.transact(record_link, thread, caller.actor, link, format_time(preview.expires_at))
    return Json(preview.model_dump(mode="json", by_alias=True), headers={"cache-control": "no-store"})


@router.api_route(_ROOT, methods=METHODS, include_in_schema=False)
@router.api_route(_BELOW, methods=METHODS, include_in_schema=False)
@router.get(_BELOW, openapi_extra=describe(_PROXIED, download=True))
async def use_port(request: Request, thread_id: ThreadId, port: PortSegment, path: str = "") -> Response:
    """Whatever a server in the sandbox answers. The other methods, and WebSocket, are passed on in the same way."""
    return _Proxied(request, await _access(request, thread_id, port))


@router.websocket(_ROOT)
@router.websocket(_BELOW)
async def use_websocket(socket: WebSocket, thread_id: str, port: str) -> None:
    # The middleware and the thread policy are asked about the handshake, which is a GET.
    request = Request({**socket.scope, "type": "http", "method": "GET"})
    refuse_foreign_socket(socket.headers, authorization.replica_of(request).services.app.config.server.cors)
    access = await _access(request, read_thread_id(thread_id), port)
    await _proxy_of(request).serve(access, socket.headers, socket.scope, socket.receive, socket.send)


class _Proxied(Response):
    def __init__(self, request: Request, access: Access) -> None:
        super().__init__()
        self._request, self._access = request, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await _proxy_of(self._request).serve(self._access, sent_headers(self._request), scope, scope[RAW_RECEIVE], send)


def _proxy_of(request: Request) -> PortProxy:
    proxy: PortProxy = request.app.state.port_proxy
    return proxy


async def _access(request: Request, thread_id: str, port: str) -> Access:
    given, root = request.path_params, request.scope.get("root_path", "")
    prefix = f"/threads/{quote(thread_id, safe='')}/ports/{port}"
    # The rest of the address is what a user or a model wrote.
    trace.get_current_span().set_attributes({"url.path": root + prefix, "url.query": "REDACTED"})
    # One spelling only, for a policy that reads the URL.
    if not re.fullmatch("[1-9][0-9]{0,4}", port) or int(port) > _MAX_PORT:
        raise ApiError(400, "invalid_request", f"A port is a number from 1 to {_MAX_PORT}.")
    thread, caller = await _authorize(request, thread_id, int(port))
    path, query = f"/{given['path']}" if "path" in given else "", request.scope["query_string"].decode("latin-1")
    return Access(thread, Target(int(port), quote(root) + prefix, path, query), caller.key, caller.actor)


async def _authorize(request: Request, thread_id: str, port: int) -> tuple[Thread, Caller]:
    services = authorization.replica_of(request).services
    check_enabled(services)
    found = await authorization.sandbox_user(request, "thread.port", thread_id, port=port)
    check_permitted(services)
    return found
