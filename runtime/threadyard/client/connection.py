"""Send requests through httpx. The two kinds of connection are all that differs between the two clients."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, TypeVar
from urllib.parse import quote

import anyio
import httpx

from threadyard.client.blocking import iterate
from threadyard.client.errors import ApiFailure, refusal
from threadyard.client.results import R, json_of, parse

T = TypeVar("T")

_IN_A_SANDBOX = re.compile(r"/threads/.+/ports/|/previews/", re.DOTALL)


def segment(text: str) -> str:
    # A client would take . and .. for steps in the path.
    return quote(text, safe="").replace(".", "%2E")


def thread_path(thread_id: str) -> str:
    """The path of a thread in the API, with its id escaped, for `Client.request`."""
    return f"/threads/{segment(thread_id)}"


def given(**values: object) -> dict[str, Any]:
    """A query or a body, without what is None."""
    return {name: value for name, value in values.items() if value is not None}


class Connection(ABC):
    http: httpx.Client | httpx.AsyncClient

    def __init__(self, title: str, retry_for: float) -> None:
        self.title = title
        self.retry_for = retry_for

    def timeout_for(self, work: float | None) -> httpx.Timeout:
        """The timeouts of a request that is answered after so many seconds of work, or after any number."""
        usual = self.http.timeout
        read = None if work is None or usual.read is None else usual.read + work
        return httpx.Timeout(connect=usual.connect, read=read, write=usual.write, pool=usual.pool)

    @asynccontextmanager
    async def open(
        self, method: str, path: str, *, check: bool = True, **options: Any
    ) -> AsyncIterator[httpx.Response]:
        """Send a request, and give its answer with the body unread. With `check`, any but a success is an error."""
        try:
            request = self.http.build_request(method, path, **options)
            # A sandbox could send the request on to any endpoint, with the caller's token.
            follow = self.http.follow_redirects and not _IN_A_SANDBOX.search(request.url.path)
            response = await self._send(request, follow_redirects=follow)
        except httpx.HTTPError as error:
            advice = "Check the URL, and that the app is running."
            raise ApiFailure(f"{self.title} cannot be reached ({type(error).__name__}). {advice}") from None
        try:
            if check and not response.is_success:
                await self._read(response)
                raise refusal(response)
            yield response
        except httpx.HTTPError as error:
            raise ApiFailure(f"The answer from {self.title} broke off ({type(error).__name__}).") from None
        finally:
            await self._close(response)

    async def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        async with self.open(method, path, **options) as response:
            await self._read(response)
            return response

    async def fetch(self, model: type[R], method: str, path: str, **options: Any) -> R:
        return parse(model, json_of(await self.request(method, path, **options)))

    async def pages(self, model: type[R], path: str, key: str, query: Mapping[str, Any]) -> AsyncGenerator[R, None]:
        """Every item of a list, with each page asked for when it is reached."""
        cursor = None
        while True:
            page = json_of(await self.request("GET", path, params=given(**query, cursor=cursor)))
            for item in page[key]:
                yield parse(model, item)
            if (cursor := page["next_cursor"]) is None:
                return

    async def download(self, path: str, **options: Any) -> AsyncGenerator[bytes, None]:
        async with self.open("GET", path, **options) as response, aclosing(self.chunks(response)) as chunks:
            async for chunk in chunks:
                yield chunk

    @abstractmethod
    def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]: ...

    @abstractmethod
    def body(self, chunks: AsyncGenerator[bytes, None]) -> object:
        """A request's content, in the form that this kind of httpx client streams."""

    @abstractmethod
    async def offload(self, work: Callable[[], T]) -> T:
        """Do something that blocks, such as reading a disk."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def _send(self, request: httpx.Request, *, follow_redirects: bool) -> httpx.Response: ...

    @abstractmethod
    async def _read(self, response: httpx.Response) -> None: ...

    @abstractmethod
    async def _close(self, response: httpx.Response) -> None: ...


class AsyncConnection(Connection):
    http: httpx.AsyncClient

    def __init__(self, http: httpx.AsyncClient, title: str, retry_for: float) -> None:
        super().__init__(title, retry_for)
        self.http = http

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        async for chunk in response.aiter_bytes():
            yield chunk

    def body(self, chunks: AsyncGenerator[bytes, None]) -> object:
        return chunks

    async def offload(self, work: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(work)

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    async def _send(self, request: httpx.Request, *, follow_redirects: bool) -> httpx.Response:
        return await self.http.send(request, stream=True, follow_redirects=follow_redirects)

    async def _read(self, response: httpx.Response) -> None:
        await response.aread()

    async def _close(self, response: httpx.Response) -> None:
        await response.aclose()


class BlockingConnection(Connection):
    """Its coroutines block, and never suspend. blocking.py runs them."""

    http: httpx.Client

    def __init__(self, http: httpx.Client, title: str, retry_for: float) -> None:
        super().__init__(title, retry_for)
        self.http = http

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        for chunk in response.iter_bytes():
            yield chunk

    def body(self, chunks: AsyncGenerator[bytes, None]) -> object:
        return iterate(chunks)

    async def offload(self, work: Callable[[], T]) -> T:
        return work()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def _send(self, request: httpx.Request, *, follow_redirects: bool) -> httpx.Response:
        return self.http.send(request, stream=True, follow_redirects=follow_redirects)

    async def _read(self, response: httpx.Response) -> None:
        response.read()

    async def _close(self, response: httpx.Response) -> None:
        response.close()
