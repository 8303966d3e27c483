"""Report a tool call that is answered without being run."""

from typing import cast

from langchain_core.messages import ToolCall, ToolMessage
from pydantic import JsonValue

from threadyard.agents import events


def call_events(call: ToolCall, result: ToolMessage) -> tuple[events.ToolCall, events.ToolResult]:
    return (
        events.ToolCall(result.tool_call_id, call["name"], call["args"]),
        events.ToolResult(result.tool_call_id, call["name"], cast(JsonValue, result.content), result.status),
    )
