"""A step's workspace calls take effect in the model's order."""

import asyncio
import os
import signal

import pytest

from tests.agents.in_process import CODER_FILE, running
from tests.client import thread_path
from tests.runs.test_takeover import gated, settled
from tests.serving import CODER, until
from threadyard.agents.tools.workspace_use import Use, use_in
from threadyard.testing import Script

# The path slow/x means x, after many trips to the sandbox. So a call that does not wait for its turn overtakes it.
FILESYSTEM = """
import asyncio
from threadyard import FilesystemWrapper

class Uneven(FilesystemWrapper):
    def __init__(self, inner):
        super().__init__(inner)
        self.readers = asyncio.Barrier(2)

    async def resolve(self, path):
        for _ in range(20 if path.startswith("slow/") else 0):
            await super().resolve(".")
        return await super().resolve(path.removeprefix("slow/"))

    async def read(self, path, max_bytes):
        if path == "meet":
            await self.readers.wait()
        return await super().read(path, max_bytes)

def filesystem(inner, thread_id):
    return Uneven(inner)
"""
APP = {
    "workspace/a": "old",
    "workspace/meet": "met",
    "src/filesystem.py": FILESYSTEM,
    "src/tools/signal_go.py": (
        "from pathlib import Path\nfrom threadyard import SyncContext\n\n"
        "def signal_go(folder: str, ctx: SyncContext) -> None:\n    Path(folder, 'go').write_text(ctx.route)\n"
    ),
    "src/tools/stamp.py": """
from threadyard import SyncContext

def stamp(log: str, ctx: SyncContext) -> None:
    with open(log, "a") as file:
        file.write("x")
    ctx.fs.write("slow/a", ctx.fs.read_text("a") + " stamped")
""",
    "src/tools/peek.py": """
from langchain.tools import tool
from threadyard import current_context

@tool(description="x")
async def peek(path: str) -> str:
    return await current_context().fs.read_text(path)
""",
    "src/app/coder/subagents/worker/agent.yaml": (
        "model: gpt-5.4-mini\ndescription: Works.\ntools: {allow: [runBash, readFile, writeFile]}\n"
    ),
    "threadyard.yaml": "permissions: {allow: {bash: [cat, cp, ln, touch]}, deny: {bash: [rm]}}\n",
}
UNGATED = {"threadyard.yaml": CODER["threadyard.yaml"]}


def bash(command):
    return "runBash", {"command": command}


def write(path, content):
    return "writeFile", {"path": path, "content": content}


def read(path):
    return "readFile", {"path": path}


def step(text, first, *others):
    script = Script().user(text).call(first[0], **first[1])
    for name, arguments in others:
        script = script.also(name, arguments) if isinstance(arguments, str) else script.also(name, **arguments)
    return script.reply("Done.")


def outputs(results):
    """In the model's order, with a command's stdout for its result."""
    found = [result["output"] for result in sorted(results, key=lambda result: result["id"])]
    return [each["stdout"] if isinstance(each, dict) else each for each in found]


@pytest.fixture
def app(tmp_path, monkeypatch, scripted):
    return lambda files=None: running(tmp_path / "app", APP | (files or {}), monkeypatch, scripted.url)


@pytest.fixture
def turn(scripted, thread):
    async def turn(api, *calls):
        scripted.add(step(thread, *calls))
        return await api.turn(thread, thread)

    return turn


@pytest.mark.parametrize(
    ("calls", "position", "seen"),
    [
        ([write("slow/a", "new"), bash("cat a")], 1, "new"),
        ([write("slow/a", "new"), read("a")], 1, "new"),
        ([read("slow/a"), read("a"), write("a", "new")], 0, "old"),
        ([read("slow/a"), bash("cp meet a")], 0, "old"),
        ([write("slow/b", ""), ("listDir", {})], 1, ["a", "b", "meet"]),
        ([write("slow/a", "new"), ("peek", {"path": "a"})], 1, "new"),
        ([write("slow/a", "new"), ("stamp", {"log": os.devnull}), read("a")], 2, "new stamped"),
    ],
)
async def test_a_call_sees_the_calls_before_it_and_none_after(app, turn, calls, position, seen):
    async with app() as api:
        # The second turn uses the first one's call ids again.
        await turn(api, write("a", "older"), write("a", "old"))
        assert outputs((await turn(api, *calls)).results)[position] == seen


async def test_the_last_of_two_changes_to_a_file_stays(app, turn):
    async with app() as api:
        await turn(api, write("slow/a", "first"), write("a", "second"))
        assert (await turn(api, read("a"))).result["output"] == "second"


async def test_consecutive_reads_run_in_parallel(app, turn):
    async with app() as api:
        done = await turn(api, write("slow/meet", "new"), read("meet"), ("peek", {"path": "meet"}))

    assert outputs(done.results)[1:] == ["new", "new"]


async def test_other_tools_and_subagents_do_not_wait_for_the_workspace(app, turn, scripted, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    scripted.add(step("order: release", bash("true"), bash(f"touch {tmp_path}/b/go")))
    others = ("signal_go", {"folder": str(tmp_path / "a")}), ("task", {"subagent": "worker", "input": "order: release"})

    async with app(UNGATED) as api:
        done = await turn(api, bash(gated(tmp_path / "a")), bash(gated(tmp_path / "b")), *others)

    assert outputs(done.results) == ["finished\n", "finished\n", None, "Done."]


async def test_calls_that_fail_or_are_denied_hold_nothing_up(app, turn):
    failing = bash("rm a"), read("missing"), ("runBash", '{"command": "ca'), ("runBash", {"cwd": "."})

    async with app() as api:
        done = await turn(api, write("slow/a", "new"), *failing, bash("cat a"))

    assert sum(result["status"] == "error" for result in done.results) == 4
    assert outputs(done.results)[-1] == "new"


@pytest.mark.parametrize(("answer", "seen"), [("once", "one"), ("deny", "zero")])
async def test_calls_after_a_paused_one_wait_for_the_resume_and_are_asked_about_with_it(
    app, turn, thread, answer, seen
):
    calls = write("a", "zero"), bash("printf one > a"), read("slow/a"), bash("printf two > a"), bash("cat a")

    async with app() as api:
        parked = await turn(api, *calls)
        prompts = sorted(parked.all("interrupt"), key=lambda prompt: prompt["detail"]["command"])
        assert [prompt["detail"]["command"] for prompt in prompts] == ["printf one > a", "printf two > a"]
        assert parked.result["id"] == "call_0_0"
        resumed = await api.resume(thread, prompts, answer, "once")

    assert [result["id"] for result in resumed.results] == ["call_0_1", "call_0_2", "call_0_3", "call_0_4"]
    assert outputs(resumed.results)[1:] == [seen, "", "two"]


async def test_writes_that_need_approval_are_asked_about_together(app, turn, thread):
    async with app({CODER_FILE: "model: gpt-5.4-mini\ntools: {approve: [writeFile]}\n"}) as api:
        parked = await turn(api, write("slow/a", "first"), write("a", "second"), read("a"))
        resumed = await api.resume(thread, parked.all("interrupt"), "once", "once")

    assert (parked.results, outputs(resumed.results)[-1]) == ([], "second")


async def test_an_authored_tool_behind_a_paused_call_starts_once(app, turn, thread, tmp_path):
    async with app() as api:
        parked = await turn(api, bash("printf new > a"), ("stamp", {"log": str(tmp_path / "log")}), read("a"))
        resumed = await api.resume(thread, parked.all("interrupt"), "once")

    assert (outputs(resumed.results)[-1], (tmp_path / "log").read_text()) == ("new stamped", "x")


async def test_paths_outside_the_workspace_are_asked_about_together(app, turn, thread, tmp_path):
    async with app() as api:
        parked = await turn(api, write(f"{tmp_path}/one", "1"), write(f"{tmp_path}/two", "2"))
        resumed = await api.resume(thread, parked.all("interrupt"), "once", "once")

    assert [result["status"] for result in resumed.results] == ["success", "success"]


async def test_a_constraint_sees_the_files_as_the_earlier_calls_leave_them(app, turn, thread, tmp_path):
    agent = """from threadyard import Agent, Tools
agent = Agent(model="gpt-5.4-mini", tools=Tools(constrain={
    "writeFile": lambda given, ctx: ctx.sandbox.run("cat a").stdout == "new"
}))"""
    async with app({"src/app/careful/index.py": agent}) as api:
        api.route = "/careful#agent"
        parked = await turn(api, bash("printf new > a"), write("b", ""))
        resumed = await api.resume(thread, parked.all("interrupt"), "once")

    assert [result["status"] for result in resumed.results] == ["success", "success"]


async def test_a_tools_own_interrupt_holds_the_later_calls_each_time(app, turn, thread):
    ask = """from langgraph.types import interrupt
from threadyard import Context

async def ask(ctx: Context) -> None:
    await ctx.fs.write("slow/a", interrupt("First?") + interrupt("Second?"))
"""
    async with app({"src/tools/ask.py": ask}) as api:
        first = await turn(api, ("ask", {}), read("a"))
        second = await api.resume(thread, first.all("interrupt"), "one")
        third = await api.resume(thread, second.all("interrupt"), "two")

    assert outputs(third.results) == [None, "onetwo"]


@pytest.mark.parametrize(
    "result", ["ToolMessage('', artifact=object(), tool_call_id=runtime.tool_call_id)", "Command(graph=Command.PARENT)"]
)
async def test_a_result_that_is_never_stored_fails_the_run_and_starts_no_later_call(app, turn, tmp_path, result):
    odd = f"""from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command
from threadyard import current_context

@tool(description="x")
async def odd(runtime: ToolRuntime):
    await current_context().fs.write("a", "new")
    return {result}
"""
    async with app({"src/tools/odd.py": odd}) as api:
        done = await turn(api, ("odd", {}), bash(f"touch {tmp_path}/ran"))

    assert "error" in done.output
    assert not (tmp_path / "ran").exists()


async def test_a_path_is_judged_as_the_earlier_calls_leave_it(app, turn, thread, tmp_path):
    (tmp_path / "private").write_text("private")

    async with app() as api:
        first = await turn(api, bash("expr 1"), bash(f"ln -s {tmp_path} link"), read("link/private"), write("a", "new"))
        second = await api.resume(thread, first.all("interrupt"), "once")
        [prompt] = second.all("interrupt")
        third = await api.resume(thread, [prompt], "deny")

    assert prompt["detail"]["path"] == str(tmp_path / "private")
    assert [result["status"] for result in third.results] == ["error", "success"]


async def test_a_subagents_step_keeps_its_order_across_a_pause(app, turn, scripted, thread):
    scripted.add(step("order: child", write("slow/b", "one"), bash("cat b"), bash("printf two > b"), read("b")))

    async with app() as api:
        parked = await turn(api, ("task", {"subagent": "worker", "input": "order: child"}))
        resumed = await api.resume(thread, parked.all("interrupt"), "once")

    assert outputs(parked.all("subagent.tool_result"))[1:] == ["one"]
    assert outputs(resumed.all("subagent.tool_result")) == ["", "two"]


async def test_a_cancel_starts_none_of_the_waiting_calls(app, turn, thread, tmp_path):
    async with app(UNGATED) as api:
        cancelled = asyncio.create_task(turn(api, bash(gated(tmp_path)), write("a", "new")))
        await until((tmp_path / "starts").exists)
        (await api.post(f"{thread_path(thread)}/cancel")).raise_for_status()

        assert (await cancelled).output == {"cancelled": True}
        assert outputs((await turn(api, bash("true"), read("a"))).results) == ["", "old"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
async def test_a_takeover_goes_on_in_order_from_the_calls_that_have_results(start_server, scripted, tmp_path, how):
    command = f"printf ' two' >> a; {gated(tmp_path)}; printf ' three' >> a"
    scripted.add(step("order: takeover", write("a", "one"), bash(command), read("a")))
    server = start_server()
    async with server.client() as api, api.watch("t", "order: takeover"):
        await until((tmp_path / "starts").exists)
        server.stop(how)

    async with server.start().client() as api:
        (tmp_path / "go").touch()
        await settled(api, "t")
        assert (await api.messages("t"))[-2]["content"] == "one two three"
    assert (tmp_path / "starts").read_text() == "x\n"


async def test_a_drain_lets_the_waiting_calls_finish(start_server, scripted, tmp_path):
    scripted.add(step("order: drain", bash(gated(tmp_path)), bash(f"cp {tmp_path}/go {tmp_path}/copy")))
    server = start_server(CODER, THREADYARD_DRAIN_TIMEOUT="25s")
    async with server.client() as api, api.watch("t", "order: drain"):
        await until((tmp_path / "starts").exists)
        server.process.send_signal(signal.SIGTERM)
        (tmp_path / "go").touch()

        assert await asyncio.to_thread(server.process.wait, 30) == 0
    assert (tmp_path / "copy").exists()


@pytest.mark.parametrize(
    ("source", "use"),
    [
        ("if ctx is not None: print(ctx.tenant if ctx else other.sandbox)", Use.NONE),
        ("mine = current_context().blocking(); mine.cancelled.wait()", Use.NONE),
        ("ctx.fs.read_text('a'); ctx.fs.list()", Use.READS),
        ("mine: Context = threadyard.current_context(); same = mine; same.blocking().fs.read_bytes('a')", Use.READS),
        ("ctx.fs.list(); ctx.fs.write('a', '')", Use.CHANGES),
        ("current_context().sandbox.run('ls')", Use.CHANGES),
        ("save(ctx)", Use.CHANGES),
        ("save(ctx.fs)", Use.CHANGES),
        ("self.context = ctx", Use.CHANGES),
    ],
)
def test_a_tools_use_of_the_workspace_is_read_from_its_source(source, use):
    assert use_in(source, ["ctx"]) == use
