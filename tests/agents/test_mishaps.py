"""One part of a run goes wrong, and the rest must hold."""

import asyncio
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.agents.in_process import CODER_FILE, running
from tests.client import Turn, read_events
from tests.patience import PATIENCE
from tests.serving import CODER
from threadyard.memory import MemoryStore
from threadyard.memory.distillation import Distiller
from threadyard.testing import Script

IMPATIENT = """\
import asyncio


async def workflow(input, ctx):
    try:
        await asyncio.wait_for(ctx.tools.stall(), 0.01)
    except TimeoutError:
        return [await ctx.tools.look(), ctx.cancelled.is_set()]
"""
TOOLS = {
    "src/tools/stall.py": "import asyncio\nasync def stall():\n    'Stalls.'\n    await asyncio.Event().wait()\n",
    "src/tools/look.py": "from threadyard import SyncContext\ndef look(ctx: SyncContext):\n    'Looks.'\n"
    "    return ctx.fs.list()\n",
}
LENIENT = """\
from threadyard import Agent, Tools

agent = Agent(model="gpt-5.4-mini", tools=Tools(constrain={"listDir": lambda args, lenient=False: bool(lenient)}))
"""


@pytest.fixture
def serve(tmp_path, monkeypatch, scripted):
    return lambda files: running(tmp_path, CODER | files, monkeypatch, scripted.url)


async def run(api, route):
    response = await api.post("/threads/t/runs/stream", json={"route": route, "input": {}})
    return Turn([event async for event in read_events(response)])


async def test_a_workflow_that_gives_up_on_one_tool_can_use_the_others(serve):
    async with serve(TOOLS | {"src/app/flow/index.py": IMPATIENT}) as api:
        assert (await run(api, "/flow#workflow")).output == [[], False]


async def test_a_parameter_with_a_default_is_not_taken_for_the_context(serve, scripted):
    scripted.add(Script().user("mishap: list").call("listDir").reply("Done."))
    files = {"src/app/strict/index.py": LENIENT, "src/app/flow/index.py": "def workflow(input, n=3): return n"}
    async with serve(files) as api:
        assert (await api.turn("s", "mishap: list", route="/strict#agent")).result["status"] == "error"
        assert (await run(api, "/flow#workflow")).output == 3


async def test_a_workflows_client_is_told_of_a_lost_workspace(serve, tmp_path):
    async with serve({"src/app/flow/index.py": "def workflow(input, ctx): return ctx.fs.write('a', 'b')"}) as api:
        await run(api, "/flow#workflow")
        shutil.rmtree(tmp_path / ".threadyard/workspaces")
        assert [len((await run(api, "/flow#workflow")).all("workspace_reset")) for _ in range(2)] == [1, 0]


async def test_a_loss_that_a_subagent_meets_is_told_to_its_parent_too(serve, scripted, tmp_path):
    script = Script().user("mishap: delegate").call("task", subagent="helper", input="mishap: look").reply("Done.")
    scripted.add(script.user("mishap: look").call("listDir").reply("Looked."))
    helper = CODER_FILE.replace("agent.yaml", "subagents/helper/agent.yaml")
    async with serve({helper: "model: gpt-5.4-mini\ntools: {allow: [listDir]}"}) as api:
        await api.turn("t", "mishap: delegate")
        shutil.rmtree(tmp_path / ".threadyard/workspaces")
        turn = await api.turn("t", "mishap: delegate")

    assert len(turn.all("workspace_reset")) == 1
    assert turn.output["messages"][-2]["content"].startswith("The workspace was reset")


async def test_a_database_fault_in_a_request_is_logged(serve, tmp_path, caplog):
    async with serve({}) as api:
        with closing(sqlite3.connect(tmp_path / ".threadyard/threadyard.db")) as database:
            database.execute("ALTER TABLE memories RENAME TO mislaid")
        assert (await api.get("/memory/stats")).status_code == 503
    assert "no such table: memories" in caplog.text


async def test_a_job_that_fails_does_not_hold_up_the_next(serve, monkeypatch, caplog):
    pruned = asyncio.Queue()
    monkeypatch.setattr(Distiller, "run", lambda *_: 1 / 0)
    monkeypatch.setattr(MemoryStore, "prune", lambda _: pruned.put(None))
    async with serve({"threadyard.yaml": "memory: {schedule: {reflect: 1h, prune: 1h}}"}):
        await asyncio.wait_for(pruned.get(), PATIENCE)
    assert "memory reflect failed" in caplog.text
