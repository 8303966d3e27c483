"""The shells that a replica keeps in warm Pods. The cluster's side is in tests/cluster/turns/test_ahead.py."""

import asyncio

import pytest

from tests.serving import until
from threadyard.sandbox.kubernetes import warm_shells
from threadyard.sandbox.kubernetes.api import Pod
from threadyard.sandbox.kubernetes.warm_shells import MOST_SHELLS, Container, WarmShells


class Channel:
    closed = False

    def __init__(self, pod):
        self.pod = pod

    async def aclose(self):
        self.closed = True


class Pool:
    def __init__(self):
        self.changes, self.channels = asyncio.Queue(), []
        self.shells = WarmShells(self.watch, self.open)

    async def watch(self):
        while True:
            yield await self.changes.get()

    async def open(self, pod):
        self.channels.append(Channel(pod))
        return self.channels[-1]

    def report(self, name, container="c", *, age=0, ready=True, is_free=True):
        metadata = {"name": name, "creationTimestamp": f"{2030 - age}-01-01T00:00:00Z"}
        status = {"containerStatuses": [{"name": "sandbox", "ready": ready, "containerID": container}]}
        self.changes.put_nowait((Pod.model_validate({"metadata": metadata, "status": status}), is_free))

    async def until_open(self, *pods):
        await until(lambda: sorted(each.pod for each in self.channels if not each.closed) == sorted(pods))


@pytest.fixture
async def pool(monkeypatch):
    monkeypatch.setattr(warm_shells, "_GRACE_SECONDS", 0.01)
    pool = Pool()
    pool.shells.start()
    yield pool
    await pool.shells.aclose()
    assert all(each.closed for each in pool.channels)


async def test_only_the_oldest_few_ready_warm_pods_have_one_and_it_closes_when_they_leave_the_pool(pool):
    names = [f"warm-{n}" for n in range(20)]
    for n, name in enumerate(names):
        pool.report(name, age=n)
    pool.report("warm-starting", age=50, ready=False)
    pool.report("canary", age=50)
    await pool.until_open(*names[-MOST_SHELLS:])

    pool.report(names.pop(), is_free=False)

    await pool.until_open(*names[-MOST_SHELLS:])


async def test_one_is_given_out_once_and_only_for_its_own_container(pool):
    pool.report("warm-a", "first")
    await pool.until_open("warm-a")

    assert pool.shells.take(Container("warm-a", "second")) is None
    taken = pool.shells.take(Container("warm-a", "first"))
    pool.report("warm-b")
    await pool.until_open("warm-a", "warm-b")
    assert (taken.pod, pool.shells.take(Container("warm-a", "first"))) == ("warm-a", None)

    pool.report("warm-a", "first", is_free=False)
    pool.report("warm-b", is_free=False)
    await pool.until_open("warm-a")
    await taken.aclose()
