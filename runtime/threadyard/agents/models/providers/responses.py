"""LangChain's client for OpenAI's Responses API, with a tap."""

from collections.abc import AsyncIterator, Sequence
from typing import Any, Self

import langchain_openai
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import Runnable
from langchain_openai.chat_models.base import _construct_responses_api_input

from threadyard.agents.models.providers.sdk_transport import Delta, encoding_quickly, http_client, tapped
from threadyard.agents.models.providers.wire import Wire
from threadyard.agents.models.taps import Tapped
from threadyard.agents.models.tool_schemas import defined

_DELTAS: dict[str, Any] = {
    "response.output_text.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "arguments",
}
_BULKY = ("input", "tools")


# Traces know a model by the name of its class.
class ChatOpenAI(langchain_openai.ChatOpenAI, Tapped):
    def connected(self) -> Self:
        """Put the SDK on our transport."""
        sdk = self.root_async_client.with_options(http_client=http_client(self.openai_proxy))
        self.root_async_client = encoding_quickly(sdk)
        return self

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Runnable[LanguageModelInput, AIMessage]:
        is_plain = options.get("strict") is None and not options.get("response_format")
        return super().bind_tools([*map(defined, tools)] if is_plain else tools, **options)

    def _astream(self, *arguments: Any, **options: Any) -> AsyncIterator[ChatGenerationChunk]:
        return tapped(super()._astream(*arguments, **options), _delta, self.stream_chunk_timeout)

    def _get_request_payload(self, input_: LanguageModelInput, **options: Any) -> Wire:
        payload = super()._get_request_payload([], **options)
        is_stateless = payload.get("store") is False and not self.use_previous_response_id
        if not (is_stateless and payload.get("stream") and "input" in payload):
            return super()._get_request_payload(input_, **options)
        payload["input"] = _items(self._convert_input(input_).to_messages())
        # The SDK would walk through these with its types, which changes nothing in plain JSON.
        bulk = {name: payload.pop(name) for name in _BULKY if name in payload}
        return payload | {"extra_body": bulk | (payload.get("extra_body") or {})}


def _items(messages: Sequence[BaseMessage]) -> list[Wire]:
    """The messages as LangChain would send them, in a request that refers to nothing stored.

    Given all at once, it searches the earlier items for each reply. It also reads a plain reply letter by letter.
    """
    items: list[Wire] = []
    for each in messages:
        if type(each) is AIMessage and isinstance(each.content, str) and _is_only_text(each):
            text = {"type": "output_text", "text": each.content, "annotations": []}
            items.append({"type": "message", "role": "assistant", "content": [text]})
        else:
            items += _construct_responses_api_input([each], store=False)
    return items


def _is_only_text(reply: AIMessage) -> bool:
    return not (reply.tool_calls or reply.invalid_tool_calls or reply.additional_kwargs or reply.response_metadata)


def _delta(event: Wire) -> Delta | None:
    if (kind := _DELTAS.get(event["type"])) is None or "error" in event:
        return None
    get = event.get
    place = kind, get("item_id"), get("output_index"), get("content_index"), get("summary_index")
    return Delta(kind, place, event, "delta")
