"""Sleeping threads in bulk: copies of one that the operator really ran and put to sleep."""

import logging
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from benchmarks.sandboxes.app import App
from benchmarks.sandboxes.cluster import Cluster, for_each, total
from threadyard_operator.control import labels
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import PVCS, QUOTAS, THREADS
from threadyard_operator.control.objects import Manifest

_FIRST = "sleeper-0"
_BATCH = 1000
# Three quarters of etcd's default quota, past which it takes no more writes.
_MOST_ETCD_BYTES = 1.5 * 2**30
_LEAST_FREE_BYTES = 4 * 2**30
log = logging.getLogger(__name__)


@dataclass
class Population:
    app: App
    thread: Manifest
    pvc: Manifest
    size: int = 1
    begun: int = 1
    """More than `size` if growing was cut short."""

    @classmethod
    async def found(cls, app: App) -> Self:
        await app.run_command(_FIRST)
        await app.provider.release(_FIRST)
        await app.until_at_rest()
        (thread,) = await app.cluster.items(THREADS, app.sandbox_ns)
        (pvc,) = await app.cluster.items(PVCS, app.sandbox_ns, f"{labels.THREAD}={_FIRST}")
        return cls(app, thread, pvc)

    async def grow(self, size: int) -> None:
        """With the operator stopped, or it would answer each half-made thread."""
        await self._lift_quota()
        self.begun = size
        await for_each(range(self.size, size), self._add)
        self.size = size

    async def check_asleep(self) -> None:
        """With the operator at rest. It marks each PVC that it does not take for a thread's workspace."""
        cluster, sandbox_ns = self.app.cluster, self.app.sandbox_ns
        owners = {
            pvc["metadata"]["name"]: pvc["metadata"]["labels"][labels.THREAD]
            for pvc in await cluster.items(PVCS, sandbox_ns, labels.THREAD)
            if labels.ORPHANED_AT not in pvc["metadata"]["annotations"]
        }
        asleep = sum(
            thread["status"]["phase"] == "Suspended" and owners.get(thread["status"].get("claimName")) == name
            for thread in await cluster.items(THREADS, sandbox_ns)
            if (name := thread["metadata"]["name"]).startswith("sleeper-")
        )
        if asleep < self.size:
            raise RuntimeError(f"Only {asleep} of {self.size} threads are asleep with their workspaces.")

    async def remove(self) -> None:
        """With the operator stopped. Kubernetes would take minutes to lift so many finalizers."""
        await self._lift_quota()
        await for_each(range(1, self.begun), self._remove)

    async def _lift_quota(self) -> None:
        # Its admission check takes a namespace's writes in turn. The operator puts it back.
        for quota in await self.app.cluster.items(QUOTAS, self.app.sandbox_ns):
            await self.app.cluster.delete(QUOTAS, self.app.sandbox_ns, quota["metadata"]["name"])

    async def _add(self, n: int) -> None:
        cluster, name, model = self.app.cluster, f"sleeper-{n}", self.pvc["metadata"]
        metadata = {"name": name, "namespace": self.app.sandbox_ns}
        marks = {
            "labels": model["labels"] | {labels.SET: name, labels.THREAD: name},
            "annotations": {key: value for key, value in model["annotations"].items() if "kubernetes.io/" not in key}
            | {labels.THREAD_ID_DIGEST: digest(name)},
        }
        # A pvc that names a volume is as quiet as a bound one. Kubernetes posts an Event every 15 s for any other.
        unbound = self.pvc["spec"] | {"volumeName": f"{self.app.sandbox_ns}-{n}"}
        await cluster.create(PVCS, PVCS.manifest(metadata | marks, spec=unbound))
        await cluster.create(THREADS, THREADS.manifest(metadata, spec=self.thread["spec"] | {"threadId": name}))
        fresh = {"observedGeneration": 1}
        conditions = [condition | fresh for condition in self.thread["status"]["conditions"]]
        status = self.thread["status"] | fresh | {"claimName": name, "conditions": conditions}
        await cluster.patch(THREADS, self.app.sandbox_ns, f"{name}/status", {"status": status})

    async def _remove(self, n: int) -> None:
        cluster, address = self.app.cluster, (self.app.sandbox_ns, f"sleeper-{n}")
        await cluster.delete(THREADS, *address)
        await cluster.delete(PVCS, *address)
        await cluster.patch(PVCS, *address, {"metadata": {"finalizers": None}})


async def grow_while_there_is_room(populations: list[Population], size: int, seconds: float) -> None:
    """Grow each in turn. It stops early, and says why, rather than pass the time or what the cluster can hold."""
    deadline = time.monotonic() + seconds
    try:
        for population in populations:
            while population.size < size:
                if lack := "time" if time.monotonic() > deadline else await _lack(population.app.cluster):
                    log.warning("Making no more threads, for lack of %s", lack)
                    return
                await population.grow(min(population.size + _BATCH, size))
                log.info("%d threads are asleep", sum(each.size for each in populations))
    except (ApiError, ExceptionGroup) as error:
        if isinstance(error, ExceptionGroup) and error.split(ApiError)[1]:
            raise
        log.warning("Making no more threads, since the API server failed: %r", error)


async def _lack(cluster: Cluster) -> str | None:
    if _available_bytes() < _LEAST_FREE_BYTES:
        return "memory"
    is_full = total(await cluster.metrics(), "apiserver_storage_size_bytes") > _MOST_ETCD_BYTES
    return "room in etcd" if is_full else None


def _available_bytes() -> float:
    """Of this machine, if it runs Linux."""
    try:
        return int(re.findall(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text())[0]) * 1024
    except FileNotFoundError:
        return float("inf")
