"""Identify the caller and their tenant, by asking the app's src/middleware.py."""

import json
import logging
from collections.abc import Callable
from dataclasses import replace

from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from threadyard.agents.tools.functions import call
from threadyard.errors import StartupError
from threadyard.loading.route import App, Route
from threadyard.middleware import Allowance, Rejection, Request, allow
from threadyard.runs.graphs import user
from threadyard.server.auth.guard import identity_of, user_of
from threadyard.server.auth.hooks import ask, headers_of, hook_problems, url_of
from threadyard.server.auth.tokens import Identity
from threadyard.server.http.encoding import Json
from threadyard.server.http.errors import ApiError, Rejected
from threadyard.specs.base import JsonObject
from threadyard.storage.administration import Administrator
from threadyard.storage.runs import Caller
from threadyard.storage.scopes import Scope

log = logging.getLogger(__name__)

IDENTIFIED = "threadyard.identified"
"""In a request's scope: who its caller was last found to be, for the audit trail."""


class Callers:
    def __init__(self, app: App) -> None:
        if problems := list(hook_problems(app, "middleware", "middleware", "request", may_await=True)):
            raise StartupError(*problems, code="invalid_hook")
        self._middleware: Callable[[Request], object] | None = getattr(app.hooks.get("middleware"), "middleware", None)

    @property
    def has_middleware(self) -> bool:
        return self._middleware is not None

    async def identify(self, http: HttpRequest, route: Route | None, params: JsonObject) -> Caller:
        caller = _caller(await self._ask(http, route, params), identity_of(http))
        http.scope[IDENTIFIED] = caller.actor
        return caller

    async def recognise(self, http: HttpRequest, route: Route | None) -> Caller | None:
        """The caller, if the middleware lets them in. The request does not depend on it, so a failure is no error."""
        try:
            answer = await call(self._middleware, _question(http, route, {})) if self._middleware else allow()
            outcome = _outcome(answer)
            return None if isinstance(outcome, Response) else _caller(outcome, identity_of(http))
        except Exception as error:  # noqa: BLE001 - an app's own code may raise anything
            log.warning("src/middleware.py did not name a caller for the audit trail: %s", type(error).__name__)
            return None

    async def named_tenant(self, http: HttpRequest, route: Route | None) -> str | None:
        """The tenant that the middleware names for the caller, if it lets them in and names one."""
        try:
            return (await self._ask(http, route, {})).tenant or None
        except Rejected:
            return None

    async def administrator(self, http: HttpRequest, *, has_users: bool) -> Administrator:
        """Raises unless the caller is one."""
        if (identity := identity_of(http)) and identity.is_admin:
            return Administrator(identity.user.subject, Scope())
        if self._middleware is None and identity is None and not has_users:
            # Nothing tells callers apart, so whoever is let in has every thread already.
            return Administrator(None, Scope())
        if not (allowed := await self._ask(http, None, {})).admin:
            raise ApiError(403, "admin_required", "Only an administrator may use this endpoint.")
        if identity is None:
            return Administrator(allowed.user, Scope(allowed.tenant or None))
        tenant = _tenant(allowed, identity)
        return Administrator(identity.user.subject, Scope(tenant, identity.user.tenant) if tenant else Scope())

    async def _ask(self, http: HttpRequest, route: Route | None, params: JsonObject) -> Allowance:
        if self._middleware is None:
            return allow()
        request = _question(http, route, params)
        outcome = await ask("src/middleware.py", (500, "middleware_failed"), self._middleware, request, _outcome)
        if isinstance(outcome, Response):
            raise Rejected(outcome)
        return outcome


def _question(http: HttpRequest, route: Route | None, params: JsonObject) -> Request:
    path, key = (route.path, route.key) if route else ("", "")
    return Request(http.method, url_of(http), headers_of(http), path, key, params, user_of(http))


def _caller(allowed: Allowance, identity: Identity | None) -> Caller:
    if identity is None:
        return Caller(allowed.tenant, dict(allowed.context), allowed.user)
    known = {user.KEY: identity.auth_user.as_json()} if identity.auth_user else {}
    return Caller(_tenant(allowed, identity), {**allowed.context, **known}, identity.user.subject)


def _tenant(allowed: Allowance, identity: Identity) -> str:
    if (tenant := allowed.tenant or identity.tenant) is None:
        message = "The token lacks the claim that names your tenant. Get one that has it."
        raise ApiError(403, "tenant_required", message)
    return tenant


def _outcome(answer: object) -> Allowance | Response:
    match answer:
        case Allowance(context):
            # The run gets now what it would get from the database after a restart.
            return replace(answer, context=json.loads(json.dumps(dict(context), allow_nan=False)))
        case Rejection(status, body):
            return Response(status_code=status) if body is None else Json(body, status)
    raise TypeError(f"It returned {type(answer).__name__}. Return threadyard.allow() or threadyard.reject(status).")
