"""Write the parts of LangGraph's stream to a run's log, in the modes that clients have asked for."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain_core.messages import BaseMessage, BaseMessageChunk
from langchain_core.messages.utils import message_chunk_to_message
from langgraph.constants import TAG_HIDDEN
from langgraph.errors import GraphBubbleUp
from langgraph.types import StreamMode

from threadyard.agents.events import Event
from threadyard.agents.programs.program import Program
from threadyard.agents.redaction import Redactor
from threadyard.agents.streaming import Noticed
from threadyard.runs.events.stream_parts import INTERRUPT, Part
from threadyard.runs.modes.debug import with_addresses
from threadyard.runs.modes.disclosure import Disclosure
from threadyard.runs.modes.encoding import Encoder
from threadyard.runs.modes.lifecycle import Lifecycle
from threadyard.runs.modes.log import ModeLog
from threadyard.runs.modes.protocol import PROTOCOL, ProtocolWriter
from threadyard.runs.modes.shapes import api_tool_event, own_shape

DIAGNOSTIC = frozenset({"tasks", "checkpoints", "debug", "events"})
"""They show all that a graph holds, so they need full access."""

# Every run has values and custom from LangGraph, and most have messages. No other can be asked for after its start.
_SOURCES: dict[str, StreamMode] = {
    "updates": "updates",
    "tasks": "tasks",
    "checkpoints": "checkpoints",
    "debug": "debug",
    "tools": "tools",
    "lifecycle": "tasks",
}
_PROTOCOL_SOURCES: frozenset[StreamMode] = frozenset({"updates", "tools", "tasks"})


class ModeWriter:
    def __init__(self, log: ModeLog, program: Program, redact: Redactor) -> None:
        self._log, self._program, self._redact = log, program, redact
        self._encode = Encoder(redact, full_access=program.full_access)
        # A declared agent keeps no private messages.
        self._disclosure = None if program.full_access or program.route.kind == "agent" else Disclosure()
        self._lifecycle = Lifecycle(self._put_lifecycle)
        self._messages: dict[str | None, BaseMessage | None] = {}
        self._tool_names: dict[str, str] = {}
        self._has_checkpoints = PROTOCOL in log.modes and program.full_access and program.checkpointed
        self._protocol = ProtocolWriter(
            log, redact, full_access=program.full_access, has_checkpoints=self._has_checkpoints
        )

    @property
    def needs(self) -> set[StreamMode]:
        """The modes to ask LangGraph for."""
        needed = {_SOURCES[mode] for mode in self._log.modes if mode in _SOURCES}
        if PROTOCOL in self._log.modes:
            needed |= _PROTOCOL_SOURCES
        return needed | {"checkpoints"} if self._has_checkpoints else needed

    @property
    def shows_checkpoints(self) -> bool:
        return not self.needs.isdisjoint(("checkpoints", "debug"))

    @property
    def needs_subgraphs(self) -> bool:
        return self._log.subgraphs or not self._log.modes.isdisjoint(("lifecycle", PROTOCOL))

    @property
    def needs_events(self) -> bool:
        return "events" in self._log.modes and self._program.full_access

    @contextmanager
    def ending_subgraphs(self) -> Iterator[None]:
        """Report an end for each subgraph that the run leaves open."""
        try:
            yield
        except BaseException as error:
            failure = error if isinstance(error, Exception) and not isinstance(error, GraphBubbleUp) else None
            if isinstance(error, Exception):
                self._lifecycle.end_all(failure)
            self._protocol.end(failure, is_cut_short=True)
            raise
        self._lifecycle.end_all(None)
        self._protocol.end(None, is_cut_short=False)

    def write(self, given: Part) -> None:
        if not (modes := self._log.modes) or (part := own_shape(given)) is None:
            return
        if self._disclosure and (part := self._disclosure.of(part)) is None:
            return
        namespace, mode, data = part
        if PROTOCOL in modes:
            self._write_protocol(part)
        if mode == "tasks" and "lifecycle" in modes:
            self._lifecycle.read(namespace, data)
        if namespace and not self._log.subgraphs:
            return
        if mode == "messages":
            self._write_message(namespace, *data)
        elif mode in modes and (shown := self._shown(part)):
            self._put(mode, mode, namespace, self._tool_event(*shown) if mode == "tools" else shown[0])

    def _write_protocol(self, part: Part) -> None:
        if part.mode == "tasks":
            self._protocol.lifecycle.read(part.namespace, part.data)
        if part.mode == "messages":
            self._protocol.write(part)
        elif shown := self._shown(part):
            self._protocol.write(part._replace(data=shown[0]))

    def _put(self, mode: str, name: str, namespace: tuple[str, ...], data: object) -> None:
        self._log.append(mode, name, namespace, self._encode(data))

    def _put_lifecycle(self, namespace: tuple[str, ...], data: Mapping[str, object]) -> None:
        self._put("lifecycle", "lifecycle", namespace, data)

    def _shown(self, part: Part) -> tuple[Any] | None:
        """What the client may see of a part, if anything."""
        match part:
            case _, "custom", Event() | Noticed():
                return None
            case _, "tools", data:
                return (self._disclosed_call(data),)
            case _, "events", {"tags": tags} if TAG_HIDDEN in tags:
                return None
            case _, "debug", data if self._program.full_access:
                return (with_addresses(data),)
            case _, mode, data if mode == "custom" or self._program.full_access:
                return (data,)
            case (), "values", data if self._program.checkpointed or "output" in data:
                return (self._presented(data),)
            case (), "updates", dict(data) if self._program.checkpointed:
                return ({node: each if node == INTERRUPT else self._presented(each) for node, each in data.items()},)
        return None

    def _presented(self, values: Any) -> object:
        if isinstance(values, list):
            return [self._presented(each) for each in values]
        shown = None if values is None else self._program.present(values)
        has_interrupts = isinstance(values, Mapping) and INTERRUPT in values and isinstance(shown, dict)
        return {**shown, INTERRUPT: values[INTERRUPT]} if has_interrupts else shown  # type: ignore[dict-item]

    def _disclosed_call(self, data: Mapping[str, Any]) -> Mapping[str, object]:
        if data["event"] == "tool-error":
            return {**data, "message": self._redact(data["message"])}
        # A tool may return a Command, whose update holds private keys.
        is_private = not (self._program.full_access or isinstance(data.get("output", ""), BaseMessage | str))
        return {**data, "output": None} if is_private else data

    def _tool_event(self, data: Mapping[str, Any]) -> Mapping[str, object]:
        return api_tool_event(data, self._tool_names.setdefault(data["tool_call_id"], data.get("tool_name", "")))

    def _write_message(self, namespace: tuple[str, ...], message: BaseMessage, metadata: Mapping[str, object]) -> None:
        if not self._program.full_access:
            metadata = {key: value for key, value in metadata.items() if key.startswith("langgraph_")}
        if "messages-tuple" in self._log.modes:
            self._put("messages-tuple", "messages", namespace, [message, metadata])
        if "messages" not in self._log.modes:
            return
        if message.id not in self._messages:
            self._put("messages", "messages/metadata", namespace, {message.id: {"metadata": metadata}})
        if not isinstance(message, BaseMessageChunk):
            self._messages[message.id] = None
            self._put("messages", "messages/complete", namespace, [message])
            return
        earlier = self._messages.get(message.id)
        whole = self._messages[message.id] = earlier + message if isinstance(earlier, BaseMessageChunk) else message
        self._put("messages", "messages/partial", namespace, [message_chunk_to_message(whole)])
