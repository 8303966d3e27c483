"""Hold back a graph's last checkpoint, so that one transaction can store it with the run's ending.

No step follows it, so nothing has to wait for it.
"""

import asyncio
from collections.abc import Container
from dataclasses import dataclass, field

from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
from langgraph.checkpoint.serde.types import TASKS

from threadyard.storage.history.checkpoints import Addition


@dataclass
class LastCheckpoint:
    triggers: Container[str] | None = None
    """The channels that start a node of the graph. With None, no checkpoint is held back."""
    unstored: Addition | None = None
    storing: asyncio.Lock = field(default_factory=asyncio.Lock)

    def matches(self, checkpoint: Checkpoint, metadata: CheckpointMetadata) -> bool:
        """Whether no task can follow it. LangGraph makes one for each Send, and for nodes whose trigger was updated."""
        updated = checkpoint.get("updated_channels")
        # If none was updated, LangGraph looks at every node.
        if self.triggers is None or metadata.get("source") != "loop" or not updated:
            return False
        return not (checkpoint["channel_values"].get(TASKS) or any(channel in self.triggers for channel in updated))
