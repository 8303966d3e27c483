"""Serve an app on a host that gives it a processor only during requests.

The app is loaded once. A replica joins for the first of any overlapping requests, and leaves before the last one ends.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from threadyard.agents.redaction import Redactor
from threadyard.build.serverless import obstacles
from threadyard.errors import StartupError, with_code
from threadyard.loading.app import load_app
from threadyard.loading.langgraph_json.variables import export_variables
from threadyard.loading.route import App
from threadyard.runs.replica import Replica
from threadyard.server.app import open_api
from threadyard.server.auth.guard import choose_admission
from threadyard.server.hosting.assembly import checked, open_replica
from threadyard.server.hosting.early_auth import with_early_auth
from threadyard.server.hosting.last_byte import LastByte
from threadyard.server.hosting.own_loop import OwnLoop
from threadyard.server.http.errors import ApiError
from threadyard.server.settings import Settings, read_settings
from threadyard.storage.audit_log import audit_lines
from threadyard.storage.database import DatabaseUnavailable, names_postgres
from threadyard.telemetry.logs import start_logging
from threadyard.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

_NOT_JOINED = "The app could not start on its database. Its log has the cause."


@dataclass
class _SharedReplica:
    """One replica's life, which the requests that overlap share."""

    joined: asyncio.Future[tuple[Replica, ASGIApp]] = field(default_factory=asyncio.Future)
    over: asyncio.Event = field(default_factory=asyncio.Event)
    requests: int = 0


class ServerlessApp:
    def __init__(self, folder: Path, name: str) -> None:
        export_variables(folder)
        settings = read_settings(folder, {"THREADYARD_NAME": name, **os.environ})
        self._settings = settings = replace(settings, serverless=True, replica_url=None)
        self._redact, self._metrics = Redactor(os.environ), Metrics()
        start_logging(self._redact, settings.log_format)
        app = load_app(settings.root, settings.deployed)
        self._app = replace(app, problems=(*app.problems, *_problems(app, settings)))
        self._built = checked(self._app, settings)
        self._admit = choose_admission(app, settings, None, no_auth=False)
        # Never closed: replicas overlap, and no event is sure to tell of the process's end.
        self._for_good = ExitStack()
        self._for_good.enter_context(audit_lines())
        self._shared: tuple[_SharedReplica, asyncio.Task[None]] | None = None
        self._on_own_loop = OwnLoop(with_early_auth(self._serve, self._admit, app))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Nothing hangs on the lifespan, which a host may never send.
        await (Router() if scope["type"] == "lifespan" else self._on_own_loop)(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = LastByte(scope, send)
        try:
            async with self._api() as api:
                await api(scope, receive, response.send)
        finally:
            await response.release()

    @asynccontextmanager
    async def _api(self) -> AsyncIterator[ASGIApp]:
        if self._shared is None:
            self._shared = (new := _SharedReplica(), asyncio.create_task(self._live(new)))
        shared, life = self._shared
        shared.requests += 1
        try:
            outcomes: list[asyncio.Future[Any]] = [shared.joined, life]
            await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
            if shared.joined.done():
                replica, api = shared.joined.result()
                async with replica.seeing_runs_through():
                    yield api
            else:
                yield ApiError(503, "database_unavailable", _NOT_JOINED, {"retry-after": "1"}).response()
        finally:
            shared.requests -= 1
            if shared.requests == 0:
                # A request that comes while this replica leaves gets another.
                self._shared = None
                shared.over.set()
                await asyncio.wait([life])

    async def _live(self, shared: _SharedReplica) -> None:
        """In a task of its own, since the request that began it may not be the one that ends it."""
        try:
            async with (
                open_replica(self._app, self._settings, self._redact, self._metrics, built=self._built) as replica,
                open_api(replica, self._admit) as api,
            ):
                shared.joined.set_result((replica, api))
                await shared.over.wait()
                await replica.tidy()
        except (StartupError, DatabaseUnavailable) as error:
            log.error("%s", error)
        except Exception:
            log.exception("The replica failed to join or to leave")


def _problems(app: App, settings: Settings) -> Iterator[str]:
    yield from (with_code("invalid_config", f"a serverless app cannot serve {each}") for each in obstacles(app))
    if settings.deployed:
        yield with_code("invalid_environment", "THREADYARD_AGENTAPP: a serverless app is no AgentApp. Unset it.")
    if not names_postgres(settings.database_url):
        yield with_code(
            "database_unavailable",
            "A serverless app has no disk to keep threads on. Set DATABASE_URL to postgresql://user:password@host/db.",
        )
    if settings.token is None and app.config.auth.jwt is None and app.langgraph.auth is None:
        yield with_code(
            "invalid_auth", "A serverless app is public, so anyone could use it. Set THREADYARD_TOKEN or auth.jwt."
        )
