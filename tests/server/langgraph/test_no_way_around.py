"""What an app hides or refuses on Threadyard's own API stays hidden or refused on this one."""

import json
import uuid

import httpx
import pytest

from tests.server.langgraph.apps import PLAIN_APP, events, sdk
from tests.server.langgraph.credentials import refused
from tests.server.langgraph.test_access import POLICY, denying
from tests.server.langgraph.thread_streams import command, subscribed
from tests.serving import Server, write_app
from threadyard.testing import Script

DISCREET = """\
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    _notes: list


@tool(response_format="content_and_artifact")
def look(topic: str):
    "Look a topic up."
    return f"found {topic}", "hidden artifact"


def plan(state):
    look.invoke({"topic": "hidden topic"})
    use = {"type": "tool_use", "id": "own", "name": "look", "input": {"topic": "hidden block"}}
    notes = [
        SystemMessage("hidden prompt"),
        AIMessage([use], tool_calls=[{"id": "own", "name": "look", "args": {"topic": "hidden call"}}]),
        ToolMessage("hidden result", tool_call_id="own"),
    ]
    call = {"id": "open", "name": "look", "args": {"topic": "cats"}}
    return {"_notes": notes, "messages": [AIMessage("Looking.", tool_calls=[call], score="hidden field")]}


graph = StateGraph(State).add_sequence([plan, ("tools", ToolNode([look]))]).add_edge(START, "plan")
"""
ACCOUNT = """\
from typing import TypedDict

from langgraph.graph import START, StateGraph


class State(TypedDict):
    org: str


graph = StateGraph(State).add_node("read", lambda state: state).add_edge(START, "read")
"""
FACTORY = """\
from graphs import steps


def make(config):
    assert "broken" not in config["configurable"]
    return steps
"""
MIDDLEWARE = """\
from threadyard import allow, reject


def middleware(request):
    is_refused = request.params.get("org") == "rival" or request.headers.get("x-reject") == request.route_id
    return reject(418) if is_refused else allow()
"""
APP = PLAIN_APP | {
    "langgraph.json": json.dumps({"graphs": {"made": "./factory.py:make"}}),
    "factory.py": FACTORY,
    "src/app/discreet/index.py": DISCREET,
    "src/app/account/[org]/index.py": ACCOUNT,
    "src/middleware.py": MIDDLEWARE,
    "src/thread_access.py": POLICY,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), scripted.url).start()
    yield server
    assert server.stop() == 0, server.log


@pytest.fixture
async def client(server):
    async with sdk(server) as client:
        yield client


async def test_no_stream_has_a_private_message_a_private_call_or_an_artifact(server, client, thread_id):
    for modes in (["values"], ["updates"], ["messages"], ["messages-tuple"], ["tools"]):
        sent = json.dumps(await events(client.runs.stream(None, "discreet", input={}, stream_mode=modes)))
        assert ("found cats" in sent, "hidden" in sent) == (True, False), sent
    async with subscribed(server, thread_id) as stream:
        await command(server, thread_id, "run.start", assistant_id="discreet", input={})
        await stream.ended()
    assert [each["tool_call_id"] for each in stream.data("tools")] == ["open", "open"]
    assert "hidden" not in json.dumps([stream.events, await client.threads.get_history(thread_id)])


async def test_the_middleware_sees_the_dynamic_segments_in_an_update_of_the_state(client, thread_id):
    await client.runs.wait(thread_id, "account/[org]", input={"org": "own"})
    with refused(418):
        await client.threads.update_state(thread_id, {"org": "rival"})
    steps = [{"updates": [{"values": {"org": org}, "as_node": "__start__"}]} for org in ("rival", "own")]
    with refused(418):
        await client.threads.create(graph_id="account/[org]", supersteps=steps)
    assert await client.runs.wait(thread_id, "account/[org]", input={}) == {"org": "own"}


@pytest.mark.parametrize(("denied", "saved"), [("thread.upload", 404), ("", 200)])
async def test_a_file_in_an_update_of_the_state_is_an_upload(server, client, scripted, denied, saved):
    thread_id = (await client.threads.create(graph_id="coder"))["thread_id"]
    file = {"type": "file", "base64": "aGk=", "mime_type": "text/plain", "filename": "a.txt"}
    update = {"messages": [{"role": "user", "content": [file]}]}
    await client.threads.update_state(thread_id, update, headers=denying(denied))
    scripted.add(Script().user(text := f"read {thread_id}").reply("Done."))
    await client.runs.wait(thread_id, "coder", input={"messages": text}, headers=denying(denied), raise_error=False)

    async with httpx.AsyncClient(base_url=server.url) as http:
        assert (await http.get(f"/threads/{thread_id}/file?path=uploads/a.txt")).status_code == saved


async def test_a_run_that_rolls_others_back_needs_the_right_to_delete_runs(client, thread_id):
    earlier = await client.runs.create(thread_id, "steps", input={}, after_seconds=3600)
    options = {"input": {}, "multitask_strategy": "rollback", "headers": denying("run.delete")}
    with refused(403):
        await client.runs.create(thread_id, "steps", **options)
    with refused(403):
        await client.crons.create_for_thread(thread_id, "steps", schedule="@yearly", **options)
    assert (await client.runs.get(thread_id, earlier["run_id"]))["status"] == "pending"
    await client.runs.wait(None, "steps", **options)


async def test_creating_a_thread_that_exists_neither_changes_nor_shows_it(client, thread_id):
    steps = [{"updates": [{"values": {"log": ["planted"]}, "as_node": "__start__"}]}]
    again = {"thread_id": thread_id, "if_exists": "do_nothing", "graph_id": "steps", "supersteps": steps}
    with refused(404):
        await client.threads.create(**again, headers=denying("thread.get"))
    assert (await client.threads.create(**again))["values"] is None


async def test_a_thread_whose_graph_cannot_be_made_does_not_fail_a_search(client):
    mark = {"mark": str(uuid.uuid4())}
    good, bad = [(await client.threads.create(metadata=mark))["thread_id"] for _ in range(2)]
    await client.runs.wait(good, "made", input={})
    await client.runs.wait(bad, "made", input={}, context={"broken": True}, raise_error=False)

    async def having_values(**options):
        return {
            each["thread_id"]: bool(each["values"]) for each in await client.threads.search(metadata=mark, **options)
        }

    assert await having_values() == {good: True, bad: False}
    assert await having_values(values={"log": ["first"]}) == {good: True}
    assert await having_values(headers={"x-reject": "/made"}) == {good: False, bad: False}


async def test_one_who_is_kept_from_a_route_cannot_change_or_delete_its_assistants(client):
    own, headers = (await client.assistants.create("steps"))["assistant_id"], {"x-reject": "/steps"}
    with refused(418):
        await client.assistants.update(own, graph_id="asking", headers=headers)
    with refused(418):
        await client.assistants.delete(own, headers=headers)
    await client.assistants.update(own, graph_id="asking")
    await client.assistants.set_latest(own, 1)
    with refused(418):
        await client.assistants.set_latest(own, 2, headers=headers)
