"""The path, tool and subagent gates, and what surrounds a child, through a real server."""

import asyncio
import os
import uuid

import pytest

from tests.agents.authoring import AGENT, asked, serving
from tests.client import code, thread_path
from tests.manual import app_of
from tests.serving import until, write_app
from threadyard.agents.redaction import Redactor
from threadyard.errors import StartupError
from threadyard.loading.app import load_app
from threadyard.server.hosting.assembly import open_replica
from threadyard.server.settings import read_settings
from threadyard.testing import Script

CODER = """
from pathlib import Path
from threadyard import Agent, Approve, Delegation, Tools

def until_opened(subject):
    return Path(subject if isinstance(subject, str) else subject["target"]).exists() or Approve()

agent = Agent(
    model="gpt-5.4-mini",
    tools=Tools(approve=["deploy", "deploy_all"], constrain={"release": until_opened}),
    subagents={"gated": "/worker", "other": "/spare", "fickle": "/fickle", "barred": "/barred"},
    delegation=Delegation(
        rules={"gated": {"action": "approve"}, "other": {"action": "approve"}, "fickle": until_opened}
    ),
)
"""
STATE = """
import operator
from typing import Annotated
from pydantic import BaseModel

class State(BaseModel):
    seen: Annotated[list[str], operator.add] = ["{}"]
"""
NOTE = '''
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command

@tool
def note(text: str, runtime: ToolRuntime) -> Command:
    """Take a note."""
    result = ToolMessage(" ".join(runtime.state["seen"]), tool_call_id=runtime.tool_call_id)
    return Command(update={"seen": [text], "messages": [result]})
'''
SAVE = '''
from threadyard import Context

async def save(path: str, ctx: Context) -> int:
    """Save a file."""
    return await ctx.fs.write(path, "x")
'''
PERMISSIONS = """
permissions:
  allow: {bash: [ln, sh]}
  deny:
    subagent: ['["/coder","barred"]']
    writeFile: [/workspace/locked, ./policy.md]
    readFile: [keys/, tool-outputs]
    listDir: [/workspace/keys/]
"""
WORKER = AGENT + "tools: {allow: [runBash]}\n"
APP = (
    app_of("middleware.md")
    | {f"src/app/{name}/agent.yaml": WORKER for name in ("worker", "spare", "fickle", "barred")}
    | {
        f"src/tools/{name}.py": f'def {name}(target: str) -> str:\n    """Ship it."""\n    return target\n'
        for name in ("deploy", "deploy_all", "release")
    }
    | {
        "workspace/": "",
        "threadyard.yaml": PERMISSIONS,
        "src/tools/save.py": SAVE,
        "src/app/shop/agent.yaml": AGENT + "tools: {approve: [deploy, refund, writeFile]}\n",
        "src/app/bank/agent.yaml": AGENT + "tools: {approve: [refund]}\n",
        **{
            f"src/app/{name}/tools/refund.py": f'def refund() -> str:\n    """Pay back."""\n    return "{name}"\n'
            for name in ("shop", "bank")
        },
        "src/app/coder/index.py": CODER,
        "src/app/coder/state.py": STATE.format("parent"),
        "src/app/coder/subagents/middle/agent.yaml": WORKER,
        "src/app/coder/subagents/middle/state.py": STATE.format("child"),
        "src/app/coder/subagents/middle/tools/note.py": NOTE,
        "src/app/coder/subagents/middle/subagents/leaf/agent.yaml": WORKER,
    }
)
del APP["src/app/coder/agent.yaml"]


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    with serving(tmp_path_factory.mktemp("gates"), APP, scripted) as server:
        yield server


@pytest.fixture
async def api(server, thread):
    """Each test is a tenant of its own, so that none has another's grants."""
    async with server.client() as client:
        client.headers["x-team"] = thread
        yield client


@pytest.fixture
def call(api, scripted, thread):
    async def call(tool, on=thread, route=None, **arguments):
        text = str(uuid.uuid4())
        scripted.add(Script().user(text).call(tool, **arguments).reply("Done."))
        return await api.turn(on, text, route=route)

    return call


@pytest.fixture
def answer(api, thread):
    return lambda parked, decision: api.resume(thread, parked.all("interrupt"), decision)


def detail(turn):
    [prompt] = turn.all("interrupt")
    return prompt["detail"]


@pytest.fixture
async def outside(call, tmp_path):
    """A folder that the workspace has a link to."""
    root = write_app(tmp_path.resolve(), {"data/a": "A", "data/b": "B", "data2/c": "C"})
    await call("runBash", command=f"ln -s {root}/data link")
    return root / "data"


async def test_a_path_through_a_link_is_shown_resolved_and_once_covers_one_call(call, answer, outside):
    parked = await call("readFile", path="link/a")
    assert detail(parked) == {"operation": "readFile", "path": f"{outside}/a", "suggestedPattern": f"{outside}/"}
    assert (await answer(parked, "once")).result["output"] == "A"
    assert detail(await call("readFile", path="link/a")) == detail(parked)


async def test_always_covers_one_operation_in_one_folder_and_deny_writes_nothing(call, answer, outside):
    await answer(await call("readFile", path="link/a"), "always")
    assert (await call("readFile", path="link/b")).result["output"] == "B"

    for tool, arguments in [
        ("readFile", {"path": "link/../data2/c"}),
        ("listDir", {"path": "link"}),
        ("writeFile", {"path": "link/a", "content": "changed"}),
    ]:
        refused = await answer(await call(tool, **arguments), "deny")
        assert "the user refused" in refused.result["output"]
    assert (outside / "a").read_text() == "A"


async def test_an_approval_does_not_follow_a_link_that_was_moved_meanwhile(call, answer, server, thread, outside):
    parked = await call("writeFile", path="link/new", content="x")
    link = server.sandbox(thread) / "workspace/link"
    link.unlink()
    link.symlink_to(f"{outside}2")

    assert detail(await answer(parked, "once"))["path"] == f"{outside}2/new"
    assert not list(outside.parent.rglob("new"))


async def test_a_link_to_a_file_that_does_not_exist_yet_is_judged_by_its_target(call, outside):
    await call("runBash", command=f"ln -s {outside}/new dangling")
    assert detail(await call("writeFile", path="dangling", content="x"))["path"] == f"{outside}/new"


async def test_always_grants_a_tool_by_its_exact_name(call, answer, thread):
    parked = await call("deploy", target="a")
    assert detail(parked) == {"toolName": "deploy", "argsPreview": '{"target":"a"}', "suggestedPattern": "deploy"}
    assert (await answer(parked, "always")).result["output"] == "a"
    assert (await call("deploy", on=f"{thread}-2", target="b")).result["output"] == "b"
    assert detail(await call("deploy_all", target="b"))["toolName"] == "deploy_all"


async def test_always_grants_the_tool_that_was_shown_and_no_other_of_its_name(call, answer, server, thread):
    shop, bank = "/shop#agent", "/bank#agent"
    parked = await call("refund", route=shop)
    assert (await answer(parked, "always")).result["output"] == "shop"
    assert (await call("refund", route=shop)).result["output"] == "shop"
    assert detail(await call("refund", on=f"{thread}-2", route=bank))["toolName"] == "refund"
    assert "src/app/shop/tools/refund.py" in parked.all("interrupt")[0]["alwaysCovers"]

    await answer(await call("deploy", target="a"), "always")
    assert (await call("deploy", route=shop, target="shared")).result["output"] == "shared"
    # An earlier release reads only the gate `tool`, and so finds nothing here.
    assert sorted(server.query("SELECT gate, pattern FROM grants WHERE tenant = ?", thread)) == [
        ("exact-tool", '"src/app/shop/tools/refund.py"'),
        ("exact-tool", '"src/tools/deploy.py"'),
    ]


async def test_a_prompt_that_an_earlier_release_parked_still_grants_by_name(call, answer, server, thread):
    parked = await call("refund", route="/shop#agent")
    earlier = """json_set(pause, '$.prompts[0].grant', json('["tool", "refund"]'))"""
    server.query(f"UPDATE threads SET pause = {earlier} WHERE id = ?", thread)

    assert (await answer(parked, "always")).result["output"] == "shop"
    assert (await call("refund", route="/bank#agent")).result["output"] == "bank"


async def test_a_deny_rule_holds_inside_the_workspace_by_any_spelling(api, call, server, thread):
    links = "ln -s locked door; ln -s real.md policy.md; ln -s ../open locked/out; ln -s keys ring"
    await call("runBash", command=f"sh -c 'mkdir locked keys; echo k > keys/k; {links}'")
    root = server.sandbox(thread) / "workspace"
    written = ["locked/a", "x/../locked/a", "../workspace/locked/a", f"{root}/locked/a", "door/a", "locked/out"]
    tries = [("writeFile", {"path": path, "content": "x"}) for path in (*written, "policy.md", "real.md")]
    tries += [("save", {"path": "door/a"}), ("readFile", {"path": "ring/k"}), ("listDir", {"path": "ring"})]
    for tool, arguments in tries:
        assert "Permission denied by the rule" in (await call(tool, **arguments)).result["output"], (tool, arguments)
    # Nobody is asked to approve what a rule refuses.
    refused = await call("writeFile", route="/shop#agent", path="locked/a", content="x")
    assert "'/workspace/locked' in permissions.deny.writeFile" in refused.result["output"]
    assert not any((root / name).exists() for name in ("locked/a", "open", "real.md"))

    assert (await call("writeFile", path="locked2", content="x")).result["status"] == "success"
    assert (await call("listDir", path="locked")).result["output"] == ["out"]
    for endpoint in ("file?path=ring/k", "files?path=keys"):
        assert code(await api.get(f"{thread_path(thread)}/{endpoint}")) == (409, "file_unreadable")
    assert (await api.get(f"{thread_path(thread)}/file?path=locked2")).text == "x"


async def test_a_large_result_is_not_saved_where_the_model_may_not_read_it(api, call, thread):
    await call("runBash", command="sh -c 'seq 20000'")
    assert "were not saved" in (await api.messages(thread))[2]["content"]


async def test_always_grants_one_edge_and_nothing_that_the_child_does(call, answer, scripted, thread):
    scripted.add(Script().user("gates: idle").reply("Idle.").user("gates: busy").call("runBash", command="id"))
    parked = await call("task", subagent="gated", input="gates: idle")
    assert (await answer(parked, "always")).result["output"] == "Idle."
    assert detail(await call("task", on=f"{thread}-2", subagent="gated", input="gates: busy"))["command"] == "id"
    assert detail(await call("task", subagent="other", input="gates: idle"))["subagentName"] == "other"


async def test_a_deny_rule_stops_a_child_that_needs_no_approval(call):
    turn = await call("task", subagent="barred", input="gates: never")
    assert "permissions.deny.subagent" in turn.result["output"]
    assert turn.all("subagent.start") == []


@pytest.mark.parametrize("tool", ["release", "task"])
async def test_a_refusal_stands_when_the_constraint_no_longer_asks(call, answer, tmp_path, tool):
    flag = tmp_path / "open"
    arguments = {"subagent": "fickle", "input": str(flag)} if tool == "task" else {"target": str(flag)}
    parked = await call(tool, **arguments)
    flag.touch()
    assert "the user refused" in (await answer(parked, "deny")).result["output"]


async def test_a_grandchilds_approval_is_answered_on_the_root_and_repeats_nothing(call, answer, scripted, tmp_path):
    log = tmp_path / "log"
    script = Script().user("gates: middle").call("runBash", command=f"sh -c 'echo middle >> {log}'")
    script = script.call("task", subagent="leaf", input="gates: leaf").reply("", quote_result=True)
    script = script.user("gates: leaf").call("runBash", command=f"sh -c 'echo leaf >> {log}'")
    scripted.add(script.call("runBash", command="expr 40 + 2").reply("", quote_result=True))
    parked = await call("task", subagent="middle", input="gates: middle")
    assert [(each["callId"], each["detail"]["command"]) for each in parked.all("interrupt")] == [
        ("call_1_0", "expr 40 + 2")
    ]

    resumed = await answer(parked, "once")

    assert ("42" in resumed.result["output"], resumed.text) == (True, "Done.")
    assert [end["depth"] for end in resumed.all("subagent.end")] == [2, 1]
    assert log.read_text() == "middle\nleaf\n"
    assert [len(asked(scripted, text)) for text in ("gates: middle", "gates: leaf")] == [3, 3]


async def test_a_childs_state_is_its_own_and_its_finished_call_outlasts_a_pause(call, answer, scripted):
    script = Script().user("gates: note").call("note", text="one").also("runBash", command="id")
    scripted.add(script.call("note", text="two").reply("Noted."))
    for _ in range(2):
        resumed = await answer(await call("task", subagent="middle", input="gates: note"), "once")
        assert [each["input"] for each in resumed.all("subagent.tool_call")] == [{"command": "id"}, {"text": "two"}]
        assert resumed.all("subagent.tool_result")[-1]["output"] == "child one"
        assert resumed.output["seen"] == ["parent"]


async def test_deleting_a_thread_ends_its_childs_command(api, call, server, scripted, thread):
    command = "sh -c 'echo $$ > new; mv new pid; exec sleep 600'"
    scripted.add(Script().user("gates: sleep").call("runBash", command=command).reply("Woke."))
    await call("listDir")
    box = server.sandbox(thread)
    running = asyncio.create_task(call("task", subagent="middle", input="gates: sleep"))
    await until((box / "workspace/pid").exists)
    pid = int((box / "workspace/pid").read_text())

    def ended():
        try:
            os.getpgid(pid)
        except ProcessLookupError:
            return True
        return False

    assert not ended()
    await api.delete_thread(thread)

    assert (await running).output == {"cancelled": True}
    await until(ended)
    assert not box.exists()
    assert server.query("SELECT count(*) FROM checkpoints WHERE thread_id = ?", thread) == [(0,)]
    assert len(asked(scripted, "gates: sleep")) == 1


async def test_a_thread_parked_on_a_route_that_has_left_takes_a_new_turn(api, call, server, thread):
    parked = await call("runBash", route="/worker#agent", command="touch ran")
    assert code(await api.wait(thread, "more")) == (409, "resume_required")
    # Stands in for a restart without the route.
    server.query("UPDATE threads SET pause = json_set(pause, '$.route', '/gone#agent') WHERE id = ?", thread)
    assert code(await api.answer(thread, parked.all("interrupt"), "once")) == (409, "thread_route_unknown")

    assert (await call("listDir")).result["output"] == []
    assert (await api.get(f"{thread_path(thread)}/pending_interrupts")).json() == {"interrupts": []}


async def test_bad_rules_and_middleware_are_listed_with_the_other_problems(tmp_path):
    files = {
        "src/app/a/agent.yaml": "modle: gpt-5.4-mini\n",
        "src/middleware.py": "",
        "threadyard.yaml": "permissions: {deny: {readFile: [../etc]}}\n",
    }
    with pytest.raises(StartupError) as raised:
        async with open_replica(load_app(write_app(tmp_path, files)), read_settings(tmp_path, {}), Redactor({})):
            pass
    for source in ("src/app/a/agent.yaml", "src/middleware.py", "permissions.deny.readFile"):
        assert any(problem.startswith(source) for problem in raised.value.problems)
