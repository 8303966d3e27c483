"""Read the events of Threadyard's own streams back from their names and data. No I/O."""

from dataclasses import fields
from typing import Any

from threadyard.agents import events, subagent_events
from threadyard.agents.events import Event
from threadyard.runs.events.endings import Cancelled, Completed, Ending, Failed, Parked
from threadyard.storage.pauses import Pause, Prompt
from threadyard.storage.usage import Usage

_WITH_FIELDS = {
    each.kind: each
    for each in (
        events.ToolCall,
        events.ToolOutput,
        events.ToolResult,
        events.PlanUpdate,
        events.Compaction,
        events.WorkspaceReset,
        subagent_events.SubagentStart,
        subagent_events.SubagentMessage,
        subagent_events.SubagentToolCall,
        subagent_events.SubagentToolOutput,
        subagent_events.SubagentToolResult,
        subagent_events.SubagentPlanUpdate,
        subagent_events.SubagentFinished,
    )
}


class Decoder:
    def __init__(self) -> None:
        self._message_id: str | None = None
        self._prompts: list[Prompt] = []

    def event(self, name: str, data: Any) -> Event | None:
        """An event that is not known is read as a bare one. After an interrupt, only other interrupts count."""
        if name == "interrupt":
            self._prompts.append(_prompt(data))
        if self._prompts:
            return None
        match name, data:
            case "chunk" | "reasoning", str():
                return (events.Chunk if name == "chunk" else events.Reasoning)(data, self._message_id)
            case "message", {"id": str(message_id)}:
                self._message_id = message_id
                return None
            case "custom", _:
                return events.Custom(data)
            case "subagent.end", {"error": _}:
                return _built(subagent_events.SubagentFailed, data)
            case _, dict() if name in _WITH_FIELDS:
                return _built(_WITH_FIELDS[name], data)
        return Event()

    def ending(self, done: Any) -> Ending:
        """`done` is the data of the last event, or empty if the stream had none."""
        output, usage = done.get("output"), Usage(**done["usage"]) if done.get("usage") else None
        if self._prompts:
            pause = Pause(route="", tenant="", params={}, decisions={}, prompts=self._prompts)
            return Parked(output, pause, usage=usage)
        match output:
            case {"error": str(error), **rest} if not rest:
                return Failed(error, stop_reason=done.get("stop_reason"), usage=usage)
            case {"cancelled": True, **rest} if not rest:
                return Cancelled(usage=usage)
        return Completed(output, usage=usage)


def _built(kind: type[Event], data: dict[str, Any]) -> Event:
    names = [field.name for field in fields(kind)]
    if missing := [name for name in names if name not in data]:
        raise ValueError(f"A {kind.kind} event lacks {', '.join(missing)}.")
    return kind(**{name: data[name] for name in names})


def _prompt(data: Any) -> Prompt:
    match data:
        case {"interruptId": str(prompt_id), "kind": str()} if prompt_id:
            return Prompt(id=prompt_id, key="", value=data)
    raise ValueError("An interrupt event lacks its interruptId or its kind.")
