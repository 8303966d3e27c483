"""Repair the tool calls of a reply, so that each can be run once and sent back.

LangChain completes streamed JSON that was cut off, which turns `rm -rf build/ca…` into a command that nobody wrote.
So the raw text is checked here. A broken call stays a call, with that text as its only argument: providers accept
such a history, and the mark is in the checkpoint, where the next owner of the run finds it too.
"""

import base64
import hashlib
import json
import secrets
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, ToolCall, ToolCallChunk

INVALID_JSON = "INVALID_JSON"
# Pydantic leaves such an attribute out of every dump, and LangChain out of the chunks that it merges.
_PIECES = "_call_pieces"


def call_id(seed: str) -> str:
    """An id that every provider takes. Mistral's rule is the strictest: nine letters or digits."""
    return base64.b32encode(hashlib.sha256(ascii(seed).encode()).digest()).decode()[:9]


def with_pieces(chunk: AIMessageChunk, pieces: list[ToolCallChunk]) -> AIMessageChunk:
    """Note what a chunk adds to the calls, for a client that keeps them out of `tool_call_chunks` until the end."""
    setattr(chunk, _PIECES, pieces)
    return chunk


def pieces_of(chunk: AIMessageChunk) -> list[ToolCallChunk]:
    """What a streamed chunk adds to the reply's calls."""
    pieces: list[ToolCallChunk] = vars(chunk).get(_PIECES, chunk.tool_call_chunks)
    return pieces


def calls_of(message: AIMessage) -> list[ToolCall]:
    """A message's calls, with those that LangChain could not parse marked as broken."""
    broken = [_call(each["id"], each["name"], {INVALID_JSON: each["args"]}) for each in message.invalid_tool_calls]
    return [*message.tool_calls, *broken]


def repaired(message: AIMessage, streamed: Sequence[ToolCallChunk], *, is_cut_short: bool) -> list[ToolCall]:
    """A reply's calls, each with a name, an id of its own, and arguments that are whole or marked as broken."""
    calls = [_call(each["id"], each["name"], _arguments(each["args"])) for each in streamed] or calls_of(message)
    if is_cut_short and calls and not calls[-1]["args"]:
        calls[-1] = {**calls[-1], "args": {INVALID_JSON: ""}}
    taken: set[str] = set()
    result = []
    for call in calls:
        given = call["id"] or ""
        taken.add(own := given if given.strip() and given not in taken else call_id(secrets.token_hex()))
        result.append(_call(own, call["name"], call["args"]))
    return result


def _arguments(text: str | None) -> dict[str, Any]:
    # Some providers send no text for a call that has no arguments.
    whole = text or "{}"
    # Some streams end a call with all of its arguments once more, as llama.cpp's Responses does.
    half = whole[: len(whole) // 2]
    try:
        value = json.loads(half if half * 2 == whole else whole, parse_constant=_refuse)
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {INVALID_JSON: text}


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def _call(given: str | None, name: str | None, arguments: dict[str, Any]) -> ToolCall:
    return ToolCall(id=given, name=name or "unnamed", args=arguments, type="tool_call")
