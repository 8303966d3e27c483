"""Let a function send any request of this process's HTTP libraries to another address.

This is below the providers' clients, so it holds however and whenever a model was made, and the client still reads
the answer itself. Nothing is undone: other libraries patch the same methods, and may undo theirs in any order.
"""

import http.client
import socket
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from threadyard.testing.replay.calls import Request

Divert = Callable[[Request], str | None]
"""Gives the URL that a request goes to in place of its own, or None."""


def install(divert: Divert) -> None:
    # The providers' SDKs are split between httpx and its fork.
    patches = {"httpx": _httpx, "httpx2": _httpx, "aiohttp": _aiohttp, "urllib3": _urllib3}
    for name, patch in patches.items():
        if find_spec(name):
            patch(import_module(name), divert)
    _http_client(http.client, divert)


def _httpx(httpx: Any, divert: Divert) -> None:
    send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request
    # The client's own transport may have a proxy. This one keeps no connection, so it needs no closing.
    direct = {"verify": False, "limits": httpx.Limits(max_keepalive_connections=0)}

    def diverted(request: Any) -> Any:
        body = request.read() if isinstance(request.stream, httpx.ByteStream) else None
        if url := divert(Request(request.url.host, request.url.port, request.url.raw_path.decode(), body)):
            same = {"headers": request.headers, "stream": request.stream, "extensions": request.extensions}
            return httpx.Request(request.method, url, **same)
        return None

    @wraps(send)
    def handle(self: Any, request: Any) -> Any:
        other = diverted(request)
        return send(httpx.HTTPTransport(**direct), other) if other else send(self, request)

    @wraps(send_async)
    async def handle_async(self: Any, request: Any) -> Any:
        other = diverted(request)
        return await (send_async(httpx.AsyncHTTPTransport(**direct), other) if other else send_async(self, request))

    httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request = handle, handle_async


def _aiohttp(aiohttp: Any, divert: Divert) -> None:
    make = aiohttp.ClientRequest.__init__

    @wraps(make)
    def init(self: Any, method: str, url: Any, **options: Any) -> None:
        body = options.get("data")
        body = body.decode() if isinstance(body, aiohttp.JsonPayload) else body
        if other := divert(Request(url.host or "", url.port, url.raw_path_qs, body)):
            url, options = type(url)(other, encoded=True), {**options, "proxy": None, "server_hostname": None}
        make(self, method, url, **options)

    aiohttp.ClientRequest.__init__ = init


def _urllib3(urllib3: Any, divert: Divert) -> None:
    """For requests and boto3."""
    send = urllib3.HTTPConnectionPool.urlopen

    @wraps(send)
    def urlopen(self: Any, method: str, url: str, body: object = None, *others: Any, **options: Any) -> Any:
        if other := divert(_request(self.host, self.port, url, body)):
            self, url = urllib3.connection_from_url(other), urllib3.util.parse_url(other).request_uri
        return send(self, method, url, body, *others, **options)

    urllib3.HTTPConnectionPool.urlopen = urlopen


def _http_client(client: Any, divert: Divert) -> None:
    """For urllib."""
    send = client.HTTPConnection.request

    @wraps(send)
    def request(self: Any, method: str, url: str, body: object = None, *others: Any, **options: Any) -> None:
        if other := divert(_request(self.host, self.port, url, body)):
            parts = urlsplit(other)
            self.close()
            # A connection that has a socket neither connects nor starts TLS.
            self.sock = socket.create_connection((parts.hostname, parts.port or 80))
            url = parts._replace(scheme="", netloc="").geturl()
        send(self, method, url, body, *others, **options)

    client.HTTPConnection.request = request


def _request(host: str, port: int | None, url: str, body: object) -> Request:
    """A request to a proxy has the whole URL."""
    if url.startswith("/"):
        return Request(host, port, url, body)
    parts = urlsplit(url)
    return Request(parts.hostname or host, parts.port, parts._replace(scheme="", netloc="").geturl(), body)
