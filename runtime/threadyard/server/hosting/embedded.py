"""Serve an app inside another ASGI app, which keeps the socket, the log, the signals and the loop's executor."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from prometheus_client import CollectorRegistry
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from threadyard.agents.redaction import Redactor
from threadyard.errors import StartupError, coded
from threadyard.loading.app import load_app
from threadyard.loading.langgraph_json.variables import export_variables
from threadyard.loading.route import App
from threadyard.runs.replica import Replica
from threadyard.server.app import open_api
from threadyard.server.auth.guard import Admission, choose_admission
from threadyard.server.forwarding import hosts
from threadyard.server.hosting.assembly import open_replica
from threadyard.server.http.errors import ApiError
from threadyard.server.settings import Settings, read_settings
from threadyard.storage.audit_log import audit_lines
from threadyard.telemetry.metrics import Metrics

_NOT_STARTED = (
    "The agent app is not running. A host that mounts it must enter its lifespan: FastAPI(lifespan=agents.lifespan)."
)


class EmbeddedApp:
    def __init__(self, folder: Path, auth: str) -> None:
        if not folder.is_dir():
            raise StartupError(
                f"{folder} is not a folder. Give create_app the app's folder, which holds src/app.",
                code="invalid_environment",
            )
        export_variables(folder)
        self._settings = read_settings(folder, os.environ)
        self._app = load_app(self._settings.root, self._settings.deployed)
        self._admit = _admission(self._app, self._settings, auth)
        self._auth = auth
        self._api: ASGIApp | None = None
        self._replica: Replica | None = None
        self._metrics = Metrics()

    @property
    def metrics(self) -> CollectorRegistry:
        """For the host to expose, as with `prometheus_client.REGISTRY.register(agents.metrics)`."""
        return self._metrics.registry

    def replica_middleware(self, app: ASGIApp) -> ASGIApp:
        """For a host that checks credentials to put outermost, so that they cross between replicas encrypted."""
        return hosts.RestoreCredentials(app, lambda: self._replica.membership.me if self._replica else None)

    @asynccontextmanager
    async def lifespan(self, _host: object = None, /) -> AsyncIterator[None]:
        """Open the database and take up unfinished runs. On leaving, runs in flight are kept for the next start."""
        with audit_lines():
            async with (
                open_replica(self._app, self._settings, Redactor(os.environ), self._metrics) as self._replica,
                open_api(self._replica, self._admit) as self._api,
            ):
                try:
                    yield
                finally:
                    self._api = self._replica = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await Router(lifespan=self.lifespan)(scope, receive, send)
        else:
            scope = {**scope, hosts.AUTH: self._auth}
            await (self._api or ApiError(503, "not_started", _NOT_STARTED).response())(scope, receive, send)


@coded("invalid_auth")
def _admission(app: App, settings: Settings, auth: str) -> Admission:
    if auth not in ("environment", "host"):
        raise StartupError(f'create_app: auth is {auth!r}. Set it to "environment" or "host".')
    has_credentials = settings.token is not None or (settings.deployed or app.config).auth.jwt is not None
    if has_credentials and auth == "host":
        raise StartupError(
            'create_app: auth="host" contradicts THREADYARD_TOKEN, THREADYARD_TOKEN_FILE or auth.jwt. Drop one of them.'
        )
    if not has_credentials and auth != "host" and app.langgraph.auth is None:
        raise StartupError(
            "create_app: with no authentication, anyone who can reach the host could use your agents. "
            'Set THREADYARD_TOKEN or auth.jwt, or pass auth="host" if the host checks every caller.'
        )
    return choose_admission(app, settings, None, no_auth=auth == "host")
