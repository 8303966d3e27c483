"""Queued runs on several replicas."""

import asyncio

from tests.client import thread_path
from tests.replicas.fleet import TOKEN
from tests.serving import until
from threadyard.testing import Script


async def test_a_queue_keeps_its_order_and_its_clients_when_its_owner_dies(fleet, scripted, thread, new_job):
    job = new_job()
    scripted.add(Script().user(thread).call("runBash", command=job.command).reply("Done.").user("in line").reply("Ok."))
    owner, other, _ = fleet.start(3)

    async with owner.client(TOKEN) as first, other.client(TOKEN) as api:

        async def statuses():
            return [each["status"] for each in (await api.get(f"{thread_path(thread)}/runs")).json()["runs"]]

        async def has(count):
            return len(await statuses()) == count

        async with first.watch(thread, thread):
            await job.started()
        waiting = []
        for number in range(3):
            body = api.body(f"in line {number}") | {"onBusy": "enqueue"}
            waiting.append(asyncio.create_task(api.post(f"{thread_path(thread)}/runs/wait", json=body)))
            await until(lambda: has(len(waiting) + 1))
        owner.kill()
        job.finish()

        answers = [(await each).json() for each in waiting]

        assert [each["messages"][-2]["content"] for each in answers] == [f"in line {n}" for n in range(3)], answers
        assert ([len(each["messages"]) for each in answers], job.starts) == ([6, 8, 10], 1)
        assert await statuses() == ["success"] * 4
