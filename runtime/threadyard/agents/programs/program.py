"""What a run executes. Every kind of route becomes a LangGraph graph, so runs need not tell them apart."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph_sdk.auth.types import BaseUser
from langgraph_sdk.runtime import AccessContext

from threadyard.agents.context import RunContext
from threadyard.loading.route import App, Route
from threadyard.specs.base import JsonObject


@dataclass(frozen=True)
class GraphRequest:
    """What a graph's factory can be told."""

    access: AccessContext
    config: RunnableConfig
    context: JsonObject
    """As the client gave it."""
    store: BaseStore
    user: BaseUser | None


@dataclass(frozen=True)
class Program:
    route: Route
    compiled: Pregel[Any, Any, Any, Any] | None
    """None for a factory, until it has been called."""
    prepare: Callable[[JsonObject], object]
    """A client's input as the graph takes it. Raises pydantic's ValidationError."""
    present: Callable[[Any], object]
    """The graph's values as a client sees them."""
    checkpointed: bool = True
    """Without checkpoints a run cannot pause, and is not run again after a crash."""
    around: Callable[[RunContext], AbstractContextManager[object]] = nullcontext
    """Entered for as long as a run lasts."""
    context: Callable[[RunContext], object] = lambda run: run
    """What the graph's nodes find in `runtime.context`."""
    full_access: bool = False
    """Clients of the LangGraph API see and set all of the graph's state, config and context."""
    may_use_workspace: bool = False
    """Whether a run wakes its thread's sleeping sandbox as it starts."""
    factory: Callable[[GraphRequest], AbstractAsyncContextManager["Program"]] | None = None
    """Makes the program anew for each run and each read."""

    @property
    def graph(self) -> Pregel[Any, Any, Any, Any]:
        assert self.compiled is not None, "A factory's program must be opened first."
        return self.compiled


def with_access(app: App, program: Program) -> Program:
    """Give full access to a langgraph.json's graphs, which are written for it, and to others if the app says so."""
    is_open = program.route.from_langgraph_json or app.config.server.langgraph.full_access
    return replace(program, full_access=is_open and program.checkpointed)
