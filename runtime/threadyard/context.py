"""What an app's own code is given: who is asking, and the thread's files, sandbox and tools."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from typing import Any, Generic, Protocol, TypeVar

from threadyard.sandbox.protocol import CommandResult

T = TypeVar("T")
F = TypeVar("F")


class Files(Protocol):
    """The thread's files, as `ctx.fs`.

    Paths are relative to the workspace. One that leads outside it needs permission. A read is limited to `max_bytes`.
    Omitted: 256 KiB, or 64 MiB in tool-outputs/.
    """

    async def read_text(self, path: str, *, max_bytes: int | None = None) -> str:
        """Read a whole file as text."""

    async def read_bytes(self, path: str, *, max_bytes: int | None = None) -> bytes:
        """Read a whole file as bytes."""

    async def write(self, path: str, content: str | bytes) -> int:
        """Replace a file, making its folders, and return its size in bytes."""

    async def list(self, path: str = ".") -> list[str]:
        """The names in a folder."""


class Commands(Protocol):
    """The thread's sandbox, as `ctx.sandbox`."""

    async def run(self, command: str, *, timeout: float | None = None) -> CommandResult:
        """Run a shell command in the thread's sandbox, if the permissions allow it.

        `timeout` is in seconds, up to the app's `maxCommandTimeout`. Omitted: its `commandTimeout`.
        """


class Toolbox(Generic[T]):
    """A route's tools, as attributes."""

    def __init__(self, find: Callable[[str], Callable[..., T]]) -> None:
        self.__find = find

    def __getattr__(self, name: str) -> Callable[..., T]:
        if name.startswith("_"):
            raise AttributeError(name)
        return self.__find(name)


class Bridge:
    """Lets a worker thread wait for the event loop, until the work that it belongs to is cancelled."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.current_thread()
        self._lock = threading.Lock()
        self._waiting: set[Future[Any]] = set()

    def wait(self, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if threading.current_thread() is self._loop_thread:
            raise RuntimeError("A SyncContext was used in async code, where it would hang. Use the Context there.")
        with self._lock:
            if self.cancelled.is_set():
                raise asyncio.CancelledError
            future = asyncio.run_coroutine_threadsafe(start(), self._loop)
            self._waiting.add(future)
        try:
            return future.result()
        finally:
            with self._lock:
                self._waiting.discard(future)

    def cancel(self) -> None:
        with self._lock:
            self.cancelled.set()
            for future in self._waiting:
                future.cancel()


class SyncFiles:
    def __init__(self, files: Files, bridge: Bridge) -> None:
        self._files, self._wait = files, bridge.wait

    def read_text(self, path: str, *, max_bytes: int | None = None) -> str:
        return self._wait(lambda: self._files.read_text(path, max_bytes=max_bytes))

    def read_bytes(self, path: str, *, max_bytes: int | None = None) -> bytes:
        return self._wait(lambda: self._files.read_bytes(path, max_bytes=max_bytes))

    def write(self, path: str, content: str | bytes) -> int:
        return self._wait(lambda: self._files.write(path, content))

    def list(self, path: str = ".") -> list[str]:
        return self._wait(lambda: self._files.list(path))


class SyncCommands:
    def __init__(self, commands: Commands, bridge: Bridge) -> None:
        self._commands, self._wait = commands, bridge.wait

    def run(self, command: str, *, timeout: float | None = None) -> CommandResult:
        return self._wait(lambda: self._commands.run(command, timeout=timeout))


@dataclass(frozen=True, eq=False)
class _Facts:
    thread_id: str
    """The id of the thread that is running."""
    run_id: str
    """The id of this run."""
    route: str
    """The route's path, such as /support/[tenant]."""
    params: Mapping[str, Any]
    """The values of the route's dynamic segments."""
    tenant: str
    """The caller's tenant."""
    request: Mapping[str, Any] = field(repr=False)
    """What src/middleware.py said of the request. Read-only."""
    _bridge: Bridge = field(repr=False)

    @property
    def cancelled(self) -> threading.Event:
        """An event that is set when nobody waits for the result any more.

        A thread cannot be stopped, so sync code should look.
        """
        return self._bridge.cancelled


@dataclass(frozen=True, eq=False)
class SyncContext(_Facts):
    """What a plain tool or workflow is told of its run. It is a `Context` whose methods block."""

    fs: SyncFiles
    """Reads and writes the thread's files, with the methods of `Files`."""
    sandbox: SyncCommands
    """Runs commands in the thread's sandbox, with the method of `Commands`."""
    tools: Toolbox[Any]
    """The route's tools as attributes, as in `ctx.tools.lookup_order(order_id=7)`."""


@dataclass(frozen=True, eq=False)
class Context(_Facts):
    """What an async tool or workflow is told of its run, with the thread's files, sandbox and tools."""

    fs: Files
    """Reads and writes the thread's files, with the methods of `Files`."""
    sandbox: Commands
    """Runs commands in the thread's sandbox, with the method of `Commands`."""
    tools: Toolbox[Coroutine[Any, Any, Any]]
    """The route's tools as attributes, as in `ctx.tools.lookup_order(order_id=7)`."""

    def blocking(self) -> SyncContext:
        """The same context, for code that runs in a thread."""
        bridge = self._bridge

        def find(name: str) -> Callable[..., Any]:
            tool = getattr(self.tools, name)
            return lambda **arguments: bridge.wait(lambda: tool(**arguments))

        return SyncContext(
            **{fact.name: getattr(self, fact.name) for fact in fields(_Facts)},
            fs=SyncFiles(self.fs, bridge),
            sandbox=SyncCommands(self.sandbox, bridge),
            tools=Toolbox(find),
        )


_CURRENT: ContextVar[Context] = ContextVar("threadyard.context")


def current_context() -> Context:
    """The context of the run that is calling, for a graph's nodes and LangChain tools."""
    try:
        return _CURRENT.get()
    except LookupError:
        raise RuntimeError("current_context() was called outside a run. Call it in a node or a tool.") from None


@contextmanager
def using(context: Context) -> Iterator[Context]:
    """Make a context the current one, and tell its threads if the work is cancelled."""
    token = _CURRENT.set(context)
    try:
        yield context
    except asyncio.CancelledError:
        context._bridge.cancel()
        raise
    finally:
        _CURRENT.reset(token)


def idempotent(tool: F) -> F:
    """Declare a tool safe to run again when a crash has left a call's outcome unknown."""
    # Past pydantic, which lets no new attribute be set on a LangChain tool.
    vars(tool)["_threadyard_idempotent"] = True
    return tool


def is_idempotent(tool: object) -> bool:
    return getattr(tool, "_threadyard_idempotent", False)
