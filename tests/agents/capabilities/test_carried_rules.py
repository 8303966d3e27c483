"""Whatever holds readFile, writeFile or listDir holds editFile and the search tools, which are built on them."""

import json

import httpx
import pytest

from tests.agents.authoring import AGENT, asked, problems_of, serving, tools
from tests.serving import CODER, until
from threadyard.testing import Script

NEW = {"editFile", "searchFiles", "findFiles"}
EDIT = {"path": "a.txt", "oldText": "needle", "newText": "pin"}
FILES = {f"workspace/{name}": "needle\n" for name in ("a.txt", "locked.txt", "secrets/key", "unlisted/key")}

CONSTRAINED = """\
from threadyard import Agent, Approve, Tools


def writes(arguments):
    assert arguments.keys() == {"path", "content"}
    return {"forbidden\\n": "Not that.", "doubtful\\n": Approve("Odd.")}.get(arguments["content"], True)


def reads(arguments):
    return arguments == {"path": "a.txt"} or "Only a.txt."


agent = Agent(model="gpt-5.4-mini", tools=Tools(constrain={"writeFile": writes, "readFile": reads}))
"""
WRAPPER = """\
import asyncio
import os

from threadyard import FilesystemWrapper


class Guard(FilesystemWrapper):
    async def read(self, path, max_bytes):
        if path == "locked.txt":
            raise RuntimeError("locked")
        content = await super().read(path, max_bytes)
        # Long enough for another edit to read the same content, if it could.
        await asyncio.sleep(0.2 if path == "shared" else 0)
        return content

    async def write(self, path, content):
        await super().write(path, content)
        if path == "fatal" and b"b" in content:
            os._exit(1)


def filesystem(inner, thread_id):
    return Guard(inner)
"""
APP = FILES | {
    "threadyard.yaml": """\
permissions:
  allow: {bash: ["*"]}
  deny: {readFile: [secrets/], listDir: [/workspace/unlisted], writeFile: [locked.txt]}
""",
    "src/app/coder/agent.yaml": AGENT,
    "src/app/no-write/agent.yaml": f"{AGENT}tools: {{deny: [writeFile]}}",
    "src/app/no-read/agent.yaml": f"{AGENT}tools: {{deny: [readFile]}}",
    "src/app/no-list/agent.yaml": f"{AGENT}tools: {{deny: [listDir, editFile]}}",
    "src/app/careful/agent.yaml": f"{AGENT}tools: {{approve: [writeFile, readFile, listDir]}}",
    "src/app/constrained/index.py": CONSTRAINED,
    "src/app/own/agent.yaml": f"{AGENT}tools: {{approve: [writeFile]}}",
    "src/app/own/tools/editFile.py": 'def editFile(note: str) -> str:\n    """Mine."""\n    return note * 2\n',
    "src/app/lead/agent.yaml": AGENT,
    "src/app/lead/subagents/reader/agent.yaml": f"{AGENT}description: R.\ntools: {{allow: [readFile, listDir]}}",
    "src/app/lead/subagents/writer/agent.yaml": f"{AGENT}description: W.\ntools: {{allow: [readFile, writeFile]}}",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    with serving(tmp_path_factory.mktemp("app"), APP, scripted) as server:
        yield server


@pytest.fixture
async def api(server):
    async with server.client() as client:
        yield client


@pytest.fixture
def call(api, scripted, thread):
    async def call(route, tool, /, *, through=api, **arguments):
        scripted.add(Script().user(thread).call(tool, **arguments).reply("Done."))
        through.route = f"/{route}#agent"
        return await through.turn(thread, thread)

    return call


async def output(turn):
    return (await turn).result["output"]


@pytest.mark.parametrize(
    ("route", "offered"),
    [
        ("coder", NEW),
        ("no-write", NEW - {"editFile"}),
        ("no-read", set()),
        ("no-list", set()),
        ("constrained", {"editFile"}),
    ],
)
async def test_a_tool_is_offered_only_with_those_that_it_is_built_on(call, scripted, thread, route, offered):
    turn = await call(route, "editFile", **EDIT)

    assert NEW & {*tools(asked(scripted, thread)[0])} == offered
    assert (turn.result["status"] == "success") == ("editFile" in offered)


async def test_a_subagent_gets_what_is_built_on_the_tools_that_it_allows(call, scripted, thread):
    for child, offered in (("reader", NEW - {"editFile"}), ("writer", {"editFile"})):
        scripted.add(Script().user(f"{child} {thread}").reply("Here."))
        await call("lead", "task", subagent=child, input=f"{child} {thread}")
        assert NEW & {*tools(asked(scripted, f"{child} {thread}")[0])} == offered


async def test_file_rules_hold_edits_and_hide_names_and_lines_from_searches(call, server, thread):
    await call("coder", "runBash", command="ln -s secrets door; ln -s secrets/key spare")

    for path in ("locked.txt", "secrets/key", "spare"):
        assert "Permission denied" in await output(call("coder", "editFile", **EDIT | {"path": path}))
    assert await output(call("coder", "searchFiles", pattern="e")) == "a.txt:1:needle\nlocked.txt:1:needle"
    assert await output(call("coder", "findFiles", glob="**")) == "a.txt\nlocked.txt"
    for path in ("door", "secrets/key", "unlisted"):
        assert "Permission denied" in await output(call("coder", "searchFiles", pattern="e", path=path))


async def test_a_search_from_above_the_workspace_hides_the_same_files(call, api, thread):
    turn = await call("coder", "searchFiles", pattern="^needle$", path="..")
    for operation in ("listDir", "readFile"):
        [prompt] = turn.all("interrupt")
        assert prompt["detail"]["operation"] == operation
        turn = await api.resume(thread, [prompt], "once")

    assert turn.result["output"] == "a.txt:1:needle\nlocked.txt:1:needle"


@pytest.mark.parametrize(
    ("tool", "arguments"), [("editFile", EDIT), ("searchFiles", {"pattern": "e"}), ("findFiles", {"glob": "*"})]
)
async def test_an_approval_carries_over_and_is_asked_once(call, api, thread, tool, arguments):
    for answer, status in (("deny", "error"), ("once", "success")):
        [prompt] = (await call("careful", tool, **arguments)).all("interrupt")
        assert prompt["detail"]["toolName"] == tool
        assert (await api.resume(thread, [prompt], answer)).result["status"] == status


async def test_a_prompt_for_a_call_without_the_later_arguments_is_as_it_was(call):
    [prompt] = (await call("careful", "readFile", path="a.txt")).all("interrupt")

    assert prompt["detail"]["argsPreview"] == '{"path":"a.txt"}'


async def test_constraints_judge_an_edit_as_a_read_and_a_write_of_the_whole_file(call, api, server, thread):
    assert await output(call("constrained", "editFile", **EDIT | {"path": "unlisted/key"})) == "Only a.txt."
    assert await output(call("constrained", "editFile", **EDIT | {"newText": "forbidden"})) == "Not that."

    [prompt] = (await call("constrained", "editFile", **EDIT | {"newText": "doubtful"})).all("interrupt")
    file = server.sandbox(thread) / "workspace/a.txt"
    assert (json.loads(prompt["detail"]["argsPreview"])["newText"], file.read_text()) == ("doubtful", "needle\n")
    assert prompt["detail"]["reason"] == "Odd."
    await api.resume(thread, [prompt], "once")
    assert file.read_text() == "doubtful\n"


async def test_an_apps_own_tool_of_a_new_name_wins_and_takes_on_no_rules(call):
    assert await output(call("own", "editFile", note="ab")) == "abab"


def test_no_app_can_have_put_its_own_tool_in_the_place_of_write_file(tmp_path):
    own = {"src/tools/writeFile.py": 'def writeFile() -> str:\n    """Mine."""\n'}

    assert "writeFile is a built-in tool" in problems_of(tmp_path, CODER | own)[0]


async def test_a_denied_tool_denies_what_is_built_on_it(call, start_server):
    async with start_server(
        FILES | CODER | {"threadyard.yaml": "permissions: {deny: {tool: [readFile]}}"}
    ).client() as api:
        for tool, arguments in (("editFile", EDIT), ("searchFiles", {"pattern": "e"}), ("findFiles", {"glob": "*"})):
            assert "permissions.deny.tool" in await output(call("coder", tool, through=api, **arguments))


async def test_a_wrapped_filesystem_sees_every_read_and_no_edit_is_lost_or_repeated(
    call, start_server, scripted, thread
):
    files = {"src/filesystem.py": WRAPPER, "workspace/shared": "1 2", "workspace/fatal": "a"}
    server = start_server(APP | files)
    async with server.client() as api:
        found = await output(call("coder", "searchFiles", through=api, pattern="needle"))
        assert found.startswith("a.txt:1:needle\n[The search is not complete")
        assert "locked" in await output(call("coder", "readFile", through=api, path="locked.txt", limit=1))

        script = Script().user("both").call("task", subagent="writer", input="do 1")
        script = script.also("task", subagent="writer", input="do 2").reply("Done.")
        for n in "12":
            script = script.user(f"do {n}").call("editFile", path="shared", oldText=n, newText=n * 2).reply("Done.")
        scripted.add(script)
        await api.turn(thread, "both", route="/lead#agent")
        assert (server.sandbox(thread) / "workspace/shared").read_text() == "11 22"

        with pytest.raises(httpx.TransportError):
            await call("coder", "editFile", through=api, path="fatal", oldText="a", newText="ab")
    server.kill()
    async with server.start().client() as api:

        async def is_over():
            return (await api.thread(thread))["status"] != "busy"

        await until(is_over)
        result = (await api.messages(thread))[-2]
    assert (result["content"], result["status"]) == ("edited fatal", "success")
    assert (server.sandbox(thread) / "workspace/fatal").read_text() == "ab"
