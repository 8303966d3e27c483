import pytest

from tests.inspector.running import Inspector, chromium
from tests.runs.graphs import DUET
from tests.serving import Server, write_app
from threadyard.client import Client

TOKEN = "the-apps-own-token"
GRAPH = """\
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from typing_extensions import TypedDict


class State(TypedDict):
    colour: object
    messages: list


def speak(state):
    call = {"id": "1", "type": "function", "function": {"name": "mix", "arguments": '{"base": "blue"}'}}
    return {"messages": [{"role": "assistant", "content": None, "tool_calls": [call]}]}


def ask(state):
    return {"colour": interrupt("Which colour?")}


graph = StateGraph(State).add_sequence([speak, ask]).add_edge(START, "speak").compile()
"""
APP = {
    "threadyard.yaml": "permissions: {allow: {bash: [sh, echo]}}\nserver: {sandboxApi: {ports: true}}\n",
    "workspace/notes/seed.txt": "from the app\n",
    "src/app/coder/agent.yaml": "model: gpt-5.4-mini\nmemory: {scope: [route]}\n",
    "src/app/coder/plan.md": "",
    "src/app/coder/subagents/helper/agent.yaml": "model: gpt-5.4-mini\ntools: {allow: [runBash]}\n",
    "src/app/greet/[name]/index.py": "def workflow(input):\n    return {'greeting': input['word'] + input['name']}\n",
    "src/app/exact/agent.yaml": "model: gpt-5.4-mini\ntools: {approve: [double]}\n",
    "src/app/exact/tools/double.py": 'def double(number: int, note: str):\n    "Double."\n    return 2 * number\n',
    "src/app/typed/index.py": "def workflow(input):\n    return {'sent': repr(input), 'back': input}\n",
    "src/app/paint/index.py": GRAPH,
    # It never ends, so that the page shows what it drew from events.
    "src/app/duet/index.py": DUET + "async def wait(state): await asyncio.Future()\n"
    "graph.add_node(wait).add_edge('a', 'wait')\n",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), scripted.url, THREADYARD_TOKEN=TOKEN).start()
    yield server
    server.kill()


@pytest.fixture(scope="module")
def app(server):
    """Another client of the same app."""
    return Client(server.url, TOKEN)


@pytest.fixture(scope="module")
def inspector(tmp_path_factory, server):
    with Inspector(tmp_path_factory.mktemp("elsewhere"), "--url", server.url, THREADYARD_TOKEN=TOKEN) as inspector:
        yield inspector


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, inspector):
    """Every test also shows that the page raises nothing, and asks nothing of any other origin."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}, timezone_id="UTC") as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda request: inspector.origin in request.url or faults.append(request.url))
        page.goto(inspector.link)
        page.get_by_role("heading", name="New thread").wait_for()
        yield page
    assert faults == []
