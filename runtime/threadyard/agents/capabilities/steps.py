"""The limit on a turn's model calls. They are counted in the history, so a pause or a crash does not reset them."""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage

from threadyard.agents.context import RunContext
from threadyard.agents.middleware import Middleware, ModelHandler
from threadyard.agents.models.errors import StepLimitReached
from threadyard.agents.setup import Setup
from threadyard.loading.route import Route
from threadyard.specs.agent import AgentSpec

_GRAPH_STEPS = 1000


def steps_taken(history: Sequence[AnyMessage]) -> int:
    """The model calls of the turn under way. Each asked for tools, or it would have ended the turn."""
    steps = 0
    for message in reversed(history):
        if isinstance(message, AIMessage) and message.tool_calls:
            steps += 1
        elif not isinstance(message, ToolMessage):
            break
    return steps


class Steps(Middleware):
    def __init__(self, limit: int) -> None:
        self._limit = limit

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> ModelResponse[Any]:
        # Between steps, every call has its result.
        if steps_taken(request.state["messages"]) >= self._limit:
            raise StepLimitReached(
                f"The turn reached its limit of {self._limit} model calls. Its work so far is kept. "
                "Send another message to go on, or raise the agent's maxSteps."
            )
        return await handler(request)


def capability(setup: Setup) -> Middleware | None:
    return Steps(setup.agent.max_steps)


def step_limit(route: Route) -> int:
    """The graph's step limit for an agent.

    An agent ends its turn itself, at its own limit. Each of its steps is two of the graph's.
    """
    entry = route.entry
    return _GRAPH_STEPS + (2 * entry.max_steps if isinstance(entry, AgentSpec) else 0)
