"""Implement `Sandbox` as requests to the functions of commands.sh."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from time import monotonic

from threadyard.sandbox.protocol import (
    HOUSEKEEPING,
    TIMEOUT_EXIT_CODE,
    CommandResult,
    OutcomeUnknown,
    SandboxError,
    SandboxUnavailable,
    WorkspaceGone,
)
from threadyard.sandbox.shell.connection import (
    Reply,
    Shell,
    ShellLost,
    file_name,
)
from threadyard.sandbox.shell.fenced import change, prefix_for
from threadyard.sandbox.shell.files import ShellFiles, unfit
from threadyard.sandbox.shell.output import OutputWatch, OutputWatches
from threadyard.sandbox.shell.pool import ShellPool
from threadyard.sandbox.shell.programs import Program
from threadyard.sandbox.shell.reports import KEEP_BYTES, MAX_STREAM_BYTES, Running, Unsettled, oom_notice, parse_report

MAX_COMMAND_BYTES = 4 * 1024 * 1024

_KILLED_EXIT_CODE = 137
_CGROUP = "/sys/fs/cgroup"
# How long the sandbox has, after a command's timeout, to end the command by itself.
_GRACE_SECONDS = 3.0
_SETTLE_SECONDS = 5.0
_MAX_POLL_SECONDS = 0.25
_MAX_RECONNECTS = 5


class ShellSandbox:
    """`connect` opens one more shell in the sandbox, waiting for it if need be.

    An attached command's timeout is read from the sandbox, so it is believed only up to `max_attach`.
    With `spares`, each command is followed by starting the next one's processes. That pays if shells stay open.
    """

    def __init__(
        self,
        connect: Callable[[], Awaitable[Shell]],
        max_attach: timedelta = timedelta(hours=1),
        *,
        spares: bool = False,
    ) -> None:
        self._spares = spares
        self._pool = ShellPool(connect)
        self.files = ShellFiles(self._pool)
        """For Threadyard's own use."""
        self._watches = OutputWatches(self._pool)
        self._max_attach_seconds = max_attach.total_seconds()

    async def ensure_connected(self, *, afresh: bool = False) -> None:
        """Open a shell unless one is open, or with `afresh` in any case. Call it before handing the sandbox out."""
        await self._pool.ensure_connected(afresh=afresh)

    async def ensure_fenced(self) -> None:
        """Put the current fence's token in the sandbox now, which the first change would otherwise wait for."""
        async with self._pool.lease() as shell:
            await prefix_for(shell)

    async def aclose(self) -> None:
        """Close the shells. Commands go on."""
        try:
            await self._watches.aclose()
        finally:
            await self._pool.aclose()

    @property
    def root(self) -> str:
        return self._pool.newest.root

    @property
    def workspace_id(self) -> str:
        return self._pool.newest.workspace_id

    @property
    def instance_id(self) -> str:
        return self._pool.newest.instance_id

    async def run(self, key: str, command: str, timeout: timedelta) -> CommandResult:
        if problem := unfit(command, MAX_COMMAND_BYTES):
            raise SandboxError(f"The command was not run: it {problem}.")
        with self._watches.watch(job := file_name(key)) as watch:
            began = monotonic()
            shell, result = await self._run(job, command, max(timeout.total_seconds(), 0.001), watch)
            return await self._explained(key, shell, result, watch, began)

    async def _run(self, job: str, command: str, seconds: float, watch: OutputWatch) -> tuple[Shell, CommandResult]:
        words, patience = (job, f"{seconds:.3f}", KEEP_BYTES, command), seconds + _GRACE_SECONDS
        async with self._pool.lease() as shell:
            try:
                await prefix_for(shell)
            except ShellLost as lost:
                raise SandboxUnavailable(f"The command was not run: {lost}. Try again.") from lost
            deadline = monotonic() + patience
            watch.start()
            reply = await _start(shell, patience, "run", *words)
            if reply and self._spares:
                # Only now, or starting them would compete with the reply on its way out of the node.
                await shell.start_spare(KEEP_BYTES)
        if reply and reply.failure is not None:
            raise SandboxUnavailable(f"The command was not run: {reply.failure}.")
        if reply is None and not shell.acknowledged:
            # Only the container that it was sent to knows whether the key has been used.
            async with self._lease_again(shell) as second:
                deadline = monotonic() + patience
                reply = await _start(second, patience, "run_again", shell.witness, *words)
        if reply and reply.failure is None and isinstance(result := parse_report(job, reply.fields), CommandResult):
            watch.finish(reply.fields)
        else:
            result = await self._follow(job, shell, deadline, watch)
        return shell, result

    async def attach(self, key: str) -> CommandResult:
        job, shell, began = file_name(key), self._pool.newest, monotonic()
        with self._watches.watch(job) as watch:
            watch.start()
            return await self._explained(key, shell, await self._follow(job, shell, None, watch), watch, began)

    @asynccontextmanager
    async def program(self, name: str) -> AsyncIterator[Program]:
        """One use of a program that keeps running between uses, for as long as the sandbox is awake."""
        async with self._pool.lease() as shell:
            yield Program(shell, name)

    async def why_ended(self, instance_id: str) -> str:
        """A sentence on why an earlier instance's processes were lost, if the provider can tell."""
        return ""

    async def kill(self, key: str) -> None:
        await self._stop("stop", file_name(key), _KILLED_EXIT_CODE)

    async def kill_all(self) -> None:
        """End the process group of every command, finished or not."""
        await self._stop("stop_all")

    async def read(self, path: str, max_bytes: int) -> bytes:
        return await self.files.read(path, max_bytes)

    async def write(self, path: str, content: bytes) -> None:
        await self.files.write(path, content)

    async def list(self, path: str) -> list[str]:
        return await self.files.list(path)

    async def resolve(self, path: str) -> str:
        return await self.files.resolve(path)

    async def _stop(self, *words: str | int) -> None:
        try:
            async with self._pool.lease() as shell:
                failure = (await shell.request(*words)).failure
        except ShellLost as lost:
            failure = str(lost)
        if failure is not None:
            raise SandboxError(f"The sandbox could not end the command: {failure}.")

    async def _explained(
        self, key: str, first: Shell, result: CommandResult, watch: OutputWatch, began: float
    ) -> CommandResult:
        """Add to a command's result what its own output cannot say."""
        notices = [await self._oom_notice(file_name(key), first, result)]
        if not key.startswith(HOUSEKEEPING):
            notices.append(await self._provider_notice(monotonic() - began))
        for notice in filter(None, notices):
            separator = "\n" if result.stderr and not result.stderr.endswith("\n") else ""
            watch.tell("stderr", separator + notice)
            result = replace(result, stderr=result.stderr + separator + notice)
        return result

    async def _oom_notice(self, job: str, first: Shell, result: CommandResult) -> str | None:
        """A notice if the kernel has killed a process for memory."""
        # A parent such as make exits with a code of its own, and a pipeline with its last program's.
        if not (first.in_container and (result.exit_code != 0 or "Killed" in result.stderr)):
            return None
        notice = None
        with suppress(SandboxError):
            async with self._lease_again(first) as shell:
                notice = oom_notice((await shell.request("oom_kill", job, _CGROUP, seconds=_SETTLE_SECONDS)).fields)
        if notice is not None:
            await self._report_oom_kill()
        return notice

    async def _provider_notice(self, seconds: float) -> str | None:
        """What else the provider has to say of a command that ran for the last `seconds`."""
        return None

    async def _report_oom_kill(self) -> None:
        """For a provider that has someone else to tell."""

    async def _follow(self, job: str, first: Shell, deadline: float | None, watch: OutputWatch) -> CommandResult:
        """Poll for the result of a command that no open shell is waiting for."""
        began, pause, unsettled_since = monotonic(), 0.001, None
        while True:
            overdue = deadline is not None and monotonic() >= deadline
            match parse_report(job, report := await self._report(job, first, stop_first=overdue)):
                case CommandResult() as result:
                    watch.finish(report)
                    return result
                case Running(timeout_seconds):
                    unsettled_since = None
                    deadline = deadline or began + min(timeout_seconds, self._max_attach_seconds) + _GRACE_SECONDS
                    if monotonic() > deadline + _SETTLE_SECONDS and overdue:
                        raise OutcomeUnknown("it could not be ended at its timeout")
                case Unsettled(fallback):
                    unsettled_since = unsettled_since or monotonic()
                    if monotonic() > unsettled_since + _SETTLE_SECONDS:
                        if fallback is None:
                            raise OutcomeUnknown("its processes were lost")
                        watch.finish(report)
                        return fallback
            await asyncio.sleep(pause)
            pause = min(pause * 2, _MAX_POLL_SECONDS)

    async def _report(self, job: str, first: Shell, *, stop_first: bool) -> "Fields":
        for _ in range(_MAX_RECONNECTS):
            try:
                async with self._lease_again(first) as shell:
                    if stop_first:
                        await shell.request("stop", job, TIMEOUT_EXIT_CODE, seconds=_SETTLE_SECONDS)
                    return (await shell.request("report", job, max_bytes=2 * MAX_STREAM_BYTES)).fields
            except ShellLost as lost:
                cause = str(lost)
        raise OutcomeUnknown(cause)

    @asynccontextmanager
    async def _lease_again(self, first: Shell) -> AsyncIterator[Shell]:
        """A shell in the same container as `first`, where a command may have started."""
        try:
            async with self._pool.lease() as shell:
                if shell.boot != first.boot:
                    raise await self._unknown("the sandbox was restarted while it ran", first)
                await prefix_for(shell)
                yield shell
        except (SandboxUnavailable, WorkspaceGone) as error:
            raise await self._unknown(f"the sandbox was lost ({str(error).removesuffix('.')})", first) from error

    async def _unknown(self, what: str, first: Shell) -> OutcomeUnknown:
        return OutcomeUnknown(f"{what}. {await self.why_ended(first.instance_id)}".rstrip())


# Inside the class, `list` is its method.
Fields = list[bytes]


async def _start(shell: Shell, seconds: float, *words: str | int) -> Reply | None:
    """None if the shell was lost before the command ended."""
    try:
        request = partial(shell.request, seconds=seconds, max_bytes=2 * MAX_STREAM_BYTES)
        return await change(shell, lambda prefix: request(*prefix, *words))
    except ShellLost:
        return None
