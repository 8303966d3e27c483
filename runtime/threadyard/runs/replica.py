"""Start, cancel and find runs on this replica. A request that another replica must answer raises NotOwner."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection

from threadyard.runs.deletions import Deletions
from threadyard.runs.events.endings import Cancelled, Detached
from threadyard.runs.events.feed import Feed
from threadyard.runs.execution import Execution
from threadyard.runs.executions import Executions
from threadyard.runs.forks import Forks
from threadyard.runs.graphs.inputs import input_of, regenerates
from threadyard.runs.membership import Membership
from threadyard.runs.replay import ending_of
from threadyard.runs.services import Services
from threadyard.runs.upkeep import Upkeep
from threadyard.runs.watchdog import Watchdog
from threadyard.storage import admission, ownership, replicas, runs, threads
from threadyard.storage.admission import Admitted, ResumeRequest, RunRequest, ServerBusy
from threadyard.storage.audit import NOBODY, Actor
from threadyard.storage.database import DatabaseUnavailable
from threadyard.storage.ownership import NotOwner, Placement, Routing, RunElsewhere
from threadyard.storage.records import RunRecord
from threadyard.storage.replicas import Member
from threadyard.storage.runs import Run
from threadyard.storage.threads import Thread

# Shares of a drain. The last part is for passing on the answers of runs that have moved.
_FINISHING, _ENDING_STEPS, _RELAYING = 0.5, 0.3, 0.2


class ShuttingDown(Exception):
    """The replica takes no more work."""


class Replica:
    def __init__(
        self,
        services: Services,
        url: str | None = None,
        *,
        skip_upkeep: bool = False,
        skip_chores: bool = False,
        serverless: bool = False,
        revision: str = "",
    ) -> None:
        """With `skip_upkeep` it runs only what it is sent, and takes over nothing.

        With `skip_chores` it takes over unfinished runs, but leaves retention and all that has a schedule.

        A `serverless` one lasts only for some requests. It queues nothing, and takes over only the threads they name.
        """
        self.serverless = serverless
        self.services = services
        alone_in = None if services.own.checkpointer is None else revision
        self.membership = Membership(services.database, url, Watchdog(services.app.root), alone_in)
        self.id = self.membership.me.id
        self._database = services.database
        self._executions = Executions(services, self.membership)
        self._deletions = Deletions(services, self._executions.by_run)
        self.forks = Forks(services, self._deletions, self.id)
        self._upkeep = Upkeep(
            services,
            self.membership,
            self._executions,
            self._deletions,
            self.forks,
            skip_upkeep=skip_upkeep or serverless,
            skip_chores=skip_chores,
        )

    @property
    def draining(self) -> bool:
        return self.membership.me.draining

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self.membership.joined(), self.services.sandboxes.running(self.id):
            loops = await self._upkeep.start()
            try:
                yield
            finally:
                chores = [*loops, *self._deletions.tasks.values()]
                for chore in chores:
                    chore.cancel()
                self.hand_over()
                await asyncio.wait(chores)
                await self._executions.wait()

    async def drain(self, limit: timedelta, is_answering: Callable[[], bool]) -> None:
        """Take no more runs, and return once all have ended or moved and no request is open, or at the limit."""
        self.membership.begin_draining()
        await _wait_while(lambda: not self._executions.idle, limit * _FINISHING)
        for execution in self._executions.by_run.values():
            execution.hand_over_after_step()
        await _wait_while(lambda: not self._executions.idle, limit * _ENDING_STEPS)
        self._executions.close()
        await _wait_while(is_answering, limit * _RELAYING)

    def hand_over(self) -> None:
        """Leave the runs in flight for their next owner, at once."""
        self.membership.begin_draining()
        self.membership.stop_waiting()
        self._executions.close()

    def seeing_runs_through(self) -> AbstractAsyncContextManager[None]:
        """Around a request that must not end before the runs that it starts or takes over."""
        return self._executions.seen_through()

    async def tidy(self) -> None:
        """Before a serverless replica leaves, do what others do in the background."""
        await self._upkeep.tidy()

    async def attend_to(self, thread: Thread) -> None:
        """A request has come for the thread. With no background, that is when a dead owner's run is taken over."""
        if self.serverless and thread.run_id is not None and thread.owner != self.id:
            await self._executions.take_up(thread.id)

    async def check_ready(self) -> None:
        """A database that can be read may still refuse writes, which the heartbeat or a waiting run has then met."""
        if self.draining:
            raise ShuttingDown
        if failure := self.membership.failure or self._database.awaited_failure:
            raise DatabaseUnavailable(failure.error)
        await self._database.urgent().transact(replicas.members)

    async def start(self, request: RunRequest, routing: Routing) -> Feed:
        """Start or queue a run, or join the one that an earlier try of the request made."""
        routes = self.services.programs
        request = replace(request, regenerates=regenerates(routes[request.route], request))
        input_of(routes[request.route], request)
        if request.from_checkpoint is not None and not routes[request.route].checkpointed:
            raise admission.NoSuchCheckpoint
        feed = await self._admit(request, routing, lambda db, me: admission.admit(db, request, me, routes))
        if request.on_busy in ("interrupt", "rollback"):
            await self._executions.cancel_interrupted(request.thread_id)
        if request.delay == 0 and self._executions.room > 0:
            self._executions.start_next(request.thread_id)
        return feed

    async def resume(self, request: ResumeRequest, routing: Routing) -> Feed:
        """Answer a parked thread's prompts, and go on with its turn."""
        return await self._admit(request, routing, lambda db, me: admission.resume(db, request, me))

    def execution(self, run_id: str | None) -> Execution | None:
        """The run, while it is in flight here."""
        execution = self._executions.by_run.get(run_id or "")
        return execution if execution and not execution.feed.has_ended else None

    async def reach(self, thread: Thread, routing: Routing) -> Execution:
        """The run of a busy thread."""
        if thread.owner == self.id and (execution := self.execution(thread.run_id)):
            return execution
        await self._refuse_if_elsewhere(thread)
        raise NotOwner(await self._owner(thread, routing), thread.incarnation, thread.run_id)

    async def find_feed(self, thread: Thread, token: str, routing: Routing) -> Feed | None:
        """The thread's feed with this token. If it is not here, only the thread's owner may have it."""
        feed = self._executions.feed(token)
        if feed and feed.incarnation == thread.incarnation and (feed.has_ended or thread.owner == self.id):
            return feed
        if owner := await self._owner(thread, routing):
            raise NotOwner(owner, thread.incarnation)
        return None

    async def join(self, thread: Thread, run: RunRecord, routing: Routing) -> Feed | None:
        """The feed of a run that waits, is in flight or has just ended. None if it ended too long ago."""
        feed = self._executions.feed_of(run.id)
        if feed and not isinstance(feed.outcome, Detached) and (feed.has_ended or thread.owner == self.id):
            return feed
        if owner := await self._owner(thread, routing):
            raise NotOwner(owner, thread.incarnation)
        if run.id == thread.run_id:
            await self._refuse_if_elsewhere(thread)
        if run.status == "running" or (run.status == "pending" and self._executions.closed):
            raise NotOwner(None, thread.incarnation)
        if run.status == "pending":
            return self._executions.feed_of(run.id) or self._executions.await_start(run.id, thread.incarnation)
        return None

    def repeating(self, chore: Callable[[], Awaitable[None]]) -> AbstractAsyncContextManager[None]:
        """Do a chore at each heartbeat, while the replica takes work."""
        return self._upkeep.repeating(chore)

    async def cancel(
        self, thread: Thread, routing: Routing, *, roll_back: bool = False, by: Actor | None = None
    ) -> None:
        """Returns once the thread's run has ended. The wish is stored first, so it holds whoever has the run next."""
        assert thread.run_id is not None
        await self._database.transact(ownership.request_cancel, thread.run_id, roll_back=roll_back, by=by)
        try:
            execution = await self.reach(thread, routing)
        except RunElsewhere:
            # Its owner reads the wish at its next heartbeat.
            raise NotOwner(None, thread.incarnation, thread.run_id) from None
        execution.cancel()
        if isinstance(await execution.feed.ending(), Detached):
            raise NotOwner(None, thread.incarnation, thread.run_id)

    async def cancel_queued(
        self, thread: Thread, run_id: str, *, roll_back: bool = False, by: Actor | None = None
    ) -> bool:
        """Take a run out of the thread's queue. False if it is not waiting there."""
        if was_queued := await self._database.transact(
            runs.cancel_queued, thread.id, run_id, roll_back=roll_back, by=by
        ):
            self._executions.stop_waiting(run_id, Cancelled())
        return was_queued

    async def abandon(self, run_id: str, *, roll_back: bool = False, by: Actor | None = None) -> None:
        """Have a run cancelled, wherever it is, without waiting for its end."""
        if is_stored := roll_back or by is not None:
            await self._database.transact(ownership.request_cancel, run_id, roll_back=roll_back, by=by)
        if execution := self.execution(run_id):
            execution.cancel()
        elif not is_stored:
            with suppress(DatabaseUnavailable):
                await self._database.transact(ownership.request_cancel, run_id)

    async def client_left(self, run_id: str, guest: Actor | None) -> None:
        """Abandon a run whose client has hung up. A `guest` had only joined it, so their cancel must be recorded."""
        with suppress(DatabaseUnavailable):
            await self.abandon(run_id, by=guest)

    async def delete_thread(self, thread: Thread, routing: Routing, by: Actor = NOBODY) -> None:
        """The owner is preferred, since it can wind up the run before the sandbox goes."""
        if owner := await self._owner(thread, routing):
            raise NotOwner(owner, thread.incarnation)
        deletion = self._deletions.begin(thread.id, thread.incarnation, by)
        deletion.add_done_callback(lambda _: self._executions.ended_feeds.forget(thread.incarnation))
        await asyncio.shield(deletion)

    async def finish_deleting(self, thread_id: str) -> None:
        """Wait for the deletion that an earlier request began, if there is one."""
        if incarnation := await self._database.transact(threads.incarnation_being_deleted, thread_id):
            await asyncio.shield(self._deletions.begin(thread_id, incarnation))

    async def _refuse_if_elsewhere(self, thread: Thread) -> None:
        await self.attend_to(thread)
        if self.serverless and thread.owner not in (None, self.id) and not self.execution(thread.run_id):
            raise RunElsewhere(None, thread.incarnation, thread.run_id)

    async def _owner(self, thread: Thread, routing: Routing) -> Member | None:
        if thread.owner in (None, self.id):
            return None
        return (await self._database.transact(ownership.reachable, self.id, routing)).get(thread.owner or "")

    async def _admit(
        self,
        request: RunRequest | ResumeRequest,
        routing: Routing,
        admit: Callable[[Connection, Placement], Run | Admitted],
    ) -> Feed:
        if self.serverless:
            await self._executions.take_up(request.thread_id)
        refusal = ShuttingDown if self.draining else ServerBusy if self._executions.room <= 0 else None
        limits = self.services.app.config.server.limits
        placement = Placement(
            self.id,
            routing,
            refusal,
            limits.runs_per_caller,
            limits.tokens_per_caller_per_day,
            queues=not self.serverless,
        )
        admitted = await self._executions.admit(request.thread_id, lambda connection: admit(connection, placement))
        if isinstance(admitted, Feed):
            return admitted
        run, thread = admitted.record, await self._database.transact(threads.get, request.thread_id)
        if thread is None or thread.incarnation != admitted.incarnation:
            raise threads.ThreadReplaced
        if thread.run_id == run.id:
            return (await self.reach(thread, routing)).feed
        if run.options and (kept := self._executions.ended_feeds.of_run(run.id)):
            return kept
        if run.status in ("pending", "running"):
            # It has ended between the two readings, or waits for a replica that is not stopping.
            raise NotOwner(None, thread.incarnation, run.id)
        feed = Feed(run.id, thread.incarnation)
        feed.end(await ending_of(self.services, thread, run, request.caller.tenant))
        return feed


async def _wait_while(condition: Callable[[], bool], limit: timedelta) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(limit.total_seconds()):
            while condition():  # noqa: ASYNC110 - what it watches, uvicorn's requests among it, has no event
                await asyncio.sleep(0.02)
