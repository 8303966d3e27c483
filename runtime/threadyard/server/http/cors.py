"""Set which other sites' pages may read the API's answers."""

import re

from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import Receive, Scope, Send

from threadyard.errors import StartupError, coded
from threadyard.server.http.errors import ApiError
from threadyard.specs.server import Cors

_ORIGIN = re.compile(r"([a-z][a-z0-9+.-]*)://([a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::([1-9][0-9]{0,4}))?/?")
_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_READ_BY_LANGGRAPH_CLIENTS = ("location", "content-location", "x-pagination-next", "x-pagination-total")
_DEFAULT_PORTS = {"http": "80", "https": "443"}


def allow_origins(api: FastAPI, cors: Cors | None) -> None:
    """Call it after all middleware is added. It wraps even the handler of crashes, so a page can read every error."""
    if cors is not None:
        api.middleware_stack = _ListedOnly(
            api.build_middleware_stack(),
            allow_origins=allowed_origins(cors),
            allow_methods=[method.upper() for method in cors.methods],
            allow_headers=("*",) if cors.headers is None else (*cors.headers, "last-event-id"),
            allow_credentials=cors.credentials,
            expose_headers=(*cors.expose_headers, *_READ_BY_LANGGRAPH_CLIENTS),
            max_age=int(cors.max_age.total_seconds()),
        )


@coded("invalid_config")
def allowed_origins(cors: Cors | None) -> tuple[str, ...]:
    """As browsers spell them."""
    if cors is None:
        return ()
    if cors.credentials and "*" in cors.origins:
        raise StartupError("server.cors: browsers refuse credentials for the origin *. List the origins instead.")
    for name in (*cors.methods, *(cors.headers or ()), *cors.expose_headers):
        if not _TOKEN.fullmatch(name):
            raise StartupError(f"server.cors: {name!r} is no name of a method or header. Give one name an entry.")
    return tuple(origin if origin == "*" else _normalised(origin) for origin in cors.origins)


def is_foreign(headers: Headers, origins: tuple[str, ...]) -> bool:
    """Whether a request comes from a page that is neither this host's own nor of one of `origins`."""
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    invited = (f"http://{host}", f"https://{host}", *origins)
    return origin is not None and origin.lower() not in invited and "*" not in invited


def refuse_foreign_socket(headers: Headers, cors: Cors | None) -> None:
    """CORS does not cover a WebSocket, and a browser sends its cookies with one from any page."""
    if is_foreign(headers, allowed_origins(cors)):
        message = "Another site's page may not open this WebSocket. Add its origin to server.cors.origins."
        raise ApiError(403, "origin_not_allowed", message)


def _normalised(origin: str) -> str:
    if not (match := _ORIGIN.fullmatch(origin.lower())) or int(match[3] or 0) > 65535:
        raise StartupError(
            f"server.cors.origins: {origin!r} is not an origin. "
            "Give a scheme and a host with no path or wildcard, such as https://app.example.com."
        )
    scheme, host, port = match.groups()
    return f"{scheme}://{host}" if port in (None, _DEFAULT_PORTS.get(scheme)) else f"{scheme}://{host}:{port}"


class _ListedOnly(CORSMiddleware):
    """Starlette's own gives some of the headers to origins that are not listed."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        origin = Headers(scope=scope).get("origin") if scope["type"] == "http" else None
        if origin is None or self.is_allowed_origin(origin):
            await super().__call__(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def is_allowed_origin(self, origin: str) -> bool:
        return super().is_allowed_origin(origin.lower())
