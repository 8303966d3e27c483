"""The model's reply to a request, in one form for every API."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from threadyard.specs.base import JsonObject
from threadyard.testing.script import Call, Step, Stop
from threadyard.testing.scripted.conversation import Conversation, count_tokens, parse_arguments

WORD = re.compile(r"\s*\S+|\s+")
ARGUMENT_CHUNKS = 4
Finish = Literal["end", "calls"] | Stop


@dataclass(frozen=True)
class ToolCall:
    id: str | None
    name: str
    arguments: str

    def id_field(self, key: str) -> JsonObject:
        return {} if self.id is None else {key: self.id}

    @property
    def pieces(self) -> list[str]:
        size = len(self.arguments) // ARGUMENT_CHUNKS + 1
        return [self.arguments[start : start + size] for start in range(0, len(self.arguments), size)]

    @property
    def parsed(self) -> JsonObject | None:
        return parse_arguments(self.arguments)


@dataclass(frozen=True)
class Usage:
    input: int
    """All of the input, cached or not."""
    cached: int
    output: int
    """All of the output, reasoning included."""
    reasoning: int

    @property
    def total(self) -> int:
        return self.input + self.output


@dataclass(frozen=True)
class Answer:
    model: str
    reasoning: str
    text: str | None
    calls: tuple[ToolCall, ...]
    finish: Finish
    usage: Usage


def compose(conversation: Conversation, step: Step, call_id: Callable[[int], str | None], cached: int) -> Answer:
    """The answer that a step gives. `call_id` makes the API's own id from the call's index."""
    text = step.text(conversation.last_result)
    scripted = step.calls or ()
    ids = [call_id(index) for index in range(len(scripted))]
    if step.call_ids and ids and ids[0]:
        ids = [{"empty": "", "missing": None, "same": ids[0]}[step.call_ids]] * len(ids)
    calls = tuple(ToolCall(each, call.name, _arguments(call)) for each, call in zip(ids, scripted, strict=True))
    reasoning = step.reasoning or ""
    said = count_tokens((text or "") + "".join(call.name + call.arguments for call in calls)) or 1
    usage = Usage(conversation.tokens, cached, said + count_tokens(reasoning), count_tokens(reasoning))
    if step.usage:
        usage = Usage(**step.usage.model_dump())
    return Answer(conversation.model, reasoning, text, calls, step.stop or ("calls" if calls else "end"), usage)


def words(text: str | None) -> list[str]:
    return WORD.findall(text or "")


def _arguments(call: Call) -> str:
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments, ensure_ascii=False)
