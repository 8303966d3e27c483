"""The test cluster, as its administrator."""

import asyncio
import json
import os
import secrets
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any, Self, TypeVar

from kubernetes_asyncio import config
from kubernetes_asyncio.client import ApiClient, Configuration, CoreV1Api
from kubernetes_asyncio.stream import WsApiClient
from prometheus_client.parser import text_string_to_metric_families

from threadyard_operator.control.api import MERGE, Api, ApiError
from threadyard_operator.control.kinds import NAMESPACES, SERVICE_ACCOUNTS, Kind
from threadyard_operator.control.objects import Manifest

T = TypeVar("T")

_REGISTRY = os.environ.get("THREADYARD_TEST_REGISTRY", "localhost")
DEBIAN, BUSYBOX = f"{_REGISTRY}/threadyard-sandbox:dev", f"{_REGISTRY}/busybox:1"
RUNTIME = f"{_REGISTRY}/threadyard:dev"
_PATIENCE_SECONDS = 180
_WRITERS = 16


async def until(what: str, probe: Callable[[], Awaitable[T | None]], pause: float = 0.1) -> T:
    """Polls, so it is for set-up and never for what is timed."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while not (found := await probe()):  # noqa: ASYNC110 - the state is the cluster's
                await asyncio.sleep(pause)
    except TimeoutError:
        raise TimeoutError(f"Waited {_PATIENCE_SECONDS} s for {what}.") from None
    return found


async def for_each(items: Iterable[T], write: Callable[[T], Awaitable[object]]) -> None:
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await write(item)

    async with asyncio.TaskGroup() as writers:
        for _ in range(_WRITERS):
            writers.create_task(work())


def is_true(item: Manifest | None, condition: str) -> bool:
    conditions = (item or {}).get("status", {}).get("conditions", [])
    return any((each["type"], each["status"]) == (condition, "True") for each in conditions)


def total(metrics: str, name: str, **labels: str) -> float:
    """The sum of a metric's samples that have these labels."""
    lines = "\n".join(line for line in metrics.splitlines() if line.startswith(name))
    samples = (sample for family in text_string_to_metric_families(lines) for sample in family.samples)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


class Cluster:
    def __init__(self, configuration: Configuration, client: ApiClient, sockets: WsApiClient) -> None:
        self.configuration = configuration
        self.api = Api(client)
        self._sockets: Any = CoreV1Api(sockets)

    @classmethod
    @asynccontextmanager
    async def connect(cls) -> AsyncIterator[Self]:
        # Never the user's own context: one benchmark stops the operator.
        if not (kubeconfig := os.environ.get("THREADYARD_TEST_KUBECONFIG")):
            sys.exit("This benchmark needs the test cluster. Use `make bench`, or `kind/run python -m benchmarks`.")
        configuration = Configuration()
        await config.load_kube_config(kubeconfig, client_configuration=configuration)
        async with ApiClient(configuration) as client, WsApiClient(configuration) as sockets:
            yield cls(configuration, client, sockets)

    async def create(self, kind: Kind[Any], manifest: Manifest) -> Manifest:
        return await self.api.request("POST", kind.path(manifest["metadata"].get("namespace", "")), manifest)

    async def get(self, kind: Kind[Any], namespace: str, name: str) -> Manifest | None:
        return await self._unless_missing("GET", kind.path(namespace, name))

    async def patch(self, kind: Kind[Any], namespace: str, name: str, change: Manifest) -> Manifest | None:
        return await self._unless_missing("PATCH", kind.path(namespace, name), change, MERGE)

    async def delete(self, kind: Kind[Any], namespace: str, name: str) -> None:
        await self._unless_missing("DELETE", kind.path(namespace, name))

    async def items(self, kind: Kind[Any], namespace: str, selector: str | None = None) -> list[Manifest]:
        return [item async for page in self.api.pages(kind.path(namespace), selector) for item in page["items"]]

    async def metrics(self) -> str:
        """The API server's own."""
        return str((await self.api.request("GET", "/metrics"))["message"])

    async def watch_until(self, kind: Kind[Any], created: Manifest, phase: str) -> Manifest:
        """Returns the moment that a new object reaches a phase."""
        metadata = created["metadata"]
        query = {"watch": "true", "fieldSelector": f"metadata.name={metadata['name']}"}
        client: Any = self.api.client
        response = await client.call_api(
            kind.path(metadata["namespace"]),
            "GET",
            query_params=[*query.items(), ("resourceVersion", metadata["resourceVersion"])],
            auth_settings=["BearerToken"],
            _preload_content=False,
            _request_timeout=_PATIENCE_SECONDS,
        )
        async with response:
            async for line in response.content:
                item: Manifest = json.loads(line)["object"]
                if item["kind"] == kind.name and item.get("status", {}).get("phase") == phase:
                    return item
        raise RuntimeError(f"The watch of {metadata['name']} ended before it was {phase}.")

    async def exec(self, namespace: str, pod: str, command: str) -> str:
        """One pods/exec."""
        return str(
            await self._sockets.connect_get_namespaced_pod_exec(
                pod, namespace, command=["sh", "-c", command], stdout=True, stderr=True
            )
        )

    @asynccontextmanager
    async def namespace(self) -> AsyncIterator[str]:
        name = f"bench-{secrets.token_hex(4)}"
        await self.create(NAMESPACES, NAMESPACES.manifest({"name": name}))
        try:
            await until("a ServiceAccount", lambda: self.get(SERVICE_ACCOUNTS, name, "default"))
            yield name
        finally:
            await self.delete(NAMESPACES, "", name)

    async def _unless_missing(
        self, method: str, path: str, body: Manifest | None = None, content_type: str = "application/json"
    ) -> Manifest | None:
        try:
            return await self.api.request(method, path, body, content_type)
        except ApiError as error:
            if error.status != 404:
                raise
            return None
