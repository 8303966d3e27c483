"""Encode values as JSON, with messages in the app's format."""

import json
from collections.abc import Mapping
from contextvars import ContextVar
from json.encoder import encode_basestring

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, ToolMessage
from pydantic import BaseModel, ConfigDict
from pydantic_core import to_jsonable_python
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from threadyard.agents.models.record import record_of

_as_langchain = ContextVar("as_langchain", default=False)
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
        token = _as_langchain.set(self._name == "langchain")
        try:
            await self._app(scope, receive, send)
        finally:
            _as_langchain.reset(token)


def uses_langchain_format() -> bool:
    return _as_langchain.get()


def encode(value: object) -> bytes:
    # Most values are tokens, for which `dumps` would take longer to set up than to run.
    if type(value) is str:
        text = encode_basestring(value)
    else:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_message)
    for character, escape in _LINE_BREAKS.items():
        text = text.replace(character, escape)
    # A model can send half of a surrogate pair, and Python's escape for one is also JSON's.
    return text.encode(errors="backslashreplace")


class Json(JSONResponse):
    def render(self, content: object) -> bytes:
        return encode(content)


class UncachedJson(Json):
    def init_headers(self, headers: Mapping[str, str] | None = None) -> None:
        super().init_headers({"cache-control": "no-store", **(headers or {})})


class ResponseModel(BaseModel):
    """The base of a JSON answer's model."""

    model_config = ConfigDict(extra="forbid", json_schema_serialization_defaults_required=True)


def _message(message: object) -> object:
    if not isinstance(message, BaseMessage):
        # A model is opened one level at a time, so that messages inside it get the same format.
        return dict(message) if isinstance(message, BaseModel) else to_jsonable_python(message, fallback=str)
    return _serialized(message) if _as_langchain.get() else _flat(message)


def _serialized(message: BaseMessage) -> Mapping[str, object]:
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
