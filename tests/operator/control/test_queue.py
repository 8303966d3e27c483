import asyncio

import pytest

from tests.cluster.waiting import eventually
from tests.patience import PATIENCE
from threadyard_operator.control.api import ApiError
from threadyard_operator.control.metrics import Metrics
from threadyard_operator.control.queue import WorkQueue


@pytest.fixture
async def queue():
    queue = WorkQueue(Metrics())
    running = asyncio.create_task(queue.run())
    yield queue
    running.cancel()


async def test_a_key_added_while_it_runs_runs_once_more_and_never_twice_at_once(queue):
    gate, log = asyncio.Event(), []

    async def reconcile(namespace, name):
        log.append(f"start {name}")
        if name == "slow":
            await gate.wait()
        log.append(f"end {name}")

    queue.add(reconcile, "ns", "slow")
    await eventually(lambda: log)
    for name in ("slow", "slow", "slow", "other"):
        queue.add(reconcile, "ns", name)
    await eventually(lambda: "end other" in log)
    gate.set()
    await eventually(lambda: len(log) >= 6)
    assert log == ["start slow", "start other", "end other", "end slow", "start slow", "end slow"]


async def test_failures_and_deadlines_bring_a_key_back(queue):
    outcomes = [ApiError(409, "conflict"), ZeroDivisionError(), 0.01, 0, None]

    async def reconcile(namespace, name):
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    queue.add(reconcile, "ns")
    await eventually(lambda: outcomes, lambda left: not left)


async def test_the_earliest_deadline_wins(queue):
    ran = asyncio.Event()

    async def reconcile(namespace, name):
        ran.set()

    for delay in (3600, 0.01, 3600):
        queue.add(reconcile, "ns", after=delay)
    await asyncio.wait_for(ran.wait(), PATIENCE)
