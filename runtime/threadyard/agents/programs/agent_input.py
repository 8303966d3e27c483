"""What a client may send to an agent. It is checked before admission, since a history cannot be corrected."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, cast

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    is_data_content_block,
)
from pydantic import (
    AfterValidator,
    AliasPath,
    BaseModel,
    Field,
    JsonValue,
    TypeAdapter,
    create_model,
    field_validator,
    model_validator,
)

from threadyard.agents.capabilities.state import UNCHANGED
from threadyard.agents.file_parts import file_part
from threadyard.agents.models.record import KEY, Record
from threadyard.errors import StartupError
from threadyard.loading.route import Route
from threadyard.specs.base import JsonObject
from threadyard.specs.fail_fast import FailFast

# Every later step of the thread handles each of them again, on the event loop.
MAX_MESSAGES = 10_000

_KEEPS_FILES = "threadyard_keeps_files"
_ROLES = {"HumanMessage": "user", "AIMessage": "assistant", "SystemMessage": "system", "ToolMessage": "tool"}


def _check_attachment(part: JsonObject) -> None:
    """Only what no provider takes. If the route's own provider refuses a part, the turn's input is withdrawn."""
    if is_data_content_block(part) and "base64" in part and not part.get("mime_type"):
        raise ValueError(f"a part of type {part['type']} needs 'mime_type'")


class InputToolCall(BaseModel):
    id: str = Field(min_length=1)
    name: str = Field(min_length=1)
    args: JsonObject


class InputMessage(BaseModel):
    """Other keys are ignored, so that a message from a thread's state can be sent as it is."""

    role: Literal["user", "assistant", "system", "tool"]
    content: str | list[JsonObject]
    id: str | None = Field(None, min_length=1)
    name: str | None = None
    tool_calls: list[InputToolCall] = []
    tool_call_id: str | None = None
    status: Literal["success", "error"] = "success"
    keeps_files: JsonValue = Field(None, alias=_KEEPS_FILES)
    sent: str | None = Field(None, validation_alias=AliasPath("response_metadata", KEY, "sent"), max_length=64)

    @model_validator(mode="before")
    @classmethod
    def _out_of_its_envelope(cls, given: object) -> object:
        """LangChain's own loader is not used: it would build whatever class a client names."""
        match given:
            case {"lc": 1, "type": "constructor", "id": [*_, str(name)], "kwargs": dict(fields), **others}:
                role = _ROLES.get(name.removesuffix("Chunk"), name)
                return {**fields, "role": role, _KEEPS_FILES: others.get(_KEEPS_FILES)}
        return given

    @field_validator("content")
    @classmethod
    def _parts_can_be_sent(cls, content: str | list[JsonObject]) -> str | list[JsonObject]:
        for part in [] if isinstance(content, str) else content:
            if not isinstance(part.get("type"), str):
                raise ValueError("each part needs a type")
            if part["type"] == "text" and not isinstance(part.get("text"), str):
                raise ValueError("a text part needs text")
            _check_attachment(part)
        return content

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        if (self.role == "tool") != bool(self.tool_call_id):
            raise ValueError("a tool message, and no other, has a tool_call_id")
        if self.tool_calls and self.role != "assistant":
            raise ValueError("only an assistant message has tool_calls")
        return self

    def message(self) -> AnyMessage:
        fields = self.model_dump(include={"content", "id", "name"})
        match self.role:
            case "user":
                marks = Record(keeps_files=bool(self.keeps_files), sent=self.sent or "")
                record = {name: value for name, value in marks.items() if value}
                return HumanMessage(**fields, response_metadata={KEY: record} if record else {})
            case "system":
                return SystemMessage(**fields)
            case "assistant":
                return AIMessage(**fields, tool_calls=[call.model_dump() for call in self.tool_calls])
            case "tool":
                return ToolMessage(**fields, tool_call_id=self.tool_call_id, status=self.status)


def _has_few_calls(messages: list[InputMessage]) -> list[InputMessage]:
    if sum(len(message.tool_calls) for message in messages) > MAX_MESSAGES:
        raise ValueError(f"they have more than {MAX_MESSAGES:,} tool calls")
    return messages


_Messages = Annotated[list[InputMessage], Field(max_length=MAX_MESSAGES), AfterValidator(_has_few_calls)]


def has_files(raw: JsonObject) -> bool:
    """Whether an input that has not been checked yet has a file that an agent would save."""
    messages = raw.get("messages")
    return isinstance(messages, list) and any(map(_has_files, messages))


def without_uploads(raw: JsonObject) -> JsonObject:
    """An input that `has_files`, marked so that none is saved. It is stored so, for whichever replica runs it."""
    messages = cast(list[JsonObject], raw["messages"])
    return {**raw, "messages": [{**each, _KEEPS_FILES: True} if _has_files(each) else each for each in messages]}


def _has_files(message: object) -> bool:
    places = (message, message.get("kwargs")) if isinstance(message, dict) else ()
    contents = (place.get("content") for place in places if isinstance(place, dict))
    return any(file_part(part) for content in contents if isinstance(content, list) for part in content)


def agent_input(route: Route) -> Callable[[JsonObject], dict[str, object]]:
    """What turns a request's input into the graph's: messages, the route's state, and its dynamic segments."""
    state = route.state or BaseModel
    own = route.state.model_fields if route.state else {}
    fields: dict[str, Any] = {"messages": (_Messages, [])}
    for name in route.params:
        if name == "messages":
            raise StartupError(f"{route.source}: a segment named messages hides the agent's input. Rename its folder.")
        if name not in own:
            fields[f"[{name}]"] = (str | list[str] if f"...{name}]" in route.path else str, Field(None, alias=name))
    model = create_model("Input", __base__=state, __cls_kwargs__={"extra": "forbid"}, **fields)
    validator = FailFast(TypeAdapter(model))

    def prepare(raw: JsonObject) -> dict[str, object]:
        given = validator.validate(raw)
        update = {name: getattr(given, name) if name in given.model_fields_set else UNCHANGED for name in own}
        return update | {"messages": [message.message() for message in given.messages]}

    return prepare
