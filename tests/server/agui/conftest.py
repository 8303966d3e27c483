import asyncio
import json
import subprocess
from pathlib import Path

import pytest

from tests.manual import app_of
from tests.npm import node_modules
from tests.patience import PATIENCE
from tests.runs.graphs import GRAPHS
from tests.serving import CODER, Server, write_app

HERE = Path(__file__).parent
BOARD = """\
import operator
from typing import Annotated

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph


class Board(MessagesState):
    notes: Annotated[list[str], operator.add]
    big: list[int]
    _secret: str


def note(state):
    said = state["messages"][-1].content
    big = state.get("big", [2**60 + 1, 2**63 - 1])
    return {"notes": [said], "big": big, "messages": [AIMessage(f"{said} {state.get('_secret')}")]}


graph = StateGraph(Board).add_node(note).add_edge(START, "note")
"""
PLAIN = """\
import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph


class Plain(TypedDict):
    messages: Annotated[list, operator.add]


graph = StateGraph(Plain).add_node("pass", lambda state: {}).add_edge(START, "pass")
"""
MADE = '''\
from langchain.agents import create_agent


def shout(text: str) -> str:
    """Say it louder."""
    return text.upper()


graph = create_agent("openai:gpt-5.4-mini", [shout])
'''
COPYING = """\
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph


async def ask(state):
    reply = await ChatOpenAI(model="gpt-5.4-mini").ainvoke(state["messages"])
    return {"messages": [{"role": "assistant", "content": reply.text}, ("ai", "Anything else?")]}


graph = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask")
"""
GUARDED = """\
from langchain.agents.middleware import ModelRetryMiddleware, PIIMiddleware, ToolCallLimitMiddleware

from threadyard import Agent

middleware = [PIIMiddleware("email"), ToolCallLimitMiddleware(run_limit=5), ModelRetryMiddleware()]
agent = Agent(model="gpt-5.4-mini", middleware=middleware)
"""
APP = CODER | {
    "threadyard.yaml": "permissions: {allow: {bash: [echo, sh]}}\n",
    "src/app/coder/plan.md": "",
    "src/app/coder/subagents/reader/agent.yaml": "model: gpt-5.4-mini\ntools: {allow: [listDir]}\n",
    "src/app/board/index.py": BOARD,
    "src/app/plain/index.py": PLAIN,
    "src/app/guarded/index.py": GUARDED,
    "src/app/copying/index.py": COPYING,
    "src/app/made/index.py": MADE,
}


@pytest.fixture(scope="session")
def npm_packages():
    node_modules()


@pytest.fixture(scope="session")
def server(tmp_path_factory, scripted, npm_packages):
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP | GRAPHS), scripted.url).start()
    yield server
    server.kill()


@pytest.fixture(scope="session")
def guide(tmp_path_factory, scripted, npm_packages):
    """The manual's app, whose runs outlive their clients."""
    server = Server(write_app(tmp_path_factory.mktemp("app"), app_of("ag-ui.md")), scripted.url).start()
    yield server
    server.kill()


@pytest.fixture
def play(server, thread):
    """Run lines of JavaScript as a page. When they call `signal()`, `on_signal` is called."""

    async def play(lines, route="/coder#agent", *, on=server, on_signal=None, thread=thread):
        url = f"{on.url}/agui/{route.replace('/', '%2F').replace('#', '%23')}"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "limit": 1 << 26}
        node = await asyncio.create_subprocess_exec("node", "page.js", url, thread, lines, cwd=HERE, **pipes)
        try:
            async with asyncio.timeout(PATIENCE):
                while (line := await node.stdout.readline()) == b"signal\n":
                    on_signal()
                assert await node.wait() == 0, (await node.stderr.read()).decode()[-3000:]
        finally:
            if node.returncode is None:
                node.kill()
        return json.loads(line)

    return play
