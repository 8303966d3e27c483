"""Translate a run's events into this API's Server-Sent Events."""

from collections.abc import Mapping

from langchain_core.messages import ToolMessage

from threadyard.agents.events import Custom, Event, FrontEndEvent, Text, ToolResult
from threadyard.agents.subagent_events import SubagentToolResult
from threadyard.runs.events.endings import Cancelled, Completed, Detached, Ended, Ending, Failed, Parked
from threadyard.server.http.encoding import encode, uses_langchain_format
from threadyard.server.http.sse import named_frame


def frame(event: Event | Ending) -> bytes:
    if isinstance(event, FrontEndEvent):
        return b""
    if isinstance(event, Text):
        return named_frame(event.kind, event.text)
    last = named_frame(*name_and_data(event))
    if not isinstance(event, Parked):
        return last
    return b"".join([*(named_frame("interrupt", prompt.value) for prompt in event.pause.prompts), last])


def event_data(event: Event) -> Mapping[str, object]:
    if not (uses_langchain_format() and isinstance(event, ToolResult | SubagentToolResult)):
        return vars(event)
    content = event.output if isinstance(event.output, str) else encode(event.output).decode()
    message = ToolMessage(content, tool_call_id=event.id, name=event.name, status=event.status)
    # LangChain makes up an id, which would match no message in the state.
    message.id = None
    return {**vars(event), "output": message}


def name_and_data(event: Event | Ending) -> tuple[str, object]:
    match event:
        case Text(text):
            return event.kind, text
        case Custom(value):
            return event.kind, value
        case Event():
            return event.kind, event_data(event)
        case Completed(state) | Parked(state):
            return "done", _done(event, state)
        case Failed(error):
            return "done", _done(event, {"error": error})
        case Cancelled():
            return "done", _done(event, {"cancelled": True})
        case Detached(reason):
            return "detached", {"reason": reason}


def _done(ending: Ended, output: object) -> Mapping[str, object]:
    stop_reason = ending.stop_reason if isinstance(ending, Completed | Failed) else None
    known = {"usage": ending.usage and vars(ending.usage), "stop_reason": stop_reason}
    return {"output": output, **{name: value for name, value in known.items() if value}}
