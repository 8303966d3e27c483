"""Runs as records, and runs that wait for their thread."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.client import Turn, code, read_events, thread_path
from tests.serving import CODER, Server, until, write_app
from threadyard.testing import Script

APP = CODER | {"threadyard.yaml": "", "src/app/double/index.py": "def workflow(input):\n    return 2 * input['n']\n"}


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    scripted.add(Script().user("queued:").reply("Heard."))
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), scripted.url).start()
    yield server
    server.kill()


@pytest.fixture
async def api(server):
    async with server.client() as client:
        yield client


async def runs(api, thread, **query):
    return (await api.get(f"{thread_path(thread)}/runs", params=query)).raise_for_status().json()


async def statuses(api, thread):
    return [each["status"] for each in reversed((await runs(api, thread))["runs"])]


async def asked(api, thread):
    return [each["content"] for each in await api.messages(thread) if each["role"] == "user"]


async def send(api, thread, body, on_busy="enqueue"):
    """The response, as soon as the run is admitted."""
    request = api.build_request("POST", f"{thread_path(thread)}/runs/stream", json=body | {"onBusy": on_busy})
    return await api.send(request, stream=True)


async def output(response):
    return Turn([event async for event in read_events(response)]).output


@asynccontextmanager
async def busy(api, scripted, thread, then=lambda step: step.reply("First.")):
    scripted.add(then(Script().user(thread).hold(thread)))
    first = await send(api, thread, api.body(thread))
    await scripted.until_held(thread)
    yield first
    scripted.release(thread)


async def test_each_run_leaves_a_record_of_how_it_ended(api, scripted, thread):
    script = Script().user(f"fail {thread}").fail(401).reply("No.")
    scripted.add(script.user(f"ask {thread}").call("runBash", command="true").reply("Done."))
    done = await api.wait(thread, "queued: one")
    await api.wait(thread, f"fail {thread}")
    await api.resume(thread, (await api.wait(thread, f"ask {thread}")).json()["interrupts"], "once")

    page = await runs(api, thread, limit=3)
    rest = await runs(api, thread, cursor=page["next_cursor"])

    assert [each["status"] for each in page["runs"]] == ["success", "interrupted", "error"]
    assert "model call failed" in page["runs"][2]["error"]
    first = (await api.get(f"{thread_path(thread)}/runs/{done.headers['x-run-id']}")).json()
    assert rest == {"runs": [first], "next_cursor": None}
    assert first["created_at"] <= first["started_at"] <= first["ended_at"]
    assert first["usage"]["input_tokens"] > 0
    other = (await api.post("/threads")).json()["thread_id"]
    assert code(await api.get(f"/threads/{other}/runs/{first['run_id']}")) == (404, "run_not_found")


async def test_queued_runs_start_in_order_and_one_can_be_taken_out(api, scripted, thread):
    async with busy(api, scripted, thread):
        assert code(await api.wait(thread, "queued: refused")) == (409, "run_in_flight")
        waiting = [await send(api, thread, api.body(f"queued: {number}")) for number in range(3)]
        waiting.append(await send(api, thread, {"route": "/double#workflow", "input": {"n": 2}}))
        cancelled = await api.post(f"{thread_path(thread)}/runs/{waiting[1].headers['x-run-id']}/cancel")
        assert (cancelled.json()["status"], cancelled.json()["started_at"]) == ("cancelled", None)
        assert await statuses(api, thread) == ["running", "pending", "cancelled", "pending", "pending"]

    first, second, third, fourth = [await output(each) for each in waiting]
    assert (len(first["messages"]), second, len(third["messages"]), fourth) == (4, {"cancelled": True}, 6, 4)
    assert await asked(api, thread) == [thread, "queued: 0", "queued: 2"]
    assert (await api.thread(thread))["status"] == "idle"


async def test_interrupting_cancels_what_came_before_and_keeps_every_message(api, scripted, thread):
    async with busy(api, scripted, thread) as first:
        queued = await send(api, thread, api.body("queued: passed over"))
        last = await send(api, thread, api.body("queued: last"), "interrupt")
        assert (await output(last))["messages"][-1]["content"] == "Heard."

    assert [await output(each) for each in (first, queued)] == [{"cancelled": True}] * 2
    assert await asked(api, thread) == [thread, "queued: passed over", "queued: last"]


async def test_a_regeneration_that_is_interrupted_in_the_queue_rewinds_nothing(api, scripted, thread):
    await api.wait(thread, "queued: first")
    point = (await api.get(f"{thread_path(thread)}/history")).json()["checkpoints"][1]["checkpoint_id"]

    async with busy(api, scripted, thread):
        await (await send(api, thread, {"route": api.route, "checkpoint": point})).aclose()
        await output(await send(api, thread, api.body("queued: last"), "interrupt"))

    assert await asked(api, thread) == ["queued: first", thread, "queued: last"]


async def test_a_queue_goes_on_after_a_replica_that_knows_of_none_has_freed_the_thread(api, server, scripted, thread):
    async with busy(api, scripted, thread):
        queued = await send(api, thread, api.body("queued: 7"))
        server.query("UPDATE threads SET run_id = NULL, status = 'idle' WHERE id = ?", thread)

        assert (await output(queued))["messages"][-1]["content"] == "Heard."


async def test_the_queue_waits_for_a_parked_turn(api, scripted, thread):
    async with busy(api, scripted, thread, lambda step: step.call("runBash", command="true").reply("Ran.")) as first:
        queued = await send(api, thread, api.body("queued: after"))
    prompts = Turn([event async for event in read_events(first)]).all("interrupt")
    assert await statuses(api, thread) == ["interrupted", "pending"]

    await api.resume(thread, prompts, "once")

    assert [each["content"] for each in (await output(queued))["messages"][-3:]] == ["Ran.", "queued: after", "Heard."]


async def test_a_queue_is_bounded_and_goes_with_its_thread(api, server, scripted, thread):
    async with busy(api, scripted, thread):
        body = api.body("queued: never") | {"onBusy": "enqueue"}
        waiting = asyncio.create_task(api.post(f"{thread_path(thread)}/runs/wait", json=body))
        await until(lambda: server.query("SELECT id FROM runs WHERE thread_id = ? AND status = 'pending'", thread))
        for _ in range(99):
            await (await send(api, thread, body)).aclose()
        assert code(await api.post(f"{thread_path(thread)}/runs/wait", json=body)) == (429, "too_many_runs")

        await api.delete_thread(thread)

        assert code(await waiting) == (404, "thread_not_found")
    assert server.query("SELECT id FROM runs WHERE thread_id = ?", thread) == []


async def test_a_cancel_just_after_the_post_keeps_the_message(api, scripted, thread):
    scripted.add(Script().user(thread).delay(30).reply("Never."))
    texts = [f"{thread} {number}" for number in range(25)]

    for text in texts:
        sent = asyncio.create_task(api.wait(thread, text))
        while (await api.post(f"{thread_path(thread)}/cancel")).is_error:
            pass
        assert code(await sent) == (409, "run_cancelled")

    assert await asked(api, thread) == texts


async def test_queued_runs_survive_a_crash(api, server, scripted, thread):
    async with busy(api, scripted, thread):
        for body in (api.body("queued: a"), {"route": "/double#workflow", "input": {"n": 1}}, api.body("queued: b")):
            await (await send(api, thread, body)).aclose()
        server.kill()

    async with server.start().client() as api:

        async def all_ended():
            return await statuses(api, thread) == ["success"] * 4

        await until(all_ended)
        assert await asked(api, thread) == [thread, "queued: a", "queued: b"]
