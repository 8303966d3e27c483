"""Check a model's reply, and repair it, before it enters the history. What is stored can always be sent again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolCallChunk
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.outputs import ChatGenerationChunk

from threadyard.agents.models.calls import pieces_of, repaired
from threadyard.agents.models.content import blocks_of, text_of
from threadyard.agents.models.errors import EmptyReply, IncompleteReply, Stopped
from threadyard.agents.models.record import KEY, Record, StopReason
from threadyard.agents.models.taps import Tap, TapHandler
from threadyard.agents.surrogates import without_surrogates

CALL_BLOCKS = ("function_call", "tool_use")
# The stored calls have these, repaired.
_RAW_ARGUMENTS = ("arguments", "input", "partial_json")
_RAW_CALLS = ("tool_calls", "function_call")
_STOP_REASONS: dict[str, StopReason] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "context_exceeded": "length",
    "refusal": "refusal",
    "content_filter": "content_filter",
    "sensitive": "content_filter",
}
# Servers have many words for a whole reply, such as `eos`, so it is the words for a broken one that are listed.
_BROKEN = (
    *("error", "abort", "cancelled", "incomplete", "network_error", "insufficient_system_resource"),
    *("other", "unexpected_tool_call", "too_many_tool_calls", "missing_thought_signature"),  # Gemini
)
_OUT_OF_ROOM = ("model_length", "context_exceeded")


class Stream(TapHandler):
    """Watches one model's attempts at a reply."""

    # Otherwise each token would make a trip to a worker thread.
    run_inline = True
    raise_error = True

    def __init__(self, on_call: Callable[[str], None], offer: Callable[[Tap], None] | None = None) -> None:
        """`on_call` gets a tool's name as soon as the model has written it. `offer` passes a tap on to the run."""
        self._on_call, self._offer = on_call, offer
        self._has_text = False
        self._pieces: list[AIMessageChunk] = []
        self._taps: list[Tap] = []

    @property
    def has_text(self) -> bool:
        """Whether the client has seen some of a reply, which cannot be taken back."""
        return self._has_text or any(tap.has_text for tap in self._taps)

    def watching(self, client: BaseChatModel) -> BaseChatModel:
        """A shallow copy of the client, which all runs share, that reports here."""
        assert client.callbacks is None or isinstance(client.callbacks, list)
        # LangChain caches this on the instance. Unless the original has it, every copy works it out again.
        getattr(client, "_serialized", None)
        return client.model_copy(update={"callbacks": [*(client.callbacks or ()), self]})

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        self._pieces.clear()

    def on_tap(self, tap: Tap, run_id: UUID) -> None:
        if self._offer:
            tap.is_offered, tap.on_name = True, self._on_call
            self._taps.append(tap)
            self._offer(tap)

    def on_llm_new_token(self, token: object, *, chunk: object = None, **_: Any) -> None:
        if isinstance(chunk, ChatGenerationChunk) and isinstance(piece := chunk.message, AIMessageChunk):
            self._has_text = self._has_text or bool(text_of(piece).strip())
            if piece.tool_call_chunks:
                self._pieces.append(piece)
            for call in pieces_of(piece):
                if call["name"]:
                    self._on_call(call["name"])

    def calls(self) -> list[ToolCallChunk]:
        """The last attempt's tool calls, with their arguments as raw text."""
        return add_ai_message_chunks(*self._pieces).tool_call_chunks if self._pieces else []


@contextmanager
def silence_as_error() -> Iterator[None]:
    """Report a stream with no events as a reply that broke off. LangChain's error looks like a bad request."""
    try:
        yield
    except ValueError as error:
        if str(error).startswith(("No generations found in stream", "No generation chunks were returned")):
            raise IncompleteReply from error
        raise


def checked(
    reply: AIMessage, streamed: Sequence[ToolCallChunk], record: Record, *, reports_finish: bool = True
) -> AIMessage:
    """The message to store for a reply. Raises if it broke off, or has neither text nor a call."""
    finish = _finish_reason(reply) or (None if reports_finish else "stop")
    if finish is None or finish.startswith(_BROKEN):
        raise IncompleteReply(finish)
    stop = next((reason for start, reason in _STOP_REASONS.items() if finish.startswith(start)), None)
    text = text_of(reply)
    calls = repaired(reply, streamed, is_cut_short=bool(stop)) if stop in (None, "length") else []
    if not text.strip() and not calls:
        if finish.startswith(_OUT_OF_ROOM):
            raise ContextOverflowError("The conversation left the model no room for a reply.")
        raise Stopped(stop) if stop else EmptyReply()
    record = {**record, **_native(reply, len(calls))}
    if stop:
        record["stop_reason"] = stop
    fields = {name: value for name, value in reply.additional_kwargs.items() if name not in _RAW_CALLS}
    stored: dict[str, Any] = {
        "content": text,
        "tool_calls": calls,
        "additional_kwargs": fields,
        "response_metadata": {**reply.response_metadata, KEY: record},
    }
    # Models sometimes write half of an escaped surrogate pair, which could be neither stored nor sent back.
    return AIMessage(id=reply.id, usage_metadata=reply.usage_metadata, **without_surrogates(stored))


def _finish_reason(reply: AIMessage) -> str | None:
    """Why the provider says that the reply ended. One that repeats itself in a stream leaves `stopstop`."""
    metadata = reply.response_metadata
    if (metadata.get("prompt_feedback") or {}).get("block_reason"):
        return "content_filter"
    names = ("normalized_finish_reason", "finish_reason", "done_reason")
    # LangChain's word for any reason that it does not know.
    is_unknown = str(metadata.get(names[0])).startswith("other")
    reason = next((str(metadata[name]).lower() for name in names[is_unknown:] if metadata.get(name)), None)
    return "refusal" if reason and any(block.get("type") == "refusal" for block in blocks_of(reply)) else reason


def _native(reply: AIMessage, calls: int) -> Record:
    """The provider's blocks, unless their calls are no longer those of the stored reply."""
    if isinstance(reply.content, str):
        return {}
    blocks = blocks_of(reply)
    if sum(block.get("type") in CALL_BLOCKS for block in blocks) not in (0, calls):
        return {}
    return {"content": [_without_arguments(block) if block.get("type") in CALL_BLOCKS else block for block in blocks]}


def _without_arguments(block: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in block.items() if name not in _RAW_ARGUMENTS and value is not None}
