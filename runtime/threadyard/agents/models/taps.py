"""Send a reply's deltas straight to the run, when nobody needs a LangChain chunk for each.

Making a chunk, passing it to the callbacks and through LangGraph's stream, and merging it is most of a token's cost.
A tapped model gives the run each delta, and LangChain a few chunks that add up to the same reply.
"""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler, AsyncCallbackManagerForLLMRun, BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCallChunk
from langchain_core.outputs import ChatResult
from langgraph.constants import TAG_NOSTREAM

from threadyard.agents.models.calls import pieces_of, with_pieces
from threadyard.agents.models.content import reasoning_of, text_of

# Pydantic leaves such an attribute out of every dump, and LangChain out of the chunks that it merges.
_SENT = "_was_sent"
# By name, so that neither is imported, and no subclass passes. The run is what reads the first one's chunks.
_MESSAGE_STREAM, _TRACER = "StreamMessagesHandler", "LangChainTracer"
_IGNORING_TOKENS = (BaseCallbackHandler.on_llm_new_token, AsyncCallbackHandler.on_llm_new_token)
# An offer takes about four turns of the event loop to pass through the stream of each agent on its way to the run.
_MOST_LOOP_TURNS = 32


class Sink(NamedTuple):
    """Where a run takes the deltas of one model call."""

    text: Callable[[str], None]
    reasoning: Callable[[str], None]
    call: Callable[[ToolCallChunk], None]
    wants_chunks: Callable[[], bool]
    """Whether a client follows LangGraph's own messages. One may begin to at any time."""


class Tap:
    """The way from one model call to its run. If it opens, all of the reply goes this way."""

    _sink: Sink

    def __init__(self, *, is_traced: bool) -> None:
        self.is_offered = self.is_open = False
        self.has_text = False
        self.characters = 0
        self.on_first: Callable[[], object] = bool
        self.on_name: Callable[[str], object] = bool
        self._is_connected = False
        # LangSmith times the first token by the first chunk.
        self._owes_chunk = is_traced

    def connect(self, sink: Sink) -> None:
        self._sink, self._is_connected = sink, True

    async def open(self) -> bool:
        """Decide, before the first delta, which way the reply goes. Unless the run has connected, it is as chunks."""
        for _ in range(_MOST_LOOP_TURNS):
            if self._is_connected:
                break
            await asyncio.sleep(0)
        self.is_open = self._is_connected
        return self.is_open

    def wants_chunk(self) -> bool:
        """Whether LangChain is to get the latest delta now, and not later as part of a larger chunk."""
        return self._owes_chunk or self._sink.wants_chunks()

    def text(self, text: str) -> None:
        self.has_text = self.has_text or bool(text.strip())
        self._count(text)
        self._sink.text(text)

    def reasoning(self, text: str) -> None:
        self._count(text)
        self._sink.reasoning(text)

    def call(self, piece: ToolCallChunk) -> None:
        if name := piece["name"]:
            self.on_name(name)
        self._count(name or piece["args"] or "")
        self._sink.call(piece)

    def send(self, chunk: AIMessageChunk) -> None:
        if reasoning := reasoning_of(chunk):
            self.reasoning(reasoning)
        if text := text_of(chunk):
            self.text(text)
        for piece in pieces_of(chunk):
            self.call(piece)

    def mark(self, chunk: AIMessageChunk) -> AIMessageChunk:
        """Note on a chunk that the run has had what is in it."""
        self._owes_chunk = False
        setattr(chunk, _SENT, True)
        return with_pieces(chunk, [])

    def _count(self, text: str) -> None:
        if not self.characters:
            self.on_first()
        self.characters += len(text)


def was_sent(message: AIMessage) -> bool:
    return _SENT in vars(message)


class TapHandler(BaseCallbackHandler):
    """A callback that learns from a call's tap what it would otherwise learn from each chunk."""

    def on_tap(self, tap: Tap, run_id: UUID) -> None:
        raise NotImplementedError


TAP: ContextVar[Tap | None] = ContextVar("threadyard.tap", default=None)
"""The tap of the model call that is being made."""


class Tapped(BaseChatModel):
    """A model that looks for its call's tap in `TAP`."""

    # LangChain shows a call's handlers here, and not to `_astream`.
    async def _agenerate_with_cache(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **options: Any,
    ) -> ChatResult:
        token = TAP.set(_tap_for(run_manager) if run_manager else None)
        try:
            return await super()._agenerate_with_cache(messages, stop, run_manager, **options)
        finally:
            TAP.reset(token)


def _tap_for(call: AsyncCallbackManagerForLLMRun) -> Tap | None:
    """None if the reply is kept out of the stream, or if a handler of the app's wants to see each token."""
    others = {type(each).__name__ for each in call.handlers if not isinstance(each, TapHandler) and _takes_tokens(each)}
    if TAG_NOSTREAM in call.tags or others - {_TRACER} != {_MESSAGE_STREAM}:
        return None
    tap = Tap(is_traced=_TRACER in others)
    for handler in call.handlers:
        if isinstance(handler, TapHandler):
            handler.on_tap(tap, call.run_id)
    return tap if tap.is_offered else None


def _takes_tokens(handler: BaseCallbackHandler) -> bool:
    return not handler.ignore_llm and getattr(handler.on_llm_new_token, "__func__", None) not in _IGNORING_TOKENS
