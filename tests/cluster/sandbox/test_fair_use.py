"""At the quota, an idle sandbox gives way and a busy one does not."""

import asyncio

import pytest

from tests.cluster.controller.test_pool import full_pool
from tests.cluster.sandbox.providers import provider_factory
from tests.cluster.turns.test_sandbox_api import SPEC
from tests.cluster.waiting import eventually
from tests.databases import copy_sqlite
from tests.fair_use.replicas import replica
from threadyard.sandbox.kubernetes.release import release_if
from threadyard.specs.sandboxthread import BUSY_UNTIL
from threadyard.storage.database import open_database
from threadyard.testing.conformance import run


async def asleep(app):
    found = await app.cluster.list("SandboxThread", app.sandbox_ns)
    return {each["spec"]["threadId"] for each in found if each.get("status", {}).get("phase") == "Suspended"}


@pytest.fixture
async def database(tmp_path):
    copy_sqlite(tmp_path)
    async with open_database(tmp_path) as database:
        yield database


async def test_a_new_thread_takes_the_place_of_a_warm_pod_and_then_of_the_longest_idle(make_app):
    app = await make_app(**SPEC, sandbox={"warm": 1, "quota": {"sandboxes": 2}})
    async with app.client() as client:

        async def shell(thread, command):
            answer = await client.post(f"/threads/{thread}/commands", json={"command": command})
            return answer.raise_for_status().json()["stdout"]

        await shell("old", "echo kept >note")
        await shell("newer", "touch /tmp/alive")
        assert await asleep(app) == set()
        # A slow command's mark lingers.
        old = await app.sandbox_of("old")
        await eventually(old.get, lambda found: BUSY_UNTIL not in found["metadata"].get("annotations", {}))

        await shell("new", "true")
        assert await asleep(app) == {"old"}

        await shell("newer", "true")
        await (await app.sandbox_of("new")).sleep()
        await full_pool(app, 1)
        assert await shell("old", "cat note") == "kept\n"
        assert await shell("newer", "ls /tmp") == "alive\n"
        [row] = (await client.get("/usage")).json()["usage"]
        assert row["sandbox_seconds"] > 0


async def test_replicas_stop_as_many_as_are_needed_and_never_one_in_use(make_app, database):
    app = await make_app(replicas=0, sandbox={"quota": {"cpu": "4"}})
    make = await provider_factory(app)
    async with (
        replica("one", make(), database, 50) as one,
        replica("two", make(), database, 50) as two,
        two.using("busy") as busy,
    ):
        await run(busy, "touch /tmp/alive")
        await asyncio.gather(one.touch("a"), one.touch("b"))
        spared = await one.touch("spared")
        await one.sandboxes.occupancy._let_go(0)

        await asyncio.gather(one.touch("x"), one.touch("x"), two.touch("y"))
        assert await asleep(app) == {"a", "b"}

        provider, refused = one.sandboxes.provider, asyncio.Event()

        async def make_room(ask=provider.make_room):
            if not (made := await ask()):
                refused.set()
            return made

        provider.make_room = make_room
        async with two.using("y"), one.using("spared") as sandbox:
            async with two.using("x"):
                waiting = asyncio.create_task(one.touch("last"))
                await asyncio.wait([waiting, asyncio.create_task(refused.wait())], return_when=asyncio.FIRST_COMPLETED)
                assert (await asleep(app), waiting.done()) == ({"a", "b"}, False)
            await waiting
            assert (await asleep(app), sandbox.instance_id) == ({"a", "b", "x"}, spared)
        assert (await run(busy, "ls /tmp")).stdout == "alive\n"

        # A replica that stalls between its claim and its write, while another connects.
        name, answers = (await app.sandbox_of("y")).name, [True, False]

        async def is_idle():
            async with provider.open(name, "y"):
                return answers.pop(0)

        assert not await release_if(two.sandboxes.provider._api, name, is_idle)
        assert (answers, await asleep(app)) == ([], {"a", "b", "x"})
