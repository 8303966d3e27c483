"""What a run executes. Every kind of route becomes a LangGraph graph, so runs need not tell them apart."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from langgraph.pregel import Pregel

from threadyard.agents.context import RunContext
from threadyard.loading.route import Route
from threadyard.specs.base import JsonObject


@dataclass(frozen=True)
class Program:
    route: Route
    graph: Pregel[Any, Any, Any, Any]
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
