"""Send this replica's heartbeat, and track which others are alive."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from cryptography.fernet import Fernet

from threadyard.storage import replicas
from threadyard.storage.database import Database
from threadyard.storage.replicas import Member


class Membership:
    def __init__(self, database: Database, url: str | None) -> None:
        self.me = Member(str(uuid.uuid4()), url, Fernet.generate_key().decode())
        self._alone = True
        self._waiting = True
        self._database = database.urgent()
        self._waits: dict[asyncio.Timeout, str] = {}

    @property
    def has_peers(self) -> bool:
        """Whether there is another replica to wait for."""
        return self._waiting and not self._alone

    async def beat(self) -> None:
        # A wait that begins later may be for a replica that this answer does not list yet.
        waits = dict(self._waits)
        alive = {member.id for member in await self._database.transact(replicas.beat, self.me)}
        self._alone = len(alive) == 1
        for wait, peer_id in waits.items():
            if peer_id not in alive:
                self._end(wait)

    def begin_draining(self) -> None:
        self.me = replace(self.me, draining=True)

    def stop_waiting(self) -> None:
        self._waiting = False
        for wait in list(self._waits):
            self._end(wait)

    async def leave(self) -> None:
        await self._database.transact(replicas.leave, self.me.id)

    @asynccontextmanager
    async def while_alive(self, peer: Member) -> AsyncIterator[None]:
        """Raises TimeoutError once the peer is gone. One that is frozen or cut off closes no connection."""
        async with asyncio.timeout(None if self._waiting else 0) as wait:
            self._waits[wait] = peer.id
            try:
                yield
            finally:
                self._waits.pop(wait, None)

    def _end(self, wait: asyncio.Timeout) -> None:
        if self._waits.pop(wait, None) and not wait.expired():
            wait.reschedule(0)
