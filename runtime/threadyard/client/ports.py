"""`client.ports`."""

import re
from typing import Any

import httpx

from threadyard.client.blocking import Blocking, blocking
from threadyard.client.connection import Connection, given, segment, thread_path
from threadyard.client.errors import refusal
from threadyard.client.results import Preview, json_of, parse


class AsyncPorts:
    """The methods of `client.ports`, which reach the servers that run in a thread's sandbox."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def request(
        self, /, thread_id: str, port: int, path: str = "/", *, method: str = "GET", **options: Any
    ) -> httpx.Response:
        """Send a request to a server in the sandbox, and give its answer, even an error or a redirect.

        `options` are those of httpx's `build_request`.
        """
        inner, mark, query = path.removeprefix("/").partition("?")
        # httpx would follow .. out of the port, and into the API with the caller's token.
        inner = re.sub(r"(?<![^/])\.\.?(?![^/#])", lambda dots: segment(dots[0]), inner)
        url = f"{thread_path(thread_id)}/ports/{port:d}/{inner}{mark}{query}"
        response = await self._connection.request(method, url, check=False, **options)
        # Whatever comes from the sandbox is confined by this header. An answer without it is the API's own.
        if not (response.is_success or response.headers.get("content-security-policy", "").startswith("sandbox")):
            raise refusal(response)
        return response

    async def preview(self, thread_id: str, port: int, *, expires_in: float | None = None) -> Preview:
        """Make a link that opens the port in a browser, with no token, for so many seconds."""
        body = given(port=port, expiresIn=expires_in)
        response = await self._connection.request("POST", f"{thread_path(thread_id)}/previews", json=body)
        link = parse(Preview, json_of(response))
        return link.model_copy(update={"url": str(response.url.copy_with(userinfo=b"").join(link.url))})


class Ports(Blocking):
    request = blocking(AsyncPorts.request)
    preview = blocking(AsyncPorts.preview)
