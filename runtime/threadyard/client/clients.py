"""`Client` and `AsyncClient`."""

from collections.abc import Iterator, Mapping
from typing import Any, Self, TypeVar

import httpx

from threadyard.client import sse
from threadyard.client.blocking import finish, iterate
from threadyard.client.commands import AsyncCommands, Commands
from threadyard.client.connection import AsyncConnection, BlockingConnection, thread_path
from threadyard.client.errors import ApiFailure
from threadyard.client.events import Event
from threadyard.client.files import AsyncFiles, Files
from threadyard.client.following import Follower, Opening
from threadyard.client.ports import AsyncPorts, Ports
from threadyard.client.runs import AsyncRuns, Runs, resuming
from threadyard.client.threads import AsyncThreads, Threads

# A request may have to wait for a sandbox, which by default has five minutes to start.
_TIMEOUT = httpx.Timeout(330, connect=10)
# Each stream holds a connection, so under httpx's bound of 100 the next call would wait for a run to end.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)

Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)


class AsyncClient:
    """A client of one app, for `async with`. It has the arguments and the groups of methods that `Client` has."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
        title: str = "",
        *,
        retry_for: float = 60,
    ) -> None:
        self.http = _http(httpx.AsyncClient, url, token, headers)
        self.title = title or _title(self.http.base_url)
        self.retry_for = retry_for
        self._connection = AsyncConnection(self.http, self.title, retry_for)
        self.threads = AsyncThreads(self._connection)
        self.runs = AsyncRuns(self._connection)
        self.files = AsyncFiles(self._connection)
        self.commands = AsyncCommands(self._connection)
        self.ports = AsyncPorts(self._connection)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the client's connections. Leaving its block does this too."""
        await self.http.aclose()

    async def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Call any endpoint. `options` are those of httpx's `build_request`."""
        return await self._connection.request(method, path, **options)


class Client:
    """A blocking client of one app, for `with`. Threads of a program may share it."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
        title: str = "",
        *,
        retry_for: float = 60,
    ) -> None:
        """`title` is what messages call the app. A run or a command outlasts an outage of `retry_for` seconds."""
        self.http = _http(httpx.Client, url, token, headers)
        self.title = title or _title(self.http.base_url)
        self.retry_for = retry_for
        self._connection = BlockingConnection(self.http, self.title, retry_for)
        self.threads = Threads(AsyncThreads(self._connection))
        """Creates, finds and deletes threads, with the methods of `AsyncThreads`."""
        self.runs = Runs(AsyncRuns(self._connection))
        """Starts, follows and cancels runs, with the methods of `AsyncRuns`."""
        self.files = Files(AsyncFiles(self._connection))
        """Moves files to and from a workspace, with the methods of `AsyncFiles`."""
        self.commands = Commands(AsyncCommands(self._connection))
        """Runs commands in a sandbox, with the methods of `AsyncCommands`."""
        self.ports = Ports(AsyncPorts(self._connection))
        """Reaches servers in a sandbox, with the methods of `AsyncPorts`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the client's connections. Leaving its block does this too."""
        self.http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Call any endpoint. `options` are those of httpx's `build_request`."""
        return finish(self._connection.request(method, path, **options))

    # The rest is for the command line and the test harness, which report at once a server that cannot be reached.

    def route_key(self, name: str | None) -> str:
        """From a key or a path, or from nothing if the app has one route."""
        if name and "#" in name:
            return name
        keys: list[str] = self.request("GET", "/routes").json()["routes"]
        found = [key for key in keys if name is None or key.rpartition("#")[0] == f"/{name.lstrip('/')}"]
        if not keys:
            raise ApiFailure("The app has no routes, and serves only sandboxes.")
        if len(found) != 1:
            cause = f"The app has no route {name}" if name else "The app has several routes"
            raise ApiFailure(f"{cause}. Name one of: {', '.join(keys)}.")
        return found[0]

    def run(self, thread_id: str, route: str, given: object) -> Iterator[Event]:
        """As `runs.stream`, with no Idempotency-Key."""
        opening = Opening("POST", f"{thread_path(thread_id)}/runs/stream", {"route": route, "input": given})
        return iterate(Follower(self._connection, thread_id, opening).events())

    def resume(self, thread_id: str, route: str, answers: Mapping[str, object]) -> Iterator[Event]:
        return iterate(Follower(self._connection, thread_id, resuming(thread_id, route, answers)).events())

    def attach(self, thread_id: str) -> Iterator[Event]:
        """As `runs.attach`, for one connection."""
        return self.events("GET", f"{thread_path(thread_id)}/runs/stream")

    def events(self, method: str, path: str, body: object = None) -> Iterator[Event]:
        return iterate(sse.events(self._connection, method, path, json=body))

    def download(self, path: str, **options: Any) -> Iterator[bytes]:
        return iterate(self._connection.download(path, **options))

    def error_of(self, thread_id: str, output: object) -> str | None:
        """Why a run did not finish. A route may itself return such keys, so the thread has the last word."""
        if not (isinstance(output, dict) and [*output] in (["error"], ["cancelled"])):
            return None
        thread = self.threads.get(thread_id)
        return (
            "The run was cancelled." if "cancelled" in output and thread.status == "interrupted" else thread.last_error
        )


def _http(kind: type[Http], url: str, token: str | None, headers: Mapping[str, str] | None) -> Http:
    credentials = {"authorization": f"Bearer {token}"} if token else {}
    own = {name.lower(): value for name, value in (headers or {}).items()}
    try:
        local = httpx.URL(url).host in ("127.0.0.1", "localhost", "::1")
        return kind(base_url=url, headers=credentials | own, timeout=_TIMEOUT, limits=_LIMITS, trust_env=not local)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise ApiFailure(f"The URL, token or a header is malformed: {type(error).__name__}.") from None


def _title(url: httpx.URL) -> str:
    return str(url.copy_with(userinfo=b"")).rstrip("/")
