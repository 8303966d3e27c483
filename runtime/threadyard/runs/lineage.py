"""Find the step of a thread's current branch at which a message was added."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langgraph.types import StateSnapshot

from threadyard.agents.programs.program import Program
from threadyard.runs.state import read_with
from threadyard.storage.database import Database
from threadyard.storage.history import copying, pruning
from threadyard.storage.history.checkpointer import address


class Addition(NamedTuple):
    checkpoint_id: str
    """The last checkpoint without the message."""
    before: Mapping[str, Any]
    after: Mapping[str, Any]


async def addition_of(database: Database, program: Program, latest: StateSnapshot, message_id: str) -> Addition | None:
    """Search for a message that `latest` has. None if the history no longer reaches back to before it."""
    place = latest.config["configurable"]
    outline = await database.transact(pruning.outline, place["thread_id"])
    ids = [row.id for row in copying.ancestry(outline, place["checkpoint_id"]) if not row.namespace]
    low, high, found, after = 0, len(ids) - 1, None, latest.values
    while low < high:
        middle = (low + high) // 2
        state = await read_with(program, address(place["thread_id"], "", ids[middle]))
        values = state.values if state else {}
        if any(isinstance(each, BaseMessage) and each.id == message_id for each in values.get("messages", ())):
            high, after = middle, values
        else:
            low, found = middle + 1, (ids[middle], values)
    return Addition(*found, after) if found else None
