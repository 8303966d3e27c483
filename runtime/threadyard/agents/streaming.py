"""Turn what a model streams into events."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from langchain_core.messages import AIMessage

from threadyard.agents.events import Chunk, Event, Reasoning
from threadyard.agents.models.content import reasoning_of, text_of
from threadyard.agents.models.record import record_of
from threadyard.agents.models.taps import Tap, was_sent


@dataclass(frozen=True)
class Noticed:
    """Tells the run what notices a request has, in case it is cancelled during the reply. No client gets it."""

    notices: dict[str, str]


@dataclass(frozen=True)
class TapOffer(Event):
    """Asks the run to connect a model call's tap. No client gets it.

    It goes through the stream writer before the call. So by the time that the run connects, it has published all that
    was written earlier, and what is written later comes after the call's last delta.
    """

    tap: Tap
    as_text: Callable[[str], Event] | None = None
    """Makes the event for a piece of text, if the call is a subagent's."""


def events_of(piece: AIMessage, message_id: str | None = None) -> Iterator[Reasoning | Chunk]:
    """The events for a message in LangGraph's stream. A reply that has been checked was streamed before that."""
    if record_of(piece) or was_sent(piece):
        return
    if reasoning := reasoning_of(piece):
        yield Reasoning(reasoning, message_id)
    if text := text_of(piece):
        yield Chunk(text, message_id)
