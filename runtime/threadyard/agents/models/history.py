"""Turn the stored history into a request's messages, for any model, whichever model wrote it.

The same history always gives the same messages, and a longer one only adds to them. Prompt caches depend on that,
and so do Claude's thinking signatures.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Self

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from threadyard.agents.models.attachments import for_model, is_copy
from threadyard.agents.models.calls import call_id, calls_of
from threadyard.agents.models.content import attachments_of, blocks_of, text_of
from threadyard.agents.models.dialects import in_dialect
from threadyard.agents.models.model import Model
from threadyard.agents.models.record import KEY, Record, record_of
from threadyard.agents.models.replies import CALL_BLOCKS
from threadyard.agents.notice_format import EMPTY_NOTICE, escaped, format_notices
from threadyard.fingerprints import fingerprint

_UNANSWERED = "Outcome unknown: the turn ended before this call returned. It may or may not have run."
_STOPPED = "\n\n[The user stopped this reply here.]"
_NO_ATTACHMENT = "[An attachment is left out here, as the model refused it.]"
_NO_CONTENT = "[This is left out, as the model refused it.]"
_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_-]")


class Strip(IntEnum):
    """What is left out of a history that a model refuses. Each level includes those before it."""

    NOTHING = 0
    REASONING = 1
    ATTACHMENTS = 2
    UNANSWERED = 3
    """The content of what came after the last reply. The user's newest message is never touched."""


@dataclass(frozen=True)
class Prompt:
    """All that a model is to be told."""

    system: str
    tools: str
    """The tools' definitions, which are part of what Claude signs."""
    history: Sequence[AnyMessage]
    """Each call in it has its result."""
    notices: Mapping[str, str]
    """Each notice's current text."""
    earlier: "dict[str, Conversation]" = field(default_factory=dict, compare=False)
    """What the run last sent to each model, by its origin. The next request goes on from there, if it only adds."""


def paired(history: Sequence[AnyMessage]) -> list[AnyMessage]:
    """The history with each call followed by one result, and no other results. Providers refuse anything else.

    Results are matched by position as well as id, since providers use the same ids again in later turns.
    """
    messages: list[AnyMessage] = []
    waiting: list[str] = []

    def close() -> None:
        messages.extend(ToolMessage(_UNANSWERED, tool_call_id=each, status="error") for each in waiting)
        waiting.clear()

    for message in history:
        if not isinstance(message, ToolMessage):
            close()
        elif message.tool_call_id in waiting:
            waiting.remove(message.tool_call_id)
        else:
            continue
        messages.append(message)
        if isinstance(message, AIMessage):
            waiting.extend(call["id"] or "" for call in calls_of(message))
    close()
    return messages


def sendable(prompt: Prompt, model: Model, strip: Strip = Strip.NOTHING) -> tuple[list[AnyMessage], Record]:
    """The messages of a request, and what to record with its reply."""
    request = _conversation(prompt, model, strip).copy()
    record = Record(origin=model.origin)
    if fresh := request.changed(prompt.notices):
        request.notify(fresh)
        record["notices"] = fresh
    if model.dialect.signs_prefix:
        record["prefix"] = request.digest()
    if strip:
        record["stripped"] = int(strip)
    return in_dialect(prompt.system, request.messages, model.dialect), record


def _conversation(prompt: Prompt, model: Model, strip: Strip) -> "Conversation":
    history, levels = for_model(prompt.history, model), _levels(prompt.history, model, strip)
    sources: list[Hashable] = [(prompt.system, prompt.tools, model.dialect)]
    sources += zip(map(fingerprint, history), levels, strict=True)
    known = prompt.earlier.pop(model.origin, None)
    if known is None or known.sources != sources[: len(known.sources)]:
        known = Conversation(prompt, model)
    for position in range(max(len(known.sources) - 1, 0), len(history)):
        known.add(history[position], levels[position])
    known.sources, prompt.earlier[model.origin] = sources, known
    return known


def has_unanswered(history: Sequence[AnyMessage]) -> bool:
    """Whether a new turn follows one that ended with no reply. The cause of that may still be in the history."""
    last = [each.type for each in history if _awaits_answer(each) or isinstance(each, AIMessage)][-2:]
    return last in (["human", "human"], ["tool", "human"])


def _awaits_answer(message: AnyMessage) -> bool:
    return isinstance(message, HumanMessage | ToolMessage) and not record_of(message).get("is_summary")


def _levels(history: Sequence[AnyMessage], model: Model, strip: int) -> list[int]:
    """What is left out of each message. What once had to be left out for this model stays out."""
    levels, by_later_requests, is_newest = [], 0, True
    for message in reversed(history):
        if isinstance(message, AIMessage):
            by_later_requests = max(by_later_requests, min(strip, Strip.ATTACHMENTS))
            levels.append(by_later_requests)
            record = record_of(message)
            strip, is_newest = record.get("stripped", 0) if record.get("origin") == model.origin else 0, True
        elif not _awaits_answer(message):
            levels.append(by_later_requests)
        else:
            most = _most_for_newest(message) if is_newest and isinstance(message, HumanMessage) else strip
            levels.append(max(by_later_requests, min(most, strip)))
            is_newest = False
    return levels[::-1]


def _most_for_newest(message: HumanMessage) -> Strip:
    """The user's newest message can do without files that are in the workspace too."""
    attachments = attachments_of(message)
    return Strip.ATTACHMENTS if attachments and all(map(is_copy, attachments)) else Strip.NOTHING


class Conversation:
    """A history, as one model is told it."""

    def __init__(self, prompt: Prompt, model: Model) -> None:
        self.sources: list[Hashable] = []
        """All that it was made from: the start of the prompt, and then each message."""
        self.messages: list[AnyMessage] = []
        self._model = model
        self._notices: dict[str, str] = {}
        self._hash, self._hashed = hashlib.sha256(ascii((prompt.system, prompt.tools)).encode()), 0
        self._uses: Counter[str] = Counter()
        self._waiting: list[tuple[str, ToolCall]] = []

    def copy(self) -> Self:
        """One that can be given notices, and hashed, without changing this."""
        made = copy(self)
        made.messages, made._notices, made._hash = [*self.messages], {**self._notices}, self._hash.copy()
        return made

    def add(self, message: AnyMessage, level: int) -> None:
        if isinstance(message, AIMessage):
            self._add_reply(message, level)
        elif isinstance(message, ToolMessage):
            _, call = self._waiting.pop([stored for stored, _ in self._waiting].index(message.tool_call_id))
            result = ToolMessage(_content(message, level), tool_call_id=call["id"], name=call["name"])
            result.status = message.status
            self.messages.append(result)
        else:
            content = _content(message, level)
            self.messages.append(
                message if content is message.content else message.model_copy(update={"content": content})
            )

    def changed(self, notices: Mapping[str, str]) -> dict[str, str]:
        """The notices that the model has not yet seen in this form."""
        current = {name: text or EMPTY_NOTICE for name, text in notices.items()}
        return {name: text for name, text in current.items() if text != self._notices.get(name, EMPTY_NOTICE)}

    def notify(self, notices: Mapping[str, str]) -> None:
        self._notices |= notices
        text = format_notices(notices)
        if not self.messages or not isinstance(last := self.messages[-1], HumanMessage | ToolMessage):
            self.messages.append(HumanMessage(text))
            return
        content = (
            last.content + text if isinstance(last.content, str) else [*last.content, {"type": "text", "text": text}]
        )
        self.messages[-1] = last.model_copy(update={"content": content})

    def digest(self) -> str:
        for message in self.messages[self._hashed :]:
            calls = [(call["id"], call["name"], call["args"]) for call in getattr(message, "tool_calls", ())]
            parts = [message.type, message.content, message.additional_kwargs, calls]
            self._hash.update(json.dumps(parts, sort_keys=True, default=repr).encode())
        self._hashed = len(self.messages)
        return self._hash.hexdigest()[:32]

    def _add_reply(self, message: AIMessage, level: int) -> None:
        record, text, stored = record_of(message), text_of(message), calls_of(message)
        if not text.strip() and not stored:
            return
        if notices := record.get("notices"):
            self.notify(notices)
        is_own = level < Strip.REASONING and record.get("origin") == self._model.origin
        calls = [self._named(call, is_own) for call in stored]
        self._waiting = [(before["id"] or "", call) for before, call in zip(stored, calls, strict=True)]
        if is_own and (not self._model.dialect.signs_prefix or record.get("prefix") == self.digest()):
            self.messages.append(_as_it_came(message, calls))
        else:
            text = text + _STOPPED if record.get("stop_reason") == "cancelled" else text
            self.messages.append(AIMessage(text if text.strip() else "", tool_calls=calls, name=message.name))

    def _named(self, call: ToolCall, is_own: bool) -> ToolCall:
        """The call under an id and a name that the model takes. A model may make up any name."""
        given = call["id"] or ""
        self._uses[given] += 1
        is_repeat = self._uses[given] > 1 and (self._model.dialect.unique_call_ids or not is_own)
        keeps = not is_repeat and (is_own or self._model.dialect.call_ids.fullmatch(given))
        name = _NOT_IN_NAMES.sub("_", call["name"])[:64] or "unnamed"
        return {**call, "id": given if keeps else call_id(f"{self._uses[given]} {given}"), "name": name}


def _content(message: AnyMessage, level: int) -> str | list[str | dict[Any, Any]]:
    if level >= Strip.UNANSWERED:
        return _NO_CONTENT
    if level >= Strip.ATTACHMENTS and attachments_of(message):
        texts = (block["text"] if block.get("type") == "text" else _NO_ATTACHMENT for block in blocks_of(message))
        return escaped("\n".join(texts))
    if isinstance(message.content, str):
        return escaped(message.content)
    return [
        {**each, "text": escaped(each["text"])} if each.get("type") == "text" else each for each in blocks_of(message)
    ]


def _as_it_came(message: AIMessage, calls: list[ToolCall]) -> AIMessage:
    """A reply with its reasoning and signatures, for the model that wrote it."""
    remaining = iter(calls)
    blocks = [
        _with_call(block, next(remaining)) if block.get("type") in CALL_BLOCKS else block
        for block in record_of(message).get("content", ())
    ]
    # Gemini's client keeps signatures by the call's id.
    ids = {before["id"]: call["id"] for before, call in zip(message.tool_calls, calls, strict=True)}
    fields = {
        name: {ids.get(key, key): each for key, each in value.items()} if isinstance(value, dict) else value
        for name, value in message.additional_kwargs.items()
    }
    metadata = {name: value for name, value in message.response_metadata.items() if name != KEY}
    return AIMessage(
        [*blocks] or message.content, tool_calls=calls, additional_kwargs=fields, response_metadata=metadata
    )


def _with_call(block: dict[str, Any], call: ToolCall) -> dict[str, Any]:
    if block["type"] == "tool_use":
        return {**block, "id": call["id"], "name": call["name"], "input": call["args"]}
    arguments = json.dumps(call["args"], ensure_ascii=False)
    return {**block, "call_id": call["id"], "name": call["name"], "arguments": arguments}
