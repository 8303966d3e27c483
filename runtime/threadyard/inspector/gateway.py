"""Serves the page, and passes its requests on to the app with credentials that the browser never sees."""

import hmac
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from pathlib import Path

import httpx
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Message, Receive, Scope, Send

_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
# No step may be . or .., which could lead out of an embedded app into its host.
_STEP, _QUERY = r"/(?!\.\.?([/?]|$))[\w%.~!*'()-]+", r"(\?[!-\"$-~]*)?"
_API_PATH = re.compile(rf"/(routes|threads|memory)({_STEP})*{_QUERY}", re.ASCII)
_REPORT_PATH = re.compile(rf"/(audit|usage){_QUERY}")
_UPLOAD_PATH = re.compile(rf"/threads{_STEP}/file{_QUERY}", re.ASCII)
_PATHS = {"GET": [_API_PATH, _REPORT_PATH], "POST": [_API_PATH], "DELETE": [_API_PATH], "PUT": [_UPLOAD_PATH]}
_HEADERS = {
    # With Trusted Types required and no policy allowed, the browser itself refuses to turn any text into markup.
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}

Endpoint = Callable[[Request], Awaitable[Response]]


class Gateway:
    """The inspector's server, which requires a key.

    Loopback is shared with other users and with a local agent's commands.
    """

    def __init__(self, app: httpx.AsyncClient, title: str) -> None:
        self._app = app
        self._title = title
        self._key = secrets.token_urlsafe(24)
        self._tickets: set[str] = set()
        self._routes = Starlette(
            routes=[
                Route("/open/{ticket}", self._redeem),
                Route("/about", self._keyed(self._about)),
                # The app's path is a parameter, since a browser would resolve a thread named `..` however it is spelt.
                Route("/api", self._keyed(self._pass_on), methods=[*_PATHS]),
                Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
            ]
        )

    @property
    def entrance(self) -> str:
        """The path to open. A browser sends a fragment nowhere."""
        return f"/#key={self._key}"

    def entrance_for_once(self) -> str:
        """A path that works only once, for a browser's command line, which other users can read."""
        self._tickets.add(ticket := secrets.token_urlsafe())
        return f"/open/{ticket}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (_refusal(Headers(scope=scope)) or self._routes)(scope, receive, hardened)

    def _keyed(self, endpoint: Endpoint) -> Endpoint:
        async def checked(request: Request) -> Response:
            if hmac.compare_digest(request.headers.get("x-inspector-key", "").encode(), self._key.encode()):
                return await endpoint(request)
            return _error(401, "inspector_key_required", "Open the link that `threadyard inspect` printed.")

        return checked

    async def _redeem(self, request: Request) -> Response:
        is_good = (ticket := request.path_params["ticket"]) in self._tickets
        self._tickets.discard(ticket)
        return RedirectResponse(self.entrance if is_good else "/")

    async def _about(self, _: Request) -> Response:
        # Preview links are relative to the app. The rest of its URL may hold a password.
        url = self._app.base_url
        return JSONResponse({"title": self._title, "origin": f"{url.scheme}://{url.netloc.decode()}"})

    async def _pass_on(self, request: Request) -> Response:
        path = request.query_params.get("path", "")
        if not any(allowed.fullmatch(path) for allowed in _PATHS.get(request.method, ())):
            return _error(400, "invalid_request", "The inspector does not use this path.")
        try:
            answer = await self._app.send(await self._for_the_app(request, path), stream=True)
            if answer.headers.get("content-type", "").startswith("text/event-stream"):
                return StreamingResponse(_events(answer), answer.status_code, media_type="text/event-stream")
            # Read whole, so that a download which breaks off never passes for the file.
            return Response(await answer.aread(), answer.status_code, media_type="application/octet-stream")
        except ClientDisconnect:
            return _error(400, "upload_incomplete", "The request broke off.")
        except httpx.HTTPError as error:
            message = (
                f"{self._title} cannot be reached ({type(error).__name__}). If it has moved, run the inspector again."
            )
            return _error(502, "app_unreachable", message)

    async def _for_the_app(self, request: Request, path: str) -> httpx.Request:
        if request.method == "PUT":
            # An upload can be of gigabytes. Its length lets the app refuse it at once.
            length = {name: value for name, value in request.headers.items() if name == "content-length"}
            return self._app.build_request("PUT", path, content=request.stream(), headers=length)
        headers = {"content-type": "application/json"}
        if _REPORT_PATH.fullmatch(path):
            # It grants nothing. Without it, a route of the app's own at this path would get the request.
            headers["x-threadyard-admin"] = "true"
        return self._app.build_request(request.method, path, content=await request.body(), headers=headers)


async def _events(answer: httpx.Response) -> AsyncIterator[bytes]:
    # The page notices a stream that ends early, and attaches again.
    with suppress(httpx.HTTPError):
        async with aclosing(answer):
            async for part in answer.aiter_bytes():
                yield part


def _refusal(headers: Headers) -> Response | None:
    if not _HOST.fullmatch(host := headers.get("host", "").lower()):
        return _error(403, "host_not_allowed", "The inspector answers only to 127.0.0.1 and localhost.")
    if headers.get("origin", f"http://{host}").lower() != f"http://{host}":
        return _error(403, "origin_not_allowed", "The inspector refuses requests from other sites' pages.")
    return None


def _error(status: int, code: str, message: str) -> Response:
    return JSONResponse({"error": {"kind": "request_error", "message": message, "details": {"code": code}}}, status)
