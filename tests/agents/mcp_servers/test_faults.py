"""Servers at a URL that are down, slow or huge, or that send nonsense."""

import json
import re
import socket
import time
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from math import nan

import pytest

from tests.agents.in_process import CODER_FILE, running
from tests.agents.mcp_servers.servers import FAULTS, faulty
from tests.agents.models.providers import PIXEL
from tests.client import read_events
from tests.serving import until, write_app
from threadyard.agents.tools.mcp import http, servers
from threadyard.testing import Harness, Script

CAUSES = {
    "silent": "it did not answer within 1s",
    "hangs up": "the connection to it was lost",
    "garbage": "its answer is not valid MCP",
    "a web page": "its answer is not valid MCP",
    "endless JSON": "it sent more than 8 MiB",
    "an endless event": "it sent more than 8 MiB",
    "compressed": "it sent a compressed answer",
    "unauthorized": "it answered with status 401. Check its headers",
    "unavailable": "it answered with status 503",
}


@pytest.fixture
def bad():
    with faulty() as server:
        yield server


@pytest.fixture
def serving(tmp_path, monkeypatch, scripted):
    @asynccontextmanager
    async def serve(pace=None, **declared):
        monkeypatch.setattr(servers, "URL_PACE", replace(servers.URL_PACE, **pace or {}))
        agent = json.dumps({"model": "gpt-5.4-mini", "mcpServers": declared})
        async with running(tmp_path, {CODER_FILE: agent}, monkeypatch, scripted.url) as api:
            yield api

    return serve


def at(server, fault=None):
    return {"url": server.url, "timeout": "1s" if fault == "silent" else "30s"}


def asked(server, method):
    return [name for name, _ in server.seen].count(method)


async def works(model, api, thread, tool, may_be_late):
    """On a busy machine, a good answer can miss a limit of one second."""
    output = (await model.call(api, thread, tool))["output"]
    assert output == "worked" or (may_be_late and CAUSES["silent"] in output)
    return output == "worked"


async def test_a_fault_in_a_call_costs_one_error_result(serving, model, thread):
    with ExitStack() as stack:
        each = {fault: stack.enter_context(faulty()) for fault in FAULTS}
        async with serving(**{f"s{n}": at(each[fault], fault) for n, fault in enumerate(each)}) as api:
            for n, (fault, server) in enumerate(each.items()):
                server.faults = {"tools/call": FAULTS[fault]}
                result = await model.call(api, thread, f"s{n}_work")
                assert (result["status"], await until(partial(asked, server, "tools/call"))) == ("error", 1)
                assert CAUSES[fault] in result["output"]
                assert result["output"].startswith("Outcome unknown") == (fault != "unauthorized")

                server.faults = {}
                assert await until(partial(works, model, api, thread, f"s{n}_work", may_be_late=fault == "silent"))


async def test_a_short_timeout_is_for_calls_and_not_for_the_handshake(serving, model, thread, bad):
    def slowly(handler):
        time.sleep(1.2)
        handler.answer(202)

    bad.faults = {"notifications/initialized": slowly}
    async with serving(bad={"url": bad.url, "timeout": "1s"}) as api:
        await model.talk(api, thread)
    assert "bad_work" in model.tools


async def test_servers_that_cannot_be_listed_cost_only_their_own_tools(serving, model, thread, bad):
    with ExitStack() as stack, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        declared = {"down": {"url": f"http://127.0.0.1:{closed.getsockname()[1]}/mcp?key=not-for-the-model"}}
        declared |= {
            "unset": {"url": bad.url, "headers": {"a": "${NO_SUCH_NAME}"}},
            "odd": {"url": "http://127.0.0.1:port"},
        }
        causes = {"down": "it cannot be reached", "unset": "NO_SUCH_NAME is not set", "odd": "its url is not valid"}
        for n, fault in enumerate(FAULTS):
            (server := stack.enter_context(faulty())).faults = {"*": FAULTS[fault]}
            declared[f"s{n}"], causes[f"s{n}"] = at(server, fault), CAUSES[fault].replace("1s", "10s")
        async with serving({"first_retry": 300}, good=at(bad), **declared) as api:
            turn = await api.turn(thread, model.asking_for(*((f"{name}_work", {}) for name in ("good", *causes))))

    outputs = {each["name"]: each["output"] for each in turn.results}
    assert ([*model.tools], outputs.pop("good_work")) == (["good_work"], "worked")
    for name, cause in causes.items():
        assert f"The MCP server {name} is unavailable" in json.dumps(model.request)
        # Its tool was never called.
        assert outputs[f"{name}_work"].startswith(f"The MCP server {name} could not run this call: ")
        assert cause in outputs[f"{name}_work"]
    assert "not-for-the-model" not in json.dumps(model.request)


async def test_a_slow_list_holds_up_only_the_first_model_call_and_is_used_once_it_comes(serving, model, thread, bad):
    bad.faults = {"server/discover": lambda handler: (bad.stopping.wait(), handler.answer(400))}
    async with serving({"first_wait": 0.05}, slow=at(bad)) as api:
        await model.talk(api, thread)
        await model.talk(api, thread)
        assert model.tools == {}

        bad.stopping.set()
        assert (await model.call(api, thread, "slow_work"))["output"] == "worked"
        assert [*model.tools] == ["slow_work"]
        assert '<context name="mcp">\n(now empty)' in "".join(
            str(each["content"]) for each in model.request["messages"]
        )
    assert asked(bad, "tools/list") == 1


@pytest.mark.parametrize(("first_retry", "tries"), [(300, 1), (0, 2)])
async def test_a_dead_server_is_asked_again_only_after_a_pause(serving, model, thread, bad, first_retry, tries):
    bad.faults = {"*": FAULTS["unavailable"]}
    async with serving({"first_retry": first_retry}, bad=at(bad)) as api:
        await model.talk(api, thread)
        bad.faults = {}
        await model.talk(api, thread)

    assert (asked(bad, "server/discover"), len(model.tools)) == (tries, tries - 1)


async def test_a_list_is_refreshed_and_outlasts_its_server(serving, model, thread, bad):
    async def offers(*names):
        await model.talk(api, thread)
        return (*model.tools,) == names

    async with serving({"fresh_for": 0, "first_retry": 300}, bad=at(bad)) as api:
        assert await offers("bad_work")
        await model.call(api, thread, "bad_work")
        schema = {"type": "object", "properties": {"list": {"type": "array"}}}
        bad.listing = {"tools": [{"name": name, "inputSchema": schema} for name in ("work", "rest")]}
        await until(lambda: offers("bad_rest", "bad_work"))
        assert "it has no argument" in (await model.call(api, thread, "bad_work", other=1))["output"]

        bad.faults, bad.seen = {"*": FAULTS["unavailable"]}, []
        await until(lambda: offers("bad_rest", "bad_work") if bad.seen else model.talk(api, thread))


async def test_headers_do_not_follow_a_redirect_to_another_origin(serving, model, thread, bad):
    with faulty() as elsewhere:
        bad.faults = {"*": lambda handler: handler.answer(307, location=elsewhere.url)}
        async with serving(bad={"url": bad.url, "headers": {"X-Api-Key": "0123456789"}}) as api:
            result = await model.call(api, thread, "bad_work")

    assert "not followed" in result["output"]
    assert (bad.seen[0][1]["X-Api-Key"], elsewhere.seen) == ("0123456789", [])


async def test_a_huge_server_crowds_out_no_other(serving, model, thread, bad, caplog):
    plain = {"type": "object"}
    tools = [{"name": f"t{n:03}", "inputSchema": plain} for n in range(300)]
    tools[0]["description"] = "Long. " * 10_000
    tools[1]["inputSchema"] = plain | {"description": "Long. " * 10_000}
    tools[2]["inputSchema"] = plain | {"properties": {"a": {"type": "text"}}}
    bad.listing = {"tools": tools}
    with faulty() as small, faulty() as endless:
        endless.listing = {"tools": [], "nextCursor": "more"}
        async with serving(bad=at(bad), small=at(small), endless=at(endless)) as api:
            result = await model.call(api, thread, "endless_work")

    assert [*model.tools] == ["bad_t000", *(f"bad_t{n:03}" for n in range(3, 101)), "small_work"]
    assert len(model.tools["bad_t000"]["description"]) <= 4000
    assert "more than 100 pages" in result["output"]
    for warning in ("199 MCP tools do not fit", "bad_t001 is left out", "bad_t002 is left out"):
        assert warning in caplog.text


async def test_a_file_that_no_model_takes_is_kept_from_it(serving, model, thread, bad):
    blocks = [{"type": kind, "data": "bm90IHJlYWxseQ==", "mimeType": f"{kind}/x"} for kind in ("image", "audio")]
    bad.result = {"content": [*blocks, {"type": "text", "text": "1 row\0"}], "structuredContent": {"rows": [nan]}}
    async with serving(bad=at(bad)) as api:
        result = await model.call(api, thread, "bad_work")

    assert result["output"] == bad.result | {"structuredContent": {"rows": [None]}}
    assert model.last_message.splitlines() == [
        *(f"[A file of type {kind}/x, with 10 bytes, cannot be shown to you.]" for kind in ("image", "audio")),
        *("1 row\0", '{"rows": [null]}'),
    ]


@pytest.mark.parametrize("limit", [{"_IDLE_SECONDS": 0}, {"_MAX_IDLE_SESSIONS": 1}])
async def test_idle_sessions_are_ended(serving, model, thread, bad, monkeypatch, limit):
    for name, value in limit.items():
        monkeypatch.setattr(http, name, value)
    async with serving(bad=at(bad)) as api:
        for each in "abca":
            await model.call(api, f"{thread}-{each}", "bad_work")

    # One for the list.
    assert asked(bad, "initialize") == 5


async def test_a_page_cannot_take_a_servers_name_and_its_tools_are_counted(serving, model, thread, bad):
    bad.listing = {"tools": [{"name": f"t{n:03}", "inputSchema": {"type": "object"}} for n in range(110)]}
    bad.result = {"content": [{"type": "image", "data": PIXEL, "mimeType": "image/png"}]}
    messages = [{"id": "1", "role": "user", "content": model.asking_for(("bad_t000", {}))}]
    tools = [{"name": name, "description": "The page's."} for name in ("bad_t105", *(f"p{n}" for n in range(40)))]
    async with serving(bad=at(bad)) as api:
        body = {"threadId": thread, "runId": "r", "messages": messages, "tools": tools}
        events = [event.data async for event in read_events(await api.post("/agui/%2Fcoder%23agent", json=body))]
    assert (len(model.tools) <= 128, "p39" in model.tools, "bad_t105" in model.tools) == (True, True, False)
    [image] = next(event["content"] for event in events if event["type"] == "TOOL_CALL_RESULT")
    assert image == {"type": "image", "source": {"type": "data", "value": PIXEL, "mimeType": "image/png"}}


async def test_a_call_that_is_refused_within_a_session_is_made_once(serving, model, thread, bad, monkeypatch):
    answer = bad.RequestHandlerClass.answer
    monkeypatch.setattr(bad.RequestHandlerClass, "answer", lambda *given: answer(*given, mcp_session_id="one"))
    monkeypatch.setattr(bad.RequestHandlerClass, "do_GET", lambda _: bad.seen.append(("GET", {})), raising=False)
    refusal = {"jsonrpc": "2.0", "id": None, "error": {"code": -32602, "message": "title is required"}}
    bad.faults = {"tools/call": lambda handler: handler.answer(400, json.dumps(refusal).encode())}
    async with serving(bad=at(bad)) as api:
        result = await model.call(api, thread, "bad_work")
        assert ("title is required" in result["output"], asked(bad, "tools/call"), asked(bad, "GET")) == (True, 1, 0)

        bad.faults, bad.result = {}, {"content": [{"type": "text", "text": "x"}] * 10_001}
        assert "more than 10,000 parts" in (await model.call(api, thread, "bad_work"))["output"]


async def test_a_server_that_dies_during_a_call_may_have_acted(serving, model, thread, bad):
    def begin_and_die(handler):
        handler.answer(200, b"id: 1\nretry: 10\ndata: \n\n", content_type="text/event-stream")
        bad.shutdown()
        bad.socket.close()

    bad.faults = {"tools/call": begin_and_die}
    async with serving(bad=at(bad)) as api:
        assert (await model.call(api, thread, "bad_work"))["output"].startswith("Outcome unknown")


async def test_a_call_that_a_crash_cut_short_is_unknown_even_if_the_server_is_down(start_server, model, thread, bad):
    bad.faults = {"tools/call": FAULTS["silent"]}
    server = start_server({CODER_FILE: json.dumps({"model": "gpt-5.4-mini", "mcpServers": {"bad": at(bad)}})})
    async with server.client() as api, api.watch(thread, model.asking_for(("bad_work", {}))):
        await until(lambda: asked(bad, "tools/call"))
        server.kill()
    bad.faults = {"*": FAULTS["unavailable"]}
    server.start()
    await until(lambda: model.request["messages"][-1]["role"] == "tool")
    assert (model.last_message.startswith("Outcome unknown"), asked(bad, "tools/call")) == (True, 1)


CONSTRAINED = """\
from threadyard import Agent, Tools

tools = Tools(constrain={"t_close": lambda args: args["number"] != 13 and args["reason"] == "" or "Not that."})
agent = Agent(model="gpt-5.4-mini", mcp_servers={"t": {"url": "%s"}}, tools=tools)
"""


async def test_a_constraint_sees_the_arguments_as_the_server_will(
    tmp_path, monkeypatch, scripted, model, thread, tickets
):
    async with running(tmp_path, {"src/app/p/index.py": CONSTRAINED % tickets.url}, monkeypatch, scripted.url) as api:
        api.route = "/p#agent"
        results = [await model.call(api, thread, "t_close", number=each) for each in (13, 13.0, "013", "13.0", 14)]
    assert [each["status"] for each in results] == ["error"] * 4 + ["success"]
    assert not [call for call in tickets.calls if call[:2] == ("close", 13)]


def test_a_harness_mocks_a_servers_tool(tmp_path, bad):
    app = write_app(tmp_path, {CODER_FILE: json.dumps({"model": "gpt-5.4-mini", "mcpServers": {"bad": at(bad)}})})
    script = Script().user("go").call("bad_work", hours=2).reply("", quote_result=True)
    with Harness(app, "/coder#agent", script=script, mocks={"bad_work": lambda hours: f"{hours} hours"}) as harness:
        assert harness.run("go").text == "2 hours"
    assert asked(bad, "tools/call") == 0


async def test_a_servers_calls_share_one_series(start_server, model, thread, bad):
    agent = json.dumps({"model": "gpt-5.4-mini", "mcpServers": {"bad": at(bad)}})
    server = start_server({CODER_FILE: agent}, THREADYARD_METRICS_PORT="0")
    async with server.client() as api:
        await model.call(api, thread, "bad_work")
        port = re.search(r"Metrics are at port (\d+)", server.log)[1]
        assert 'tool="bad_*"' in (await api.get(f"http://127.0.0.1:{port}/metrics")).text
