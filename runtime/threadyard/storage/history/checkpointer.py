"""The LangGraph checkpointer: a thread's whole history, in which each step adds only what it changed.

LangGraph's own checkpointers commit by themselves, so they cannot check the fence in the same transaction, and they
store the whole conversation again at every step.
"""

from collections.abc import AsyncIterator, Callable, Container, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_serializable_checkpoint_metadata,
    writes_sort_key,
)
from langgraph.checkpoint.serde.types import ERROR
from sqlalchemy import Connection

from threadyard.storage import fence
from threadyard.storage.database import Database
from threadyard.storage.fence import Lease, LeaseLost
from threadyard.storage.history import checkpoints, copying, pruning
from threadyard.storage.history.blocking import BlockingSaver
from threadyard.storage.history.checkpoints import Addition, Found, Write
from threadyard.storage.history.codec import Base, Codec, Encoded
from threadyard.storage.history.last_checkpoint import LastCheckpoint
from threadyard.storage.history.lingering import LingeringResults
from threadyard.storage.history.stored_results import Outcome, StoredResults, outcome_of, position_in

COPIED_FROM = "copied_from"
"""The key, in a checkpoint's metadata, of the checkpoint that a branch began as a copy of."""
_PAGE = 100


class Checkpointer(BlockingSaver):
    """Writes for as long as its lease holds, and knows no thread but that lease's. Without one it only reads.

    A run has one at a time, since it numbers the items that it stores.
    """

    def __init__(
        self,
        database: Database,
        lease: Lease | None = None,
        *,
        starts_purely: bool = False,
        keeps_results: bool = False,
        is_first_run: bool = False,
    ) -> None:
        """`starts_purely`: the graph's first step only takes in the input, so it can be stored with the next.

        `keeps_results`: a task's result is stored even when the next checkpoint holds it, for the history to show.

        `is_first_run`: the thread has no checkpoint, so none is looked for until one is stored.
        """
        super().__init__()
        self._database = database
        # Only a run tries again when it meets a connection that the server has closed.
        self._quick = database.statement_by_statement() if lease else database
        self._lease = lease
        # The namespaces whose input is stored with their first step. A set, since LangGraph's copies must share it.
        self._pure = {""} if starts_purely else set()
        self._keeps_results = keeps_results
        self._has_deltas = False
        self._copied: dict[str, str] = {}
        # By thread and namespace.
        self._bases: dict[tuple[str, str], Base] = {}
        self._free: dict[tuple[str, str], dict[str, int]] = {}
        self._empty = {(lease.thread_id, "")} if lease and is_first_run else set()
        self._deferred: dict[tuple[str, str], Encoded] = {}
        self._lingering = LingeringResults()
        self.results = StoredResults()
        self.last = LastCheckpoint()

    @property
    def codec(self) -> Codec:
        # LangGraph gives a copy of a checkpointer a serializer of its own.
        return Codec(self.serde)

    @contextmanager
    def copying(self, checkpoint_id: str) -> Iterator[None]:
        """Mark what is stored meanwhile as a copy of this checkpoint. LangGraph gives it the original's parent."""
        self._copied[COPIED_FROM] = checkpoint_id
        try:
            yield
        finally:
            self._copied.clear()

    @asynccontextmanager
    async def starting_purely(self) -> AsyncIterator[None]:
        """`starts_purely` for one invocation of a graph. If its first step fails, the input is still stored."""
        self._pure.add("")
        try:
            yield
        except Exception:
            await self._store_deferred()
            raise
        else:
            await self._store_deferred()
        finally:
            self._pure.clear()
            self._deferred.clear()

    async def _store_deferred(self) -> None:
        for key, new in self._deferred.items():
            await self._append(await self._held(key[0]), Addition([new.step], new.segments, []))
            self._bases[key] = new.base

    @asynccontextmanager
    async def holding_last(self, triggers: Container[str]) -> AsyncIterator[None]:
        """Leave a graph's last checkpoint in `last`, for the caller to store. Any later use stores it first.

        `triggers` are the channels that start the graph's nodes.
        """
        self.last.triggers = triggers
        try:
            yield
        except Exception:
            await self.store_last()
            raise
        finally:
            self.last.triggers = None

    async def store_last(self) -> None:
        if self._lease and self.last.unstored:
            async with self.last.storing:
                if unstored := self.last.unstored:
                    await self._append(self._lease, unstored)
                    self.last.unstored = None

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        await self.store_last()
        thread_id, namespace, step_id = self._place(config)
        if (key := (thread_id, namespace)) in self._empty:
            self._free.setdefault(key, {})
            return None

        def read(connection: Connection) -> Found | None:
            if self._lease and key not in self._free:
                self._free.setdefault(key, checkpoints.free_numbers(connection, *key))
            return checkpoints.read(connection, *key, step_id)

        if (found := await self._quick.transact(read)) is None or (decoded := self.codec.decode(found)) is None:
            return None
        (step, _, writes), (checkpoint, base) = found, decoded
        # A look at an earlier checkpoint, as for a DeltaChannel, does not change which one the next step follows.
        if step_id is None or key not in self._bases:
            self._bases[key] = base
        for write in writes:
            if write.channel not in WRITES_IDX_MAP:
                self.results.report(step.id, position_in(write.task_path), Outcome.STORED)
        writes.sort(key=lambda write: writes_sort_key(write.task_path, write.task_id, write.slot))
        return CheckpointTuple(
            address(*key, step.id),
            checkpoint,
            self.codec.unpack(step.metadata),
            address(*key, step.parent_id) if step.parent_id else None,
            [(write.task_id, write.channel, self.codec.unpack(write.value)) for write in writes],
        )

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        await self.store_last()
        known = (config or {}).get("configurable", {})
        thread_id = self._lease.thread_id if self._lease else known.get("thread_id")
        wanted = {"thread_id": thread_id, "namespace": known.get("checkpoint_ns"), "id": known.get("checkpoint_id")}
        # The bound is passed on the way down. If it has been pruned, so has all that is older.
        bound, position, count = before and before["configurable"].get("checkpoint_id"), None, 0
        while page := await self._quick.transact(checkpoints.newest, _PAGE, position, **wanted):
            for entry in page:
                if count == limit:
                    return
                if bound:
                    bound = None if entry.id == bound else bound
                elif (not filter or filter.items() <= self.codec.unpack(entry.metadata).items()) and (
                    found := await self.aget_tuple(address(entry.thread_id, entry.namespace, entry.id))
                ):
                    count += 1
                    yield found
            position = page[-1].position

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread_id, namespace, parent_id = self._place(config)
        key, lease = (thread_id, namespace), await self._held(thread_id)
        self._empty.discard(key)
        if key not in self._free:
            self._free.setdefault(key, await self._quick.transact(checkpoints.free_numbers, *key))
        deferred = self._deferred.pop(key, None)
        waiting = [deferred] if deferred and deferred.step.id == parent_id else []
        base = waiting[0].base if waiting else self._bases.get(key, Base())
        described = self._described(config, metadata)
        new = self.codec.encode(checkpoint, described, (namespace, parent_id, lease.run_id), base, self._free[key])
        self._has_deltas |= not new.step.whole
        results = self._lingering.supersede(parent_id) if new.step.whole and parent_id else []
        if namespace in self._pure and not results and metadata.get("source") == "input":
            self._deferred[key] = new
        else:
            waiting.append(new)
            segments = [segment for each in waiting for segment in each.segments]
            addition = Addition([each.step for each in waiting], segments, results)
            if not namespace and self.last.matches(checkpoint, metadata):
                self.last.unstored = addition
            else:
                await self._append(lease, addition)
            # Only now, so that no later checkpoint names an item that was never stored.
            self._bases[key] = new.base
        return address(*key, checkpoint["id"])

    def _described(self, config: RunnableConfig, metadata: CheckpointMetadata) -> CheckpointMetadata:
        return cast(CheckpointMetadata, {**get_serializable_checkpoint_metadata(config, metadata), **self._copied})

    async def _append(self, lease: Lease, new: Addition) -> None:
        is_postgres = self._database.is_postgres
        if not (is_postgres and await checkpoints.append_at_once(self._database, lease, new)):
            await self._database.transact(checkpoints.append, lease, new)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        _, namespace, step_id = self._place(config)
        assert step_id is not None
        position = position_in(task_path)
        awaited = self.results.is_awaited(step_id, position)
        ordinary = not (awaited or self._has_deltas or any(channel in WRITES_IDX_MAP for channel, _ in writes))

        def rows() -> list[Write]:
            kept = [(name, self.codec.pack(value)) for name, value in without_error_text(writes)]
            return [
                Write(namespace, step_id, task_id, WRITES_IDX_MAP.get(name, slot), task_path, name, value)
                for slot, (name, value) in enumerate(kept)
            ]

        if not writes:
            return
        if ordinary and await self._lingering.is_superseded(step_id, rows() if self._keeps_results else []):
            return
        outcome = Outcome.LOST
        try:
            await self._database.transact(
                checkpoints.put_writes, await self._held(config["configurable"]["thread_id"]), rows()
            )
            outcome = outcome_of([channel for channel, _ in writes])
        finally:
            # LangGraph raises a failure here only after the step, which cannot end while a task waits.
            self.results.report(step_id, position, outcome)

    async def adelete_thread(self, thread_id: str) -> None:
        await self._rewrite(thread_id, pruning.drop_all)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        for run_id in run_ids:
            found = [each.config["configurable"] async for each in self.alist(None, filter={"run_id": run_id})]
            for thread_id in {each["thread_id"] for each in found}:
                ids = {each["checkpoint_id"] for each in found}
                await self._rewrite(thread_id, partial(pruning.drop_checkpoints, ids=ids))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._require(source_thread_id)
        await self._rewrite(target_thread_id, partial(copying.replace_all, source=source_thread_id))

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        prune = {"keep_latest": pruning.keep_latest, "delete": pruning.drop_all}[strategy]
        for thread_id in thread_ids:
            await self._rewrite(thread_id, prune)

    async def _rewrite(self, thread_id: str, change: Callable[[Connection, str], None]) -> None:
        lease = await self._require(thread_id)

        def fenced(connection: Connection) -> None:
            fence.check(connection, lease)
            change(connection, thread_id)

        for known in (self._bases, self._free, self._empty, self._deferred):
            known.clear()
        await self._database.transact(fenced)

    async def _require(self, thread_id: str) -> Lease:
        if (lease := await self._held(thread_id)).thread_id != thread_id:
            raise LeaseLost("A run may use only its own thread's checkpoints.")
        return lease

    async def _held(self, thread_id: str) -> Lease:
        if self._lease is None:
            raise LeaseLost("Only a run may write checkpoints.")
        await self.store_last()
        return self._lease

    def _place(self, config: RunnableConfig) -> tuple[str, str, str | None]:
        known = config["configurable"]
        thread_id = self._lease.thread_id if self._lease else known["thread_id"]
        return thread_id, known.get("checkpoint_ns", ""), known.get("checkpoint_id")


def without_error_text(writes: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """LangGraph stores a failed step's exception, whose text may quote a key. The run's own error is redacted."""
    return [
        (name, type(value).__name__ if name == ERROR and isinstance(value, BaseException) else value)
        for name, value in writes
    ]


def address(thread_id: str, namespace: str, step_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": step_id}}
