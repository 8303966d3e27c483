"""OpenAI's Chat Completions API, which Azure, Groq, xAI, OpenRouter and most model servers also speak."""

import re
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from threadyard.testing.apis import sdk
from threadyard.testing.apis.base import Stream, Wire, compact, data_event
from threadyard.testing.apis.openai.openai_service import (
    REASONING_MODEL,
    OpenAiApi,
    check_id_lengths,
    check_temperature,
    is_own_model,
    refusal_text,
)
from threadyard.testing.apis.rules import check_names_and_ids, check_no_empty_answer
from threadyard.testing.apis.typed_dicts import Leeway, RequestType
from threadyard.testing.script import Step
from threadyard.testing.scripted.answer import Answer, Finish, ToolCall, Usage, words
from threadyard.testing.scripted.chat import Chat, tool_names
from threadyard.testing.scripted.conversation import Conversation, Message
from threadyard.testing.scripted.refusal import Refusal

MAX_CALL_ID = 40
DONE = b"data: [DONE]\n\n"
# The harness sends this, because it sends every model's calls here, whichever API the model needs.
ANY_MODEL_HEADER = "x-any-model"
RESPONSES_ONLY = re.compile(r"gpt-5[.\d]*-pro|.*codex")
# These take tools here only with reasoning off. The first kind reasons unless it is told not to.
REASONS_BY_DEFAULT = re.compile(r"gpt-(5\.[6-9]|[6-9])")
REASONS_ON_REQUEST = re.compile(r"gpt-5\.[45]")
WANTS_REASONING_BACK = re.compile(r"deepseek|kimi", re.IGNORECASE)
REFUSES_EMPTY_TEXT = re.compile(r"kimi", re.IGNORECASE)
FINISHES: dict[Finish, str] = {
    "end": "stop",
    "calls": "tool_calls",
    "length": "length",
    "refusal": "stop",
    "content_filter": "content_filter",
}


class ChatCompletions(OpenAiApi):
    reasoning_field = "reasoning_content"
    _include_usage = False

    def read(self, body: Wire) -> Conversation:
        own = is_own_model(body)
        _request_type(own).check(body)
        _check_answers(body["messages"])
        chat, tools = Chat(body["model"], body["messages"]), body.get("tools") or ()
        check_names_and_ids(chat.messages, tool_names(tools))
        chat.check_tool_results()
        if REFUSES_EMPTY_TEXT.search(chat.model):
            check_no_empty_answer(chat.messages)
        if own:
            if self.address.headers.get(ANY_MODEL_HEADER) != "true":
                _check_endpoint(body)
            _check_options(body)
            check_id_lengths(chat.messages, "messages", MAX_CALL_ID)
        self._include_usage = bool((body.get("stream_options") or {}).get("include_usage"))
        return Conversation(chat.model, chat.messages, bool(body.get("stream")), compact(tools) if tools else "")

    def overflow(self, tokens: int, window: int) -> Refusal:
        return Refusal(
            f"This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} "
            "tokens. Please reduce the length of the messages.",
            code="context_length_exceeded",
            param="messages",
        )

    def check_replay(self, model: str, replayed: Iterable[tuple[Message, Step]]) -> None:
        for message, step in replayed if WANTS_REASONING_BACK.search(model) else ():
            if message.calls and step.reasoning and message.reasoning is None:
                raise Refusal(
                    "thinking is enabled but reasoning_content is missing in assistant tool call message "
                    f"at index {message.position}"
                )

    def whole(self, answer: Answer) -> Wire:
        message: Wire = {"role": "assistant", "content": answer.text, "refusal": None}
        if answer.finish == "refusal":
            message |= {"content": None, "refusal": refusal_text(answer)}
        if answer.reasoning:
            message[self.reasoning_field] = answer.reasoning
        if answer.calls:
            message["tool_calls"] = [tool_call(call, call.arguments) for call in answer.calls]
        choice = {"index": 0, "message": message, "finish_reason": FINISHES[answer.finish], "logprobs": None}
        return {**head(answer, "chat.completion"), "choices": [choice], "usage": usage(answer.usage)}

    def stream(self, answer: Answer) -> Stream:
        stream, start = Stream(), head(answer, "chat.completion.chunk")
        first, *rest = list(_deltas(answer, self.reasoning_field)) or [{"content": ""}]
        for delta in ({"role": "assistant", **first}, *rest):
            stream.content(delta_event(start, delta))
        stream.frame(delta_event(start | self.last_fields(answer), {}, FINISHES[answer.finish]))
        if self._include_usage:
            stream.frame(data_event({**start, "choices": [], "usage": usage(answer.usage)}))
        stream.frame(DONE)
        return stream

    def last_fields(self, answer: Answer) -> Wire:
        """What a provider adds to the event that has the finish reason."""
        return {}


@cache
def _request_type(own_model: bool) -> RequestType:
    params = sdk.load("openai.types.chat.completion_create_params", "openai")
    # Groq has tiers and efforts of its own.
    theirs = {} if own_model else {"service_tier": str, "reasoning_effort": str}
    fields: dict[str, Wire] = {
        "CompletionCreateParamsBase": {"stream": bool | None, **theirs},
        # An answer's message may be sent back as it came.
        "ChatCompletionAssistantMessageParam": {"annotations": list[object] | None},
    }
    return RequestType(params.CompletionCreateParamsBase, Leeway(fields, lenient=not own_model))


def _check_answers(messages: Sequence[Wire]) -> None:
    for position, message in enumerate(messages):
        if message.get("tool_calls") == []:
            raise Refusal(f"messages.{position}.tool_calls: the list is empty. Leave it out.", code="empty_array")
        has_other = message.get("tool_calls") or message.get("refusal")
        if message["role"] == "assistant" and message.get("content") is None and not has_other:
            raise Refusal(f"messages.{position}.content: an assistant message must have content or tool calls.")


def _check_endpoint(body: Wire) -> None:
    model, effort = body["model"], body.get("reasoning_effort")
    if RESPONSES_ONLY.match(model):
        raise Refusal(f"{model} is only supported in /v1/responses and not in /v1/chat/completions.", param="model")
    reasons = effort != "none" and (REASONS_BY_DEFAULT.match(model) or (effort and REASONS_ON_REQUEST.match(model)))
    if reasons and tool_names(body.get("tools") or ()):
        raise Refusal(
            f"Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            param="reasoning_effort",
        )


def _check_options(body: Wire) -> None:
    check_temperature(body, body.get("reasoning_effort"))
    if body.get("max_tokens") is not None and REASONING_MODEL.match(body["model"]):
        raise Refusal(
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
            code="unsupported_parameter",
            param="max_tokens",
        )


def _deltas(answer: Answer, reasoning_field: str) -> Iterator[Wire]:
    yield from ({reasoning_field: word} for word in words(answer.reasoning))
    key, text = ("refusal", refusal_text(answer)) if answer.finish == "refusal" else ("content", answer.text)
    yield from ({key: word} for word in words(text))
    for index, call in enumerate(answer.calls):
        yield {"tool_calls": [{"index": index, **tool_call(call, "")}]}
        yield from ({"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in call.pieces)


def head(answer: Answer, kind: str) -> Wire:
    # Clients take the id for the message's own, and LangGraph replaces a message whose id it has seen.
    return {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": answer.model, "object": kind}


def delta_event(start: Wire, delta: Wire, finish: str | None = None) -> bytes:
    return data_event({**start, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def tool_call(call: ToolCall, arguments: str) -> Wire:
    return {**call.id_field("id"), "type": "function", "function": {"name": call.name, "arguments": arguments}}


def usage(used: Usage) -> Wire:
    return {
        "prompt_tokens": used.input,
        "completion_tokens": used.output,
        "total_tokens": used.total,
        "prompt_tokens_details": {"cached_tokens": used.cached},
        "completion_tokens_details": {"reasoning_tokens": used.reasoning},
    }
