"""A thread's history, and branching from it, as a client meets them."""

import asyncio
import json

import pytest

from tests.client import code, thread_path
from tests.serving import CODER, Server, write_app
from threadyard.testing import Script

NOTES = """\
from langgraph.graph import START, MessagesState, StateGraph


class State(MessagesState):
    note: str


builder = StateGraph(State).add_node("write", lambda state: {"note": state["note"] + "!"})
inner = builder.add_edge(START, "write").compile()
graph = StateGraph(State).add_node("outer", lambda state: inner.invoke(state)).add_edge(START, "outer")
"""
OWN_MEMORY = """\
from langgraph.graph import START, MessagesState, StateGraph

inner = StateGraph(MessagesState).add_node("none", lambda _: {}).add_edge(START, "none").compile(checkpointer=True)
graph = StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner")
"""
TEAM = "from threadyard import Context\n\n\nasync def team(ctx: Context):\n    return dict(ctx.params)\n"
APP = CODER | {
    "src/app/remembers/index.py": OWN_MEMORY,
    "src/app/teams/[team]/agent.yaml": "model: gpt-5.4-mini\n",
    "src/tools/team.py": TEAM,
    "threadyard.yaml": "permissions: {allow: {bash: [sh]}}\nserver: {history: {runs: 4}}\n",
    "src/app/coder/state.py": "from pydantic import BaseModel\n\n\nclass State(BaseModel):\n    topic: str = ''\n",
    "src/app/notes/index.py": NOTES,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    scripted.add(Script().user("history:").reply("Heard."))
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), scripted.url).start()
    yield server
    server.kill()


@pytest.fixture
async def api(server):
    async with server.client() as client:
        yield client


async def history(api, thread):
    checkpoints, query = [], {"limit": 4}
    while True:
        page = (await api.get(f"{thread_path(thread)}/history", params=query)).raise_for_status().json()
        checkpoints += page["checkpoints"]
        if page["next_cursor"] is None:
            return checkpoints
        query["cursor"] = page["next_cursor"]


async def run(api, thread, body):
    return await api.post(f"{thread_path(thread)}/runs/wait", json={"route": api.route} | body)


def texts(values):
    return [message["content"] for message in values["messages"]]


@pytest.mark.parametrize("kept", [[], ["history: one", "Heard."]], ids=["the first message", "a later one"])
async def test_editing_a_message_branches_and_the_old_branch_stays(api, thread, kept):
    for text in ("history: one", "history: two"):
        await api.wait(thread, text)
    before = await history(api, thread)
    point = next(each["checkpoint_id"] for each in before if texts(each["values"]) == kept)

    edited = (await run(api, thread, api.body("history: edited") | {"checkpoint": point})).json()
    following = (await api.wait(thread, "history: next")).json()

    assert texts(edited) == [*kept, "history: edited", "Heard."]
    assert texts(following) == [*texts(edited), "history: next", "Heard."]
    after = await history(api, thread)
    assert (after[0]["values"], after[-len(before) :]) == (following, before)
    assert {each["parent_checkpoint_id"] for each in after} <= {None, *(each["checkpoint_id"] for each in after)}


@pytest.mark.parametrize("step", ["model", "tools"])
async def test_regenerating_runs_the_command_again_and_rolls_back_no_file(api, scripted, thread, step):
    scripted.add(Script().user(thread).call("runBash", command="sh -c 'echo x >> log; wc -l < log'").reply("Done."))
    await api.wait(thread, thread)
    point = next(each["checkpoint_id"] for each in reversed(await history(api, thread)) if each["next"] == [step])

    for count in (2, 3):
        messages = (await run(api, thread, {"checkpoint": point})).json()["messages"]
        assert (len(messages), int(json.loads(messages[2]["content"])["stdout"])) == (4, count)


async def test_regenerating_takes_the_routes_segments(api, scripted, thread):
    scripted.add(Script().user(thread).call("team").reply("", quote_result=True))
    route = "/teams/[team]#agent"
    await run(api, thread, {"route": route, "input": {"team": "red", **api.body(thread)["input"]}})
    point = next(each["checkpoint_id"] for each in await history(api, thread) if each["next"] == ["tools"])

    again = (await run(api, thread, {"route": route, "checkpoint": point, "input": {"team": "red"}})).json()

    assert [json.loads(text) for text in texts(again)[2:]] == [{"team": "red"}] * 2


@pytest.mark.parametrize("route", ["/coder#agent", "/remembers#graph"])
async def test_another_routes_steps_and_a_subgraph_that_remembers_are_not_regenerated(api, thread, route):
    await api.wait(thread, "history: one", route=route)
    point = (await history(api, thread))[1]["checkpoint_id"]

    refused = await run(api, thread, {"route": "/remembers#graph", "checkpoint": point})

    assert code(refused) == (409, "cannot_regenerate")


async def test_a_branch_leaves_a_parked_turn_and_its_approval_behind(api, scripted, thread):
    scripted.add(Script().user(thread).call("runBash", command="printf asked").reply("Done."))
    asked = (await api.wait(thread, thread)).json()["interrupts"]
    first = (await history(api, thread))[-1]["checkpoint_id"]

    edited = (await run(api, thread, api.body("history: instead") | {"checkpoint": first})).json()

    assert texts(edited) == ["history: instead", "Heard."]
    assert code(await api.answer(thread, asked, "once")) == (409, "stale_interrupt")


async def test_a_branch_is_taken_over_without_branching_again(api, server, scripted, thread):
    scripted.add(Script().user(thread).call("runBash", command="sh -c 'echo x >> log'").hold(thread).reply("Done."))
    await api.wait(thread, "history: one")
    first = (await history(api, thread))[-1]["checkpoint_id"]
    running = asyncio.create_task(run(api, thread, api.body(thread) | {"checkpoint": first}))
    await scripted.until_held(thread)

    server.kill()
    await asyncio.gather(running, return_exceptions=True)
    scripted.release(thread)
    async with server.start().client() as api:
        await api.get(f"{thread_path(thread)}/runs/stream")
        assert [each["role"] for each in await api.messages(thread)] == ["user", "assistant", "tool", "assistant"]
    assert (server.sandbox(thread) / "workspace/log").read_text() == "x\n"


async def test_a_checkpoint_of_another_thread_is_not_found(api, thread):
    await api.wait(thread, "history: private")
    point = (await history(api, thread))[0]["checkpoint_id"]

    assert code(await run(api, f"other {thread}", {"checkpoint": point})) == (404, "checkpoint_not_found")
    assert code(await api.get(thread_path(f"other {thread}"))) == (404, "thread_not_found")


async def test_a_message_that_a_client_rewrites_by_its_id_stays_in_the_history(api, thread):
    first = (await api.wait(thread, "history: as it was")).json()["messages"][0]
    messages = [first | {"content": "history: rewritten"}, {"role": "user", "content": "history: go on"}]

    state = (await run(api, thread, {"input": {"messages": messages}})).json()

    assert texts(state)[0] == "history: rewritten"
    assert ["history: as it was", "Heard."] in [texts(each["values"]) for each in await history(api, thread)]


async def test_two_routes_keep_each_others_fields_and_a_sync_node_can_call_a_subgraph(api, thread):
    topic, note = "t" * 1000, "short"
    await run(api, thread, {"input": {"topic": topic, **api.body("history: one")["input"]}})
    await run(api, thread, {"route": "/notes#graph", "input": {"note": note}})

    assert (await api.wait(thread, "history: two")).json()["topic"] == topic
    assert (await run(api, thread, {"route": "/notes#graph", "input": {"messages": []}})).json()["note"] == "short!!"


async def test_a_retry_gets_its_own_runs_result_until_that_leaves_the_history(api, thread):
    first = (await api.wait(thread, "history: keyed", key="k")).json()
    for _ in range(3):
        await api.wait(thread, "history: later")
    assert (await api.wait(thread, "history: keyed", key="k")).json() == first

    last = (await api.wait(thread, "history: later")).json()

    assert code(await api.wait(thread, "history: keyed", key="k")) == (410, "result_expired")
    assert (len(last["messages"]), len({each["run_id"] for each in await history(api, thread)})) == (10, 4)
    assert len((await api.get(f"{thread_path(thread)}/runs")).json()["runs"]) == 5
