"""What LangGraph saves a run with.

LangGraph's own checkpointers commit by themselves, so they cannot check the fence in the same transaction, and they
keep every step for good.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_serializable_checkpoint_metadata,
    writes_sort_key,
)
from langgraph.checkpoint.serde.types import ERROR

from threadyard.storage.database import Database
from threadyard.storage.fence import Lease, LeaseLost
from threadyard.storage.history import checkpoints
from threadyard.storage.history.checkpoints import Step, Write
from threadyard.storage.history.stored_results import Outcome, StoredResults, outcome_of, position_in

# LangGraph puts this in the metadata of a checkpoint whose DeltaChannels are rebuilt from earlier ones.
_NEEDS_HISTORY = "counters_since_delta_snapshot"
_LINGER_SECONDS = 0.02


class Checkpointer(BaseCheckpointSaver[int]):
    """Writes for as long as its lease holds. Without one it only reads."""

    def __init__(self, database: Database, lease: Lease | None = None, *, starts_purely: bool = False) -> None:
        """`starts_purely`: the graph's first step only takes in the input, so what precedes it need not be kept."""
        super().__init__()
        self._database = database
        # Only a run tries again when it meets a connection that the server has closed.
        self._quick = database.statement_by_statement() if lease else database
        self._lease = lease
        self._written: set[str] = set()
        self._skipped: set[str] = set()
        self._starts_purely = starts_purely
        self._keeps_history = False
        self._with_writes: set[str] = set()
        self._lingering: dict[str, asyncio.Event] = {}
        self.results = StoredResults()

    def pack(self, value: object) -> bytes:
        kind, data = self.serde.dumps_typed(value)
        return b"%s:%s" % (kind.encode(), data)

    def unpack(self, stored: bytes) -> Any:
        kind, _, data = stored.partition(b":")
        return self.serde.loads_typed((kind.decode(), data))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = await self._quick.transact(checkpoints.read, *_place(config))
        if found is None:
            return None
        step, writes = found
        if writes:
            self._with_writes.add(step.id)
        for write in writes:
            if write.channel not in WRITES_IDX_MAP:
                self.results.report(step.id, position_in(write.task_path), Outcome.STORED)
        writes.sort(key=lambda write: writes_sort_key(write.task_path, write.task_id, write.slot))
        return CheckpointTuple(
            _address(config, step.id),
            self.unpack(step.state),
            self.unpack(step.metadata),
            _address(config, step.parent_id) if step.parent_id else None,
            [(write.task_id, write.channel, self.unpack(write.value)) for write in writes],
        )

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        _, namespace, parent_id = _place(config)
        whole = not metadata.get(_NEEDS_HISTORY)
        self._keeps_history |= not whole
        if whole and (superseded := self._lingering.pop(parent_id or "", None)):
            superseded.set()
        if not (self._starts_purely and not namespace and metadata.get("source") == "input"):
            described = self.pack(get_serializable_checkpoint_metadata(config, metadata))
            step = Step(namespace, checkpoint["id"], parent_id, whole, described, self.pack(checkpoint))
            await self._put(step)
        else:
            self._skipped.add(checkpoint["id"])
        return _address(config, checkpoint["id"])

    async def _put(self, step: Step) -> None:
        has_writes = step.parent_id in self._with_writes
        usual = step.whole and step.parent_id in self._written and not has_writes
        quick = checkpoints.replace_parent if usual else checkpoints.add
        if not ((usual or step.parent_id in self._skipped) and await self._quick.transact(quick, self._held(), step)):
            await self._database.transact(checkpoints.put, self._held(), step, parent_has_writes=has_writes)
        self._written.add(step.id)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        _, namespace, step_id = _place(config)
        assert step_id is not None
        position = position_in(task_path)
        awaited = self.results.is_awaited(step_id, position)
        ordinary = not (awaited or self._keeps_history or any(channel in WRITES_IDX_MAP for channel, _ in writes))
        if not writes or (ordinary and await self._is_superseded(step_id)):
            return
        # LangGraph stores a failed step's exception, whose text may quote a key. The run's own error is redacted.
        kept = [(channel, type(value).__name__ if channel == ERROR else value) for channel, value in writes]
        outcome = Outcome.LOST
        try:
            rows = [
                Write(namespace, step_id, task_id, WRITES_IDX_MAP.get(name, slot), task_path, name, self.pack(value))
                for slot, (name, value) in enumerate(kept)
            ]
            self._with_writes.add(step_id)
            await self._database.transact(checkpoints.put_writes, self._held(), rows)
            outcome = outcome_of([channel for channel, _ in writes])
        finally:
            # LangGraph raises a failure here only after the step, which cannot end while a task waits.
            self.results.report(step_id, position, outcome)

    async def _is_superseded(self, step_id: str) -> bool:
        """A step's last result is followed at once by a checkpoint that holds it, and then needs no row of its own."""
        superseded = self._lingering.setdefault(step_id, asyncio.Event())
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                await superseded.wait()
        return superseded.is_set()

    def _held(self) -> Lease:
        if self._lease is None:
            raise LeaseLost("Only a run may write checkpoints.")
        return self._lease


def _place(config: RunnableConfig) -> tuple[str, str, str | None]:
    known = config["configurable"]
    return known["thread_id"], known.get("checkpoint_ns", ""), known.get("checkpoint_id")


def _address(config: RunnableConfig, step_id: str) -> RunnableConfig:
    thread_id, namespace, _ = _place(config)
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": step_id}}
