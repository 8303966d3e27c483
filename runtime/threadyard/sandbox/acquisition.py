"""Name, open and seed a thread's sandbox, and record the loss of its files.

A run and any number of requests may do this at once, on any replicas, so every change to the thread's record is a
compare-and-set, and whoever loses one starts again. A name is committed before the provider sees it, so that no
sandbox is leaked. The right to seed is committed before the first file, so that no copy lands on anyone's work.

The record alone never shows that a sandbox is unused: a restored database may be older than the files.
"""

import asyncio
import logging
import uuid
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from threadyard.sandbox.names import new_sandbox_name
from threadyard.sandbox.protocol import FileMissing, Provider, Sandbox, SandboxError, WorkspaceGone
from threadyard.sandbox.seed import Seed
from threadyard.sandbox.shielding import shielded
from threadyard.storage import workspaces
from threadyard.storage.database import Database
from threadyard.storage.fence import Lease, LeaseLost
from threadyard.storage.threads import ThreadReplaced
from threadyard.storage.workspaces import Incarnation, WorkspaceRecord

log = logging.getLogger(__name__)

_REPLACED = "The workspace's storage was removed or replaced."
_POLL_SECONDS = 0.1
# How long a step is given to finish. A script may take minutes, and one that is cut short is cleaned up after.
_COPY_GRACE_SECONDS, _SCRIPT_GRACE_SECONDS = 10, 1


class Acquisition:
    """One user's view of a thread's workspace record, and the steps that change it. Calls may run in parallel."""

    def __init__(
        self, provider: Provider, seed: Seed, database: Database, fence: Lease | Incarnation, record: WorkspaceRecord
    ) -> None:
        self._provider, self._seed, self.database, self._fence = provider, seed, database, fence
        # Runs share a name, since the fence lets only one write: each takes up its predecessor's copy at once.
        self._seeder = "run" if isinstance(fence, Lease) else uuid.uuid4().hex
        self._patience = seed.longest_wait.total_seconds()
        self._changing = asyncio.Lock()
        # The sandbox that it named or found empty, until it sees that sandbox seeded.
        self._unused: str | None = None
        self.record = record
        self.losses = 0
        """How many times it has seen a seeded workspace go."""
        self.opened: str | None = None
        """The last name that it gave the provider, which may so have made the sandbox."""

    async def open(self, stack: AsyncExitStack) -> Sandbox:
        """A seeded sandbox, held by `stack`. It is a new one if the thread has none, or has lost its files."""
        while True:
            async with self._changing:
                if self.record.sandbox_name and not self.record.is_seeded:
                    await self.refresh()
                while (name := (seen := self.record).sandbox_name) is None:
                    self._unused = new_sandbox_name(self._fence.thread_id)
                    await self._swap(replace(seen, sandbox_name=self._unused))
            async with AsyncExitStack() as attempt:
                found = await self._enter(attempt, name)
                async with self._changing:
                    if isinstance(found, WorkspaceGone):
                        if self.record == seen:
                            # Not destroyed: a volume that is only missing, as during a restore, must survive.
                            await self._swap(WorkspaceRecord(loss=seen.loss_after(str(found))))
                    elif self.record.holds(name, found.workspace_id) or await self._prepare(name, found, seen):
                        stack.push_async_exit(attempt.pop_all())
                        return found
            if self.record.sandbox_name != name and not (
                isinstance(found, WorkspaceGone) or seen.holds(name, found.workspace_id)
            ):
                # Given up before it was seeded. Whoever had it open may have made it again since.
                await self._discard(name)

    async def open_existing(self, stack: AsyncExitStack) -> Sandbox | SandboxError:
        """The sandbox with the thread's files, or why there is none.

        It records nothing, so a missing volume may still come back, and the next run finds a loss for itself.
        """
        while (name := (seen := self.record).sandbox_name) and seen.is_seeded:
            async with AsyncExitStack() as attempt:
                found = await self._enter(attempt, name)
                if not isinstance(found, WorkspaceGone) and seen.holds(name, found.workspace_id):
                    stack.push_async_exit(attempt.pop_all())
                    return found
            if await self.refresh() == seen:
                return _lost(str(found) if isinstance(found, WorkspaceGone) else _REPLACED)
        return _lost(seen.loss) if seen.loss else FileMissing("The thread has no workspace yet.")

    async def forget_loss(self) -> None:
        """If the record has changed meanwhile, the loss may be another one, and stays."""
        async with self._changing:
            await self._swap(replace(self.record, loss=None))

    async def between_steps(self, stop: Callable[[], None]) -> None:
        """Call `stop` once the record is not being changed, if that is soon.

        A copy of the seed that was cut short makes the thread's requests wait until they can be sure that it is dead.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(_SCRIPT_GRACE_SECONDS if self._seed.has_script else _COPY_GRACE_SECONDS):
                async with self._changing:
                    stop()

    async def refresh(self) -> WorkspaceRecord:
        self._adopt(await self.database.transact(workspaces.read, self._fence))
        return self.record

    async def _enter(self, stack: AsyncExitStack, name: str) -> Sandbox | WorkspaceGone:
        self.opened = name
        try:
            return await stack.enter_async_context(self._provider.open(name, self._fence.thread_id))
        except WorkspaceGone as gone:
            return gone

    async def _prepare(self, name: str, sandbox: Sandbox, seen: WorkspaceRecord) -> bool:
        """Seed a workspace that is not the recorded one, and record it. False if the sandbox must be opened again."""
        await self._note_if_empty(name, sandbox)
        if self.record != seen:
            return False
        if self.record.seeder not in (None, self._seeder):
            await self._wait_for_seeder()
            return False
        if self.record.seeder and self._seed.has_script:
            # An earlier run's script was cut short, and may still be running.
            await self._swap(WorkspaceRecord(loss=self.record.loss))
            return False
        ready = WorkspaceRecord(name, sandbox.workspace_id, self.record.loss_after(_REPLACED))
        # Storage that was replaced by some with files in it, as by a restore, is not a new workspace to set up.
        if self._seed.is_empty or (self._seed.setup.has_setup and self.record.is_seeded and await sandbox.list(".")):
            return await self._swap(ready)
        return await self._swap(ready.being_seeded_by(self._seeder)) and await self._copy_seed(name, sandbox, ready)

    async def _note_if_empty(self, name: str, sandbox: Sandbox) -> None:
        # Someone else may be removing it.
        with suppress(SandboxError):
            if name != self._unused and not await sandbox.list("."):
                self._unused = name

    async def _copy_seed(self, name: str, sandbox: Sandbox, ready: WorkspaceRecord) -> bool:
        try:
            await self._seed.copy_to(sandbox)
        except SandboxError:
            # If this fails, the sandbox was taken away, which explains the error.
            if await self._stop_seeding(name):
                raise
        except asyncio.CancelledError:
            if self._seed.has_script:
                with suppress(LeaseLost, ThreadReplaced):
                    await shielded(self._stop_seeding(name))
            raise
        else:
            # Recorded last, so that a copy which was cut short is made again before anything uses the workspace.
            if await self._swap(ready):
                return True
        # Or two slow copies could go on displacing each other.
        self._patience *= 2
        return False

    async def _stop_seeding(self, name: str) -> bool:
        """Let the next user start at once, after a script in a new sandbox. False if the record had changed."""
        if (self.record.sandbox_name, self.record.seeder) != (name, self._seeder):
            return False
        if not self._seed.has_script:
            return await self._swap(replace(self.record, workspace_id=None))
        if is_given_up := await self._swap(WorkspaceRecord(loss=self.record.loss)):
            await self._discard(name)
        return is_given_up

    async def _discard(self, name: str) -> None:
        """Several users may remove a sandbox that was given up, and get in each other's way. None of them needs it."""
        if name != self._unused:
            log.warning(
                "The sandbox %s was given up unfinished. It is not removed here, since its files may be a user's, "
                "as after the database is restored.",
                name,
            )
            return
        try:
            await self._provider.destroy(name)
        except SandboxError as error:
            log.warning("The unused sandbox %s may not have been removed: %s", name, error)

    async def _wait_for_seeder(self) -> None:
        """A seeder that takes too long may be dead, or may yet write. So its sandbox is given up, and never used."""
        seen = self.record
        with suppress(TimeoutError):
            async with asyncio.timeout(self._patience):
                while await self.refresh() == seen:  # noqa: ASYNC110 - the seeder may be on another replica.
                    await asyncio.sleep(_POLL_SECONDS)
        if self.record == seen:
            await self._swap(WorkspaceRecord(loss=seen.loss))

    async def _swap(self, wanted: WorkspaceRecord) -> bool:
        self._adopt(await self.database.transact(workspaces.swap, self._fence, self.record, wanted))
        return self.record == wanted

    def _adopt(self, record: WorkspaceRecord) -> None:
        if self.record.is_seeded and record.workspace_id != self.record.workspace_id:
            self.losses += 1
        if record.is_seeded and record.sandbox_name == self._unused:
            self._unused = None
        self.record = record


def _lost(reason: str) -> WorkspaceGone:
    return WorkspaceGone(f"The thread's files were lost. {reason} Its next use of files starts a new workspace.")
