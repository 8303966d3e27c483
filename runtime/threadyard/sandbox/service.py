"""The service that opens a thread's sandbox, with or without a run. Nothing else calls the provider for a thread."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path

from threadyard.sandbox.acquisition import Acquisition
from threadyard.sandbox.ahead import Ahead
from threadyard.sandbox.fence import Fence, RequestFences, fenced_by
from threadyard.sandbox.files import SandboxFiles
from threadyard.sandbox.filesystem import Filesystem
from threadyard.sandbox.occupancy import Occupancy
from threadyard.sandbox.ports import PortProvider, PortStream, PortsUnsupported
from threadyard.sandbox.pristine import PristineSandboxes, Result
from threadyard.sandbox.protocol import CommandResult, OutcomeUnknown, Provider, Sandbox, SandboxError
from threadyard.sandbox.seed import Seed
from threadyard.sandbox.shell import ShellSandbox
from threadyard.sandbox.shell.files import ShellFiles
from threadyard.sandbox.shielding import shielded
from threadyard.specs.setup import WorkspaceSetup
from threadyard.storage.database import Database
from threadyard.storage.fence import Lease
from threadyard.storage.fence import check as check_lease
from threadyard.storage.threads import Thread, ThreadReplaced
from threadyard.storage.workspaces import Incarnation, WorkspaceRecord
from threadyard.telemetry.metrics import Metrics
from threadyard.telemetry.operations import Operation, timed_by


def checked_timeout(seconds: float | None, default: timedelta, longest: timedelta) -> timedelta:
    if seconds is None:
        return default
    if seconds > (most := longest.total_seconds()):
        raise SandboxError(
            f"The command was not run: its timeout may be at most {most:g} seconds (sandbox.maxCommandTimeout)."
        )
    return timedelta(seconds=seconds)


@dataclass(frozen=True)
class Sandboxes:
    """An app's sandboxes. A `caller` is the key that the limit on awake sandboxes is counted by."""

    provider: Provider
    command_timeout: timedelta
    seed: Path | None
    """The folder that is copied into each new workspace."""
    filesystem: Callable[[Filesystem, str], Filesystem] | None = None
    """Wraps or replaces a thread's files, given its id."""
    occupancy: Occupancy | None = None
    metrics: Metrics = field(default_factory=Metrics)
    seed_patience: timedelta = timedelta(seconds=30)
    """How long to wait for someone else's copy of the seed."""
    max_command_timeout: timedelta | None = None
    setup: WorkspaceSetup = field(default_factory=WorkspaceSetup)
    """What a new workspace gets before the seed. In a cluster the operator sees to that."""
    _request_fences: RequestFences = field(default_factory=RequestFences, init=False, repr=False, compare=False)
    _pristine: PristineSandboxes = field(default_factory=PristineSandboxes, init=False, repr=False, compare=False)

    def running(self, replica_id: str) -> AbstractAsyncContextManager[None]:
        """For as long as a replica uses them."""
        return self.occupancy.running(replica_id) if self.occupancy else nullcontext()

    async def charge(self) -> None:
        """Add the time that they have been awake to the ledger."""
        if self.occupancy:
            await self.occupancy.charge()

    def timeout_for(self, seconds: float | None) -> timedelta:
        """The timeout of a command that asks for so many seconds, or none. Raises SandboxError if it is too long."""
        return checked_timeout(seconds, self.command_timeout, self.max_command_timeout or self.command_timeout)

    def for_run(
        self, database: Database, lease: Lease, record: WorkspaceRecord, caller: str | None = None
    ) -> "ThreadSandbox":
        """The sandbox of a run's thread. Once another owner has used it, any change raises LeaseLost."""
        fence = Fence(lambda: database.statement_by_statement().transact(check_lease, lease))
        return ThreadSandbox(self, self._acquisition(database, lease, record), lease.thread_id, caller, fence)

    @asynccontextmanager
    async def without_run(
        self, database: Database, thread: Thread, *, read_only: bool, caller: str | None = None, tenant: str = ""
    ) -> AsyncIterator["ThreadSandbox"]:
        """A thread's sandbox, on any replica, and beside any run. From its first use it stays open for the block.

        With `read_only` no workspace is started: a use raises FileMissing if there is none yet, and WorkspaceGone if
        the files were lost. If the thread is deleted meanwhile, the block raises ThreadReplaced. `tenant` pays for
        the sandbox's time, if the thread has none of its own.
        """
        acquisition = self._acquisition(database, Incarnation(thread.id, thread.incarnation), WorkspaceRecord())
        try:
            async with AsyncExitStack() as stack:
                ownership = (thread.incarnation, thread.epoch, thread.owner, thread.run_id)
                fence = None if read_only else self._request_fences.fence_for(ownership)
                yield _HeldSandbox(
                    self, acquisition, thread.id, caller, fence, stack, read_only=read_only, tenant=tenant
                )
        finally:
            await shielded(self._destroy_if_deleted(acquisition, thread.id))

    async def in_pristine(self, purpose: str, work: Callable[[Sandbox], Awaitable[Result]]) -> Result:
        """Do some work in a new sandbox that is set up as a thread's is, belongs to none, and is then removed."""
        return await self._pristine.use(self.provider, self._seed, purpose, work)

    async def aclose(self) -> None:
        """Remove the sandboxes that belong to no thread, and drop the provider's connections."""
        try:
            await self._pristine.aclose()
        finally:
            await self.provider.aclose()

    async def phase(self, thread: Thread) -> str | None:
        """The phase of the thread's sandbox, without waking it. None if it has none."""
        if thread.sandbox_name is None:
            return None
        phase = getattr(self.provider, "phase", None)
        return await phase(thread.sandbox_name) if phase else "Unknown"

    async def destroy(self, thread_id: str, name: str | None) -> None:
        """Remove the sandbox of a thread that is being deleted."""
        if name:
            await self.provider.destroy(name)
        if self.occupancy:
            await self.occupancy.forget(thread_id)

    @property
    def _seed(self) -> Seed:
        return Seed(self.seed, self.command_timeout, self.seed_patience, self.setup)

    def _acquisition(self, database: Database, fence: Lease | Incarnation, record: WorkspaceRecord) -> Acquisition:
        return Acquisition(self.provider, self._seed, database, fence, record)

    async def _destroy_if_deleted(self, acquisition: Acquisition, thread_id: str) -> None:
        """A deletion waits for a run, but not for a request, whose use may have made the sandbox again."""
        if acquisition.opened:
            try:
                await acquisition.refresh()
            except ThreadReplaced:
                await self.destroy(thread_id, acquisition.opened)
                raise


class ThreadSandbox:
    """One thread's sandbox, which is acquired at first use, or ahead of it. Its methods may be called in parallel."""

    def __init__(
        self,
        service: Sandboxes,
        acquisition: Acquisition,
        thread_id: str,
        caller: str | None,
        fence: Fence | None = None,
        tenant: str = "",
    ) -> None:
        self._service, self._acquisition, self._thread_id, self._caller = service, acquisition, thread_id, caller
        self._fence, self._tenant = fence, tenant
        self._ahead = Ahead()

    @property
    def name(self) -> str | None:
        return self._acquisition.record.sandbox_name

    @property
    def loss(self) -> str | None:
        """Why the thread's earlier files are gone, until `forget_loss`."""
        return self._acquisition.record.loss

    @property
    def losses(self) -> int:
        """Tells one loss from the next, which may have the same reason."""
        return self._acquisition.losses

    async def forget_loss(self) -> None:
        await self._acquisition.forget_loss()

    def open_ahead(self, *, only_existing: bool = False) -> None:
        """Begin all that comes before a command, and return at once. The first use joins it. Call `stop_ahead` later.

        With `only_existing` no workspace is started, and the loss of one is left for a use to find.
        """
        if self._acquisition.record.is_seeded or not only_existing:
            self._ahead.begin(partial(self._open_ahead, only_existing=only_existing))

    @property
    def is_opening_ahead(self) -> bool:
        return self._ahead.is_running

    async def stop_ahead(self, *, at_once: bool) -> None:
        """End what `open_ahead` began. Unless `at_once`, a copy of the seed may first finish."""
        if self._ahead.is_running and not at_once:
            await self._acquisition.between_steps(self._ahead.cancel)
        await self._ahead.aclose()

    @cached_property
    def files(self) -> Filesystem:
        """Not gated. Given a path from outside, resolve it and ask the gate first."""
        files, wrap = SandboxFiles(self.open), self._service.filesystem
        return wrap(files, self._thread_id) if wrap else files

    @asynccontextmanager
    async def open(self, *, counted: bool = True) -> AsyncIterator[Sandbox]:
        """The live sandbox. `counted`: against the caller's limit."""
        async with AsyncExitStack() as stack:
            stack.enter_context(fenced_by(self._fence))
            yield await self._enter(stack, counted=counted)

    @asynccontextmanager
    async def shell_files(self) -> AsyncIterator[ShellFiles | None]:
        """The same files, for work in bulk. Not gated.

        None where the app has a src/filesystem.py, or its provider has no shell. Then only `files` may be used.
        """
        if self._service.filesystem:
            yield None
        else:
            async with self.open() as sandbox:
                yield sandbox.files if isinstance(sandbox, ShellSandbox) else None

    @asynccontextmanager
    async def open_port(self, port: int) -> AsyncIterator[PortStream]:
        """A connection to a server in the sandbox, which stays awake for the block."""
        if not isinstance(provider := self._service.provider, PortProvider):
            raise PortsUnsupported("The app's sandbox provider cannot reach ports. Give it an open_port method.")
        async with self.open(), aclosing(await provider.open_port(self.name or "", port)) as stream:
            yield stream

    async def open_for_command(self, stack: AsyncExitStack, *, was_sent: bool) -> Sandbox:
        """The live sandbox, held by `stack`. If the command `was_sent` before, no error may say that nothing ran."""
        try:
            return await stack.enter_async_context(self.open(counted=not was_sent))
        except SandboxError as error:
            if was_sent:
                raise OutcomeUnknown(f"the command had been sent, and its sandbox is out of reach: {error}") from error
            raise

    async def attach(self, sandbox: Sandbox, key: str, started_in: str) -> CommandResult:
        """Wait for a command that was sent to the instance `started_in`."""
        if started_in != sandbox.instance_id:
            why = await sandbox.why_ended(started_in) if hasattr(sandbox, "why_ended") else ""
            raise OutcomeUnknown(f"the sandbox was restarted after the command had been sent to it. {why}".rstrip())
        return await self.measured(sandbox.attach(key))

    async def measured(self, command: Awaitable[CommandResult]) -> CommandResult:
        with self.operation("command") as operation:
            result = await command
            operation.span.set_attribute("process.exit.code", result.exit_code)
            return result

    async def kill(self, keys: Iterable[str]) -> None:
        """End commands. It needs no database, and seeds nothing."""
        if self.name:
            async with self._service.provider.open(self.name, self._thread_id) as sandbox:
                await asyncio.gather(*(sandbox.kill(key) for key in keys))

    def operation(self, name: str) -> Operation:
        """A span and a measurement of work in this sandbox."""
        report = timed_by(self._service.metrics.sandbox_seconds, name)
        return Operation(f"sandbox {name}", report, {"threadyard.sandbox.name": self.name or ""})

    async def _enter(self, stack: AsyncExitStack, *, counted: bool, read_only: bool = False) -> Sandbox:
        if failure := await self._ahead.join():
            # Counted only now, since it has failed someone.
            with self.operation("open"):
                raise failure
        if self._acquisition.record.is_seeded or not read_only:
            await self._hold(stack, self._caller if counted else None)
        with self.operation("open") as operation:
            found = await (self._acquisition.open_existing if read_only else self._acquisition.open)(stack)
            operation.span.set_attribute("threadyard.sandbox.name", self.name or "")
        # Raised out here, since having no files to show is not a failure to open, which an alert counts.
        if isinstance(found, SandboxError):
            raise found
        await self._note_opened()
        return found

    async def _open_ahead(self, *, only_existing: bool) -> bool:
        async with AsyncExitStack() as stack:
            stack.enter_context(fenced_by(self._fence))
            await self._hold(stack, self._caller)
            found = await (self._acquisition.open_existing if only_existing else self._acquisition.open)(stack)
            if isinstance(found, SandboxError):
                return False
            await self._note_opened()
            if isinstance(found, ShellSandbox):
                # A use can put the token for itself.
                with suppress(SandboxError):
                    await found.ensure_fenced()
            return True

    async def _hold(self, stack: AsyncExitStack, caller: str | None) -> None:
        if occupancy := self._service.occupancy:
            database = self._acquisition.database
            await stack.enter_async_context(occupancy.hold(database, self._thread_id, caller, self._tenant))

    async def _note_opened(self) -> None:
        if occupancy := self._service.occupancy:
            await occupancy.opened(self._acquisition.database, self._thread_id)


class _HeldSandbox(ThreadSandbox):
    """Opened once, and held until `stack` closes."""

    def __init__(
        self,
        service: Sandboxes,
        acquisition: Acquisition,
        thread_id: str,
        caller: str | None,
        fence: Fence | None,
        stack: AsyncExitStack,
        *,
        read_only: bool,
        tenant: str,
    ) -> None:
        super().__init__(service, acquisition, thread_id, caller, fence, tenant)
        self._stack, self._read_only = stack, read_only
        self._opening = asyncio.Lock()
        self._sandbox: Sandbox | None = None

    @asynccontextmanager
    async def open(self, *, counted: bool = True) -> AsyncIterator[Sandbox]:
        async with self._opening:
            if self._sandbox is None:
                await self._acquisition.refresh()
                self._sandbox = await self._enter(self._stack, counted=counted, read_only=self._read_only)
        with fenced_by(self._fence):
            yield self._sandbox
