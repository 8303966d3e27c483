"""Report what only an AG-UI client shows: a call's arguments as they are written, and the state after each step."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCallChunk

from threadyard.agents.events import CallArguments, CallStart, Event, Reply, StateChange
from threadyard.agents.models.calls import pieces_of
from threadyard.agents.programs.output import json_safe
from threadyard.agents.programs.program import Program
from threadyard.runs.events.draft import MODEL_NODE
from threadyard.runs.events.stream_parts import INTERRUPT, Part


class Progress:
    def __init__(self, program: Program, publish: Callable[[Event], None]) -> None:
        self._program, self._publish = program, publish
        # By task, the id of the call at each index of its reply.
        self._calls: dict[str, dict[int, str]] = {}
        self._tapped: dict[int, str] = {}
        self._state: Mapping[str, object] = {}

    def read(self, part: Part) -> None:
        is_agent = self._program.route.kind == "agent"
        if not self._program.checkpointed or (part.namespace and is_agent):
            return
        match part[1:]:
            # Another node's calls may never reach the state, or may be meant for a private key of it.
            case "messages", (AIMessageChunk() as piece, source) if source["langgraph_node"] == MODEL_NODE:
                for chunk in pieces_of(piece):
                    self._write(self._calls.setdefault(source["langgraph_checkpoint_ns"], {}), chunk)
            case "values", Mapping() as values if not part.namespace and INTERRUPT not in values:
                self._tapped = {}
                if is_agent and (before := _before_reply(values.get("messages", ()))):
                    self._publish(Reply(before))
                self._change(values)

    def writer(self) -> Callable[[ToolCallChunk], None]:
        """Takes the pieces of one reply's calls, when they come through a tap."""
        return partial(self._write, self._tapped)

    def _write(self, calls: dict[int, str], chunk: ToolCallChunk) -> None:
        """A call with no id of its own is given one after the reply, and so is reported only then."""
        if (index := chunk["index"]) is None:
            return
        if chunk["name"]:
            calls.pop(index, None)
            if (call_id := chunk["id"]) and call_id.strip() and call_id not in calls.values():
                calls[index] = call_id
                self._publish(CallStart(call_id, chunk["name"]))
        if index in calls and chunk["args"]:
            self._publish(CallArguments(chunk["args"], calls[index]))

    def _change(self, values: Mapping[str, object]) -> None:
        shown = self._program.present({key: value for key, value in values.items() if key != "messages"})
        if (state := json_safe(shown)) != self._state:
            self._state = state
            self._publish(StateChange(state))


def _before_reply(messages: Sequence[BaseMessage]) -> str | None:
    """The id of the message that the next reply will follow. None while a reply's calls are about to run."""
    return messages[-1].id if messages and not isinstance(messages[-1], AIMessage) else None
