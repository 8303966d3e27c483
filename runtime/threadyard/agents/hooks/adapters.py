"""Stand in for one of an app's middleware, so that its hooks run as an app's other code does.

A hook has the run's `current_context()`, a sync one has a thread, and its own model calls stay out of the stream.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, hook_config
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime
from langgraph.types import Command

from threadyard.agents.context import RunContext
from threadyard.agents.hooks.configs import configured, current, unstreamed
from threadyard.agents.hooks.review import reviewed
from threadyard.agents.hooks.updates import answered_in, settled
from threadyard.agents.middleware import Middleware
from threadyard.agents.refusals import InputRefused, replies_of
from threadyard.agents.setup import Setup
from threadyard.agents.tools.context import context_for
from threadyard.agents.tools.functions import call, is_async
from threadyard.context import Bridge, using
from threadyard.storage.database import DatabaseUnavailable
from threadyard.storage.fence import LeaseLost

_NODES = ("before_agent", "before_model", "after_model", "after_agent")
_WRAPS = ("wrap_model_call", "wrap_tool_call")

Handler = Callable[[Any], Awaitable[Any]]


def adapter_of(given: Middleware, setup: Setup) -> Middleware:
    """LangChain reads a middleware's hooks from its class, so each adapter has a class with only the hooks it needs.

    It has no tools, since those are the route's by now.
    """
    members: dict[str, object] = {"name": given.name, "state_schema": given.state_schema}
    members["trace_policy"] = given.trace_policy
    for hook in (*_NODES, *_WRAPS):
        if defined := [name for name in (f"a{hook}", hook) if _overrides(given, name)]:
            runner = _Hook(given, defined[0], setup)
            members[f"a{hook}"] = _wrap(runner) if hook in _WRAPS else _node(runner, hook, _jumps(given, defined))
    adapter: Middleware = type(type(given).__name__, (AgentMiddleware,), members)()
    return adapter


def _overrides(given: Middleware, name: str) -> bool:
    return getattr(type(given), name) is not getattr(AgentMiddleware, name)


def _jumps(given: Middleware, names: list[str]) -> list[Any]:
    return [jump for name in names for jump in getattr(getattr(given, name), "__can_jump_to__", ())]


class _Hook:
    def __init__(self, given: Middleware, name: str, setup: Setup) -> None:
        self._given, self._name, self._setup = given, name, setup

    async def node(self, state: Any, runtime: Runtime[Any]) -> Any:
        async def run(hook: Callable[..., Any]) -> Any:
            return await call(hook, state, runtime)

        return await self._run(runtime.context, run)

    async def wrap(self, request: Any, handler: Handler) -> Any:
        outer = current()

        async def run(hook: Callable[..., Any]) -> Any:
            own = current()

            async def inner(request: Any) -> Any:
                # A hook that has set a config of its own may mean to keep the reply out of the stream.
                with configured(outer if current() is own else current()):
                    return await handler(request)

            if is_async(hook):
                return await call(hook, request, inner)
            bridge = Bridge()
            try:
                return await call(hook, request, lambda request: bridge.wait(partial(inner, request)))
            finally:
                bridge.cancel()

        return await self._run(request.runtime.context, run)

    async def _run(self, context: object, run: Callable[[Callable[..., Any]], Awaitable[Any]]) -> Any:
        async def with_config(middleware: object, config: RunnableConfig) -> Any:
            with configured(config):
                return await run(getattr(middleware, self._name))

        given, config = self._given, unstreamed(current())
        with self._in_context(context):
            if isinstance(given, HumanInTheLoopMiddleware):
                return await reviewed(given, config, with_config)
            return await with_config(given, config)

    def _in_context(self, run: object) -> AbstractContextManager[object]:
        # On another server, a node has no run's context.
        if not isinstance(run, RunContext):
            return nullcontext()
        return using(context_for(run, self._setup.route, self._setup.app, f"{self._given.name}.{self._name}"))


def _wrap(hook: _Hook) -> Callable[..., Any]:
    async def wrap(self: object, request: Any, handler: Handler) -> Any:
        return await hook.wrap(request, handler)

    return wrap


def _node(hook: _Hook, kind: str, jumps: list[Any]) -> Callable[..., Any]:
    after_model = kind == "after_model"
    if after_model:
        jumps = [*jumps, "end"]

    @hook_config(can_jump_to=jumps)
    async def node(self: object, state: Any, runtime: Runtime[Any]) -> Any:
        history = state["messages"]
        # The model's step has ended the run, so there is nothing to review.
        if after_model and state.get("jump_to") == "end":
            return {"jump_to": "end"}
        try:
            result = await hook.node(state, runtime)
        except (GraphBubbleUp, LeaseLost, DatabaseUnavailable):
            raise
        except Exception as error:
            # Kept, an input that a hook refuses would fail every later turn too.
            run = runtime.context
            if kind.startswith("before") and isinstance(run, RunContext) and not replies_of(run.run_id, history):
                raise InputRefused from error
            raise
        if not isinstance(update := result.update if isinstance(result, Command) else result, dict):
            return result
        update = settled(history, update, after_model=after_model)
        if isinstance(written := update.get("messages"), list):
            for event in answered_in(history, written):
                runtime.stream_writer(event)
        return replace(result, update=update) if isinstance(result, Command) else update

    return node
