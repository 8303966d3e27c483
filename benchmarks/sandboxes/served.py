"""An AgentApp with a real runtime, and the ways to its API and its Pods."""

import asyncio
import base64
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from benchmarks.sandboxes.cluster import Cluster, is_true, until
from threadyard_operator.control.kinds import APPS, NAMESPACES, PODS

_NAME = "bench"
PORT = 8000


async def output_of(*command: str) -> str:
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    output, _ = await process.communicate()
    if process.returncode:
        raise RuntimeError(f"{command[0]} exited with {process.returncode}: {output.decode()}")
    return output.decode()


@dataclass(frozen=True)
class ServedApp:
    cluster: Cluster
    namespace: str
    sandbox_ns: str
    url: str
    token: str

    async def sandbox_pod(self) -> str:
        (pod,) = await self.cluster.items(PODS, self.sandbox_ns)
        return str(pod["metadata"]["name"])

    async def runtime_mebibytes(self, field: str) -> float:
        """A line of the runtime's /proc/1/status, such as VmRSS."""
        (pod,) = [pod for pod in await self.cluster.items(PODS, self.namespace) if is_true(pod, "Ready")]
        status = await self.cluster.exec(self.namespace, pod["metadata"]["name"], "cat /proc/1/cmdline /proc/1/status")
        if "threadyard" not in status or not (found := re.search(rf"{field}:\s+(\d+) kB", status)):
            raise RuntimeError(f"The runtime is not its Pod's first process: {status}")
        return int(found[1]) / 1024


@asynccontextmanager
async def served_app(cluster: Cluster, image: str, **fields: object) -> AsyncIterator[ServedApp]:
    """It has no agents, unless `fields`, which replace those of its spec, give it some."""
    async with cluster.namespace() as namespace:

        async def ready() -> str | None:
            app = await cluster.get(APPS, namespace, _NAME)
            return app["status"]["sandboxNamespace"] if app and is_true(app, "Ready") else None

        spec = {
            "server": {"sandboxApi": {"commands": True}},
            "permissions": {"allow": {"bash": ["*"]}},
            "sandbox": {"image": image},
            **fields,
        }
        await cluster.create(APPS, APPS.manifest({"name": _NAME, "namespace": namespace}, spec=spec))
        sandbox_ns = await until("the app", ready)
        try:
            secret = await cluster.api.request("GET", f"/api/v1/namespaces/{namespace}/secrets/{_NAME}-auth")
            async with address_of(cluster, namespace, _NAME) as address:
                token = base64.b64decode(secret["data"]["token"]).decode()
                yield ServedApp(cluster, namespace, sandbox_ns, f"http://{address}", token)
        finally:
            await cluster.delete(APPS, namespace, _NAME)
            await cluster.delete(NAMESPACES, "", sandbox_ns)


@asynccontextmanager
async def address_of(cluster: Cluster, namespace: str, name: str) -> AsyncIterator[str]:
    """Only the native node's Services can be reached directly. Elsewhere every byte passes the API server twice."""
    if os.environ.get("THREADYARD_TEST_LANE") == "native":
        service = await cluster.api.request("GET", f"/api/v1/namespaces/{namespace}/services/{name}")
        yield f"{service['spec']['clusterIP']}:{PORT}"
        return
    command = ("kubectl", "port-forward", "--namespace", namespace, f"service/{name}", f":{PORT}")
    forward = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    try:
        assert forward.stdout
        yield re.findall(r"127\.0\.0\.1:\d+", (await forward.stdout.readline()).decode())[0]
    finally:
        forward.kill()
        await forward.wait()
