"""OpenAI's Responses API. Nothing is stored, so each request must carry the whole conversation."""

import time
import uuid
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

from threadyard.testing.apis import sdk
from threadyard.testing.apis.base import Stream, Wire, compact
from threadyard.testing.apis.openai.openai_service import (
    OpenAiApi,
    check_id_lengths,
    check_temperature,
    is_own_model,
    refusal_text,
)
from threadyard.testing.apis.openai.responses_stream import ResponseEvents
from threadyard.testing.apis.rules import check_image_url, check_names_and_ids
from threadyard.testing.apis.signatures import sign
from threadyard.testing.apis.typed_dicts import Leeway, RequestType
from threadyard.testing.scripted.answer import Answer, Usage
from threadyard.testing.scripted.conversation import CallMade, Conversation, Message, Role
from threadyard.testing.scripted.refusal import Refusal

MAX_CALL_ID = 64
INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
ECHOED = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True, "instructions": None, "store": True}
# The SDK uses one type for an item going in and coming out. The service does without these, and LangChain omits them.
OPTIONAL = {
    "ResponseOutputMessageParam": ("id", "status", "type"),
    "ResponseOutputTextParam": ("annotations",),
    "ResponseInputImageParam": ("detail",),
    "FunctionToolParam": ("strict", "parameters"),
}


class Responses(OpenAiApi):
    _body: Wire

    def read(self, body: Wire) -> Conversation:
        own = is_own_model(body)
        _request_type(own).check(body)
        given = body.get("input") or []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        _check_nothing_is_stored(body, items)
        _check_reasoning(items, stored=body.get("store") is not False)
        messages, tools = list(_messages(items)), body.get("tools") or ()
        check_names_and_ids(messages, [tool["name"] for tool in tools if tool["type"] == "function"], field="input")
        _check_outputs(messages)
        if own:
            check_temperature(body, (body.get("reasoning") or {}).get("effort"))
            check_id_lengths(messages, "input", MAX_CALL_ID)
        if body.get("instructions"):
            messages.insert(0, Message("system", 0, (body["instructions"],)))
        self._body = body
        return Conversation(body["model"], messages, bool(body.get("stream")), compact(tools) if tools else "")

    def overflow(self, tokens: int, window: int) -> Refusal:
        return Refusal(
            "Your input exceeds the context window of this model. Please adjust your input and try again.",
            code="context_length_exceeded",
            param="input",
        )

    def whole(self, answer: Answer) -> Wire:
        reason = INCOMPLETE.get(answer.finish)
        output = list(self._output(answer))
        if reason and output and "status" in output[-1]:
            output[-1]["status"] = "incomplete"
        return {
            "id": f"resp_{uuid.uuid4().hex}",
            "object": "response",
            "created_at": int(time.time()),
            "model": answer.model,
            "status": "incomplete" if reason else "completed",
            "incomplete_details": {"reason": reason} if reason else None,
            "error": None,
            "output": output,
            "usage": _usage(answer.usage),
            **{key: self._body.get(key, default) for key, default in ECHOED.items()},
        }

    def stream(self, answer: Answer) -> Stream:
        return ResponseEvents(self.whole(answer), answer.calls).stream

    def _output(self, answer: Answer) -> Iterator[Wire]:
        if answer.reasoning:
            item = _item("reasoning", "rs", summary=[{"type": "summary_text", "text": answer.reasoning}])
            yield item | {"encrypted_content": sign(item["id"])}
        if answer.finish == "refusal":
            yield _message_item({"type": "refusal", "refusal": refusal_text(answer)})
        elif answer.text or answer.finish == "end":
            yield _message_item({"type": "output_text", "text": answer.text or "", "annotations": []})
        for call in answer.calls:
            fields = {**call.id_field("call_id"), "name": call.name, "arguments": call.arguments}
            yield _item("function_call", "fc", status="completed", **fields)


@cache
def _request_type(own_model: bool) -> RequestType:
    params = sdk.load("openai.types.responses.response_create_params", "openai")
    fields = {"ResponseCreateParamsBase": {"stream": bool | None}}
    return RequestType(params.ResponseCreateParamsBase, Leeway(fields, OPTIONAL, lenient=not own_model))


def _kind(item: Wire) -> str:
    return item.get("type") or ("message" if "role" in item else "item_reference")


def _is_from_model(item: Wire) -> bool:
    return _kind(item) in ("reasoning", "function_call") or item.get("role") == "assistant"


def _check_nothing_is_stored(body: Wire, items: Sequence[Wire]) -> None:
    if not body.get("model"):
        raise Refusal("Missing required parameter: 'model'.", code="missing_required_parameter", param="model")
    if previous := body.get("previous_response_id"):
        raise Refusal(
            f"Previous response with id {previous!r} not found.",
            code="previous_response_not_found",
            param="previous_response_id",
        )
    for item in items:
        if _kind(item) == "item_reference":
            raise _not_stored(item)


def _not_stored(item: Wire) -> Refusal:
    return Refusal(
        f"Item with id {item['id']!r} not found. Items are not persisted when `store` is set to false.",
        status=404,
        param="input",
    )


def _check_reasoning(items: Sequence[Wire], *, stored: bool) -> None:
    for item, following in zip(items, [*items[1:], {}], strict=False):
        if _kind(item) != "reasoning":
            continue
        encrypted = item.get("encrypted_content")
        if not encrypted and not stored:
            raise _not_stored(item)
        if encrypted and encrypted != sign(item["id"]):
            raise Refusal(
                f"The encrypted content for item {item['id']} could not be verified.", code="invalid_encrypted_content"
            )
        if not _is_from_model(following):
            raise Refusal(
                f"Item {item['id']!r} of type 'reasoning' was provided without its required following item.",
                param="input",
            )


def _check_outputs(messages: Sequence[Message]) -> None:
    """Check that every call has an output somewhere after it."""
    unanswered: list[str] = []
    for message in messages:
        unanswered += [call.id for call in message.calls]
        if message.role != "tool":
            continue
        if message.call_id not in unanswered:
            raise Refusal(f"No tool call found for function call output with call_id {message.call_id}.", param="input")
        unanswered.remove(message.call_id)
    if unanswered:
        raise Refusal(f"No tool output found for function call {unanswered[0]}.", param="input")


def _messages(items: Sequence[Wire]) -> Iterator[Message]:
    """Group input items into messages.

    One answer is several items in a row: its reasoning, its text and each of its calls.
    """
    for from_model, group in groupby(enumerate(items), key=lambda each: _is_from_model(each[1])):
        if from_model:
            yield _answer_given(list(group))
        else:
            yield from (_other(position, item) for position, item in group)


def _answer_given(group: Sequence[tuple[int, Wire]]) -> Message:
    position, items = group[0][0], [item for _, item in group]
    said = [_content("assistant", position, item["content"]) for item in items if _kind(item) == "message"]
    calls = [
        CallMade(item["call_id"], item["name"], item["arguments"]) for item in items if _kind(item) == "function_call"
    ]
    reasoning = "".join(item["id"] for item in items if _kind(item) == "reasoning")
    texts = tuple(text for message in said for text in message.texts)
    return Message("assistant", position, texts, calls=tuple(calls), reasoning=reasoning)


def _other(position: int, item: Wire) -> Message:
    kind = _kind(item)
    if kind == "function_call_output":
        return _content("tool", position, item["output"])._replace(call_id=item.get("call_id") or "")
    if kind == "message":
        return _content("user" if item["role"] == "user" else "system", position, item["content"])
    raise Refusal(
        f"input[{position}]: the scripted model has no hosted tools, so it cannot have issued a {kind!r} item."
    )


def _content(role: Role, position: int, content: str | list[Wire]) -> Message:
    if isinstance(content, str):
        return Message(role, position, (content,))
    texts, attachments = [], []
    for part in content:
        if part.get("image_url") is not None:
            check_image_url(f"input[{position}]", part["image_url"])
        text = part.get("text", part.get("refusal"))
        if text is None:
            attachments.append(compact(part))
        else:
            texts.append(text)
    return Message(role, position, tuple(texts), tuple(attachments))


def _item(kind: str, prefix: str, **fields: object) -> Wire:
    return {"id": f"{prefix}_{uuid.uuid4().hex}", "type": kind, **fields}


def _message_item(part: Wire) -> Wire:
    return _item("message", "msg", role="assistant", status="completed", content=[part])


def _usage(used: Usage) -> Wire:
    return {
        "input_tokens": used.input,
        "input_tokens_details": {"cached_tokens": used.cached, "cache_write_tokens": 0},
        "output_tokens": used.output,
        "output_tokens_details": {"reasoning_tokens": used.reasoning},
        "total_tokens": used.total,
    }
