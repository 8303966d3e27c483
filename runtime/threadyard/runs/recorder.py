"""Store how a run ended, and free its thread."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from sqlalchemy import Connection

from threadyard.runs.events.endings import Cancelled, Completed, Detached, Ending, Failed, Parked
from threadyard.runs.events.feed import Feed
from threadyard.runs.meter import Meter
from threadyard.runs.services import Services
from threadyard.storage import ownership, plain_endings, runs, threads
from threadyard.storage.database import Database, DatabaseUnavailable
from threadyard.storage.history import checkpoints
from threadyard.storage.history.checkpoints import Addition, ItemsClash
from threadyard.storage.runs import Finished, Outcome, Run

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_WHOLE_TRIES = 5

_Final = Completed | Parked | Failed | Cancelled


class Recorded(NamedTuple):
    ending: Ending
    """The one to announce."""
    finished: Finished | None = None
    """None if the run is left in flight, for its next owner."""


class Recorder:
    """While the database fails it keeps trying, unless the replica is leaving: nobody else frees a living one's thread.

    Its methods raise LeaseLost if the run is no longer this replica's.
    """

    def __init__(
        self,
        services: Services,
        run: Run,
        feed: Feed,
        meter: Meter,
        is_leaving: Callable[[], bool],
        stopped: Callable[[], Cancelled | Detached | None],
    ) -> None:
        self._run, self._feed, self._meter, self._is_leaving, self._stopped = run, feed, meter, is_leaving, stopped
        self._database = services.database.retrying(lambda: not is_leaving())
        # A nearly full disk may refuse a checkpoint and take the ending, so a cancel does not wait for the checkpoint.
        self._until_stopped = services.database.retrying(lambda: stopped() is None)
        self._history = services.app.config.server.history.runs

    async def record(self, ending: Ending, output: bytes | None, last: Addition | None) -> Recorded:
        """`output` is for a route with no checkpoints. `last` is a checkpoint that has not been stored yet."""
        if last and not isinstance(ending, Detached):
            # Either may be what the database refuses, so after a failure they are stored apart.
            with suppress(DatabaseUnavailable, ItemsClash):
                return await self._finish(ending, output, last)
        if last:
            ending = await self._store_checkpoint(last, ending)
        if not isinstance(ending, Detached):
            return await self._keep_trying(ending, output)
        # If this fails, the run is freed as the replica leaves, or else taken up again here.
        with suppress(DatabaseUnavailable):
            await self._database.transact(ownership.release, self._run.lease)
        return Recorded(ending)

    async def _store_checkpoint(self, last: Addition, ending: Ending) -> Ending:
        """Returns the run's ending. It has not completed if its last step is lost."""
        try:
            await self._until_stopped.transact(checkpoints.append, self._run.lease, last)
        except (DatabaseUnavailable, ItemsClash) as failure:
            log.warning("The run's last step was not stored. %s", failure)
            if isinstance(ending, Completed):
                instead = self._stopped() or Failed(str(failure))
                return instead if isinstance(instead, Detached) else replace(instead, usage=self._meter.usage)
        return ending

    async def _keep_trying(self, ending: _Final, output: bytes | None) -> Recorded:
        tries = count(1)
        while True:
            try:
                # What the database keeps refusing may be the ending itself, so in the end nothing of it is stored.
                return await (self._finish(ending, output) if next(tries) <= _WHOLE_TRIES else self._give_up(ending))
            except DatabaseUnavailable as failure:
                self._feed.end(Detached("handover") if self._is_leaving() else Failed(str(failure)))
                if self._is_leaving():
                    return Recorded(ending)
                await asyncio.sleep(_RETRY_SECONDS)

    async def _finish(self, ending: _Final, output: bytes | None, last: Addition | None = None) -> Recorded:
        database = self._until_stopped if last else self._database
        outcome = replace(_outcome(ending), usage=self._meter.usage, output=output)
        may_be_plain = database.is_postgres and plain_endings.is_plain(self._run, outcome, last)
        if may_be_plain and await self._store_plain(database, outcome, last):
            return Recorded(ending, Finished(has_successor=False))
        finished = await database.transact(self._store, outcome, self._history, last)
        return Recorded(Cancelled(usage=self._meter.usage) if finished.interrupted else ending, finished)

    async def _give_up(self, ending: _Final) -> Recorded:
        error = "The database would not store how the run ended. Its work so far is kept."
        return Recorded(ending, await self._database.transact(self._store, Outcome("failed", self._meter.usage, error)))

    async def _store_plain(self, database: Database, outcome: Outcome, last: Addition | None) -> bool:
        estimated = self._meter.uncharged_estimate
        if is_stored := await plain_endings.finish(database, self._run, outcome, self._history, estimated, last):
            self._meter.note_estimate(estimated)
        return is_stored

    def _store(
        self, connection: Connection, outcome: Outcome, history: int | None = None, last: Addition | None = None
    ) -> Finished:
        if last:
            # The checkpoint's fence takes a shared lock, and to strengthen that for the ending could deadlock.
            threads.lock(connection, self._run.lease.thread_id)
            checkpoints.append(connection, self._run.lease, last)
        finished = runs.finish(connection, self._run, outcome, history)
        self._meter.charge_estimate_in(connection)
        return finished


def _outcome(ending: _Final) -> Outcome:
    match ending:
        case Completed():
            return Outcome("completed", stop_reason=ending.stop_reason)
        case Parked():
            return Outcome("completed", pause=ending.pause)
        case Failed():
            return Outcome("failed", error=ending.error, stop_reason=ending.stop_reason, withdrawn=ending.withdrawn)
        case Cancelled():
            return Outcome("cancelled")
