"""Give the API its routers. One that many apps never use is imported at the first request for it."""

import asyncio
from collections.abc import Iterable
from importlib import import_module

from fastapi import FastAPI
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from threadyard.loading.route import App
from threadyard.server.http.langgraph_paths import PREFIX

_LANGGRAPH = "langgraph.router"
# Each router's module, and if it can wait, a segment that all of its paths have.
# They are tried in order, so the busiest is first.
ROUTERS = {
    "api.threads": None,
    _LANGGRAPH: "langgraph",
    "api.listing": None,
    "api.reattach": None,
    "agui.endpoint": "agui",
    "api.service": None,
    "api.commands": None,
    "api.files": None,
    "api.uploads": "file",
    "api.runs": None,
    "api.history": "history",
    "api.fork": "fork",
    "api.editing": None,
    "ports.endpoints": None,
    "api.audit": "audit",
    "api.memory": "memory",
    "admin.router": "admin",
    "api.usage": "usage",
}
_DOCUMENT = "openapi.json"


class Routers:
    def __init__(self, api: FastAPI, app: App) -> None:
        self._api = api
        self._included: dict[str, BaseRoute] = {}
        self._waiting = {
            name: segment
            for name, segment in ROUTERS.items()
            if name != _LANGGRAPH or app.config.server.langgraph.enabled
        }
        self._include([name for name in self._waiting if _is_needed_at_once(name, app)])

    def ahead_of(self, app: ASGIApp) -> ASGIApp:
        """Middleware that includes the routers which a request may need."""

        async def call(scope: Scope, receive: Receive, send: Send) -> None:
            # Any segment counts, so that it does not matter where the API is mounted.
            path = scope.get("path", "").split("/")
            if wanted := [name for name, segment in self._waiting.items() if segment in path or _DOCUMENT in path]:
                # On the event loop, every stream would stand still for the import.
                await asyncio.to_thread(lambda: [import_module(f".{name}", __package__) for name in wanted])
                self._include(name for name in wanted if name in self._waiting)
            await app(scope, receive, send)

        return call

    def _include(self, names: Iterable[str]) -> None:
        for name in names:
            # Given no prefix, FastAPI would build all of a router's nested endpoints, and again on their first use.
            prefix = PREFIX if name == _LANGGRAPH else ""
            self._api.include_router(import_module(f".{name}", __package__).router, prefix=prefix)
            self._included[name] = self._api.routes[-1]
            del self._waiting[name]
        self._api.router.routes = [self._included[name] for name in ROUTERS if name in self._included]


def _is_needed_at_once(name: str, app: App) -> bool:
    # An app's own routes are checked against all of ours.
    if ROUTERS[name] is None or app.langgraph.http_app:
        return True
    return name == _LANGGRAPH and any(route.from_langgraph_json for route in app.routes.values())
