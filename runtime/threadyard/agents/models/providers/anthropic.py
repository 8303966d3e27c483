"""Claude, through Anthropic's Messages API."""

from collections.abc import AsyncIterator
from typing import Any

from anthropic.types import RawMessageStreamEvent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AnyMessage, SystemMessage
from langchain_core.outputs import ChatGenerationChunk
from pydantic import PrivateAttr

from threadyard.agents.models.model import TIMEOUT_SECONDS, Dialect, Model, Settings, signs_prefix

_EFFORTS = ("low", "medium", "high", "xhigh")
_BREAKPOINT = {"type": "ephemeral"}
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class _Claude(ChatAnthropic):
    """Counts the input of servers that report it only as a stream starts. LangChain reads only the end."""

    _usage_at_start: dict[str, Any] = PrivateAttr(default_factory=dict)

    def _astream(self, *arguments: Any, **options: Any) -> AsyncIterator[ChatGenerationChunk]:
        # A copy, so that what one stream has seen is its own.
        return ChatAnthropic._astream(self.model_copy(), *arguments, **options)

    def _make_message_chunk_from_anthropic_event(self, event: RawMessageStreamEvent, **options: Any) -> Any:
        if event.type == "message_start" and event.message.usage:
            self._usage_at_start = dict(event.message.usage)
        elif event.type == "message_delta" and event.usage.input_tokens is None:
            event.usage = event.usage.model_copy(update={name: self._usage_at_start.get(name) for name in _INPUT})
        return super()._make_message_chunk_from_anthropic_event(event, **options)


def make(settings: Settings) -> Model:
    return claude(settings, "anthropic", base_url=settings.url, api_key=settings.key)


def claude(settings: Settings, provider: str, **connection: object) -> Model:
    client = settings.client(
        _Claude,
        "model_kwargs.extra_body",
        max_tokens=settings.spec.max_output_tokens,
        reasoning_effort=settings.effort(_EFFORTS),
        timeout=TIMEOUT_SECONDS,
        stream_chunk_timeout=TIMEOUT_SECONDS,
        max_retries=0,
        **connection,
    )
    dialect = Dialect(
        one_system_message=True, signs_prefix=signs_prefix(settings.spec.model), finish=_cache_system_prompt
    )
    # This breakpoint is at the end of each request, where the next one will find it.
    return Model(client, f"{provider}/messages/{settings.spec.model}", dialect, {"cache_control": _BREAKPOINT})


def _cache_system_prompt(messages: list[AnyMessage]) -> list[AnyMessage]:
    """Set a breakpoint after the tools and the system prompt, which all threads share."""
    if not isinstance(messages[0], SystemMessage):
        return messages
    return [SystemMessage([{"type": "text", "text": messages[0].text, "cache_control": _BREAKPOINT}]), *messages[1:]]
