"""Offer the model the tools and the context of an AG-UI client.

The client runs its own tools. A call to one is left without a result, and the run ends once the step's other calls are
done. The result comes as the input of a later run.
"""

from dataclasses import replace
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from threadyard.agents.context import RunContext
from threadyard.agents.middleware import Middleware, ModelHandler, ToolHandler, ToolReply, context_of
from threadyard.agents.prompts import with_notice
from threadyard.agents.setup import Setup
from threadyard.agents.tools.scope import server_of
from threadyard.storage.front_end import FrontEnd


class FrontEndTools(Middleware):
    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def _offers(self, name: str) -> bool:
        """A name of an MCP server's is that server's, even while it lists no such tool."""
        return server_of(self._setup, name) is None

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        front_end = context_of(request).caller.front_end
        name = request.tool_call["name"]
        if request.tool is None and front_end and name in front_end["tools"] and self._offers(name):
            return Command()
        return await handler(request)

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> ModelResponse[Any]:
        if not (front_end := request.runtime.context.caller.front_end):
            return await handler(request)
        # The agent's own tool wins, so that a page cannot stand in for one.
        own = {tool.name for tool in request.tools if isinstance(tool, BaseTool)}
        tools = {name: tool for name, tool in front_end["tools"].items() if name not in own and self._offers(name)}
        waiting = [call_id for call_id, name in unanswered_calls(request.state["messages"]).items() if name in tools]
        results = _results(front_end, waiting)
        request = request.override(tools=[*request.tools, *tools.values()], messages=_filled(request.messages, results))
        response = await handler(with_notice(request, "front_end", front_end["context"]))
        return replace(response, result=[*results.values(), *response.result]) if results else response


def unanswered_calls(history: list[AnyMessage]) -> dict[str, str]:
    """The tools' names, by call id, if the history ends in a step that still lacks results."""
    results = [*takewhile(lambda message: isinstance(message, ToolMessage), reversed(history))]
    reply = history[-len(results) - 1] if len(history) > len(results) else None
    answered = {each.tool_call_id for each in results if isinstance(each, ToolMessage)}
    calls = reply.tool_calls if isinstance(reply, AIMessage) else []
    return {call["id"] or "": call["name"] for call in calls if call["id"] not in answered}


def _results(front_end: FrontEnd, waiting: list[str]) -> dict[str, Any]:
    """The results that came with a resume. Ends the run if any is missing."""
    given = front_end["results"]
    if not given.keys() >= {*waiting}:
        # With no prompt, this stops the graph and parks nothing.
        raise GraphInterrupt
    return dict(zip(waiting, convert_to_messages([given[call_id] for call_id in waiting]), strict=True))


def _filled(messages: list[AnyMessage], results: dict[str, Any]) -> list[AnyMessage]:
    """Put results in place of the stand-ins that the last step's calls were given."""
    start = len(messages) - len([*takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages))])
    return [*messages[:start], *(results.get(getattr(each, "tool_call_id", ""), each) for each in messages[start:])]


def capability(setup: Setup) -> Middleware | None:
    return None if setup.as_subagent else FrontEndTools(setup)
