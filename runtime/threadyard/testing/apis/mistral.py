"""Mistral's chat API. It has the form of Chat Completions, and rules of its own."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from pydantic import ValidationError

from threadyard.testing.apis import sdk
from threadyard.testing.apis.base import Api, Stream, Wire, compact, random_id
from threadyard.testing.apis.openai.chat_completions import DONE, delta_event, head, tool_call, usage
from threadyard.testing.apis.rules import check_names_and_ids, check_no_empty_answer, check_tool_results
from threadyard.testing.scripted.answer import Answer, words
from threadyard.testing.scripted.chat import Chat, tool_names
from threadyard.testing.scripted.conversation import Conversation, Message
from threadyard.testing.scripted.refusal import Refusal

CALL_ID = re.compile(r"[a-zA-Z0-9]{9}")
OUT_OF_ORDER = "3230"
FINISHES = {"calls": "tool_calls", "length": "length"}


class Mistral(Api):
    def read(self, body: Wire) -> Conversation:
        _check_types(body)
        messages, tools = Chat(body["model"], body["messages"]).messages, body.get("tools") or ()
        check_names_and_ids(messages, tool_names(tools))
        check_no_empty_answer(messages)
        check_tool_results(messages)
        _check_call_ids(messages)
        _check_order(messages, prefix=bool(body["messages"][-1].get("prefix")))
        return Conversation(body["model"], messages, bool(body.get("stream")), compact(tools) if tools else "")

    def overflow(self, tokens: int, window: int) -> Refusal:
        return Refusal(
            f"Prompt contains {tokens} tokens and 0 draft tokens, too large for model with {window} maximum "
            "context length"
        )

    def call_id(self, step: int, index: int) -> str:
        return random_id(9)

    def whole(self, answer: Answer) -> Wire:
        content: str | list[Wire] = answer.text or ""
        if answer.reasoning:
            content = [_thinking(answer.reasoning), *([{"type": "text", "text": answer.text}] if answer.text else [])]
        message = {"role": "assistant", "content": content, "tool_calls": _calls(answer) or None}
        choice = {"index": 0, "message": message, "finish_reason": FINISHES.get(answer.finish, "stop")}
        return {**head(answer, "chat.completion"), "choices": [choice], "usage": usage(answer.usage)}

    def stream(self, answer: Answer) -> Stream:
        stream, start = Stream(), head(answer, "chat.completion.chunk")
        stream.frame(delta_event(start, {"role": "assistant", "content": ""}))
        for delta in _deltas(answer):
            stream.content(delta_event(start, delta))
        finish = FINISHES.get(answer.finish, "stop")
        stream.frame(delta_event(start | {"usage": usage(answer.usage)}, {"content": ""}, finish) + DONE)
        return stream

    def error(self, refusal: Refusal) -> Wire:
        kind = "internal_server_error" if refusal.status >= 500 else "invalid_request_error"
        if refusal.code == OUT_OF_ORDER:
            kind = "invalid_request_message_order"
        return {"object": "error", "message": str(refusal), "type": kind, "param": refusal.param, "code": refusal.code}


def _check_types(body: Wire) -> None:
    models = sdk.load("mistralai.client.models", "mistralai")
    try:
        request = models.ChatCompletionRequest.model_validate(body, extra="forbid")
    except ValidationError as error:
        raise sdk.mistyped(error, body, status=422) from None
    except ValueError as error:
        # The SDK's own discriminator raises this for a message with no role.
        raise Refusal(f"messages: {error}", status=422) from None
    for position, message in enumerate(request.messages):
        # The SDK keeps a chunk that it cannot read, for the sake of answers from a newer service.
        for index, chunk in enumerate(message.content if isinstance(message.content, list) else ()):
            if getattr(chunk, "is_unknown", False):
                raise Refusal(f"messages.{position}.content.{index}: this is not a valid content chunk.", status=422)


def _check_call_ids(messages: Sequence[Message]) -> None:
    for call in (call for message in messages for call in message.calls):
        if not CALL_ID.fullmatch(call.id):
            raise Refusal(f"Tool call id was {call.id} but must be a-z, A-Z, 0-9, with a length of 9.")


def _check_order(messages: Sequence[Message], *, prefix: bool) -> None:
    for before, message in pairwise(messages):
        if before.role == "tool" and message.role in ("user", "system"):
            raise Refusal(f"Unexpected role '{message.role}' after role 'tool'", code=OUT_OF_ORDER)
    last = messages[-1].role
    if last not in ("user", "tool") and not prefix:
        raise Refusal(
            f"Expected last role User or Tool (or Assistant with prefix True) for serving but got {last}",
            code=OUT_OF_ORDER,
        )


def _deltas(answer: Answer) -> Iterator[Wire]:
    yield from ({"content": [_thinking(word)]} for word in words(answer.reasoning))
    yield from ({"content": word} for word in words(answer.text))
    # The SDK's type for a streamed call requires its name, so a call cannot come in pieces.
    yield from ({"content": "", "tool_calls": [call]} for call in _calls(answer))


def _thinking(text: str) -> Wire:
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


def _calls(answer: Answer) -> list[Wire]:
    return [{**tool_call(call, call.arguments), "index": index} for index, call in enumerate(answer.calls)]
