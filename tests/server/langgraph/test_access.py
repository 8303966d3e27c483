"""Threadyard's own credentials, thread policy, middleware and limits, through the LangGraph API."""

import json
import uuid

import httpx
import pytest

from tests.server.langgraph.apps import FULL_ACCESS_APP, sdk
from tests.server.langgraph.credentials import answers_about, endpoints, issuing, refused
from tests.serving import Server, write_app

TOKEN = "the-token"
POLICY = """\
from threadyard import deny, permit


def fallback(request):
    denied = request.headers.get("x-deny", "").split()
    return deny(403) if request.operation in denied or (request.resuming and "resuming" in denied) else permit()
"""
MIDDLEWARE = """\
from threadyard import allow, reject


def middleware(request):
    if request.headers.get("x-reject") in ("*", request.route_id):
        return reject(418, {"route": request.route_id})
    return allow({"tone": "set by the middleware"}, tenant=request.headers.get("x-tenant", ""))
"""


def _serve(tmp_path_factory, scripted, files, **variables):
    server = Server(write_app(tmp_path_factory.mktemp("app"), FULL_ACCESS_APP | files), scripted.url, **variables)
    yield server.start()
    assert server.stop() == 0, server.log


@pytest.fixture(scope="module")
def issuer():
    with issuing() as issuer:
        yield issuer


@pytest.fixture(scope="module")
def jwt_server(tmp_path_factory, scripted, issuer):
    config = {"auth": {"jwt": issuer.settings}}
    config["server"] = {"langgraph": {"fullAccess": True}, "limits": {"runsPerCaller": 2}}
    yield from _serve(tmp_path_factory, scripted, {"threadyard.yaml": json.dumps(config)})


@pytest.fixture(scope="module")
def token_server(tmp_path_factory, scripted):
    files = {"src/thread_access.py": POLICY, "src/middleware.py": MIDDLEWARE}
    yield from _serve(tmp_path_factory, scripted, files, THREADYARD_TOKEN=TOKEN)


@pytest.fixture
async def client(token_server):
    async with sdk(token_server, TOKEN) as client:
        yield client


@pytest.fixture
async def parked(client, thread_id):
    """The run that has parked the thread."""
    run_id = (await client.runs.create(thread_id, "asking", input={}))["run_id"]
    await client.runs.join(thread_id, run_id)
    return run_id


def denying(operations):
    return {"x-deny": operations}


@pytest.mark.parametrize("kind", ["token", "jwt"])
async def test_a_credential_is_a_bearer_or_an_api_key_and_no_endpoint_answers_without(request, issuer, kind):
    server, good = request.getfixturevalue(f"{kind}_server"), TOKEN if kind == "token" else issuer.sign("ann")
    async with httpx.AsyncClient(base_url=server.url) as http:
        for method, template, path in endpoints():
            for headers in ({}, {"x-api-key": "wrong"}):
                assert (await http.request(method, path, headers=headers)).status_code == 401, template
        for headers, status in (
            ({"x-api-key": good}, 200),
            ({"authorization": f"Bearer {good}", "x-api-key": "a LangSmith key"}, 200),
            ({"authorization": "Bearer wrong", "x-api-key": good}, 401),
        ):
            assert (await http.post("/langgraph/threads/count", headers=headers)).status_code == status
        assert (await http.get("/threads", headers={"x-api-key": good})).status_code == 401


@pytest.mark.parametrize("other", ["another subject", "the same subject in another tenant"])
async def test_with_jwt_no_endpoint_gives_a_thread_to_anyone_but_its_creator(jwt_server, issuer, other):
    name = str(uuid.uuid4())
    key = issuer.sign(f"not {name}") if other == "another subject" else issuer.sign(name, "rival")
    async with (
        sdk(jwt_server, issuer.sign(name)) as ann,
        sdk(jwt_server, key) as eve,
        httpx.AsyncClient(base_url=jwt_server.url, headers={"x-api-key": key}) as http,
    ):
        thread_id = (await ann.threads.create())["thread_id"]
        run_id = (await ann.runs.create(thread_id, "steps", input={}, after_seconds=3600))["run_id"]
        assert set((await answers_about(http, thread_id, run_id)).values()) == {404}
        assert (await eve.threads.search(ids=[thread_id]), await eve.threads.count()) == ([], 0)
        assert await eve.threads.prune([thread_id]) == {"pruned_count": 0}
        await eve.runs.cancel_many(status="all")
        with refused(404):
            await eve.threads.create(thread_id=thread_id, if_exists="do_nothing")
        assert [run["status"] for run in await ann.runs.list(thread_id)] == ["pending"]
        assert await ann.threads.count() == 1


async def test_no_tenant_sees_anothers_assistants_crons_or_store_items(jwt_server, issuer):
    async with (
        sdk(jwt_server, issuer.sign("ann", "one")) as ann,
        sdk(jwt_server, key := issuer.sign("ann", "two")) as eve,
        httpx.AsyncClient(base_url=jwt_server.url, headers={"x-api-key": key}) as http,
    ):
        assistant = (await ann.assistants.create("steps", metadata={"secret": 1}))["assistant_id"]
        cron = (await ann.crons.create(assistant, schedule="0 0 1 1 *", input={}))["cron_id"]
        await ann.store.put_item(["notes"], "k", {"secret": 1})
        for method, template, path in endpoints(name=assistant, assistant_id=assistant, cron_id=cron):
            if assistant in path or cron in path:
                answer = await http.request(method, path, json={"version": 1} if path.endswith("latest") else {})
                assert answer.status_code == 404 or answer.json() == [], template
        with refused(404):
            await eve.runs.wait(None, assistant, input={})
        assert (await eve.assistants.search(metadata={"secret": 1}), await eve.crons.search()) == ([], [])
        assert (await eve.store.get_item(["notes"], "k"), await eve.store.search_items([])) == (None, {"items": []})
        assert await eve.store.list_namespaces() == {"namespaces": []}
        await eve.store.delete_item(["notes"], "k")
        assert (await ann.store.get_item(["notes"], "k"))["value"] == {"secret": 1}
        assert (await ann.assistants.count(metadata={"secret": 1}), await ann.crons.count()) == (1, 1)


async def test_a_callers_runs_are_counted_across_both_apis(jwt_server, issuer, tmp_path):
    key, gated = issuer.sign("busy"), {"gate": str(tmp_path / "gate")}
    async with sdk(jwt_server, key) as busy, sdk(jwt_server, issuer.sign("idle")) as idle:
        runs = [await busy.runs.create(None, "steps", input=gated) for _ in range(2)]
        with refused(429):
            await busy.runs.create(None, "steps", input={})
        with refused(429):
            await busy.runs.create_batch([{"assistant_id": "steps", "input": {}}])
        async with httpx.AsyncClient(base_url=jwt_server.url, headers={"authorization": f"Bearer {key}"}) as http:
            assert (await http.post("/threads/busy/runs/wait", json={"route": "/steps#graph"})).status_code == 429
        await idle.runs.wait(None, "steps", input={})
        (tmp_path / "gate").touch()
        for run in runs:
            await busy.runs.join(run["thread_id"], run["run_id"])
        await busy.runs.wait(None, "steps", input={})


async def test_the_policy_is_asked_about_each_operation_by_its_name(client, thread_id, parked):
    threads, runs, answer = client.threads, client.runs, {"resume": "yes"}
    attempts = [
        ("thread.create", lambda **given: threads.create(**given)),
        ("thread.get", lambda **given: threads.get(thread_id, **given)),
        ("thread.get", lambda **given: runs.list(thread_id, **given)),
        ("thread.state", lambda **given: threads.get_state(thread_id, **given)),
        ("thread.state", lambda **given: threads.get_history(thread_id, **given)),
        ("thread.state", lambda **given: threads.copy(thread_id, **given)),
        ("thread.fork", lambda **given: threads.copy(thread_id, **given)),
        ("thread.update", lambda **given: threads.update(thread_id, metadata={"a": 1}, **given)),
        ("thread.update_state", lambda **given: threads.update_state(thread_id, {"log": ["x"]}, **given)),
        ("thread.delete", lambda **given: threads.delete(thread_id, **given)),
        ("thread.delete", lambda **given: threads.update(thread_id, metadata={}, ttl=1, **given)),
        ("thread.cancel", lambda **given: runs.cancel(thread_id, parked, **given)),
        ("run.delete", lambda **given: runs.cancel(thread_id, parked, action="rollback", **given)),
        ("run.delete", lambda **given: runs.delete(thread_id, parked, **given)),
        ("run.attach", lambda **given: runs.join(thread_id, parked, **given)),
        ("run.wait", lambda **given: runs.create(thread_id, "asking", input={}, **given)),
        ("run.wait", lambda **given: runs.wait(None, "steps", input={}, **given)),
        ("run.stream", lambda **given: anext(runs.stream(thread_id, "asking", input={}, **given))),
        ("run.resume", lambda **given: runs.wait(thread_id, "asking", command=answer, **given)),
        ("run.resume", lambda **given: runs.wait(thread_id, "asking", **given)),
        ("run.wait", lambda **given: runs.wait(thread_id, "asking", command={**answer, "goto": "first"}, **given)),
        ("resuming", lambda **given: runs.create(thread_id, "asking", command=answer, **given)),
    ]
    before = await threads.get(thread_id)
    for operation, attempt in attempts:
        with refused(403):
            await attempt(headers=denying(operation))
    assert await threads.search(headers=denying("thread.list")) == []
    assert await threads.get(thread_id) == before
    result = await runs.wait(thread_id, "asking", command=answer, headers=denying("run.wait run.stream"))
    assert result["log"] == ["first", "yes", "second"]


async def test_state_and_prompts_are_left_out_for_a_caller_who_may_not_read_them(client, thread_id, parked):
    whole = await client.threads.get(thread_id)
    assert whole["values"]["log"] == ["first"]
    assert "which?" in json.dumps(whole["interrupts"])

    headers = denying("thread.state")
    [found] = await client.threads.search(ids=[thread_id], extract={"log": "values.log"}, headers=headers)
    for view in (found, await client.threads.get(thread_id, headers=headers)):
        assert (view["values"], view["interrupts"]) == (None, {})
    assert found["extracted"] == {"log": None}
    assert await client.threads.search(ids=[thread_id], values={"log": ["first"]}, headers=headers) == []
    assert (await client.runs.get(thread_id, parked, headers=headers))["kwargs"] == {}

    for read in (client.threads.get, client.threads.get_state, client.threads.get_history):
        shown = json.dumps(await read(thread_id, headers=denying("thread.pending_interrupts")))
        assert ("first" in shown, "which?" in shown) == (True, False)


async def test_the_middleware_refuses_a_route_and_sets_its_context(client, thread_id, parked):
    for attempt in (
        lambda **given: client.runs.wait(None, "asking", input={}, **given),
        lambda **given: client.runs.create(thread_id, "asking", command={"resume": 1}, **given),
        lambda **given: client.runs.join(thread_id, parked, **given),
        lambda **given: client.threads.update_state(thread_id, {}, **given),
        lambda **given: client.threads.copy(thread_id, **given),
        lambda **given: client.crons.create("asking", schedule="0 0 1 1 *", input={}, **given),
    ):
        with refused(418) as error:
            await attempt(headers={"x-reject": "/asking"})
        assert error.value.response.json() == {"route": "/asking"}
    for attempt in (client.assistants.search, client.crons.search, client.store.list_namespaces):
        with refused(418):
            await attempt(headers={"x-reject": "*"})
    result = await client.runs.wait(None, "reporting", input={}, context={"tone": "the client's"})
    assert result["log"][0]["tone"] == "set by the middleware"


async def test_only_the_tenant_that_parked_a_turn_sees_or_answers_its_prompts(client, thread_id, parked):
    other = {"x-tenant": "rival"}
    assert "which?" not in json.dumps(await client.threads.get_state(thread_id, headers=other))
    with refused(403):
        await client.runs.wait(thread_id, "asking", command={"resume": "yes"}, headers=other)
    with refused(403):
        await client.runs.join(thread_id, parked, headers=other)
