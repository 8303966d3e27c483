"""The events that a run reports as it works.

Middleware sends them through LangGraph's stream writer, which keeps order.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

from pydantic import JsonValue

from threadyard.specs.base import JsonObject


@dataclass(frozen=True)
class Event:
    """On the wire, `kind` is the event's name and the fields are its data."""

    kind: ClassVar[str]


@dataclass(frozen=True)
class Text(Event):
    """A piece of what a model writes. Its data is the text alone, and a message's adjacent pieces may be joined."""

    text: str
    message_id: str | None = None
    """Set in an app's own graph, where several messages may be written at once."""


@dataclass(frozen=True)
class Chunk(Text):
    kind = "chunk"


@dataclass(frozen=True)
class Reasoning(Text):
    kind = "reasoning"


@dataclass(frozen=True)
class MessageChange(Event):
    """The text that follows is of this message, which may have had text before."""

    kind = "message"
    id: str


@dataclass(frozen=True)
class Custom(Event):
    """What an app's code gave to LangGraph's stream writer. Its data is the value alone."""

    kind = "custom"
    value: JsonValue


@dataclass(frozen=True)
class Compaction(Event):
    """From now on, the model is shown less of the conversation. The counts are totals for the thread."""

    kind = "compaction"
    cause: Literal["threshold", "window", "overflow", "refused"]
    cleared_results: int
    summarized_messages: int


@dataclass(frozen=True)
class ToolCall(Event):
    kind = "tool_call"
    id: str
    name: str
    input: JsonValue


@dataclass(frozen=True)
class ToolOutput(Event):
    """A piece of what a call's command has printed, while it runs."""

    kind = "tool_output"
    id: str
    stream: Literal["stdout", "stderr"]
    text: str


@dataclass(frozen=True)
class ToolResult(Event):
    kind = "tool_result"
    id: str
    name: str
    output: JsonValue
    status: Literal["success", "error"]


@dataclass(frozen=True)
class WorkspaceReset(Event):
    kind = "workspace_reset"
    reason: str


@dataclass(frozen=True)
class PlanUpdate(Event):
    kind = "plan_update"
    todos: list[JsonObject]
    tool_call_id: str


@dataclass(frozen=True)
class FrontEndEvent(Event):
    """Only a run that an AG-UI client started has these, and only AG-UI shows them."""


@dataclass(frozen=True)
class Reply(FrontEndEvent):
    """The text and calls that follow are of the agent's reply to the message with this id."""

    after: str


@dataclass(frozen=True)
class CallStart(FrontEndEvent):
    """The model has begun to write a call. It is not made until its ToolCall."""

    id: str
    name: str


@dataclass(frozen=True)
class CallArguments(Text, FrontEndEvent):
    """A piece of a call's arguments. Its `message_id` is the call's id."""


@dataclass(frozen=True)
class StateChange(FrontEndEvent):
    values: JsonObject
    """The whole state, but for the conversation."""
