"""Read an AG-UI request's messages, tools and context. No I/O."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence

from ag_ui import core
from pydantic import JsonValue

from threadyard.agents.models.calls import INVALID_JSON
from threadyard.agents.models.record import KEY
from threadyard.specs.base import JsonObject
from threadyard.storage.front_end import FrontEnd

# OpenAI takes 128, the agent's own included.
MAX_TOOLS = 100
PART_TYPES = {"document": "file"}
SOURCE_KEYS = {"data": "base64", "url": "url", "file": "file_id"}

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def input_messages(messages: Iterable[core.Message], run_id: str = "") -> list[JsonObject]:
    """The conversation as a run's input. System and developer messages are left out: instructions are the server's."""
    result: list[JsonObject] = []
    calls: list[JsonValue] = []
    for message in messages:
        match message:
            case core.UserMessage():
                named: JsonObject = {"id": message.id} if message.id else {}
                record: JsonObject = {KEY: {"sent": digest(text_of(message)) + digest(run_id)}}
                result.append({**user_message(message), **named, "response_metadata": record})
            case core.ToolMessage():
                result.append(tool_message(message, message.tool_call_id))
            case core.AssistantMessage() if message.content or message.tool_calls:
                # A client may hold each call of a reply in a message of its own.
                if message.content or not result or result[-1]["role"] != "assistant":
                    result.append({"role": "assistant", "content": message.content or "", "tool_calls": (calls := [])})
                calls += map(_call, message.tool_calls or ())
    return result


def _call(call: core.ToolCall) -> JsonObject:
    return {"id": call.id, "name": call.function.name, "args": _arguments(call.function.arguments)}


def _arguments(text: str) -> JsonObject:
    try:
        value = json.loads(text or "{}", parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {INVALID_JSON: text}


def user_message(message: core.UserMessage) -> JsonObject:
    return {"role": "user", "content": _content(message.content)}


def tool_message(message: core.ToolMessage, call_id: str) -> JsonObject:
    content = _content(message.content)
    if message.error and isinstance(content, str):
        content = "\n".join(dict.fromkeys(filter(None, [message.error, content])))
    status = "error" if message.error or (message.metadata or {}).get("status") == "error" else "success"
    return {"role": "tool", "content": content, "tool_call_id": call_id, "status": status}


def text_of(message: core.UserMessage) -> str:
    parts = message.content
    return parts if isinstance(parts, str) else "".join(part.text for part in parts if isinstance(part, core.TextPart))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def _content(content: str | Sequence[core.ContentPart]) -> JsonValue:
    return content if isinstance(content, str) else [_part(part) for part in content]


def _part(part: core.ContentPart) -> JsonObject:
    if isinstance(part, core.TextPart):
        return {"type": "text", "text": part.text}
    described: JsonObject = {"mime_type": part.source.mime_type} if part.source.mime_type else {}
    # The protocol has no field for a file's name, so clients put it in the metadata.
    known = part.metadata if isinstance(part, core.DocumentPart) and isinstance(part.metadata, dict) else {}
    if isinstance(name := known.get("filename") or known.get("name"), str):
        described["metadata"] = {"filename": name}
    return {"type": PART_TYPES.get(part.type, part.type), SOURCE_KEYS[part.source.type]: part.source.value, **described}


def front_end(body: core.RunAgentInput, results: Mapping[str, JsonObject] | None = None) -> FrontEnd:
    tools = {tool.name: _tool(tool) for place, tool in enumerate(body.tools or ()) if not _fault(tool, place)}
    entries = "".join(f"\n\n{each.description}:\n{each.value}" for each in body.context or ())
    context = entries and f"From the user's application:{entries}"
    return FrontEnd(tools=tools, context=context, results={**(results or {})})


def ignored_tools(body: core.RunAgentInput) -> dict[str, str]:
    """By name, why each tool that no model would take is left out."""
    return {tool.name: fault for place, tool in enumerate(body.tools or ()) if (fault := _fault(tool, place))}


def _fault(tool: core.Tool, place: int) -> str | None:
    schema = tool.parameters or {}
    if not _TOOL_NAME.fullmatch(tool.name):
        return "Models take a name of up to 64 letters, digits, - and _."
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return "Its parameters are not the JSON Schema of an object."
    return f"Only the first {MAX_TOOLS} tools are offered." if place >= MAX_TOOLS else None


def _tool(tool: core.Tool) -> JsonObject:
    schema = {key: each for key, each in (tool.parameters or {}).items() if key != "$schema"}
    parameters = {"type": "object", "properties": {}, **schema}
    function: JsonObject = {"name": tool.name, "description": tool.description or tool.name, "parameters": parameters}
    return {"type": "function", "function": function}
