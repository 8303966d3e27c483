"""Run a command in a thread's sandbox with no run, at most once for its idempotency key.

As in a run, the command is recorded before it starts. A retry, on any replica, only ever waits for its result.
"""

import asyncio
import hashlib
import logging
import uuid
from contextlib import AsyncExitStack, suppress
from dataclasses import asdict, dataclass
from datetime import timedelta

from sqlalchemy import Connection

from threadyard.sandbox.protocol import CommandResult, Sandbox, SandboxError
from threadyard.sandbox.service import ThreadSandbox
from threadyard.sandbox.trail import Trail
from threadyard.storage import direct_commands
from threadyard.storage.admission import IdempotencyKeyReused
from threadyard.storage.database import Database, DatabaseUnavailable
from threadyard.storage.direct_commands import DirectCommand
from threadyard.storage.workspaces import Incarnation
from threadyard.timeouts import loop_timeout

log = logging.getLogger(__name__)

# Attaching to a command that has not arrived keeps it from ever starting. So its sender gets this long.
_HEAD_START_SECONDS = 2.0
_KILL_SECONDS = 10


async def run_unkeyed(thread_sandbox: ThreadSandbox, trail: Trail, command: str, timeout: timedelta) -> CommandResult:
    """Cancelling it kills the command, whose result nobody could have any more."""
    job = uuid.uuid4().hex
    async with thread_sandbox.open() as sandbox:
        await trail.database.transact(trail.start_command, job, command)
        try:
            result = await thread_sandbox.measured(sandbox.run(job, command, timeout))
        except asyncio.CancelledError:
            await trail.give_up_commands([job], "command.killed" if await _kill(sandbox, job) else "command.lost")
            raise
        except SandboxError:
            await trail.give_up_commands([job], "command.lost")
            raise
    await trail.end_command(job, command, result)
    return result


async def _kill(sandbox: Sandbox, job: str) -> bool:
    with suppress(SandboxError, TimeoutError):
        async with loop_timeout(_KILL_SECONDS):
            await sandbox.kill(job)
            return True
    return False


@dataclass(frozen=True)
class KeyedCommand:
    database: Database
    trail: Trail
    thread: Incarnation
    key: str
    command: str
    timeout: timedelta

    @property
    def _digest(self) -> str:
        # Not of the timeout, whose default may differ at the replica that gets the retry.
        return hashlib.sha256(self.command.encode()).hexdigest()

    async def find(self) -> DirectCommand | None:
        """What was sent with the key before. Raises IdempotencyKeyReused if it was another command."""
        return self._checked(await self.database.transact(direct_commands.find, self.thread, self.key))

    async def run(self, thread_sandbox: ThreadSandbox, earlier: DirectCommand | None) -> CommandResult:
        """`earlier` is what `find` gave. A result that is known wakes no sandbox."""
        if earlier and earlier.result:
            return CommandResult(**earlier.result)
        async with AsyncExitStack() as stack:
            sandbox = await thread_sandbox.open_for_command(stack, was_sent=earlier is not None)
            ours = DirectCommand(self._digest, uuid.uuid4().hex, sandbox.instance_id)
            recorded = await self.database.transact(self._record, ours)
            self._checked(recorded)
            if recorded.result:
                return CommandResult(**recorded.result)
            try:
                if recorded.job == ours.job:
                    result = await thread_sandbox.measured(sandbox.run(ours.job, self.command, self.timeout))
                else:
                    await asyncio.sleep(_HEAD_START_SECONDS - recorded.age_seconds)
                    result = await thread_sandbox.attach(sandbox, recorded.job, recorded.instance_id)
            except SandboxError:
                await self.trail.give_up_commands([recorded.job], "command.lost")
                raise
        try:
            await self.database.transact(self._finish, recorded.job, result)
        except DatabaseUnavailable as error:
            log.warning("A command's result was not stored, so a retry must get it from the sandbox: %s", error)
        return result

    def _record(self, connection: Connection, ours: DirectCommand) -> DirectCommand:
        if (recorded := direct_commands.record(connection, self.thread, self.key, ours)).job == ours.job:
            self.trail.start_command(connection, ours.job, self.command)
        return recorded

    def _finish(self, connection: Connection, job: str, result: CommandResult) -> None:
        direct_commands.finish(connection, self.thread, self.key, job, asdict(result))
        self.trail.finish_command(connection, job, self.command, result)

    def _checked(self, recorded: DirectCommand | None) -> DirectCommand | None:
        if recorded and recorded.digest != self._digest:
            raise IdempotencyKeyReused
        return recorded
