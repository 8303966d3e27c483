"""Translate a run's tool calls into AG-UI's events, with one card for each call. No I/O."""

import json
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from ag_ui import core
from langchain_core.messages import is_data_content_block

from threadyard.agents.events import CallArguments, CallStart, ToolCall, ToolOutput, ToolResult
from threadyard.server.agui import ids
from threadyard.server.agui.activities import CallOutput
from threadyard.server.agui.snapshots import arguments_of, content_of, status_of
from threadyard.server.http.encoding import encode
from threadyard.specs.base import JsonObject

Events = Iterator[core.BaseEvent]

# A call to one of these is shown as its activity, or as a tool call if no activity comes of it.
_ORCHESTRATION = ("writeTodos", "task")
_NOT_RUN = "The call was not run."


@dataclass
class _Draft:
    """A call that the model is writing, or has written, and that has not started."""

    card: str
    name: str
    pieces: list[str] = field(default_factory=list)

    def fits(self, call: ToolCall) -> bool:
        """Whether the card can stand for the call that is made, which may have been repaired or edited."""
        text = "".join(self.pieces)
        try:
            return self.name == call.name and (text in ("", arguments_of(call.input)) or json.loads(text) == call.input)
        except (ValueError, RecursionError):
            return False


class ToolCalls:
    """A card's arguments are never sent twice: some clients replace them, and others add to them."""

    def __init__(self, held: Iterable[core.Message]) -> None:
        """`held` are the messages that the client has."""
        self.reply_id: str | None = None
        """The message that holds the calls which come next."""
        spent, self._paused = _cards_in(held)
        self._cards = ids.Cards(spent)
        # All by the model's call id.
        self._drafts: dict[str, _Draft] = {}
        self._running: dict[str, str] = {}
        self._held: dict[str, ToolCall] = {}
        self._outputs: dict[str, CallOutput] = {}

    @property
    def unanswered(self) -> list[str]:
        return [*self._running.values()]

    def start(self, event: CallStart) -> Events:
        if event.name in _ORCHESTRATION:
            return
        # The model's reply broke off, and is being written again.
        if earlier := self._drafts.pop(event.id, None):
            yield from _dropped(earlier)
        draft = self._drafts[event.id] = _Draft(self._cards.new(event.id), event.name)
        yield self._opening(draft.card, draft.name)

    def write(self, piece: CallArguments) -> Events:
        if draft := self._drafts.get(piece.message_id or ""):
            draft.pieces.append(piece.text)
            yield core.ToolCallArgsEvent(tool_call_id=draft.card, delta=piece.text)

    def call(self, call: ToolCall) -> Events:
        if call.name in _ORCHESTRATION and call.id not in self._held:
            self._held[call.id] = call
        else:
            yield from self._show(call)

    def shown_as_activity(self, call_id: str) -> None:
        self._held.pop(call_id, None)

    def output(self, event: ToolOutput) -> Events:
        if output := self._outputs.get(event.id):
            yield output.show(event)

    def result(self, result: ToolResult) -> Events:
        self._outputs.pop(result.id, None)
        if held := self._held.pop(result.id, None):
            yield from self._show(held)
        if card := self._running.pop(result.id, None):
            yield _result(card, _content(result.output), is_error=result.status == "error")

    def end(self, waiting: Container[object], *, goes_on: bool) -> Events:
        """Close what is open. A held call that is `waiting` for approval comes again with the resume."""
        for held in self._held.values():
            if held.id not in waiting:
                yield from self._show(held)
        for draft in self._drafts.values():
            yield from [core.ToolCallEndEvent(tool_call_id=draft.card)] if goes_on else _dropped(draft)

    def _show(self, call: ToolCall) -> Events:
        draft = self._drafts.pop(call.id, None)
        while not (draft and draft.fits(call)):
            yield from _dropped(draft) if draft else ()
            card = self._cards.new(call.id)
            draft = self._paused.pop(card, None) or _Draft(card, call.name)
            yield self._opening(card, draft.name)
        self._running[call.id], self._outputs[call.id] = draft.card, CallOutput(draft.card)
        if not draft.pieces:
            yield core.ToolCallArgsEvent(tool_call_id=draft.card, delta=arguments_of(call.input))
        yield core.ToolCallEndEvent(tool_call_id=draft.card)

    def _opening(self, card: str, name: str) -> core.BaseEvent:
        return core.ToolCallStartEvent(tool_call_id=card, tool_call_name=name, parent_message_id=self.reply_id)


def _dropped(draft: _Draft) -> Events:
    yield core.ToolCallEndEvent(tool_call_id=draft.card)
    # A page would run a call of its own tools that had no result.
    yield _result(draft.card, _NOT_RUN, is_error=True)


def _result(card: str, content: str | list[core.ContentPart], *, is_error: bool) -> core.BaseEvent:
    return core.ToolCallResultEvent(
        message_id=ids.result_id(card), tool_call_id=card, content=content, role="tool", metadata=status_of(is_error)
    )


def _content(output: object) -> str | list[core.ContentPart]:
    """A result is text, unless it has an image or a file."""
    blocks = output if isinstance(output, list) and all(isinstance(each, dict) for each in output) else []
    match output:
        # An MCP server's result.
        case {"content": list(parts)} if all(isinstance(each, dict) for each in parts):
            blocks = [*map(_from_mcp, parts)]
    if any(map(is_data_content_block, blocks)):
        return content_of(blocks)
    return output if isinstance(output, str) else encode(output).decode()


def _from_mcp(part: JsonObject) -> JsonObject:
    match part:
        case {"type": "image" | "audio" as kind, "data": data, "mimeType": media_type}:
            return {"type": kind, "base64": data, "mime_type": media_type}
    return part


def _cards_in(messages: Iterable[core.Message]) -> tuple[set[str], dict[str, _Draft]]:
    """The cards that are done with, and those of the last turn that have no result, whose calls a resume runs."""
    spent: set[str] = set()
    paused: dict[str, _Draft] = {}
    for message in messages:
        if isinstance(message, core.AssistantMessage):
            for call in message.tool_calls or ():
                paused[call.id] = _Draft(call.id, call.function.name, [*filter(None, [call.function.arguments])])
        elif isinstance(message, core.ToolMessage):
            spent.add(message.tool_call_id)
        elif isinstance(message, core.UserMessage):
            spent.update(paused)
            paused.clear()
    return spent, paused
