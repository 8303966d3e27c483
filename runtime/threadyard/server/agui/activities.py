"""Subagents and commands' output as AG-UI activities.

Of a subagent only names, states and plans are shown: no input, output or answer.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ag_ui import core
from langchain_core.messages import AnyMessage, ToolMessage

from threadyard.agents.events import ToolOutput
from threadyard.agents.models.content import text_of
from threadyard.agents.subagent_events import (
    SubagentEvent,
    SubagentFailed,
    SubagentFinished,
    SubagentPlanUpdate,
    SubagentStart,
    SubagentToolCall,
    SubagentToolResult,
)
from threadyard.server.agui.ids import Cards

PLAN, SUBAGENT = "b4.plan", "b4.subagent"

_RECENT_TOOLS = 5
_ERROR_CHARS = 400
# A client keeps an activity for the whole conversation, and copies it at every event.
_OUTPUT_CHARS, _OUTPUT_PIECES = 32 * 1024, 256


def snapshot(kind: str, key: str, content: dict[str, object]) -> core.ActivitySnapshotEvent:
    return core.ActivitySnapshotEvent(
        message_id=f"b4:{kind}:{key}", activity_type=f"b4.{kind}", content=content, replace=True
    )


class CallOutput:
    """The latest output of one call, which the client knows by `call_id`."""

    def __init__(self, call_id: str) -> None:
        self._call_id = call_id
        self._lengths: deque[int] = deque()
        self._first: core.ActivitySnapshotEvent | None = None

    def show(self, event: ToolOutput) -> core.ActivitySnapshotEvent | core.ActivityDeltaEvent:
        piece = {"stream": event.stream, "text": event.text}
        self._lengths.append(len(event.text))
        if self._first is None:
            self._first = snapshot("tool_output", self._call_id, {"toolCallId": self._call_id, "output": [piece]})
            return self._first
        patch: list[dict[str, object]] = [{"op": "add", "path": "/output/-", "value": piece}]
        while len(self._lengths) > _OUTPUT_PIECES or sum(self._lengths) > _OUTPUT_CHARS:
            self._lengths.popleft()
            patch.append({"op": "remove", "path": "/output/0"})
        return core.ActivityDeltaEvent.model_validate(
            {"message_id": self._first.message_id, "activity_type": self._first.activity_type, "patch": patch}
        )


@dataclass
class _Child:
    key: str
    content: dict[str, object]
    recent: list[tuple[str, dict[str, str]]] = field(default_factory=list)
    count: int = 0


class Children:
    def __init__(self, spent: Iterable[str]) -> None:
        self._children: dict[tuple[str, str, str, int], _Child] = {}
        self._cards = Cards(spent)

    def show(self, event: SubagentEvent) -> core.ActivitySnapshotEvent | None:
        identity = (event.call_id, event.subagent, event.route_id, event.depth)
        if isinstance(event, SubagentStart):
            # Providers use call ids again, at another step or depth, and each dispatch has a card of its own.
            key = self._cards.new(event.call_id)
            self._children[identity] = _Child(key, {"name": event.subagent, "depth": event.depth, "status": "running"})
        if (child := self._children.get(identity)) is None or not _apply(event, child):
            return None
        tools = [dict(tool) for _, tool in child.recent]
        return snapshot("subagent", child.key, {**child.content, "tools": tools, "totalToolCount": child.count})


def spent_subagent_cards(history: Sequence[AnyMessage]) -> list[str]:
    """The cards of the subagents that have answered. A client never sends its activities back."""
    cards = Cards()
    results = (each for each in history if isinstance(each, ToolMessage) and each.name == "task")
    return [cards.new(result.tool_call_id) for result in results]


def outcome_of(result: ToolMessage | None) -> dict[str, str]:
    """A subagent's status, from its parent's history."""
    if result is None or result.status != "error":
        return {"status": "completed" if result else "running"}
    return {"status": "failed", "error": text_of(result)[:_ERROR_CHARS]}


def _apply(event: SubagentEvent, child: _Child) -> bool:
    """Whether the event changes what is shown."""
    match event:
        case SubagentPlanUpdate():
            child.content["todos"] = event.todos
        case SubagentToolCall():
            child.count += 1
            child.recent = [*child.recent, (event.id, {"name": event.tool, "status": "running"})][-_RECENT_TOOLS:]
        case SubagentToolResult():
            _settle(child, "completed", event.id)
        case SubagentFinished():
            child.content["status"] = "completed"
            _settle(child, "incomplete")
        case SubagentFailed():
            child.content |= {"status": "failed", "error": event.error[:_ERROR_CHARS]}
            _settle(child, "incomplete")
        case _:
            return isinstance(event, SubagentStart)
    return True


def _settle(child: _Child, status: str, only: str | None = None) -> None:
    for call_id, tool in child.recent:
        if tool["status"] == "running" and only in (None, call_id):
            tool["status"] = status
