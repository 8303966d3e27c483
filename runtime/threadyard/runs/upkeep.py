"""A replica's background loops: takeovers, expiry, deletions and scheduled jobs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from time import monotonic

from threadyard.runs.deletions import Deletions
from threadyard.runs.executions import Executions
from threadyard.runs.forks import Forks
from threadyard.runs.membership import Membership
from threadyard.runs.schedule import run_due_jobs
from threadyard.runs.services import Services
from threadyard.storage import audit_reading, expiry, jobs, ledger, queue, replicas, threads
from threadyard.storage.database import DatabaseUnavailable

log = logging.getLogger(__name__)

_TTL_SECONDS = 10.0
_LEDGER_SECONDS = 30.0
_AUDIT_SECONDS = 600.0
_TIDY_JOB, _TIDY_EVERY = "tidy", timedelta(minutes=1)


class Upkeep:
    def __init__(
        self,
        services: Services,
        membership: Membership,
        executions: Executions,
        deletions: Deletions,
        forks: Forks,
        *,
        skip_upkeep: bool,
        skip_chores: bool,
    ) -> None:
        self._services = services
        self._membership = membership
        self._executions = executions
        self._deletions = deletions
        self._forks = forks
        self._skip_upkeep = skip_upkeep
        self._skip_chores = skip_chores
        self._ttls_due = self._ledger_due = self._audit_due = 0.0

    async def start(self) -> list[asyncio.Task[None]]:
        """Returns once what was in flight has been taken up."""
        await _attempt(self._tend)
        tending = _repeat(self._tend, sooner=self._membership.peer_left)
        return [asyncio.create_task(tending), asyncio.create_task(_repeat(self._run_jobs, asyncio.Event()))]

    @asynccontextmanager
    async def repeating(self, chore: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        async def when_doing_chores() -> None:
            if self._does_chores:
                await chore()

        loop = asyncio.create_task(_repeat(when_doing_chores, asyncio.Event()))
        try:
            yield
        finally:
            loop.cancel()
            await asyncio.wait([loop])

    async def tidy(self) -> None:
        """Do one pass of the loops' housekeeping, unless some replica has lately. It takes up no run."""
        await _attempt(self._tidy)
        if deleting := [*self._deletions.tasks.values()]:
            await asyncio.wait(deleting)

    async def _tidy(self) -> None:
        database = self._services.database
        if await database.transact(jobs.take, _TIDY_JOB, _TIDY_EVERY, self._membership.me.id):
            await self._keep_house()
            await self._apply_ttls()
            await self._take_up_deletions()
            keeps_all = self._services.app.config.server.audit.retention == "forever"
            # With a backlog it stays due, for the next replica.
            if self._ledger_due and self._ttls_due and (self._audit_due or keeps_all):
                await database.transact(jobs.finish, _TIDY_JOB)

    @property
    def _takes_work(self) -> bool:
        return not (self._skip_upkeep or self._membership.me.draining)

    @property
    def _does_chores(self) -> bool:
        return self._takes_work and not self._skip_chores

    async def _run_jobs(self) -> None:
        if self._does_chores:
            await self._keep_house()
            await run_due_jobs(self._services, self._membership.me.id)

    async def _keep_house(self) -> None:
        await self._update_ledger()
        await self._services.store.sweep()
        await self._sweep_audit()

    async def _update_ledger(self) -> None:
        if monotonic() >= self._ledger_due:
            self._ledger_due = monotonic() + _LEDGER_SECONDS
            await self._services.sandboxes.charge()
            if await self._services.database.transact(ledger.merge):
                self._ledger_due = 0

    async def _tend(self) -> None:
        """Pick up what others, or this replica's own earlier life, left unfinished."""
        database, strays = self._services.database, await self._executions.reconcile(self._deletions.tasks)
        if not self._takes_work:
            return
        if self._does_chores:
            await database.transact(queue.offer_due)
        await self._executions.adopt(strays)
        if not self._does_chores:
            return
        if (retention := self._services.app.config.server.thread_retention) != "forever":
            await database.transact(expiry.expire, retention)
        await self._apply_ttls()
        await self._take_up_deletions()

    async def _take_up_deletions(self) -> None:
        hidden = await self._services.database.transact(threads.being_deleted, self._membership.me.id)
        self._deletions.take_up(each for each in hidden if each[0] not in self._forks.in_progress)

    async def _apply_ttls(self) -> None:
        if monotonic() >= self._ttls_due:
            default = self._services.app.langgraph.thread_ttl
            has_more = await self._services.database.transact(expiry.apply_ttls, default and threads.Ttl(*default))
            self._ttls_due = 0 if has_more else monotonic() + _TTL_SECONDS

    async def _sweep_audit(self) -> None:
        retention = self._services.app.config.server.audit.retention
        if retention != "forever" and monotonic() >= self._audit_due:
            has_more = await self._services.database.transact(audit_reading.sweep, retention)
            self._audit_due = 0 if has_more else monotonic() + _AUDIT_SECONDS


async def _repeat(chore: Callable[[], Awaitable[None]], sooner: asyncio.Event) -> None:
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(replicas.HEARTBEAT_SECONDS):
                await sooner.wait()
        sooner.clear()
        await _attempt(chore)


async def _attempt(chore: Callable[[], Awaitable[None]]) -> None:
    try:
        await chore()
    except DatabaseUnavailable as error:
        log.warning("%s", error)
    except Exception:
        log.exception("Upkeep failed, and is tried again at the next heartbeat")
