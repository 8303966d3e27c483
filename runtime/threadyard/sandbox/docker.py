"""The Docker provider: each sandbox is a container with a volume of its own."""

import asyncio
import hashlib
import math
import secrets
import subprocess
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress
from datetime import timedelta
from pathlib import Path
from weakref import WeakValueDictionary

from threadyard.sandbox.names import check_name
from threadyard.sandbox.ports import PortStream
from threadyard.sandbox.protocol import Sandbox, SandboxUnavailable
from threadyard.sandbox.relay import open_relay
from threadyard.sandbox.shell import Shell, ShellLost
from threadyard.sandbox.shell.connection import SCRATCH
from threadyard.sandbox.shell.held import HeldSandboxes
from threadyard.sandbox.shell.process import ProcessChannel
from threadyard.specs.config import Docker
from threadyard.specs.units import parse_quantity

_ROOT = "/workspace"
_ID_LABEL = "dev.threadyard.workspace"
_IDLE = Path(__file__).with_name("idle.sh").read_text()
_ADD_USER = Path(__file__).with_name("add_user.sh").read_text()
# Long enough to pull an image.
_SECONDS = 300
# Less than a preflight is given, so that no docker command outlives it.
_PREFLIGHT_SECONDS = 20


class DockerProvider:
    """It uses the `docker` command, and so that command's context and credentials."""

    def __init__(
        self, settings: Docker, env: Mapping[str, str] | None = None, command_timeout: timedelta = timedelta(hours=1)
    ) -> None:
        self._settings = settings
        self._env = {"HOME": _ROOT, "LANG": "C.UTF-8", **(env or {})}
        # A container that was started under other settings is replaced.
        digest = hashlib.sha256(f"{settings.model_dump_json()}{self._env}".encode()).hexdigest()[:16]
        self._confinement = f"label=dev.threadyard.settings={digest}"
        self._held = HeldSandboxes(command_timeout)
        self._changing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._starting: set[asyncio.Task[tuple[str, str]]] = set()

    async def preflight(self) -> None:
        try:
            await _docker("version", seconds=_PREFLIGHT_SECONDS)
        except SandboxUnavailable as error:
            raise SandboxUnavailable(f"{error} Start the engine, or remove sandbox.docker.") from error

    def open(self, name: str, thread_id: str) -> AbstractAsyncContextManager[Sandbox]:
        own = _own(name)
        return self._held.hold(lambda: self._connect(own))

    async def open_port(self, name: str, port: int) -> PortStream:
        return await open_relay(["docker", "exec", "--interactive", _own(name), "sh"], port)

    async def phase(self, name: str) -> str:
        return "Running" if await _running(_own(name)) else "Suspended"

    async def release(self, name: str) -> None:
        async with self._changing.setdefault(own := _own(name), asyncio.Lock()):
            await _remove(own)

    async def destroy(self, name: str) -> None:
        await self.release(name)
        await _docker("volume", "rm", "--force", _own(name))

    async def aclose(self) -> None:
        await self._held.aclose()
        await asyncio.gather(*self._starting, return_exceptions=True)

    async def _connect(self, name: str) -> Shell:
        try:
            return await self._shell(name)
        except ShellLost:
            # The container may have gone idle just then.
            return await self._shell(name)

    async def _shell(self, name: str) -> Shell:
        # A cancellation would not stop `docker run`, only let the next start or a removal run into it.
        self._starting.add(starting := asyncio.create_task(self._ensure_running(name)))
        starting.add_done_callback(self._forget_start)
        await asyncio.wait([starting])
        instance_id, workspace_id = starting.result()
        start = ": >/tmp/.threadyard-used; exec sh"
        channel = await ProcessChannel.start(["docker", "exec", "--interactive", instance_id, "sh", "-c", start])
        return await Shell.start(
            channel, root=_ROOT, scratch=SCRATCH, workspace_id=workspace_id, instance_id=instance_id
        )

    async def _ensure_running(self, name: str) -> tuple[str, str]:
        async with self._changing.setdefault(name, asyncio.Lock()):
            return await _running(name, self._confinement) or await self._start(name)

    def _forget_start(self, task: asyncio.Task[tuple[str, str]]) -> None:
        self._starting.discard(task)
        # If nobody waited for it, the next use meets the same failure.
        if not task.cancelled():
            task.exception()

    async def _start(self, name: str) -> tuple[str, str]:
        settings, security = self._settings, self._settings.security
        user, volume = f"{security.run_as_user}:{security.run_as_group}", f"--volume={name}:{_ROOT}:nocopy"
        await _remove(name)
        # Making a volume that exists changes nothing, its label included.
        await _docker("volume", "create", f"--label={_ID_LABEL}={secrets.token_hex(8)}", name)
        workspace_id = await _docker("volume", "inspect", "--format", f'{{{{index .Labels "{_ID_LABEL}"}}}}', name)
        as_root = ("--rm", "--user=0", "--network=none", "--read-only", "--cap-drop=ALL", "--cap-add=CHOWN", volume)
        await _docker("run", *as_root, "--entrypoint=chown", "--", settings.image, user, _ROOT)
        options = [
            f"--{self._confinement}",
            *("--detach", "--rm", f"--name={name}", f"--label={_ID_LABEL}={workspace_id}", volume, f"--user={user}"),
            *("--tmpfs=/tmp:exec,mode=1777", "--tmpfs=/run:mode=1777", "--entrypoint=sh"),
            f"--pids-limit={settings.pids_limit}",
            f"--network={'none' if settings.network == 'deny' else 'bridge'}",
            f"--cpus={parse_quantity(settings.cpu)}",
            *(f"{option}={int(parse_quantity(settings.memory))}" for option in ("--memory", "--memory-swap")),
            *(["--cap-drop=ALL"] if security.drop_all_capabilities else []),
            *([] if security.allow_privilege_escalation else ["--security-opt=no-new-privileges"]),
            *(["--read-only"] if security.read_only_root_filesystem else []),
            # A copy of the image's /etc, which goes with the container. Only root can write it, to name the user.
            *(["--volume=/etc"] if security.run_as_user and security.read_only_root_filesystem else []),
            *(f"--env={variable}={value}" for variable, value in self._env.items()),
        ]
        idle = str(math.ceil(settings.idle_timeout.total_seconds()))
        container = await _docker("run", *options, "--", settings.image, "-c", _IDLE, "sh", idle)
        ids = str(security.run_as_user), str(security.run_as_group)
        # An image whose list of users cannot be changed still runs commands.
        with suppress(SandboxUnavailable):
            await _docker("exec", "--user=0", container, "sh", "-c", _ADD_USER, "sh", *ids)
        return container, workspace_id


def docker_warning(settings: Docker, *, has_own_provider: bool) -> str | None:
    """What a reader of these settings would take for granted, and is not so."""
    if has_own_provider:
        return "sandbox.docker is not used, since src/sandbox.py provides the sandboxes. Remove one of the two."
    # A filter would need a privileged container with a firewall in its image, and would cut off apps that reach
    # a service of their own through the bridge.
    if settings.network == "allow":
        return (
            "sandbox.docker.network is allow, which filters nothing: unlike in a cluster, commands can reach this "
            "machine, its private networks, other containers and a cloud's metadata service. For code that you do "
            "not trust, set it to deny, or use a cluster."
        )
    return None


def _own(name: str) -> str:
    return f"threadyard-{check_name(name)}"


async def _running(name: str, *filters: str) -> tuple[str, str] | None:
    """The ids of the container and of its workspace."""
    shown = f'{{{{.ID}}}} {{{{.Label "{_ID_LABEL}"}}}}'
    wanted = [f"--filter={each}" for each in (f"name=^{name}$", *filters)]
    instance, _, workspace = (await _docker("ps", "--no-trunc", *wanted, "--format", shown)).partition(" ")
    return (instance, workspace) if instance else None


async def _remove(name: str) -> None:
    """The engine may be removing it already, and then refuses to be asked."""
    for tries_left in reversed(range(20)):
        if not await _docker("ps", "--all", "--quiet", f"--filter=name=^{name}$"):
            return
        try:
            await _docker("rm", "--force", "--volumes", name)
        except SandboxUnavailable:
            if not tries_left:
                raise
            await asyncio.sleep(0.1)


async def _docker(*arguments: str, seconds: int = _SECONDS) -> str:
    try:
        done = await asyncio.to_thread(
            subprocess.run,
            ["docker", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
        )
    except OSError as error:
        raise SandboxUnavailable(f"The docker command cannot be run: {error.strerror}. Install Docker.") from error
    except subprocess.TimeoutExpired:
        raise SandboxUnavailable(f"docker {arguments[0]} did not answer in {seconds} s.") from None
    if done.returncode:
        raise SandboxUnavailable(f"docker {arguments[0]} failed: {' '.join(done.stderr.split())[-500:]}")
    return done.stdout.strip()
