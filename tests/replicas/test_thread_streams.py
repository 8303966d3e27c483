"""A thread's streams stay open on one replica, while its runs start, move and end on others."""

import asyncio
import json
from itertools import cycle
from uuid import uuid4

import httpx
import pytest
from langgraph_sdk.client import LangGraphClient

from tests.patience import PATIENCE
from tests.replicas.fleet import TOKEN
from tests.server.langgraph.thread_streams import command, connected, joined, subscribed
from tests.serving import until
from threadyard.testing import Script

pytestmark = pytest.mark.filterwarnings("ignore:.*threads.stream.* is deprecated")

AUTH = {"authorization": f"Bearer {TOKEN}"}


class RoundRobin(httpx.AsyncHTTPTransport):
    """As a Service, it sends each request to the next replica."""

    def __init__(self, servers):
        super().__init__()
        self.ports = cycle([httpx.URL(server.url).port for server in servers])

    async def handle_async_request(self, request):
        request.url = request.url.copy_with(port=next(self.ports))
        return await super().handle_async_request(request)


def client_of(service):
    base = "http://127.0.0.1/langgraph"
    return LangGraphClient(httpx.AsyncClient(base_url=base, headers=AUTH, transport=service))


def said(text):
    return {"messages": [{"role": "user", "content": text}]}


async def test_streams_follow_a_thread_from_any_replica_through_a_stop_and_a_crash(fleet, scripted, new_job):
    """One test, since three servers are dear."""
    owner, stopping, last = fleet.start(3, THREADYARD_DRAIN_TIMEOUT="300s")
    await turns_through_a_service(fleet.servers, scripted)
    await the_owner_checks_the_client_too(owner, last, scripted, new_job())
    await a_websocket_commands_and_follows_a_thread_that_another_replica_has(owner, last, scripted, new_job())
    await a_client_outlives_the_replica_that_it_listens_to(owner, stopping, scripted)
    await a_run_that_is_taken_over_goes_on_in_the_same_stream(owner, last, scripted, new_job())


async def turns_through_a_service(servers, scripted):
    scripted.add(Script().user("Go round.").reply("Round it goes."))
    thread_id = str(uuid4())
    async with client_of(RoundRobin(servers)) as client:
        for turn in (1, 2):
            async with client.threads.stream(thread_id, assistant_id="coder") as thread:
                await thread.run.start(input=said("Go round."))
                [reply] = [each async for each in thread.messages]
                assert (await reply.text, len((await thread.output)["messages"])) == ("Round it goes.", 2 * turn)


async def begin(server, thread_id, scripted, job):
    text = f"Stream {job.folder}."
    scripted.add(Script().user(text).call("runBash", command=job.command).reply("It is done."))
    await command(server, thread_id, "run.start", AUTH, assistant_id="coder", input=said(text))
    await job.started()


async def the_owner_checks_the_client_too(owner, other, scripted, job):
    await begin(owner, thread_id := uuid4(), scripted, job)
    async with subscribed(other, thread_id, headers=AUTH | {"x-refuse-at": "replica-0"}) as stream:
        await stream.reading
    job.finish()
    assert [name for name, _ in stream.pairs] == ["lifecycle", "error"]


async def a_websocket_commands_and_follows_a_thread_that_another_replica_has(owner, other, scripted, job):
    await begin(owner, thread_id := uuid4(), scripted, job)
    async with connected(other, thread_id, AUTH) as socket:
        await socket.subscribe()
        assert (await socket.command("run.start", assistant_id="coder", input=said("Go round.")))["type"] == "success"
        job.finish()
        await socket.ended(2)
    assert socket.data("values")[-1]["messages"][-1]["content"] == "Round it goes."
    assert "It is done." in json.dumps(socket.data("messages"))


async def a_client_outlives_the_replica_that_it_listens_to(owner, stopping, scripted):
    service, thread_id = RoundRobin([stopping]), str(uuid4())
    async with (
        client_of(service) as client,
        subscribed(stopping, thread_id, headers=AUTH) as idle,
        connected(stopping, thread_id, AUTH) as socket,
    ):
        await socket.subscribe()
        await client.threads.create(thread_id=thread_id)
        await client.runs.wait(thread_id, "coder", input=said("Go round."))
        parts = await client.threads.join_stream(thread_id, stream_mode="lifecycle", last_event_id="-")
        assert (await anext(parts)).data["run_id"] == (await anext(parts)).data["run_id"]
        service.ports = RoundRobin([owner]).ports
        # Well within its time to drain, which idle streams must not use up.
        assert await asyncio.wait_for(asyncio.to_thread(stopping.stop), PATIENCE) == 0
        with pytest.raises(httpx.RemoteProtocolError):
            await idle.reading
        assert await socket.closed() == 1012
        run = await client.runs.create(thread_id, "coder", input=said("Go round."))
        assert (await anext(parts)).data == {"run_id": run["run_id"], "attempt": 1}
        await parts.aclose()


async def a_run_that_is_taken_over_goes_on_in_the_same_stream(owner, other, scripted, job):
    async with subscribed(other, thread_id := uuid4(), headers=AUTH) as stream:
        await begin(owner, thread_id, scripted, job)
        async with joined(other, thread_id, headers=AUTH) as modes, subscribed(owner, thread_id, headers=AUTH) as near:
            await until(lambda: all(each.data("tools") for each in (stream, near)) and len(modes.events) > 1)
            assert stream.events == near.events
            owner.kill()
            job.finish()
            await asyncio.gather(stream.ended(), modes.ended())
    numbers = [each["seq"] for each in stream.events]
    assert (stream.phases, job.starts, numbers) == (["running", "completed"], 1, sorted(set(numbers)))
    assert "It is done." in json.dumps(stream.data("messages"))
    assert modes.events[-2]["messages"][-1]["content"] == "It is done."
    async with subscribed(other, thread_id, headers=AUTH, since=near.events[-1]["seq"]) as resumed:
        assert near.events + (await resumed.ended()).events == stream.events
