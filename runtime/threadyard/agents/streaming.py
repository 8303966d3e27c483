"""Turn what a model streams into events."""

from collections.abc import Iterator
from dataclasses import dataclass

from langchain_core.messages import AIMessage

from threadyard.agents.events import Chunk, Reasoning
from threadyard.agents.models.content import reasoning_of, text_of
from threadyard.agents.models.record import record_of


@dataclass(frozen=True)
class Noticed:
    """Tells the run what notices a request has, in case it is cancelled during the reply. No client gets it."""

    notices: dict[str, str]


def events_of(piece: AIMessage, message_id: str | None = None) -> Iterator[Reasoning | Chunk]:
    """The events for a message in LangGraph's stream. A reply that has been checked was streamed before that."""
    if record_of(piece):
        return
    if reasoning := reasoning_of(piece):
        yield Reasoning(reasoning, message_id)
    if text := text_of(piece):
        yield Chunk(text, message_id)
