"""Translate a run's events into AG-UI's. No I/O."""

import json
from collections.abc import Callable, Iterable, Iterator

import jsonpatch
from ag_ui import core

from threadyard.agents.events import (
    CallArguments,
    CallStart,
    Chunk,
    Compaction,
    Custom,
    Event,
    MessageChange,
    PlanUpdate,
    Reasoning,
    Reply,
    StateChange,
    Text,
    ToolCall,
    ToolOutput,
    ToolResult,
    WorkspaceReset,
)
from threadyard.agents.subagent_events import SubagentEvent, SubagentStart
from threadyard.runs.events.endings import Cancelled, Completed, Detached, Ended, Ending, Failed, Parked
from threadyard.server.agui import ids
from threadyard.server.agui.activities import Children, snapshot
from threadyard.server.agui.snapshots import state_in
from threadyard.server.agui.tool_calls import ToolCalls
from threadyard.server.http.encoding import encode
from threadyard.specs.base import JsonObject

Events = Iterator[core.BaseEvent]


class Translator:
    def __init__(
        self,
        thread_id: str,
        run_id: str,
        held: Iterable[core.Message] = (),
        spent_subagent_ids: Iterable[str] = (),
        own_state: JsonObject | None = None,
        new_id: Callable[[], str] = ids.random_id,
    ) -> None:
        """`held` are the client's messages, and `own_state` the keys of its state that the thread does not have."""
        self._own_state = own_state or {}
        self._thread_id, self._run_id, self._new_id = thread_id, run_id, new_id
        # The messages that are being written: the client's id for each, by the run's.
        self._texts: dict[str | None, str] = {}
        self._reasoning: dict[str | None, str] = {}
        self._message_ids: dict[tuple[str, str], str] = {}
        self._calls = ToolCalls(held)
        self._children = Children(spent_subagent_ids)
        self._state: JsonObject = {}

    def start(self) -> core.BaseEvent:
        return core.RunStartedEvent(thread_id=self._thread_id, run_id=self._run_id)

    def translate(self, event: Event | Ending) -> Events:
        if not isinstance(event, Chunk | Reasoning | MessageChange | Custom | ToolOutput | StateChange):
            yield from self._stop_reasoning()
        match event:
            case Chunk():
                yield from self._stop_reasoning([event.message_id])
                yield from self._say(event)
            case Reasoning():
                yield from self._stop_saying([event.message_id])
                yield from self._reason(event)
            case Event():
                yield from self._report(event)
            case _:
                yield from self._stop_saying()
                yield from self._end(event)

    def _report(self, event: Event) -> Events:
        """Text goes on through these events, and is ended by any other."""
        match event:
            case MessageChange():
                pass
            case Custom(value):
                # By way of our encoding, which leaves a provider's own fields out of any message in the value.
                yield core.CustomEvent(name=event.kind, value=json.loads(encode(value)))
            case CallArguments():
                yield from self._calls.write(event)
            case ToolOutput():
                yield from self._calls.output(event)
            case StateChange(values):
                yield from self.show_state(values)
            case PlanUpdate():
                self._calls.shown_as_activity(event.tool_call_id)
                yield snapshot("plan", self._run_id, {"todos": event.todos})
            case SubagentEvent():
                if isinstance(event, SubagentStart) and event.depth == 1:
                    self._calls.shown_as_activity(event.call_id)
                yield from filter(None, [self._children.show(event)])
            case _:
                yield from self._stop_saying()
                yield from self._act(event)

    def _act(self, event: Event) -> Events:
        match event:
            case Reply(after):
                self._calls.reply_id = ids.reply_id(after)
            case CallStart():
                yield from self._calls.start(event)
            case ToolCall():
                yield from self._calls.call(event)
            case ToolResult():
                yield from self._calls.result(event)
            case WorkspaceReset() | Compaction():
                yield core.CustomEvent(name=event.kind, value=vars(event))

    def show_state(self, values: object) -> Events:
        """The first state of a stream is sent whole, and each later one as a patch."""
        if not ((state := state_in(values)) or self._state):
            return
        before, self._state = self._state, self._own_state | state
        if not before:
            yield core.StateSnapshotEvent(snapshot=self._state)
        elif patch := jsonpatch.make_patch(before, self._state).patch:
            yield core.StateDeltaEvent.model_validate({"delta": patch})

    def _message_id(self, piece: Text) -> str:
        """A message that goes on after another node's tool call is started again, under the id that it had."""
        if piece.message_id is None:
            return (isinstance(piece, Chunk) and self._calls.reply_id) or self._new_id()
        if (key := (piece.kind, piece.message_id)) not in self._message_ids:
            self._message_ids[key] = self._new_id()
        return self._message_ids[key]

    def _say(self, piece: Chunk) -> Events:
        if not piece.text:
            return
        if (shown := self._texts.get(piece.message_id)) is None:
            shown = self._texts[piece.message_id] = self._message_id(piece)
            yield core.TextMessageStartEvent(message_id=shown, role="assistant")
        yield core.TextMessageContentEvent(message_id=shown, delta=piece.text)

    def _stop_saying(self, only: Iterable[str | None] = ()) -> Events:
        for message_id in only or list(self._texts):
            if shown := self._texts.pop(message_id, None):
                yield core.TextMessageEndEvent(message_id=shown)

    def _reason(self, piece: Reasoning) -> Events:
        if (shown := self._reasoning.get(piece.message_id)) is None:
            shown = self._reasoning[piece.message_id] = self._message_id(piece)
            yield core.ReasoningStartEvent(message_id=shown)
            yield core.ReasoningMessageStartEvent(message_id=shown, role="reasoning")
        yield core.ReasoningMessageContentEvent(message_id=shown, delta=piece.text)

    def _stop_reasoning(self, only: Iterable[str | None] = ()) -> Events:
        for message_id in only or list(self._reasoning):
            if shown := self._reasoning.pop(message_id, None):
                yield core.ReasoningMessageEndEvent(message_id=shown)
                yield core.ReasoningEndEvent(message_id=shown)

    def _end(self, ending: Ending) -> Events:
        prompts = ending.pause.prompts if isinstance(ending, Parked) else []
        waiting = [prompt.value.get("callId") for prompt in prompts]
        yield from self._calls.end(waiting, goes_on=isinstance(ending, Parked | Detached))
        if isinstance(ending, Completed | Failed) and ending.stop_reason:
            yield core.CustomEvent(name="stop_reason", value=ending.stop_reason)
        match ending:
            case Completed():
                pending = self._calls.unanswered or None
                yield self._finished(ending, core.RunFinishedSuccessOutcome(pending_tool_call_ids=pending))
            case Parked():
                asked = [
                    core.Interrupt(id=each.id, reason=str(each.value["kind"]), metadata=each.value) for each in prompts
                ]
                yield self._finished(ending, core.RunFinishedInterruptOutcome(interrupts=asked))
            case Cancelled():
                yield self._finished(ending, core.RunFinishedCancelledOutcome())
            case Failed(error):
                yield core.RunErrorEvent(message=error, code="run_failed", usage=_usage(ending))
            case Detached(reason):
                yield core.RunErrorEvent(message="The stream ended before the run did.", code=reason)

    def _finished(self, ending: Ended, outcome: core.RunFinishedOutcome) -> core.BaseEvent:
        return core.RunFinishedEvent(
            thread_id=self._thread_id, run_id=self._run_id, outcome=outcome, usage=_usage(ending)
        )


def _usage(ending: Ended) -> list[core.TokenUsage] | None:
    if (used := ending.usage) is None:
        return None
    return [
        core.TokenUsage(
            input_tokens=used.input_tokens,
            cached_input_tokens=used.cached_tokens,
            output_tokens=used.output_tokens,
            reasoning_tokens=used.reasoning_tokens,
            total_tokens=used.input_tokens + used.output_tokens,
        )
    ]
