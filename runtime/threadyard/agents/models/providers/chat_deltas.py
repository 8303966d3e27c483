"""Read a Chat Completions reply, in the many forms that servers give it."""

import json
from typing import Any

from langchain_core.messages import AIMessageChunk, ToolCallChunk, UsageMetadata
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.utils._merge import merge_dicts

from threadyard.agents.models.calls import with_pieces
from threadyard.agents.models.content import reasoning_in
from threadyard.agents.models.providers.wire import Wire
from threadyard.agents.models.taps import Tap

_DETAILS = "reasoning_details"
ECHOED = ("reasoning_content", "reasoning", _DETAILS, "extra_content")
"""The fields of a reply that go back to the server as they came."""
_STREAMED = tuple(name for name in ECHOED if name != _DETAILS)
CALL_EXTRAS = "call_extras"
"""The same for each call, by its position. Gemini's signatures are there."""


class Reader:
    """Turns the events of one reply into LangChain's chunks. With a tap, it also sends each delta there."""

    def __init__(self, tap: Tap | None = None) -> None:
        self._tap = tap
        # What has been read since the last chunk.
        self._texts: list[str] = []
        self._echoed: list[Wire] = []
        self._pieces: list[ToolCallChunk] = []
        self._calls: list[Wire] = []
        self._by_index: dict[object, Wire] = {}
        self._usage: Wire | None = None
        self._metadata: Wire = {}
        self._refused = False
        self._details: list[Wire] = []

    def read(self, event: Wire, field: str) -> bool:
        """Read one event, or a whole reply, and say whether it adds to the reply.

        `field` is `delta` in a stream, and `message` in a whole reply.
        """
        # Some servers repeat a running total in every event.
        self._usage = event.get("usage") or self._usage
        if not (choices := event.get("choices")):
            return False
        if reason := choices[0].get("finish_reason"):
            self._metadata = {"finish_reason": reason, "model_name": event.get("model")}
        delta = choices[0].get(field) or {}
        has_echoed = not delta.keys().isdisjoint(ECHOED) and self._add_echoed(delta)
        if refusal := delta.get("refusal"):
            self._refused = True
        if text := _text(delta.get("content")) or refusal:
            self._texts.append(text)
            if self._tap:
                self._tap.text(text)
        calls = delta.get("tool_calls") or ()
        for call in calls:
            piece = self._add(call, is_whole=field == "message")
            (self._tap.call if self._tap else self._pieces.append)(piece)
        return bool(text or has_echoed or calls)

    def chunk(self, **fields: Any) -> AIMessageChunk:
        """What has been read since the last chunk."""
        echoed = merge_dicts({}, *self._echoed, fields.pop("additional_kwargs", {}))
        chunk = with_pieces(
            AIMessageChunk(content="".join(self._texts), additional_kwargs=echoed, **fields), self._pieces
        )
        self._texts, self._echoed, self._pieces = [], [], []
        return self._tap.mark(chunk) if self._tap else chunk

    def end(self, *, is_whole: bool) -> AIMessageChunk:
        """The last chunk. The calls come only now, as LangChain would parse their arguments again at every piece."""
        metadata = self._metadata or ({"finish_reason": "stop"} if is_whole else {})
        extras = {str(at): {"extra_content": call["extra"]} for at, call in enumerate(self._calls) if call["extra"]}
        return self.chunk(
            tool_call_chunks=[*map(_chunk, self._calls)],
            additional_kwargs={
                name: value for name, value in ((CALL_EXTRAS, extras), (_DETAILS, self._details)) if value
            },
            response_metadata={**metadata, "finish_reason": "refusal"} if self._refused and metadata else metadata,
            usage_metadata=_usage(self._usage) if self._usage else None,
            chunk_position="last",
        )

    def _add_echoed(self, delta: Wire) -> bool:
        for detail in delta.get(_DETAILS) or ():
            self._add_detail(detail)
        if echoed := {name: delta[name] for name in _STREAMED if delta.get(name) is not None}:
            self._echoed.append(echoed)
            if self._tap and (reasoning := reasoning_in(echoed)):
                self._tap.reasoning(reasoning)
        return bool(echoed)

    def _add_detail(self, piece: Wire) -> None:
        """Join the pieces of a block of reasoning. Each repeats the block's other fields, and the last is signed."""
        last = self._details[-1] if self._details else {}
        field = next((name for name in ("text", "summary") if isinstance(last.get(name), str)), None)
        if field is None or last.get("signature") or any(last.get(key) != piece.get(key) for key in ("type", "index")):
            self._details.append({**piece})
            return
        text = last[field] + (piece.get(field) or "")
        last |= {name: value for name, value in piece.items() if value is not None} | {field: text}

    def _add(self, piece: Wire, *, is_whole: bool) -> ToolCallChunk:
        """Take a piece of a call, and return what is new in it."""
        function, index = piece.get("function") or {}, piece.get("index")
        call = self._by_index.get(index)
        if call is None or is_whole or _begins_another(piece, call):
            call = {"id": None, "name": "", "arguments": [], "extra": None, "position": len(self._calls)}
            self._by_index[index] = call
            self._calls.append(call)
        call["id"] = call["id"] or piece.get("id")
        name = None if call["name"] else function.get("name") or ""
        call["name"] = call["name"] or name
        call["extra"] = call["extra"] or piece.get("extra_content")
        text = ""
        if (arguments := function.get("arguments")) is not None:
            call["arguments"].append(text := arguments if isinstance(arguments, str) else json.dumps(arguments))
        return {"name": name, "args": text, "id": _id(call), "index": call["position"], "type": "tool_call_chunk"}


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


def _chunk(call: Wire) -> ToolCallChunk:
    return tool_call_chunk(name=call["name"], args="".join(call["arguments"]), id=_id(call), index=call["position"])


def _id(call: Wire) -> str | None:
    return str(call["id"]) if call["id"] else None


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
