"""An app's `langgraph_sdk.Auth`, on both APIs."""

import json
import random
import uuid
from dataclasses import replace
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import Auth
from langgraph_sdk.errors import NotFoundError
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from tests.client import code
from tests.server.langgraph.apps import GRAPHS, sdk
from tests.server.langgraph.credentials import answers_about, endpoints, issuing, refused
from tests.serving import CODER, Server, until, write_app
from threadyard.errors import StartupError
from threadyard.loading.app import load_app
from threadyard.loading.route import LangGraphSettings
from threadyard.server.auth.filters import labels_for
from threadyard.server.auth.guard import AppUsers, choose_admission
from threadyard.server.auth.thread_events import EVENTS
from threadyard.server.settings import read_settings
from threadyard.storage import labels
from threadyard.thread_access import Operation

TOKEN = "the-apps-token"
CONFIG = {"server": {"sandboxApi": {"commands": True, "ports": True}, "limits": {"bodySize": "64Ki"}}}
CONFIG["permissions"] = {"allow": {"bash": ["*"]}}
MANIFEST = {
    "dependencies": ["."],
    "graphs": {"steps": "./graphs.py:steps", "asking": "./graphs.py:asking", "whoami": "./auth_app.py:whoami"},
    "auth": {"path": "./auth_app.py:auth"},
    "http": {"app": "./auth_app.py:app"},
}
APP = {
    "langgraph.json": json.dumps(MANIFEST),
    "threadyard.yaml": json.dumps(CONFIG),
    "graphs.py": GRAPHS,
    "auth_app.py": Path(__file__).with_name("auth_app.py").read_text(),
    "workspace/": "",
}
RUN = {"route": "/steps#graph", "input": {}}
AGUI = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "hi"}]}
AGUI |= {"state": {}, "tools": [], "context": [], "forwardedProps": {}}


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), scripted.url, THREADYARD_TOKEN=TOKEN).start()
    yield server
    assert server.stop() == 0, server.log


@pytest.fixture
async def http(server):
    async with httpx.AsyncClient(base_url=server.url) as http:
        yield http


@pytest.fixture
async def ann(server):
    async with sdk(server, name := f"user-ann-{uuid.uuid4()}") as client:
        client.name = name
        yield client


@pytest.fixture
async def bob(server):
    async with sdk(server, name := f"user-bob-{uuid.uuid4()}") as client:
        client.name = name
        yield client


def ruled(user, rules=None):
    """Headers for a user whose handlers answer as `rules` says, by event."""
    return {"x-user": getattr(user, "name", user), "x-mode": json.dumps(rules or {})}


async def used_thread(user):
    thread_id = (await user.threads.create())["thread_id"]
    run_id = (await user.runs.create(thread_id, "steps", input={}))["run_id"]
    await user.runs.join(thread_id, run_id)
    return thread_id, run_id


def ids(threads):
    return {thread["thread_id"] for thread in threads}


async def test_nothing_but_the_probes_answers_without_credentials(http):
    paths = [(method, path) for method, _, path in endpoints()]
    paths += [("GET", "/threads"), ("POST", "/memory/browse"), ("POST", "/hello"), ("POST", "/langgraph/hello")]
    assert [each for each in paths if (await http.request(*each)).status_code != 401] == []
    assert (await http.get("/readyz")).status_code == 200


async def test_authenticate_sees_the_request_as_on_langgraph_server(http):
    headers = {"authorization": "Bearer echo"}
    answer = await http.post("/langgraph/threads/a%20b/runs/wait?x=1", json={"n": 1}, headers=headers)
    path = "/threads/a%20b/runs/wait"
    expected = [path, "POST", "Bearer echo", {"thread_id": "a b"}, {"x": "1"}, {"n": 1}, [], path]
    assert json.loads(answer.json()["detail"]) == expected


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("user-x", {"identity": "user-x", "team": "red", "permissions": []}),
        ("text", {"identity": "text", "permissions": []}),
        ("pair", {"identity": "pair", "permissions": ["write"]}),
        ("object", {"identity": "member", "team": "blue", "permissions": ["write"]}),
    ],
)
async def test_the_user_reaches_the_graph_and_a_client_cannot_name_another(server, name, fields):
    async with sdk(server, name) as client:
        forged = {"configurable": {"langgraph_auth_user": {"identity": "root"}}}
        result = await client.runs.wait(None, "whoami", input={}, config=forged)
    assert result["user"] == {**fields, "display_name": fields["identity"], "is_authenticated": True}


async def test_authenticate_refuses_by_raising_and_any_fault_refuses_too(http, server):
    teapot = await http.get("/langgraph/info", headers=ruled("teapot"))
    assert (teapot.status_code, teapot.json()["detail"], teapot.headers["x-why"]) == (418, "No coffee", "tea")
    assert code(await http.get("/threads", headers=ruled("asserting"))) == (401, "unauthorized")
    for name in ("crashing-credential", "nobody", "blank", "one-permission"):
        assert code(await http.get("/threads", headers=ruled(name))) == (500, "auth_failed")
    assert "It raised KeyError" in server.log
    assert "KeyError: " not in server.log


async def test_a_body_that_authenticate_has_read_still_arrives_whole(http, ann):
    headers, thread_id = ruled(ann), (await ann.threads.create())["thread_id"]
    assert (await http.post("/hello", content="text", headers=headers)).json() == {"user": ann.name, "body": "text"}
    for content in (b"small", random.Random(1).randbytes(500_000)):
        file = f"/threads/{thread_id}/file?path=data"
        (await http.put(file, content=content, headers=headers)).raise_for_status()
        assert (await http.get(file, headers=headers)).content == content
    too_large = await http.post("/threads", json={"metadata": {"a": "a" * 70_000}}, headers=headers)
    assert code(too_large) == (413, "body_too_large")


async def test_a_websocket_is_authenticated(server):
    url = server.url.replace("http", "ws") + "/socket"
    async with connect(url, additional_headers=ruled("user-x")) as socket:
        assert await socket.recv() == "user-x"
    with pytest.raises(InvalidStatus, match="401"):
        await connect(url)


async def test_the_apps_token_passes_the_handlers_only_as_a_bearer(http, ann, bob):
    path = f"/langgraph/threads/{(await ann.threads.create())['thread_id']}"
    assert (await http.get(path, headers={"authorization": f"Bearer {TOKEN}"})).status_code == 200
    assert (await http.get(path, headers={"x-api-key": TOKEN})).status_code == 401
    assert (await http.get(path, headers={"x-api-key": TOKEN, **ruled(bob)})).status_code == 404


async def test_no_endpoint_of_the_langgraph_api_gives_a_user_anothers_thread(http, ann, bob):
    thread_id, run_id = await used_thread(ann)
    before = await ann.threads.get(thread_id)
    http.headers.update(ruled(bob))
    assert set((await answers_about(http, thread_id, run_id)).values()) == {404}
    assert await bob.threads.search(metadata={"owner": ann.name}) == []
    assert await bob.threads.search(ids=[thread_id], headers=ruled(bob, {"*": "filter"})) == []
    assert (await bob.threads.count(), await ann.threads.count()) == (0, 1)
    assert await bob.threads.prune([thread_id]) == {"pruned_count": 0}
    with refused(404):
        await bob.threads.create(thread_id=thread_id, if_exists="do_nothing")
    with refused(404):
        await bob.runs.cancel_many(thread_id=thread_id, run_ids=[run_id])
    assert await ann.threads.get(thread_id) == before


async def test_threadyards_own_api_is_no_way_around_the_handlers(http, ann, bob):
    thread_id, run_id = await used_thread(ann)
    before = await ann.threads.get(thread_id)
    http.headers.update(ruled(bob))
    bodies = {"runs/wait": RUN, "runs/stream": RUN, "resume": {"resume": [], "route": RUN["route"]}}
    bodies |= {"commands": {"command": "true"}, "previews": {"port": 80}}
    for template, methods in (await http.get("/openapi.json")).json()["paths"].items():
        path = template.format(thread_id=thread_id, run_id=run_id, port=80, path="x") if "{thr" in template else None
        for method in methods if path else ():
            body = bodies.get(template.partition("}/")[2]) if method == "post" else None
            answer = await http.request(method, path, json=body, params={"path": "x"})
            if template.startswith("/admin/"):
                assert code(answer) == (403, "admin_required"), (method, template)
                continue
            assert answer.status_code == 404, (method, template, answer.text)
            assert method == "head" or code(answer)[1] in ("thread_not_found", "state_not_found"), template
    assert code(await http.post("/agui/%2Fsteps%23graph", json=AGUI | {"threadId": thread_id}))[1] == "thread_not_found"
    assert (await http.get("/threads")).json()["threads"] == []
    assert code(await http.get("/memory/stats")) == (403, "admin_required")
    assert await ann.threads.get(thread_id) == before


def test_every_operation_has_its_events():
    assert set(EVENTS) == set(Operation.__args__)


@pytest.mark.parametrize("event", ["create_run", "read", "update"])
async def test_a_command_needs_the_right_to_run_to_read_and_to_update(http, ann, event):
    path, body = f"/threads/{(await ann.threads.create())['thread_id']}/commands", {"command": "true"}
    answer = await http.post(path, json=body, headers=ruled(ann, {f"threads.{event}": False}))
    assert code(answer) == (403, "auth_refused")


async def test_every_way_to_make_a_thread_stamps_its_owner(http, ann, bob):
    http.headers.update(ruled(ann, {"*": "filter", "threads.create": "stamp"}))
    planted, made = {"metadata": {"owner": bob.name}}, [str(uuid.uuid4()) for _ in range(4)]
    by_run = {"assistant_id": "steps", "input": {}, "if_not_exists": "create", **planted}
    (await http.post(f"/langgraph/threads/{made[0]}/runs/wait", json=by_run)).raise_for_status()
    (await http.post(f"/threads/{made[1]}/runs/wait", json=RUN)).raise_for_status()
    (await http.post(f"/threads/{made[2]}/commands", json={"command": "true"})).raise_for_status()
    (await http.put(f"/threads/{made[3]}/file?path=a", content="a")).raise_for_status()
    for path in ("/threads", "/langgraph/threads", f"/threads/{made[0]}/fork", f"/langgraph/threads/{made[0]}/copy"):
        made.append((await http.post(path, json=planted)).raise_for_status().json()["thread_id"])
    assert ids(await ann.threads.search()) == ids((await http.get("/threads")).json()["threads"]) == set(made)
    assert await bob.threads.search() == []
    assert (await ann.threads.update(made[0], metadata={"owner": bob.name}))["metadata"]["owner"] == ann.name


async def test_a_thread_that_would_not_match_its_makers_filter_is_not_made(http, ann, bob):
    source = (await ann.threads.create())["thread_id"]
    http.headers.update(ruled(ann, {"*": "filter"}))
    for path in ("/threads", "/langgraph/threads", f"/threads/{source}/fork"):
        assert (await http.post(path, json={"metadata": {"owner": bob.name}})).status_code == 403
    assert (await http.post(f"/threads/{uuid.uuid4()}/runs/wait", json=RUN)).status_code == 403
    assert (await ann.threads.count(), await bob.threads.count()) == (1, 0)


async def test_a_stateless_run_needs_no_right_to_threads(ann):
    headers = ruled(ann, {"*": "filter", "threads.create": False})
    assert (await ann.runs.wait(None, "steps", input={}, headers=headers))["log"] == ["first", "second"]
    with refused(403):
        await ann.runs.wait(str(uuid.uuid4()), "steps", input={}, if_not_exists="create", headers=headers)


async def test_the_handlers_alone_decide_so_users_can_share_a_thread(http, ann, bob):
    shared = (await ann.threads.create(metadata={"members": [ann.name, bob.name]}))["thread_id"]
    await ann.threads.create(metadata={"members": [ann.name]})
    await ann.runs.wait(shared, "asking", input={})
    headers = ruled(bob, {"*": {"members": {"$contains": bob.name}}})
    assert ids(await bob.threads.search(headers=headers)) == {shared}
    assert ids((await http.get("/threads", headers=headers)).json()["threads"]) == {shared}
    result = await bob.runs.wait(shared, "asking", command={"resume": "bob's"}, headers=headers)
    assert result["log"] == ["first", "bob's", "second"]


async def test_what_shows_a_threads_content_asks_read_too(http, ann, bob):
    thread_id, _ = await used_thread(ann)
    http.headers.update(ruled(bob, {"*": True, "threads.read": "filter"}))
    run, thread = {"assistant_id": "steps", "input": {}}, f"/langgraph/threads/{thread_id}"
    for path, body in ((f"{thread}/runs/wait", run), (f"{thread}/runs/stream", run), (f"{thread}/state", {})):
        assert (await http.post(path, json=body)).status_code == 404
    assert (await http.post(f"/threads/{thread_id}/runs/wait", json=RUN)).status_code == 404
    assert (await http.get(f"{thread}/runs")).status_code == 404
    again = {"thread_id": thread_id, "if_exists": "do_nothing"}
    assert (await http.post("/langgraph/threads", json=again)).status_code == 404
    assert (await http.post(f"{thread}/runs", json=run)).status_code == 200


async def test_a_handler_can_overrule_a_runs_config_and_metadata(http, ann):
    thread_id, headers = (await ann.threads.create())["thread_id"], ruled(ann, {"threads.create_run": "force"})
    run = await ann.runs.create(
        thread_id, "whoami", input={}, config={"configurable": {"colour": "own"}}, headers=headers
    )
    assert run["metadata"]["request"] == str(uuid.UUID(int=1))
    assert (await ann.runs.join(thread_id, run["run_id"]))["colour"] == "forced"
    run = await ann.runs.create(thread_id, "whoami", input={}, context={"colour": "own"}, headers=headers)
    assert run["kwargs"]["context"]["colour"] == run["kwargs"]["config"]["configurable"]["colour"] == "forced"
    await ann.runs.join(thread_id, run["run_id"])
    assert code(await http.post(f"/threads/{thread_id}/runs/wait", json=RUN, headers=headers)) == (403, "auth_refused")


async def test_a_handlers_answer_permits_refuses_or_filters(http, ann):
    path = f"/langgraph/threads/{(await ann.threads.create(metadata={'tags': ['a', 'b'], 'n': 1}))['thread_id']}"
    answers = {
        200: [None, True, {}, {"n": 1}, {"n": {"$eq": 1}}, {"tags": {"$contains": ["b", "a"]}}, {"$and": [{"n": 1}]}],
        403: [False, "assert"],
        404: [{"n": True}, {"n": "1"}, {"tags": ["a"]}, {"tags": {"$contains": "c"}}, {"n": 1, "absent": None}],
        500: [
            "crash",
            "yes",
            1,
            [],
            {"n": {}},
            {"n": {"$ne": 2}},
            {"tags": {"$contains": []}},
            {"$or": [{"n": 1}, {}]},
        ],
    }
    for status, each in ((status, each) for status, given in answers.items() for each in given):
        assert (await http.get(path, headers=ruled(ann, {"*": each}))).status_code == status, each


async def test_a_filter_may_offer_choices(ann):
    made = [(await ann.threads.create(metadata={"either": n, "odd": n % 2}))["thread_id"] for n in range(4)]
    headers = ruled(ann, {"*": {"$or": [{"either": 0}, {"either": 1, "odd": 1}, {"either": 2, "odd": 1}]}})

    found = await ann.threads.search(ids=made, headers=headers)
    assert sorted(thread["metadata"]["either"] for thread in found) == [0, 1]
    assert await ann.threads.count(metadata={"odd": 1}, headers=headers) == 1
    with pytest.raises(NotFoundError):
        await ann.threads.get(made[2], headers=headers)


def test_a_filter_matches_what_a_plain_comparison_does():
    chance, values = random.Random(7), ["a", "b", 2, None, [], ["a"], ["a", "b"], ["b", "a"], [["a"]]]
    for _ in range(2000):
        metadata = {key: chance.choice(values) for key in chance.sample("xyz", 2)}
        key, operator, operand = chance.choice("xyz"), chance.choice(["$eq", "$contains"]), chance.choice(values)
        if operator == "$eq":
            expected = key in metadata and metadata[key] == operand
        elif items := operand if isinstance(operand, list) else [operand]:
            expected = isinstance(metadata.get(key), list) and all(item in metadata[key] for item in items)
        else:
            continue
        assert labels.matches(metadata, labels_for({key: {operator: operand}})) == expected, (metadata, key, operand)


async def test_the_most_specific_handler_scopes_the_store(ann, bob):
    await ann.store.put_item(["notes"], "k", {"of": "ann"})
    assert (await ann.store.get_item(["notes"], "k"))["namespace"] == [ann.name, "notes"]
    assert await bob.store.get_item([ann.name, "notes"], "k") is None
    assert (await bob.store.search_items([]))["items"] == []
    assert (await bob.store.list_namespaces())["namespaces"] == []
    with refused(403):
        await ann.store.delete_item(["notes"], "k")


async def test_an_assistant_is_its_owners(ann, bob):
    made = (await ann.assistants.create("steps", metadata={"owner": bob.name}))["assistant_id"]
    assert [each["assistant_id"] for each in await ann.assistants.search()] == [made]
    assert (await bob.assistants.search(), await bob.assistants.count()) == ([], 0)
    for attempt in (
        lambda: bob.assistants.get(made),
        lambda: bob.assistants.get_schemas(made),
        lambda: bob.assistants.get_graph(made),
        lambda: bob.assistants.update(made, name="mine"),
        lambda: bob.assistants.set_latest(made, 1),
        lambda: bob.assistants.delete(made),
        lambda: bob.runs.wait(None, made, input={}),
    ):
        with refused(404):
            await attempt()
    assert (await ann.runs.wait(None, made, input={}))["log"] == ["first", "second"]


async def test_a_cron_is_its_owners_and_runs_as_them_on_a_thread_of_theirs(ann, bob):
    headers = ruled(ann, {"threads.create_run": None, "crons.create": "stamp"})
    made = await ann.crons.create("whoami", schedule="* * * * * *", input={}, on_run_completed="keep", headers=headers)
    assert (await bob.crons.search(), await ann.crons.count()) == ([], 1)
    with refused(404):
        await bob.crons.delete(made["cron_id"])

    async def results():
        return [each["values"] for each in await ann.threads.search() if (each["values"] or {}).get("user")]

    assert (await until(results))[0]["user"]["identity"] == ann.name
    await ann.crons.delete(made["cron_id"])


async def test_with_jwt_both_must_pass_and_the_claim_keeps_tenants_apart(start_server, tmp_path):
    with issuing() as issuer:
        config = {"auth": {"jwt": issuer.settings}, "server": {"limits": {"runsPerCaller": 1}}}
        server = start_server(APP | {"threadyard.yaml": json.dumps(config)})
        async with (
            sdk(server, issuer.sign("1"), headers=ruled("user-ann")) as ann,
            sdk(server, issuer.sign("1"), headers=ruled("user-bob", {"*": True})) as colleague,
            sdk(server, issuer.sign("1", "rival"), headers=ruled("user-ann", {"*": True})) as rival,
            httpx.AsyncClient(base_url=server.url) as http,
        ):
            for headers in (ruled("user-ann"), {"x-api-key": issuer.sign("1")}):
                assert (await http.get("/langgraph/info", headers=headers)).status_code == 401
            thread_id, run_id = await used_thread(ann)
            assert (ids(await colleague.threads.search()), await rival.threads.count()) == ({thread_id}, 0)
            http.headers.update({"x-api-key": issuer.sign("1", "rival"), **ruled("user-ann", {"*": True})})
            assert set((await answers_about(http, thread_id, run_id)).values()) == {404}

            # Limits count by the Auth's identity, and not by the token's subject.
            await ann.runs.create(None, "steps", input={"gate": str(tmp_path / "never")})
            with refused(429):
                await ann.runs.create(None, "steps", input={})
            await colleague.runs.wait(None, "steps", input={})


async def test_a_forwarded_request_and_a_takeover_keep_the_user(start_server, postgres, tmp_path):
    shared = {"DATABASE_URL": postgres.new_database(), "THREADYARD_DATABASE_SCHEMA": "auth"}
    first, second = (start_server(APP, **shared) for _ in range(2))
    async with sdk(first, "user-ann") as here, sdk(second, "user-ann") as there, sdk(second, "user-bob") as bob:
        thread_id = (await here.threads.create())["thread_id"]
        await here.runs.create(thread_id, "steps", input={"gate": str(gate := tmp_path / "gate")})
        with refused(404):
            await bob.runs.create(thread_id, "steps", input={}, multitask_strategy="interrupt")
        result = await there.runs.wait(thread_id, "whoami", input={}, multitask_strategy="interrupt")
        assert result["user"]["identity"] == "user-ann"

        await here.runs.create(thread_id, "steps", input={"gate": str(gate)})
        queued = await here.runs.create(thread_id, "whoami", input={})
        first.stop()
        gate.touch()
        assert (await there.runs.join(thread_id, queued["run_id"]))["user"]["team"] == "red"


def admission(folder, function, address="0.0.0.0", no_auth=False):
    auth = Auth()
    if function:
        auth.authenticate(function)
    app = replace(load_app(write_app(folder, CODER)), langgraph=LangGraphSettings(auth=auth))
    return choose_admission(app, read_settings(folder, {}), address, no_auth)


@pytest.mark.parametrize("no_auth", [False, True])
def test_an_auth_is_enough_for_any_address_and_nothing_turns_it_off(tmp_path, no_auth):
    assert isinstance(admission(tmp_path, lambda headers, other=1, **rest: "x", no_auth=no_auth), AppUsers)


@pytest.mark.parametrize(("function", "fault"), [(None, "no @auth.authenticate"), (lambda token: "", "given token")])
def test_an_auth_that_cannot_authenticate_stops_start_up(tmp_path, function, fault):
    with pytest.raises(StartupError, match=fault):
        admission(tmp_path, function)
