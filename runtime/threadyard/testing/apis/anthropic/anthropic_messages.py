"""Anthropic's Messages API, at its own address and on Vertex AI."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from threadyard.testing.apis import sdk
from threadyard.testing.apis.anthropic import claude
from threadyard.testing.apis.base import Api, Stream, Wire, bearer, compact, random_id, typed_event
from threadyard.testing.apis.rules import check_base64, check_names_and_ids, check_tool_results
from threadyard.testing.apis.typed_dicts import Leeway, RequestType
from threadyard.testing.scripted.answer import Answer, Finish, Usage, words
from threadyard.testing.scripted.conversation import CallMade, Conversation, Message, Role, results_then_user
from threadyard.testing.scripted.refusal import Refusal

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
THINKING = ("thinking", "redacted_thinking")
FINISHES: dict[Finish, str] = {
    "end": "end_turn",
    "calls": "tool_use",
    "length": "max_tokens",
    "refusal": "refusal",
    "content_filter": "refusal",
}
ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class AnthropicMessages(Api):
    _thinking: claude.Thinking
    _cacheable = False

    @property
    def _betas(self) -> list[str]:
        return self.address.headers.get("anthropic-beta", "").replace(",", " ").split()

    def given_keys(self) -> Iterable[str]:
        key = self.address.headers.get("x-api-key")
        return [*bearer(self.address.headers), *([key] if key else [])]

    def read(self, body: Wire) -> Conversation:
        _request_type(bool(self._betas)).check(body)
        model, tools = body["model"], body.get("tools", [])
        system = _blocks(body.get("system", ""))
        contents = [(message["role"], _blocks(message["content"])) for message in body["messages"]]
        everything = [*tools, *system, *_nested(block for _, blocks in contents for block in blocks)]
        breakpoints = sum(bool(each.get("cache_control")) for each in (body, *everything))
        claude.check_breakpoints(breakpoints)
        claude.check_temperature(model, body.get("temperature"))
        claude.check_system_messages(model, [role for role, _ in contents])
        messages = [each for position, content in enumerate(contents) for each in _messages(position, *content)]
        check_names_and_ids(messages, [tool["name"] for tool in tools if "name" in tool], name=TOOL_NAME)
        check_tool_results(messages)
        claude.check_history(model, messages)
        self._thinking = claude.Thinking(model, body.get("thinking", {}), self._betas)
        self._check_thinking(tools, system, contents)
        self._cacheable = breakpoints > 0
        prompt = [_message("system", "system", 0, system)] if system else []
        offered = compact([_bare(tool) for tool in tools]) if tools else ""
        return Conversation(model, [*prompt, *messages], bool(body.get("stream")), offered, self._cacheable)

    def _check_thinking(self, tools: list[Wire], system: list[Wire], contents: list[tuple[Role, list[Wire]]]) -> None:
        for block in (*tools, *system):
            self._thinking.feed("prompt", _bare(block))
        for position, (role, blocks) in enumerate(contents):
            for index, block in enumerate(blocks):
                if block["type"] in THINKING:
                    place = f"messages.{position}.content.{index}"
                    self._thinking.check(place, block.get("thinking", ""), block.get("signature", ""))
                else:
                    self._thinking.feed(role, _bare(block))

    def overflow(self, tokens: int, window: int) -> Refusal:
        return Refusal(claude.too_long(tokens, window))

    def call_id(self, step: int, index: int) -> str:
        return f"toolu_{random_id(24)}"

    def whole(self, answer: Answer) -> Wire:
        finish = FINISHES[answer.finish]
        message: Wire = {
            "id": f"msg_{random_id(24)}",
            "type": "message",
            "role": "assistant",
            "model": answer.model,
            "content": list(self._content(answer)),
            "stop_reason": finish,
            "stop_sequence": None,
            "stop_details": {"type": "refusal", "category": None, "explanation": None} if finish == "refusal" else None,
            "usage": self._usage(answer.usage),
        }
        if claude.BINDING_BETA in self._betas:
            message["input_transformations"] = self._thinking.dropped
        return message

    def stream(self, answer: Answer) -> Stream:
        stream, message, calls = Stream(), self.whole(answer), iter(answer.calls)
        stop = {key: message[key] for key in ("stop_reason", "stop_sequence", "stop_details")}
        first_usage = message["usage"] | {"output_tokens": 1, "output_tokens_details": None}
        begun: Wire = message | dict.fromkeys(stop) | {"content": [], "usage": first_usage}
        stream.frame(typed_event("message_start", message=begun) + typed_event("ping"))
        for index, block in enumerate(message["content"]):
            if block["type"] == "tool_use":
                _stream_call(stream, index, block, next(calls).pieces)
            else:
                _stream_words(stream, index, block)
            stream.frame(typed_event("content_block_stop", index=index))
        stream.frame(typed_event("message_delta", delta=stop, usage=message["usage"]) + typed_event("message_stop"))
        return stream

    def error(self, refusal: Refusal) -> Wire:
        kind = ERRORS.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": str(refusal)}, "request_id": f"req_{random_id(24)}"}

    def _content(self, answer: Answer) -> Iterator[Wire]:
        if answer.reasoning:
            signature = self._thinking.signature(answer.reasoning)
            yield {"type": "thinking", "thinking": answer.reasoning, "signature": signature}
        if answer.text:
            yield {"type": "text", "text": answer.text}
        for call in answer.calls:
            yield {"type": "tool_use", **call.id_field("id"), "name": call.name, "input": call.parsed or {}}

    def _usage(self, used: Usage) -> Wire:
        written = used.input - used.cached if self._cacheable else 0
        return {
            "input_tokens": used.input - used.cached - written,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": used.cached,
            "output_tokens": used.output,
            "output_tokens_details": {"thinking_tokens": used.reasoning},
        }


class ClaudeOnVertex(AnthropicMessages):
    """The model is in the path, and the API's version in the body."""

    def given_keys(self) -> Iterable[str]:
        return bearer(self.address.headers)

    def read(self, body: Wire) -> Conversation:
        if "anthropic_version" not in body:
            raise Refusal("anthropic_version: Field required")
        rest = {key: value for key, value in body.items() if key != "anthropic_version"}
        return super().read(rest | {"model": self.address.params["model"]})


@cache
def _request_type(beta: bool) -> RequestType:
    params = sdk.load(f"anthropic.types{'.beta' if beta else ''}.message_create_params", "anthropic")
    # The SDK has no sampling options, though older models take them.
    fields = {"MessageCreateParamsBase": {"stream": bool, "temperature": float, "top_p": float, "top_k": int}}
    return RequestType(params.MessageCreateParamsBase, Leeway(fields))


def _blocks(content: str | list[Wire]) -> list[Wire]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content


def _nested(blocks: Iterable[Wire]) -> Iterator[Wire]:
    for block in blocks:
        yield block
        if block["type"] == "tool_result":
            yield from _blocks(block.get("content", ""))


def _bare(block: Wire) -> Wire:
    """A block as the model sees it: with no breakpoint, and the same whether its text came as a string or a list."""
    bare = {key: value for key, value in block.items() if key != "cache_control" and value is not None}
    if block.get("type") == "tool_result":
        bare["content"] = [_bare(inner) for inner in _blocks(block.get("content", ""))]
    return bare


def _messages(position: int, role: Role, blocks: Sequence[Wire]) -> list[Message]:
    place = f"messages.{position}"
    if not blocks:
        raise Refusal(f"{place}: all messages must have non-empty content")
    misplaced = {"tool_result"} if role == "assistant" else {"tool_use", *THINKING}
    if found := misplaced.intersection(block["type"] for block in blocks):
        raise Refusal(f"{place}: `{min(found)}` blocks cannot be in a message of the role {role!r}.")
    claude.check_results_come_first(position, [block["type"] == "tool_result" for block in blocks])
    results = [
        _message("tool", place, position, _blocks(block.get("content", "")))._replace(call_id=block["tool_use_id"])
        for block in blocks
        if block["type"] == "tool_result"
    ]
    return results_then_user(results, _message(role, place, position, blocks[len(results) :]))


def _message(role: Role, place: str, position: int, blocks: Iterable[Wire]) -> Message:
    texts, attachments, calls, reasoning = [], [], [], ""
    for block in blocks:
        if block["type"] == "text":
            # A tool may well print nothing but a newline.
            if not (block["text"] if role == "tool" else block["text"].strip()):
                raise Refusal(f"{place}: text content blocks must be non-empty and contain non-whitespace text")
            texts.append(block["text"])
        elif block["type"] == "tool_use":
            calls.append(CallMade(block["id"], block["name"], compact(block["input"])))
        elif block["type"] in THINKING:
            reasoning += block.get("thinking", "")
        else:
            if block["type"] in ("image", "document") and block["source"]["type"] == "base64":
                check_base64(place, block["source"]["data"])
            attachments.append(compact(_bare(block)))
    return Message(role, position, tuple(texts), tuple(attachments), tuple(calls), reasoning=reasoning)


def _stream_words(stream: Stream, index: int, block: Wire) -> None:
    kind = block["type"]
    begun = dict.fromkeys(block, "") | {"type": kind}
    stream.frame(typed_event("content_block_start", index=index, content_block=begun))
    for word in words(block[kind]):
        stream.content(_delta(index, f"{kind}_delta", **{kind: word}))
    if kind == "thinking":
        stream.frame(_delta(index, "signature_delta", signature=block["signature"]))


def _stream_call(stream: Stream, index: int, block: Wire, pieces: Iterable[str]) -> None:
    stream.content(typed_event("content_block_start", index=index, content_block=block | {"input": {}}))
    for piece in pieces:
        stream.content(_delta(index, "input_json_delta", partial_json=piece))


def _delta(index: int, kind: str, **fields: str) -> bytes:
    return typed_event("content_block_delta", index=index, delta={"type": kind, **fields})
