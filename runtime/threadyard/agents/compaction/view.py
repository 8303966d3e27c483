"""How much of the history the model is shown."""

import hashlib
from collections.abc import Sequence
from typing import NotRequired, TypedDict

from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage, ToolMessage

from threadyard.agents.models.content import attachments_of, text_of
from threadyard.agents.models.record import KEY, Record

HEADING = "A summary of the earlier conversation:\n\n"
_CLEARED = "[This result was removed to make room. If you need it again, read it again, but repeat no change.]"
# Clearing a shorter result would gain next to nothing.
_WORTH_CLEARING = 2 * len(_CLEARED)


class View(TypedDict):
    """The part of the history that the model is shown.

    It is stored in the thread's state. Each position is an index into the history.
    """

    text: str
    """The summary."""
    covers: int
    """The messages before this position are replaced by the summary."""
    digest: str
    """Of those messages, since a client may replace one."""
    tried: int
    """Where the last attempt at a summary cut the history. A failed one is not made again."""
    cleared: NotRequired[int]
    """The tool results before this position are removed."""
    shortened: NotRequired[list[int]]
    """A position and a length. The tool results before the position are cut to that many characters."""
    last_system_only: NotRequired[bool]
    """Of the system messages that the summary covers, only the last is shown."""


def valid(view: View | None, history: Sequence[AnyMessage]) -> View:
    """The stored view if it is still about this history, or else one that shows everything."""
    if view is not None and view["digest"] == digest(history[: view["covers"]]):
        return view
    return View(text="", covers=0, digest=digest([]), tried=0)


def digest(messages: Sequence[AnyMessage]) -> str:
    return hashlib.sha256(ascii([(message.id, message.content) for message in messages]).encode()).hexdigest()


def shown(history: Sequence[AnyMessage], view: View) -> list[AnyMessage]:
    covers = view["covers"]
    rest = [_reduced(message, position, view) for position, message in enumerate(history[covers:], covers)]
    if not covers:
        return rest
    rules = [*{text_of(each): each for each in history[:covers] if isinstance(each, SystemMessage)}.values()]
    # A summary that ends within a turn comes after that turn's request, word for word.
    within_turn = not rest or not isinstance(rest[0], HumanMessage)
    asked = [each for each in history[:covers] if isinstance(each, HumanMessage)][-1:] if within_turn else []
    # Not a system message: it retells what tools returned, which must not gain that authority.
    summary = HumanMessage(HEADING + view["text"], response_metadata={KEY: Record(is_summary=True)})
    return [*(rules[-1:] if view.get("last_system_only") else rules), *asked, summary, *rest]


def cleared_results(history: Sequence[AnyMessage], view: View) -> int:
    return sum(map(can_be_cleared, history[view["covers"] : view.get("cleared", 0)]))


def can_be_cleared(message: AnyMessage) -> bool:
    return isinstance(message, ToolMessage) and (
        len(text_of(message)) > _WORTH_CLEARING or bool(attachments_of(message))
    )


def shortened(message: AnyMessage, length: int) -> AnyMessage:
    """A tool's result with only the start and the end of its text, and without attachments."""
    text, half = text_of(message), length // 2
    if len(text) > length:
        text = f"{text[:half]}\n[{len(text) - 2 * half} characters were removed to make room.]\n{text[-half:]}"
    if attachments_of(message):
        text += "\n[An attachment was removed to make room.]"
    return message.model_copy(update={"content": text})


def _reduced(message: AnyMessage, position: int, view: View) -> AnyMessage:
    if position < view.get("cleared", 0) and can_be_cleared(message):
        return message.model_copy(update={"content": _CLEARED})
    end, length = view.get("shortened", (0, 0))
    return shortened(message, length) if position < end and isinstance(message, ToolMessage) else message
