"""The reply that an agent is writing, which is kept if the run is cancelled."""

import uuid
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from threadyard.agents.events import Chunk, Text
from threadyard.agents.models.record import KEY, Record
from threadyard.agents.programs.program import Program
from threadyard.agents.surrogates import without_surrogates
from threadyard.storage.history.checkpointer import Checkpointer

MODEL_NODE = "model"


class Draft:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        self.notices: dict[str, str] = {}
        self._state: object = None

    def add(self, piece: Text, node: str) -> None:
        # A tool may call a model of its own.
        if isinstance(piece, Chunk) and node == MODEL_NODE:
            self._pieces.append(piece.text)

    def write(self, text: str) -> None:
        self._pieces.append(text)

    def restart(self, state: object) -> None:
        """Begin again after a step, which left this state."""
        self._pieces, self.notices, self._state = [], {}, state

    async def keep(self, program: Program, checkpointer: Checkpointer, config: RunnableConfig) -> None:
        """Add the text to the conversation, marked as cut short."""
        if program.route.kind != "agent" or not (text := "".join(self._pieces)).strip():
            return
        saved = await checkpointer.aget_tuple(config)
        # The whole reply may have been stored just as the run was cancelled.
        if saved is None or _last_id(saved.checkpoint["channel_values"]) != _last_id(self._state):
            return
        record = Record(stop_reason="cancelled", notices=self.notices)
        reply = AIMessage(without_surrogates(text), id=str(uuid.uuid4()), response_metadata={KEY: record})
        await program.graph.aupdate_state(config, {"messages": [reply]}, as_node=MODEL_NODE)


def _last_id(state: Any) -> str | None:
    return state["messages"][-1].id if state.get("messages") else None
