"""Ollama's own chat API, which checks little, and cuts a history that is too long without a word."""

import json
import string
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import ValidationError

from threadyard.testing.apis import sdk
from threadyard.testing.apis.base import Api, Stream, Wire, compact, random_id
from threadyard.testing.apis.rules import check_base64
from threadyard.testing.scripted.answer import Answer, words
from threadyard.testing.scripted.chat import ROLES
from threadyard.testing.scripted.conversation import CallMade, Conversation, Message
from threadyard.testing.scripted.refusal import Refusal

DEFAULT_NUM_CTX = 4096
DEFAULT_CONTEXT_LENGTH = 131_072


class OllamaChat(Api):
    stream_type = "application/x-ndjson"
    _num_ctx = DEFAULT_NUM_CTX
    _truncates = True

    def read(self, body: Wire) -> Conversation:
        _check_types(body)
        messages, tools = list(_messages(body.get("messages") or ())), body.get("tools") or ()
        self._num_ctx = int((body.get("options") or {}).get("num_ctx") or DEFAULT_NUM_CTX)
        self._truncates = body.get("truncate") is not False
        return Conversation(body["model"], messages, body.get("stream") is not False, compact(tools) if tools else "")

    def fit(self, conversation: Conversation, window: int | None) -> Conversation:
        window = min(self._num_ctx, window or DEFAULT_CONTEXT_LENGTH)
        return _cut(conversation, window) if self._truncates else super().fit(conversation, window)

    def overflow(self, tokens: int, window: int) -> Refusal:
        # Ollama passes on llama.cpp's error as a string.
        message = f"request ({tokens} tokens) exceeds the available context size ({window} tokens), try increasing it"
        sizes = {"n_prompt_tokens": tokens, "n_ctx": window}
        return Refusal(
            compact({"error": {"code": 400, "message": message, "type": "exceed_context_size_error", **sizes}})
        )

    def call_id(self, step: int, index: int) -> str:
        return f"call_{random_id(8, string.ascii_lowercase + string.digits)}"

    def whole(self, answer: Answer) -> Wire:
        message: Wire = {"content": answer.text or "", "thinking": answer.reasoning, "tool_calls": _calls(answer)}
        return _reply(answer, {key: value for key, value in message.items() if value}) | _done(answer)

    def stream(self, answer: Answer) -> Stream:
        stream = Stream()
        pieces: list[Wire] = [{"thinking": word} for word in words(answer.reasoning)]
        pieces += [{"content": word} for word in words(answer.text)]
        pieces += [{"tool_calls": [call]} for call in _calls(answer)]
        for piece in pieces:
            stream.content(_line(_reply(answer, piece)))
        stream.frame(_line(_reply(answer, {}) | _done(answer)))
        return stream

    def error(self, refusal: Refusal) -> Wire:
        return {"error": str(refusal)}


def describe_model(window: int | None) -> Wire:
    """The answer to /api/show."""
    return {
        "details": {"format": "gguf", "family": "llama", "families": ["llama"]},
        "model_info": {"general.architecture": "llama", "llama.context_length": window or DEFAULT_CONTEXT_LENGTH},
        "capabilities": ["completion", "tools", "thinking", "vision"],
    }


def _check_types(body: Wire) -> None:
    types = sdk.load("ollama._types", "ollama")
    try:
        types.ChatRequest.model_validate(body)
        # ChatRequest takes any mapping for these.
        types.Options.model_validate(body.get("options") or {})
    except ValidationError as error:
        raise sdk.mistyped(error, body) from None
    for position, message in enumerate(body.get("messages") or ()):
        try:
            # The SDK's Image is an object that is sent as a string.
            types.Message.model_validate(message | {"images": None})
        except ValidationError as error:
            raise Refusal(f"messages.{position}.{sdk.mistyped(error, message)}") from None


def _messages(messages: Sequence[Wire]) -> Iterator[Message]:
    for position, message in enumerate(messages):
        place, role, made = f"messages[{position}]", ROLES.get(message["role"]), message.get("tool_calls") or ()
        if role is None:
            raise Refusal(f"messages.{position}.role: {message['role']!r} is not one of {', '.join(ROLES)}.")
        images = message.get("images") or []
        if not isinstance(images, list) or not all(isinstance(image, str) for image in images):
            raise Refusal(f"messages.{position}.images: Input should be a list of strings")
        for image in images:
            check_base64(place, image)
        calls = tuple(CallMade("", call["function"]["name"], compact(call["function"]["arguments"])) for call in made)
        texts = (message.get("content") or "",)
        yield Message(role, position, texts, tuple(images), calls, reasoning=message.get("thinking"))


def _cut(conversation: Conversation, window: int) -> Conversation:
    """Drop the oldest messages until the rest fit. System messages and the last message always stay."""
    excess, kept = conversation.tokens - window, []
    for message in conversation.messages[:-1]:
        if excess > 0 and message.role != "system":
            excess -= message.tokens
        else:
            kept.append(message)
    return replace(conversation, messages=[*kept, *conversation.messages[-1:]])


def _calls(answer: Answer) -> list[Wire]:
    return [
        {**call.id_field("id"), "function": {"index": index, "name": call.name, "arguments": call.parsed or {}}}
        for index, call in enumerate(answer.calls)
    ]


def _reply(answer: Answer, fields: Wire) -> Wire:
    message = {"role": "assistant", "content": "", **fields}
    return {"model": answer.model, "created_at": datetime.now(UTC).isoformat(), "message": message, "done": False}


def _done(answer: Answer) -> Wire:
    return {
        "done": True,
        "done_reason": "length" if answer.finish == "length" else "stop",
        "prompt_eval_count": answer.usage.input,
        "eval_count": answer.usage.output,
    }


def _line(reply: Wire) -> bytes:
    return json.dumps(reply).encode() + b"\n"
