"""One thread's way to its sandbox, which is acquired at first use.

Whatever cannot be taken back is committed first: a sandbox's name before the provider sees it, so that none is
leaked, and a command's key before it starts, so that none runs twice.
"""

import asyncio
import logging
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from threadyard.sandbox.files import SandboxFiles
from threadyard.sandbox.filesystem import Filesystem
from threadyard.sandbox.names import new_sandbox_name
from threadyard.sandbox.occupancy import Occupancy
from threadyard.sandbox.protocol import (
    CommandResult,
    OutcomeUnknown,
    Provider,
    Sandbox,
    SandboxError,
    WorkspaceGone,
)
from threadyard.sandbox.seed import copy_seed
from threadyard.storage import workspaces
from threadyard.storage.database import Database, DatabaseUnavailable
from threadyard.storage.fence import Lease, LeaseLost
from threadyard.storage.workspaces import WorkspaceRecord
from threadyard.telemetry.metrics import Metrics
from threadyard.telemetry.operations import Operation, timed_by

log = logging.getLogger(__name__)

_KILL_SECONDS = 10
_IN_PROCESS = "runtime"


@dataclass(frozen=True)
class Sandboxes:
    """Where an app's workspaces come from."""

    provider: Provider
    command_timeout: timedelta
    seed: Path | None
    """The folder that is copied into each new workspace."""
    filesystem: Callable[[Filesystem, str], Filesystem] | None = None
    """Wraps or replaces a thread's files, given its id."""
    occupancy: Occupancy | None = None
    metrics: Metrics = field(default_factory=Metrics)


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
        self._caller = caller
        self._sandboxes = sandboxes
        self._database = database
        self._lease = lease
        self._record = record
        self._changing = asyncio.Lock()
        self._unfinished: set[str] = set()
        self._told_of_loss: set[str | None] = set()

    @property
    def sandbox_name(self) -> str | None:
        return self._record.sandbox_name

    @cached_property
    def files(self) -> Filesystem:
        """Not gated. Given a path from outside, resolve it and ask the gate first."""
        files, wrap = SandboxFiles(self._open), self._sandboxes.filesystem
        return wrap(files, self._lease.thread_id) if wrap else files

    async def run(self, key: str, command: str) -> CommandResult:
        """Run a command at most once for its key, however often and by whichever replica this is called."""
        was_sent = self._inherited and key in await self._database.transact(workspaces.started_commands, self._lease)
        async with AsyncExitStack() as stack:
            try:
                sandbox = await stack.enter_async_context(self._open(counted=not was_sent))
            except SandboxError as error:
                if was_sent:
                    raise OutcomeUnknown(
                        f"the command had been sent, and its sandbox is out of reach: {error}"
                    ) from error
                raise
            instance = sandbox.instance_id
            started_in = await self._record_start(key, instance)
            if started_in not in (None, instance):
                raise OutcomeUnknown("the sandbox was restarted after the command had been sent to it.")
            self._unfinished.add(key)
            with self._operation("command") as operation:
                if started_in is None:
                    result = await sandbox.run(key, command, self._sandboxes.command_timeout)
                else:
                    result = await sandbox.attach(key)
                operation.span.set_attribute("process.exit.code", result.exit_code)
            self._unfinished.discard(key)
            return result

    async def record_call(self, key: str) -> bool:
        """Record a call that runs in this process, as a command is recorded. False if it was started before."""
        return await self._record_start(key, _IN_PROCESS) is None

    async def release_call(self, key: str) -> None:
        """Let a call that paused be started again."""
        await self._database.transact(workspaces.release_command, self._lease, key)

    def report_loss(self, subagent: str | None = None) -> str | None:
        """Why the thread's earlier files are gone, the first time that the route, or a subagent, asks."""
        if self._record.loss is None or subagent in self._told_of_loss:
            return None
        self._told_of_loss.add(subagent)
        return self._record.loss

    async def forget_reported_loss(self) -> None:
        """Call once the report is safely in the conversation. Until then, a later attempt or run makes it again."""
        if None in self._told_of_loss:
            await self._save(replace(self._record, loss=None))

    async def kill_commands(self) -> None:
        """End the commands that nobody waits for any more."""
        if (name := self._record.sandbox_name) is None or not (keys := await self._left_running()):
            return
        try:
            async with (
                asyncio.timeout(_KILL_SECONDS),
                self._sandboxes.provider.open(name, self._lease.thread_id) as sandbox,
            ):
                await asyncio.gather(*(sandbox.kill(key) for key in keys))
        except (SandboxError, TimeoutError) as error:
            log.warning("Commands in sandbox %s could not be killed, and run until their timeout: %r", name, error)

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

    async def _record_start(self, key: str, instance: str) -> str | None:
        database = self._database.statement_by_statement()
        return await database.transact(workspaces.record_command, self._lease, key, instance, uuid.uuid4().hex)

    @asynccontextmanager
    async def _open(self, *, counted: bool = True) -> AsyncIterator[Sandbox]:
        provider, thread_id = self._sandboxes.provider, self._lease.thread_id
        async with AsyncExitStack() as stack:
            if counted and self._caller and self._sandboxes.occupancy:
                stack.enter_context(self._sandboxes.occupancy.hold(self._caller, thread_id))
            name = await self._name()
            with self._operation("open"):
                try:
                    sandbox = await stack.enter_async_context(provider.open(name, thread_id))
                except WorkspaceGone as gone:
                    await self._abandon(name, str(gone))
                    sandbox = await stack.enter_async_context(provider.open(await self._name(), thread_id))
                await self._furnish(sandbox)
            yield sandbox

    def _operation(self, name: str) -> Operation:
        report = timed_by(self._sandboxes.metrics.sandbox_seconds, name)
        return Operation(f"sandbox {name}", report, {"threadyard.sandbox.name": self.sandbox_name or ""})

    async def _name(self) -> str:
        async with self._changing:
            if (name := self._record.sandbox_name) is None:
                name = new_sandbox_name(self._lease.thread_id)
                await self._save(replace(self._record, sandbox_name=name))
            return name

    async def _abandon(self, name: str, reason: str) -> None:
        async with self._changing:
            if self._record.sandbox_name == name:
                # Not destroyed: a volume that is only missing, as during a restore, must survive its return.
                await self._save(WorkspaceRecord(loss=self._lose(reason)))

    async def _furnish(self, sandbox: Sandbox) -> None:
        async with self._changing:
            if self._record.workspace_id == sandbox.workspace_id:
                return
            if self._sandboxes.seed:
                await copy_seed(self._sandboxes.seed, sandbox, self._sandboxes.command_timeout)
            # Recorded last, so that a copy which was cut short is made again before anything uses the workspace.
            loss = self._lose("The workspace's storage was removed or replaced.")
            await self._save(replace(self._record, workspace_id=sandbox.workspace_id, loss=loss))

    def _lose(self, reason: str) -> str | None:
        """The loss to record as the workspace is replaced. One that was never used held nothing to lose."""
        if self._record.workspace_id is None:
            return self._record.loss
        self._told_of_loss.clear()
        return reason

    async def _save(self, record: WorkspaceRecord) -> None:
        await self._database.transact(workspaces.save, self._lease, record)
        self._record = record
