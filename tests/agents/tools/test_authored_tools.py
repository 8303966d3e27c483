import asyncio
import json

import pytest

from tests.client import thread_path
from tests.manual import app_of, folder_of
from tests.serving import Server, until, write_app
from threadyard.testing import Script

HEAD = """from __future__ import annotations
import asyncio, sys, threading
from pathlib import Path
from typing import Annotated, Literal
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command
from pydantic import BaseModel
from threadyard import Context, SyncContext, current_context, idempotent
"""
WAITS = """def {}(log: str):
    with open(log, "a") as file:
        file.write("x")
    if Path(log).read_text() == "x":
        threading.Event().wait()
    return "again"
"""
TOOLS = {
    "ship": """class Box(BaseModel):
    kilos: int
async def ship(box: Box, schema: Annotated[Literal["a", "b"], "The form."] = "a", ctx: Context | None = None):
    return [box, schema, ctx.route]""",
    "leave": "def leave():\n    sys.exit(3)",
    "leave_async": "async def leave_async():\n    sys.exit(3)",
    "leave_chain": "@tool(description='x')\nasync def leave_chain():\n    sys.exit(3)",
    "opaque": "def opaque():\n    return object()",
    "chained": """@tool(description="x")
def chained(n: int, runtime: ToolRuntime):
    text = f"{n} {current_context().blocking().fs.list()} {threading.current_thread().daemon}"
    return Command(update={"messages": [ToolMessage(text, tool_call_id=runtime.tool_call_id)]})""",
    "meet": "ALL = threading.Barrier(100)\ndef meet():\n    return ALL.wait(60)",
    "steps": """def steps(ctx: SyncContext):
    ctx.sandbox.run("mktemp tmp.XXXXXX")
    ctx.sandbox.run("mktemp tmp.XXXXXX")
    ctx.sandbox.run("uname")
    return sum(name.startswith("tmp.") for name in ctx.fs.list())""",
    "patient": """def patient(log: str, ctx: SyncContext):
    Path(log).write_text("started")
    Path(log).write_text(str(ctx.cancelled.wait(60)))""",
    "once": WAITS.format("once"),
    "twice": "@idempotent\n" + WAITS.format("twice"),
    "banned": "def banned():\n    return 1",
}
APP = folder_of("tools.md") | app_of("workspace.md")
APP |= {f"src/app/coder/tools/{name}.py": HEAD + code for name, code in TOOLS.items()}
APP["threadyard.yaml"] = APP["threadyard.yaml"].partition("permissions:")[0]
APP["threadyard.yaml"] += "permissions: {allow: {bash: [mktemp, printenv]}, deny: {bash: [rm], tool: [banned]}}\n"
APP["src/app/careful/index.py"] = """from threadyard import Agent, Tools
agent = Agent(model="gpt-5.4", tools=Tools(
    approve=["writeFile", "runBash"], constrain={"lookup_order": lambda a: 1 / a["order_id"], "listDir": repr}
))"""
SUPPORT, CAREFUL = "/support#agent", "/careful#agent"


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    server = Server(write_app(tmp_path_factory.mktemp("tools"), APP), scripted.url).start()
    yield server
    server.kill()


@pytest.fixture
async def api(server):
    async with server.client() as client:
        yield client


@pytest.fixture
def call(api, scripted, thread):
    async def call(tool, route=None, /, **arguments):
        scripted.add(Script().user("use my tool").call(tool, **arguments).reply("", quote_result=True))
        return await api.turn(thread, "use my tool", route=route)

    return call


@pytest.fixture
def approve(api, thread):
    """Answer a turn's only interrupt, and return the result that the model then quotes."""

    async def approve(turn, route="/coder#agent"):
        [pause] = turn.all("interrupt")
        answer = {"interruptId": pause["interruptId"], "status": "resolved", "payload": "once"}
        (await api.post(f"{thread_path(thread)}/resume", json={"resume": [answer], "route": route})).raise_for_status()
        return (await api.messages(thread))[-1]["content"]

    return approve


def offered(scripted):
    return {tool["function"]["name"]: tool["function"] for tool in scripted.requests[-1]["tools"]}


async def test_hints_and_docstrings_are_the_schema_and_values_travel_as_json(call, scripted):
    turn = await call("lookup_order", order_id="7")

    assert turn.result["output"] == json.loads(turn.text) == {"id": 7, "shipped": "2026-03-01", "items": None}
    lookup, ship = offered(scripted)["lookup_order"], offered(scripted)["ship"]["parameters"]["properties"]
    assert (lookup["description"], lookup["parameters"]["required"]) == ("Find an order.", ["order_id"])
    assert lookup["parameters"]["properties"]["order_id"]["description"] == "The number on the receipt."
    assert (list(ship), ship["schema"]["description"]) == (["box", "schema"], "The form.")
    assert (await call("ship", box={"kilos": 2})).result["output"] == [{"kilos": 2}, "a", "/coder"]


@pytest.mark.parametrize(
    ("tool", "route", "arguments", "cause"),
    [
        ("ship", None, {"box": {}}, "box.kilos"),
        ("ship", None, {"box": {"kilos": 1}, "ctx": 1}, "ctx"),
        ("leave", None, {}, "SystemExit"),
        ("leave_async", None, {}, "SystemExit"),
        ("leave_chain", None, {}, "SystemExit"),
        ("opaque", None, {}, "JSON"),
        ("banned", None, {}, "denied"),
        ("runBash", None, {"command": "rm a"}, "denied"),
        ("runBash", SUPPORT, {"command": "echo"}, "not a valid tool"),
        ("refund", SUPPORT, {"order_id": 1, "amount": "5000"}, "finance team"),
        ("lookup_order", CAREFUL, {"order_id": 0}, "constraint failed"),
        ("lookup_order", CAREFUL, {"order_id": 1}, "denied by its constraint"),
        ("listDir", CAREFUL, {}, "{'path': '.'}"),
    ],
)
async def test_a_failed_or_refused_call_is_an_error_result(call, server, thread, tool, route, arguments, cause):
    turn = await call(tool, route, **arguments)

    assert (turn.result["status"], cause in turn.text) == ("error", True), turn
    # A workspace tool's sandbox is opened as the model names it, before its arguments can be refused.
    if (tool, route) not in (("runBash", None), ("listDir", CAREFUL)):
        assert server.sandbox(thread) is None


async def test_a_langchain_tool_keeps_its_runtime_and_commands_and_finds_the_context(call):
    assert (await call("chained", n=1)).text == "1 ['README.md', 'sales.csv'] True"


async def test_a_hundred_sync_calls_wait_at_once(api, scripted, thread):
    script = Script().user("meet").call("meet")
    for _ in range(99):
        script = script.also("meet")
    scripted.add(script.reply("Met."))

    assert {result["output"] for result in (await api.turn(thread, "meet")).results} == set(range(100))


async def test_a_call_that_paused_runs_again_without_repeating_its_commands(call, approve):
    assert await approve(await call("steps")) == "2"


async def test_a_constraint_allows_or_asks(call, approve):
    assert (await call("refund", SUPPORT, order_id=1, amount=5)).text == "Refunded 5."
    assert await approve(await call("refund", SUPPORT, order_id=1, amount=500), SUPPORT) == "Refunded 500."


async def test_approve_on_a_workspace_tool_asks_once_and_is_warned_of(call, approve, server, tmp_path):
    for path in ("inside", str(tmp_path / "outside")):
        turn = await call("writeFile", CAREFUL, path=path, content="a")
        assert await approve(turn, CAREFUL) == f"wrote 1 bytes to {path}"
    for command, kind in (("uname", "command"), ("printenv HOME", "tool")):
        turn = await call("runBash", CAREFUL, command=command)
        assert [pause["kind"] for pause in turn.all("interrupt")] == [kind]
        assert '"exitCode": 0' in await approve(turn, CAREFUL)
    assert "tools.approve names runBash, which has its own gate" in server.log


async def test_the_apps_filesystem_sees_resolved_paths_and_logs_no_content(call, server):
    assert "read-only" in (await call("writeFile", path="a/../README.md", content="confidential")).text
    assert "write 'README.md'" in server.log
    assert "confidential" not in server.log
    assert (await call("count_words", path="README.md")).result["output"] == 6
    assert (await call("count_words", path="missing")).result["output"] == 0


async def test_offloaded_outputs_are_read_past_the_cap(call):
    await call("writeFile", path="tool-outputs/big", content="a" * 300_000)

    assert len((await call("readFile", path="tool-outputs/big")).result["output"]) == 300_000


async def test_commands_get_the_configured_environment(call):
    assert (await call("runBash", command="printenv CI")).result["output"]["stdout"] == "true\n"


async def test_a_sync_tool_is_told_of_a_cancel(call, api, thread, tmp_path):
    log = tmp_path / "log"
    turn = asyncio.create_task(call("patient", log=str(log)))
    await until(log.exists)

    await api.delete_thread(thread)

    await until(lambda: log.read_text() == "True")
    await turn


async def test_after_a_crash_only_an_idempotent_call_runs_again(server, api, scripted, thread, tmp_path):
    once, twice = tmp_path / "once", tmp_path / "twice"
    scripted.add(Script().user("crash").call("once", log=str(once)).also("twice", log=str(twice)).reply("Done."))
    async with api.watch(thread, "crash"):
        await until(lambda: all(log.exists() and log.read_text() for log in (once, twice)))
        server.kill()

    async with server.start().client() as client:

        async def finished():
            messages = await client.messages(thread)
            return messages[-1]["content"] == "Done." and {each.get("name"): each["content"] for each in messages}

        results = await until(finished)
    assert results["once"].startswith("Outcome unknown")
    assert (once.read_text(), twice.read_text()) == ("x", "xx")
