"""Reach a server over streamable HTTP. Each thread has a session of its own, which lasts while it is in use."""

import asyncio
import os
import re
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import Context
from datetime import timedelta
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from threadyard.agents.context import RunContext
from threadyard.agents.redaction import hide
from threadyard.agents.tools.mcp.endpoint import BadEndpoint, Endpoint, endpoint_of
from threadyard.agents.tools.mcp.transport import (
    CLIENT,
    MAX_MESSAGE_BYTES,
    NOT_MCP,
    TOO_LARGE,
    AnswerLost,
    ServerFailed,
    all_tools,
    sdk_errors,
    ungrouped,
)
from threadyard.sandbox.workspace import Workspace
from threadyard.specs.mcp import McpServer
from threadyard.specs.units import format_duration
from threadyard.timeouts import loop_timeout

Result = TypeVar("Result")

_IDLE_SECONDS = 600
_MAX_IDLE_SESSIONS = 100
_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 2
_NO_SESSION = re.compile(rb"session[ -]?id|session not|(?:invalid|unknown|no) session|not initialized", re.IGNORECASE)


class HttpTransport:
    def __init__(self, spec: McpServer) -> None:
        self._spec = spec
        # A short limit on calls is no reason to go without a session or the tools.
        self._to_open = max(spec.timeout, timedelta(seconds=_CONNECT_SECONDS))
        self._sessions: dict[tuple[str, str], _Session] = {}
        """By thread, the least recently used first."""
        self.secrets: Collection[str] = ()

    async def list_tools(self, workspace: Workspace) -> list[types.Tool]:
        session = self._new_session()
        try:
            return await self._use(session, lambda client: all_tools(client.session), self._to_open)
        finally:
            session.close()

    async def call(self, run: RunContext, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        thread = (run.thread_id, await run.workspace.incarnation())
        use = partial(self._use, work=lambda client: client.call_tool(tool, arguments), limit=self._spec.timeout)
        try:
            result: types.CallToolResult = await use(self._session_of(thread))
        except _SessionGone:
            # The server has restarted or has dropped the session, and did nothing.
            result = await use(self._session_of(thread))
        return result

    async def abandon(self, run: RunContext) -> None:
        """The call's session went with its replica."""

    def _session_of(self, thread: tuple[str, str]) -> "_Session":
        self._sessions = {key: each for key, each in self._sessions.items() if each.is_open}
        session = self._sessions.pop(thread, None) or self._new_session()
        for idle in [each for each in self._sessions.values() if not each.users][:-_MAX_IDLE_SESSIONS]:
            idle.close()
        self._sessions[thread] = session
        return session

    def _new_session(self) -> "_Session":
        try:
            endpoint = endpoint_of(self._spec, os.environ)
        except BadEndpoint as error:
            raise ServerFailed(str(error)) from None
        self.secrets = endpoint.secrets
        for secret in endpoint.secrets:
            hide(secret)
        return _Session(endpoint, self._tls)

    async def _use(self, session: "_Session", work: Callable[[Client], Awaitable[Result]], limit: timedelta) -> Result:
        failure, allowed = ServerFailed, self._to_open
        try:
            async with AsyncExitStack() as stack:
                async with loop_timeout(allowed.total_seconds()):
                    client = await stack.enter_async_context(session.used())
                failure, allowed = AnswerLost, limit
                async with loop_timeout(allowed.total_seconds()):
                    with sdk_errors(), _http_errors():
                        return await work(client)
        except TimeoutError:
            raise failure(f"it did not answer within {format_duration(allowed)}") from None
        except _SessionGone:
            session.close()
            raise

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """Slow to make, so the sessions share it."""
        return httpx2.create_ssl_context()


class _Session:
    """Held by a task of its own, since the SDK's client must be closed by the task that opened it."""

    def __init__(self, endpoint: Endpoint, tls: ssl.SSLContext) -> None:
        self.is_open, self.users = True, 0
        self._client: asyncio.Future[Client | ServerFailed] = asyncio.Future()
        self._idle: asyncio.TimerHandle | None = None
        self._closed = asyncio.Event()
        self._holder = asyncio.create_task(self._hold(endpoint, tls), context=Context())

    @asynccontextmanager
    async def used(self) -> AsyncIterator[Client]:
        self.users += 1
        if self._idle:
            self._idle.cancel()
        try:
            if isinstance(client := await asyncio.shield(self._client), ServerFailed):
                raise ServerFailed(*client.args)
            yield client
        finally:
            self.users -= 1
            if not self.users and self.is_open and self._client.done():
                self._idle = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.close, context=Context())
            elif not self.users:
                self.close()

    def close(self) -> None:
        """End the session, once its calls have ended."""
        self.is_open = False
        if self._idle:
            self._idle.cancel()
        if not self.users:
            self._closed.set()
            if not self._client.done():
                self._holder.cancel()

    async def _hold(self, endpoint: Endpoint, tls: ssl.SSLContext) -> None:
        failure = ServerFailed("the connection to it was closed")
        try:
            with sdk_errors(), _http_errors(), ungrouped():
                async with asyncio.timeout(None) as closing, _connected(endpoint, tls) as client:
                    self._client.set_result(client)
                    try:
                        await self._closed.wait()
                    finally:
                        closing.reschedule(asyncio.get_running_loop().time() + _CLOSE_SECONDS)
        except ServerFailed as error:
            failure = error
        except (httpx2.InvalidURL, ValueError):
            failure = ServerFailed("its url is not valid")
        except TimeoutError:
            pass
        finally:
            self.is_open = False
            if not self._client.done():
                self._client.set_result(failure)


@asynccontextmanager
async def _connected(endpoint: Endpoint, tls: ssl.SSLContext) -> AsyncIterator[Client]:
    """The SDK follows a redirect only within the URL's origin, so no other host is sent the headers."""
    headers = httpx2.Headers(endpoint.headers)
    # A compressed answer's size says nothing of what it unpacks to.
    headers["accept-encoding"] = "identity"
    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    httpx2.URL(endpoint.url)
    async with _CallsOnly(headers=headers, timeout=timeout, verify=tls, event_hooks={"response": [_screen]}) as http:
        streams = streamable_http_client(
            endpoint.url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        )
        async with Client(streams, client_info=CLIENT, validate_tool_results=False, cache=None) as client:
            yield client


class _CallsOnly(httpx2.AsyncClient):
    """Declines the stream for a server's own messages. Nothing reads it, and a server sets how often it reconnects."""

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            return httpx2.Response(405, request=request)
        return await super().send(request, **options)


class _SessionGone(ServerFailed):
    pass


class _Refused(httpx2.RequestError):
    """Carries a failure through the SDK, which gives a request's error as the cause of its own."""

    def __init__(self, failure: ServerFailed) -> None:
        super().__init__(str(failure))
        self.failure = failure


async def _screen(response: httpx2.Response) -> None:
    """Bound an answer's size, and keep the statuses that the SDK would report only as an error."""
    status, request = response.status_code, response.request
    if response.headers.get("content-encoding", "identity") != "identity":
        raise _Refused(AnswerLost("it sent a compressed answer, which was not asked for"))
    response.stream = _Bounded(cast(httpx2.AsyncByteStream, response.stream))
    if request.method != "POST":
        return
    # The protocol says 404, and many servers say 400.
    is_gone = status == 404 or (status == 400 and _NO_SESSION.search(await response.aread()))
    if is_gone and MCP_SESSION_ID in request.headers:
        raise _Refused(_SessionGone(f"it answered with status {status}"))
    if status in (401, 403):
        raise _Refused(ServerFailed(f"it answered with status {status}. Check its headers"))
    if status in (429, 502, 503, 504):
        raise _Refused((ServerFailed if status == 429 else AnswerLost)(f"it answered with status {status}"))


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_MESSAGE_BYTES:
                raise _Refused(AnswerLost(TOO_LARGE))
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


@contextmanager
def _http_errors() -> Iterator[None]:
    """No message quotes httpx, whose own may quote the URL or a header."""
    try:
        yield
    except MCPError as error:
        if isinstance(cause := error.__cause__, _Refused):
            raise cause.failure from None
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            # With a GET, the SDK goes back for the answer to a call that it has made.
            raise (ServerFailed if cause.request.method == "POST" else AnswerLost)(_unreachable(cause)) from None
        if error.code == types.CONNECTION_CLOSED:
            raise AnswerLost("the connection to it was lost") from None
        # These two are the SDK's words for an answer that it could not read.
        if error.code == types.PARSE_ERROR or error.message.startswith("Unexpected content type"):
            raise AnswerLost(NOT_MCP) from None
        if error.code == types.INTERNAL_ERROR:
            raise AnswerLost(f"it answered with the error: {error.message}") from None
        raise


def _unreachable(error: BaseException | None) -> str:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return "its certificate is not trusted. Name its authority in SSL_CERT_FILE" if error else "it cannot be reached"
