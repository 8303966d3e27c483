"""Keep a thread's checkpoints in a LangGraph checkpointer that the app brings.

The database still has a row for each checkpoint and each task's result, with no values in it. Those rows say which
checkpoint is the latest, and are what history, branches and pruning work on. They are written under the fence, so a
checkpoint that a stopped run leaves in the app's checkpointer is never read.
"""

import asyncio
import copy
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, Self, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from threadyard.storage.database import Database
from threadyard.storage.fence import Lease
from threadyard.storage.history import checkpoints, copying, pruning
from threadyard.storage.history.checkpointer import Checkpointer, address, without_error_text
from threadyard.storage.history.checkpoints import Addition, Found, Step, Write
from threadyard.storage.history.codec import KEPT_BY_THE_APP, is_whole
from threadyard.storage.history.stored_results import Outcome, outcome_of, position_in
from threadyard.storage.own_stores import StoreFailed, calling

Saver = BaseCheckpointSaver[Any]


class OwnCheckpointer(Checkpointer):
    """A thread that began in the database stays there, since each checkpointer numbers versions in its own way."""

    def __init__(self, saver: Saver, database: Database, lease: Lease | None = None, **options: bool) -> None:
        super().__init__(database, lease, **options)
        self._saver = saver
        # LangGraph reads a thread before it writes to it. A set, since its copies of a checkpointer must share it.
        self._in_database: set[str] = set()

    def with_allowlist(self, extra_allowlist: Collection[tuple[str, ...]]) -> Self:
        clone = cast(Self, copy.copy(super().with_allowlist(extra_allowlist)))
        clone._saver = self._saver.with_allowlist(extra_allowlist)
        return clone

    def get_next_version(self, current: Any, channel: None) -> Any:
        if self._in_database:
            return super().get_next_version(current, channel)
        return self._saver.get_next_version(current, channel)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        await self.store_last()
        thread_id, namespace, step_id = self._place(config)
        if (found := await self._quick.transact(checkpoints.read, thread_id, namespace, step_id)) is None:
            return None
        if (step := found.step).state != KEPT_BY_THE_APP:
            self._in_database.add(thread_id)
            return await super().aget_tuple(config)
        saved = await _read(self._saver, thread_id, step)
        done = {task_id for task_id, channel, _ in saved.pending_writes or () if channel not in WRITES_IDX_MAP}
        for write in found.writes:
            if write.task_id in done:
                self.results.report(step.id, position_in(write.task_path), Outcome.STORED)
        return saved._replace(
            config=address(thread_id, namespace, step.id),
            metadata=self.codec.unpack(step.metadata),
            parent_config=address(thread_id, namespace, step.parent_id) if step.parent_id else None,
        )

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        if self._in_database:
            return await super().aput(config, checkpoint, metadata, new_versions)
        thread_id, namespace, parent_id = self._place(config)
        lease, described = await self._held(thread_id), self._described(config, metadata)
        place = (namespace, checkpoint["id"], parent_id, lease.run_id)
        step = Step(*place, is_whole(metadata), self.codec.pack(described), KEPT_BY_THE_APP, None)
        # The values first, so that no row names a checkpoint that was never stored.
        await _call(self._saver, "put", _parent(thread_id, step), checkpoint, described, new_versions)
        await self._append(lease, Addition([step], [], []))
        return address(thread_id, namespace, step.id)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        if self._in_database or not writes:
            return await super().aput_writes(config, writes, task_id, task_path)
        thread_id, namespace, step_id = self._place(config)
        assert step_id is not None
        outcome = Outcome.LOST
        try:
            # The row first: it checks the fence, and has the task's path, which a checkpointer does not give back.
            row = Write(namespace, step_id, task_id, 0, task_path, "", b"")
            await self._database.transact(checkpoints.put_writes, await self._held(thread_id), [row])
            place = address(thread_id, namespace, step_id)
            await _call(self._saver, "put_writes", place, without_error_text(writes), task_id, task_path)
            outcome = outcome_of([channel for channel, _ in writes])
        finally:
            self.results.report(step_id, position_in(task_path), outcome)


def can_delete(saver: Saver) -> bool:
    names = ("adelete_thread", "delete_thread")
    return any(getattr(type(saver), name) is not getattr(BaseCheckpointSaver, name) for name in names)


async def probe(saver: Saver) -> None:
    """Raise StoreFailed if it cannot be read. AsyncSqliteSaver makes its tables at a read, and not at a deletion."""
    await _call(saver, "get_tuple", {"configurable": {"thread_id": str(uuid.uuid4()), "checkpoint_ns": ""}})


async def delete_thread(saver: Saver, thread_id: str) -> None:
    await _call(saver, "delete_thread", thread_id)


async def copy_thread(saver: Saver, database: Database, source: str, target: str, up_to: str | None) -> None:
    """Copy the values of the checkpoints that a fork takes: all of them, or one and those that led to it."""
    rows = await database.transact(pruning.outline, source)
    for row in copying.ancestry(rows, up_to) if up_to else rows:
        found = await database.transact(checkpoints.read, source, row.namespace, row.id)
        if found and found.step.state == KEPT_BY_THE_APP:
            # The last checkpoint's results are what happened after it.
            await _copy(saver, source, target, found, with_results=row.id != up_to)


async def _copy(saver: Saver, source: str, target: str, found: Found, *, with_results: bool) -> None:
    step, saved = found.step, await _read(saver, source, found.step)
    versions = saved.checkpoint["channel_versions"]
    await _call(saver, "put", _parent(target, step), saved.checkpoint, saved.metadata, versions)
    paths, by_task = {write.task_id: write.task_path for write in found.writes}, defaultdict[str, list[object]](list)
    for task_id, channel, value in saved.pending_writes or () if with_results else ():
        by_task[task_id].append((channel, value))
    for task_id, writes in by_task.items():
        place = address(target, step.namespace, step.id)
        await _call(saver, "put_writes", place, writes, task_id, paths.get(task_id, ""))


async def _read(saver: Saver, thread_id: str, step: Step) -> CheckpointTuple:
    saved: CheckpointTuple | None = await _call(saver, "get_tuple", address(thread_id, step.namespace, step.id))
    if saved is None or saved.checkpoint["id"] != step.id:
        raise StoreFailed("checkpointer", "has lost a checkpoint of this thread. Restore it, or delete the thread.")
    return saved


def _parent(thread_id: str, step: Step) -> RunnableConfig:
    known = {"checkpoint_id": step.parent_id} if step.parent_id else {}
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": step.namespace, **known}}


async def _call(saver: Saver, method: str, *arguments: object) -> Any:
    async with calling("checkpointer"):
        try:
            return await getattr(saver, f"a{method}")(*arguments)
        except NotImplementedError:
            # Some, such as SqliteSaver and PostgresSaver, have only the sync methods.
            return await asyncio.to_thread(getattr(saver, method), *arguments)
