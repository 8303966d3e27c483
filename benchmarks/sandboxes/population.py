"""Sleeping threads in bulk: copies of one that the operator really ran and put to sleep."""

from dataclasses import dataclass
from typing import Self

from benchmarks.sandboxes.app import App
from benchmarks.sandboxes.cluster import for_each
from threadyard_operator.control import labels
from threadyard_operator.control.drift import digest
from threadyard_operator.control.kinds import PVCS, QUOTAS, THREADS
from threadyard_operator.control.objects import Manifest

_FIRST = "sleeper-0"


@dataclass
class Population:
    app: App
    thread: Manifest
    pvc: Manifest
    size: int = 1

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
            thread["status"]["phase"] == "Suspended" and owners.get(thread["status"]["claimName"]) == name
            for thread in await cluster.items(THREADS, sandbox_ns)
            if (name := thread["metadata"]["name"]).startswith("sleeper-")
        )
        if asleep != self.size:
            raise RuntimeError(f"Only {asleep} of {self.size} threads are asleep with their workspaces.")

    async def remove(self) -> None:
        """With the operator stopped. Kubernetes would take minutes to lift so many finalizers."""
        await self._lift_quota()
        await for_each(range(1, self.size), self._remove)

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
