"""The installed operator: stopping and starting it, and what it costs."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from benchmarks.sandboxes.cluster import Cluster, total, until
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.kinds import DEPLOYMENTS, PODS

_NAMESPACE, _NAME = "threadyard-system", "threadyard"
_FLOW_SCHEMAS = "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas"
_WRITES = "threadyard-bench-writes"
_QUIET_SECONDS = 2


class Operator:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    async def metric(self, name: str, **labels: str) -> float:
        (pod,) = await self._pods()
        answer = await self._cluster.api.request("GET", PODS.path(_NAMESPACE, f"{pod}:9090/proxy/metrics"))
        return total(answer["message"], name, **labels)

    async def peak_memory_mib(self) -> float:
        """The most that has been resident since the process started."""
        (pod,) = await self._pods()
        status = await self._cluster.exec(_NAMESPACE, pod, "cat /proc/1/status")
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) / 1024

    async def cpu_percent(self, seconds: float) -> float:
        """Of one core, over the next seconds."""
        before, started = await self.metric("process_cpu_seconds_total"), time.monotonic()
        await asyncio.sleep(seconds)
        return (await self.metric("process_cpu_seconds_total") - before) / (time.monotonic() - started) * 100

    async def until_at_rest(self) -> None:
        await until("the operator to come to rest", self._rests)

    @asynccontextmanager
    async def stopped(self) -> AsyncIterator[None]:
        """Afterwards, a new process has filled its cache and begun to reconcile."""

        async def gone() -> bool:
            return not await self._pods()

        await self._scale(0)
        try:
            await until("the operator to stop", gone)
            yield
        finally:
            await self._scale(1)
        await until("the operator to lead", self._leads, pause=0.5)

    @asynccontextmanager
    async def counting_writes(self) -> AsyncIterator[None]:
        """The API server's request metrics name no user, but it counts each FlowSchema's requests apart."""
        async with AsyncExitStack() as schemas:
            # The first match wins, which keeps the Lease out of the count.
            for name, precedence, resource in ((f"{_WRITES}-lease", 8000, "leases"), (_WRITES, 8001, "*")):
                await self._cluster.api.request("POST", _FLOW_SCHEMAS, _flow_schema(name, precedence, resource))
                schemas.push_async_callback(self._cluster.api.request, "DELETE", f"{_FLOW_SCHEMAS}/{name}")
            yield

    async def writes(self) -> float:
        """A running count, inside `counting_writes`. It includes writes that failed or changed nothing."""
        metrics = await self._cluster.metrics()
        sent = total(metrics, "apiserver_flowcontrol_dispatched_requests_total", flow_schema=_WRITES)
        return sent - total(metrics, "apiserver_request_total", dry_run="All")

    async def _pods(self) -> list[str]:
        pods = await self._cluster.items(PODS, _NAMESPACE, "app.kubernetes.io/component=operator")
        return [pod["metadata"]["name"] for pod in pods]

    async def _scale(self, replicas: int) -> None:
        await self._cluster.patch(DEPLOYMENTS, _NAMESPACE, f"{_NAME}/scale", {"spec": {"replicas": replicas}})

    async def _leads(self) -> bool:
        with suppress(ApiError):
            return bool(await self._pods()) and await self.metric("threadyard_operator_leader") == 1
        return False

    async def _rests(self) -> bool:
        return await self.cpu_percent(_QUIET_SECONDS) < 5


def _flow_schema(name: str, precedence: int, resource: str) -> dict[str, object]:
    subject = {"kind": "ServiceAccount", "serviceAccount": {"namespace": _NAMESPACE, "name": _NAME}}
    writes = {
        "verbs": ["create", "update", "patch", "delete", "deletecollection"],
        "apiGroups": ["*"],
        "resources": [resource],
        "namespaces": ["*"],
        "clusterScope": True,
    }
    spec = {
        "matchingPrecedence": precedence,
        # The level that a ServiceAccount has anyway.
        "priorityLevelConfiguration": {"name": "workload-low"},
        "rules": [{"subjects": [subject], "resourceRules": [writes]}],
    }
    return {"metadata": {"name": name}, "spec": spec}
