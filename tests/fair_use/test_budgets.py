"""Token budgets and the usage report, through the API."""

import asyncio
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from tests.agents.in_process import CODER_FILE, running
from tests.cli.running import cli
from tests.client import code
from tests.databases import postgres_template
from tests.manual import app_of
from tests.serving import MODEL_KEY, until
from threadyard.storage import ledger, tables
from threadyard.testing import Script, ScriptedModel

MANUAL = app_of("fair-use.md")
ADMIN = {"x-role": "admin", "x-tenant": ""}
CALLS = """
from langchain_openai import ChatOpenAI

def ask(state):
    for _ in range(5):
        ChatOpenAI(model="gpt-5.4-mini", stream_usage=True).invoke("budget plain")
    return {}
"""
GRAPH = """
from langgraph.graph import START, MessagesState, StateGraph

graph = StateGraph(MessagesState).add_node("ask", ask).add_edge(START, "ask")
"""
ROUTES = {
    "src/app/sync/index.py": CALLS + GRAPH,
    "src/app/blocking/index.py": CALLS.replace("def ask", "async def ask") + GRAPH,
    "src/app/flow/index.py": CALLS.replace("def ask", "def workflow"),
    "src/app/silent/index.py": CALLS.replace("stream_usage=True", "stream_usage=False, streaming=True") + GRAPH,
    "src/app/coder/subagents/helper/agent.yaml": "model: gpt-5.4-mini\n",
    "src/tools/note.py": 'def note() -> str:\n    "Takes a note."\n    return "noted"\n',
}


def costing(script, steps):
    """A turn of so many tool calls and an answer, each of 100 tokens."""
    for _ in range(steps):
        script = script.usage(input=90, output=10).call("note")
    return script.usage(input=90, output=10).reply("Done.")


@pytest.fixture(scope="module")
def scripted():
    """A model of their own. Another file's script can match a summary's request, and would cost other tokens."""
    with ScriptedModel(api_key=MODEL_KEY) as model:
        yield model


@pytest.fixture
def serve(tmp_path, monkeypatch, scripted):
    scripted.add(costing(costing(Script().user("budget plain"), 0).user("budget long"), 5))

    def serve(limits, more="", **files):
        files |= {"threadyard.yaml": f"server: {{limits: {{{limits}}}}}\n{more}"}
        return running(tmp_path, MANUAL | ROUTES | files, monkeypatch, scripted.url)

    return serve


async def tokens(api):
    rows = (await api.get("/usage", headers=ADMIN)).json()["usage"]
    return {row["tenant"]: row["input_tokens"] + row["output_tokens"] for row in rows}


def replica_of(api):
    return api._transport.app.state.replica


def error_of(response):
    assert code(response) == (500, "run_failed")
    return response.json()["error"]["message"]


async def test_a_run_stops_at_its_budget_with_every_call_answered_and_the_thread_goes_on(serve, scripted):
    delegating = Script().user("budget delegate").usage(input=90, output=10)
    scripted.add(delegating.call("task", subagent="helper", input="budget long").reply("Never."))
    async with serve("tokensPerRun: 250") as api:
        assert re.match("token_budget_exceeded: .*300.*250.*tokensPerRun", error_of(await api.wait("t", "budget long")))
        assert [each["role"] for each in await api.messages("t")] == ["user", *["assistant", "tool"] * 3]

        assert "tokensPerRun" in error_of(await api.wait("t", "budget delegate"))
        result = (await api.messages("t"))[-1]
        assert (result["role"], "token_budget_exceeded" in result["content"]) == ("tool", True)

        assert (await api.turn("t", "budget plain")).text == "Done."
        assert await tokens(api) == {"": 700}


async def test_a_summary_counts_and_is_the_last_call_if_it_spends_the_budget(serve, scripted):
    async with serve("tokensPerRun: 250", "summarization: {enabled: true, maxTokens: 1, keepRecentTurns: 1}") as api:
        scripted.add(Script().user("first of two").usage(input=9, output=1).reply("Done."))
        await api.turn("t", "first of two")
        scripted.add(Script().user("first of two", system="Summarize").usage(input=290, output=10).reply("A summary."))

        assert "tokensPerRun" in error_of(await api.wait("t", "budget plain"))
        assert await tokens(api) == {"": 310}


async def test_the_days_budget_holds_for_every_kind_of_route_and_for_each_caller(serve):
    async with serve("tokensPerCallerPerDay: 250") as api:
        for route in ("/coder#agent", "/sync#graph", "/blocking#graph", "/flow#workflow"):
            api.headers.update({"x-tenant": "acme", "x-user": route})
            error = error_of(await api.wait(route[1:4], "budget long", route=route))
            assert re.match("token_budget_exceeded: .*tokensPerCallerPerDay", error), route
        assert await tokens(api) == {"acme": 4 * 300}


async def test_a_spent_day_is_refused_by_every_api_until_the_next_whatever_is_deleted(serve, monkeypatch):
    async with serve("tokensPerCallerPerDay: 100") as api:
        first = await api.wait("t", "budget plain", key="k")
        assert (await api.wait("t", "budget plain", key="k")).json() == first.json()
        await api.delete_thread("t")

        refused = await api.wait("t", "budget plain")
        assert code(refused) == (429, "token_budget_exceeded")
        retry_at = datetime.now(UTC) + timedelta(seconds=int(refused.headers["retry-after"]))
        assert (retry_at.date(), retry_at.hour) == (ledger.today() + timedelta(days=1), 0)
        body = {"assistant_id": "coder", "input": api.body("budget plain")["input"]}
        theirs = await api.post("/langgraph/runs/wait", json=body)
        assert (theirs.status_code, theirs.json()["code"]) == (429, "token_budget_exceeded")

        tomorrow = ledger.today() + timedelta(days=1)
        monkeypatch.setattr(ledger, "today", lambda: tomorrow)
        assert (await api.wait("t", "budget plain")).status_code == 200


@pytest.mark.parametrize("undo", ["delete", "rollback"])
async def test_the_tokens_of_a_run_that_is_undone_half_way_still_count(serve, scripted, monkeypatch, undo):
    monkeypatch.setattr("threadyard.runs.execution._USAGE_SECONDS", 3600)
    scripted.add(Script().user(f"budget {undo}").usage(input=90, output=10).call("note").hold(undo).reply("Never."))
    async with serve("") as api:
        thread = (await api.post("/langgraph/threads", json={})).json()["thread_id"]
        body = {"assistant_id": "coder", "input": api.body(f"budget {undo}")["input"]}
        run = (await api.post(f"/langgraph/threads/{thread}/runs", json=body)).json()["run_id"]
        await scripted.until_held(undo)

        if undo == "delete":
            await api.delete_thread(thread)
        else:
            await api.post(f"/langgraph/threads/{thread}/runs/{run}/cancel?wait=true&action=rollback")
            assert (await api.get(f"/langgraph/threads/{thread}/runs")).json() == []

        scripted.release(undo)
        # With an estimate for the call that was cut off.
        assert 100 < (await tokens(api))[""] < 100 + 2000


@pytest.mark.parametrize("ending", ["cancelled", "broken"])
async def test_a_reply_that_never_reports_its_usage_is_charged_an_estimate(serve, scripted, ending):
    asked, script = f"budget {ending} {'word ' * 4000}", Script().user(f"budget {ending}")
    script = script.hold(ending, after_chunks=3) if ending == "cancelled" else script.break_off(after_chunks=3)
    scripted.add(script.reply("word " * 100))
    async with serve("tokensPerCallerPerDay: 100") as api:
        running = asyncio.create_task(api.wait("t", asked))
        if ending == "cancelled":
            await scripted.until_held(ending)
            (await api.post("/threads/t/cancel")).raise_for_status()
            scripted.release(ending)
        await running

        assert code(await api.wait("t", "budget plain")) == (429, "token_budget_exceeded")
        [row] = (await api.get("/usage", headers=ADMIN)).json()["usage"]
        assert 5000 < row["input_tokens"] < 7000
        assert (row["output_tokens"] > 0) or ending == "cancelled"
        assert not any((await api.thread("t")).get("usage", {}).values())


@pytest.mark.parametrize("limit", ["tokensPerRun", "tokensPerCallerPerDay"])
async def test_a_model_that_reports_no_usage_is_stopped_all_the_same(serve, limit):
    async with serve(f"{limit}: 10") as api:
        assert limit in error_of(await api.wait("t", "go", route="/silent#graph"))
        assert 10 <= (await tokens(api))[""] < 20


async def test_a_call_that_the_provider_refuses_costs_nothing(serve, scripted):
    scripted.add(Script().user("budget refused").fail(401).reply("Never."))
    async with serve("tokensPerCallerPerDay: 1") as api:
        assert "401" in error_of(await api.wait("t", "budget refused"))
        assert await tokens(api) == {}


async def test_a_spent_day_refuses_ag_ui_a_resume_and_a_cron_and_the_prompt_waits(serve, scripted, monkeypatch, caplog):
    script = Script().user("budget ask").usage(input=100, output=0).call("note")
    scripted.add(script.reply("Done."))
    asking = {CODER_FILE: "model: gpt-5.4-mini\ntools: {approve: [note]}\n"}
    async with serve("tokensPerCallerPerDay: 100", "permissions: {mode: interactive}", **asking) as api:
        api.headers.update({"x-tenant": "acme", "x-user": "ann"})
        cron = {"assistant_id": "coder", "schedule": "0 0 1 1 *", "input": api.body("budget plain")["input"]}
        (await api.post("/langgraph/runs/crons", json=cron)).raise_for_status()
        prompts = (await api.turn("t", "budget ask")).all("interrupt")

        assert code(await api.answer("t", prompts, "once")) == (429, "token_budget_exceeded")
        said = {"threadId": "u", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "budget plain"}]}
        refused = await api.post("/agui/%2Fcoder%23agent", json=said | {"tools": [], "context": []})
        assert code(refused) == (429, "token_budget_exceeded")
        database = replica_of(api).services.database
        await database.transact(lambda connection: connection.execute(tables.crons.update().values(due_at=1)))
        await until(lambda: re.search("skips a run.*tokensPerCallerPerDay", caplog.text))

        tomorrow = ledger.today() + timedelta(days=1)
        monkeypatch.setattr(ledger, "today", lambda: tomorrow)
        assert (await api.resume("t", prompts, "once")).text == "Done."


async def test_a_forks_sandbox_is_charged_to_its_makers_tenant(serve, scripted):
    scripted.add(Script().user("budget write").call("writeFile", path="a", content="b").reply("Done."))
    async with serve("", **{"workspace/seed": ""}) as api:
        api.headers["x-tenant"] = "acme"
        assert (await api.turn("t", "budget write")).result["status"] == "success"
        (await api.post("/threads/t/fork")).raise_for_status()
        assert [*await tokens(api)] == ["acme"]


async def test_reading_files_wakes_no_more_sandboxes_than_the_caller_may_have(serve, scripted):
    scripted.add(Script().user("budget write").call("writeFile", path="a", content="b").reply("Done."))
    async with serve("sandboxesPerCaller: 1", **{"workspace/seed": ""}) as api:
        api.headers["x-tenant"] = "acme"
        for thread in "abc":
            assert (await api.turn(thread, "budget write")).result["status"] == "success"
        for thread in "ab":
            (await api.get(f"/threads/{thread}/files")).raise_for_status()

        awake = select(tables.awake_sandboxes.c.thread_id)
        database = replica_of(api).services.database
        assert await database.transact(lambda connection: connection.scalars(awake).all()) == ["b"]


async def test_only_an_administrator_reads_the_report_and_a_tenants_only_their_own(serve):
    async with serve("") as api:
        for tenant in ("acme", "zeta", "acme"):
            api.headers["x-tenant"] = tenant
            await api.turn(tenant, "budget plain")

        async def seen(**query):
            response = await api.get("/usage", params=query)
            return [row["tenant"] for row in response.json()["usage"]] if response.is_success else code(response)

        assert await seen(since="nonsense") == (403, "admin_required")
        api.headers["x-role"] = "admin"
        assert [await seen(), await seen(tenant="zeta")] == [["acme"], (403, "admin_required")]
        api.headers["x-tenant"] = ""
        assert [await seen(), await seen(tenant="zeta"), await seen(tenant="\0")] == [["acme", "zeta"], ["zeta"], []]
        assert await seen(until=ledger.today() - timedelta(days=1)) == []
        for bad in ({"since": "nonsense"}, {"since": "2001-01-01"}, {"since": "9999-01-01"}):
            assert await seen(**bad) == (400, "invalid_request")
        assert await tokens(api) == {"acme": 200, "zeta": 100}


async def test_the_manuals_budget_holds_through_a_crash_and_is_reported(start_server, scripted, tmp_path):
    script = Script().user("budget crash").usage(input=150_000, output=2000, cached=100_000, reasoning=500)
    script = script.call("note").hold("budget-crash").usage(input=50_000, output=0).call("note")
    scripted.add(script.reply("Never."))
    server = start_server(MANUAL | ROUTES)
    async with server.client() as api:
        api.headers["x-tenant"] = "acme"
        async with api.watch("t", "budget crash"):
            await until(lambda: server.query("SELECT 1 FROM usage"))
    server.kill()
    report = ("usage", "--url", server.start().url, "--header", "x-role: admin")

    printed = (await asyncio.to_thread(cli, tmp_path, *report)).stdout
    assert printed.splitlines()[1].split() == [str(ledger.today()), "acme", "150000", "100000", "2000", "500", "0"]

    scripted.release("budget-crash")
    [(error,)] = await until(lambda: server.query("SELECT error FROM runs WHERE status = 'failed'"))
    assert "has used 202000 tokens" in error
    [row] = json.loads((await asyncio.to_thread(cli, tmp_path, *report, "--json")).stdout)["usage"]
    assert row["input_tokens"] == 200_000


async def test_what_a_caller_spends_on_one_replica_stops_their_run_on_another(start_server, scripted, postgres):
    slow = Script().user("budget slow").hold("budget-slow").usage(input=9, output=1).call("note").reply("Never.")
    scripted.add(slow.user("budget all").usage(input=100, output=0).reply("Done."))
    config = "server: {limits: {tokensPerCallerPerDay: 100}}"
    files = MANUAL | ROUTES | {"threadyard.yaml": config}
    shared = {"DATABASE_URL": postgres.new_database(postgres_template(postgres))}
    servers = [start_server(files, **shared, THREADYARD_DATABASE_SCHEMA="threadyard") for _ in range(2)]
    async with servers[0].client() as one, servers[1].client() as two:
        waiting = asyncio.create_task(one.wait("slow", "budget slow"))
        await scripted.until_held("budget-slow")
        assert (await two.wait("all", "budget all")).status_code == 200
        scripted.release("budget-slow")

        assert "tokensPerCallerPerDay" in error_of(await waiting)
        assert code(await one.wait("slow", "budget all")) == (429, "token_budget_exceeded")
        assert await tokens(two) == {"": 110}
