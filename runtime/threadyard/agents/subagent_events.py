"""Turn a subagent's events into those of the root thread's stream.

Some values go by two names, as clients know both.
"""

from dataclasses import dataclass, replace
from typing import Literal, TypedDict

from pydantic import JsonValue

from threadyard.agents.events import Chunk, Event, PlanUpdate, ToolCall, ToolOutput, ToolResult
from threadyard.agents.streaming import TapOffer
from threadyard.specs.base import JsonObject


class Identity(TypedDict):
    """One dispatch. `call_id` is the parent's call of `task`."""

    call_id: str
    subagent: str
    route_id: str
    depth: int


@dataclass(frozen=True)
class SubagentEvent(Event):
    call_id: str
    subagent: str
    route_id: str
    depth: int


@dataclass(frozen=True)
class SubagentStart(SubagentEvent):
    kind = "subagent.start"
    name: str
    routeId: str


@dataclass(frozen=True)
class SubagentMessage(SubagentEvent):
    kind = "subagent.message"
    chunk: str
    content: str


@dataclass(frozen=True)
class SubagentToolCall(SubagentEvent):
    kind = "subagent.tool_call"
    id: str
    tool: str
    name: str
    input: JsonValue


@dataclass(frozen=True)
class SubagentToolOutput(SubagentEvent):
    kind = "subagent.tool_output"
    id: str
    stream: Literal["stdout", "stderr"]
    text: str


@dataclass(frozen=True)
class SubagentToolResult(SubagentEvent):
    kind = "subagent.tool_result"
    id: str
    tool: str
    name: str
    output: JsonValue
    status: Literal["success", "error"]


@dataclass(frozen=True)
class SubagentPlanUpdate(SubagentEvent):
    kind = "subagent.plan_update"
    todos: list[JsonObject]
    tool_call_id: str


@dataclass(frozen=True)
class SubagentFinished(SubagentEvent):
    kind = "subagent.end"
    final_message: str


@dataclass(frozen=True)
class SubagentFailed(SubagentEvent):
    kind = "subagent.end"
    error: str


def attributed(event: Event, child: Identity) -> Event:
    """An event from a child's stream, for its parent's."""
    match event:
        case Chunk(text):
            return SubagentMessage(**child, chunk=text, content=text)
        case TapOffer(as_text=None):
            return replace(event, as_text=lambda text: SubagentMessage(**child, chunk=text, content=text))
        case ToolCall():
            return SubagentToolCall(**child, tool=event.name, **vars(event))
        case ToolOutput():
            return SubagentToolOutput(**child, **vars(event))
        case ToolResult():
            return SubagentToolResult(**child, tool=event.name, **vars(event))
        case PlanUpdate():
            return SubagentPlanUpdate(**child, **vars(event))
        case _:
            # A grandchild's has its own identity.
            return event
