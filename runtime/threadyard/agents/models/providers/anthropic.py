"""Claude, through Anthropic's Messages API."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from anthropic import AsyncClient
from anthropic.types import RawMessageStreamEvent
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, AnyMessage, SystemMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import Runnable
from pydantic import PrivateAttr

from threadyard.agents.models.model import TIMEOUT_SECONDS, Dialect, Model, Settings, signs_prefix
from threadyard.agents.models.providers.sdk_transport import Delta, encoding_quickly, http_client, tapped
from threadyard.agents.models.providers.wire import Wire
from threadyard.agents.models.taps import Tapped
from threadyard.agents.models.tool_schemas import defined

_EFFORTS = ("low", "medium", "high", "xhigh")
_BREAKPOINT = {"type": "ephemeral"}
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_DELTAS: dict[str, tuple[Any, str]] = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("reasoning", "thinking"),
    "input_json_delta": ("arguments", "partial_json"),
}


class _Claude(ChatAnthropic, Tapped):
    """Has a tap, and counts the input of servers that report it only as a stream starts. LangChain reads the end."""

    _usage_at_start: dict[str, Any] = PrivateAttr(default_factory=dict)
    _shared: list[tuple[object, AsyncClient]] = PrivateAttr(default_factory=list)
    """The latest SDK client and its settings. Every call is made on a copy, which a middleware may give others."""

    @cached_property
    def _async_client(self) -> AsyncClient:
        if self.http_async_client is not None:
            return super()._async_client
        given: AsyncClient | None = self.async_client
        settings = given or self._client_params, self.anthropic_proxy
        if self._shared and self._shared[0][0] == settings:
            return self._shared[0][1]
        http = http_client(self.anthropic_proxy)
        sdk = given.with_options(http_client=http) if given else AsyncClient(**self._client_params, http_client=http)
        self._shared[:] = [(settings, encoding_quickly(sdk))]
        return sdk

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Runnable[LanguageModelInput, AIMessage]:
        return super().bind_tools([*map(defined, tools)] if options.get("strict") is None else tools, **options)

    def _astream(self, *arguments: Any, **options: Any) -> AsyncIterator[ChatGenerationChunk]:
        # A copy, so that what one stream has seen is its own.
        chunks = ChatAnthropic._astream(self.model_copy(), *arguments, **options)
        return tapped(chunks, _delta, self.stream_chunk_timeout)

    def _make_message_chunk_from_anthropic_event(self, event: RawMessageStreamEvent, **options: Any) -> Any:
        if event.type == "message_start" and event.message.usage:
            self._usage_at_start = dict(event.message.usage)
        elif event.type == "message_delta" and event.usage.input_tokens is None:
            event.usage = event.usage.model_copy(update={name: self._usage_at_start.get(name) for name in _INPUT})
        return super()._make_message_chunk_from_anthropic_event(event, **options)


def _delta(event: Wire) -> Delta | None:
    # LangChain keeps any other field of a delta, and adds those up in its own way.
    if event["type"] != "content_block_delta" or len(delta := event["delta"]) != 2 or delta["type"] not in _DELTAS:
        return None
    kind, field = _DELTAS[delta["type"]]
    return Delta(kind, (kind, event["index"]), delta, field)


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
    return adopt(Model(client, f"{provider}/messages/{settings.spec.model}"), settings.spec.model)


def adopt(model: Model, name: str) -> Model:
    dialect = Dialect(one_system_message=True, signs_prefix=signs_prefix(name), finish=_cache_system_prompt)
    # This breakpoint is at the end of each request, where the next one will find it.
    return replace(model, dialect=dialect, call_options={"cache_control": _BREAKPOINT})


def _cache_system_prompt(messages: list[AnyMessage]) -> list[AnyMessage]:
    """Set a breakpoint after the tools and the system prompt, which all threads share."""
    if not isinstance(messages[0], SystemMessage):
        return messages
    return [SystemMessage([{"type": "text", "text": messages[0].text, "cache_control": _BREAKPOINT}]), *messages[1:]]
