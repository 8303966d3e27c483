import asyncio

from tests.cluster.waiting import eventually
from threadyard_operator.control.metrics import Metrics
from threadyard_operator.control.queue import WorkQueue


async def test_a_key_leaves_a_background_that_is_stuck_and_is_not_run_again_from_its_old_place():
    queue, gate, ran = WorkQueue(Metrics()), asyncio.Event(), []

    async def reconcile(namespace, name):
        if name.startswith("slow"):
            await gate.wait()
        ran.append(name)

    for name in (*(f"slow-{n}" for n in range(40)), "woken", "last"):
        queue.add(reconcile, "ns", name, background=True)
    running = asyncio.create_task(queue.run())
    queue.add(reconcile, "ns", "woken")
    queue.add(reconcile, "ns", "woken", background=True)
    assert await eventually(lambda: ran) == ["woken"]
    gate.set()
    await eventually(lambda: len(ran) >= 42 and "last" in ran)
    running.cancel()
    assert ran.count("woken") == 1
