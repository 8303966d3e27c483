"""Send this replica's heartbeat, and track which others are alive."""

import asyncio
import logging
import threading
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from time import monotonic

from cryptography.fernet import Fernet

from threadyard.errors import StartupError
from threadyard.runs.failure_detector import FailureDetector
from threadyard.runs.watchdog import Watchdog
from threadyard.storage import replicas
from threadyard.storage.database import Database, DatabaseUnavailable
from threadyard.storage.replicas import Member

log = logging.getLogger(__name__)

# A loop that has been blocked for this long is hung, and its runs are better off elsewhere.
_HUNG_SECONDS = 60


class Membership:
    def __init__(self, database: Database, url: str | None, watchdog: Watchdog, alone_in: str | None = None) -> None:
        """With `alone_in`, it refuses to join another replica of that revision. Every replica is of the empty one."""
        self._alone_in = alone_in and f"{alone_in}."
        self.me = Member(f"{self._alone_in or ''}{uuid.uuid4()}", url, Fernet.generate_key().decode())
        self.peer_left = asyncio.Event()
        self.failure: DatabaseUnavailable | None = None
        """Why the last heartbeat could not be written."""
        self._alive = {self.me.id}
        self._waiting = True
        self._database = database.urgent()
        self._detector = FailureDetector(self._database)
        self._watchdog = watchdog
        # The peer that each is for, and when it began.
        self._waits: dict[asyncio.Timeout, tuple[str, float]] = {}

    @property
    def has_peers(self) -> bool:
        """Whether there is another replica to wait for."""
        return self._waiting and len(self._alive) > 1

    @asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        """Be a member. The heartbeat has a thread of its own, so that a tool which blocks the loop costs no run."""
        try:
            if self._alone_in is not None:
                await self._join_alone(self._alone_in)
            self._take_in(monotonic(), await self._beat())
        except DatabaseUnavailable as failure:
            raise StartupError(
                f"{failure} The server cannot start until it takes writes.", code="database_unavailable"
            ) from None
        stopped = threading.Event()
        arguments = (asyncio.get_running_loop(), stopped)
        (thread := threading.Thread(target=self._keep_beating, args=arguments, name="heartbeat", daemon=True)).start()
        try:
            with self._watchdog.watching():
                yield
        finally:
            stopped.set()
            await asyncio.to_thread(thread.join)
            with suppress(DatabaseUnavailable):
                await self._database.transact(replicas.leave, self.me.id)

    async def _join_alone(self, revision: str) -> None:
        """A replica that has crashed looks alive until its heartbeat lapses, so it waits that long."""
        deadline = monotonic() + replicas.LAPSE_SECONDS + replicas.HEARTBEAT_SECONDS
        while not await self._database.transact(replicas.join_alone, self.me, revision):
            if monotonic() > deadline:
                raise StartupError(
                    "src/stores.py: an app with a checkpointer of its own can have one replica, and another is "
                    "running. Scale the app to one, or remove checkpointer(). To reach the other, use --url.",
                    code="database_in_use",
                )
            await asyncio.sleep(replicas.HEARTBEAT_SECONDS / 2)

    def begin_draining(self) -> None:
        self.me = replace(self.me, draining=True)

    def stop_waiting(self) -> None:
        self._waiting = False
        for wait in list(self._waits):
            self._end(wait)

    @asynccontextmanager
    async def while_alive(self, peer: Member) -> AsyncIterator[None]:
        """Raises TimeoutError once the peer is gone. One that is frozen or cut off closes no connection."""
        async with asyncio.timeout(None if self._waiting else 0) as wait:
            self._waits[wait] = (peer.id, monotonic())
            try:
                yield
            finally:
                self._waits.pop(wait, None)

    def _keep_beating(self, loop: asyncio.AbstractEventLoop, stopped: threading.Event) -> None:
        with asyncio.Runner() as runner:
            while not stopped.wait(replicas.HEARTBEAT_SECONDS):
                if self._watchdog.blocked_seconds > _HUNG_SECONDS:
                    self._detector.reset()
                    continue
                try:
                    loop.call_soon_threadsafe(self._take_in, monotonic(), runner.run(self._beat()))
                    self.failure = None
                except DatabaseUnavailable as failure:
                    self.failure = failure
                    self._detector.reset()
                    log.warning("%s", failure)
                except Exception:
                    log.exception("The heartbeat failed, and is tried again")

    async def _beat(self) -> set[str]:
        members = await self._database.transact(replicas.beat, self.me)
        return {member.id for member in await self._detector.survivors(members)}

    def _take_in(self, asked_at: float, alive: set[str]) -> None:
        if self._alive - alive:
            self.peer_left.set()
        self._alive = alive
        for wait, (peer_id, began) in list(self._waits.items()):
            # A wait that began later may be for a replica that this answer does not list yet.
            if peer_id not in alive and began < asked_at:
                self._end(wait)

    def _end(self, wait: asyncio.Timeout) -> None:
        if self._waits.pop(wait, None) and not wait.expired():
            wait.reschedule(0)
