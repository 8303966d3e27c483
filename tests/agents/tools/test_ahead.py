"""When a turn opens its sandbox ahead of need."""

import asyncio

import pytest

from tests.agents.in_process import CODER_FILE, running
from tests.serving import until
from threadyard.testing import Script

# A fake that notes each sandbox that it opens, and may never answer.
PROVIDER = """
import asyncio
from contextlib import asynccontextmanager

from threadyard.testing import FakeSandbox


class Noting(FakeSandbox):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def note(self, text):
        with open(self.folder / "notes", "a") as file:
            print(text, file=file)

    @asynccontextmanager
    async def open(self, name, thread_id):
        self.note("open")
        try:
            if thread_id == "stuck":
                await asyncio.Event().wait()
            async with super().open(name, thread_id) as sandbox:
                yield sandbox
        finally:
            self.note("close")

    async def destroy(self, name):
        self.note("destroy")


def provider(state_dir):
    return Noting(state_dir.parent)
"""
MODEL = "model: gpt-5.4-mini\n"
NO_FILES = "tools: {deny: [runBash, readFile, writeFile, listDir]}\n"
FILES = {
    "src/sandbox.py": PROVIDER,
    "workspace/a.txt": "seed",
    CODER_FILE: MODEL + "tools: {deny: [writeFile], approve: [runBash]}\n",
    "src/app/coder/tools/add.py": 'def add(a: int) -> int:\n    """Add one."""\n    return a + 1\n',
    "src/app/talker/agent.yaml": MODEL + NO_FILES,
    "src/app/boss/agent.yaml": MODEL + NO_FILES,
    "src/app/boss/subagents/helper/agent.yaml": MODEL + "description: Looks.\ntools: {allow: [listDir]}\n",
}


@pytest.fixture
async def api(tmp_path, monkeypatch, scripted):
    async with running(tmp_path, FILES, monkeypatch, scripted.url) as api:
        (notes := tmp_path / "notes").touch()
        api.notes = lambda: notes.read_text().split()
        yield api


async def opens_while_held(api, scripted, hold, turn):
    """The turn, whose sandbox must be opened before the model has finished."""
    before, turn = len(api.notes()), asyncio.create_task(turn)
    await scripted.until_held(hold)
    await until(lambda: api.notes()[before:] == ["open", "close"])
    scripted.release(hold)
    return await turn


async def test_a_sandbox_is_claimed_at_a_tools_name_and_woken_as_a_later_run_starts(api, scripted):
    scripted.add(Script().user("look ahead").hold("named", after_chunks=1).call("listDir", path=".").reply("Seen."))
    turn = await opens_while_held(api, scripted, "named", api.turn("t", "look ahead"))
    assert turn.result["output"] == ["a.txt"]

    for route in ("coder", "boss"):
        scripted.add(Script().user(f"wake for {route}").hold(f"wake-{route}").reply("Hello."))
        await opens_while_held(
            api, scripted, f"wake-{route}", api.turn("t", f"wake for {route}", route=f"/{route}#agent")
        )

    before = api.notes()
    scripted.add(Script().user("no use for it").reply("Hello."))
    assert (await api.turn("t", "no use for it", route="/talker#agent")).text == "Hello."
    assert api.notes() == before


async def test_a_subagents_call_claims_it_too(api, scripted):
    script = Script().user("delegate ahead").call("task", subagent="helper", input="child ahead").reply("Done.")
    scripted.add(script.user("child ahead").hold("child", after_chunks=1).call("listDir", path=".").reply("Seen."))

    turn = await opens_while_held(api, scripted, "child", api.turn("t", "delegate ahead", route="/boss#agent"))

    assert turn.text == "Done."


async def test_talk_and_calls_that_will_not_reach_the_workspace_get_none(api, scripted):
    script = Script().user("other tools").call("add", a=1).call("writeFile", path="b", content="").call("unknown")
    scripted.add(script.call("runBash", command="ls").user("only talk").reply("Hello."))

    assert (await api.turn("t", "only talk")).text == "Hello."
    turn = await api.turn("t", "other tools")

    assert [result["status"] for result in turn.results] == ["success", "error", "error"]
    assert ((await api.thread("t"))["status"], api.notes()) == ("interrupted", [])


async def test_deleting_the_thread_ends_the_guess_and_then_removes_its_sandbox(api, scripted):
    scripted.add(Script().user("never ends").hold("never", after_chunks=1).call("listDir", path="."))
    turn = asyncio.create_task(api.turn("stuck", "never ends"))
    await until(api.notes)

    await api.delete_thread("stuck")

    await turn
    scripted.release("never")
    assert api.notes() == ["open", "close", "destroy"]
