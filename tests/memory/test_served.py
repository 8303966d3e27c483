"""Memory as an agent, a client and an administrator meet it."""

import asyncio
import json
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest

import threadyard
from tests.agents.authoring import AGENT, asked, problems_of, prompt, tools
from tests.agents.in_process import CODER_FILE, running
from tests.cli.running import cli
from tests.client import code
from tests.manual import app_of
from tests.serving import MODEL_KEY, until
from threadyard.memory import Record
from threadyard.testing import Script

MIDDLEWARE = """\
from threadyard import allow


def middleware(request):
    headers = request.headers
    return allow(tenant=headers.get("x-tenant", ""), user=headers.get("x-user"), admin="x-admin" in headers)
"""
EMBEDDINGS = "from langchain_core.embeddings import DeterministicFakeEmbedding as Fake\n\nembeddings = Fake(size=4)\n"


def drinks(value):
    return {"data": {"subject": "Ann", "predicate": "drinks", "value": value}, "content": f"Ann drinks {value}"}


@pytest.fixture
def serve(tmp_path, monkeypatch, scripted):
    script = Script().user("what does she").call("recall", query="drinks", since="-1h").reply("Looked.")
    for value in ("tea", "coffee", "water"):
        script = script.user(f"she drinks {value}").call("remember", **drinks(value)).reply("Noted.")
    scripted.add(script)

    @asynccontextmanager
    async def serve(memory="{scope: [route, tenant]}", files=None, permissions=None, **config):
        settings = json.dumps({"memory": config, "permissions": permissions or {}})
        own = {CODER_FILE: f"{AGENT}memory: {memory}\n", "src/middleware.py": MIDDLEWARE, "threadyard.yaml": settings}
        async with running(tmp_path, own | (files or {}), monkeypatch, scripted.url) as api:
            api.headers["x-tenant"] = "acme"
            yield api

    return serve


async def recalled(api, thread="asking"):
    return [each["content"] for each in (await api.turn(thread, "what does she")).result["output"]]


async def everything(api, **query):
    return (await api.post("/memory/browse", json=query, headers={"x-admin": "", "x-tenant": ""})).json()["records"]


async def test_a_candidate_is_recalled_only_once_its_own_tenants_administrator_approves_it(serve, scripted):
    async with serve() as api:
        assert "Proposed" in (await api.turn("t", "she drinks tea")).result["output"]
        assert await recalled(api) == []
        assert code(await api.get("/memory/candidates")) == (403, "admin_required")
        api.headers["x-admin"] = ""
        [candidate] = (await api.get("/memory/candidates")).json()["candidates"]
        path, stranger = f"/memory/candidates/{candidate['id']}", {"x-tenant": "other"}
        assert (await api.get("/memory/candidates", headers=stranger)).json() == {"candidates": []}
        assert code(await api.post(f"{path}/approve", headers=stranger)) == (404, "record_not_found")

        assert (await api.post(f"{path}/approve")).json()["action"] == "activated"

        assert code(await api.post(f"{path}/reject")) == (409, "not_a_candidate")
        assert await recalled(api) == ["Ann drinks tea"]
        assert f"- {candidate['id']}: Ann drinks tea" in prompt(asked(scripted, "what does she")[-1])
        api.headers["x-tenant"] = "other"
        assert await recalled(api, "theirs") == []
        assert "Ann" not in prompt(asked(scripted, "what does she")[-1])


async def test_an_earlier_turns_list_is_sent_again_only_while_its_records_are_the_callers(serve, scripted):
    scripted.add(Script().user("hello").reply("Hi."))

    async def shown(user):
        api.headers["x-user"] = user
        await api.turn("shared", "hello")
        return [drink for drink in ("tea", "coffee") if f"Ann drinks {drink}" in json.dumps(scripted.requests[-1])]

    async with serve("{scope: [user]}", writes="auto") as api:
        api.headers["x-user"] = "ann"
        await api.turn("private", "she drinks tea")
        assert await shown("ann") == ["tea"]
        await api.turn("private", "she drinks coffee")
        assert await shown("ann") == ["tea", "coffee"]
        assert await shown("bob") == []
        [old] = [each for each in await everything(api) if "tea" in each["content"]]
        assert (await api.delete(f"/memory/records/{old['id']}", headers={"x-admin": ""})).is_success
        assert await shown("ann") == ["coffee"]


async def test_a_route_that_is_scoped_by_caller_fails_without_one_and_users_of_two_tenants_differ(serve, scripted):
    async with serve("{scope: [user]}", writes="auto") as api:
        calls = len(scripted.requests)
        assert "nothing says who is calling" in (await api.turn("t", "she drinks tea")).output["error"]
        assert len(scripted.requests) == calls

        api.headers["x-user"] = "1"
        await api.turn("t", "she drinks tea")
        api.headers["x-tenant"] = "other"
        assert await recalled(api) == []


@pytest.mark.parametrize(("kind", "active"), [("semantic", 1), ("procedural", 3), ("episodic", 6)])
async def test_simultaneous_writes_reconcile_or_add_up_by_kind(serve, kind, active):
    async with serve(f"{{scope: [route], kind: {kind}}}", writes="auto") as api:
        await asyncio.gather(
            *(api.turn(f"t{n}", f"she drinks {value}") for n, value in enumerate(["tea", "coffee", "water"] * 2))
        )

        assert len(await everything(api, status="active")) == active


async def test_in_ask_mode_only_replacing_a_fact_needs_an_answer(serve):
    async with serve(writes="ask") as api:
        for _ in range(2):
            assert (await api.turn("t", "she drinks tea")).text == "Noted."
        [question] = (await api.turn("t", "she drinks coffee")).all("interrupt")
        assert (question["kind"], question["detail"]["suggestedPattern"]) == ("memory", "route=/coder|")
        assert (question["detail"]["oldContent"], question["detail"]["newContent"]) == (
            "Ann drinks tea",
            "Ann drinks coffee",
        )
        assert "stays: Ann drinks tea" in (await api.resume("t", [question], "deny")).result["output"]

        await api.resume("t", (await api.turn("t", "she drinks coffee")).all("interrupt"), "always")
        assert (await api.turn("t", "she drinks water")).text == "Noted."
        assert await recalled(api) == ["Ann drinks water"]


@pytest.mark.parametrize(("denied", "kept"), [("route=/code|", "coffee"), ("route=/coder|", "tea")])
async def test_with_nobody_to_ask_only_a_rule_keeps_a_fact(serve, denied, kept):
    async with serve(writes="ask", permissions={"mode": "non-interactive", "deny": {"memory": [denied]}}) as api:
        for value in ("tea", "coffee"):
            await api.turn("t", f"she drinks {value}")
        assert await recalled(api) == [f"Ann drinks {kept}"]


async def test_off_leaves_only_recall_and_records_no_episode(serve, scripted):
    async with serve(writes="off", episodes={"enabled": True}) as api:
        await recalled(api)
        assert (tools(asked(scripted, "what does she")[-1]).keys(), await everything(api)) == ({"recall"}, [])


async def test_a_turn_leaves_one_embedded_episode_when_it_settles_and_the_cap_holds(serve, scripted):
    scripted.add(Script().user("then fail").call("recall").fail(400).reply("Never."))
    async with serve(
        files={"src/embeddings.py": EMBEDDINGS}, writes="ask", episodes={"enabled": True, "cap": 2}
    ) as api:
        await api.turn("t", "she drinks tea")
        parked = await api.turn("t", "she drinks coffee")
        assert len(await everything(api, kind="episodic")) == 1
        await api.resume("t", parked.all("interrupt"), "once")
        await api.turn("t", "then fail")

        found = [
            (each["data"]["input"], each["data"]["outcome"], each["data"]["toolsUsed"])
            for each in await everything(api, kind="episodic")
        ]
        assert found == [("then fail", "error", ["recall"]), ("she drinks coffee", "ok", ["remember"])]
        search = {"namespace": "route=/coder|tenant=acme", "query": "zzz", "kind": "episodic"}
        assert len((await api.post("/memory/search", json=search, headers={"x-admin": ""})).json()["records"]) == 2


async def test_the_manuals_schema_is_shown_to_the_model_and_enforced(serve, scripted):
    scripted.add(
        Script()
        .user("bad data")
        .call("remember", data={"subject": "Ann"}, content="x")
        .also("recall", since="soon")
        .reply("Oh.")
    )
    async with serve(files={name: text for name, text in app_of("memory.md").items() if "/support/" in name}) as api:
        turn = await api.turn("t", "bad data", route="/support#agent")

    assert sorted(each["output"].split(". ")[1].partition(":")[0] for each in turn.results) == [
        "data.attribute",
        "since",
    ]
    assert "attribute" in json.dumps(tools(asked(scripted, "bad data")[0])["remember"])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({CODER_FILE: AGENT + "memory: {scope: [route], fields: {note: {}}}\n"}, "identity names subject"),
        ({CODER_FILE: AGENT + "memory: {scope: [team]}\n"}, "memory.scope.0"),
        ({CODER_FILE: AGENT, "src/app/coder/memory.py": "memory = 1\n"}, "defines no threadyard.Memory"),
    ],
)
def test_a_wrong_declaration_stops_start_up(tmp_path, files, cause):
    assert cause in "".join(problems_of(tmp_path, files))


async def test_the_command_line_and_the_schedule_beside_a_running_server(start_server, scripted):
    scripted.add(Script().user(system="Summarize these episodes").reply("One \x1b[2J week."))
    scripted.add(Script().user(system="Find lasting insights").reply('{"insights": [{"content": "An insight."}]}'))
    config = "memory: {schedule: {reflect: 1s}, distill: {reflect: {minNewRecords: 5}}}\n"
    server = start_server({CODER_FILE: AGENT, "threadyard.yaml": config})

    def run(*arguments, status=0, key=MODEL_KEY):
        done = cli(server.root, "memory", *arguments, status=status, OPENAI_BASE_URL=scripted.url, OPENAI_API_KEY=key)
        return done.stdout + done.stderr

    async with threadyard.open_memory(server.root) as store:
        long_ago = datetime.now(UTC) - timedelta(days=20)
        for _ in range(5):
            await store.put(Record(kind="episodic", namespace="tenant=acme", content="It ran.", created_at=long_ago))
    await until(lambda: "memory reflect: wrote 1" in server.log)

    [insight] = json.loads(run("search", "INSIGHT", "--json"))
    assert "Approved" in run("approve", insight["id"])
    assert "OPENAI_API_KEY is not set" in run("consolidate", status=2, key=None)
    assert "Wrote 1" in run("consolidate")
    assert "One \\x1b[2J week." in run("list", "--status", "active")
    [summary] = json.loads(run("search", "week", "--status", "active", "--json"))
    assert run("forget", summary["id"], "--carriers", "--dry-run").count("It ran.") == 5
    assert "Erased 7" in run("erase", "acme", "--yes")
    assert "No record has the id" in run("inspect", insight["id"], status=2)


@pytest.mark.parametrize("writes", ["ask", "candidate"])
async def test_a_fact_that_is_forgotten_with_its_carriers_reaches_no_prompt(serve, scripted, writes):
    scripted.add(Script().user("good day").reply("Hi."))
    async with serve(writes=writes, episodes={"enabled": True}) as api:
        api.headers["x-admin"] = ""
        await api.turn("unrelated", "good day")
        for n, value in enumerate(["tea", "coffee", "coffee"]):
            if questions := (await api.turn(f"t{n}", f"she drinks {value}")).all("interrupt"):
                await api.resume(f"t{n}", questions, "once")
            for candidate in await everything(api, status="candidate"):
                await api.post(f"/memory/candidates/{candidate['id']}/approve")
        [coffee] = await everything(api, kind="semantic", status="active")
        path = f"/memory/records/{coffee['id']}"

        carriers = (await api.get(f"{path}/carriers")).json()["carriers"]
        assert sorted(each["kind"] for each in carriers) == ["episodic"] * 3 + ["semantic"]
        assert code(await api.get(f"{path}/carriers", headers={"x-tenant": "other"})) == (404, "record_not_found")
        assert (await api.delete(path, params={"carriers": True})).status_code == 204

        await api.turn("later", "good day")
        shown = prompt(asked(scripted, "good day")[-1])
        assert "run ok: good day" in shown
        assert "drinks" not in shown


async def test_episodes_leave_facts_their_share_of_the_prompt(serve, scripted):
    scripted.add(Script().user("how now").reply("Hi."))
    async with serve(writes="auto", episodes={"enabled": True}, indexMaxEntries=2) as api:
        await api.turn("t", "she drinks tea")
        for n in range(3):
            await api.turn(f"t{n}", "how now")

    shown = prompt(asked(scripted, "how now")[-1])
    assert (shown.count("Ann drinks tea"), shown.count("run ok: ")) == (1, 1)


RESOLVING = {
    CODER_FILE: AGENT,
    "src/middleware.py": MIDDLEWARE.replace("allow(tenant", 'allow({"project": headers.get("x-project")}, tenant'),
    "src/app/coder/memory.py": """\
from pydantic import create_model

from threadyard import Memory

WRONG = {"tenant": {"workspace": "a", "tenant": "other"}, "nothing": {}, "empty": {"workspace": ""}, "none": None}


def resolve(request):
    project = request.context["project"].lower()
    return WRONG.get(project, {"workspace": project})


Fact = create_model("Fact", subject=str, predicate=str, value=str)
memory = Memory(schema=Fact, scope=["workspace", "tenant"], resolve_scope=resolve)
""",
}


async def test_a_function_divides_a_tenants_memory_and_a_wrong_answer_fails_the_run(serve, scripted):
    async with serve(files=RESOLVING, writes="auto", episodes={"enabled": True}) as api:
        calls = len(scripted.requests)
        assert "resolve_scope raised AttributeError" in (await api.turn("t", "she drinks tea")).output["error"]
        for wrong in ("tenant", "nothing", "empty", "none"):
            api.headers["x-project"] = wrong
            assert "resolve_scope must return" in (await api.turn(wrong, "she drinks tea")).output["error"]
        assert (len(scripted.requests), await everything(api)) == (calls, [])

        api.headers["x-project"] = "a|tenant=other"
        await api.turn("writing", "she drinks tea")
        own = (await api.post("/memory/browse", headers={"x-admin": ""})).json()["records"]
        assert [each["namespace"] for each in own] == ["workspace=a%7Ctenant%3Dother|tenant=acme"] * 2
        assert "Ann drinks tea" in await recalled(api)
        api.headers["x-project"] = "b"
        assert await recalled(api, "elsewhere") == []
