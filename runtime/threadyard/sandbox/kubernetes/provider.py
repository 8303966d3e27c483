"""Open, suspend and destroy sandboxes in a cluster."""

import asyncio
import copy
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from typing import Self

from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, load_incluster_config

from threadyard.sandbox.kubernetes.api import ApiUnavailable, Backoff, SandboxThreadApi
from threadyard.sandbox.kubernetes.awake import AwakeSandbox
from threadyard.sandbox.kubernetes.egress import EgressRefusals
from threadyard.sandbox.kubernetes.exec import PodExec
from threadyard.sandbox.kubernetes.portforward import PodPorts
from threadyard.sandbox.kubernetes.release import release_if
from threadyard.sandbox.kubernetes.sandbox_thread import SandboxThreadClient
from threadyard.sandbox.kubernetes.warm_shells import Container, WarmShells
from threadyard.sandbox.names import check_name
from threadyard.sandbox.ports import PortStream
from threadyard.sandbox.protocol import Sandbox, SandboxUnavailable
from threadyard.sandbox.shell import Channel
from threadyard.specs.deployed import DeployedSandbox
from threadyard.specs.sandboxthread import SandboxThreadSpec
from threadyard.specs.units import format_time

_OUTAGE_SECONDS = 30


class KubernetesProvider:
    """Needs only SandboxThreads, pods/exec, pods/portforward and a watch on Pods, in `settings.namespace`.

    Make it inside the event loop that uses it.
    """

    def __init__(self, configuration: Configuration, settings: DeployedSandbox, egress_url: str | None = None) -> None:
        # Each shell and each watch holds a connection, and past the default cap of 100 the next one hangs.
        uncapped = copy.copy(configuration)
        uncapped.connection_pool_maxsize = 0
        self._api = SandboxThreadApi(uncapped, settings.namespace)
        self._pods = PodExec(uncapped, settings.namespace)
        self._warm = WarmShells(self._api.free_pods, self._pods.open)
        self._ports = PodPorts(uncapped, settings.namespace)
        self._refusals = EgressRefusals(egress_url) if egress_url else None
        self._settings = settings
        self._awake: dict[str, AwakeSandbox] = {}
        self.make_room: Callable[[], Awaitable[bool]] | None = None

    @classmethod
    async def connect(cls, settings: DeployedSandbox, egress_url: str | None = None) -> Self:
        """As the Pod's own ServiceAccount, whose token is read again as the kubelet renews it."""
        configuration = Configuration()
        try:
            load_incluster_config(configuration)
        except ConfigException as error:
            raise SandboxUnavailable(f"Sandboxes need the ServiceAccount of a Pod: {error}") from error
        provider = cls(configuration, settings, egress_url)
        provider._warm.start()
        return provider

    @asynccontextmanager
    async def open(self, name: str, thread_id: str) -> AsyncIterator[Sandbox]:
        def forget(sandbox: AwakeSandbox) -> None:
            if self._awake.get(name) is sandbox:
                del self._awake[name]

        if name not in self._awake:
            resource = SandboxThreadClient(
                self._api, self._shell_in, self._settings, check_name(name), thread_id, self._refusals, self.make_room
            )
            self._awake[name] = AwakeSandbox(resource, self._settings, forget)
        async with self._awake[name].hold() as sandbox:
            yield sandbox

    async def open_port(self, name: str, port: int) -> PortStream:
        if (awake := self._awake.get(name)) is None or awake.pod is None:
            raise SandboxUnavailable("The sandbox was stopped. Try again.")
        return await self._ports.open(awake.pod, port)

    async def phase(self, name: str) -> str:
        try:
            found = await self._api.get(check_name(name))
        except ApiUnavailable as error:
            raise SandboxUnavailable(f"The sandbox could not be looked up: {error}.") from error
        return str(found.status.phase or "Pending") if found else "Expired"

    async def release(self, name: str) -> None:
        async def suspend() -> None:
            await self._api.patch(name, {"activeUntil": format_time(datetime.now(UTC))})

        await self._end(name, suspend)

    async def release_if(self, name: str, is_idle: Callable[[], Awaitable[bool]]) -> bool:
        async def may_stop() -> bool:
            if answer := await is_idle():
                # Or a push that its last use set off might wake it again.
                await self.disconnect(name)
            return answer

        return await release_if(self._api, check_name(name), may_stop)

    async def disconnect(self, name: str) -> None:
        if awake := self._awake.get(name):
            await awake.aclose()

    async def destroy(self, name: str) -> None:
        async def expire() -> None:
            now = datetime.now(UTC)
            if await self._api.patch(name, {"retention": "0s", "activeUntil": format_time(now)}) is None:
                # The volume may have outlived its SandboxThread, and only the operator can remove it.
                spec = SandboxThreadSpec(thread_id="deleted", active_until=now, retention=timedelta(0))
                await self._api.create(name, spec)

        await self._end(name, expire)

    async def aclose(self) -> None:
        await asyncio.gather(*(sandbox.aclose() for sandbox in self._awake.values()))
        await self._warm.aclose()
        await self._api.aclose()
        await self._pods.aclose()
        await self._ports.aclose()
        if self._refusals:
            await self._refusals.aclose()

    async def _shell_in(self, container: Container) -> Channel:
        return self._warm.take(container) or await self._pods.open(container.pod)

    async def _end(self, name: str, write: Callable[[], Awaitable[None]]) -> None:
        await self.disconnect(check_name(name))
        backoff, give_up = Backoff(), asyncio.get_running_loop().time() + _OUTAGE_SECONDS
        while True:
            try:
                return await write()
            except ApiUnavailable as error:
                if asyncio.get_running_loop().time() > give_up:
                    raise SandboxUnavailable(f"The sandbox could not be stopped: {error}.") from error
                await backoff.wait(error)
