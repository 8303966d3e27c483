"""Raw JSON requests to the API server. The client's generated models cost four times the CPU."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress

import aiohttp
from kubernetes_asyncio.client import ApiClient

from threadyard_operator.control.objects import Manifest

JSON = "application/json"
MERGE = "application/merge-patch+json"
# With a parameter, the client sends our bytes rather than encoding the body itself.
APPLY = "application/apply-patch+yaml; charset=utf-8"
PAGE = 500
_TIMEOUT, _CONNECT_TIMEOUT = 20, 10
# Seconds. A watch that is silent for this much longer than it should last has a dead connection.
_LATE = 5
_PAGE_RETRY, _PAGE_RETRIES = 1, 10


class ApiError(Exception):
    """A request failed. With status 0 there was no answer, and a write may have landed all the same."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_ambiguous(self) -> bool:
        return self.status == 0 or self.status >= 500

    @property
    def is_stale(self) -> bool:
        """Whether the cache was behind: the object has changed, appeared or gone."""
        return self.status in (404, 409)


def _as_yaml(body: Manifest | None) -> bytes:
    """JSON that a YAML parser reads alike. It takes no surrogate pair escaped, and not every other character raw."""
    text = json.dumps(body, ensure_ascii=False)
    return re.sub("[\x7f-\uffff]", lambda match: f"\\u{ord(match[0]):04x}", text).encode()


class Api:
    def __init__(self, client: ApiClient) -> None:
        self.client = client

    async def request(
        self, method: str, path: str, body: Manifest | None = None, content_type: str = JSON, **query: str
    ) -> Manifest:
        try:
            async with await self._send(method, path, body, content_type, query, _TIMEOUT) as response:
                return await _answer(response)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _unanswered(error) from error

    async def pages(self, path: str, selector: str | None) -> AsyncIterator[Manifest]:
        query = {"limit": str(PAGE)} | _selecting(selector)
        yield (page := await self.request("GET", path, None, **query))
        while token := page["metadata"].get("continue"):
            yield (page := await self._next_page(path, query | {"continue": token}))

    async def _next_page(self, path: str, query: dict[str, str]) -> Manifest:
        """Ask a busy server again. A list of a hundred pages that started over at each refusal might never end."""
        for _ in range(_PAGE_RETRIES):
            try:
                return await self.request("GET", path, None, **query)
            except ApiError as error:
                if error.status != 429 and not error.is_ambiguous:
                    raise
            await asyncio.sleep(_PAGE_RETRY)
        return await self.request("GET", path, None, **query)

    async def watch(self, path: str, selector: str | None, since: int, seconds: int) -> AsyncGenerator[Manifest]:
        """The events and bookmarks after a version, for so many seconds. Status 410 says that it is too old."""
        query = {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": str(since)}
        query |= {"timeoutSeconds": str(seconds)} | _selecting(selector)
        timeout = aiohttp.ClientTimeout(connect=_CONNECT_TIMEOUT, sock_read=seconds + _LATE)
        try:
            async with await self._send("GET", path, None, JSON, query, timeout) as response:
                if not response.ok:
                    await _answer(response)
                async for line in _lines(response.content):
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise ApiError(event["object"]["code"], event["object"].get("message", ""))
                    yield event
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _unanswered(error) from error

    async def _send(
        self,
        method: str,
        path: str,
        body: Manifest | None,
        content_type: str,
        query: dict[str, str],
        patience: float | aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        response: aiohttp.ClientResponse = await self.client.call_api(
            path,
            method,
            query_params=list(query.items()),
            header_params={"Content-Type": content_type, "Accept": JSON},
            body=_as_yaml(body) if content_type == APPLY else body,
            auth_settings=["BearerToken"],
            _preload_content=False,
            _request_timeout=patience,
        )
        return response


async def _answer(response: aiohttp.ClientResponse) -> Manifest:
    answer: Manifest = await response.json() if response.content_type == JSON else {"message": await response.text()}
    if response.status >= 300:
        raise ApiError(response.status, answer.get("message", ""))
    return answer


async def _lines(content: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """Whole lines of any length. aiohttp's own have a limit that a large object could pass."""
    rest = b""
    # A proxy may cut every watch before its time, which ends it like any other and is no outage.
    with suppress(aiohttp.ClientPayloadError):
        async for chunk in content.iter_any():
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                yield line


def _selecting(selector: str | None) -> dict[str, str]:
    return {"labelSelector": selector} if selector else {}


def _unanswered(error: Exception) -> ApiError:
    return ApiError(0, f"the API server did not answer: {error!r}")
