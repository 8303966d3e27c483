"""Find the tool calls and results of an app's own graph in its messages, and report each once.

A node's update has them as soon as the node ends. The state has them only after the step, but it also has those
that a node wrote as dicts. Both can repeat the whole conversation.
"""

from collections.abc import Callable, Iterator, Mapping

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from threadyard.agents.events import Event, ToolCall, ToolResult
from threadyard.agents.programs.output import json_safe

# As far as a list of updates, an update, and a list in one of its fields.
_DEPTH = 3


class GraphCalls:
    def __init__(self, publish: Callable[[Event], None]) -> None:
        self._publish = publish
        self._written: set[str | None] = set()
        self._seen: set[tuple[str, str | None, str | None]] = set()
        self._namespaces: set[tuple[str, ...]] = set()
        self._latest: dict[str, ToolCall] = {}
        self._unanswered: list[ToolCall] = []

    def note_written(self, message: BaseMessage) -> None:
        """LangGraph has streamed this message, so it is of this run."""
        self._written.add(message.id)

    def read_update(self, updates: Mapping[str, object]) -> None:
        """`updates` is by node. Those that ended before a pause or takeover are replayed, marked as cached."""
        is_replayed = updates.get("__metadata__") == {"cached": True}
        for update in updates.values():
            for message in messages_in(update):
                if is_replayed or message.id in self._written:
                    self._read(message, is_news=not is_replayed)

    def read_state(self, namespace: tuple[str, ...], values: object) -> None:
        """The first state of a graph or subgraph is the one that it starts from."""
        is_news = namespace in self._namespaces
        self._namespaces.add(namespace)
        for message in messages_in(values):
            self._read(message, is_news=is_news)

    def _read(self, message: AIMessage | ToolMessage, *, is_news: bool) -> None:
        if isinstance(message, ToolMessage):
            if self._is_unseen(message, message.tool_call_id) and is_news:
                self._answer(message)
            return
        for each in message.tool_calls:
            if self._is_unseen(message, each["id"]):
                call = ToolCall(each["id"] or "", each["name"], each["args"])
                self._latest[call.id] = call
                # A node may copy a message under a new id.
                if is_news and call not in self._unanswered:
                    self._unanswered.append(call)
                    self._announce(call)

    def _is_unseen(self, message: BaseMessage, call_id: str | None) -> bool:
        # Some providers use a call's id again in a later message.
        if (key := (message.type, message.id, call_id)) in self._seen:
            return False
        self._seen.add(key)
        return True

    def _announce(self, call: ToolCall) -> None:
        self._publish(ToolCall(call.id, call.name, json_safe(call.input)))

    def _answer(self, result: ToolMessage) -> None:
        if call := next((each for each in self._unanswered if each.id == result.tool_call_id), None):
            self._unanswered.remove(call)
        elif call := self._latest.get(result.tool_call_id):
            # It was made before a pause or takeover, and this stream has not had it.
            self._announce(call)
        name = result.name or (call.name if call else "")
        self._publish(ToolResult(result.tool_call_id, name, json_safe(result.content), result.status))


def messages_in(value: object, depth: int = _DEPTH) -> Iterator[AIMessage | ToolMessage]:
    """Those under a private key are left out, as they are from the state that a client sees."""
    if isinstance(value, AIMessage | ToolMessage):
        yield value
    elif depth and isinstance(value, dict):
        for key, item in value.items():
            if not str(key).startswith("_"):
                yield from messages_in(item, depth - 1)
    elif depth and isinstance(value, list | tuple):
        for item in value:
            yield from messages_in(item, depth - 1)
