"""An agent with LangChain's parts and a format, away from the server: in a harness, and as a plain graph."""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.manual import app_of
from tests.serving import MODEL_KEY, write_app
from threadyard.standalone import load_graphs
from threadyard.testing import Harness, Script

REFUNDS = "src/app/refunds/index.py"
TYPED = app_of("langchain.md")[REFUNDS].replace(
    "    extra_tools", "    response_format={'type': 'object'},\n    extra_tools"
)


def test_a_harness_stands_in_for_an_instance_and_mocks_an_extra_tool(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1")
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    script = Script().user("Order 7").call("find_order", number=7).call("finalAnswer", found=True)
    mocks = {"find_order": lambda **_: "mocked"}

    with Harness(write_app(tmp_path, {REFUNDS: TYPED}), "/refunds", script=script, mocks=mocks) as harness:
        run = harness.run("Order 7")

    assert run.output["structured_response"] == {"found": True}
    assert run.output["messages"][2]["content"] == "mocked"


def test_hooks_do_not_use_up_the_graphs_steps(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    # Otherwise it would take hundreds of model calls to see.
    monkeypatch.setattr("threadyard.agents.capabilities.steps._GRAPH_STEPS", 3)
    script = Script().user("Order 7")
    for number in range(4):
        script = script.call("find_order", number=number)
    app = write_app(tmp_path, {REFUNDS: TYPED.replace("    extra_tools", "    max_steps=5,\n    extra_tools")})

    with Harness(app, "/refunds", script=script.call("finalAnswer", found=True)) as harness:
        assert harness.run("Order 7").output["structured_response"] == {"found": True}


async def test_on_another_server_hooks_run_and_an_answer_does_not_outlast_its_turn(
    tmp_path, monkeypatch, scripted, thread
):
    monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
    monkeypatch.setenv("OPENAI_API_KEY", MODEL_KEY)
    graph = load_graphs(write_app(tmp_path, {REFUNDS: TYPED}))["/refunds#agent"].copy({"checkpointer": InMemorySaver()})
    script = Script().user(f"{thread} 1").call("finalAnswer", n=1)
    scripted.add(script.user(f"{thread} 2").call("refund", number=7, amount=4).call("finalAnswer", n=2))
    config = {"configurable": {"thread_id": thread}}

    first = await graph.ainvoke({"messages": [f"{thread} 1"]}, config)
    parked = await graph.ainvoke({"messages": [f"{thread} 2"]}, config)
    last = await graph.ainvoke(Command(resume={"decisions": [{"type": "approve"}]}), config)

    assert [each["structured_response"] for each in (first, parked, last)] == [{"n": 1}, None, {"n": 2}]
    assert last["messages"][-3].content == "Refunded 4 for order 7."
