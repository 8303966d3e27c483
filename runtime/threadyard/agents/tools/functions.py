"""Call an app's functions, sync or async, so that none can stall or end the server."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from threadyard.context import Context, SyncContext, using

T = TypeVar("T")

_Inbox = SimpleQueue[Callable[[], None]]
_IDLE_THREADS = 8
_idle: list[_Inbox] = []


def is_async(function: Callable[..., object]) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function), type(function).__call__)))


def context_type(hint: object) -> type | None:
    """Context or SyncContext, if the hint asks for one."""
    if get_origin(hint) in (Union, UnionType, Annotated):
        return next(filter(None, map(context_type, get_args(hint))), None)
    return next((kind for kind in (Context, SyncContext) if hint is kind), None)


def context_mismatch(function: Callable[..., object], hint: object) -> str | None:
    """The cause and the remedy, if a function asks for the kind of context that it cannot use."""
    if context_type(hint) is Context and not is_async(function):
        return "a plain function cannot await a Context. Annotate it as SyncContext, or make the function async"
    if context_type(hint) is SyncContext and is_async(function):
        return "a SyncContext would block an async function. Annotate it as Context"
    return None


def is_for_context(parameter: inspect.Parameter) -> bool:
    """Whether a second parameter asks for the context.

    One with a default is the author's own, unless its name says otherwise.
    """
    return parameter.default is parameter.empty or parameter.name in ("ctx", "context")


def fitted(context: Context, function: Callable[..., object]) -> Context | SyncContext:
    return context if is_async(function) else context.blocking()


async def invoke(function: Callable[..., Any], context: Context, /, *args: object, **kwargs: object) -> Any:
    """Call a function with `context` as the current one."""
    with using(context):
        return await call(function, *args, **kwargs)


async def call(function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
    with no_exit():
        if is_async(function):
            result = function(*args, **kwargs)
        else:
            result = await in_thread(lambda: function(*args, **kwargs))
        return await result if inspect.isawaitable(result) else result


def in_thread(work: Callable[[], T]) -> Awaitable[T]:
    return asyncio.wrap_future(_start(work))


class ThreadPerCall(ThreadPoolExecutor):
    """An executor that gives each call a thread.

    It is the loop's default, in which LangGraph runs plain nodes. asyncio takes no other base class.
    """

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return _start(lambda: fn(*args, **kwargs))


def _start(work: Callable[[], T]) -> Future[T]:
    """Start a call in a thread of its own. A pool would make calls wait for each other, and shutdown for them all."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                with no_exit():
                    future.set_result(work())
            except BaseException as error:  # noqa: BLE001 - raised again in the waiting task
                future.set_exception(error)

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="threadyard-app", daemon=True).start()
    inbox.put(partial(contextvars.copy_context().run, run))
    return future


def _serve(inbox: _Inbox) -> None:
    """Run calls in this thread. A few threads stay for later calls, since starting one holds up the loop."""
    inbox.get()()
    while len(_idle) < _IDLE_THREADS:
        _idle.append(inbox)
        inbox.get()()


@contextmanager
def no_exit() -> Iterator[None]:
    """Turn SystemExit, KeyboardInterrupt and StopIteration into AbortedError.

    asyncio stops the loop for the first two of these, and cannot deliver the third.
    """
    try:
        yield
    except (SystemExit, KeyboardInterrupt, StopIteration) as error:
        raise AbortedError(repr(error)) from error


class AbortedError(Exception):
    """An app's code tried to end the process."""
