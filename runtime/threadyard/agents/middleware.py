"""The types and functions that the capabilities' middleware share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import ToolMessage, convert_to_messages
from langgraph.types import Command
from pydantic import JsonValue

from threadyard.agents.context import RunContext

Middleware = AgentMiddleware[AgentState[Any], RunContext]
ToolReply = ToolMessage | Command[Any]
ToolHandler = Callable[[ToolCallRequest], Awaitable[ToolReply]]
ModelHandler = Callable[[ModelRequest[RunContext]], Awaitable[ModelResponse[Any]]]

OWN_SETTINGS = "threadyard_"
"""Begins the names of the model settings in which capabilities pass things inward. No model gets them."""


@dataclass(frozen=True)
class Value:
    """A tool's artifact when its text is only a rendering. The client gets the value, and it is not stored."""

    value: JsonValue
    displaced: object = None
    """The artifact that the message had before, which is stored."""


def context_of(request: ToolCallRequest) -> RunContext:
    return cast(RunContext, request.runtime.context)


def failure(request: ToolCallRequest, text: str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


def result_of(reply: ToolReply | list[ToolReply]) -> ToolMessage | None:
    """The message in a reply. A tool that also changes the state wraps it in a Command."""
    if isinstance(reply, list):
        return next(filter(None, map(result_of, reversed(reply))), None)
    if isinstance(reply, ToolMessage):
        return reply
    if not isinstance(reply.update, dict) or not isinstance(reply.update.get("messages"), list):
        return None
    # A tool may write a message as a dict. It is replaced, so that a change to the result reaches the state.
    messages = reply.update["messages"] = convert_to_messages(reply.update["messages"])
    return next((message for message in reversed(messages) if isinstance(message, ToolMessage)), None)
