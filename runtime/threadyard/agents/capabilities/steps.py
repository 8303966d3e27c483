"""The limit on a turn's model calls. They are counted in what is stored, so no pause or crash resets them."""

from collections.abc import Sequence
from typing import Annotated, Any, NotRequired, TypedDict, cast

from langchain.agents.middleware import AgentState, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langgraph.types import Command

from threadyard.agents.context import RunContext
from threadyard.agents.middleware import Middleware, ModelHandler
from threadyard.agents.models.errors import StepLimitReached
from threadyard.agents.setup import Setup
from threadyard.loading.agent import Agent
from threadyard.loading.route import Route
from threadyard.specs.agent import AgentSpec

_GRAPH_STEPS = 1000
_Response = ModelResponse[Any] | ExtendedModelResponse[Any]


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

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> _Response:
        # Between steps, every call has its result.
        self._check(steps_taken(request.state["messages"]))
        return await handler(request)

    def _check(self, taken: int) -> None:
        if taken >= self._limit:
            raise StepLimitReached(
                f"The turn reached its limit of {self._limit} model calls. Its work so far is kept. "
                "Send another message to go on, or raise the agent's maxSteps."
            )


class _Count(TypedDict):
    run_id: str
    taken: int


class _State(AgentState[Any]):
    _steps: NotRequired[Annotated[_Count, PrivateStateAttr]]


class CountedSteps(Steps):
    """Keeps the count in the state, for an agent that may go on after text, or whose hooks may trim the history."""

    state_schema = _State

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> _Response:
        run_id, taken = request.runtime.context.run_id, steps_taken(request.state["messages"])
        # A turn that was paused goes on in another run.
        if (count := cast(_State, request.state).get("_steps")) and (taken or count["run_id"] == run_id):
            taken = max(taken, count["taken"])
        self._check(taken)
        response = await handler(request)
        taken += sum(isinstance(each, AIMessage) for each in response.result) or 1
        return ExtendedModelResponse(response, Command(update={"_steps": _Count(run_id=run_id, taken=taken)}))


def capability(setup: Setup) -> Middleware | None:
    agent = setup.agent
    return (CountedSteps if agent.response_format or _middleware_count(agent) else Steps)(agent.max_steps)


def step_limit(route: Route) -> int:
    """The graph's step limit for an agent.

    An agent ends its turn itself, at its own limit. Each of its steps is two of the graph's, and up to two more
    for each of the app's middleware.
    """
    if not isinstance(agent := route.entry, AgentSpec):
        return _GRAPH_STEPS
    return _GRAPH_STEPS + 2 * (1 + _middleware_count(agent)) * agent.max_steps


def _middleware_count(agent: AgentSpec) -> int:
    return len(agent.middleware) if isinstance(agent, Agent) else 0
