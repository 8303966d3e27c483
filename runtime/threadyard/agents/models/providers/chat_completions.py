"""A LangChain model for the Chat Completions API.

LangChain's own drops fields that OpenAI does not define, such as `reasoning_content`, which other servers want back.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, suppress
from functools import cache
from typing import Any, cast

from langchain_core.language_models import LangSmithParams, LanguageModelInput
from langchain_core.messages import (
    AIMessage,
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
from pydantic import Field

from threadyard.agents.models.providers.chat_deltas import CALL_EXTRAS, ECHOED, Reader
from threadyard.agents.models.providers.chat_endpoint import ChatEndpoint
from threadyard.agents.models.providers.connections import Answer
from threadyard.agents.models.providers.wire import Wire, events, fields, loads
from threadyard.agents.models.taps import TAP, Tapped
from threadyard.agents.models.tool_schemas import defined

_DRAIN_SECONDS = 0.05
# These refuse a reply with calls that has no reasoning, as one from another model has not. Kimi also refuses "".
_WANTS_REASONING = re.compile(r"deepseek|kimi", re.IGNORECASE)
_NO_REASONING = " "
_WANTS_DEVELOPER = re.compile(r"o\d")


class ChatCompletions(Tapped):
    model: str
    ls_provider: str
    client: ChatEndpoint = Field(exclude=True, repr=False)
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
        tool_choice: str | Wire | None = None,
        **options: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        # LangChain has its own words for a forced call, which with_structured_output() and middleware use.
        if tool_choice == "any":
            tool_choice = "required"
        elif isinstance(tool_choice, str) and tool_choice not in ("auto", "none", "required"):
            tool_choice = {"type": "function", "function": {"name": tool_choice}}
        functions = [each if (each := defined(tool)) is not tool else convert_to_openai_tool(tool) for tool in tools]
        return self.bind(tools=functions, tool_choice=tool_choice, **options)

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, *_: Any, **options: Any
    ) -> ChatResult:
        body = self._body(messages, stop=stop, **options)
        return _result(self.client.blocking(body, self.default_headers))

    async def _agenerate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, *_: Any, **options: Any
    ) -> ChatResult:
        body = self._body(messages, stop=stop, **options)
        async with self.client.answer(body, self.default_headers) as answer:
            return _result(loads(await answer.whole()))

    async def _astream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, *_: Any, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        body = self._body(messages, stop=stop, **options | {"stream": True, "stream_options": {"include_usage": True}})
        async with self.client.answer(body, self.default_headers) as answer, aclosing(events(answer.read)) as batches:
            tap = offered if (offered := TAP.get()) and await offered.open() else None
            reader, is_done = Reader(tap), False
            while not is_done and (batch := await anext(batches, None)) is not None:
                for _name, data in map(fields, batch):
                    # Some servers send no other sign that a reply is whole.
                    if is_done := data.startswith(b"[DONE]"):
                        await _drain(answer)
                        break
                    event = loads(data) if data else {}
                    if event.get("error"):
                        raise await self.client.error_in_stream(event["error"])
                    if reader.read(event, "delta") and (tap is None or tap.wants_chunk()):
                        yield ChatGenerationChunk(message=reader.chunk())
        yield ChatGenerationChunk(message=reader.end(is_whole=is_done))

    def _body(self, messages: Sequence[BaseMessage], **options: object) -> Wire:
        system = "developer" if _WANTS_DEVELOPER.match(self.model) else "system"
        body = {"model": self.model, "temperature": self.temperature, **self.body, **options, **self.extra_body}
        body["messages"] = sent = [_wire(message, system) for message in messages]
        for reply in sent if _WANTS_REASONING.search(self.model) else ():
            if "tool_calls" in reply and "reasoning" not in reply:
                reply.setdefault("reasoning_content", _NO_REASONING)
        return {name: value for name, value in body.items() if value is not None}


async def _drain(answer: Answer) -> None:
    """Wait a moment for the body's end, so that the connection can be used again. The reply is whole regardless."""
    with suppress(Exception):
        async with asyncio.timeout(_DRAIN_SECONDS):
            await answer.read()


def _result(response: object) -> ChatResult:
    reader = Reader()
    reader.read(cast(Wire, response), "message")
    return ChatResult(generations=[ChatGeneration(message=message_chunk_to_message(reader.end(is_whole=True)))])


def _wire(message: BaseMessage, system: str) -> Wire:
    content = message.content
    if not isinstance(content, str):
        content = convert_to_openai_messages(HumanMessage(content), text_format="block")["content"]
    role = _role(type(message)) or system
    if role == "tool":
        return {"role": role, "content": content, "tool_call_id": cast(ToolMessage, message).tool_call_id}
    wire = {"role": role, "content": content}
    if message.name:
        wire["name"] = message.name
    return wire | _reply_fields(cast(AIMessage, message)) if role == "assistant" else wire


@cache
def _role(kind: type) -> str | None:
    """Remembered, since `isinstance` is slow for a pydantic model, and a long thread has hundreds."""
    roles = {ToolMessage: "tool", AIMessage: "assistant", HumanMessage: "user"}
    return next((role for base, role in roles.items() if issubclass(kind, base)), None)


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
