"""A command in a live sandbox, beside one pods/exec into the same Pod."""

import asyncio

from benchmarks.results import Beside, Comparison, Result, Samples
from benchmarks.sandboxes.app import COMMAND, check_output, new_app
from benchmarks.sandboxes.cluster import BUSYBOX, DEBIAN, Cluster
from threadyard_operator.control.kinds import PODS

_ROUNDS = 100
_TARGET = 0.1
# Both leave work behind when they return, which must not count against the other. A command's is to start the next
# one's processes, so commands are also timed with no pause, where that work is in the figure.
_PAUSE_SECONDS = 0.05


async def measure() -> list[Result]:
    async with Cluster.connect() as cluster:
        return [*await _compare(cluster, "Debian", DEBIAN), *await _compare(cluster, "busybox", BUSYBOX)]


async def _compare(cluster: Cluster, label: str, image: str) -> list[Result]:
    commands, execs = Samples(f"A command in a live sandbox, {label}"), Samples("one pods/exec")
    unpaused = Samples(f"The same, back to back, {label}")
    async with new_app(cluster, image) as app:
        await app.run_command("live")
        (pod,) = await cluster.items(PODS, app.sandbox_ns)

        async def one_exec() -> None:
            check_output(await cluster.exec(app.sandbox_ns, pod["metadata"]["name"], COMMAND))

        for _ in range(_ROUNDS):
            await asyncio.sleep(_PAUSE_SECONDS)
            await execs.time(one_exec())
            await asyncio.sleep(_PAUSE_SECONDS)
            await commands.time(app.run_command("live"))
        for _ in range(_ROUNDS):
            await unpaused.time(app.run_command("live"))
    return [Comparison(commands, execs, _TARGET), Beside(unpaused.name, unpaused.p50, "ms", execs.name, execs.p50)]
