"""Make preview links, and serve them. A link is its own credential, so it is served ahead of the guard and the API."""

import re
import time
from contextlib import suppress
from urllib.parse import quote, urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from threadyard.runs.services import Services
from threadyard.server.http.errors import ApiError, api_error
from threadyard.server.http.requests import RawPaths
from threadyard.server.ports import tokens
from threadyard.server.ports.proxy import METHODS, Access, PortProxy, check_enabled, check_permitted, link_expired
from threadyard.server.ports.target import Target
from threadyard.server.ports.tokens import Link
from threadyard.storage import keys, threads
from threadyard.storage.database import DatabaseUnavailable
from threadyard.storage.runs import Caller
from threadyard.storage.threads import Thread, ThreadReplaced

_PATH = "/previews/"
# A page's origin is foreign even to its own server. Whoever has the link may read its answers anyway.
_OPEN_TO_PAGES = ((b"access-control-allow-origin", b"*"), (b"access-control-expose-headers", b"*"))
_PREFLIGHT = {
    "access-control-allow-methods": ", ".join(METHODS),
    "access-control-allow-headers": "*, authorization",
    "access-control-max-age": "600",
}


class Links:
    def __init__(self, services: Services, proxy: PortProxy) -> None:
        self._services, self._proxy = services, proxy
        self._settings = services.app.config.server.sandbox_api
        self._key: bytes | None = None
        domain = (urlsplit(self._settings.preview_url or "").hostname or "").removeprefix("*")
        self._hosts = re.compile(rf"(.*){re.escape(domain)}\.?(:\d*)?") if domain else None

    async def url_for(self, link: Link, scope: Scope) -> str:
        token, root = tokens.sign(await self._signing_key(), link), quote(scope.get("root_path", ""))
        if wildcard := self._settings.preview_url:
            return f"{wildcard.replace('*', token).removesuffix('/')}{root}/"
        return f"{root}{_PATH}{token}/"

    def claims(self, scope: Scope) -> bool:
        """Whether a request is for a link. All on the links' hosts are, so that the API is never served there."""
        if scope["type"] == "lifespan":
            return False
        path: str = scope["path"].removeprefix(scope.get("root_path", ""))
        return self._token_in_host(scope) is not None or (self._settings.ports and path.startswith(_PATH))

    def ahead_of(self, api: ASGIApp) -> ASGIApp:
        serve = RawPaths(self._serve)

        async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
            await (serve if self.claims(scope) else api)(scope, receive, send)

        return dispatch

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_openly(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message["headers"], *_OPEN_TO_PAGES]}
            await send(message)

        headers, method = Headers(scope=scope), scope.get("method", "GET")
        try:
            if method not in METHODS:
                raise HTTPException(405)
            if method == "OPTIONS" and "access-control-request-method" in headers:
                # Whatever the token, so that a page can read why its link no longer works.
                await Response(status_code=204, headers=_PREFLIGHT)(scope, receive, send_openly)
            else:
                await self._proxy.serve(await self._access(scope), headers, scope, receive, send_openly)
        except (ApiError, HTTPException, ThreadReplaced, DatabaseUnavailable) as error:
            # A WebSocket's client may have left.
            with suppress(OSError):
                await api_error(error).response()(scope, receive, send_openly)

    async def _access(self, scope: Scope) -> Access:
        check_enabled(self._services)
        token, prefix, path = self._split(scope)
        if (link := tokens.verify(await self._signing_key(), token)) is None:
            raise ApiError(401, "unauthorized", "This is not a preview link of this app. Check that it is whole.")
        if time.time() >= link.expires_at:
            raise link_expired()
        check_permitted(self._services)
        thread = await self._services.database.transact(threads.by_incarnation, link.incarnation)
        target = Target(link.port, prefix, path, scope["query_string"].decode("latin-1"))
        return Access(thread, target, _counted_by(link, thread), link, link.expires_at)

    def _split(self, scope: Scope) -> tuple[str, str, str]:
        """The token, the prefix, and the path under it."""
        root = scope.get("root_path", "")
        path = scope["path"].removeprefix(root)
        if (token := self._token_in_host(scope)) is not None:
            return token, quote(root), path
        token, slash, rest = path.removeprefix(_PATH).partition("/")
        return token, f"{quote(root)}{_PATH}{token}", slash + rest

    def _token_in_host(self, scope: Scope) -> str | None:
        found = self._hosts and self._hosts.fullmatch(Headers(scope=scope).get("host", "").lower())
        return found[1] if found else None

    async def _signing_key(self) -> bytes:
        self._key = self._key or await self._services.database.transact(keys.signing_key, "previews")
        return self._key


def _counted_by(link: Link, thread: Thread) -> str | None:
    """A token has no room for its maker's whole key. Unless that is the creator's, their links have a count apart."""
    creator = Caller(thread.tenant or "", subject=thread.subject).key
    return creator if creator and link.maker and creator.startswith(link.maker) else link.maker
