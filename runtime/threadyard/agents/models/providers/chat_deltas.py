"""Read a Chat Completions reply, in the many forms that servers give it."""

import json
from typing import Any

from langchain_core.messages import AIMessageChunk, ToolCallChunk, UsageMetadata
from langchain_core.messages.tool import tool_call_chunk

Wire = dict[str, Any]

_DETAILS = "reasoning_details"
ECHOED = ("reasoning_content", "reasoning", _DETAILS, "extra_content")
"""The fields of a reply that go back to the server as they came."""
CALL_EXTRAS = "call_extras"
"""The same for each call, by its position. Gemini's signatures are there."""


class Reader:
    """Turns the events of one reply into LangChain's chunks."""

    def __init__(self) -> None:
        self._calls: list[Wire] = []
        self._by_index: dict[object, Wire] = {}
        self._usage: Wire | None = None
        self._metadata: Wire = {}
        self._refused = False
        self._details: list[Wire] = []

    def read(self, event: Wire, field: str) -> AIMessageChunk | None:
        """Read one event, or a whole reply. `field` is `delta` in a stream, and `message` in a whole reply."""
        # Some servers repeat a running total in every event.
        self._usage = event.get("usage") or self._usage
        if not (choices := event.get("choices")):
            return None
        if reason := choices[0].get("finish_reason"):
            self._metadata = {"finish_reason": reason, "model_name": event.get("model")}
        delta = choices[0].get(field) or {}
        for call in delta.get("tool_calls") or ():
            self._add(call, is_whole=field == "message")
        self._refused |= bool(delta.get("refusal"))
        text = _text(delta.get("content")) or delta.get("refusal") or ""
        for detail in delta.get(_DETAILS) or ():
            self._add_detail(detail)
        echoed = {name: delta[name] for name in ECHOED if name != _DETAILS and delta.get(name) is not None}
        return (
            AIMessageChunk(content=text, additional_kwargs=echoed)
            if text or echoed or delta.get("tool_calls")
            else None
        )

    def end(self, *, is_whole: bool) -> AIMessageChunk:
        """The last chunk. The calls come only now, as LangChain would parse their arguments again at every piece."""
        metadata = self._metadata or ({"finish_reason": "stop"} if is_whole else {})
        extras = {str(at): {"extra_content": call["extra"]} for at, call in enumerate(self._calls) if call["extra"]}
        return AIMessageChunk(
            content="",
            tool_call_chunks=[_chunk(position, call) for position, call in enumerate(self._calls)],
            additional_kwargs={
                name: value for name, value in ((CALL_EXTRAS, extras), (_DETAILS, self._details)) if value
            },
            response_metadata={**metadata, "finish_reason": "refusal"} if self._refused and metadata else metadata,
            usage_metadata=_usage(self._usage) if self._usage else None,
            chunk_position="last",
        )

    def _add_detail(self, piece: Wire) -> None:
        """Join the pieces of a block of reasoning. Each repeats the block's other fields, and the last is signed."""
        last = self._details[-1] if self._details else {}
        field = next((name for name in ("text", "summary") if isinstance(last.get(name), str)), None)
        if field is None or last.get("signature") or any(last.get(key) != piece.get(key) for key in ("type", "index")):
            self._details.append({**piece})
            return
        text = last[field] + (piece.get(field) or "")
        last |= {name: value for name, value in piece.items() if value is not None} | {field: text}

    def _add(self, piece: Wire, *, is_whole: bool) -> None:
        function, index = piece.get("function") or {}, piece.get("index")
        call = self._by_index.get(index)
        if call is None or is_whole or _begins_another(piece, call):
            call = self._by_index[index] = {"id": None, "name": "", "arguments": [], "extra": None}
            self._calls.append(call)
        call["id"] = call["id"] or piece.get("id")
        call["name"] = call["name"] or function.get("name") or ""
        call["extra"] = call["extra"] or piece.get("extra_content")
        if (arguments := function.get("arguments")) is not None:
            call["arguments"].append(arguments if isinstance(arguments, str) else json.dumps(arguments))


def _begins_another(piece: Wire, call: Wire) -> bool:
    """Some servers give every call the same index, or none. Others repeat a call's name in each of its pieces."""
    if not (call["name"] and (piece.get("function") or {}).get("name")):
        return False
    if piece.get("id") and call["id"] and piece["id"] != call["id"]:
        return True
    arguments = piece["function"].get("arguments")
    return (bool(arguments) or not piece.get("id")) and _is_complete(call["arguments"])


def _is_complete(pieces: list[str]) -> bool:
    if not (pieces and pieces[-1].rstrip().endswith("}")):
        return False
    try:
        json.loads("".join(pieces))
    except (ValueError, RecursionError):
        return False
    return True


def _chunk(position: int, call: Wire) -> ToolCallChunk:
    call_id = str(call["id"]) if call["id"] else None
    return tool_call_chunk(name=call["name"], args="".join(call["arguments"]), id=call_id, index=position)


def _text(content: str | list[Wire] | None) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content if part.get("type") == "text")
    return content or ""


def _usage(usage: Wire) -> UsageMetadata:
    sent = usage.get("prompt_tokens") or 0
    # xAI and Gemini count reasoning in the total only.
    received = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - sent)
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    return UsageMetadata(
        input_tokens=sent,
        output_tokens=received,
        total_tokens=sent + received,
        input_token_details={"cache_read": cached or 0},
        output_token_details={"reasoning": reasoning or 0},
    )
