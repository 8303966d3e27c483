"""Check credentials before a serverless app connects to its database."""

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from threadyard.loading.route import App
from threadyard.server.api.service import Health
from threadyard.server.auth.guard import Admission, AppUsers, HeaderCheck, credentials_in
from threadyard.server.http.cors import allow_origins
from threadyard.server.http.encoding import Json
from threadyard.server.http.errors import ApiError
from threadyard.specs.server import Cors


def with_early_auth(inner: ASGIApp, admit: Admission, app: App) -> ASGIApp:
    """An `Auth` is given the matched route, and an `http.app` may have public ones, so both need the whole API."""
    if isinstance(admit, AppUsers) or app.langgraph.http_app:
        return inner
    return _EarlyAuth(inner, admit, app.config.server.cors)


class _EarlyAuth:
    """It admits nobody: the API's own guard still judges whoever passes."""

    def __init__(self, inner: ASGIApp, check: HeaderCheck, cors: Cors | None) -> None:
        self._inner = inner
        self._check = check
        self._cors = cors

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._inner
        try:
            await self._check(credentials_in(scope))
        except ApiError as refusal:
            app = self._for_pages(Json(Health(status="ok").model_dump()) if _asks_health(scope) else refusal.response())
        await app(scope, receive, send)

    def _for_pages(self, response: ASGIApp) -> ASGIApp:
        """A page must be able to read a refusal, and its preflight has no credentials."""
        holder = FastAPI(openapi_url=None)
        holder.add_middleware(lambda _: response)
        allow_origins(holder, self._cors)
        return holder.middleware_stack or response


def _asks_health(scope: Scope) -> bool:
    return (scope.get("method"), scope["path"].removeprefix(scope.get("root_path", ""))) == ("GET", "/healthz")
