"""The events of a stream. Each is a name and its data, and the usual ones have typed fields too."""

from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar, overload

from threadyard.client.results import Usage, parse

T = TypeVar("T")


class Event(NamedTuple):
    """One event of a run's stream. The usual ones come as subclasses, with typed fields."""

    name: str
    """The event's name in the API."""
    data: Any
    """Its data, as the API sent it."""


class _Key(Generic[T]):
    """A field that reads one key of an event's data."""

    def __init__(self, key: str) -> None:
        self._key = key

    @overload
    def __get__(self, event: None, owner: type) -> Self: ...
    @overload
    def __get__(self, event: Event, owner: type) -> T: ...
    def __get__(self, event: Event | None, owner: type) -> Any:
        return self if event is None else event.data.get(self._key)


class _Text(Event):
    @property
    def text(self) -> str:
        """The piece of text."""
        return str(self.data)


class Chunk(_Text):
    """A piece of the model's text."""


class Reasoning(_Text):
    """A piece of the model's reasoning."""


class ToolCall(Event):
    """The model has called a tool."""

    id = _Key[str]("id")
    """The call's id."""
    tool = _Key[str]("name")
    """The tool's name."""
    input = _Key[Any]("input")
    """The call's arguments."""


class ToolOutput(Event):
    """A piece of what a command has printed, while it runs."""

    id = _Key[str]("id")
    """The id of the call that it belongs to."""
    stream = _Key[Literal["stdout", "stderr"]]("stream")
    """Where the command printed it."""
    text = _Key[str]("text")
    """The piece of text."""


class ToolResult(Event):
    """A tool call has ended."""

    id = _Key[str]("id")
    """The id of the call that it belongs to."""
    tool = _Key[str]("name")
    """The tool's name."""
    output = _Key[Any]("output")
    """What the tool returned, or its error."""
    status = _Key[Literal["success", "error"]]("status")
    """Whether the call succeeded."""


class Interrupt(Event):
    """A question, such as an approval, for whose answer the thread now waits."""

    id = _Key[str]("interruptId")
    """The id by which `runs.resume` answers it."""
    kind = _Key[str]("kind")
    """The kind of question."""
    detail = _Key[Any]("detail")
    """What is asked about, such as the command."""


class Done(Event):
    """A run's last event. Its `output` is the state, `{"error": …}` or `{"cancelled": True}`."""

    output = _Key[Any]("output")
    """The route's output."""
    stop_reason = _Key[str | None]("stop_reason")
    """Why the model's last reply stopped early, if it did."""

    @property
    def usage(self) -> Usage:
        """The tokens that the run used."""
        return parse(Usage, self.data.get("usage", {}))


_CLASSES: dict[str, type[Event]] = {
    "chunk": Chunk,
    "reasoning": Reasoning,
    "tool_call": ToolCall,
    "tool_output": ToolOutput,
    "tool_result": ToolResult,
    "interrupt": Interrupt,
    "done": Done,
}


def event_of(name: str, data: object) -> Event:
    return _CLASSES.get(name, Event)(name, data)
