"""Send a request to a model's server, and read the answer as it arrives.

aiohttp takes a third of httpx's time for each read, and a token at a model's pace is a read of its own. A request that
needs a proxy is left to httpx, which the providers' SDKs use: it knows more kinds. Errors are httpx's either way.
"""

import asyncio
import socket
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.client_proto import ResponseHandler

if TYPE_CHECKING:
    import httpx2

# Servers built on uvicorn close an idle connection after 5 s.
_IDLE_SECONDS = 4
_MOST_HEADER_BYTES = 64 << 10
# A model may think for minutes. Meanwhile a NAT must not forget the connection, and a dead peer must be noticed.
_PROBES = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
# The library that sends a request sets the first, and the body that we pass on is no longer as the second describe it.
_SET_BY_SENDER = ("accept-encoding", "connection", "content-length")
_OF_ENCODED_BODY = (b"content-encoding", b"content-length", b"transfer-encoding")


@dataclass(frozen=True)
class Answer:
    status: int
    headers: list[tuple[bytes, bytes]]
    read: Callable[[], Awaitable[bytes]]
    """Waits for more of the body, and gives all that has come. It gives nothing at the end."""
    close: Callable[[], Awaitable[None]]

    async def parts(self) -> AsyncIterator[bytes]:
        while part := await self.read():
            yield part

    async def whole(self) -> bytes:
        return b"".join([part async for part in self.parts()])


class Connections:
    """Sends one model's requests, through `proxy` if there is one, or else as the environment says."""

    def __init__(self, proxy: str | None) -> None:
        self._proxy = proxy
        self._is_direct = lru_cache(16)(_is_direct)

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes,
        silence: float | None,
        follow: bool = False,
    ) -> Answer:
        """Send a request, which fails once the server has been silent for `silence` seconds."""
        headers = {name: value for name, value in headers.items() if name.lower() not in _SET_BY_SENDER}
        if not self._proxy and self._is_direct(url):
            answer = await _send_directly(method, url, headers, body, silence)
            if not (follow and 300 <= answer.status < 400):
                return answer
            # httpx knows which headers may follow a redirect.
            await answer.close()
        client = (await _Pool.of_loop()).httpx(self._proxy)
        request = client.build_request(method, url, headers=headers, content=body, timeout=silence)
        response = await client.send(request, stream=True, follow_redirects=follow)
        read = partial(anext, response.aiter_bytes(), b"")
        return Answer(response.status_code, _decoded(response.headers.raw), read, response.aclose)


def _is_direct(url: str) -> bool:
    """Whether the environment names no proxy for an address, and it has no password in it."""
    parts, proxies = urlsplit(url), getproxies()
    is_proxied = (parts.scheme in proxies or "all" in proxies) and not proxy_bypass(parts.netloc)
    return not is_proxied and "@" not in parts.netloc


async def _send_directly(
    method: str, url: str, headers: Mapping[str, str], body: bytes, silence: float | None
) -> Answer:
    pool = await _Pool.of_loop()
    with _as_httpx_errors():
        async with asyncio.timeout(silence):
            response = await pool.session.request(
                method,
                url,
                data=body,
                headers=headers,
                allow_redirects=False,
                ssl=pool.trust if url[:6].lower() == "https:" else True,
                timeout=aiohttp.ClientTimeout(sock_read=silence),
            )

    async def read() -> bytes:
        try:
            return await response.content.readany()
        except Exception:
            # aiohttp reports a break ahead of what it had received by then.
            if received := response.content._read_nowait(-1):
                return received
            with _as_httpx_errors():
                raise

    async def close() -> None:
        # It keeps the connection only if the body has ended.
        response.release()

    return Answer(response.status, _decoded(response.raw_headers), read, close)


def _decoded(raw: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in raw if name.lower() not in _OF_ENCODED_BODY]


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        import httpx2

        if isinstance(error, TimeoutError):
            raise httpx2.ReadTimeout("The server has been silent for too long.") from None
        if isinstance(error, aiohttp.ClientConnectorError):
            raise httpx2.ConnectError(str(error)) from None
        # Neither as the cause nor in full: aiohttp gives the status 400 to an answer that it cannot parse.
        raise httpx2.RemoteProtocolError(f"The answer broke off with {type(error).__name__}.") from None


class _Protocol(ResponseHandler):
    """Tells a body's reader that the rest cannot be parsed. aiohttp's own stops the timer, and leaves it waiting."""

    def set_exception(self, exc: BaseException, *cause: Any, **named: Any) -> None:
        super().set_exception(exc, *cause, **named)
        if isinstance(exc, aiohttp.http.HttpProcessingError) and self._payload and not self._payload.is_eof():
            self._payload.set_exception(exc)


class _Pool:
    """One event loop's connections. A model may be called on any loop, and nothing ever closes a model."""

    _by_loop: ClassVar[dict[asyncio.AbstractEventLoop, "_Pool"]] = {}

    def __init__(self) -> None:
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, socket_factory=_probing_socket)
        connector._factory = partial(_Protocol, loop=asyncio.get_running_loop())  # type: ignore[assignment]
        self.session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            max_line_size=_MOST_HEADER_BYTES,
            max_field_size=_MOST_HEADER_BYTES,
        )
        self._by_proxy: dict[str | None, httpx2.AsyncClient] = {}
        self._life = self._live()

    @classmethod
    async def of_loop(cls) -> "_Pool":
        if (pool := cls._by_loop.get(loop := asyncio.get_running_loop())) is None:
            pool = cls._by_loop[loop] = cls()
            await anext(pool._life)
        return pool

    @cached_property
    def trust(self) -> ssl.SSLContext:
        """The authorities that the SDKs trust: those in SSL_CERT_FILE or SSL_CERT_DIR, or else the system's."""
        import httpx2

        return httpx2.create_ssl_context()

    def httpx(self, proxy: str | None) -> "httpx2.AsyncClient":
        """The client for what aiohttp does not send. All models share it, so it keeps no cookies."""
        if proxy not in self._by_proxy:
            import httpx2

            limits = httpx2.Limits(max_keepalive_connections=100)
            jar = CookieJar(DefaultCookiePolicy(allowed_domains=()))
            self._by_proxy[proxy] = httpx2.AsyncClient(proxy=proxy, limits=limits, cookies=jar)
        return self._by_proxy[proxy]

    async def _live(self) -> AsyncGenerator[None, None]:
        """A loop closes its generators as it shuts down, which is the only notice that it gives."""
        try:
            yield
        finally:
            del self._by_loop[asyncio.get_running_loop()]
            await self.session.close()
            for client in self._by_proxy.values():
                await client.aclose()


def _probing_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _PROBES.items():
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return made
