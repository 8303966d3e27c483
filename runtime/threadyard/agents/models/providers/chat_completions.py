"""A LangChain model for the Chat Completions API, on OpenAI's SDK.

LangChain's own drops fields that OpenAI does not define, such as `reasoning_content`, which other servers want back.
"""

import json
import re
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, cast

from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_openai_messages,
    message_chunk_to_message,
)
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from openai import AsyncOpenAI, AsyncStream, OpenAI, RequestOptions
from pydantic import Field

from threadyard.agents.models.providers.chat_deltas import CALL_EXTRAS, ECHOED, Reader, Wire

_PATH = "/chat/completions"
# These refuse a reply with calls that has no reasoning, as one from another model has not. Kimi also refuses "".
_WANTS_REASONING = re.compile(r"deepseek|kimi", re.IGNORECASE)
_NO_REASONING = " "
_WANTS_DEVELOPER = re.compile(r"o\d")


class _Stream(AsyncStream[object]):
    """Notes the `[DONE]` that the SDK keeps to itself. Some servers send no other sign that a reply is whole."""

    is_done = False

    async def _iter_events(self) -> AsyncIterator[Any]:
        async for event in super()._iter_events():
            self.is_done = event.data.startswith("[DONE]")
            yield event


class ChatCompletions(BaseChatModel):
    model: str
    ls_provider: str
    client: OpenAI = Field(exclude=True, repr=False)
    async_client: AsyncOpenAI = Field(exclude=True, repr=False)
    temperature: float | None = None
    body: Wire = Field({})
    extra_body: Wire = Field({})
    """The user's own fields, which win over ours. A null leaves a field out."""
    default_headers: dict[str, str] = Field({}, exclude=True, repr=False)

    @property
    def _llm_type(self) -> str:
        return "chat-completions"

    def _get_ls_params(self, stop: list[str] | None = None, **options: Any) -> LangSmithParams:
        return {**super()._get_ls_params(stop, **options), "ls_provider": self.ls_provider}

    def bind_tools(
        self,
        tools: Sequence[dict[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: str | None = None,
        **options: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], tool_choice=tool_choice, **options)

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, *_: Any, **options: Any
    ) -> ChatResult:
        body = self._body(messages, stop=stop, **options)
        return _result(self.client.post(_PATH, body=body, cast_to=object, options=self._options()))

    async def _agenerate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, *_: Any, **options: Any
    ) -> ChatResult:
        body = self._body(messages, stop=stop, **options)
        return _result(await self.async_client.post(_PATH, body=body, cast_to=object, options=self._options()))

    async def _astream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, *_: Any, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        body = self._body(messages, stop=stop, **options | {"stream": True, "stream_options": {"include_usage": True}})
        reader = Reader()
        async with await self.async_client.post(
            _PATH, body=body, cast_to=object, options=self._options(), stream=True, stream_cls=_Stream
        ) as stream:
            async for event in stream:
                if piece := reader.read(cast(Wire, event), "delta"):
                    yield ChatGenerationChunk(message=piece)
        yield ChatGenerationChunk(message=reader.end(is_whole=stream.is_done))

    def _options(self) -> RequestOptions:
        return {"headers": self.default_headers}

    def _body(self, messages: Sequence[BaseMessage], **options: object) -> Wire:
        system = "developer" if _WANTS_DEVELOPER.match(self.model) else "system"
        body = {"model": self.model, "temperature": self.temperature, **self.body, **options, **self.extra_body}
        body["messages"] = sent = [_wire(message, system) for message in messages]
        for reply in sent if _WANTS_REASONING.search(self.model) else ():
            if "tool_calls" in reply and "reasoning" not in reply:
                reply.setdefault("reasoning_content", _NO_REASONING)
        return {name: value for name, value in body.items() if value is not None}


def _result(response: object) -> ChatResult:
    reader = Reader()
    whole = (reader.read(cast(Wire, response), "message") or AIMessageChunk(content="")) + reader.end(is_whole=True)
    return ChatResult(generations=[ChatGeneration(message=message_chunk_to_message(whole))])


def _wire(message: BaseMessage, system: str) -> Wire:
    content = message.content
    if not isinstance(content, str):
        content = convert_to_openai_messages(HumanMessage(content), text_format="block")["content"]
    if isinstance(message, ToolMessage):
        return {"role": "tool", "content": content, "tool_call_id": message.tool_call_id}
    role = "assistant" if isinstance(message, AIMessage) else "user" if isinstance(message, HumanMessage) else system
    wire = {"role": role, "content": content, **({"name": message.name} if message.name else {})}
    return wire | _reply_fields(message) if isinstance(message, AIMessage) else wire


def _reply_fields(message: AIMessage) -> Wire:
    sent = message.additional_kwargs
    fields = {name: sent[name] for name in ECHOED if name in sent}
    if not message.tool_calls:
        return fields
    extras = sent.get(CALL_EXTRAS, {})
    calls = [
        {
            "type": "function",
            "id": call["id"],
            "function": {"name": call["name"], "arguments": json.dumps(call["args"], ensure_ascii=False)},
            **extras.get(str(position), {}),
        }
        for position, call in enumerate(message.tool_calls)
    ]
    return {**fields, "content": message.content or None, "tool_calls": calls}
