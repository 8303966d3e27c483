"""Encode a graph's values as the JSON that LangGraph's clients read."""

import base64
from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import orjson
from langchain_core.messages import BaseMessage
from langgraph.types import Interrupt, Send
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from threadyard.agents.programs.output import json_safe
from threadyard.agents.redaction import Redactor
from threadyard.runs.graphs.user import AuthUser

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_PASSTHROUGH_DATACLASS
_LARGEST = 2**63
# A tool's artifact, and any field that an app has added, are for the app alone.
_PUBLIC_FIELDS = frozenset(
    {"id", "type", "role", "name", "content", "tool_call_id", "status", "usage_metadata", "chunk_position"}
    | {"tool_calls", "invalid_tool_calls", "tool_call_chunks"}
)


class Encoder:
    def __init__(self, redact: Redactor, *, full_access: bool) -> None:
        """Without `full_access`, a message's provider fields and artifact stay on the server."""
        self._redact = redact
        self._full_access = full_access

    def __call__(self, value: object) -> bytes:
        try:
            return orjson.dumps(value, self._plain, _OPTIONS)
        except TypeError:
            return orjson.dumps(self._mended(value), self._plain, _OPTIONS)

    def _mended(self, value: object, within: tuple[int, ...] = ()) -> object:
        """The value without what JSON cannot hold: half a surrogate pair, a huge number, an odd key or a cycle."""
        if id(value) in within or len(within) > 100:
            return f"<{type(value).__name__}>"
        within = (*within, id(value))
        match value:
            case None | float() | str():
                return json_safe(value)
            case int():
                return value if -_LARGEST <= value < _LARGEST else str(json_safe(value))
            case dict():
                return {json_safe(str(key)): self._mended(item, within) for key, item in value.items()}
            case list():
                return [self._mended(item, within) for item in value]
        return self._mended(self._plain(value), within)

    def _plain(self, value: object) -> object:
        """One level of a value that is not JSON's own."""
        match value:
            case BaseMessage() if self._full_access:
                # As `dict(value)`, which is several times slower, and this runs for every token.
                own = {name: field for name, field in vars(value).items() if name[0] != "_"}
                return own | (value.model_extra or {})
            case BaseMessage():
                public = {name: field for name, field in value if name in _PUBLIC_FIELDS}
                return {**public, "additional_kwargs": {}, "response_metadata": {}}
            case Interrupt(response_schema=dict(schema)):
                return {"value": value.value, "id": value.id, "response_schema": schema}
            case Interrupt():
                return {"value": value.value, "id": value.id}
            case AuthUser():
                return {"identity": value.identity}
            case BaseException():
                return {"error": type(value).__name__, "message": self._redact(str(value))}
            case Send():
                return {"node": value.node, "input": value.arg}
        return _opened(value)


def _opened(value: object) -> object:
    match value:
        case Mapping():
            return dict(value)
        case BaseModel():
            return _dumped(value)
        case tuple() if hasattr(value, "_asdict"):
            return value._asdict()
        case set() | frozenset() | tuple():
            return list(value)
        case bytes() | bytearray():
            return base64.b64encode(value).decode()
        case _ if is_dataclass(value) and not isinstance(value, type):
            return {field.name: getattr(value, field.name, None) for field in fields(value)}
    try:
        return to_jsonable_python(value)
    except (ValueError, TypeError):
        return f"<{type(value).__name__}>"


def _dumped(model: BaseModel) -> object:
    """By the model's own serializers and exclusions. Messages in it are left for the encoder."""
    dumped = model.model_dump(warnings=False)
    if isinstance(dumped, dict):
        dumped |= {name: value for name, value in model if name in dumped and _has_messages(value)}
    return dumped


def _has_messages(value: object) -> bool:
    return any(isinstance(item, BaseMessage) for item in (value if isinstance(value, list) else [value]))
