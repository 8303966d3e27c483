"""Record this replica's use of sandboxes, and put idle ones to sleep when someone needs their place.

A hold is in the database before the sandbox is touched. It stays for a moment after the last use, so that a burst of
calls costs one transaction.
"""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from time import monotonic
from typing import Protocol, runtime_checkable

from threadyard.sandbox.ahead import NoRoom, is_guess
from threadyard.sandbox.protocol import Provider, SandboxError, SandboxUnavailable
from threadyard.sandbox.shielding import shielded
from threadyard.storage import awake
from threadyard.storage.awake import AtLimit, BeingStopped, Candidate, Held, Holder
from threadyard.storage.database import Database, DatabaseUnavailable
from threadyard.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

_LINGER_SECONDS = 1.0
# Time enough for another replica to end a hold, or a command's busy mark, that only lingers.
_PATIENCE_SECONDS = 7.0
_POLL_SECONDS = 0.1


@runtime_checkable
class SharedProvider(Protocol):
    """A provider with a quota, whose sandboxes several replicas stay connected to."""

    make_room: Callable[[], Awaitable[bool]] | None
    """It calls this when a sandbox cannot start unless another sleeps. True means that one now does."""

    async def release_if(self, name: str, is_idle: Callable[[], Awaitable[bool]]) -> bool:
        """Release a sandbox, unless it is connected to anew after `is_idle` has said yes."""

    async def disconnect(self, name: str) -> None:
        """Drop the connections to a sandbox that may have been released."""


@dataclass
class _Use:
    users: int = 0
    recorders: int = 0
    """Those who have the lock or wait for it, in order to record a hold. They may outlast their users."""
    ended_at: float = field(default_factory=monotonic)
    held: Held | None = None
    """The hold that is known to be in the database."""
    may_be_stored: bool = False
    tenant: str = ""
    period: str | None = None
    """The one in which this replica last connected."""
    changing: asyncio.Lock = field(default_factory=asyncio.Lock)

    @asynccontextmanager
    async def recording(self) -> AsyncIterator[None]:
        self.recorders += 1
        try:
            async with self.changing:
                yield
        finally:
            self.recorders -= 1


class Occupancy:
    def __init__(
        self, provider: Provider, database: Database, limit: int, idle_timeout: timedelta, metrics: Metrics
    ) -> None:
        """`limit` is how many sandboxes one caller may have awake."""
        self._provider, self._database, self._metrics = provider, database, metrics
        self._limit, self._idle_seconds = limit, idle_timeout.total_seconds()
        self._shared = provider if isinstance(provider, SharedProvider) else None
        self._replica_id = ""
        self._uses: dict[str, _Use] = {}
        self._letting_go = asyncio.Lock()
        if self._shared:
            self._shared.make_room = self._make_room_in_quota

    @asynccontextmanager
    async def running(self, replica_id: str) -> AsyncIterator[None]:
        """A replica's holds count for as long as it is alive."""
        self._replica_id = replica_id
        keeper = asyncio.create_task(self._keep())
        try:
            yield
        finally:
            keeper.cancel()
            await asyncio.wait([keeper])
            with suppress(DatabaseUnavailable):
                await self._let_go(0)

    @asynccontextmanager
    async def hold(self, database: Database, thread_id: str, caller: str | None, tenant: str) -> AsyncIterator[None]:
        """Keep a thread's sandbox from being put to sleep. `database` is the user's, who may wait out an outage."""
        use = self._uses.setdefault(thread_id, _Use())
        use.users += 1
        try:
            if use.changing.locked() or not _is_enough(use.held, caller):
                # A hold that was committed after its user had been cancelled would never be ended.
                await shielded(self._record(database, use, thread_id, caller, tenant))
            yield
        finally:
            use.users -= 1
            use.ended_at = monotonic()

    async def opened(self, database: Database, thread_id: str) -> None:
        """A held sandbox has answered, so its time counts from now if it did not already."""
        use = self._uses[thread_id]
        if use.held and not use.held.is_charged:
            await database.transact(awake.start_charging, thread_id)
            use.held = use.held and use.held._replace(is_charged=True)

    async def forget(self, thread_id: str) -> None:
        await self._database.transact(awake.forget, thread_id)
        if use := self._uses.get(thread_id):
            use.held = None

    async def charge(self) -> None:
        # A Pod's deadline is pushed in strides of a tenth.
        await self._database.transact(awake.charge, self._idle_seconds / 10)

    @property
    def _holder(self) -> Holder:
        return Holder(self._replica_id, self._idle_seconds, self._limit)

    async def _record(self, database: Database, use: _Use, thread_id: str, caller: str | None, tenant: str) -> None:
        async with use.recording():
            if _is_enough(use.held, caller):
                return
            use.may_be_stored, use.tenant = True, use.tenant or tenant
            held = await self._admit(database, thread_id, caller, tenant)
            if held and held.sandbox_name and self._shared and not use.held and held.period != use.period:
                await self._shared.disconnect(held.sandbox_name)
            use.held, use.period = held, held and held.period

    async def _admit(self, database: Database, thread_id: str, caller: str | None, tenant: str) -> Held | None:
        if is_guess.get():
            try:
                return await database.transact(awake.hold, self._holder, thread_id, caller, tenant, is_guess=True)
            except (AtLimit, BeingStopped):
                raise NoRoom from None
        give_up = monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return await database.transact(awake.hold, self._holder, thread_id, caller, tenant)
            except BeingStopped:
                give_up = monotonic() + _PATIENCE_SECONDS
            except AtLimit:
                assert caller
                if await self._make_room(caller):
                    continue
                if monotonic() > give_up or not await database.transact(
                    awake.may_soon_be_free, caller, self._replica_id
                ):
                    raise SandboxUnavailable(
                        f"too_many_sandboxes: this user has {self._limit} sandboxes awake, which is the limit, "
                        "and all are in use. Delete a thread, or wait for one to go idle."
                    ) from None
            await asyncio.sleep(_POLL_SECONDS)

    async def _make_room_in_quota(self) -> bool:
        return await shielded(self._make_room(None))

    async def _make_room(self, caller: str | None) -> bool:
        """Put the longest-idle sandbox to sleep: the caller's, or with None anyone's. False if all are busy."""
        try:
            await self._let_go(0)
            for candidate in await self._database.transact(awake.longest_idle, caller):
                if await self._put_to_sleep(candidate):
                    limit = "caller" if caller else "quota"
                    log.info("Put the idle sandbox %s to sleep, at the %s limit", candidate.sandbox_name, limit)
                    self._metrics.early_sleeps.labels(limit).inc()
                    return True
        except DatabaseUnavailable as error:
            log.warning("No idle sandbox could be put to sleep: %s", error)
        return False

    async def _put_to_sleep(self, candidate: Candidate) -> bool:
        token, name, is_asleep = uuid.uuid4().hex, candidate.sandbox_name, False
        claim = partial(self._database.transact, awake.claim, candidate, token)
        try:
            if name and self._shared:
                is_asleep = await self._shared.release_if(name, claim)
            elif await claim():
                if name:
                    async with asyncio.timeout(awake.CLAIM_SECONDS):
                        await self._provider.release(name)
                is_asleep = True
        except TimeoutError:
            log.warning("The sandbox %s did not stop in time", name)
        except SandboxError as error:
            log.warning("The idle sandbox %s could not be put to sleep: %s", name, error)
        finally:
            # If this fails, the claim lapses.
            with suppress(DatabaseUnavailable):
                await self._database.transact(awake.end_claim, candidate.thread_id, token, is_asleep=is_asleep)
        return is_asleep

    async def _keep(self) -> None:
        renewed_at = monotonic()
        while True:
            await asyncio.sleep(_LINGER_SECONDS)
            with suppress(DatabaseUnavailable):
                await self._let_go(_LINGER_SECONDS)
                if monotonic() >= renewed_at + awake.RENEW_SECONDS:
                    if held := [thread_id for thread_id, use in self._uses.items() if use.held]:
                        for thread_id in await self._database.transact(awake.renew, self._holder, held):
                            await self._restore(thread_id)
                    renewed_at = monotonic()
                    self._uses = {key: use for key, use in self._uses.items() if self._is_recent(use)}

    async def _restore(self, thread_id: str) -> None:
        """Record a hold again that was removed under its users, as when this replica was taken for dead."""
        use = self._uses[thread_id]
        if use.recorders:
            return
        async with use.recording():
            if not use.users:
                use.held = None
            elif lost := use.held:
                with suppress(BeingStopped):
                    use.held = await self._database.transact(
                        awake.hold, self._holder, thread_id, None, use.tenant, is_guess=lost.is_guess
                    )
                    if lost.is_charged:
                        await self.opened(self._database, thread_id)

    def _is_recent(self, use: _Use) -> bool:
        is_active = use.users or use.may_be_stored or use.recorders
        return bool(is_active) or monotonic() < use.ended_at + self._idle_seconds

    async def _let_go(self, seconds: float) -> None:
        """End the holds that have had no user for so long."""
        async with self._letting_go, AsyncExitStack() as locks:
            idle: dict[str, _Use] = {}
            for thread_id, use in [*self._uses.items()]:
                # A recorder may be waiting for this very method, so its lock must never be waited for here.
                is_idle = not (use.users or use.recorders) and monotonic() >= use.ended_at + seconds
                if is_idle and use.may_be_stored:
                    await locks.enter_async_context(use.changing)
                    if not use.users:
                        idle[thread_id], use.held = use, None
            if idle:
                idle_for = {thread_id: monotonic() - use.ended_at for thread_id, use in idle.items()}
                await self._database.transact(awake.let_go, self._holder, idle_for)
                for use in idle.values():
                    use.may_be_stored = False


def _is_enough(held: Held | None, caller: str | None) -> bool:
    """A sandbox that is awake for nobody counts against the first caller who uses it.

    One that is awake on a guess may be put to sleep in mid-run, until a real use is recorded.
    """
    return held is not None and (held.has_caller or not caller) and (is_guess.get() or not held.is_guess)
