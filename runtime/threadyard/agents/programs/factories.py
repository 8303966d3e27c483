"""Call a function that makes a graph: sync or async, plain or a context manager, with what it asks for."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    suppress,
)
from contextvars import copy_context
from functools import partial
from typing import Any, get_args, get_type_hints

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph_sdk.runtime import _ExecutionRuntime, _ReadRuntime

from threadyard.agents.programs.contexts import context_object
from threadyard.agents.programs.program import GraphRequest
from threadyard.errors import StartupError

Argument = Callable[[GraphRequest], object]


class GraphFactoryError(Exception):
    """A factory raised, or gave something that is no graph."""


class Factory:
    def __init__(self, function: Callable[..., object], source: str) -> None:
        self._function = function
        self._source = source
        self._arguments = dict(_arguments(function, source))

    @asynccontextmanager
    async def graph(self, request: GraphRequest) -> AsyncIterator[Pregel[Any, Any, Any, Any]]:
        async with AsyncExitStack() as stack:
            try:
                made = await self._make(request, stack)
                made = made.compile() if isinstance(made, StateGraph) else made
            except (Exception, SystemExit) as error:
                cause = f"{type(error).__name__}: {error}"
                raise GraphFactoryError(f"{self._source}: the factory raised {cause}") from error
            if not isinstance(made, Pregel):
                raise GraphFactoryError(
                    f"{self._source}: the factory gave a {type(made).__name__}. Return a LangGraph graph, "
                    "or yield one under @contextmanager or @asynccontextmanager."
                )
            yield made

    async def _make(self, request: GraphRequest, stack: AsyncExitStack) -> object:
        given = {parameter: argument(request) for parameter, argument in self._arguments.items()}
        return await make(
            self._function,
            stack,
            *(value for each, value in given.items() if each.kind is each.POSITIONAL_ONLY),
            **{each.name: value for each, value in given.items() if each.kind is not each.POSITIONAL_ONLY},
        )


async def make(function: Callable[..., object], stack: AsyncExitStack, /, *args: object, **kwargs: object) -> object:
    """What a factory makes. If it gives a context manager, that is entered, and left with the stack."""
    call, inner = partial(function, *args, **kwargs), inspect.unwrap(function)
    is_async = inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner)
    made = call() if is_async else await _hold(stack, _in_thread(call))
    if inspect.isawaitable(made):
        made = await made
    if isinstance(made, AbstractContextManager):
        made = _in_thread(partial(lambda manager: manager, made))
    return await _hold(stack, made) if isinstance(made, AbstractAsyncContextManager) else made


async def _hold(stack: AsyncExitStack, manager: AbstractAsyncContextManager[object]) -> object:
    """Enter a context manager, which is left as if all went well.

    So it cannot swallow a run's failure, and its clean-up runs even where no `finally` guards it.
    """
    made = await manager.__aenter__()
    stack.push_async_callback(manager.__aexit__, None, None, None)
    return made


@asynccontextmanager
async def _in_thread(call: Callable[[], object]) -> AsyncIterator[object]:
    """Call off the event loop. A context manager is entered and left in one thread, which its resources may need."""
    thread, context, entered = ThreadPoolExecutor(1), copy_context(), ExitStack()

    def enter() -> object:
        made = call()
        return entered.enter_context(made) if isinstance(made, AbstractContextManager) else made

    try:
        made = await asyncio.wrap_future(thread.submit(context.run, enter))
        with ExitStack() as variables:
            # What it sets around its yield, such as a tracing context, is meant for the run.
            for variable, value in context.items():
                if variable.get(None) is not value:
                    variables.callback(variable.reset, variable.set(value))
            yield made
    finally:
        # Queued behind `enter`, so it follows even when the wait for that was cancelled.
        leaving = thread.submit(context.run, entered.close)
        thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(leaving))


def _arguments(function: Callable[..., object], source: str) -> Iterator[tuple[inspect.Parameter, Argument]]:
    """The runtime for a parameter that is hinted or named so, and the config for the other."""
    try:
        listed = inspect.signature(function).parameters.values()
    except ValueError:
        raise StartupError(f"{source}: the factory's signature cannot be read. Name a Python function.") from None
    hints = {each: _hint(function, each) for each in listed if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    others = []
    for each, hint in hints.items():
        if "ServerRuntime" in str(hint) or (each.name == "runtime" and hint is each.empty):
            yield each, partial(_runtime, next(iter(get_args(hint)), None))
        elif each.default is each.empty or len(hints) == 1 or each.name == "config" or "RunnableConfig" in str(hint):
            others.append(each)
    if len(others) > 1:
        raise StartupError(
            f"{source}: the factory takes {' and '.join(each.name for each in others)}. It can be given only "
            "`config: RunnableConfig` and `runtime: ServerRuntime`. Hint them so, and give the others defaults."
        )
    yield from ((each, lambda request: request.config) for each in others)


def _hint(function: Callable[..., object], parameter: inspect.Parameter) -> object:
    """A parameter's hint, without `| None`. It stays text if it names what is imported only for type checkers."""

    def alone() -> None: ...

    hint = alone.__annotations__["it"] = parameter.annotation
    with suppress(NameError, AttributeError, TypeError, SyntaxError):
        hint = get_type_hints(alone, getattr(inspect.unwrap(function), "__globals__", {}))["it"]
    choices = get_args(hint)
    return next((each for each in choices if "ServerRuntime" in str(each)), hint) if type(None) in choices else hint


def _runtime(schema: object, request: GraphRequest) -> object:
    if request.access != "threads.create_run":
        return _ReadRuntime(access_context=request.access, user=request.user, store=request.store)
    context = context_object(schema, request.context)
    return _ExecutionRuntime(access_context=request.access, user=request.user, store=request.store, context=context)
