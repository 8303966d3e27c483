"""`ThreadSandbox` in a langgraph.json app, driven by LangGraph's own client."""

import base64
import json
from pathlib import Path

import pytest

from tests.server.langgraph.apps import sdk
from tests.serving import Server, write_app
from threadyard.deepagents import ThreadSandbox
from threadyard.testing import Script

APP = {
    "langgraph.json": json.dumps(
        {
            "dependencies": ["."],
            "graphs": {name: f"./graphs.py:{name}" for name in ("agent", "blocking_agent", "call", "count_then_ask")},
        }
    ),
    "graphs.py": Path(__file__).with_name("graphs.py").read_text(),
    "threadyard.yaml": (
        "permissions:\n"
        "  allow: {bash: [cat, echo, ln, pwd, seq, sleep, tee]}\n"
        "  deny: {bash: [git push], readFile: [secrets], writeFile: [locked], listDir: [private]}\n"
    ),
    "workspace/AGENTS.md": "Always be brief.\n",
    "workspace/skills/refunds/SKILL.md": "---\nname: refunds\ndescription: How to refund an order.\n---\n",
    "workspace/secrets/key.txt": "the needle is secret\n",
    "workspace/locked/file.txt": "as it was\n",
    "workspace/private/name.txt": "",
    "workspace/src/a.py": "one\r\nthe needle (a+b)\r\nthree\r\n",
    "workspace/logo.png": b"\x89PNG\xff",
}
EITHER_AGENT = pytest.mark.parametrize("graph", ["agent", "blocking_agent"])


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), scripted.url).start()
    yield server
    assert (server.stop(), "Traceback" in server.log) == (0, False), server.log


class Thread:
    def __init__(self, client, server, thread_id):
        self.client, self.server, self.id = client, server, thread_id

    async def say(self, graph, text):
        return await self.client.runs.wait(self.id, graph, input={"messages": [{"role": "user", "content": text}]})

    async def answer(self, graph, answer):
        return await self.client.runs.wait(self.id, graph, command={"resume": answer})

    async def call(self, method, *arguments):
        return (await self.client.runs.wait(self.id, "call", input={"method": method, "arguments": arguments}))[
            "result"
        ]

    @property
    def workspace(self):
        return self.server.sandbox(self.id) / "workspace"


@pytest.fixture
async def new_thread(server):
    async with sdk(server) as client:

        async def new():
            return Thread(client, server, (await client.threads.create())["thread_id"])

        yield new


@pytest.fixture
async def thread(new_thread):
    return await new_thread()


def results(values):
    assert "__interrupt__" not in values
    return [message["content"] for message in values["messages"] if message["type"] == "tool"]


def asked(values):
    return {each["value"]["detail"]["command"]: each["id"] for each in values["__interrupt__"]}


@EITHER_AGENT
async def test_the_file_tools_need_no_approval_and_share_a_workspace_with_commands(thread, scripted, graph):
    script = Script().user("work").call("write_file", file_path="/notes/a.txt", content="hello\n")
    script = script.call("edit_file", file_path="/workspace/notes/a.txt", old_string="hello", new_string="bye")
    script = script.call("execute", command="cat notes/a.txt").also("read_file", file_path="notes/a.txt")
    script = script.also("ls", path="/notes").also("glob", pattern="a.txt").also("grep", pattern="bye")
    scripted.add(script.reply("Done."))
    written, _, printed, read, *found = results(await thread.say(graph, "work"))
    assert (written, printed.split("\n")[0], "bye" in read) == ("Updated file ./notes/a.txt", "bye", True)
    assert ["/notes/a.txt" in each for each in found] == [True] * 3
    async with thread.server.client() as api:
        trail = (await api.get("/audit", params={"thread": thread.id})).json()["entries"]
    done = [each["details"] for each in trail if each["action"] in ("file.written", "command.ended")]
    assert [each.get("path") or each["command"] for each in done] == ["notes/a.txt", "notes/a.txt", "cat notes/a.txt"]


async def test_skills_and_memory_come_from_the_seeded_workspace(thread, scripted):
    scripted.add(Script().user("skills?", system="How to refund an order.").reply("Has the skill."))
    scripted.add(Script().user("memory?", system="Always be brief.").reply("Has the memory."))
    assert "Has the skill." in str((await thread.say("agent", "skills?"))["messages"][-1]["content"])
    assert "Has the memory." in str((await thread.say("agent", "memory?"))["messages"][-1]["content"])


async def test_a_large_result_is_saved_in_the_workspace_with_no_approval(thread, scripted):
    scripted.add(Script().user("count").call("execute", command="seq 30000").reply("Done."))
    [result] = results(await thread.say("agent", "count"))
    [saved] = (thread.workspace / "large_tool_results").iterdir()
    assert f"/large_tool_results/{saved.name}" in result
    assert "29999\n30000\n" in saved.read_text()


@EITHER_AGENT
async def test_a_command_waits_for_approval_as_an_interrupt(thread, scripted, graph):
    scripted.add(Script().user("make it").call("execute", command="mkdir made").reply("Done."))
    assert [*asked(await thread.say(graph, "make it"))] == ["mkdir made"]
    assert not (thread.workspace / "made").exists()
    [result] = results(await thread.answer(graph, "once"))
    assert ("exit code 0" in result, (thread.workspace / "made").exists()) == (True, True)


@EITHER_AGENT
async def test_parallel_calls_and_a_subagents_each_get_their_own_answer(thread, scripted, graph):
    script = Script().user("all at once").call("execute", command="mkdir yes").also("execute", command="mkdir no")
    script = script.also("task", subagent_type="general-purpose", description="as a child").reply("Done.")
    scripted.add(script.user("as a child").call("execute", command="mkdir child").reply("", quote_result=True))
    ids = asked(await thread.say(graph, "all at once"))
    answers = {ids["mkdir yes"]: "once", ids["mkdir no"]: "deny", ids["mkdir child"]: "once"}
    yes, no, child = results(await thread.answer(graph, answers))
    assert ("exit code 0" in yes, "the user refused" in no, "exit code 0" in child) == (True, True, True)
    assert [(thread.workspace / name).exists() for name in ("yes", "no", "child")] == [True, False, True]


async def test_a_node_that_starts_again_after_an_approval_does_not_repeat_its_earlier_work(thread):
    assert [*asked(await thread.client.runs.wait(thread.id, "count_then_ask", input={"method": ""}))] == ["mkdir asked"]
    await thread.answer("count_then_ask", "once")
    assert ((thread.workspace / "count").read_text(), (thread.workspace / "asked").exists()) == ("1+\n", True)


async def test_each_thread_has_files_of_its_own(thread, new_thread):
    await thread.call("awrite", "/mine.txt", "text")
    assert "not found" in (await (await new_thread()).call("aread", "/mine.txt"))["error"]


async def test_a_command_gives_both_streams_or_why_it_was_not_run(thread, scripted):
    failed = await thread.call("execute", "echo -n out; cat missing")
    assert (failed["output"].startswith("out\ncat: "), failed["exit_code"]) == (True, 1)
    denied = await thread.call("aexecute", "echo && git push")
    assert ("git push" in denied["output"], denied["exit_code"]) == (True, 126)
    script = Script().user("slowly").call("execute", command="sleep 60", timeout=1)
    scripted.add(script.also("execute", command="echo", timeout=3000).reply("Done."))
    stopped, refused = results(await thread.say("agent", "slowly"))
    assert ("exit code 124" in stopped, "maxCommandTimeout" in refused) == (True, True)


async def test_file_rules_hold_however_a_path_is_spelt(thread):
    root = (await thread.call("aexecute", "ln -s secrets link; pwd -P"))["output"].strip()
    for path in ("/secrets/key.txt", "/workspace/secrets/key.txt", f"{root}/secrets/key.txt", "/link/key.txt"):
        assert "deny.readFile" in (await thread.call("aread", path))["error"]
    for rule, *call in [
        ("readFile", "aedit", "/secrets/key.txt", "needle", "pin"),
        ("readFile", "agrep", "needle", "/secrets"),
        ("writeFile", "aedit", "/locked/file.txt", "was", "is"),
        ("writeFile", "awrite", "/locked/new.txt", ""),
        ("listDir", "als", "/private"),
        ("listDir", "aglob", "*", "/private"),
    ]:
        assert f"deny.{rule}" in (await thread.call(*call))["error"]
    assert [each["path"] for each in (await thread.call("agrep", "needle"))["matches"]] == ["/src/a.py"]
    assert await thread.call("aglob", "*.txt") == {"matches": [{"path": "/locked/file.txt", "is_dir": False}]}
    assert (await thread.call("download_files", ["/secrets/key.txt"]))[0]["error"] == "permission_denied"
    assert (await thread.call("upload_files", [["/locked/file.txt", ""]]))[0]["error"] == "permission_denied"


async def test_the_file_tools_keep_to_the_workspace(thread, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("as it was")
    await thread.call("aexecute", f"ln -s {outside} link")
    assert "leads outside the workspace" in (await thread.call("aread", "/link"))["error"]
    assert "leads outside the workspace" in (await thread.call("awrite", "/../escaped", ""))["error"]
    assert "Use a command for a file outside it" in (await thread.call("aread", str(outside)))["error"]
    assert await thread.call("awrite", str(outside), "new") == {"path": f".{outside}"}
    assert outside.read_text() == "as it was"


async def test_reading_listing_and_searching(thread):
    assert (await thread.call("read", "/src/a.py", 1, 1))["file_data"]["content"] == "the needle (a+b)\n"
    image = (await thread.call("aread", "/logo.png"))["file_data"]
    assert (image["encoding"], base64.b64decode(image["content"])) == ("base64", APP["workspace/logo.png"])
    entries = {each["path"]: each["is_dir"] for each in (await thread.call("ls", "/workspace"))["entries"]}
    assert (entries["/workspace/src"], entries["/workspace/logo.png"]) == (True, False)
    match = {"path": "/workspace/src/a.py", "line": 2, "text": "the needle (a+b)"}
    for path in ("/workspace", "/workspace/src/", "/workspace/src/a.py"):
        assert await thread.call("grep", "needle (a+b)", path, "*.py") == {"matches": [match]}
    await thread.call("awrite", "/many", "x\n" * 1001)
    many = await thread.call("agrep", "x", "/many")
    assert (len(many["matches"]), "not complete" in many["error"]) == (1000, True)


async def test_an_edit_keeps_line_ends_and_speaks_of_deepagents_arguments(thread):
    assert (await thread.call("edit", "/src/a.py", "one\nthe", "1\nthe"))["occurrences"] == 1
    assert (thread.workspace / "src/a.py").read_bytes() == b"1\r\nthe needle (a+b)\r\nthree\r\n"
    assert "set replace_all" in (await thread.call("aedit", "/src/a.py", "ee", "E"))["error"]
    assert (await thread.call("aedit", "/src/a.py", "ee", "E", True))["occurrences"] == 2


async def test_each_file_has_its_own_error_and_the_others_go_through(thread):
    paths = ["/src", "/a\n", "/new/it's $(a)"]
    uploads = await thread.call("aupload_files", [[path, "\xff"] for path in paths])
    assert [each.get("error") for each in uploads] == ["is_directory", "invalid_path", None]
    downloads = await thread.call("adownload_files", ["/missing", *paths])
    assert [each.get("error") for each in downloads] == ["file_not_found", "is_directory", "invalid_path", None]
    assert downloads[-1]["content"] == "\xff"


def test_outside_a_run_it_says_where_it_belongs():
    with pytest.raises(RuntimeError, match="outside a run"):
        ThreadSandbox().execute("true")
