import asyncio
import uuid

import pytest

from tests.client import code, thread_path
from tests.manual import app_of
from tests.serving import Server, until, write_app
from threadyard.testing import Script

GRAPH = """
from typing import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from threadyard import current_context

class State(TypedDict, total=False):
    answers: list
    params: dict

def own(state):
    return {"answers": [interrupt({"ask": 1}), interrupt({"ask": 2})]}

async def gated(state):
    await current_context().sandbox.run("expr 1")
    await current_context().sandbox.run("expr 2")
    return {"params": dict(current_context().params)}

builder = StateGraph(State).add_node(own).add_node(gated)
graph = builder.add_edge(START, "own").add_edge(START, "gated").compile()
"""
WORKFLOW = """
import asyncio
from pathlib import Path

async def workflow(input):
    with Path("starts").open("a") as file:
        file.write("x")
    await asyncio.sleep(input["seconds"])
    return [1, None]
"""
APP = (
    app_of("permissions.md")
    | app_of("middleware.md")
    | {
        "workspace/": "",
        "src/app/ask/[name]/index.py": GRAPH,
        "src/app/job/index.py": WORKFLOW,
        "src/app/lead/agent.yaml": "model: gpt-5.4-mini\nsystemPrompt: You lead.\n",
        "src/app/lead/subagents/worker/agent.yaml": (
            "model: gpt-5.4-mini\ndescription: Works.\nsystemPrompt: You work.\ntools: {allow: [runBash]}\n"
        ),
    }
)


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), scripted.url).start()
    yield server
    server.kill()


def as_team(server, team):
    client = server.client()
    client.headers["x-team"] = team
    return client


@pytest.fixture
async def api(server, thread):
    """Each test is a tenant of its own, so that none has another's grants."""
    async with as_team(server, thread) as client:
        yield client


@pytest.fixture
def run(scripted):
    async def run(api, thread, first, *others):
        text = str(uuid.uuid4())
        script = Script().user(text).call("runBash", command=first)
        for command in others:
            script = script.also("runBash", command=command)
        scripted.add(script.reply("Done."))
        return await api.turn(thread, text)

    return run


def patterns(turn):
    return sorted(prompt["detail"]["suggestedPattern"] for prompt in turn.all("interrupt"))


async def test_once_allows_one_call(api, thread, run):
    parked = await run(api, thread, "expr 1 + 2")
    assert [event.name for event in parked] == ["tool_call", "interrupt", "done"]
    assert parked.all("interrupt")[0]["detail"] == {"command": "expr 1 + 2", "suggestedPattern": "expr 1"}
    assert (await api.thread(thread))["status"] == "interrupted"

    resumed = await api.resume(thread, parked.all("interrupt"), "once")

    assert resumed.all("tool_call") == parked.all("tool_call")
    assert (resumed.result["output"]["stdout"], resumed.text) == ("3\n", "Done.")
    assert (await api.thread(thread))["status"] == "idle"
    assert patterns(await run(api, thread, "expr 1 + 2")) == ["expr 1"]
    assert code(await api.answer(thread, parked.all("interrupt"), "once")) == (409, "interrupt_set_mismatch")


async def test_always_is_granted_to_the_tenant_that_asked_and_no_other(api, server, thread, run):
    prompts = (await run(api, thread, "expr 1 + 2")).all("interrupt")
    async with as_team(server, "other") as other:
        assert code(await other.answer(thread, prompts, "always")) == (403, "thread_access_denied")
        assert code(await other.get(f"{thread_path(thread)}/pending_interrupts")) == (403, "thread_access_denied")
        await api.resume(thread, prompts, "always")

        assert (await run(api, f"{thread}-2", "expr 1 + 5")).result["output"]["stdout"] == "6\n"
        assert patterns(await run(other, f"{thread}-3", "expr 1 + 5")) == ["expr 1"]


async def test_always_grants_nothing_for_a_line_that_no_rule_could_allow(api, thread, run):
    prompts = (await run(api, thread, "expr 1 > x")).all("interrupt")
    assert (await api.resume(thread, prompts, "always")).result["status"] == "success"
    assert patterns(await run(api, thread, "expr 1")) == ["expr 1"]


async def test_parallel_calls_park_together_and_a_finished_sibling_does_not_run_again(api, thread, run):
    parked = await run(api, thread, "echo sibling", "git push", "expr 1 + 1", "expr 1 + 2")
    assert sorted(result["status"] for result in parked.results) == ["error", "success"]
    prompts = sorted(parked.all("interrupt"), key=lambda prompt: prompt["detail"]["command"])

    resumed = await api.resume(thread, prompts, "always", "deny")

    assert {result["id"]: result["status"] for result in resumed.results} == {
        "call_0_2": "success",
        "call_0_3": "error",
    }


async def test_bad_resumes_change_nothing_and_one_of_fifty_good_ones_wins(api, thread, run):
    prompts = (await run(api, thread, "expr 1", "expr 2")).all("interrupt")
    path, entries = f"{thread_path(thread)}/resume", [{"interruptId": each["interruptId"]} for each in prompts]
    cancelled = [entry | {"status": "cancelled"} for entry in entries]
    for wrong in ([], cancelled[:1], cancelled + cancelled[:1]):
        assert code(await api.post(path, json={"resume": wrong, "route": "x"})) == (409, "interrupt_set_mismatch")
    for wrong in ({"status": "resolved"}, {"status": "cancelled", "payload": "once"}):
        assert (await api.post(path, json={"resume": [entries[0] | wrong], "route": "x"})).status_code == 400
    assert code(await api.answer(thread, prompts, "once", "yes")) == (400, "invalid_request")
    assert code(await api.wait(thread, "more")) == (409, "resume_required")

    body = {"resume": cancelled, "route": "/job#workflow"}
    responses = await asyncio.gather(*(api.post(path, json=body) for _ in range(50)))

    [won] = [response for response in responses if response.status_code == 200]
    assert won.text.count("event: tool_result") == 2
    assert {code(each)[1] for each in responses if each is not won} <= {"resume_in_progress", "stale_interrupt"}
    assert code(await api.post(path, json=body)) == (409, "stale_interrupt")


async def test_an_answer_reaches_only_the_prompt_that_was_shown(api, thread):
    body = {"route": "/ask/[name]#graph", "input": {"name": "ada"}}
    first = (await api.post(f"{thread_path(thread)}/runs/wait", json=body)).json()["interrupts"]
    first.sort(key=lambda prompt: prompt["kind"])
    second = (await api.resume(thread, first, "always", {"any": "json"})).all("interrupt")
    second.sort(key=lambda prompt: prompt["kind"])

    assert [second[0]["detail"]["command"], second[1]["detail"]] == ["expr 2", {"ask": 2}]
    assert code(await api.answer(thread, first, "once", 1)) == (409, "interrupt_set_mismatch")
    output = (await api.resume(thread, second, "once", None)).output
    assert output == {"answers": [{"any": "json"}, None], "params": {"name": "ada"}}


async def test_parallel_subagents_park_on_the_root_and_go_on_where_they_were(api, thread, scripted):
    task = {"subagent": "worker", "input": "count up"}
    scripted.add(Script().user("delegate twice").call("task", **task).also("task", **task).reply("Both done."))
    scripted.add(
        Script().user("count up").call("runBash", command="echo a").call("runBash", command="expr 7").reply("7")
    )
    prompts = (await api.turn(thread, "delegate twice", route="/lead#agent")).all("interrupt")
    assert sorted(prompt["callId"] for prompt in prompts) == ["call_0_0", "call_0_1"]

    resumed = await api.resume(thread, prompts, "once", "once")

    assert [result["output"]["stdout"] for result in resumed.all("subagent.tool_result")] == ["7\n", "7\n"]
    assert resumed.text == "Both done."


async def test_a_thread_that_never_ran_has_no_route_to_judge_a_caller_by(api):
    thread = (await api.post("/threads")).json()["thread_id"]
    assert code(await api.get(f"/threads/{thread}/pending_interrupts")) == (409, "thread_route_unknown")


async def test_the_middleware_turns_callers_away_and_its_context_is_not_kept(api, server, thread):
    path, body = f"{thread_path(thread)}/runs/wait", {"route": "/job#workflow", "input": {"seconds": 0}}
    refused = await api.post(path, json=body, headers={"x-team": ""})
    assert (refused.status_code, refused.json()) == (401, {"error": "Sign in first."})

    for _ in range(2):
        assert (await api.post(path, json=body, headers={"idempotency-key": "k"})).json() == [1, None]
    assert server.query("SELECT json_extract(caller, '$.context') FROM runs WHERE thread_id = ?", thread) == [("{}",)]


async def test_a_crash_loses_no_prompt_or_approval_and_repeats_no_workflow(api, server, thread, run):
    parked, approved, job = thread, f"{thread}-approved", f"{thread}-job"
    starts = server.root / "starts"
    starts.write_text("")
    prompts = (await run(api, parked, "expr 4")).all("interrupt")
    slow = (await run(api, approved, "touch began; until test -e go; do sleep 0.05; done")).all("interrupt")
    body = {"route": "/job#workflow", "input": {"seconds": 600}}
    cut = asyncio.gather(
        api.answer(approved, slow, "once"), api.post(f"{thread_path(job)}/runs/wait", json=body), return_exceptions=True
    )
    await until(lambda: starts.read_text() and (box := server.sandbox(approved)) and (box / "workspace/began").exists())
    server.kill()
    await cut
    (server.sandbox(approved) / "workspace/go").touch()
    server.start()

    async with as_team(server, thread) as again:
        pending = await again.get(f"{thread_path(parked)}/pending_interrupts")
        assert pending.headers["cache-control"] == "no-store"
        assert [each["value"] for each in pending.json()["interrupts"]] == prompts
        assert (await again.resume(parked, prompts, "once")).result["output"]["stdout"] == "4\n"
        await until(lambda: not server.query("SELECT 1 FROM threads WHERE status = 'busy'"))
        assert (await again.messages(approved))[-1]["content"] == "Done."
        assert "not run again" in (await again.thread(job))["last_error"]
        assert starts.read_text() == "x"
