"""Create or wake one SandboxThread, and connect to the container that its status names."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta

from threadyard.sandbox.ahead import NoRoom, is_guess
from threadyard.sandbox.kubernetes.api import ApiUnavailable, Backoff, Conflict, SandboxThread, SandboxThreadApi
from threadyard.sandbox.kubernetes.egress import EgressRefusals
from threadyard.sandbox.kubernetes.pod_sandbox import PodSandbox
from threadyard.sandbox.kubernetes.warm_shells import Container
from threadyard.sandbox.protocol import SandboxUnavailable, WorkspaceGone
from threadyard.sandbox.shell import Channel, Shell, ShellLost
from threadyard.sandbox.shell.connection import SCRATCH
from threadyard.specs.base import JsonObject
from threadyard.specs.deployed import DeployedSandbox
from threadyard.specs.sandboxthread import (
    MADE_ROOM_AT,
    NEEDS_ROOM,
    OPENED_AT,
    QUOTA_EXCEEDED,
    WORKSPACE_LOST,
    WORKSPACE_PATH,
    Phase,
    SandboxThreadSpec,
)
from threadyard.specs.units import format_duration, format_time

# However short the idle timeout, a push has this long to arrive before the Pod sleeps.
_MIN_LEAD = timedelta(seconds=3)
_MIN_STRIDE = timedelta(seconds=1)
_NO_ANSWER = "the operator has not answered. Check that it is running"


class SandboxThreadClient:
    def __init__(
        self,
        api: SandboxThreadApi,
        shell_in: Callable[[Container], Awaitable[Channel]],
        settings: DeployedSandbox,
        name: str,
        thread_id: str,
        refusals: EgressRefusals | None,
        make_room: Callable[[], Awaitable[bool]] | None = None,
    ) -> None:
        self._api, self._shell_in, self._name, self._thread_id = api, shell_in, name, thread_id
        self._refusals = refusals
        self._startup_timeout = settings.startup_timeout
        self.lead = max(settings.idle_timeout, _MIN_LEAD)
        """How far activeUntil is kept ahead of the last use."""
        # A push goes this much further, so that a busy sandbox needs only one write in each stride.
        self._stride = max(settings.idle_timeout / 10, _MIN_STRIDE)
        self.active_until = datetime.min.replace(tzinfo=UTC)
        """The Pod stays awake at least until then."""
        self.pod: str | None = None
        """The Pod that the newest shell is in."""
        self._pushing = asyncio.Lock()
        self._last_reached: tuple[str, bytes] | None = None
        self._obstacle = _NO_ANSWER
        self._has_written = False
        self._make_room = make_room
        # Whether the operator has yet to hear that room was made, and the first generation at which it has heard.
        self._made_room, self._heard_at = False, 0

    def sandbox(self, max_attach: timedelta) -> PodSandbox:
        return PodSandbox(self._api, self._name, self.connect, max_attach, self._refusals)

    async def push(self) -> SandboxThread:
        """Create the SandboxThread, or move its activeUntil forward if it is due."""
        async with self._pushing:
            thread = await self._read()
            now = datetime.now(UTC)
            wanted = now + self.lead + self._stride
            if thread is None:
                spec = SandboxThreadSpec(thread_id=self._thread_id, active_until=wanted)
                thread = await self._api.create(self._name, spec)
            await self._raise_if_gone(thread)
            if (until := thread.spec.active_until) and self._made_room:
                # A new generation, whose status is written after the operator has seen the other sandbox's sleep.
                thread = await self._move(thread, max(wanted, until + _MIN_STRIDE), {MADE_ROOM_AT: format_time(now)})
                self._made_room, self._heard_at = False, thread.metadata.generation
            elif until and until < wanted - self._stride / 2:
                thread = await self._move(thread, wanted)
            self.active_until = thread.spec.active_until or wanted
            return thread

    async def _read(self) -> SandboxThread | None:
        """The first read is a write, so that a `release_if` which began earlier fails, however long it was held up."""
        if self._has_written:
            return await self._api.get(self._name)
        thread = await self._api.annotate(self._name, OPENED_AT, format_time(datetime.now(UTC)))
        self._has_written = True
        return thread

    async def _move(self, thread: SandboxThread, until: datetime, marks: JsonObject | None = None) -> SandboxThread:
        # The precondition keeps this from undoing a later time, or a deletion, written meanwhile.
        version = thread.metadata.resource_version
        if (moved := await self._api.patch(self._name, {"activeUntil": format_time(until)}, version, marks)) is None:
            raise ApiUnavailable("its SandboxThread was deleted")
        return moved

    async def connect(self) -> Shell:
        """A new shell in the sandbox, which is woken and waited for if need be."""
        backoff, self._obstacle = Backoff(), _NO_ANSWER
        try:
            async with asyncio.timeout(self._startup_timeout.total_seconds()):
                while True:
                    try:
                        if shell := await self._try_to_connect(backoff):
                            return shell
                    except ApiUnavailable as error:
                        self._obstacle = self._obstacle if isinstance(error, Conflict) else str(error)
                        await backoff.wait(error)
        except TimeoutError:
            raise SandboxUnavailable(
                f"The sandbox did not start within {format_duration(self._startup_timeout)}: "
                f"{self._obstacle.removesuffix('.')}."
            ) from None

    async def _try_to_connect(self, backoff: Backoff) -> Shell | None:
        if (thread := await self._wait_until_running(await self.push())) is None:
            await backoff.wait()
            return None
        try:
            return await self._open_shell(thread)
        except ShellLost as lost:
            self._obstacle = str(lost)
        # Either the status is stale and will change, or the connection failed by itself and it never will.
        with suppress(TimeoutError):
            async with asyncio.timeout(backoff.next()), aclosing(self._api.changes(thread)) as changes:
                await anext(changes, None)
        return None

    async def _wait_until_running(self, thread: SandboxThread) -> SandboxThread | None:
        """None when the SandboxThread must be read, and perhaps pushed, again."""
        async with aclosing(self._api.changes(thread)) as changes:
            while (phase := await self._current_phase(thread)) is not Phase.RUNNING:
                if phase is Phase.PENDING and is_guess.get() and _waits_for_quota(thread):
                    await self._leave_the_line(thread)
                    raise NoRoom
                if phase is Phase.PENDING and thread.status.condition(NEEDS_ROOM):
                    await self._make_room_once(thread)
                    return None
                if phase is Phase.SUSPENDED or (later := await anext(changes, None)) is None:
                    return None
                thread = later
        return thread

    async def _leave_the_line(self, thread: SandboxThread) -> None:
        """Go back to sleep, or the next free place would go to a guess. Anyone else who waits for it pushes again."""
        async with self._pushing:
            await self._move(thread, datetime.now(UTC))

    async def _make_room_once(self, thread: SandboxThread) -> None:
        """Parallel calls each wait for the sandbox, and may all have read the same status."""
        async with self._pushing:
            if self._make_room and not self._made_room and thread.metadata.generation >= self._heard_at:
                self._made_room = await self._make_room()

    async def _current_phase(self, thread: SandboxThread) -> Phase | None:
        await self._raise_if_gone(thread)
        if thread.status.observed_generation != thread.metadata.generation:
            return None
        if thread.status.phase is not Phase.RUNNING:
            self._obstacle = _explanation(thread)
        if thread.status.phase is Phase.FAILED:
            raise SandboxUnavailable(f"The sandbox cannot start: {self._obstacle.removesuffix('.')}.")
        return thread.status.phase

    async def _raise_if_gone(self, thread: SandboxThread) -> None:
        """These states are final, so they hold at any generation."""
        if thread.status.phase is Phase.EXPIRED:
            raise WorkspaceGone("The workspace expired after going unused, and its files were removed.")
        if thread.spec.retention == timedelta(0):
            raise WorkspaceGone("The workspace was deleted.")
        ready = thread.status.condition("Ready")
        if thread.status.phase is Phase.FAILED and ready and ready.reason == WORKSPACE_LOST:
            now = datetime.now(UTC)
            if thread.spec.active_until is None or thread.spec.active_until > now:
                # Lets the reaper count from now.
                await self._api.patch(self._name, {"activeUntil": format_time(now)})
            raise WorkspaceGone("The workspace's volume was lost, and its files with it.")

    async def _open_shell(self, thread: SandboxThread) -> Shell:
        pod, container, volume = thread.status.pod_name, thread.status.container_id, thread.status.claim_name
        if not (pod and container and volume):
            raise ShellLost("its status names no container")
        channel = await self._shell_in(Container(pod, container))
        shell = await Shell.start(
            channel, root=WORKSPACE_PATH, scratch=SCRATCH, workspace_id=volume, instance_id=container
        )
        # The scratch folder tells of a restarted container. Of a replaced Pod, only this process's memory does.
        last_container, last_boot = self._last_reached or (None, None)
        if shell.misnamed or (container == last_container and shell.boot != last_boot):
            await shell.aclose()
            raise ShellLost("its container was replaced, and the operator has not reported the new one")
        self.pod, self._last_reached = pod, (container, shell.boot)
        return shell


def _waits_for_quota(thread: SandboxThread) -> bool:
    ready = thread.status.condition("Ready")
    return ready is not None and ready.reason == QUOTA_EXCEEDED


def _explanation(thread: SandboxThread) -> str:
    ready = thread.status.condition("Ready")
    return f"{ready.reason}: {ready.message}" if ready else f"it is {thread.status.phase}"
