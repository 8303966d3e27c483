"""Authenticate requests. One middleware covers every endpoint but the probes, so none can be left open."""

import hashlib
import hmac
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from starlette.authentication import AuthCredentials
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from threadyard.errors import StartupError, coded
from threadyard.loading.route import App
from threadyard.middleware import User
from threadyard.server.auth.arrival import Arrival
from threadyard.server.auth.authenticator import Authenticator
from threadyard.server.auth.tokens import Identity, SignedTokens
from threadyard.server.auth.users import ReturnedUser
from threadyard.server.http.cors import allowed_origins, is_foreign
from threadyard.server.http.errors import ApiError
from threadyard.server.http.langgraph_paths import is_langgraph
from threadyard.server.http.limits import RAW_RECEIVE, sent_headers
from threadyard.server.settings import Settings
from threadyard.specs.units import parse_quantity

log = logging.getLogger(__name__)

HeaderCheck = Callable[[Headers], Awaitable[Identity | None]]
"""Raises ApiError to turn a request away."""

PROBES = ("/healthz", "/readyz")
_IDENTITY = "threadyard.identity"
_ADMISSION = "threadyard.admission"


@dataclass(frozen=True)
class AppUsers:
    """Admits the users of the app's `langgraph_sdk.Auth`, and whoever has the app's token."""

    authenticator: Authenticator
    ours: HeaderCheck
    """The check that the app would have with no `Auth`."""
    body_limit: int

    async def admit(self, scope: Scope, receive: Receive) -> tuple[Identity | None, Receive]:
        """Also gives what to read the body from, since the app's function may have read it."""
        if isinstance(self.ours, BearerToken):
            # Never as x-api-key: a backend that sends a key there beside its user's credential acts for that user.
            with suppress(ApiError):
                await self.ours(Headers(scope=scope))
                return None, receive
        signed = await self.ours(credentials_in(scope)) if isinstance(self.ours, SignedTokens) else None
        arrival = Arrival(scope, receive, self.body_limit)
        identity = await self.authenticator.identify(arrival, signed)
        if RAW_RECEIVE in scope:
            scope[RAW_RECEIVE] = arrival.again(scope[RAW_RECEIVE])
        if user := identity.auth_user:
            # Where Starlette's `request.user` and `request.auth` look, for the routes of `http.app`.
            scope.update(user=user, auth=AuthCredentials(user.permissions))
        return identity, arrival.again(receive)


Admission = HeaderCheck | AppUsers


@coded("invalid_auth")
def choose_admission(app: App, settings: Settings, address: str | None, no_auth: bool) -> Admission:
    """`address` is the one listened on, or None when the socket is another program's."""
    if (auth := app.langgraph.auth) is None:
        return _header_check(app, settings, address, no_auth)
    # With an Auth, a server that has no token or JWT may listen anywhere. Nothing turns the Auth off.
    has_ours = settings.token is not None or (settings.deployed or app.config).auth.jwt is not None
    ours = _header_check(app, settings, address, no_auth or not has_ours)
    if isinstance(ours, BearerToken):
        log.info("Callers need a credential that the app's Auth accepts, or else the app's token as a bearer")
    return AppUsers(Authenticator(auth), ours, int(parse_quantity(app.config.server.limits.body_size)))


def _header_check(app: App, settings: Settings, address: str | None, no_auth: bool) -> HeaderCheck:
    origins = allowed_origins(app.config.server.cors)
    if jwt := (settings.deployed.auth if settings.deployed else app.config.auth).jwt:
        if settings.token is not None:
            raise StartupError("auth.jwt contradicts THREADYARD_TOKEN or THREADYARD_TOKEN_FILE. Drop one of them.")
        if no_auth:
            raise StartupError("--no-auth contradicts auth.jwt. Drop one of them.")
        return SignedTokens(jwt)
    if settings.token is not None:
        if no_auth:
            raise StartupError("--no-auth contradicts THREADYARD_TOKEN or THREADYARD_TOKEN_FILE. Drop one of them.")
        token = BearerToken(settings.token)
        if isinstance(settings.token, Path) and not token.current():
            log.warning("%s is missing or empty. Every request is refused until it holds a token.", settings.token)
        return token
    if settings.deployed and settings.deployed.auth.mode != "none":
        raise StartupError("The AgentApp asks for a token, and none is given. Set THREADYARD_TOKEN_FILE.")
    loopback = address is not None and ip_address(address).is_loopback
    if not (loopback or no_auth or settings.deployed):
        raise StartupError(
            f"Listening on {address or 'any address'} with no authentication would let anyone who can reach it use "
            "your agents. Set THREADYARD_TOKEN, or pass --no-auth if something in front of the server checks callers."
        )
    if "*" in origins and app.langgraph.auth is None:
        log.warning("server.cors.origins has * and there is no authentication: any web page can use your agents.")
    return NoForeignPages(loopback, origins, is_behind_check=no_auth or settings.deployed is not None)


def is_probe(scope: Scope) -> bool:
    return scope["path"].removeprefix(scope.get("root_path", "")) in PROBES


def identity_of(request: Request) -> Identity | None:
    identity: Identity | None = request.scope.get(_IDENTITY)
    return identity


def user_of(request: Request) -> User | None:
    return identity.user if (identity := identity_of(request)) else None


def auth_user_of(request: Request) -> ReturnedUser | None:
    """None unless the app's `Auth` has let the caller in."""
    return identity.auth_user if (identity := identity_of(request)) else None


def is_checked_elsewhere(request: Request, app: App) -> bool:
    """Whether a gateway, a host or an `http.app`'s middleware may be what keeps users apart."""
    admit, http = request.scope[_ADMISSION], app.langgraph.http_app
    if isinstance(admit, AppUsers):
        return False
    return (isinstance(admit, NoForeignPages) and admit.is_behind_check) or bool(http and http.app.user_middleware)


class Guard:
    def __init__(self, app: ASGIApp, admit: Admission) -> None:
        self._app = app
        self._admit = admit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and not is_probe(scope):
            try:
                scope[_ADMISSION] = self._admit
                scope[_IDENTITY], receive = await _admitted(self._admit, scope, receive)
            except ApiError as refusal:
                app = refusal.response()
        await app(scope, receive, send)


async def readmit(request: Request, body: bytes) -> None:
    """Check the credentials again, for a request that outlasts them. Raises ApiError if they no longer hold."""

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    scope = {**request.scope, "headers": sent_headers(request).raw}
    request.scope[_IDENTITY], _ = await _admitted(scope[_ADMISSION], scope, receive)


async def _admitted(admit: Admission, scope: Scope, receive: Receive) -> tuple[Identity | None, Receive]:
    if isinstance(admit, AppUsers):
        return await admit.admit(scope, receive)
    return await admit(credentials_in(scope)), receive


def credentials_in(scope: Scope) -> Headers:
    """LangGraph's clients send a token as x-api-key. A bearer wins, since they also put a LangSmith key there."""
    headers = Headers(scope=scope)
    if is_langgraph(scope) and "authorization" not in headers and (key := headers.get("x-api-key")):
        return Headers(raw=[*headers.raw, (b"authorization", b"Bearer " + key.encode("latin-1"))])
    return headers


@dataclass(frozen=True, repr=False)
class BearerToken:
    source: str | Path
    """The token, or a file that is read for each request so that a rotation takes effect at once."""

    def current(self) -> bytes:
        """Empty when there is none to be had, and then nobody is admitted."""
        try:
            text = self.source if isinstance(self.source, str) else self.source.read_text("utf-8-sig")
            return text.strip().encode()
        except (OSError, UnicodeError):
            return b""

    async def __call__(self, headers: Headers) -> None:
        scheme, _, presented = headers.get("authorization", "").partition(" ")
        expected = self.current()
        # Digests are compared, so that timing tells nothing of the token's length either.
        matches = hmac.compare_digest(_digest(presented.strip().encode("latin-1")), _digest(expected))
        if not (expected and matches and scheme.lower() == "bearer"):
            message = "Send the app's token in the header `Authorization: Bearer <token>`."
            raise ApiError(401, "unauthorized", message, {"www-authenticate": "Bearer"})


def _digest(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()


@dataclass(frozen=True)
class NoForeignPages:
    """With no token, any web page that the user opens could otherwise have the agent run commands."""

    loopback: bool
    """Whether only this machine can connect. Another name in Host then means DNS rebinding."""
    origins: tuple[str, ...] = ()
    """Those that server.cors invites."""
    is_behind_check: bool = False
    """A gateway or a host is trusted to check callers."""

    async def __call__(self, headers: Headers) -> None:
        if self.loopback and not _names_loopback(headers.get("host", "").lower()):
            message = "With no token, this server answers only to localhost. Set THREADYARD_TOKEN to use another name."
            raise ApiError(403, "host_not_allowed", message)
        if is_foreign(headers, self.origins):
            message = "With no token, this server refuses requests from other sites' pages. Set THREADYARD_TOKEN."
            raise ApiError(403, "origin_not_allowed", message)


def _names_loopback(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        return name == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False
