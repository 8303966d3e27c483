"""Translate the parts of LangGraph's stream into a run's events."""

from collections.abc import Callable
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.types import Interrupt, StreamMode

from threadyard.agents.events import Custom, Event, MessageChange
from threadyard.agents.programs.output import json_safe
from threadyard.agents.programs.program import Program
from threadyard.agents.streaming import Noticed, TapOffer, events_of
from threadyard.runs.events.draft import Draft
from threadyard.runs.events.graph_calls import GraphCalls

INTERRUPT = "__interrupt__"


class Part(NamedTuple):
    namespace: tuple[str, ...]
    mode: str
    data: Any


class PartReader:
    """Reads the stream of an agent, workflow or chain. An agent's middleware reports its calls and subagents."""

    modes: tuple[StreamMode, ...] = ("messages", "custom", "values")
    subgraphs = False

    def __init__(self, publish: Callable[[Event], None], draft: Draft) -> None:
        self.state: object = {}
        self.interrupts: dict[str, Interrupt] = {}
        self.is_at_breakpoint = False
        self._publish = publish
        self._draft = draft

    def read(self, part: Part) -> None:
        if part.namespace or isinstance(part.data, TapOffer):
            return
        match part[1:]:
            case "updates", {"__interrupt__": ()}:
                self.is_at_breakpoint = True
            case "messages", (AIMessage() as message, source):
                for piece in events_of(message):
                    self._publish(piece)
                    self._draft.add(piece, source["langgraph_node"])
            case "custom", Noticed(notices):
                self._draft.notices = notices
            case "custom", Event() as event:
                self._publish(event)
            case "custom", value:
                self._publish(Custom(json_safe(value)))
            case "values", {"__interrupt__": raised}:
                self.interrupts |= {interrupt.id: interrupt for interrupt in raised}
            case "values", values:
                self.state = values
                self._draft.restart(values)


class GraphPartReader(PartReader):
    """Reads the stream of an app's own graph, with its subgraphs. Several of its nodes may write at once."""

    modes = (*PartReader.modes, "updates")
    subgraphs = True

    def __init__(self, publish: Callable[[Event], None], draft: Draft) -> None:
        super().__init__(publish, draft)
        self._calls = GraphCalls(publish)
        self._message_id: str | None = None

    def read(self, part: Part) -> None:
        namespace, mode, data = part
        match mode, data:
            case "messages", (BaseMessage() as message, _):
                self._calls.note_written(message)
                if isinstance(message, AIMessage):
                    self._write(message)
            case "updates", dict():
                self._calls.read_update(data)
                super().read(part)
            case "values", _:
                self._calls.read_state(namespace, data)
                super().read(part)
            # A declared agent that is a subgraph has its calls read from its messages, like any other.
            case "custom", _ if not (namespace and isinstance(data, Event)):
                super().read(Part((), mode, data))

    def _write(self, message: AIMessage) -> None:
        for piece in events_of(message, message.id):
            if message.id and message.id != self._message_id:
                self._message_id = message.id
                self._publish(MessageChange(message.id))
            self._publish(piece)


def reader_for(program: Program, publish: Callable[[Event], None], draft: Draft) -> PartReader:
    return (GraphPartReader if program.route.kind == "graph" else PartReader)(publish, draft)
