"""Make a step's workspace calls take effect in the model's order. Reads overlap, and other tools never wait.

A call starts once the results of the earlier calls that it conflicts with are stored. If they had only returned, a
crash could make the next owner run one of them again, after the calls that followed it.
"""

from collections.abc import Sequence
from typing import NoReturn

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage
from langgraph.errors import GraphBubbleUp, GraphDrained, GraphInterrupt
from langgraph.types import Command

from threadyard.agents.capabilities.approvals import Approvals
from threadyard.agents.middleware import Middleware, ToolHandler, ToolReply, failure
from threadyard.agents.setup import Setup
from threadyard.agents.tools.workspace_use import Use, Uses
from threadyard.storage.history.checkpointer import Checkpointer
from threadyard.storage.history.stored_results import Outcome

_NOT_RUN = "The call was not run: the result of an earlier call could not be stored. Check its work, and call again."


def waits_for(uses: Sequence[Use], position: int) -> list[int]:
    return [earlier for earlier in range(position) if uses[earlier].conflicts_with(uses[position])]


class CallOrder(Middleware):
    def __init__(self, setup: Setup, *, asks_ahead: bool = True) -> None:
        """Without `asks_ahead`, a call that follows a paused one is passed on, for an inner CallOrder to pause."""
        self._asks_ahead = asks_ahead
        self._approvals = Approvals(setup)
        self._use = Uses(setup).of

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        config, task = request.runtime.config, request.runtime.execution_info
        checkpointer = config.get("configurable", {}).get("__pregel_checkpointer")
        # Another server's checkpointer comes with no workspace.
        if not self._use(request.tool_call["name"]) or task is None or not isinstance(checkpointer, Checkpointer):
            return await handler(request)
        calls = next(each for each in reversed(request.state["messages"]) if isinstance(each, AIMessage)).tool_calls
        uses = [self._use(call["name"]) for call in calls]
        position = [call["id"] for call in calls].index(request.tool_call["id"])
        results, step = checkpointer.results, task.checkpoint_id
        try:
            earlier = await results.wait(step, waits_for(uses, position))
            if Outcome.LOST in earlier:
                return failure(request, _NOT_RUN)
            if Outcome.STOPPED in earlier:
                raise GraphDrained("an earlier call of the step was stopped")
            if Outcome.PAUSED in earlier and self._asks_ahead:
                await self._pause_too(request)
            reply = await handler(request)
        except GraphBubbleUp as stop:
            results.report(step, position, Outcome.PAUSED if isinstance(stop, GraphInterrupt) else Outcome.STOPPED)
            raise
        if _leaves_the_graph(reply):
            results.report(step, position, Outcome.STOPPED)
        return reply

    async def _pause_too(self, request: ToolCallRequest) -> NoReturn:
        """Wait for the resume. If the call needs a person too, ask now, so that one answer covers the step."""
        await self._approvals.ask_ahead(request)
        # With no prompt of its own, the task is only left without a result, and so runs again.
        raise GraphInterrupt


def _leaves_the_graph(reply: ToolReply | list[ToolReply]) -> bool:
    """Whether a reply jumps to the parent graph. LangGraph stores no result for such a call."""
    parts = reply if isinstance(reply, list) else [reply]
    return any(isinstance(part, Command) and part.graph == Command.PARENT for part in parts)


def capability(setup: Setup) -> Middleware | None:
    return CallOrder(setup) if setup.app.has_sandbox else None
