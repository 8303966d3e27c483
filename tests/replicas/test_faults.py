import asyncio
import signal
from contextlib import suppress

import httpx
import pytest

from kind.postgres import query, running_postgres
from tests.client import Turn, code, read_events
from tests.replicas.fleet import OK, TOKEN, Fleet, result_of, settled
from tests.serving import until
from threadyard.storage.replicas import LAPSE_SECONDS
from threadyard.testing import Script

HANDOVER = ("detached", {"reason": "handover"})


async def leave_running(api, thread, text):
    async with api.watch(thread, text):
        pass


async def test_whatever_a_killed_owner_was_doing_its_turns_finish_and_nothing_is_done_twice(fleet, scripted, new_job):
    jobs = {name: new_job() for name in ("command", "tool", "idempotent", "subagent", "approval", "streamed", "waited")}
    script = Script().user("k model").call("listDir").hold("killed").reply("Late.")
    script = script.user("k tool").call("charge", folder=jobs["tool"].folder).reply("Done.")
    script = script.user("k idempotent").call("look", folder=jobs["idempotent"].folder).reply("Done.")
    script = script.user("k subagent").call("task", subagent="helper", input="k child").reply("Done.")
    script = script.user("k child").call("runBash", command=jobs["subagent"].command).reply("", quote_result=True)
    script = script.user("k approval").call("runBash", command=f"env {jobs['approval'].command}").reply("Done.")
    for name in ("command", "streamed", "waited"):
        script = script.user(f"k {name}").call("runBash", command=jobs[name].command).reply("Done.")
    scripted.add(script)
    owner, other = fleet.start(2)
    async with owner.client(TOKEN) as direct, other.client(TOKEN) as api:
        for name in ("model", "command", "tool", "idempotent", "subagent", "streamed"):
            await leave_running(direct, name, f"k {name}")
        await asyncio.gather(
            *(jobs[name].started() for name in ("command", "tool", "idempotent", "subagent", "streamed"))
        )
        await scripted.until_held("killed")
        first_try = asyncio.create_task(direct.wait("waited", "k waited", key="k"))
        await jobs["waited"].started()
        waiting = asyncio.create_task(api.wait("waited", "k waited", key="k"))
        body, headers = (
            api.body("k waited"),
            {"idempotency-key": "k", "x-refuse-after": str(expired := fleet.root / "x")},
        )
        expiring = asyncio.create_task(api.post("/threads/waited/runs/wait", json=body, headers=headers))
        prompts = (await direct.turn("approval", "k approval")).all("interrupt")
        resuming = asyncio.create_task(api.resume("approval", prompts, "once"))
        await jobs["approval"].started()
        async with api.stream("GET", "/threads/streamed/runs/stream") as response:
            events = read_events(response)
            assert (await anext(events)).data["live"]

            expired.touch()
            owner.kill()

            assert [event async for event in events] == [HANDOVER]
        assert (await resuming)[-1] == HANDOVER
        assert code(await expiring) == (503, "run_handed_over")
        with pytest.raises(httpx.TransportError):
            await first_try
        async with api.stream("GET", "/threads/streamed/runs/stream") as response:
            for job in jobs.values():
                job.finish()
            scripted.release("killed")
            again = Turn([event async for event in read_events(response)])

        assert (again[0].name, again.text) == ("state", "Done.")
        assert (await waiting).json()["messages"][-1]["content"] == "Done."
        for name in ("command", "subagent", "approval", "streamed", "waited"):
            assert await result_of(api, name) == OK, name
        assert (await result_of(api, "tool")).startswith("Outcome unknown")
        assert await result_of(api, "idempotent") == "blue"
        await result_of(api, "model")
    assert {name: job.starts for name, job in jobs.items()} == dict.fromkeys(jobs, 1) | {"idempotent": 2}


async def test_an_owner_that_was_frozen_until_it_was_replaced_changes_nothing_and_serves_again(
    fleet, scripted, new_job
):
    running, later, queued = new_job(), new_job(), new_job()
    script = Script().user("f running").call("runBash", command=running.command).reply("Done.")
    script = script.user("f later").hold("frozen").call("runBash", command=later.command).reply("Done.")
    script = script.user("f queued").call("runBash", command=queued.command).reply("Done.")
    scripted.add(script.user("f hello").reply("Hello."))
    owner, other = fleet.start(2)
    async with owner.client(TOKEN) as direct, other.client(TOKEN) as api:
        await direct.turn("idle", "f hello")
        watching = asyncio.create_task(direct.turn("running", "f running"))
        await leave_running(direct, "later", "f later")
        await running.started()
        await scripted.until_held("frozen")

        owner.process.send_signal(signal.SIGSTOP)
        scripted.release("frozen")
        # This one waits in the frozen owner's socket, and is then started by the other replica too.
        forwarded = asyncio.create_task(api.turn("idle", "f queued"))
        await asyncio.gather(later.started(), queued.started())
        owner.process.send_signal(signal.SIGCONT)

        assert (await watching)[-1] == HANDOVER
        for job in (running, later, queued):
            job.finish()
        assert (await forwarded).result["output"] == OK
        assert [await result_of(direct, name) for name in ("running", "later")] == [OK, OK]
        assert (await direct.turn("new", "f hello")).text == "Hello."
        await until(lambda: fleet.owner("new") is owner)
        assert len(await api.messages("idle")) == 6
    assert [job.starts for job in (running, later, queued)] == [1, 1, 1]


async def test_a_tool_that_blocks_the_loop_only_delays_other_runs_and_is_named(fleet, scripted, new_job):
    blocker, tool, command = new_job(), new_job(), new_job()
    script = Script().user("b tool").call("charge", folder=tool.folder).reply("Done.")
    script = script.user("b command").call("runBash", command=command.command).reply("Done.")
    scripted.add(script.user("b block").call("block", folder=blocker.folder).reply("Done."))
    owner, _ = fleet.start(2)
    async with owner.client(TOKEN) as api:
        turns = [asyncio.create_task(api.turn(name, f"b {name}")) for name in ("tool", "command")]
        await asyncio.gather(tool.started(), command.started())

        turns.append(asyncio.create_task(api.turn("block", "b block")))
        await until(lambda: "block (src/tools/block.py, line 8) is blocking the event loop" in owner.log)
        newest = "SELECT max(heartbeat_at) FROM fleet.replicas"
        lapsed = query(fleet.database_url, newest)[0][0] + LAPSE_SECONDS + 2
        await until(lambda: query(fleet.database_url, newest)[0][0] > lapsed)
        for job in (blocker, tool, command):
            job.finish()

        assert [turn.result["output"] for turn in await asyncio.gather(*turns)] == ["blue", OK, "done"]
    assert owner.log.count("is blocking") == 1


async def test_runs_ride_out_a_restart_of_postgres_and_the_loss_of_idle_connections(tmp_path, scripted, new_job):
    job = new_job()
    scripted.add(Script().user("outage").call("runBash", command=job.command).reply("Done."))
    with running_postgres() as postgres:
        fleet = Fleet(tmp_path, postgres.url(), scripted.url)
        try:
            owner, _ = fleet.start(2)
            async with owner.client(TOKEN) as api:
                turn = asyncio.create_task(api.turn("t", "outage"))
                await job.started()

                postgres.stop()
                job.finish()
                assert (await api.get("/readyz")).status_code == 503
                # Until every heartbeat is older than a dead replica's.
                await until(lambda: owner.log.count("The database failed") > 20)
                postgres.start()

                assert (await turn).text == "Done."
                assert (await result_of(api, "t"), job.starts, fleet.owner("t")) == (OK, 1, owner)
                others = "pid <> pg_backend_pid() AND application_name = 'threadyard'"
                assert query(postgres.url(), f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
                assert (await api.turn("u", "outage")).result["output"] == OK
        finally:
            fleet.close()


async def test_a_draining_replica_finishes_short_runs_hands_over_long_ones_and_passes_on_new_ones(
    fleet, scripted, new_job
):
    short, long = new_job(), new_job()
    script = Script().user("d short").call("charge", folder=short.folder).reply("Done.")
    scripted.add(script.user("d long").call("runBash", command=long.command).reply("Done.").user("d new").reply("New."))
    # The long run must be taken over and end within the last part of this, on a busy machine too.
    owner, other = fleet.start(2, THREADYARD_DRAIN_TIMEOUT="30s")
    async with owner.client(TOKEN) as api, other.client(TOKEN) as survivor:
        finishing, waiting = (
            asyncio.create_task(api.turn("short", "d short")),
            asyncio.create_task(api.wait("long", "d long")),
        )
        await asyncio.gather(short.started(), long.started())

        owner.process.send_signal(signal.SIGTERM)

        async def unready():
            return (await api.get("/readyz")).status_code == 503

        await until(unready)
        new = await api.wait("new", "d new")
        assert (new.status_code, new.headers["connection"], fleet.owner("new")) == (200, "close", other)
        short.finish()
        assert (await finishing).result["output"] == "blue"
        await until(lambda: fleet.owner("long") is other, 60)
        long.finish()
        assert (await waiting).json()["messages"][-1]["content"] == "Done."
        assert await asyncio.to_thread(owner.process.wait, 30) == 0
        assert (await result_of(survivor, "long"), long.starts) == (OK, 1)


async def test_a_page_joins_through_another_replica_and_its_tools_outlive_the_owner(fleet, scripted, new_job):
    job = new_job()
    scripted.add(Script().user("p job").call("runBash", command=job.command).call("pick").reply("Done."))
    owner, other = fleet.start(2)
    url, tools = "/agui/%2Fcoder%23agent", [{"name": "pick", "description": "Ask the user."}]
    body = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "p job"}]}
    async with owner.client(TOKEN) as direct, other.client(TOKEN) as api:
        starting = asyncio.create_task(direct.post(url, json=body | {"tools": tools}))
        await job.started()
        async with api.stream("POST", url, json=body | {"messages": []}) as response:
            owner.kill()
            cut = [event.data async for event in read_events(response)]
        with suppress(httpx.TransportError):
            await starting

        async with api.stream("POST", url, json=body | {"messages": []}) as response:
            job.finish()
            rest = [event.data async for event in read_events(response)]
        result = {"id": "a", "role": "tool", "toolCallId": "call_1_0", "content": "red"}
        last = await api.post(url, json=body | {"messages": [*body["messages"], result], "tools": tools})

        assert (cut[1]["messages"], cut[-1]["code"]) == (body["messages"], "handover")
        assert [each["role"] for each in rest[1]["messages"]] == ["user", "assistant"]
        assert [each["toolCallId"] for each in rest if each["type"] == "TOOL_CALL_ARGS"][-1:] == ["call_1_0"]
        assert rest[-1]["outcome"] == {"type": "success", "pendingToolCallIds": ["call_1_0"]}
        assert ("Done." in last.text, job.starts) == (True, 1)


async def test_a_forwarder_that_dies_cancels_nothing(fleet, scripted, new_job):
    job = new_job()
    scripted.add(
        Script().user("w hello").reply("Hello.").user("w job").call("runBash", command=job.command).reply("Done.")
    )
    owner, forwarder = fleet.start(2)
    async with owner.client(TOKEN) as direct, forwarder.client(TOKEN) as api:
        await direct.turn("t", "w hello")
        body = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "w job"}]}
        streaming = asyncio.create_task(api.post("/agui/%2Fcoder%23agent", json=body))
        await job.started()

        forwarder.kill()

        with suppress(httpx.TransportError):
            await streaming
        async with direct.stream("GET", "/threads/t/runs/stream") as response:
            job.finish()
            assert Turn([event async for event in read_events(response)]).text == "Done."
        assert ((await settled(direct, "t"))["status"], job.starts) == ("idle", 1)
