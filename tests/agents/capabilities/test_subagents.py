import asyncio

import pytest

from tests.agents.authoring import AGENT, asked, prompt, serving, tools
from tests.client import Turn, read_events, thread_path
from tests.manual import app_of
from tests.serving import MODEL_KEY, until
from threadyard.testing import Script

BOSS = """\
from threadyard import Agent, Approve, Delegation


def once(text, context):
    with open(text.split()[-1], "a") as log:
        log.write(f"judged for {context.params['tenant']}\\n")
    return True


def broken(text):
    raise RuntimeError("a private detail")


agent = Agent(
    model="gpt-5.4-mini",
    system_prompt="You are the boss.",
    plan="- [ ] Delegate",
    subagents={name: f"/{name}" for name in ("worker", "judged", "gated", "banned", "broken", "unlisted")},
    delegation=Delegation(
        default="deny",
        rules={
            "worker": {"action": "allow"},
            "gated": {"action": "approve", "reason": "It is costly."},
            "banned": {"action": "deny", "reason": "Not on Fridays."},
            "judged": once,
            "broken": broken,
        },
    ),
)
"""
SHARING = """\
from functools import partial

from threadyard import Agent, Delegation, Tools


def named(subject, *, name):
    return f"Not {name}."


async def named_with_context(subject, ctx, name):
    return f"Not {name} on {ctx.route}."


def own_default(subject, name="mine"):
    return f"Not {name}."


agent = Agent(
    model="gpt-5.4-mini",
    tools=Tools(
        constrain={
            "runBash": named,
            "readFile": named_with_context,
            "listDir": own_default,
            "writeFile": partial(named, name="bound"),
        }
    ),
    subagents={"first": "/worker", "second": "/judged"},
    delegation=Delegation(rules={"first": named, "second": named_with_context}),
)
"""
WORKER = AGENT + "systemPrompt: You work.\nplan: '- [ ] Work'\ntools: {allow: [runBash, writeTodos]}\n"
APP = (
    app_of("subagents.md")
    | {f"src/app/{name}/agent.yaml": WORKER for name in ("worker", "judged", "gated", "banned", "broken", "unlisted")}
    | {
        "threadyard.yaml": "permissions: {allow: {bash: [echo, cat, tee, sh]}}\n",
        "workspace/AGENTS.md": "Be brief.",
        "src/app/boss/[tenant]/index.py": BOSS,
        "src/app/sharing/index.py": SHARING,
        "src/app/worker/memory.md": "Work safely.",
        "src/app/loop/agent.yaml": AGENT + "subagents: {again: /loop}\n",
        "src/app/support/subagents/researcher/plan.md": "- [ ] Never shown",
    }
)


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    with serving(tmp_path_factory.mktemp("subagents"), APP, scripted) as server:
        yield server


@pytest.fixture
async def api(server):
    async with server.client() as client:
        yield client


async def stream(api, thread, endpoint, body):
    async with api.stream("POST", f"{thread_path(thread)}/{endpoint}", json=body) as response:
        assert response.status_code == 200, await response.aread()
        return Turn([event async for event in read_events(response)])


async def boss(api, thread):
    """A turn whose text is the thread's id."""
    body = api.body(thread, "/boss/[tenant]#agent")
    body["input"]["tenant"] = "acme"
    return await stream(api, thread, "runs/stream", body)


async def answer(api, thread, paused, decision="once", route="/boss/[tenant]#agent"):
    entries = [
        {"interruptId": pause["interruptId"], "status": "resolved", "payload": decision}
        for pause in paused.all("interrupt")
    ]
    return await stream(api, thread, "resume", {"route": route, "resume": entries})


def delegating(thread, subagent, text):
    return Script().user(thread).call("task", subagent=subagent, input=text).reply("Boss done.")


async def test_a_child_works_in_the_parents_sandbox_and_its_events_carry_its_identity(api, scripted, thread):
    plan = [{"content": "Work", "status": "completed"}]
    script = Script().user(thread).call("task", subagent="worker", input="sub: make").call("readFile", path="made")
    script = script.reply("Boss done.").user("sub: make").call("runBash", command="echo hi | tee made")
    scripted.add(script.call("writeTodos", todos=plan).reply("Made it."))
    turn = await boss(api, thread)

    child = {"call_id": "call_0_0", "subagent": "worker", "route_id": "/worker", "depth": 1}
    bash = child | {"id": "call_0_0", "tool": "runBash", "name": "runBash"}
    assert turn[:4] == [
        ("tool_call", {"id": "call_0_0", "name": "task", "input": {"subagent": "worker", "input": "sub: make"}}),
        ("subagent.start", child | {"name": "worker", "routeId": "/worker"}),
        ("subagent.tool_call", bash | {"input": {"command": "echo hi | tee made"}}),
        (
            "subagent.tool_result",
            bash | {"output": {"stdout": "hi\n", "stderr": "", "exitCode": 0}, "status": "success"},
        ),
    ]
    assert turn.all("subagent.plan_update") == [child | {"todos": plan, "tool_call_id": "call_1_0"}]
    assert turn.all("subagent.message") == [child | {"chunk": text, "content": text} for text in ("Made", " it.")]
    assert turn.all("subagent.end") == [child | {"final_message": "Made it."}]
    assert [result["output"] for result in turn.results] == ["Made it.", "hi\n"]
    assert (turn.text, turn.all("plan_update")) == ("Boss done.", [])
    assert turn.output["todos"] == [{"content": "Delegate", "status": "pending"}]
    assert len(turn.output["messages"]) == 6

    first = asked(scripted, "sub: make")[0]
    assert prompt(first).startswith("You work.\n\n# Memory\n\nBe brief.\n\n# Route Memory\n\nWork safely.")
    assert prompt(first).endswith("- [pending] Work")
    assert (len(first["messages"]), set(tools(first))) == (2, {"runBash", "writeTodos"})


async def test_children_by_folder_and_by_name_are_listed_and_get_only_what_they_allow(api, scripted, thread):
    scripted.add(delegating(thread, "researcher", "sub: find").user("sub: find").reply("Found."))
    assert (await api.turn(thread, thread, route="/support#agent")).result["output"] == "Found."
    assert prompt(asked(scripted, thread)[0]).endswith(
        "\n\n- **drafter** - Drafts a reply to a customer.\n"
        "- **researcher** - Finds the policy that applies to a ticket."
    )
    [request] = asked(scripted, "sub: find")
    assert (set(tools(request)), "# Planning" in prompt(request)) == ({"readFile"}, False)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("banned", "[delegation_denied] Delegation to banned was denied: Not on Fridays."),
        ("unlisted", "[delegation_denied] Delegation to unlisted was denied"),
        ("broken", "[delegation_denied] Delegation to broken was denied"),
        ("nobody", "[subagent_not_found] There is no subagent named nobody"),
    ],
)
async def test_a_refused_dispatch_is_an_error_result_and_starts_nothing(api, server, scripted, thread, name, reason):
    scripted.add(delegating(thread, name, "sub: never"))
    turn = await boss(api, thread)
    assert (turn.result["status"], turn.all("subagent.start"), turn.text) == ("error", [], "Boss done.")
    assert turn.result["output"].startswith(reason)
    assert asked(scripted, thread)[-1]["messages"][-1]["content"].startswith(reason)
    assert "private" not in turn.result["output"]
    assert name != "broken" or "a private detail" in server.log
    request = asked(scripted, thread)[0]
    assert tools(request)["task"]["properties"]["subagent"]["enum"] == ["broken", "gated", "judged", "worker"]
    assert "- **worker** - No description provided." in prompt(request)
    assert "banned" not in prompt(request)


async def test_a_constraint_denies_or_asks_by_the_input(api, scripted, thread):
    script = Script().user(thread).call("task", subagent="drafter", input="my password")
    scripted.add(script.call("task", subagent="drafter", input="sub: external").reply("Ok."))
    paused = await api.turn(thread, thread, route="/support#agent")
    assert paused.result["output"] == (
        "[delegation_denied] Delegation to drafter was denied: Leave credentials out of the task."
    )
    assert [pause["detail"]["reason"] for pause in paused.all("interrupt")] == ["It names an outside party."]
    denied = await answer(api, thread, paused, "deny", "/support#agent")
    assert (denied.result["status"], denied.all("subagent.start"), denied.text) == ("error", [], "Ok.")
    assert denied.result["output"].startswith("[delegation_denied] Permission denied")


async def test_a_constraint_that_asks_for_the_name_can_serve_several_tools_and_subagents(api, scripted, thread):
    script = Script().user(thread).call("runBash", command="true").call("readFile", path="a")
    script = script.call("editFile", path="a", oldText="x", newText="y").call("listDir", path=".")
    script = script.call("writeFile", path="a", content="x").call("task", subagent="first", input="x")
    scripted.add(script.call("task", subagent="second", input="x").reply("Ok."))
    turn = await api.turn(thread, thread, route="/sharing#agent")
    assert [result["output"].rpartition("Not ")[2] for result in turn.results] == [
        "runBash.",
        "readFile on /sharing.",
        "readFile on /sharing.",
        "mine.",
        "bound.",
        "first.",
        "second on /sharing.",
    ]


async def test_an_approved_dispatch_is_not_asked_about_again_when_its_child_pauses(api, scripted, thread):
    script = delegating(thread, "gated", "sub: gated").user("sub: gated")
    scripted.add(script.call("runBash", command="pwd").call("runBash", command="id").reply("Through."))
    turn = await boss(api, thread)
    [pause] = turn.all("interrupt")
    assert (pause["kind"], pause["callId"], turn.all("subagent.start")) == ("subagent", "call_0_0", [])
    assert pause["detail"] == {
        "parentRouteId": "/boss/[tenant]",
        "subagentName": "gated",
        "subagentRouteId": "/gated",
        "inputPreview": "sub: gated",
        "reason": "It is costly.",
        "suggestedPattern": '["/boss/[tenant]","gated"]',
    }
    for command in ("pwd", "id"):
        turn = await answer(api, thread, turn)
        assert [pause["detail"]["command"] for pause in turn.all("interrupt")] == [command]
    assert (await answer(api, thread, turn)).result["output"] == "Through."


async def test_two_children_pause_at_once_and_go_on_without_repeating_anything(api, scripted, thread, tmp_path):
    log, work = tmp_path / "log", f"sub: both {tmp_path / 'log'}"
    script = Script().user(thread).call("task", subagent="judged", input=work)
    script = script.also("task", subagent="worker", input=work).reply("Boss done.")
    script = script.user(work).hold("both").call("runBash", command=f"echo ran | tee -a {log}")
    scripted.add(script.call("runBash", command="printf approved").reply("", quote_result=True))
    running = asyncio.create_task(boss(api, thread))
    await scripted.until_held("both", count=2)
    scripted.release("both")
    paused = await running
    assert sorted(pause["callId"] for pause in paused.all("interrupt")) == ["call_0_0", "call_0_1"]
    assert paused.all("subagent.end") == []

    turn = await answer(api, thread, paused)
    assert ["approved" in result["output"] for result in turn.results] == [True, True]
    assert turn.text == "Boss done."
    assert log.read_text() == "judged for acme\nran\nran\n"
    assert len(asked(scripted, work)) == 6


async def test_a_cycle_ends_at_depth_three_and_each_level_reports_as_itself(api, scripted, thread):
    scripted.add(Script().user(thread).call("task", subagent="again", input=thread).reply("Up."))
    turn = await api.turn(thread, thread, route="/loop#agent")
    assert [event["depth"] for event in turn.all("subagent.start")] == [1, 2, 3]
    assert [(event["depth"], event["chunk"]) for event in turn.all("subagent.message")] == [
        (depth, "Up.") for depth in (3, 2, 1)
    ]
    deepest, *others = turn.all("subagent.tool_result")
    assert (deepest["depth"], deepest["status"]) == (3, "error")
    assert deepest["output"].startswith("[subagent_too_deep] again was not started: the maximum subagent depth is 3")
    assert ([event["output"] for event in others], turn.text) == (["Up.", "Up."], "Up.")


async def test_a_childs_failure_is_a_redacted_error_result(api, scripted, thread):
    # The model has no turn for this text, and quotes it in its refusal.
    scripted.add(delegating(thread, "worker", MODEL_KEY))
    turn = await boss(api, thread)
    [end] = turn.all("subagent.end")
    assert end["error"].startswith("The model call failed: ")
    assert "[redacted]" in end["error"]
    assert "final_message" not in end
    assert turn.result["output"] == f"The subagent worker failed: {end['error']}"
    assert (turn.result["status"], turn.text) == ("error", "Boss done.")


async def test_bypass_skips_an_approval_and_never_a_denial(start_server, scripted, thread):
    script = Script().user(thread)
    for name in ("gated", "banned", "broken"):
        script = script.call("task", subagent=name, input="sub: free")
    scripted.add(script.reply("Ok.").user("sub: free").reply("Ran."))
    async with start_server(APP | {"threadyard.yaml": "permissions: {mode: bypass}\n"}).client() as api:
        assert [result["status"] for result in (await boss(api, thread)).results] == ["success", "error", "error"]


async def test_a_childs_commands_are_not_repeated_after_the_server_is_killed(server, scripted, thread, tmp_path):
    log, job = tmp_path / "log", tmp_path / "job.sh"
    job.write_text(f"echo second >> {log}; until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo finished")
    script = delegating(thread, "worker", "sub: long").user("sub: long")
    script = script.call("runBash", command=f"echo first | tee -a {log}").call("runBash", command=f"sh {job}")
    scripted.add(script.reply("", quote_result=True))
    try:
        async with server.client() as api:
            running = asyncio.create_task(boss(api, thread))
            await until(lambda: log.exists() and "second" in log.read_text())
            server.kill()
            await asyncio.gather(running, return_exceptions=True)
        server.start()
    finally:
        (tmp_path / "go").touch()

    async with server.client() as api:

        async def idle():
            return (await api.thread(thread))["status"] == "idle"

        await until(idle)
        *_, result, last = await api.messages(thread)
    assert ("finished" in result["content"], last["content"]) == (True, "Boss done.")
    assert log.read_text() == "first\nsecond\n"
