"""The runs in this process, kept in step with those that the database says it holds."""

import asyncio
from collections.abc import AsyncIterator, Callable, Container, Coroutine
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from sqlalchemy import Connection

from threadyard.runs.events.ended_feeds import EndedFeeds
from threadyard.runs.events.endings import Detached, Ending
from threadyard.runs.events.feed import Feed
from threadyard.runs.execution import Execution
from threadyard.runs.membership import Membership
from threadyard.runs.services import Services
from threadyard.storage import ownership, runs
from threadyard.storage.admission import Admitted
from threadyard.storage.database import DatabaseUnavailable
from threadyard.storage.fence import Lease
from threadyard.storage.history.copying import batches
from threadyard.storage.runs import Run

Admit = Callable[[Connection], Run | Admitted]
T = TypeVar("T")

_ADOPTED_AT_ONCE = 20
# The runs of the request that is being served, where it has to see them through.
_BEGUN: ContextVar[list[Execution]] = ContextVar("begun")


class Executions:
    def __init__(self, services: Services, membership: Membership) -> None:
        self.by_run: dict[str, Execution] = {}
        self.ended_feeds = EndedFeeds()
        self.closed = False
        self._services = services
        self._membership, self._replica_id = membership, membership.me.id
        # The feeds of queued runs that a client has asked for here.
        self._queued: dict[str, Feed] = {}
        # Each with its thread's id.
        self._admissions: dict[asyncio.Task[Any], str] = {}
        services.metrics.start_at_zero(services.programs)
        services.metrics.runs_in_flight.set_function(lambda: len(self.by_run))
        services.metrics.runs_limit.set(services.app.config.server.limits.runs)

    @property
    def room(self) -> int:
        return self._services.app.config.server.limits.runs - len(self.by_run) - len(self._admitting)

    @property
    def _admitting(self) -> set[str]:
        return {thread_id for task, thread_id in self._admissions.items() if not task.done()}

    @property
    def idle(self) -> bool:
        return not (self.by_run or self._admissions)

    def feed(self, token: str) -> Feed | None:
        """Of a run that is here, or that ended here a short time ago."""
        running = (execution.feed for execution in self.by_run.values() if execution.feed.token == token)
        return self.ended_feeds.get(token) or next(running, None)

    def feed_of(self, run_id: str) -> Feed | None:
        """The same, by the run's id."""
        execution = self.by_run.get(run_id)
        return execution.feed if execution else self.ended_feeds.of_run(run_id)

    def await_start(self, run_id: str, incarnation: str) -> Feed:
        """The feed of a queued run. It ends as detached if the run starts elsewhere."""
        return self._queued.setdefault(run_id, Feed(run_id, incarnation))

    def start_next(self, thread_id: str) -> None:
        """Start a thread's next queued run at once. If this fails, some replica does it at a heartbeat."""
        if not (self.closed or self._membership.me.draining):
            self._track(thread_id, self._start_next(thread_id))

    async def admit(self, thread_id: str, admit: Admit) -> Feed | Admitted:
        """The feed of a run that starts or waits here. A cancelled caller does not stop the admission."""
        return await asyncio.shield(self._track(thread_id, self._admit(admit)))

    async def take_up(self, thread_id: str) -> None:
        """Go on with one thread's run, if its owner has gone."""
        if self.room > 0:
            await asyncio.shield(self._track(thread_id, self._take_up(thread_id)))

    async def _take_up(self, thread_id: str) -> None:
        for run in await self._services.database.transact(runs.adopt_if_lapsed, self._replica_id, thread_id):
            self._execute(run)

    @asynccontextmanager
    async def seen_through(self) -> AsyncIterator[None]:
        """Wait for the runs that begin within. If the caller is cancelled, they are handed over instead."""
        begun: list[Execution] = []
        token = _BEGUN.set(begun)
        try:
            yield
        finally:
            _BEGUN.reset(token)
            caller = asyncio.current_task()
            while left := [execution for execution in begun if not execution.task.done()]:
                if caller and caller.cancelling():
                    for execution in left:
                        execution.hand_over()
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([execution.task for execution in left])
            if caller and caller.cancelling():
                raise asyncio.CancelledError

    def _track(self, thread_id: str, admission: Coroutine[None, None, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(admission)
        self._admissions[task] = thread_id
        task.add_done_callback(self._admissions.pop)
        return task

    async def _admit(self, admit: Admit) -> Feed | Admitted:
        run = await self._services.database.transact(admit)
        if isinstance(run, Run):
            return self._execute(run).feed
        if (run_id := run.record.id) in self.by_run or run.record.status != "pending" or self.closed:
            return run
        return self.await_start(run_id, run.incarnation)

    async def _start_next(self, thread_id: str) -> None:
        with suppress(DatabaseUnavailable):
            for run in await self._services.database.transact(runs.adopt_orphans, self._replica_id, only=thread_id):
                self._execute(run)

    def stop_waiting(self, run_id: str, ending: Ending) -> None:
        """End the feed of a queued run that will not start here."""
        if feed := self._queued.pop(run_id, None):
            feed.end(ending)

    async def cancel_interrupted(self, thread_id: str) -> None:
        """Cancel the thread's run now, if that has been asked for. Otherwise it is done at the next heartbeat."""
        with suppress(DatabaseUnavailable):
            lease = await self._services.database.transact(ownership.cancelling, thread_id)
            if lease and (execution := self.by_run.get(lease.run_id)):
                execution.cancel()

    async def reconcile(self, being_deleted: Container[str]) -> list[Lease]:
        """Stop the runs that were lost or cancelled elsewhere. Returns the held ones that nothing executes."""
        # Delayed runs may be more than a statement has parameters for.
        for queued in map(set, batches([*self._queued])):
            for run_id in queued - await self._services.database.transact(ownership.waiting, self._replica_id, queued):
                self.stop_waiting(run_id, Detached("handover"))
        known = list(self.by_run.values())
        held = await self._services.database.transact(ownership.held, self._replica_id)
        for execution in known:
            lease = execution.run.lease
            if held.get(lease):
                execution.cancel()
            elif lease not in held and lease.thread_id not in being_deleted:
                execution.hand_over()
        admitting = self._admitting
        return [lease for lease in held if lease.run_id not in self.by_run and lease.thread_id not in admitting]

    async def adopt(self, strays: list[Lease]) -> None:
        while (most := min(self.room, _ADOPTED_AT_ONCE)) > 0 and not self.closed:
            adopted = await self._services.database.transact(runs.adopt_orphans, self._replica_id, most, strays)
            for run in adopted:
                self._execute(run)
            if len(adopted) < most:
                return
            strays = [lease for lease in strays if lease.run_id not in self.by_run]

    def close(self) -> None:
        """Leave every run for its next owner."""
        self.closed = True
        for execution in self.by_run.values():
            execution.hand_over()
        for run_id in [*self._queued]:
            self.stop_waiting(run_id, Detached("handover"))

    async def wait(self) -> None:
        while not self.idle:
            await asyncio.wait([*self._admissions, *(execution.task for execution in self.by_run.values())])

    def _execute(self, run: Run) -> Execution:
        if lost := self.by_run.get(run.lease.run_id):
            lost.hand_over()
        execution = self.by_run[run.lease.run_id] = Execution(
            self._services, run, self._queued.pop(run.lease.run_id, None)
        )
        execution.task.add_done_callback(lambda _: self._forget(execution))
        _BEGUN.get([]).append(execution)
        if self.closed:
            execution.hand_over()
        elif run.cancelling:
            execution.cancel()
        return execution

    def _forget(self, execution: Execution) -> None:
        # A run that was lost and then taken back has a newer execution under the same id.
        if self.by_run.get(execution.feed.run_id) is execution:
            del self.by_run[execution.feed.run_id]
        self.ended_feeds.keep(execution.feed)
        if execution.has_successor:
            self.start_next(execution.run.lease.thread_id)
