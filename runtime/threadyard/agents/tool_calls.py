"""The promise that every tool call has a result: for the client, and in whatever history the model is shown."""

import json
import logging
import re
from collections.abc import Sequence
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langgraph.errors import GraphBubbleUp
from pydantic import JsonValue

from threadyard.agents.arguments import INVALID_JSON, StreamedCalls, watched
from threadyard.agents.context import RunContext
from threadyard.agents.events import ToolCall, ToolResult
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
from threadyard.agents.surrogates import without_surrogates
from threadyard.storage.fence import LeaseLost

log = logging.getLogger(__name__)


_UNANSWERED = "Outcome unknown: the turn ended before this call returned. It may or may not have run."
_BROKEN = "The call was not run: its arguments were cut off, or are not a JSON object. Make it again, whole."


class ToolCalls(Middleware):
    """It goes outside every capability."""

    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolReply:
        call, emit = request.tool_call, request.runtime.stream_writer
        emit(ToolCall(call["id"] or "", call["name"], call["args"]))
        # A model can make up any name, and each would be a new series.
        with context_of(request).tool_call(call["name"] if request.tool else "unknown") as operation:
            try:
                reply = failure(request, _BROKEN) if INVALID_JSON in call["args"] else await handler(request)
                reply = without_surrogates(reply)
            except (GraphBubbleUp, LeaseLost) as stop:
                operation.outcome = "cancelled" if isinstance(stop, LeaseLost) else "paused"
                raise
            except Exception as error:
                log.exception("Tool %s failed", call["name"])
                reply = failure(request, context_of(request).redact.describe(error))
            if (message := result_of(reply)) and message.status == "error":
                operation.outcome = "error"
        if message:
            output = cast(JsonValue, message.content)
            if isinstance(message.artifact, Value):
                output, message.artifact = message.artifact.value, message.artifact.displaced
            emit(ToolResult(message.tool_call_id, call["name"], output, message.status))
        return reply

    async def awrap_model_call(self, request: ModelRequest[RunContext], handler: ModelHandler) -> ModelResponse[Any]:
        streamed = StreamedCalls()
        response = await handler(
            request.override(model=watched(request.model, streamed), messages=paired(request.messages))
        )
        for message in response.result:
            if isinstance(message, AIMessage):
                streamed.mark_broken(message)
                message.content, message.tool_calls = _encodable([message.content, message.tool_calls])
        return response


def _encodable(value: object) -> Any:
    """Models sometimes write half of an escaped surrogate pair, which could never be sent back to them."""
    return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(value, ensure_ascii=False)))


def paired(history: Sequence[AnyMessage]) -> list[AnyMessage]:
    """The history with each call followed by one result, and no other results. Providers refuse anything else.

    Results are matched by position as well as id, since providers use the same ids again in later turns.
    """
    messages: list[AnyMessage] = []
    waiting: list[str] = []

    def close() -> None:
        messages.extend(ToolMessage(_UNANSWERED, tool_call_id=call_id, status="error") for call_id in waiting)
        waiting.clear()

    for message in history:
        if not isinstance(message, ToolMessage):
            close()
        elif message.tool_call_id in waiting:
            waiting.remove(message.tool_call_id)
        else:
            continue
        messages.append(message)
        if isinstance(message, AIMessage):
            ids = [call["id"] for call in message.tool_calls] + [call["id"] for call in message.invalid_tool_calls]
            waiting.extend(filter(None, ids))
    close()
    return messages
