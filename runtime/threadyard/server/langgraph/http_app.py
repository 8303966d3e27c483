"""Serve a langgraph.json's `http.app`: its routes beside Threadyard's, and its middleware around both.

The middleware is often the app's authentication, so every client's request passes it, with the path that it would
have on LangGraph Server. It stands outside forwarding, and so sees a request once, at the replica that took it.
"""

import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

from threadyard.errors import StartupError
from threadyard.loading.route import HttpApp
from threadyard.server.auth.guard import Admission, Guard, is_probe
from threadyard.server.forwarding import sealing
from threadyard.server.http.langgraph_paths import PREFIX, is_langgraph
from threadyard.server.http.requests import RawPaths

log = logging.getLogger(__name__)

_PREFIX = "threadyard.removed_prefix"
_PATH = "threadyard.decoded_path"
_ADMIN, _ASKS_FOR_OURS = ("/admin/", "/audit", "/usage"), "X-Threadyard-Admin"


@asynccontextmanager
async def lifespan(http: HttpApp | None) -> AsyncIterator[None]:
    """Run the app's lifespan. Enter it before any run is taken up, since graphs use what it opens."""
    async with AsyncExitStack() as stack:
        if http:
            manager = http.app.router.lifespan_context(http.app)
            try:
                http.state.update(await manager.__aenter__() or {})
            except Exception as error:
                raise StartupError(
                    f"langgraph.json: http.app: its lifespan raised {error!r}. Correct it.",
                    code="invalid_langgraph_json",
                ) from error
            # As under uvicorn, it is told nothing of why the server stops.
            stack.push_async_callback(manager.__aexit__, None, None, None)
        yield


class WithHttpApp:
    """The middleware that puts the app's own around the API."""

    def __init__(self, app: ASGIApp, http: HttpApp, api: FastAPI, admit: Admission) -> None:
        self._http, self._api, self._admit = http, api, admit
        # A crash of ours is answered in our shape, before the app's own handler can.
        self._ours = ServerErrorMiddleware(app, handler=api.exception_handlers[Exception])
        # A copy, with the same routes and state, so that the app's own object is left as it was.
        theirs = copy(http.app)
        theirs.user_middleware = [*theirs.user_middleware, Middleware(self._dispatcher)]
        try:
            theirs.middleware_stack = theirs.build_middleware_stack()
        except Exception as error:
            raise StartupError(
                f"langgraph.json: http.app: its middleware raised {error!r}. Correct it.", code="invalid_langgraph_json"
            ) from error
        self._theirs = Guard(_unprefixed(theirs), admit) if http.auth_first else _unprefixed(theirs)
        for warning in _warnings(http, api.routes):
            log.warning("langgraph.json: http.app: %s", warning)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_from_replica = scope["path"].removeprefix(scope.get("root_path", "")) == sealing.PATH
        if is_from_replica or is_probe(scope):
            await self._ours(scope, receive, send)
        else:
            await self._theirs({**scope, "state": {**scope.get("state", {}), **self._http.state}}, receive, send)

    def _dispatcher(self, app: ASGIApp) -> ASGIApp:
        """What the app's middleware calls: Threadyard for its own paths, and for the rest `app`, behind the guard."""
        guarded = Guard(_unprefixed(app), self._admit)

        async def choose(escaped: Scope, receive: Receive, send: Send) -> None:
            scope = {**escaped, "path": escaped[_PATH]}
            if _is_routed(self._api.routes, escaped) and not _is_left_to_app(self._http, scope):
                await self._ours({**scope, "app": self._api}, receive, send)
            else:
                await guarded(scope, receive, send)

        async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
            root = scope.get("root_path", "")
            path = root + scope[_PREFIX] + scope["path"].removeprefix(root)
            await RawPaths(choose)({**scope, "path": path, _PATH: path}, receive, send)

        return dispatch


def _unprefixed(app: ASGIApp) -> ASGIApp:
    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        root, prefix = scope.get("root_path", ""), PREFIX if is_langgraph(scope) else ""
        path = root + (scope["path"].removeprefix(root).removeprefix(prefix) or "/")
        await app({**scope, "path": path, _PREFIX: prefix}, receive, send)

    return call


def _is_routed(routes: Sequence[BaseRoute], scope: Scope) -> bool:
    """Whether a route has the path, with whatever method."""
    return any(route.matches({**scope})[0] is not Match.NONE for route in routes)


def _is_left_to_app(http: HttpApp, scope: Scope) -> bool:
    """Apps had these paths before Threadyard did, and keep them unless a request asks for Threadyard's."""
    path: str = scope["path"]
    if not path.removeprefix(scope.get("root_path", "")).startswith(_ADMIN) or _ASKS_FOR_OURS in Headers(scope=scope):
        return False
    # Its router redirects to the path with a slash.
    return any(_is_routed(http.app.routes, {**scope, "path": each}) for each in (path, f"{path}/"))


def _warnings(http: HttpApp, ours: Sequence[BaseRoute]) -> Iterator[str]:
    own = (each.path for each in iter_route_contexts(http.app.routes) if each.path)
    for path in dict.fromkeys(prefix + path for path in own for prefix in ("", PREFIX)):
        # FastAPI adds that one by itself.
        if path != "/openapi.json" and _is_routed(ours, {"type": "http", "method": "GET", "path": path, "headers": []}):
            if path.startswith(_ADMIN):
                yield f"{path} is the app's own, so Threadyard's is served only with the header {_ASKS_FOR_OURS}."
            else:
                yield f"{path} is Threadyard's, so the app's own route is not served there."
    if http.app.user_middleware:
        yield "its middleware also wraps Threadyard's own API. If it guards only some paths, the rest are open to it."
