"""Threads, state and events as clients see them."""

import json
from collections.abc import Mapping
from contextvars import ContextVar

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot
from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from threadyard.agents.events import Event, Text, ToolResult
from threadyard.agents.models.record import record_of
from threadyard.agents.subagent_events import SubagentToolResult
from threadyard.runs.endings import Cancelled, Completed, Detached, Ended, Ending, Failed, Parked
from threadyard.specs.units import format_time
from threadyard.storage.threads import Thread

_enveloped = ContextVar("enveloped", default=False)
_CLASSES = {"human": "HumanMessage", "ai": "AIMessage", "system": "SystemMessage", "tool": "ToolMessage"}
_ROLES = {"human": "user", "ai": "assistant"}
# JSON allows these raw, but many clients split lines at them.
_LINE_BREAKS = {"\x85": r"\u0085", "\u2028": r"\u2028", "\u2029": r"\u2029"}


class MessageFormat:
    """Sets the format for all that is encoded during a request. One process can serve several apps."""

    def __init__(self, app: ASGIApp, name: str) -> None:
        self._app = app
        self._name = name

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        token = _enveloped.set(self._name == "langchain")
        try:
            await self._app(scope, receive, send)
        finally:
            _enveloped.reset(token)


def encode(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_message)
    for character, escape in _LINE_BREAKS.items():
        text = text.replace(character, escape)
    # A model can send half of a surrogate pair, and Python's escape for one is also JSON's.
    return text.encode(errors="backslashreplace")


class Json(JSONResponse):
    def render(self, content: object) -> bytes:
        return encode(content)


def _message(message: object) -> object:
    if not isinstance(message, BaseMessage):
        # A model is opened one level at a time, so that messages inside it get the same format.
        return dict(message) if isinstance(message, BaseModel) else to_jsonable_python(message, fallback=str)
    return _envelope(message) if _enveloped.get() else _flat(message)


def _envelope(message: BaseMessage) -> Mapping[str, object]:
    """As LangChain for JavaScript writes a message. The provider's own fields stay on the server in either format."""
    kwargs = {key: value for key, value in _flat(message).items() if key not in ("type", "role") and value is not None}
    kwargs |= {"additional_kwargs": {}, "response_metadata": {}}
    if isinstance(message, AIMessage):
        kwargs |= {
            "tool_calls": [{**call, "type": "tool_call"} for call in message.tool_calls],
            "invalid_tool_calls": [],
        }
    if isinstance(message, ChatMessage):
        kwargs["role"] = message.role
    name = _CLASSES.get(message.type, type(message).__name__)
    return {"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", name], "kwargs": kwargs}


def _flat(message: BaseMessage) -> Mapping[str, object]:
    role = _ROLES.get(message.type, message.type)
    flat: dict[str, object] = {"id": message.id, "type": message.type, "role": role, "content": message.content}
    if isinstance(message, AIMessage) and message.tool_calls:
        flat["tool_calls"] = [{"id": c["id"], "name": c["name"], "args": c["args"]} for c in message.tool_calls]
    if isinstance(message, ToolMessage):
        flat |= {"tool_call_id": message.tool_call_id, "status": message.status}
    if stop_reason := record_of(message).get("stop_reason"):
        flat["stop_reason"] = stop_reason
    if message.name:
        flat["name"] = message.name
    return flat


def thread_body(thread: Thread) -> Mapping[str, object]:
    return {
        "thread_id": thread.id,
        "created_at": format_time(thread.created_at),
        "updated_at": format_time(thread.updated_at),
        "metadata": {**thread.metadata, "parked_route": thread.pause.route} if thread.pause else thread.metadata,
        "status": thread.status,
        **({"usage": vars(thread.usage)} if any(vars(thread.usage).values()) else {}),
        **({"last_error": thread.last_error} if thread.last_error else {}),
    }


def parked_body(parked: Parked) -> Mapping[str, object]:
    state = parked.output if isinstance(parked.output, Mapping) else {"output": parked.output}
    return {**state, "interrupts": [prompt.value for prompt in parked.pause.prompts]}


def pending_body(thread: Thread) -> Mapping[str, object]:
    prompts = thread.pause.prompts if thread.pause else []
    return {"interrupts": [{"interruptId": each.id, "resumeKey": each.key, "value": each.value} for each in prompts]}


def state_body(state: StateSnapshot) -> Mapping[str, object]:
    return {
        "config": _address(state.config),
        "created_at": state.created_at,
        "metadata": state.metadata,
        "next": state.next,
        "parent_config": _address(state.parent_config) if state.parent_config else None,
        "values": state.values,
    }


def _address(config: RunnableConfig) -> Mapping[str, object]:
    known = config["configurable"]
    return {"configurable": {key: known.get(key, "") for key in ("thread_id", "checkpoint_ns", "checkpoint_id")}}


def frame(event: Event | Ending) -> bytes:
    prompts = event.pause.prompts if isinstance(event, Parked) else ()
    return b"".join(
        [*(named_frame("interrupt", prompt.value) for prompt in prompts), named_frame(*_name_and_data(event))]
    )


def event_data(event: Event) -> Mapping[str, object]:
    if not (_enveloped.get() and isinstance(event, ToolResult | SubagentToolResult)):
        return vars(event)
    content = event.output if isinstance(event.output, str) else encode(event.output).decode()
    message = ToolMessage(content, tool_call_id=event.id, name=event.name, status=event.status)
    # LangChain makes up an id, which would match no message in the state.
    message.id = None
    return {**vars(event), "output": message}


def named_frame(name: str, data: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), encode(data))


def _name_and_data(event: Event | Ending) -> tuple[str, object]:
    match event:
        case Text(text):
            return event.kind, text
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
