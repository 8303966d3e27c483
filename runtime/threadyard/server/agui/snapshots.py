"""Write a thread's stored messages and state as AG-UI's snapshots. No I/O."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ag_ui import core
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
from pydantic import TypeAdapter, ValidationError

from threadyard.agents.file_parts import file_part
from threadyard.agents.models.calls import INVALID_JSON
from threadyard.agents.models.content import blocks_of, text_of
from threadyard.server.agui import activities, ids
from threadyard.server.agui.frames import returnable
from threadyard.server.agui.inbound import PART_TYPES, SOURCE_KEYS
from threadyard.server.http.encoding import encode
from threadyard.specs.base import JsonObject

OFFER = "ag-ui"
"""The key of a graph's state that takes the client's tools and context, as in AG-UI's own LangGraph integration."""

_PART: TypeAdapter[core.ContentPart] = TypeAdapter(core.ContentPart)
_KINDS = {ours: theirs for theirs, ours in PART_TYPES.items()}


def messages_in(values: object) -> list[AnyMessage] | None:
    """A state's conversation. None if it keeps none in LangChain's messages."""
    messages = values.get("messages") if isinstance(values, Mapping) else None
    return messages if isinstance(messages, list) and all(isinstance(each, BaseMessage) for each in messages) else None


def state_in(values: object) -> JsonObject:
    """What a client is shown of a state, beside the conversation."""
    whole = values if isinstance(values, Mapping) else {}
    rest = {key: value for key, value in whole.items() if key not in ("messages", OFFER)}
    state: JsonObject = json.loads(returnable(rest), parse_int=_returnable_number)
    return state


def _returnable_number(digits: str) -> int | str:
    """A request may have no integer past 63 bits, and a client rounds one that is close."""
    return digits if abs(float(digits)) >= 2**63 else int(digits)


def conversation(stored: Sequence[AnyMessage]) -> list[core.Message]:
    """The messages as a client would have had them from the streams. System messages are left out."""
    shown: list[core.Message] = []
    cards, children = ids.Cards(), ids.Cards()
    open_: dict[str, str | None] = {}
    plan: core.ActivityMessage | None = None
    for place, message in enumerate(stored):
        previous = (stored[place - 1].id if place else None) or str(place)
        if isinstance(message, HumanMessage):
            shown.append(core.UserMessage(id=message.id or f"user:{place}", content=_content(message)))
            plan = None
        elif isinstance(message, AIMessage):
            results = _results_after(stored, place)
            acts = {call["id"]: _activity(call, results.get(call["id"]), children) for call in message.tool_calls}
            open_ = {key or "": None if act else cards.new(key or "") for key, act in acts.items()}
            shown += _reply(ids.reply_id(previous), message, open_)
            for activity in filter(None, acts.values()):
                if plan and activity.activity_type == activities.PLAN:
                    plan.content = activity.content
                    continue
                if activity.activity_type == activities.PLAN:
                    plan, activity.id = activity, f"b4:plan:{previous}"
                shown.append(activity)
        elif isinstance(message, ToolMessage) and (card := open_.pop(message.tool_call_id, message.tool_call_id)):
            content, status = _content(message), status_of(message.status == "error")
            shown.append(core.ToolMessage(id=ids.result_id(card), tool_call_id=card, content=content, metadata=status))
    return shown


def _results_after(stored: Sequence[AnyMessage], place: int) -> dict[str | None, ToolMessage]:
    results: dict[str | None, ToolMessage] = {}
    while (place := place + 1) < len(stored) and isinstance(message := stored[place], ToolMessage):
        results[message.tool_call_id] = message
    return results


def _reply(reply_id: str, message: AIMessage, cards: Mapping[str, str | None]) -> Iterator[core.AssistantMessage]:
    calls = [
        core.ToolCall(id=card, function=core.FunctionCall(name=call["name"], arguments=arguments_of(call["args"])))
        for call in message.tool_calls
        if (card := cards[call["id"] or ""])
    ]
    if (text := text_of(message)) or calls:
        yield core.AssistantMessage(id=reply_id, content=text or None, tool_calls=calls or None)


def status_of(is_error: bool) -> JsonObject | None:
    """A result's metadata. The protocol's event has no field for a failure."""
    return {"status": "error"} if is_error else None


def arguments_of(arguments: object) -> str:
    """A call's arguments as text. Those that were not JSON are as the model wrote them."""
    if isinstance(arguments, dict) and INVALID_JSON in arguments:
        return str(arguments[INVALID_JSON] or "")
    return encode(arguments).decode()


def _activity(call: ToolCall, result: ToolMessage | None, children: ids.Cards) -> core.ActivityMessage | None:
    """The activity that stands for a call. A subagent's own steps are not in its parent's history."""
    has_failed = result is not None and result.status == "error"
    match call["name"], call["args"]:
        case "writeTodos", {"todos": list(todos)} if not has_failed:
            return core.ActivityMessage(id="", activity_type=activities.PLAN, content={"todos": todos})
        case "task", {"subagent": str(name)}:
            content = {"name": name, "depth": 1, **activities.outcome_of(result), "tools": [], "totalToolCount": 0}
            key = children.new(call["id"] or "")
            return core.ActivityMessage(id=f"b4:subagent:{key}", activity_type=activities.SUBAGENT, content=content)
    return None


def _content(message: BaseMessage) -> str | list[core.ContentPart]:
    return content_of(message.content)


def content_of(content: str | list[Any]) -> str | list[core.ContentPart]:
    """Text, or LangChain's blocks as AG-UI's parts. A block that AG-UI has no part for is left out."""
    return content if isinstance(content, str) else [*filter(None, map(_part, blocks_of(HumanMessage(content))))]


def _part(block: Mapping[str, Any]) -> core.ContentPart | None:
    part: dict[str, Any] = {"type": _KINDS.get(block.get("type", ""), block.get("type"))}
    if file := file_part(block):
        source = {"type": "data", "value": file.base64, "mimeType": file.media_type}
        part = {"type": "document", "source": source, "metadata": {"filename": file.given_name or file.name()}}
    elif part["type"] == "image_url":
        url = block.get("image_url")
        part = {"type": "image", "source": {"type": "url", "value": url.get("url") if isinstance(url, dict) else url}}
    elif kind := next((kind for kind, key in SOURCE_KEYS.items() if key in block), None):
        part["source"] = {"type": kind, "value": block[SOURCE_KEYS[kind]], "mimeType": block.get("mime_type")}
    else:
        part["text"] = block.get("text")
    try:
        return _PART.validate_python(part)
    except ValidationError:
        return None


def replacing(held: Sequence[core.Message], messages: Sequence[core.Message]) -> Iterator[core.MessagesSnapshotEvent]:
    """The snapshots after which a client that has the `held` messages has these, in this order.

    A client updates the messages that it has in place, and puts the others at the end.
    """
    spoken = [each for each in messages if not isinstance(each, core.ActivityMessage)]
    wanted = {each.id for each in spoken}
    staying = [each.id for each in held if each.id in wanted]
    if held and staying == [each.id for each in spoken[: len(staying)]]:
        # It keeps its own activities, which are in their places and have more in them.
        yield core.MessagesSnapshotEvent(messages=spoken)
        return
    if held:
        yield core.MessagesSnapshotEvent(messages=[], metadata={"@ag-ui/client": {"authoritativeActivityTypes": None}})
    yield core.MessagesSnapshotEvent(messages=[*messages])
