"""What sleeping threads cost the operator: 500, 5,000, and up to 50,000."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from benchmarks.results import Amount, Beside, Comparison, Result, Samples
from benchmarks.sandboxes.app import App, new_app
from benchmarks.sandboxes.cluster import BUSYBOX, Cluster, until
from benchmarks.sandboxes.operator import Operator
from benchmarks.sandboxes.population import Population, grow_while_there_is_room
from threadyard_operator.control.kinds import CONFIG_MAPS, PODS, PVCS, THREADS

_FEW, _MANY, _MOST = 500, 5000, 50_000
_BINDS, _BINDS_AMONG_MOST = 30, 15
_RATIO = 1.2
# The operator renews its watches every 25 s.
_IDLE_SECONDS = 25
# For Kubernetes to finish with the last bind's Pod and volume, on the cores that the next bind needs.
_SETTLE_SECONDS = 0.5
log = logging.getLogger(__name__)


class _Binds(NamedTuple):
    binds: Samples
    writes: Samples
    """Of a ConfigMap, between the binds. No operator takes part, so they show how fast the machine was just then."""

    def beside(self, few: "_Binds") -> list[Result]:
        return [
            Comparison(self.binds, few.binds, _RATIO),
            Beside("A bare write meanwhile", self.writes.p50, "ms", few.binds.name, few.writes.p50),
        ]


async def measure() -> list[Result]:
    async with _populations(1) as (operator, (population,)), operator.counting_writes():
        app, before_binds = population.app, await operator.writes()
        few = await _time_binds_among_few(operator, population, _BINDS)
        if await operator.writes() < before_binds + _BINDS:
            raise RuntimeError("The API server did not count the binds' writes, so a count of none would mean nothing.")

        log.info("Making %d sleeping threads", _MANY)
        async with operator.stopped():
            await population.grow(_MANY)
        await operator.until_at_rest()
        log.info("Restarting the operator, and leaving it idle")
        before_restart = await operator.writes()
        async with operator.stopped():
            pass
        await operator.until_at_rest()
        idle = await operator.cpu_percent(_IDLE_SECONDS)
        if (writes := await operator.writes() - before_restart) < 0:
            raise RuntimeError("Another client made dry runs, which spoils the count. Run this on an unused cluster.")
        await _check_reconciled(operator, [population])

        many = await _time_binds(app, f"A warm bind, with {_MANY:,} asleep", "many", _BINDS)
        return [
            *await _memory(operator, _MANY, 250),
            Amount("Operator's CPU when idle", idle, "%", 1),
            Amount("Operator's writes on a restart", writes, "writes", 0),
            *many.beside(few),
        ]


async def measure_most() -> list[Result]:
    """Ten apps share the threads, since the chart's default quota allows each 10,000 workspaces."""
    seconds = float(os.environ.get("THREADYARD_BENCH_LOAD_SECONDS", "900"))
    async with _populations(_MOST // _MANY) as (operator, populations):
        app = populations[0].app
        few = await _time_binds_among_few(operator, populations[0], _BINDS_AMONG_MOST)
        async with operator.stopped():
            await grow_while_there_is_room(populations, _MANY, seconds)
            started = time.monotonic()
        until_leading, asleep = time.monotonic() - started, sum(each.size for each in populations)
        first = Samples("")
        await _time_bind(app, "first", first)
        waiting = await operator.metric("threadyard_operator_queue_depth")
        await operator.until_at_rest()
        await _check_reconciled(operator, populations)
        most = await _time_binds(app, f"A warm bind, with {asleep:,} asleep", "most", _BINDS_AMONG_MOST)
        return [
            Beside("Threads put to sleep", asleep, "threads", "Wanted", _MOST),
            *await _memory(operator, asleep, 500),
            Beside("From scaling the operator up until it reconciles", until_leading, "s"),
            Beside(f"A warm bind just then, with {waiting:,.0f} keys queued even after it", first.p50, "ms"),
            *most.beside(few),
        ]


@asynccontextmanager
async def _populations(apps: int) -> AsyncIterator[tuple[Operator, list[Population]]]:
    """Apps with one sleeping thread each. The first has a warm pool."""
    async with Cluster.connect() as cluster, AsyncExitStack() as stack:
        operator = Operator(cluster)
        made = [await stack.enter_async_context(new_app(cluster, BUSYBOX, warm=int(n == 0))) for n in range(apps)]
        populations = await asyncio.gather(*map(Population.found, made))
        try:
            yield operator, populations
        finally:
            if os.environ.get("THREADYARD_BENCH_DISPOSABLE") != "1":
                log.info("Removing the threads")
                async with operator.stopped():
                    for population in populations:
                        await population.remove()


async def _time_binds_among_few(operator: Operator, population: Population, binds: int) -> _Binds:
    log.info("Making %d sleeping threads", _FEW)
    async with operator.stopped():
        await population.grow(_FEW)
    await operator.until_at_rest()
    return await _time_binds(population.app, f"with {_FEW}", "few", binds)


async def _check_reconciled(operator: Operator, populations: list[Population]) -> None:
    asleep = sum(each.size for each in populations)
    if await operator.metric("threadyard_operator_reconciles_total", controller="thread", result="success") < asleep:
        raise RuntimeError("The restarted operator has not reconciled every thread.")
    if await operator.metric("threadyard_sandboxes", phase="Suspended") < asleep:
        raise RuntimeError("The restarted operator has not left every thread asleep.")
    await populations[0].check_asleep()


async def _memory(operator: Operator, asleep: int, target: int) -> list[Result]:
    resident = await operator.metric("process_resident_memory_bytes") / 2**20
    return [
        Amount(f"Operator's memory, with {asleep:,} asleep", resident, "MiB", target),
        Amount("Its peak, from a restart on", await operator.peak_memory_mib(), "MiB", target),
    ]


async def _time_binds(app: App, name: str, prefix: str, binds: int) -> _Binds:
    log.info("Binding warm sandboxes")
    found = _Binds(Samples(name), Samples("A bare write"))
    for n in range(binds):
        await app.until_at_rest()
        await asyncio.sleep(_SETTLE_SECONDS)
        empty = CONFIG_MAPS.manifest({"name": f"{prefix}-{n}", "namespace": app.sandbox_ns})
        await found.writes.time(app.cluster.create(CONFIG_MAPS, empty))
        await _time_bind(app, f"{prefix}-{n}", found.binds)
    return found


async def _time_bind(app: App, name: str, samples: Samples) -> None:
    """From creating a SandboxThread to seeing it Running: the operator's part of a warm start."""
    cluster, namespace = app.cluster, app.sandbox_ns
    await app.until_at_rest()
    (warm,) = (pod["metadata"]["name"] for pod in await cluster.items(PODS, namespace))
    await asyncio.sleep(_SETTLE_SECONDS)

    async def bind() -> None:
        thread = THREADS.manifest({"name": name, "namespace": namespace}, spec={"threadId": name})
        running = await cluster.watch_until(THREADS, await cluster.create(THREADS, thread), "Running")
        if running["status"]["podName"] != warm:
            raise RuntimeError(f"The thread {name} did not get the warm sandbox, so its start was cold.")

    async def gone() -> bool:
        return not (await cluster.get(THREADS, namespace, name) or await cluster.get(PVCS, namespace, warm))

    await samples.time(bind())
    await app.provider.destroy(name)
    await until("the thread and its workspace to go", gone)
