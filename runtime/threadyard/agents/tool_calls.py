"""Give every tool call a result, both for the client and in the history that the model is shown."""

import logging
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ModelResponse, ToolCallRequest
from langchain_core import messages
from langgraph.errors import GraphBubbleUp
from pydantic import JsonValue

from threadyard.agents.context import RunContext
from threadyard.agents.events import ToolCall, ToolResult
from threadyard.agents.hooks.updates import pending_calls
from threadyard.agents.middleware import (
    Middleware,
    ModelHandler,
    ToolHandler,
    ToolReply,
    Value,
    context_of,
    failure,
    result_of,
)
from threadyard.agents.models.calls import INVALID_JSON
from threadyard.agents.models.history import paired
from threadyard.agents.setup import Setup
from threadyard.agents.surrogates import without_surrogates
from threadyard.agents.tools.scope import server_of
from threadyard.storage.fence import LeaseLost
from threadyard.storage.history.checkpointer import Checkpointer

log = logging.getLogger(__name__)

_BROKEN = "The call was not run: its arguments were cut off, or are not a JSON object. Make it again, whole."


class ToolCalls(Middleware):
    """The middleware that gives every call a result. It goes outside every capability."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def _label(self, request: ToolCallRequest) -> str:
        """A model can make up any name, and each would be a new series. So can an MCP server."""
        if request.tool:
            return request.tool_call["name"]
        return f"{server}_*" if (server := server_of(self._setup, request.tool_call["name"])) else "unknown"

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        call, emit = request.tool_call, request.runtime.stream_writer
        for each in _unreported(request):
            emit(ToolCall(each["id"] or "", each["name"], each["args"]))
        with context_of(request).tool_call(self._label(request)) as operation:
            try:
                reply = failure(request, _BROKEN) if INVALID_JSON in call["args"] else await handler(request)
                reply = without_surrogates(reply)
            except (GraphBubbleUp, LeaseLost) as stop:
                operation.outcome = "cancelled" if isinstance(stop, LeaseLost) else "paused"
                raise
            except Exception as error:
                log.exception("Tool %s failed", call["name"])
                reply = failure(request, context_of(request).redact.in_full(error))
            if (message := result_of(reply)) and message.status == "error":
                operation.outcome = "error"
        if message:
            output = cast(JsonValue, message.content)
            if isinstance(message.artifact, Value):
                output, message.artifact = message.artifact.value, message.artifact.displaced
            emit(ToolResult(message.tool_call_id, call["name"], output, message.status))
        return reply

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> ModelResponse[Any]:
        return await handler(request.override(messages=paired(request.messages)))


def _unreported(request: ToolCallRequest) -> list[messages.ToolCall]:
    """The calls to report as this one starts. A step's tasks start in any order, and clients are told the model's."""
    config, task = request.runtime.config, request.runtime.execution_info
    checkpointer = config.get("configurable", {}).get("__pregel_checkpointer")
    if task is None or not isinstance(checkpointer, Checkpointer):
        return [request.tool_call]
    calls, position = pending_calls(request.state["messages"]), config["metadata"]["langgraph_path"][1]
    if calls[position : position + 1] != [request.tool_call]:
        return [request.tool_call]
    return [calls[each] for each in checkpointer.results.begin(task.checkpoint_id, position)]
