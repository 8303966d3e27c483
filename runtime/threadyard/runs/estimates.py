"""Estimate the tokens of a model call whose provider reports none, as when it is cancelled or breaks off."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil

from langchain_core.messages import AIMessageChunk, BaseMessage

from threadyard.agents.compaction.sizes import CHARS_PER_TOKEN, estimate
from threadyard.agents.models.content import reasoning_of, text_of
from threadyard.agents.models.taps import Tap
from threadyard.storage.usage import Usage


@dataclass
class Exchange:
    """What a call has sent and received. It is measured only if need be."""

    prompt: Sequence[BaseMessage]
    tools: object
    pieces: list[BaseMessage] = field(default_factory=list)
    tap: Tap | None = None

    @property
    def has_answer(self) -> bool:
        return bool(self.pieces or (self.tap and self.tap.characters))

    def estimate(self, reply: BaseMessage | None = None) -> Usage:
        """Without the whole reply, the pieces that arrived count."""
        sent = sum(map(estimate, self.prompt)) + len(str(self.tools or "")) / CHARS_PER_TOKEN
        if reply is None and self.tap and self.tap.is_open:
            received = self.tap.characters
        else:
            received = sum(map(_characters, [reply] if reply else self.pieces))
        return Usage(input_tokens=ceil(sent), output_tokens=ceil(received / CHARS_PER_TOKEN))


def _characters(piece: BaseMessage) -> int:
    calls = piece.tool_call_chunks if isinstance(piece, AIMessageChunk) else getattr(piece, "tool_calls", ())
    return len(text_of(piece)) + len(reasoning_of(piece)) + sum(len(str(call["args"] or "")) for call in calls)
