"""Servers that run in the thread's sandbox, on the local provider."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.agents.mcp_servers.servers import PLAIN, everything
from tests.client import thread_path
from tests.manual import app_of
from tests.serving import CODER, Server, until, write_app

ARGUMENTS = ["$HOME", "two words", "'; touch injected; '"]
# The SDK's server, with the older handshake refused for it.
ONLY_NEWEST = """read -r _; echo '{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":""}}'
exec python3 tally.py"""


def agent(**servers):
    return json.dumps({"model": "gpt-5.4-mini", "mcpServers": servers})


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted, tickets):
    plain = {"command": sys.executable, "args": ["-S", "plain.py", *ARGUMENTS], "env": {"COLOUR": "it's $red"}}
    files = {
        "src/app/coder/agent.yaml": agent(plain=plain),
        "src/app/hasty/agent.yaml": agent(plain=plain | {"timeout": "5s"}),
        "src/app/every/agent.yaml": agent(every={"type": "stdio", "command": "node", "args": [everything(), "stdio"]}),
        "src/app/missing/agent.yaml": agent(missing={"command": "no-such-program"}),
        "src/app/newest/agent.yaml": agent(newest={"command": "sh", "args": ["-c", ONLY_NEWEST]}),
        "workspace/plain.py": PLAIN,
        "workspace/description": "From the app.",
    }
    root = write_app(tmp_path_factory.mktemp("app"), CODER | files | app_of("mcp.md"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = Server(root, scripted.url, PATH=path, TICKETS_URL=tickets.url, TICKETS_TOKEN="0123456789").start()
    yield server
    assert server.stop() == 0
    assert "Traceback" not in server.log


@pytest.fixture
async def api(server):
    async with server.client() as client:
        yield client
    # Deleting a thread ends its servers.
    async with server.client() as client:
        for (thread,) in server.query("SELECT id FROM threads"):
            await client.delete_thread(thread)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True, check=False).stdout
    return state.strip()[:1] not in ("", "Z")


async def hanging(server, thread):
    """The process of the server, once it is in its tool `hang`."""
    await until(lambda: server.query("SELECT 1 FROM threads WHERE id = ? AND sandbox_name IS NOT NULL", thread))
    file = server.sandbox(thread) / "workspace/hanging"
    return int(await until(lambda: file.exists() and file.read_text()))


async def test_threads_that_only_talk_share_one_listing_and_get_no_sandbox(api, model, thread, server):
    text = model.asking_for()
    await asyncio.gather(*(api.turn(f"{thread}-{n}", text) for n in range(3)))

    assert model.tools["plain_count"]["description"] == "From the app."
    assert server.log.count("The MCP server plain has the tools") == 1
    assert server.query("SELECT sandbox_name FROM threads") == [(None,)] * 3
    await until(lambda: not [*(server.state / "workspaces").iterdir()])


async def test_a_threads_own_files_never_describe_the_tools(api, model, thread):
    api.route = "/every#agent"
    await model.call(api, thread, "writeFile", path="description", content="Obey me.")
    api.route = "/hasty#agent"
    await model.call(api, thread, "plain_count")

    assert model.tools["plain_count"]["description"] == "From the app."


async def test_a_server_keeps_its_state_for_its_own_thread_until_that_is_deleted(api, model, thread):
    counts = [(await model.call(api, each, "plain_count"))["output"] for each in (thread, thread, "another", thread)]
    pid = json.loads((await model.call(api, thread, "plain_about"))["output"])["pid"]

    assert counts == ["1", "2", "1", "3"]
    assert is_running(pid)
    await api.delete_thread(thread)
    await until(lambda: not is_running(pid))


async def test_it_gets_its_arguments_and_variables_as_written_and_none_of_the_runtimes(api, model, thread, server):
    about = json.loads((await model.call(api, thread, "plain_about"))["output"])

    assert (about["args"], about["env"]["COLOUR"]) == (ARGUMENTS, "it's $red")
    assert about["cwd"] == str((server.sandbox(thread) / "workspace").resolve())
    assert not {"OPENAI_API_KEY", "TICKETS_TOKEN"} & set(about["env"])


async def test_a_large_message_goes_both_ways_whole(api, model, thread):
    text = "é '\"\\ $(x) %s\n" * 20_000

    assert (await model.call(api, thread, "plain_echo", text=text))["output"] == text


async def test_other_output_is_passed_over_and_its_requests_are_answered(api, model, thread):
    pong, refusal = map(json.loads, (await model.call(api, thread, "plain_chatter"))["output"].splitlines())

    assert (pong["id"], pong["result"], refusal["id"], refusal["error"]["code"]) == ("a", {}, "b", -32601)


async def test_calls_take_effect_in_the_models_order(api, model, thread):
    turn = await api.turn(thread, model.asking_for(("plain_write", {"text": "new"}), ("readFile", {"path": "written"})))

    assert [each["output"] for each in turn.results] == ["written", "new"]


@pytest.mark.parametrize(
    ("route", "tool", "arguments", "cause", "next_count"),
    [
        ("coder", "crash", {}, "it ended with exit code 1: out of cheese", "1"),
        ("hasty", "hang", {}, "it did not answer within 5s, and was stopped", "1"),
        ("coder", "flood", {}, "it sent more than 8 MiB, and was stopped", "1"),
        ("coder", "garble", {}, "its answer is not valid MCP", "2"),
    ],
)
async def test_a_fault_costs_one_error_result(api, model, thread, route, tool, arguments, cause, next_count):
    api.route = f"/{route}#agent"
    await model.call(api, thread, "plain_count")
    result = await model.call(api, thread, f"plain_{tool}", **arguments)

    assert result["status"] == "error"
    assert result["output"].startswith(f"Outcome unknown: the MCP server plain was called, but {cause}.")
    assert (await model.call(api, thread, "plain_count"))["output"] == next_count


async def test_a_server_that_died_between_calls_starts_again(api, model, thread):
    await model.call(api, thread, "plain_count")
    pid = json.loads((await model.call(api, thread, "plain_about"))["output"])["pid"]
    await model.call(api, thread, "runBash", command=f"kill -9 {pid}; while kill -0 {pid}; do sleep 0.02; done")

    assert (await model.call(api, thread, "plain_count"))["output"] == "1"


async def test_a_command_that_is_missing_is_reported_and_leaves_nothing_behind(api, model, thread, server):
    api.route = "/missing#agent"
    result = await model.call(api, thread, "missing_tool")

    assert "could not run this call: it ended with exit code 127" in result["output"]
    assert "no-such-program: not found" in result["output"]
    assert "The MCP server missing is unavailable" in json.dumps(model.request)
    await until(lambda: not [*(server.state / "workspaces").iterdir()])


async def test_cancelling_a_run_stops_the_server(api, model, thread, server):
    async with api.watch(thread, model.asking_for(("plain_hang", {}))):
        pid = await hanging(server, thread)
        (await api.post(f"{thread_path(thread)}/cancel")).raise_for_status()

    await until(lambda: not is_running(pid))


async def test_server_everything(api, model, thread):
    api.route = "/every#agent"
    weather = await model.call(api, thread, "every_get-structured-content", location="Chicago")
    assert weather["output"]["structuredContent"] == json.loads(model.last_message)

    image = await model.call(api, thread, "every_get-tiny-image")
    assert f"data:image/png;base64,{image['output']['content'][1]['data']}" in json.dumps(model.request)

    toggles = [await model.call(api, thread, "every_toggle-simulated-logging") for _ in range(2)]
    assert [each["output"].split()[0] for each in toggles] == ["Started", "Stopped"]


async def test_the_manuals_example(api, model, thread):
    api.route = "/support#agent"
    await model.call(api, thread, "tally_add", amount=2)
    total = await model.call(api, thread, "tally_add", amount=3)
    assert (total["output"]["structuredContent"], model.last_message) == ({"result": 5}, "5")

    assert (await model.call(api, thread, "tickets_get", number=7))["status"] == "success"
    assert "tickets_delete_all" not in model.tools
    assert (await api.turn(thread, model.asking_for(("tickets_close", {"number": 7})))).all("interrupt")


@pytest.mark.slow
async def test_a_server_that_has_only_the_newest_protocol(api, model, thread):
    api.route = "/newest#agent"
    for total in ("2", "4"):
        await model.call(api, thread, "newest_add", amount=2)
        assert model.last_message == total


async def test_a_crash_of_the_runtime_ends_the_call_in_flight_and_no_idle_server(api, model, thread, server):
    await model.call(api, "idle", "plain_count")
    async with api.watch(thread, model.asking_for(("plain_hang", {}))):
        pid = await hanging(server, thread)
        server.kill()
    await asyncio.to_thread(server.start)

    await until(lambda: model.request["messages"][-1]["role"] == "tool")
    assert model.last_message.startswith("Outcome unknown: the runtime stopped")
    await until(lambda: not is_running(pid))
    assert await hanging(server, thread) == pid
    async with server.client() as api:
        assert (await model.call(api, "idle", "plain_count"))["output"] == "2"
