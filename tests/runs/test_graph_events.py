"""What an app's own graph streams."""

from collections import defaultdict

import pytest

from tests.runs.graphs import GRAPHS
from tests.serving import Server, write_app
from threadyard.cli.threads.transcript import Transcript
from threadyard.testing import Script

LOOPS = ["/loop#graph", "/nested#graph", "/prebuilt#graph"]


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    server = Server(write_app(tmp_path_factory.mktemp("graphs"), GRAPHS), scripted.url).start()
    yield server
    server.kill()


@pytest.fixture
async def api(server):
    async with server.client() as api:
        yield api


def names(turn):
    return [event.name for event in turn]


@pytest.mark.parametrize("route", [*LOOPS, "/functional#graph"])
async def test_each_call_result_and_token_is_sent_once_in_every_turn(api, scripted, thread, route):
    scripted.add(Script().user("graph sum").call("add", a=1, b=2).reply("It is 3."))
    for _ in range(2):
        turn = await api.turn(thread, "graph sum", route=route)
        assert turn[:-1] == [
            ("tool_call", {"id": "call_0_0", "name": "add", "input": {"a": 1, "b": 2}}),
            ("custom", {"adding": [1, 2]}),
            ("tool_result", {"id": "call_0_0", "name": "add", "output": "3", "status": "success"}),
            ("message", {"id": turn.output["messages"][-1]["id"]}),
            *(("chunk", text) for text in ("It", " is", " 3.")),
        ]


@pytest.mark.parametrize("route", LOOPS)
async def test_across_a_pause_each_result_comes_once_and_after_its_call(api, scripted, thread, route):
    scripted.add(Script().user("graph ask").call("add", a=1, b=2).also("ask").reply("Done."))
    api.route = route
    paused = await api.turn(thread, "graph ask")
    resumed = await api.resume(thread, paused.all("interrupt"), "yes")
    assert [call["name"] for call in paused.all("tool_call")] == ["add", "ask"]
    assert [result["output"] for result in paused.results + resumed.results] == ["3", "yes"]
    assert [call["id"] for call in resumed.all("tool_call")] == [result["id"] for result in resumed.results]


async def test_messages_written_as_dicts_count_and_private_ones_do_not(api, thread):
    for _ in range(2):
        assert (await api.turn(thread, "go", route="/byhand#graph"))[:-1] == [
            ("tool_call", {"id": "c", "name": "look", "input": {}}),
            ("tool_result", {"id": "c", "name": "look", "output": "no", "status": "error"}),
        ]


async def test_two_messages_written_at_once_can_be_told_apart(api, thread, capsys):
    turn, texts, screen = await api.turn(thread, "go", route="/duet#graph"), defaultdict(str), Transcript()
    for event in turn:
        screen.show(event)
        if event.name == "message":
            current = event.data["id"]
        elif event.name == "chunk":
            texts[current] += event.data
    assert texts == {message["id"]: message["content"] for message in turn.output["messages"][1:]}
    assert sorted(texts.values()) == ["a0a1a2", "b0b1b2"]
    assert names(turn).count("message") > 2
    lines = capsys.readouterr().out.splitlines()
    assert '· {"sang": "a"}' in lines
    assert not [line for line in lines if "a" in line.lower() and "b" in line.lower()]


async def test_any_value_can_be_written(api, thread):
    assert (await api.turn(thread, "go", route="/odd#graph")).all("custom") == [
        *("text", None, {"1": [2]}, "2030-01-02", "_w==", "\ufffd", {"value": None}),
        *("<object>", "<list>", "<int>"),
    ]


async def test_an_agents_tool_can_write_too_and_its_text_names_no_message(api, scripted, thread):
    scripted.add(Script().user("agent progress").call("progress").reply("Done."))
    turn = await api.turn(thread, "agent progress", route="/declared#agent")
    assert names(turn) == ["tool_call", "custom", "tool_result", "chunk", "done"]
    assert turn.all("custom") == [{"done": 0.5}]
