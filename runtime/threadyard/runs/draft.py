"""The reply that an agent is writing, which is kept if the run is cancelled."""

import uuid
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from threadyard.agents.models.record import KEY, Record
from threadyard.agents.models.replies import encodable
from threadyard.agents.program import Program
from threadyard.storage.checkpointer import Checkpointer

MODEL_NODE = "model"


class Draft:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.notices: dict[str, str] = {}
        self._follows: str | None = None

    def restart(self, state: Any) -> None:
        """Begin again after a step, which left this state."""
        self.pieces, self.notices, self._follows = [], {}, _last_id(state)

    async def keep(self, program: Program, checkpointer: Checkpointer, config: RunnableConfig) -> None:
        """Add the text to the conversation, marked as cut short."""
        if not (text := "".join(self.pieces)).strip():
            return
        saved = await checkpointer.aget_tuple(config)
        # The whole reply may have been stored just as the run was cancelled.
        if saved is None or _last_id(saved.checkpoint["channel_values"]) != self._follows:
            return
        record = Record(stop_reason="cancelled", notices=self.notices)
        reply = AIMessage(encodable(text), id=str(uuid.uuid4()), response_metadata={KEY: record})
        graph = program.graph.copy({"checkpointer": checkpointer})
        await graph.aupdate_state(config, {"messages": [reply]}, as_node=MODEL_NODE)


def _last_id(state: Any) -> str | None:
    return state["messages"][-1].id if state.get("messages") else None
