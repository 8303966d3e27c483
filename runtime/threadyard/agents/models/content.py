"""Read the text, reasoning and attachments of a message, in any provider's form."""

from typing import Any

from langchain_core.messages import BaseMessage


def text_of(message: BaseMessage) -> str:
    """What a user is meant to read. The Responses API gives a refusal's words in a block of their own."""
    if isinstance(message.content, str):
        return message.content
    return "".join(_text(block) for block in message.content)


def reasoning_of(message: BaseMessage) -> str:
    """The reasoning that the provider lets us read."""
    return reasoning_in(message.additional_kwargs) or "".join(_reasoning(block) for block in blocks_of(message))


def reasoning_in(fields: dict[str, Any]) -> str:
    """The reasoning in the fields that a server of Chat Completions puts beside a reply's content."""
    return _joined(fields.get("reasoning_content") or fields.get("reasoning"))


def blocks_of(message: BaseMessage) -> list[dict[str, Any]]:
    content = message.content
    blocks = [content] if isinstance(content, str) else content
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks if block]


def attachments_of(message: BaseMessage) -> list[dict[str, Any]]:
    """The images, files and sounds in a user's message or a tool's result."""
    return [block for block in blocks_of(message) if block.get("type") != "text"]


def _text(block: str | dict[str, Any]) -> str:
    if isinstance(block, str):
        return block
    return _joined(block.get(block["type"])) if block.get("type") in ("text", "refusal") else ""


def _reasoning(block: dict[str, Any]) -> str:
    match block.get("type"):
        case "thinking" | "reasoning_content" as kind:
            return _joined(block.get(kind))
        case "reasoning":
            return _joined(block.get("summary") or block.get("content") or block.get("reasoning"))
    return ""


def _joined(value: object) -> str:
    """The text in a string, a block, or a list of blocks."""
    if isinstance(value, list):
        return "".join(map(_joined, value))
    if isinstance(value, dict):
        value = value.get("text")
    return value if isinstance(value, str) else ""
