"""Keep the history whole when a hook writes to it, and work out what the client must be told."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any, cast

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolCall, ToolMessage, convert_to_messages
from langgraph.graph.message import add_messages

from threadyard.agents.answered_calls import call_events
from threadyard.agents.events import Event
from threadyard.agents.models.content import text_of
from threadyard.agents.models.record import KEY, record_of
from threadyard.agents.models.replies import CALL_BLOCKS

_SKIPPED = "The call was not run: a middleware of the agent went on without it."


def reconciled(message: AnyMessage) -> AnyMessage:
    """A message without its provider's own blocks, if it has been changed. The model would be sent those instead."""
    if not isinstance(message, AIMessage) or not (blocks := record_of(message).get("content")):
        return message
    calls = sum(block.get("type") in CALL_BLOCKS for block in blocks)
    if calls in (0, len(message.tool_calls)) and text_of(message) == text_of(AIMessage(blocks)):
        return message
    record = {key: value for key, value in record_of(message).items() if key not in ("content", "origin")}
    return message.model_copy(update={"response_metadata": {**message.response_metadata, KEY: record}})


def settled(history: Sequence[AnyMessage], update: dict[str, Any], *, after_model: bool) -> dict[str, Any]:
    """A hook's update. After the model, each call is then either still to be run or has exactly one result."""
    given = update.get("messages", [])
    # Such as an Overwrite, which replaces the history.
    if not isinstance(given, list | BaseMessage | dict | tuple | str):
        return update
    written = [
        reconciled(cast(AnyMessage, each))
        for each in convert_to_messages(given if isinstance(given, list) else [given])
    ]
    for message in written:
        message.id = message.id or str(uuid.uuid4())
    if after_model and (written or update.get("jump_to")):
        written = _with_one_result_each(history, written, jumps=update.get("jump_to") in ("end", "model"))
    return {**update, "messages": written} if written or "messages" in update else update


def _with_one_result_each(history: Sequence[AnyMessage], written: list[AnyMessage], *, jumps: bool) -> list[AnyMessage]:
    reply, results = last_reply(history)
    if reply is None:
        return written
    first = {result.tool_call_id: result.id for result in results}
    stored = {each.id for each in history}
    written = [
        each
        for each in written
        if not isinstance(each, ToolMessage)
        or each.id in stored
        or first.setdefault(each.tool_call_id, each.id) == each.id
    ]
    merged = cast(list[AnyMessage], add_messages(cast(Any, [*history]), cast(Any, written)))
    kept = next((each for each in reversed(merged) if each.id == reply.id), None)
    if not isinstance(kept, AIMessage) or not (jumps or last_reply(merged)[0] is not kept):
        return written
    skipped = (call for call in kept.tool_calls if call["id"] not in first)
    closing = [
        ToolMessage(_SKIPPED, id=str(uuid.uuid4()), tool_call_id=call["id"], name=call["name"], status="error")
        for call in skipped
    ]
    return [*closing, *written]


def last_reply(history: Sequence[AnyMessage]) -> tuple[AIMessage | None, list[ToolMessage]]:
    """The model's last reply, and the results that follow it."""
    for position in reversed(range(len(history))):
        if isinstance(reply := history[position], AIMessage):
            return reply, [each for each in history[position:] if isinstance(each, ToolMessage)]
    return None, []


def pending_calls(history: Sequence[AnyMessage]) -> list[ToolCall]:
    """The last reply's calls that have no result. LangGraph starts a task for each, in this order."""
    reply, results = last_reply(history)
    answered = {result.tool_call_id for result in results}
    return [call for call in reply.tool_calls if call["id"] not in answered] if reply else []


def answered_in(history: Sequence[AnyMessage], written: Sequence[object]) -> Iterator[Event]:
    """The events of the calls that a middleware has answered with these messages."""
    if not (results := [each for each in written if isinstance(each, ToolMessage)]):
        return
    stored, replies = {each.id for each in history} - {None}, (last_reply(history)[0], *written)
    calls = {call["id"]: call for each in replies if isinstance(each, AIMessage) for call in each.tool_calls}
    for result in results:
        if result.id not in stored and result.tool_call_id in calls:
            yield from call_events(calls[result.tool_call_id], result)
