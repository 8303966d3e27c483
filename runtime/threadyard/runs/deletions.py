"""Deleting threads. Once begun, a deletion is finished even if its caller fails or the process dies."""

import asyncio
import logging
from collections.abc import Iterable, Mapping
from functools import partial
from time import monotonic

from threadyard.runs.execution import Execution
from threadyard.runs.services import Services
from threadyard.storage import deletions, threads
from threadyard.storage.audit import NOBODY, Actor
from threadyard.storage.history import own_checkpointer

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5


class Deletions:
    def __init__(self, services: Services, executions: Mapping[str, Execution]) -> None:
        self._services = services
        self._executions = executions
        self.tasks: dict[str, asyncio.Task[None]] = {}
        self._failed_at: dict[str, float] = {}

    def take_up(self, unfinished: Iterable[tuple[str, str]]) -> None:
        """By id and incarnation. One that has just failed is left for a while."""
        self._failed_at = {key: at for key, at in self._failed_at.items() if at > monotonic() - _RETRY_SECONDS}
        for thread_id, incarnation in unfinished:
            if thread_id not in self._failed_at:
                self.begin(thread_id, incarnation)

    def begin(self, thread_id: str, incarnation: str | None = None, by: Actor = NOBODY) -> asyncio.Task[None]:
        if thread_id not in self.tasks:
            task = self.tasks[thread_id] = asyncio.create_task(self._delete(thread_id, incarnation, by))
            task.add_done_callback(partial(self._ended, thread_id))
        return self.tasks[thread_id]

    async def _delete(self, thread_id: str, incarnation: str | None, by: Actor) -> None:
        database, sandboxes = self._services.database, self._services.sandboxes
        if (remains := await database.transact(deletions.begin, thread_id, incarnation, by)) is None:
            return
        if remains.run_id and (execution := self._executions.get(remains.run_id)):
            execution.cancel()
            await asyncio.wait([execution.task])
        # The conversation must not stay readable for as long as the sandbox resists removal.
        await database.erase_deleted()
        if (saver := self._services.own.checkpointer) is not None:
            await own_checkpointer.delete_thread(saver, thread_id)
        await sandboxes.destroy(thread_id, remains.sandbox_name)
        await database.transact(threads.end_deletion, thread_id, remains)
        await database.erase_deleted()

    def _ended(self, thread_id: str, task: asyncio.Task[None]) -> None:
        del self.tasks[thread_id]
        if not task.cancelled() and (error := task.exception()):
            self._failed_at[thread_id] = monotonic()
            log.warning("Thread %r is not yet wholly deleted: %r", thread_id, error)
