"""What 5,000 sleeping threads cost the operator."""

import logging

from benchmarks.results import Amount, Comparison, Result, Samples
from benchmarks.sandboxes.app import App, new_app
from benchmarks.sandboxes.cluster import BUSYBOX, Cluster
from benchmarks.sandboxes.operator import Operator
from benchmarks.sandboxes.population import Population
from threadyard_operator.control.kinds import THREADS

_FEW, _MANY = 500, 5000
_BINDS = 20
# The operator renews its watches every 25 s.
_IDLE_SECONDS = 25
_RELIST_EVERY_SECONDS = 600
log = logging.getLogger(__name__)


async def measure() -> list[Result]:
    async with Cluster.connect() as cluster, new_app(cluster, BUSYBOX, warm=1) as app:
        operator, population = Operator(cluster), await Population.found(app)
        try:
            async with operator.counting_writes():
                return await _measure(app, operator, population)
        finally:
            log.info("Removing the threads")
            async with operator.stopped():
                await population.remove()


async def _measure(app: App, operator: Operator, population: Population) -> list[Result]:
    await _grow(operator, population, _FEW)
    before_binds = await operator.writes()
    few = await _time_binds(app, Samples(f"with {_FEW}"), "few")
    if await operator.writes() < before_binds + _BINDS:
        raise RuntimeError("The API server did not count the binds' writes, so a count of none would mean nothing.")

    await _grow(operator, population, _MANY)
    log.info("Restarting the operator, and leaving it idle")
    before_restart = await operator.writes()
    async with operator.stopped():
        pass
    idle = await operator.cpu_percent(_IDLE_SECONDS)
    if (writes := await operator.writes() - before_restart) < 0:
        raise RuntimeError("Another client made dry runs, which spoils the count. Run this on an unused cluster.")
    if await operator.metric("threadyard_operator_reconciles_total", controller="thread", result="success") < _MANY:
        raise RuntimeError("The restarted operator has not reconciled every thread.")
    await population.check_asleep()
    relisting = await operator.relist_cpu_seconds() / _RELIST_EVERY_SECONDS * 100

    many = await _time_binds(app, Samples(f"A warm bind, with {_MANY:,} asleep"), "many")
    return [
        Amount("Operator's memory", await operator.metric("process_resident_memory_bytes") / 2**20, "MiB", 250),
        Amount("Its peak, from a restart on", await operator.peak_memory_mib(), "MiB", 250),
        Amount("Operator's CPU when idle", idle, "%", 1),
        Amount("The same, with the re-list spread over its 10 minutes", idle + relisting, "%", 1),
        Amount("Operator's writes on a restart", writes, "writes", 0),
        Comparison(many, few, 1.5),
    ]


async def _grow(operator: Operator, population: Population, size: int) -> None:
    log.info("Making %d sleeping threads", size)
    async with operator.stopped():
        await population.grow(size)


async def _time_binds(app: App, samples: Samples, prefix: str) -> Samples:
    """From creating a SandboxThread to seeing it Running: the operator's part of a warm start."""

    async def bind(name: str) -> None:
        thread = THREADS.manifest({"name": name, "namespace": app.sandbox_ns}, spec={"threadId": name})
        await app.cluster.watch_until(THREADS, await app.cluster.create(THREADS, thread), "Running")

    log.info("Binding warm sandboxes")
    for n in range(_BINDS):
        await samples.time(bind(f"{prefix}-{n}"))
        await app.provider.destroy(f"{prefix}-{n}")
        await app.until_at_rest()
    return samples
