"""Google's generateContent API, for Gemini at its own address and on Vertex AI."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from threadyard.testing.apis.base import Api, Stream, Wire, bearer, compact, data_event, random_id
from threadyard.testing.apis.gemini_types import parse_request
from threadyard.testing.apis.rules import (
    IMAGE_TYPES,
    check_call_ids,
    check_image_type,
    check_names_and_ids,
    check_tool_results,
)
from threadyard.testing.apis.signatures import sign
from threadyard.testing.scripted.answer import Answer, Finish, Usage, words
from threadyard.testing.scripted.conversation import CallMade, Conversation, Message, Role, results_then_user
from threadyard.testing.scripted.refusal import Refusal

TOOL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")
SIGNING_MODEL = re.compile(r"gemini-[3-9]")
SIGNATURE = sign("thought")
SKIP_VALUES = (b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go")
# Clients send a skip value either as it is, when the service reads it as base64, or encoded.
ACCEPTED_SIGNATURES = {base64.b64decode(SIGNATURE), *SKIP_VALUES, *map(base64.urlsafe_b64decode, SKIP_VALUES)}
FINISHES: dict[Finish, str] = {
    "end": "STOP",
    "calls": "STOP",
    "length": "MAX_TOKENS",
    "refusal": "PROHIBITED_CONTENT",
    "content_filter": "SAFETY",
}
STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class Gemini(Api):
    @property
    def _on_vertex(self) -> bool:
        return "/publishers/" in self.address.path

    @property
    def _signs(self) -> bool:
        return bool(SIGNING_MODEL.match(self.address.params["model"]))

    def given_keys(self) -> Iterable[str]:
        key = self.address.headers.get("x-goog-api-key")
        return [*(bearer(self.address.headers) if self._on_vertex else []), *([key] if key else [])]

    def wrong_key(self) -> Refusal:
        return super().wrong_key() if self._on_vertex else Refusal("API key not valid. Please pass a valid API key.")

    def read(self, body: Wire) -> Conversation:
        request = parse_request(body, on_vertex=self._on_vertex)
        contents, tools = _merged(request["contents"]), request.get("tools", [])
        _check_function_turns(contents)
        messages = [message for content in contents for message in _messages(*content)]
        names = [function.get("name", "") for tool in tools for function in tool.get("function_declarations", ())]
        check_names_and_ids(messages, names, field="contents", name=TOOL_NAME)
        check_tool_results(messages, "contents")
        if self._signs:
            _check_signatures(contents, max((each.position for each in messages if each.role == "user"), default=-1))
        if system := request.get("system_instruction"):
            messages.insert(0, _message("system", 0, system.get("parts", [])))
        streamed = self.address.params["method"] == "streamGenerateContent"
        return Conversation(self.address.params["model"], messages, streamed, compact(tools) if tools else "")

    def overflow(self, tokens: int, window: int) -> Refusal:
        return Refusal(f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).")

    def call_id(self, step: int, index: int) -> str | None:
        return random_id(8) if self._signs and not self._on_vertex else None

    def whole(self, answer: Answer) -> Wire:
        thought = [{"text": answer.reasoning, "thought": True}] if answer.reasoning else []
        parts: list[Wire] = [*thought, *([{"text": answer.text}] if answer.text else []), *self._calls(answer)]
        if self._signs_text(answer):
            parts[-1]["thoughtSignature"] = SIGNATURE
        return _head(answer) | _ending(answer, parts)

    def stream(self, answer: Answer) -> Stream:
        stream, head = Stream(), _head(answer)
        thoughts: list[Wire] = [{"text": word, "thought": True} for word in words(answer.reasoning)]
        if not _is_blocked(answer):
            for part in (*thoughts, *({"text": word} for word in words(answer.text)), *self._calls(answer)):
                stream.content(data_event(head | {"candidates": [_candidate([part])]}))
        last = [{"text": "", "thoughtSignature": SIGNATURE}] if self._signs_text(answer) else []
        stream.frame(data_event(head | _ending(answer, last)))
        return stream

    def error(self, refusal: Refusal) -> Wire:
        status = STATUSES.get(refusal.status, "INTERNAL" if refusal.status >= 500 else "INVALID_ARGUMENT")
        return {"error": {"code": refusal.status, "message": str(refusal), "status": status}}

    def _calls(self, answer: Answer) -> Iterator[Wire]:
        for index, call in enumerate(() if _is_malformed(answer) else answer.calls):
            signed = index == 0 and (self._signs or answer.reasoning)
            function = {**call.id_field("id"), "name": call.name, "args": call.parsed}
            yield {"functionCall": function, **({"thoughtSignature": SIGNATURE} if signed else {})}

    def _signs_text(self, answer: Answer) -> bool:
        return bool(answer.reasoning and answer.text and not answer.calls)


Content = tuple[int, str, list[Wire]]
"""A position, a role and parts."""


def _merged(contents: Sequence[Wire]) -> list[Content]:
    """Join the model's contents that are in a row, as a client may keep each chunk of a stream as one."""
    checked = [_content(position, content) for position, content in enumerate(contents)]
    merged: list[Content] = []
    for role, group in groupby(checked, key=lambda content: content[1]):
        run = list(group)
        merged += [(run[0][0], role, [part for _, _, parts in run for part in parts])] if role == "model" else run
    return merged


def _content(position: int, content: Wire) -> Content:
    place, role, parts = f"contents[{position}]", content.get("role") or "user", content.get("parts")
    if role not in ("user", "model"):
        raise Refusal(f"{place}: please use a valid role: user, model.")
    if not parts:
        raise Refusal(f"{place}.parts: contents.parts must not be empty.")
    for index, part in enumerate(parts):
        if not any(value for key, value in part.items() if key != "thought"):
            raise Refusal(f"{place}.parts[{index}]: the part has no data, or has an empty text parameter.")
        if ("function_response" if role == "model" else "function_call") in part:
            raise Refusal(f"{place}.parts[{index}]: calls are for the role 'model', and responses for 'user'.")
    return position, role, parts


def _all(parts: Iterable[Wire], kind: str) -> list[Any]:
    return [part[kind] for part in parts if kind in part]


def _check_function_turns(contents: Sequence[Content]) -> None:
    for index, (position, _, parts) in enumerate(contents):
        if not (calls := _all(parts, "function_call")):
            continue
        place = f"contents[{position}]"
        if index == 0:
            raise Refusal(
                f"{place}: Please ensure that function call turn comes immediately after a user turn or after a "
                "function response turn."
            )
        responses = _all(contents[index + 1][2], "function_response") if index + 1 < len(contents) else []
        if len(responses) != len(calls):
            raise Refusal(
                f"{place}: Please ensure that the number of function response parts is equal to the number of "
                "function call parts of the function call turn."
            )
        ids = [call["id"] for call in calls if "id" in call]
        check_call_ids(place, ids)
        if ids and not {response["id"] for response in responses if "id" in response} <= set(ids):
            raise Refusal(f"{place}: a function response has an id that none of these function calls has.")


def _check_signatures(contents: Sequence[Content], turn_start: int) -> None:
    """Check that the first call of each answer in the current turn has its signature."""
    for position, _, parts in contents:
        first = next((part for part in parts if "function_call" in part), None)
        if first is None or position < turn_start:
            continue
        if not first.get("thought_signature"):
            raise Refusal(
                "Function call is missing a thought_signature in functionCall parts. Additional data, function call "
                f"`{first['function_call']['name']}`, position {position + 1}."
            )
        if first["thought_signature"] not in ACCEPTED_SIGNATURES:
            raise Refusal("Corrupted thought signature.")


def _messages(position: int, role: str, parts: Sequence[Wire]) -> list[Message]:
    if role == "model":
        calls = [
            CallMade(key, call.get("name", ""), compact(call.get("args", {})))
            for key, call in _by_name(_all(parts, "function_call"))
        ]
        return [_message("assistant", position, parts)._replace(calls=tuple(calls))]
    results = [
        _message("tool", position, result.get("parts", []))._replace(call_id=key, texts=_result(result))
        for key, result in _by_name(_all(parts, "function_response"))
    ]
    return results_then_user(results, _message("user", position, parts))


def _by_name(functions: Iterable[Wire]) -> Iterator[tuple[str, Wire]]:
    """Key each call or response by its name and its turn.

    Ids are optional, so the nth response of a name answers the nth call of that name.
    """
    seen: Counter[str] = Counter()
    for function in functions:
        name = function.get("name", "")
        seen[name] += 1
        yield f"{name} #{seen[name]}", function


def _result(result: Wire) -> tuple[str, ...]:
    """A response is an object, so clients wrap a tool's text in one under a single key."""
    response = result.get("response", {})
    value = next(iter(response.values())) if set(response) in ({"output"}, {"result"}, {"error"}) else response
    pieces = value if isinstance(value, list) else [value]
    texts = [each.get("text") if isinstance(each, dict) and each.get("type") == "text" else each for each in pieces]
    return tuple(map(str, texts)) if all(isinstance(text, str) for text in texts) else (compact(value),)


def _message(role: Role, position: int, parts: Sequence[Wire]) -> Message:
    attachments = [compact(file) for file in _all(parts, "file_data")]
    for blob in _all(parts, "inline_data"):
        media_type = blob.get("mime_type", "")
        if media_type.startswith("image/") or not media_type:
            check_image_type(f"contents[{position}]", media_type, (*IMAGE_TYPES, "image/heic", "image/heif"))
        attachments.append(blob.get("data", b"").hex())
    texts = _all((part for part in parts if not part.get("thought")), "text")
    reasoning = "".join(_all((part for part in parts if part.get("thought")), "text"))
    return Message(role, position, tuple(texts), tuple(attachments), reasoning=reasoning)


def _is_blocked(answer: Answer) -> bool:
    return answer.finish == "content_filter" and not answer.text and not answer.calls


def _is_malformed(answer: Answer) -> bool:
    return any(call.parsed is None for call in answer.calls)


def _head(answer: Answer) -> Wire:
    return {"modelVersion": answer.model, "responseId": random_id(22)}


def _candidate(parts: Sequence[Wire]) -> Wire:
    return {"index": 0, "content": {"role": "model", **({"parts": parts} if parts else {})}}


def _ending(answer: Answer, parts: Sequence[Wire]) -> Wire:
    if _is_blocked(answer):
        tokens = {"promptTokenCount": answer.usage.input, "totalTokenCount": answer.usage.input}
        return {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": tokens}
    malformed = answer.finish == "calls" and _is_malformed(answer)
    finish = "MALFORMED_FUNCTION_CALL" if malformed else FINISHES[answer.finish]
    return {"candidates": [_candidate(parts) | {"finishReason": finish}], "usageMetadata": _usage(answer.usage)}


def _usage(used: Usage) -> Wire:
    counts = {
        "promptTokenCount": used.input,
        "cachedContentTokenCount": used.cached,
        "candidatesTokenCount": used.output - used.reasoning,
        "thoughtsTokenCount": used.reasoning,
        "totalTokenCount": used.total,
    }
    return {key: count for key, count in counts.items() if count}
