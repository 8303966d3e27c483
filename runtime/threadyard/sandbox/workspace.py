"""A run's use of its thread's sandbox: commands that run at most once, and the report of lost files.

A command's key is committed before the command starts, so that no later owner of the run starts it again.
"""

import asyncio
import logging
import shlex
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from datetime import timedelta
from functools import cached_property, partial

from sqlalchemy import Connection

from threadyard.sandbox.filesystem import Filesystem
from threadyard.sandbox.protocol import HOUSEKEEPING, CommandResult, FileError, Sandbox, SandboxError
from threadyard.sandbox.search import FilesystemSearch, Search
from threadyard.sandbox.service import Sandboxes
from threadyard.sandbox.shell.search import ShellSearch
from threadyard.sandbox.trail import RecordedFiles, Trail
from threadyard.storage import fence, threads, workspaces
from threadyard.storage.database import Database, DatabaseUnavailable
from threadyard.storage.fence import Lease, LeaseLost
from threadyard.storage.workspaces import WorkspaceRecord
from threadyard.timeouts import loop_timeout

log = logging.getLogger(__name__)

_KILL_SECONDS = 10
_IN_PROCESS = "runtime"


class Workspace:
    """Serves one run. Its methods may be called in parallel."""

    def __init__(
        self,
        sandboxes: Sandboxes,
        database: Database,
        lease: Lease,
        record: WorkspaceRecord,
        caller: str | None = None,
        *,
        inherited: bool = False,
    ) -> None:
        """`inherited`: an earlier owner of the run may have left commands running."""
        self._inherited = inherited
        self._sandbox = sandboxes.for_run(database, lease, record, caller)
        self.timeout_for = sandboxes.timeout_for
        self.in_pristine = sandboxes.in_pristine
        self.open_ahead, self.stop_ahead = self._sandbox.open_ahead, self._sandbox.stop_ahead
        self._database = database
        self._lease = lease
        self.trail = Trail(database, lease.actor, lease.thread_id, lease)
        self._unfinished: set[str] = set()
        self._told_of_loss: dict[str | None, int] = {}
        self._locks = defaultdict[str, asyncio.Lock](asyncio.Lock)

    @property
    def sandbox_name(self) -> str | None:
        return self._sandbox.name

    @property
    def has_work_left(self) -> bool:
        """Whether `stop_ahead` or `forget_reported_loss` has anything to do."""
        return self._sandbox.is_opening_ahead or self._was_told(None)

    @cached_property
    def files(self) -> Filesystem:
        """Not gated. Given a path from outside, resolve it and ask the gate first."""
        return RecordedFiles(self._sandbox.files, self.trail)

    @asynccontextmanager
    async def search(self) -> AsyncIterator[Search]:
        """Not gated. The work is done in the sandbox where it can be."""
        async with self._sandbox.shell_files() as shell_files:
            yield ShellSearch(shell_files) if shell_files else FilesystemSearch(self.files)

    def open(self) -> AbstractAsyncContextManager[Sandbox]:
        """The live sandbox, under the run's fence. Not gated, and nothing that is done in it is recorded."""
        return self._sandbox.open()

    async def incarnation(self) -> str:
        """Tells the thread from earlier ones of the same id."""
        return await self._database.transact(_incarnation, self._lease)

    def lock(self, path: str) -> asyncio.Lock:
        """For a change that depends on what a resolved path holds. The run's subagents work at the same time."""
        return self._locks[path]

    async def make_executable(self, paths: Sequence[str]) -> None:
        """Not gated. It is safe to repeat, so it is not recorded. Files that an app keeps elsewhere are passed over."""
        script = f'for file in {shlex.join(paths)}; do [ ! -f "./$file" ] || chmod +x "./$file" || exit; done'
        async with self._sandbox.open() as sandbox:
            result = await sandbox.run(f"{HOUSEKEEPING}{uuid.uuid4().hex}", script, self.timeout_for(None))
        if result.exit_code:
            raise FileError(f"Cannot make the scripts executable: {result.stderr.strip()[:500]}")

    async def run(self, key: str, command: str, timeout: timedelta | None = None) -> CommandResult:
        """Run a command at most once for its key, however often and by whichever replica this is called."""
        try:
            result = await self._run(key, command, timeout)
        except SandboxError:
            await self.trail.give_up_commands([key], "command.lost")
            raise
        await self.trail.end_command(key, command, result)
        return result

    async def _run(self, key: str, command: str, timeout: timedelta | None) -> CommandResult:
        was_sent = self._inherited and key in await self._database.transact(workspaces.started_commands, self._lease)
        async with AsyncExitStack() as stack:
            sandbox = await self._sandbox.open_for_command(stack, was_sent=was_sent)
            started_in = await self._record_start(key, command, sandbox.instance_id)
            if started_in in (None, sandbox.instance_id):
                self._unfinished.add(key)
            if started_in is None:
                result = await self._sandbox.measured(sandbox.run(key, command, timeout or self.timeout_for(None)))
            else:
                result = await self._sandbox.attach(sandbox, key, started_in)
            self._unfinished.discard(key)
            return result

    async def record_call(self, key: str) -> bool:
        """Record a call that runs in this process, as a command is recorded. False if it was started before."""
        database, token = self._database.statement_by_statement(), uuid.uuid4().hex
        return await database.transact(workspaces.record_command, self._lease, key, _IN_PROCESS, token) is None

    async def inherited_calls(self, prefix: str) -> list[str]:
        """The keys with this prefix that were recorded, if the run had an earlier owner."""
        return await self.recorded_calls(prefix) if self._inherited else []

    async def recorded_calls(self, prefix: str) -> list[str]:
        """The keys with this prefix that were recorded in this turn, before a pause too."""
        started = await self._database.transact(workspaces.started_commands, self._lease)
        return [key for key in started if key.startswith(prefix)]

    async def release_call(self, key: str) -> None:
        """Let a call that paused be started again."""
        await self._database.transact(workspaces.release_command, self._lease, key)

    def report_loss(self, subagent: str | None = None) -> str | None:
        """Why the thread's earlier files are gone, the first time that the route, or a subagent, asks."""
        if self._sandbox.loss is None or self._was_told(subagent):
            return None
        self._told_of_loss[subagent] = self._sandbox.losses
        return self._sandbox.loss

    async def forget_reported_loss(self) -> None:
        """Call once the report is safely in the conversation. Until then, a later attempt or run makes it again."""
        if self._was_told(None):
            await self._sandbox.forget_loss()

    async def kill_commands(self) -> None:
        """End the commands that nobody waits for any more."""
        if (name := self._sandbox.name) is None or not (keys := await self._left_running()):
            return
        try:
            async with loop_timeout(_KILL_SECONDS):
                await self._sandbox.kill(keys)
        except (SandboxError, TimeoutError) as error:
            log.warning("Commands in sandbox %s could not be killed, and run until their timeout: %r", name, error)
            await self.trail.give_up_commands(keys, "command.lost")
        else:
            await self.trail.give_up_commands(keys, "command.killed")

    def _was_told(self, subagent: str | None) -> bool:
        return self._told_of_loss.get(subagent) == self._sandbox.losses

    async def _left_running(self) -> set[str]:
        if not (self._unfinished or self._inherited):
            return set()
        try:
            started = await self._database.transact(workspaces.started_commands, self._lease)
        except LeaseLost:
            # They are the next owner's to wait for, or go with the deleted thread's sandbox.
            return set()
        except DatabaseUnavailable:
            return self._unfinished
        return (
            {key for key, instance in started.items() if instance != _IN_PROCESS}
            if self._inherited
            else self._unfinished
        )

    async def _record_start(self, key: str, command: str, instance: str) -> str | None:
        def record(connection: Connection, token: str) -> str | None:
            audited = partial(self.trail.start_command, connection, key, command)
            return workspaces.record_command(connection, self._lease, key, instance, token, audited)

        return await self._database.in_one_statement().transact(record, uuid.uuid4().hex)


def _incarnation(connection: Connection, lease: Lease) -> str:
    row = threads.lock(connection, lease.thread_id)
    fence.check(connection, lease)
    return str(row and row.incarnation)
