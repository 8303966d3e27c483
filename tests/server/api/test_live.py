"""Cancelling, reattaching, the limits on runs, and expiry."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.client import Turn, code, read_events, thread_path
from tests.serving import CODER, until
from threadyard.agents.events import Chunk, ToolResult
from threadyard.runs.events.endings import Completed, Detached
from threadyard.runs.events.feed import MAX_BACKLOG_SIZE, MAX_TURN_SIZE, MAX_VIEWERS, Feed
from threadyard.testing import Script

BY_HEADER = """
from threadyard import allow

def middleware(request):
    return allow(tenant=request.headers.get("x-tenant", ""))
"""


@asynccontextmanager
async def attached(api, thread):
    async with api.stream("GET", f"{thread_path(thread)}/runs/stream") as response:
        assert response.status_code == 200, await response.aread()
        yield read_events(response)


async def test_a_cancel_in_mid_tool_kills_the_command_and_the_next_turn_works(api, shared_server, scripted, thread):
    scripted.add(Script().user("wait to be cancelled").call("runBash", command="echo $$ > pid; sleep 600").reply("No."))
    async with api.watch(thread, "wait to be cancelled") as events:
        await until(lambda: (folder := shared_server.sandbox(thread)) and (folder / "workspace/pid").exists())
        cancelled = await api.post(f"{thread_path(thread)}/cancel")
        assert cancelled.json() == {"thread_id": thread, "status": "interrupted"}
        assert Turn([event async for event in events]).output == {"cancelled": True}
    assert (await api.thread(thread))["status"] == "interrupted"
    assert code(await api.post(f"{thread_path(thread)}/cancel")) == (409, "no_run_in_flight")
    assert code(await api.post("/threads/never/cancel")) == (404, "thread_not_found")

    scripted.add(Script().user("is it dead").call("runBash", command='kill -0 "$(cat pid)"').reply("Yes."))
    turn = await api.turn(thread, "is it dead")
    assert (turn.result["output"]["exitCode"], turn.text) == (1, "Yes.")


async def test_of_50_simultaneous_runs_one_is_admitted(api, scripted, thread):
    scripted.add(Script().user("one of fifty").hold("fifty").reply("Me."))
    calls = [asyncio.create_task(api.wait(thread, "one of fifty")) for _ in range(50)]
    await until(lambda: sum(call.done() for call in calls) == 49)
    scripted.release("fifty")
    assert sorted(answer.status_code for answer in await asyncio.gather(*calls)) == [200] + [409] * 49


async def test_a_viewer_that_reattaches_gets_the_anchor_the_turn_so_far_and_the_rest(api, scripted, thread):
    scripted.add(Script().user("earlier turn").reply("Before."))
    scripted.add(Script().user("rejoin me").call("listDir").hold("rejoin", after_chunks=3).reply("a b c d e f"))
    await api.turn(thread, "earlier turn")
    async with api.watch(thread, "rejoin me") as first:
        while (await anext(first)).name != "chunk":
            pass
    async with AsyncExitStack() as stack:
        events = await stack.enter_async_context(attached(api, thread))
        name, state = await anext(events)
        viewers = [await stack.enter_async_context(attached(api, thread)) for _ in range(MAX_VIEWERS)]
        crowd = [await anext(viewer) for viewer in viewers]
        scripted.release("rejoin")
        rest = Turn([event async for event in events])
    assert (name, state["live"], state["resume"], state["input"]) == (
        "state",
        True,
        False,
        api.body("rejoin me")["input"],
    )
    assert [message["content"] for message in state["values"]["messages"]] == ["earlier turn", "Before."]
    assert [entry["type"] for entry in state["turn"]] == ["tool_call", "tool_result", "chunk"]
    assert state["turn"][-1]["data"] + rest.text == "a b c d e f"
    assert crowd[-1] == ("detached", {"reason": "capacity"})

    async with attached(api, thread) as events:
        (_, state), done = [event async for event in events]
    assert (state["live"], state["values"]["messages"][-1]["content"]) == (False, "a b c d e f")
    assert done == ("done", {"output": None})


async def test_after_a_restart_the_state_frame_holds_the_input_once(start_server, scripted, thread):
    scripted.add(Script().user("across a restart").call("listDir").hold("restart").reply("Done."))
    server = start_server()
    async with server.client() as api, api.watch(thread, "across a restart"):
        await scripted.until_held("restart")
        server.kill()
    async with server.start().client() as api, attached(api, thread) as events:
        _, state = await anext(events)
        scripted.release("restart")
        assert Turn([event async for event in events]).text == "Done."
    assert state["resume"] is True
    assert [message["role"] for message in state["values"]["messages"]] == ["user", "assistant", "tool"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.none() | st.text("ab", min_size=1) | st.just("c" * 3000), max_size=20), st.integers(0, 20))
def test_whenever_a_viewer_joins_it_sees_each_token_once_in_order(tokens, joins_at):
    def flat(events):
        return "".join(event.text if isinstance(event, Chunk) else "|" for event in events)

    async def play():
        events = [Chunk(token) if token else ToolResult("id", "tool", "", "success") for token in tokens]
        feed = Feed("run")
        for event in events[:joins_at]:
            feed.publish(event)
        with feed.watch(feed.position) as viewer, feed.watch() as retried:
            so_far = feed.turn()
            for event in events[joins_at:]:
                feed.publish(event)
            feed.end(Completed(None))
            assert flat([*so_far, *(await viewer.take(1))[:-1]]) == flat((await retried.take(1))[:-1]) == flat(events)

    asyncio.run(play())


async def test_large_events_drop_the_kept_turn_and_a_viewer_that_never_reads():
    feed = Feed("run")
    with feed.watch() as viewer:
        for _ in range(MAX_BACKLOG_SIZE // MAX_TURN_SIZE + 2):
            feed.publish(ToolResult("id", "tool", "x" * MAX_TURN_SIZE, "success"))
        assert (feed.turn(), await viewer.take(1)) == (None, [Detached("overflow")])


async def test_limits_refuse_one_caller_and_then_the_server_and_leave_nothing_behind(start_server, scripted):
    config = "permissions: {mode: bypass}\nserver: {limits: {runs: 2, runsPerCaller: 1, sandboxesPerCaller: 1}}\n"
    server = start_server(CODER | {"threadyard.yaml": config, "src/middleware.py": BY_HEADER})
    scripted.add(Script().user("take a slot").hold("slots").reply("Done."))
    scripted.add(Script().user("use a sandbox").call("listDir").reply("Done."))
    async with server.client() as ann, server.client() as bob, server.client() as eve:
        for name, client in {"ann": ann, "bob": bob, "eve": eve}.items():
            client.headers["x-tenant"] = name
        async with ann.watch("a1", "take a slot") as first:
            assert code(await ann.wait("a2", "take a slot")) == (429, "too_many_runs")
            async with bob.watch("b1", "take a slot") as second:
                busy = await eve.wait("e1", "take a slot")
                scripted.release("slots")
                assert [[event async for event in events][-1].name for events in (first, second)] == ["done"] * 2
        assert (code(busy), busy.headers["retry-after"]) == ((503, "server_busy"), "1")
        assert server.query("SELECT id FROM threads ORDER BY id") == [("a1",), ("b1",)]

        uses = [(ann, "a1"), (ann, "a2"), (bob, "b1")]
        results = [(await client.turn(thread, "use a sandbox")).result for client, thread in uses]
        assert [result["status"] for result in results] == ["success"] * 3
        assert server.query("SELECT thread_id FROM awake_sandboxes ORDER BY 1") == [("a2",), ("b1",)]


async def test_an_unused_thread_expires_with_its_sandbox_and_a_busy_one_does_not(start_server, scripted):
    server = start_server(CODER | {"threadyard.yaml": "server: {threadRetention: 1h}\n"})
    scripted.add(Script().user("grow old").call("listDir").reply("Done."))
    scripted.add(Script().user("stay busy").hold("busy").reply("Done."))
    async with server.client() as api, api.watch("busy", "stay busy"):
        for thread in ("old", "recent"):
            await api.turn(thread, "grow old")
        sandbox = server.sandbox("old")
        server.query("UPDATE threads SET updated_at = updated_at - 7200 WHERE id != 'recent'")
        await until(lambda: server.query("SELECT id FROM threads ORDER BY id") == [("busy",), ("recent",)])
        scripted.release("busy")
    assert not sandbox.exists()
    assert server.query("SELECT * FROM checkpoints WHERE thread_id = 'old'") == []
