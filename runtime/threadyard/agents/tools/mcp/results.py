"""Turn a server's result into a tool's message: text and pictures for the model, and all of it for the client."""

import base64
import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from mcp import types
from pydantic_core import to_json

from threadyard.agents.middleware import Value
from threadyard.agents.models.attachments import MAX_BYTES, Block, attachment, media_type_of

_MAX_ATTACHMENTS = 20


def message_of(call: ToolCall, result: types.CallToolResult) -> ToolMessage:
    parts = [*map(_part, result.content)]
    texts, files = [each for each in parts if isinstance(each, str)], [each for each in parts if isinstance(each, dict)]
    # The SDK reads NaN, which is not JSON.
    structured = json.loads(to_json(result.structured_content, inf_nan_mode="null"))
    if structured is not None and not _is_told(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    if len(files) > _MAX_ATTACHMENTS:
        texts.append(f"[Only the first {_MAX_ATTACHMENTS} of its {len(files)} files are shown.]")
    text = "\n".join(texts) or ("(See the attachment.)" if files else "(The tool returned nothing.)")
    is_text = structured is None and all(isinstance(each, types.TextContent) for each in result.content)
    whole = result.model_dump(mode="json", by_alias=True, exclude_none=True, include={"content"})
    whole |= {} if structured is None else {"structuredContent": structured}
    return ToolMessage(
        [{"type": "text", "text": text}, *files[:_MAX_ATTACHMENTS]] if files else text,
        tool_call_id=call["id"],
        name=call["name"],
        status="error" if result.is_error else "success",
        artifact=None if is_text else Value(whole),
    )


def _part(block: types.ContentBlock) -> str | Block:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _file(block.data, block.mime_type)
        case types.ResourceLink():
            return " ".join(filter(None, [f"[Resource {block.name}: {block.uri}]", block.description]))
    if isinstance(resource := block.resource, types.TextResourceContents):
        return f"[Resource {resource.uri}]\n{resource.text}"
    return _file(resource.blob, resource.mime_type)


def _file(encoded: str, claimed_type: str | None) -> str | Block:
    """Its type is read from its bytes, since a provider refuses the whole request for one file that it cannot read."""
    try:
        content = base64.b64decode(encoded)
    except ValueError:
        content = b""
    if (media_type := media_type_of(content)) and len(content) <= MAX_BYTES[media_type]:
        return attachment(media_type, base64.b64encode(content).decode())
    return f"[A file of type {(claimed_type or 'unknown')[:100]}, with {len(content):,} bytes, cannot be shown to you.]"


def _is_told(structured: Any, texts: Sequence[str]) -> bool:
    """Whether the text already says it all, as most servers' does. The SDKs wrap a plain value in an object."""
    values = [*map(_value, texts)]
    wrapped = [*structured.values()] if isinstance(structured, dict) and len(structured) == 1 else []
    return any(each in values or each in texts or each in (values, texts) for each in (structured, *wrapped) if texts)


def _value(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
