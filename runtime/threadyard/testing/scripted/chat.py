"""Read messages in the Chat Completions format, which OpenAI, Mistral and many other servers share."""

from collections.abc import Iterable

from threadyard.testing.apis.base import Wire, compact
from threadyard.testing.apis.rules import check_image_url, check_tool_results
from threadyard.testing.scripted.conversation import CallMade, Message, Role
from threadyard.testing.scripted.refusal import Refusal

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}


class Chat:
    """A model's name, and messages whose types have been checked."""

    def __init__(self, model: str, messages: Iterable[Wire]) -> None:
        self.model = model
        self.messages = [_message(position, message) for position, message in enumerate(messages)]

    def check_tool_results(self) -> None:
        check_tool_results(self.messages)


def tool_names(tools: Iterable[Wire]) -> list[str]:
    return [tool["function"]["name"] for tool in tools if "function" in tool]


def _message(position: int, message: Wire) -> Message:
    role = ROLES.get(message["role"])
    if role is None:
        raise Refusal(f"messages.{position}.role: the scripted model does not take {message['role']!r}. Use 'tool'.")
    content = message.get("content") or message.get("refusal") or ""
    texts, attachments = ((content,), ()) if isinstance(content, str) else _parts(position, content)
    if role != "assistant":
        return Message(role, position, texts, attachments, (), message.get("tool_call_id") or "")
    calls = tuple(map(_call, message.get("tool_calls") or ()))
    reasoning = message.get("reasoning_content")
    return Message(role, position, texts, attachments, calls, "", None if reasoning is None else str(reasoning))


def _parts(position: int, parts: Iterable[Wire]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    texts, attachments = [], []
    for part in parts:
        kind = part["type"]
        if kind in ("text", "refusal"):
            texts.append(part[kind])
        elif kind != "thinking":
            attachments.append(compact(part))
        if kind == "image_url":
            image = part["image_url"]
            check_image_url(f"messages[{position}]", image if isinstance(image, str) else image["url"])
    return tuple(texts), tuple(attachments)


def _call(call: Wire) -> CallMade:
    target = call.get("function") or call["custom"]
    arguments = target.get("arguments", target.get("input"))
    return CallMade(
        call.get("id") or "", target["name"], arguments if isinstance(arguments, str) else compact(arguments)
    )
