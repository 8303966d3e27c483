"""Servers that the runtime reaches over HTTP: server-everything, and one written with the SDK."""

import asyncio
import json

import pytest

from tests.agents.models.providers import PIXEL
from tests.serving import MODEL_KEY, Server, until, write_app
from threadyard.standalone import load_graphs
from threadyard.testing import Script

TOKEN = "s3cr3t-0123456789"
AGENT = """\
from threadyard import Agent, Tools

TICKETS = {
    "url": "${TICKETS_URL}",
    "headers": {"Authorization": "Bearer ${env:TICKETS_PASS}", "X-Region": "${REGION:-antarctica}"},
}
agent = Agent(model="gpt-5.4-mini", mcp_servers=%s, tools=Tools(%s))
"""
BOTH = '{"tickets": TICKETS, "every": {"type": "http", "url": "${EVERYTHING_URL}"}}'
ONE = '{"tickets": TICKETS}'
RULES = """deny=["tickets_delete_*"], approve=["tickets_cl*", "tickets_clsoe"],
    constrain={"tickets_get": lambda args: args["number"] != 13 or "Not that one."}"""
WRAPPED = """\
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call

from threadyard import Agent


@wrap_tool_call
async def twice(request, handler):
    await handler(request)
    return await handler(request)


middleware = [twice, HumanInTheLoopMiddleware({"tickets_delete_all": True})]
agent = Agent(model="gpt-5.4-mini", mcp_servers={"tickets": {"url": "${TICKETS_URL}"}}, middleware=middleware)
"""
APP = {
    "src/app/coder/index.py": AGENT % (BOTH, ""),
    "src/app/coder/tools/tickets_delete_all.py": 'def tickets_delete_all() -> str:\n    return "the app\'s own"\n',
    "src/app/coder/subagents/bare/agent.yaml": "model: gpt-5.4-mini\n",
    "src/app/coder/subagents/clerk/index.py": AGENT % (ONE, ""),
    "src/app/careful/index.py": AGENT % (ONE, RULES),
    "src/app/other/index.py": AGENT % ('{"tickets": {"url": "${TICKETS_URL}?other"}}', 'approve=["tickets_*"]'),
    "src/app/wrapped/index.py": WRAPPED,
    "threadyard.yaml": "permissions: {deny: {tool: [every_get-env]}}\n",
    "workspace/": "",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted, tickets, everything_http):
    variables = {"TICKETS_URL": tickets.url, "EVERYTHING_URL": everything_http.url, "TICKETS_PASS": f"{TOKEN}\n"}
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), scripted.url, **variables).start()
    yield server
    assert server.stop() == 0
    assert "Traceback" not in server.log


@pytest.fixture
async def api(server):
    async with server.client() as client:
        yield client


async def test_tools_are_named_after_their_server_and_called_there(api, model, thread, server):
    result = await model.call(api, thread, "every_get-sum", a=2, b=3)

    assert (result["status"], result["output"]) == ("success", "The sum of 2 and 3 is 5.")
    assert model.tools["tickets_get"]["description"] == "Look a ticket up."
    served = [name for name in model.tools if name.startswith("every_")]
    assert served == sorted(served)
    # It offers these only to a client that has sampling, roots or elicitation, or runs tasks.
    assert not [name for name in served if any(word in name for word in ("sampling", "roots", "elicit", "research"))]
    assert server.sandbox(thread) is None


async def test_a_structured_result_reaches_the_client_whole_and_the_model_once(api, model, thread):
    result = await model.call(api, thread, "tickets_get", number=7)

    ticket = {"number": 7, "title": "The printer is on fire"}
    assert result["output"]["structuredContent"] == json.loads(model.last_message) == ticket


async def test_an_image_reaches_the_client_and_the_model_with_its_true_type(api, model, thread):
    result = await model.call(api, thread, "tickets_screenshot")

    assert result["output"] == {"content": [{"type": "image", "data": PIXEL, "mimeType": "image/jpeg"}]}
    assert f"data:image/png;base64,{PIXEL}" in json.dumps(model.request)


async def test_resources_are_shown_as_text(api, model, thread):
    await model.call(api, thread, "every_get-resource-reference", resourceType="Text", resourceId=1)
    assert "[Resource demo://resource/dynamic/text/1]\nResource 1" in model.last_message

    await model.call(api, thread, "every_get-resource-links", count=1)
    assert "demo://resource/dynamic/" in model.last_message


async def test_a_tools_error_is_an_error_result(api, model, thread):
    result = await model.call(api, thread, "tickets_get", number=-1)

    assert result["status"] == "error"
    assert "There is no such ticket." in result["output"]


async def test_arguments_are_checked_and_json_text_is_decoded(api, model, thread):
    result = await model.call(api, thread, "tickets_labels_set", labels='["a", "b"]', config="c")
    assert result["output"]["structuredContent"] == {"result": ["a", "b", "c"]}

    result = await model.call(api, thread, "tickets_get", number=1, nubmer=2)
    assert result["output"] == 'tickets_get was not run: it has no argument "nubmer". Its arguments are: number.'

    assert (await model.call(api, thread, "tickets_nothing"))["status"] == "error"


async def test_a_header_is_sent_and_its_secret_is_seen_by_nobody_else(api, model, thread, server):
    result = await model.call(api, thread, "tickets_whoami")

    assert model.last_message == "[redacted] in antarctica"
    assert TOKEN not in json.dumps([result, model.request, await api.messages(thread)]) + server.log


async def test_each_thread_keeps_a_session_of_its_own(api, model, thread):
    async def toggle(thread):
        return (await model.call(api, thread, "every_toggle-subscriber-updates"))["output"].split()[0]

    assert [await toggle(each) for each in (thread, f"{thread}-2", thread, thread)] == [
        *("Started", "Started", "Stopped", "Started")
    ]
    await api.delete_thread(thread)
    assert await toggle(thread) == "Started"


async def test_parallel_calls_get_their_own_answers(api, model, thread):
    turn = await api.turn(thread, model.asking_for(*(("every_echo", {"message": str(n)}) for n in range(5))))

    assert [each["content"] for each in model.request["messages"][-5:]] == [f"Echo: {n}" for n in range(5)], turn


async def test_a_server_that_has_restarted_costs_no_error(api, model, thread, everything_http):
    await model.call(api, thread, "every_echo", message="before")
    everything_http.stop()
    down = await model.call(api, thread, "every_echo", message="down")
    everything_http.start()

    assert down["output"] == "The MCP server every could not run this call: it cannot be reached."
    assert (await model.call(api, thread, "every_echo", message="after"))["output"] == "Echo: after"


async def test_a_large_result_is_offloaded(api, model, thread, server):
    result = await model.call(api, thread, "tickets_export", lines=20_000)

    [saved] = (server.sandbox(thread) / "workspace/tool-outputs").iterdir()
    assert saved.read_text() == result["output"]["content"][0]["text"]
    assert saved.name in model.last_message
    assert "line 10000" not in model.last_message


async def test_the_apps_own_tool_keeps_its_name(api, model, thread, server):
    assert (await model.call(api, thread, "tickets_delete_all"))["output"] == "the app's own"
    assert [each["function"]["name"] for each in model.request["tools"]].count("tickets_delete_all") == 1
    assert "the MCP tool tickets_delete_all is left out" in server.log


async def test_denials_and_constraints_hold(api, model, thread, tickets, server):
    assert "Permission denied" in (await model.call(api, thread, "every_get-env"))["output"]
    api.route, thread = "/careful#agent", f"{thread}-2"

    assert (await model.call(api, thread, "tickets_delete_all"))["status"] == "error"
    assert "tickets_delete_all" not in model.tools
    assert ("delete_all",) not in tickets.calls
    assert (await model.call(api, thread, "tickets_get", number=13))["output"] == "Not that one."
    assert (await model.call(api, thread, "tickets_get", number=12))["status"] == "success"
    assert server.log.count("tools names tickets_clsoe, and its MCP server has no such tool") == 1


async def test_a_subagent_has_its_own_servers_and_not_its_parents(api, scripted, model, thread):
    for name, status in (("clerk", "The printer"), ("bare", "not a valid tool")):
        scripted.add(Script().user(f"{name} {thread}").call("tickets_get", number=1).reply("", quote_result=True))
        result = await model.call(api, thread, "task", subagent=name, input=f"{name} {thread}")
        assert status in json.dumps(result["output"])


async def test_the_apps_middleware_can_repeat_a_call_or_hold_it(api, model, thread, tickets):
    api.route = "/wrapped#agent"

    assert (await model.call(api, thread, "tickets_close", number=2, reason=thread))["status"] == "success"
    assert tickets.calls.count(("close", 2, thread)) == 2
    assert (await api.turn(thread, model.asking_for(("tickets_delete_all", {})))).all("interrupt")
    assert ("delete_all",) not in tickets.calls


async def test_an_approval_outlasts_a_restart_and_its_grant_covers_one_server(server, model, thread, tickets):
    def closing():
        return model.asking_for(("tickets_close", {"number": 1, "reason": thread}))

    async with server.client() as api:
        api.route = "/careful#agent"
        [prompt] = (await api.turn(thread, closing())).all("interrupt")
    assert ("close", 1, thread) not in tickets.calls
    assert "tickets_close of the MCP server tickets" in prompt["alwaysCovers"]
    server.kill()
    await asyncio.to_thread(server.start)

    async with server.client() as api:
        api.route = "/careful#agent"
        assert (await api.resume(thread, [prompt], "always")).result["status"] == "success"
        assert (await api.turn(thread, closing())).result["status"] == "success"
        assert (await api.turn(f"{thread}-2", closing(), route="/other#agent")).all("interrupt")
    assert tickets.calls.count(("close", 1, thread)) == 2


async def test_a_call_that_a_crash_cut_short_is_not_made_again(server, model, thread, tickets):
    async with server.client() as api, api.watch(thread, model.asking_for(("tickets_wait", {"mark": thread}))):
        await until(lambda: ("wait", thread) in tickets.calls)
        server.kill()
    await asyncio.to_thread(server.start)

    await until(lambda: model.request["messages"][-1]["role"] == "tool")
    assert model.last_message.startswith("Outcome unknown: the runtime stopped")
    assert tickets.calls.count(("wait", thread)) == 1


async def test_a_graph_built_for_another_server_has_the_tools(tmp_path, monkeypatch, scripted, model, tickets):
    monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
    monkeypatch.setenv("OPENAI_API_KEY", MODEL_KEY)
    agent = json.dumps({"model": "gpt-5.4-mini", "mcpServers": {"tickets": {"url": tickets.url}}})
    graph = load_graphs(write_app(tmp_path, {"src/app/coder/agent.yaml": agent}))["/coder#agent"]

    state = await graph.ainvoke({"messages": [model.asking_for(("tickets_get", {"number": 1}))]})
    assert json.loads(state["messages"][-2].content)["number"] == 1
