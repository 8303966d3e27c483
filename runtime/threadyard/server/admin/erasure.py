"""Erase all that one subject has.

Each step is a transaction that finds its own work, so an erasure that was interrupted is finished by the next. Threads
go late, since their runs are what ties an episode to the subject.
"""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Connection

from threadyard.memory import of_subject
from threadyard.runs.replica import Replica
from threadyard.sandbox.protocol import SandboxError
from threadyard.server.admin import in_own_stores
from threadyard.server.admin.holdings import crons_of, threads_of
from threadyard.storage import subjects
from threadyard.storage.administration import Administrator
from threadyard.storage.langgraph import crons
from threadyard.storage.subjects import Found, Subject

RUN_PATIENCE_SECONDS = 30.0
_POLL_SECONDS = 0.1
_SANDBOXES_AT_ONCE = 8
_PASSES = 3


@dataclass
class Erasure:
    replica: Replica
    admin: Administrator
    subject: Subject
    removed: Counter[str] = field(default_factory=Counter)
    pending: list[str] = field(default_factory=list)
    """The threads whose sandboxes could not be removed yet."""
    shared: list[str] = field(default_factory=list)
    """The threads that they have used, and that stay."""

    async def run(self) -> bool:
        """Go on until a look finds nothing new, since a request or a cron may add more. False if that never happens."""
        database = self.replica.services.database
        await database.transact(self.admin.record, "admin.subject.erased", {"owner": self.subject.name})
        threads = await self._find_threads()
        for _ in range(_PASSES):
            await self._erase(threads)
            threads = await self._find_threads()
            if not any(thread.is_theirs and not thread.is_deleting for thread in threads):
                self.shared = [thread.id for thread in threads if not thread.is_theirs]
                return True
        return False

    async def _find_threads(self) -> list[Found]:
        """Their crons are deleted first, so that none starts a run behind the search."""
        database = self.replica.services.database
        async for cron in crons_of(database, self.subject):
            await database.transact(self._delete_cron, cron)
            self.removed["crons"] += 1
        return [thread async for thread in threads_of(database, self.subject)]

    async def _erase(self, threads: list[Found]) -> None:
        database = self.replica.services.database
        await self._stop_runs(threads)
        await self._erase_records()
        begun = [await database.transact(self._delete_thread, thread.id) for thread in threads if thread.is_theirs]
        self.removed["threads"] += sum(not thread.is_deleting for thread in begun if thread)
        slots, self.pending = asyncio.Semaphore(_SANDBOXES_AT_ONCE), []
        await asyncio.gather(*(self._remove_sandbox(thread, slots) for thread in begun if thread))
        # A run that would not stop may have written more before its thread went.
        await self._erase_records()
        await database.erase_deleted()

    async def _erase_records(self) -> None:
        services = self.replica.services
        self.removed.update(await services.database.transact(self._delete_records))
        if any((counts := await in_own_stores.erase(services, self.subject)).values()):
            await services.database.transact(self._record, counts)
            self.removed.update(counts)

    async def _stop_runs(self, threads: list[Found]) -> None:
        """Let each run's own replica wind it up, so that nothing makes a sandbox again after its removal."""
        database, running = self.replica.services.database, list[str]()
        for thread in threads:
            running += await database.transact(subjects.cancel_runs, self.subject, thread)
        for execution in filter(None, map(self.replica.execution, running)):
            execution.cancel()
        # One that outlasts this is fenced as its thread is deleted.
        with suppress(TimeoutError):
            async with asyncio.timeout(RUN_PATIENCE_SECONDS):
                while await database.transact(subjects.any_running, running):  # noqa: ASYNC110 - on other replicas
                    await asyncio.sleep(_POLL_SECONDS)

    async def _remove_sandbox(self, thread: Found, slots: asyncio.Semaphore) -> None:
        try:
            async with slots:
                await self.replica.finish_deleting(thread.id)
            self.removed["workspaces"] += thread.has_workspace
        except SandboxError:
            self.pending.append(thread.id)

    def _delete_cron(self, connection: Connection, cron: crons.Cron) -> None:
        crons.delete(connection, cron.id)
        self._record(connection, {"crons": 1}, cron.thread_id, cron.definition.grant.caller.tenant)

    def _delete_records(self, connection: Connection) -> dict[str, int]:
        counts = {"memories": of_subject.erase(connection, self.subject)}
        counts |= subjects.erase_tenant(connection, self.subject)
        if any(counts.values()):
            self._record(connection, counts)
        return counts

    def _delete_thread(self, connection: Connection, thread_id: str) -> Found | None:
        found = subjects.begin_deletion(connection, self.subject, thread_id)
        if found and not found.is_deleting:
            self._record(connection, {"threads": 1}, thread_id, found.tenant)
        return found

    def _record(
        self, connection: Connection, removed: dict[str, int], thread_id: str | None = None, tenant: str | None = None
    ) -> None:
        about = {"owner": self.subject.name, "removed": removed}
        self.admin.record(connection, "admin.subject.erased", about, tenant=tenant, thread_id=thread_id)
