"""Work out the run that an AG-UI request asks for, from the client's messages and state and the thread's."""

from collections.abc import Sequence
from dataclasses import dataclass

from ag_ui import core
from langchain_core.messages import AnyMessage
from langgraph.channels import BaseChannel
from langgraph.types import StateSnapshot

from threadyard.agents.programs.program import Program
from threadyard.runs.lineage import addition_of
from threadyard.server.agui import inbound, state
from threadyard.server.agui.changes import compare
from threadyard.server.agui.snapshots import conversation, messages_in
from threadyard.server.http.errors import ApiError
from threadyard.specs.base import JsonObject
from threadyard.storage.database import Database

_TOO_OLD = "The thread's history no longer reaches back to before this message. Send a new message instead."


@dataclass(frozen=True)
class Turn:
    input: JsonObject
    checkpoint: str | None = None
    """Where the history branches."""
    values: object = None
    """The thread's latest state."""
    history: Sequence[AnyMessage] = ()
    """The thread's messages that it follows."""
    is_repeat: bool = False


async def plan(
    body: core.RunAgentInput, database: Database, program: Program, latest: StateSnapshot | None, *, has_failed: bool
) -> Turn | None:
    """None if the client has nothing new. `program` is one that has been opened."""
    values = latest.values if latest else {}
    stored = messages_in(values) if values else []
    if stored is None or not _keeps_messages(program):
        return newest_only(body, state.input_for(program, body, values), values)
    if (change := compare(body, stored, follows_failure=has_failed)) is None:
        return None
    if latest is None or change.kept == len(stored):
        # The client has edited the state that it last saw.
        unseen = await addition_of(database, program, latest, change.unseen) if latest and change.unseen else None
        given = state.input_for(program, body, values, seen=unseen and unseen.before)
        return Turn({**given, "messages": [*change.added]}, values=values, history=stored)
    if (addition := await addition_of(database, program, latest, stored[change.kept].id or "")) is None:
        raise ApiError(404, "checkpoint_not_found", _TOO_OLD)
    # What came in the same input as the message that is replaced is not in the checkpoint, and is sent again.
    had = {message.id for message in messages_in(addition.before) or ()}
    lost = inbound.input_messages(conversation([each for each in stored[: change.kept] if each.id not in had]))
    given = state.set_by_input(program, addition.before, addition.after) | state.input_for(program, body, values)
    given["messages"] = [*lost, *change.added]
    return Turn(given, addition.checkpoint_id, values, stored[: change.kept], change.is_repeat)


def newest_only(body: core.RunAgentInput, given: JsonObject, values: object = None) -> Turn | None:
    """For a route that keeps no conversation to compare the client's with."""
    newest = next((message for message in reversed(body.messages) if isinstance(message, core.UserMessage)), None)
    return Turn({**given, "messages": [inbound.user_message(newest)]}, values=values) if newest else None


def _keeps_messages(program: Program) -> bool:
    """Whether the graph merges messages by their ids, which `operator.add` and a plain value do not."""
    if program.route.kind == "agent":
        return True
    if not isinstance(empty := program.graph.channels.get("messages"), BaseChannel):
        return False
    try:
        channel = empty.copy()
        for message_id in "aba":
            channel.update([[{"role": "user", "content": "", "id": message_id}]])
        return [message.id for message in channel.get()] == ["a", "b"]
    except Exception:  # noqa: BLE001 - a graph's reducer may raise anything
        return False
