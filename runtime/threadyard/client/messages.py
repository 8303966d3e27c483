"""Make and read messages as the API has them."""

from collections.abc import Mapping
from typing import Any


def message(text: str) -> dict[str, Any]:
    """The input of a run that consists of one message from the user."""
    return {"messages": [{"role": "user", "content": text}]}


def flat(wire: Mapping[str, Any]) -> Mapping[str, Any]:
    """A message as a plain object with `role` and `content`, whichever of the server's formats it came in."""
    if "lc" not in wire:
        return wire
    roles = {"HumanMessage": "user", "AIMessage": "assistant", "ToolMessage": "tool"}
    return {"role": roles.get(wire["id"][-1].removesuffix("Chunk"), "system"), **wire["kwargs"]}


def text_of(wire: Mapping[str, Any]) -> str:
    """The text of a message, with its parts joined."""
    content = flat(wire).get("content", "")
    return (
        content
        if isinstance(content, str)
        else "".join(part if isinstance(part, str) else part.get("text", "") for part in content)
    )
