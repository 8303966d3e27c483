"""Bodies that are small to send and costly to judge, against a real server whose peak memory is read."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.agents.authoring import AGENT
from tests.client import code
from tests.serving import FreshServer, write_app

MODELS = """
from pydantic import BaseModel

class Item(BaseModel, extra="forbid"):
    a: int
    b: int
    c: int
    d: int

class State(BaseModel):
    items: list[Item] = []
    named: dict[str, Item] = {}
"""
WORKFLOW = """
def workflow(input: State):
    if input.named:
        raise KeyError(*input.named)
    return len(input.items)
"""
GRAPH = """
from langgraph.graph import START, StateGraph

graph = StateGraph(State).add_node("keep", lambda state: {}).add_edge(START, "keep").compile()
"""
CHAT = GRAPH.replace("START, S", "START, MessagesState, S").replace("(State)", "(MessagesState)")
APP = {
    "src/app/coder/agent.yaml": AGENT,
    "src/app/coder/state.py": MODELS,
    "src/app/flow/index.py": MODELS + WORKFLOW,
    "src/app/own/index.py": MODELS + GRAPH,
    "src/app/chat/index.py": CHAT,
}
RUN, AGUI = "/threads/t/runs/wait", "/agui/%2Fcoder%23agent"
ITEM = {"a": 1, "b": 1, "c": 1, "d": 1}
CALL = {"id": "c", "name": "a", "args": {}}
LONG = "k" * 5_000_000
ALLOWED_GROWTH_MIB = 150
# Python's own objects for a body of tiny strings, once parsed, are nearly twenty times its size.
ALLOWED_GROWTH_A_MIB = 24


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    # Left to itself, glibc moves this with each large block that is freed, and a peak depends on earlier requests.
    root, allocator = write_app(tmp_path_factory.mktemp("hostile"), APP), {"MALLOC_MMAP_THRESHOLD_": "131072"}
    server = FreshServer(root, scripted.url, **allocator).start()
    yield server
    assert server.stop() == 0, server.log


@pytest.fixture
async def api(server):
    async with server.client() as client:
        yield client


def run(route="/coder#agent", **input):
    return RUN, {"route": route, "input": input}


def agui(**fields):
    return AGUI, {"threadId": "t", "runId": "r", "messages": [], **fields}


def keys(count, value=0):
    return dict.fromkeys(map(str, range(count)), value)


MANY = 200_000
SHAPES = {
    "messages": lambda: run(messages=[{}] * MANY),
    "more objects than a body may have": lambda: run(messages=[{}] * 2_500_000),
    "as many numbers as fit": lambda: run(messages=[0] * 4_000_000),
    "as many strings as fit": lambda: run(messages=["[{"] * 1_600_000),
    "as many keys as fit": lambda: run(**keys(750_000)),
    "parts": lambda: run(messages=[{"role": "user", "content": [0] * MANY}]),
    "unknown input": lambda: run(**keys(MANY)),
    "state": lambda: run(items=[{}] * MANY),
    "under a long key": lambda: run(named={"k" * 100_000: keys(5000)}),
    "workflow": lambda: run("/flow#workflow", named=keys(MANY, {})),
    "graph": lambda: run("/own#graph", items=[{}] * MANY),
    "ag-ui messages": lambda: agui(messages=[{"role": "user"}] * (MANY // 2)),
    "ag-ui parts": lambda: agui(messages=[{"id": "m", "role": "user", "content": [{}] * MANY}]),
    "resume": lambda: ("/threads/t/resume", {"route": "/coder#agent", "resume": [{}] * MANY}),
    "thread": lambda: ("/threads", keys(MANY)),
    "browse": lambda: ("/memory/browse", keys(MANY)),
    "search": lambda: ("/memory/search", keys(MANY)),
    "valid messages": lambda: run(messages=[{"role": "user", "content": "x"}] * 80_000),
    "valid calls": lambda: run(messages=[{"role": "assistant", "content": "", "tool_calls": [CALL] * 6000}] * 2),
    "a graph's valid messages": lambda: run("/chat#graph", messages=["x"] * MANY),
}


def peak_mib(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) // 1024


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize("shape", SHAPES)
async def test_a_great_many_items_are_refused_in_bounded_memory(server, api, shape):
    path, body = SHAPES[shape]()
    content = json.dumps(body, separators=(",", ":"))
    # This resets the peak.
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
    before = peak_mib(server)

    answer = await api.post(path, content=content)

    assert peak_mib(server) - before < max(ALLOWED_GROWTH_MIB, ALLOWED_GROWTH_A_MIB * len(content) / 2**20)
    assert (code(answer), len(answer.content) < 2000) == ((400, "invalid_request"), True)


async def test_many_valid_items_and_text_that_looks_like_them_are_taken(api):
    path, body = run(
        "/flow#workflow", items=[ITEM] * 100_000, vectors=[[0.5] * 1536] * 200, text='\\",[{' * 300_000 + "\\"
    )
    assert (await api.post(path, json=body)).json() == 100_000


async def test_an_error_is_short_whatever_it_quotes(api):
    path, body = run()
    tag = {"route": "r", "resume": [{"status": LONG}]}
    posts = [(path, body | {LONG: 1}), run(**{LONG: 1}), ("/threads/t/resume", tag), agui(messages=[{"role": LONG}])]
    posts.append((f"/agui/{'r' * 30_000}", agui(messages=[{"id": "m", "role": "user", "content": "hi"}])[1]))
    answers = [await api.post(path, json=body) for path, body in posts]

    assert [(each.status_code, len(each.content) < 3000) for each in answers] == [*[(400, True)] * 4, (404, True)]
    assert answers[0].json()["error"]["message"].endswith("kkk: Extra inputs are not permitted.")


async def test_a_runs_error_is_short_in_its_answer_its_thread_and_the_log(server, api):
    answer = await api.post("/threads/failing/runs/wait", json=run("/flow#workflow", named={LONG: ITEM})[1])

    assert (code(answer), len(answer.content) < 3000) == ((500, "run_failed"), True)
    error = (await api.thread("failing"))["last_error"]
    assert (error[:14], len(error) < 3000) == ("KeyError: 'kkk", True)
    assert ("in workflow" in server.log, len(server.log) < 30_000) == (True, True)
