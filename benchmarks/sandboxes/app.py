"""An AgentApp with no runtime. The benchmark plays that part, under the runtime's ServiceAccount."""

import secrets
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

from kubernetes_asyncio.client import Configuration

from benchmarks.sandboxes.cluster import Cluster, is_true, until
from threadyard.sandbox.kubernetes import KubernetesProvider
from threadyard.specs.deployed import DeployedSandbox
from threadyard_operator.control.kinds import APPS, NAMESPACES, PODS, PVCS, SERVICE_ACCOUNTS
from threadyard_operator.control.labels import WARM
from threadyard_operator.control.objects import Manifest

COMMAND = "echo hi"
_NAME = "bench"
_TIMEOUT = timedelta(minutes=2)


def check_output(output: str) -> None:
    if output != "hi\n":
        raise RuntimeError(f"`{COMMAND}` printed {output!r}.")


@dataclass(frozen=True)
class App:
    cluster: Cluster
    namespace: str
    sandbox_ns: str
    """Its sandbox namespace."""
    warm: int
    provider: KubernetesProvider
    name: str = _NAME

    async def run_command(self, thread: str) -> None:
        """What one tool call does."""
        async with self.provider.open(thread, thread) as sandbox:
            check_output((await sandbox.run(secrets.token_hex(8), COMMAND, _TIMEOUT)).stdout)

    async def until_at_rest(self) -> None:
        await until_at_rest(self.cluster, self.sandbox_ns, self.warm)


async def until_at_rest(cluster: Cluster, sandbox_ns: str, warm: int) -> None:
    """Waits until the pool is full and ready, and every other Pod has gone."""

    async def at_rest() -> bool:
        pods = await cluster.items(PODS, sandbox_ns)
        return len(pods) == warm and all([await _is_warm(cluster, sandbox_ns, pod) for pod in pods])

    await until("the pool to fill and other Pods to go", at_rest)


async def _is_warm(cluster: Cluster, sandbox_ns: str, pod: Manifest) -> bool:
    if not is_true(pod, "Ready") or "deletionTimestamp" in pod["metadata"]:
        return False
    # The PVC decides. A Pod gets its thread's label only after the thread is Running.
    pvc = await cluster.get(PVCS, sandbox_ns, pod["metadata"]["name"])
    return pvc is not None and WARM in pvc["metadata"]["labels"]


@asynccontextmanager
async def new_app(cluster: Cluster, image: str, *, warm: int = 0) -> AsyncIterator[App]:
    async with cluster.namespace() as namespace:

        async def prepared() -> str | None:
            app = await cluster.get(APPS, namespace, _NAME)
            return app["status"]["sandboxNamespace"] if app and is_true(app, "SandboxesReady") else None

        agents = {"idle": {"model": "unused", "systemPrompt": "Unused."}}
        spec = {"replicas": 0, "agents": agents, "sandbox": {"image": image, "warm": warm}}
        await cluster.create(APPS, APPS.manifest({"name": _NAME, "namespace": namespace}, spec=spec))
        sandbox_ns = await until("the app's sandbox namespace", prepared)
        try:
            async with aclosing(await _provider(cluster, namespace, sandbox_ns)) as provider:
                app = App(cluster, namespace, sandbox_ns, warm, provider)
                await app.until_at_rest()
                yield app
        finally:
            await cluster.delete(APPS, namespace, _NAME)
            await cluster.delete(NAMESPACES, "", sandbox_ns)


async def _provider(cluster: Cluster, namespace: str, sandbox_ns: str) -> KubernetesProvider:
    account = f"{_NAME}-runtime"
    await until("the runtime's ServiceAccount", lambda: cluster.get(SERVICE_ACCOUNTS, namespace, account))
    granted = await cluster.api.request("POST", SERVICE_ACCOUNTS.path(namespace, f"{account}/token"), {"spec": {}})
    configuration = Configuration(
        host=cluster.configuration.host,
        api_key={"BearerToken": f"Bearer {granted['status']['token']}"},
        ssl_ca_cert=cluster.configuration.ssl_ca_cert,
    )
    settings = DeployedSandbox(
        namespace=sandbox_ns, startup_timeout=_TIMEOUT, command_timeout=_TIMEOUT, idle_timeout=timedelta(minutes=10)
    )
    return KubernetesProvider(configuration, settings)
