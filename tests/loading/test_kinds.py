import pytest

from tests.client import read_events, thread_path
from tests.manual import app_of
from tests.serving import Server, write_app
from threadyard.testing import Script

STATE = """
import datetime, uuid
from pydantic import BaseModel, Field
class Due(BaseModel):
    on: datetime.date
class State(BaseModel):
    ticket: uuid.UUID = Field(default_factory=uuid.uuid4)
    due: Due | None = None
"""
GRAPH = """
from dataclasses import dataclass
from typing import Annotated, TypedDict
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
@dataclass
class Own:
    tone: str = "plain"
class State(MessagesState):
    log: Annotated[list, DeltaChannel(lambda log, writes: log + [item for write in writes for item in write])]
    _secret: str
def note(state, config, runtime):
    return {"log": [config["configurable"]["thread_id"], runtime.context.tone], "_secret": "x"}
workflow = StateGraph(State, context_schema=Own).add_node(note).add_edge(START, "note")
graph = workflow.compile(InMemorySaver())
"""
CHAIN = """
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
chain = ChatPromptTemplate([("user", "Chain {topic}")]) | ChatOpenAI(model="gpt-5.4-mini") | StrOutputParser()
"""
APP = {
    **app_of("routes.md"),
    **app_of("langgraph.md"),
    "src/app/due/agent.yaml": "model: gpt-5.4-mini",
    "src/app/due/state.py": STATE,
    "src/app/plain/state.py": STATE,
    "src/app/plain/index.py": "def workflow(state): return state.due and [state.due.on]",
    "src/app/own/index.py": GRAPH,
    "src/app/chain/index.py": CHAIN,
    "workspace/": "",
}
HELLO = [{"role": "user", "content": "Kinds hello"}]


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    scripted.add(Script().user("Kinds hello").reply("Hi."))
    scripted.add(Script().user("Chain owls").reply("Owls hunt at night."))
    server = Server(write_app(tmp_path_factory.mktemp("kinds"), APP), scripted.url).start()
    yield server
    server.kill()


@pytest.fixture
async def client(server):
    async with server.client() as client:
        yield client


@pytest.fixture
def run(client, thread):
    async def run(route, status=200, **input):
        response = await client.post(f"{thread_path(thread)}/runs/wait", json={"route": route, "input": input})
        assert response.status_code == status, response.text
        return response.json()

    return run


async def test_a_workflow_gets_its_input_params_and_tools(run):
    assert await run("/hello/[team]#workflow", name="Ada", team="blue") == {"greeting": "Hello, Ada!", "team": "blue"}


async def test_a_workflows_output_is_exactly_what_it_returns(run):
    assert await run("/plain#workflow", due={"on": "2030-01-02"}) == ["2030-01-02"]
    assert await run("/plain#workflow") is None


@pytest.mark.parametrize(
    ("route", "input", "field"),
    [
        ("/hello/[team]#workflow", {}, "name"),
        ("/support/[team]#agent", {"priority": "high"}, "priority"),
        ("/support/[team]#agent", {"team": 1}, "team"),
        ("/support/[team]#agent", {"typo": 1}, "typo"),
        ("/own#graph", {"messages": [{"role": "nobody"}]}, "messages"),
    ],
)
async def test_bad_input_is_refused_by_its_field(run, route, input, field):
    assert (await run(route, 400, **input))["error"]["message"].startswith(f"input.{field}: ")


async def test_defaults_apply_once_and_reducers_start_from_them(run):
    await run("/support/[team]#agent", messages=HELLO, team="blue", priority=1, labels=["a"])
    await run("/support/[team]#agent", messages=HELLO)
    state = await run("/support/[team]#agent", messages=HELLO, labels=["b"])

    assert (state["priority"], state["labels"]) == (1, ["new", "a", "b"])


async def test_a_made_default_and_a_model_outlast_their_turn(run):
    first = await run("/due#agent", messages=HELLO, due={"on": "2030-01-02"})
    second = await run("/due#agent", messages=HELLO)

    assert (second["ticket"], second["due"]) == (first["ticket"], {"on": "2030-01-02"})


async def test_a_graph_has_the_thread_its_own_context_and_its_whole_history(run, thread):
    await run("/own#graph", log=["first"])
    await run("/own#graph", log=[])

    assert await run("/own#graph", log=[]) == {"messages": [], "log": ["first", *[thread, "plain"] * 3]}


async def test_a_graph_reaches_the_workspace_and_pauses_with_its_own_value(server, client, thread):
    body = {"route": "/report#graph", "input": {"text": "Draft"}}
    async with client.stream("POST", f"{thread_path(thread)}/runs/stream", json=body) as response:
        events = dict([event async for event in read_events(response)])

    assert events["interrupt"]["detail"] == {"review": "Draft"}
    assert (server.sandbox(thread) / "workspace/report.txt").read_text() == "Draft"


async def test_a_chain_streams_its_tokens(client, thread):
    body = {"route": "/chain#chain", "input": {"topic": "owls"}}
    async with client.stream("POST", f"{thread_path(thread)}/runs/stream", json=body) as response:
        *chunks, done = [event async for event in read_events(response)]

    assert len(chunks) > 1
    assert "".join(chunk.data for chunk in chunks) == done.data["output"] == "Owls hunt at night."
