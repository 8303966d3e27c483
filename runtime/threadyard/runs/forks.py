"""Fork a thread: copy its workspace, and then its conversation. A fork that is not finished is removed."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from functools import partial

from threadyard.runs.deletions import Deletions
from threadyard.runs.services import Services
from threadyard.sandbox.protocol import SandboxError, WorkspaceGone
from threadyard.sandbox.transfer import copy_workspace
from threadyard.storage import forks
from threadyard.storage.forks import ForkRemoved, ForkRequest, Unfinished
from threadyard.storage.history.own_checkpointer import copy_thread
from threadyard.storage.threads import Thread, ThreadReplaced

_LOST_BEFORE = "They were lost before this thread was forked from another."


class Forks:
    def __init__(self, services: Services, deletions: Deletions, replica_id: str) -> None:
        self._database, self._sandboxes = services.database, services.sandboxes
        self._saver = services.own.checkpointer
        self._deletions = deletions
        self._replica_id = replica_id
        self.in_progress: set[str] = set()
        """Their ids. The upkeep removes every other unfinished fork of this replica."""

    async def make(
        self, request: ForkRequest, caller: str | None, approve: Callable[[Thread], Awaitable[object]]
    ) -> Thread:
        """`approve` sees the new thread before anything is copied, and raises to refuse it."""
        self.in_progress.add(thread_id := str(uuid.uuid4()))
        try:
            fork = await self._database.transact(forks.begin, request, thread_id, self._replica_id)
            try:
                await approve(fork.thread)
                if self._saver is not None:
                    await copy_thread(self._saver, self._database, request.source.id, thread_id, request.checkpoint)
                return await self._database.transact(forks.finish, fork, await self._copy_files(fork, caller))
            except Exception:
                # Waited for, so that a retry finds the room free. If it fails, the upkeep tries again.
                await asyncio.wait([self._deletions.begin(thread_id, fork.thread.incarnation)])
                raise
        finally:
            self.in_progress.discard(thread_id)

    async def _copy_files(self, fork: Unfinished, caller: str | None) -> str | None:
        """Returns why the source's files were lost, if the agent has yet to be told so."""
        record = fork.source_workspace
        # An app's own filesystem may hold files for a thread that has no sandbox, and then the copy must refuse.
        if not (record.is_seeded or self._sandboxes.filesystem):
            return record.loss
        try:
            return record.loss if await self._copy_workspace(fork, caller) else _LOST_BEFORE
        except (SandboxError, ThreadReplaced) as error:
            # A run or a deletion of the source is the likelier cause, and the more useful answer.
            await self._database.transact(forks.check_source, fork)
            if isinstance(error, ThreadReplaced):
                raise ForkRemoved from error
            raise

    async def _copy_workspace(self, fork: Unfinished, caller: str | None) -> bool:
        """False if the source's files turn out to be lost."""
        database, sandboxes = self._database, self._sandboxes
        using = partial(sandboxes.without_run, database, caller=caller, tenant=fork.request.actor.tenant or "")
        async with using(fork.request.source, read_only=True) as source:
            try:
                # First, so that no sandbox is made for a copy that cannot happen.
                async with source.shell_files():
                    pass
            except WorkspaceGone:
                return False
            async with using(fork.thread, read_only=False) as target:
                await copy_workspace(source, target)
        return True
