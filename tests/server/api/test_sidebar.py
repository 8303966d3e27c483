"""Titles, PATCH and the listing's filters, through a real server."""

import json
import runpy

import pytest

from tests.agents.in_process import running
from tests.cli.running import cli
from tests.client import code
from tests.manual import app_of
from tests.server.langgraph.apps import sdk
from tests.serving import Server, write_app
from threadyard.client import AsyncClient
from threadyard.testing import Script

AUTH = """\
from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
def authenticate(authorization):
    return authorization.removeprefix("Bearer ")


@auth.on.threads
async def members(ctx, value):
    me = ctx.user.identity
    if ctx.action == "create" or (ctx.action, me) == ("update", "stamped"):
        value["metadata"]["owner"] = me
    return {"$or": [{"owner": me}, {"members": {"$contains": me}}]}
"""
POLICY = """\
from threadyard import deny, permit


def fallback(request):
    is_locked = request.thread and request.thread.metadata.get("locked")
    return deny() if is_locked or request.operation == request.headers.get("x-deny") else permit()
"""
GUARDED = {
    "langgraph.json": json.dumps({"auth": {"path": "./auth.py:auth"}}),
    "auth.py": AUTH,
    "src/thread_access.py": POLICY,
    "src/app/coder/agent.yaml": "model: gpt-5.4-mini\n",
}


@pytest.fixture(autouse=True)
def script(scripted):
    scripted.add(Script().user("sidebar").reply("Noted.").user("sidebar fails").fail(401))


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, scripted):
    server = Server(write_app(tmp_path_factory.mktemp("app"), GUARDED), scripted.url).start()
    yield server
    server.kill()


async def create(api, **body):
    return (await api.post("/threads", json=body)).raise_for_status().json()["thread_id"]


async def patch(api, thread, **body):
    return (await api.patch(f"/threads/{thread}", json=body)).raise_for_status().json()


async def listed(api, headers=None, **query):
    page = (await api.get("/threads", params=query, headers=headers)).raise_for_status().json()
    return [each["title"] for each in page["threads"]]


def test_the_guides_program_does_what_it_says(shared_server, scripted, tmp_path, monkeypatch, capsys):
    scripted.add(Script().user("Why is the checkout page slow?").reply("The database."))
    monkeypatch.setenv("THREADYARD_URL", shared_server.url)

    runpy.run_path(str(write_app(tmp_path, app_of("threads.md")) / "sidebar.py"))

    assert capsys.readouterr().out == "Why is the checkout page slow?\nSlow checkout True\n"
    arguments = ["threads", "list", "SLOW", "checkout", "--metadata", '{"pinned": true}', "--url", shared_server.url]
    [line] = cli(tmp_path, *arguments, "--not-failed").stdout.splitlines()
    assert line.endswith("  Slow checkout")
    assert cli(tmp_path, *arguments, "--failed").stdout == "No threads.\n"


async def test_the_first_message_gives_the_title_until_it_is_changed_or_removed(api):
    thread = await create(api)
    assert (await api.thread(thread))["title"] is None

    await api.turn(thread, "sidebar\none")
    await api.turn(thread, "sidebar two")
    assert (await patch(api, thread, metadata={"a": 1}))["title"] == "sidebar one"
    assert (await patch(api, thread, title=" My\nown "))["title"] == "My own"
    fork = (await api.post(f"/threads/{thread}/fork")).json()
    assert await listed(api, q=f"own {fork['thread_id']}") == ["My own"]
    assert (await patch(api, thread, title=None))["title"] is None
    await api.turn(thread, "sidebar three")
    assert (await api.thread(thread))["title"] == "sidebar three"


async def test_a_title_given_at_creation_stays(api):
    await api.turn(thread := await create(api, title="Given"), "sidebar")

    assert (await api.thread(thread))["title"] == "Given"


async def test_the_other_apis_runs_give_titles_too(api, shared_server, thread):
    agui = {"threadId": thread, "runId": "r", "messages": [{"id": "m", "role": "user", "content": "sidebar agui"}]}
    await api.post(
        "/agui/%2Fcoder%23agent", json=agui | {"tools": [], "context": [], "state": {}, "forwardedProps": {}}
    )
    async with sdk(shared_server) as client:
        other = (await client.threads.create())["thread_id"]
        run = await client.runs.create(other, "coder", input={"messages": [["human", "sidebar queued"]]})
        await client.runs.join(other, run["run_id"])

    assert [(await api.thread(each))["title"] for each in (thread, other)] == ["sidebar agui", "sidebar queued"]


async def test_a_patch_during_a_run_merges_and_outlasts_it(api, scripted):
    thread = await create(api, metadata={"kept": None, "gone": 1, "nested": {"a": 1}})
    scripted.add(Script().user(thread).hold(thread).reply("Done."))

    async with api.watch(thread, thread) as events:
        await scripted.until_held(thread)
        during = await patch(api, thread, title="During", metadata={"gone": None, "nested": {"b": 2}})
        scripted.release(thread)
        assert [event.name async for event in events][-1] == "done"

    after = await api.thread(thread)
    assert (during["status"], after["status"], after["title"]) == ("busy", "idle", "During")
    assert after["metadata"] == {"kept": None, "nested": {"b": 2}, "route": "/coder#agent"}
    assert (await patch(api, thread, metadata={"route": "/coder#agent"}))["metadata"] == after["metadata"]


async def test_a_bad_patch_or_filter_is_refused_and_changes_nothing(api):
    before = await api.thread(thread := await create(api, metadata={"a": "x" * 600_000}))
    metadata = [{"b": "x" * 600_000}, {"route": "/other#agent"}, {"parked_route": "x"}, []]
    bodies = [
        {"title": "x" * 257},
        {"title": 1},
        {"status": "idle"},
        *({"title": "t", "metadata": m} for m in metadata),
    ]
    filters = ["[]", "{", '{"a": "\\ud800"}', '{"a":' * 600 + "1" + "}" * 600, json.dumps({"a": "x" * 4096})]

    for body in bodies:
        assert code(await api.patch(f"/threads/{thread}", json=body)) == (400, "invalid_request")
    for query in [{"q": "x" * 257}, {"failed": "maybe"}, *({"metadata": each} for each in filters)]:
        assert code(await api.get("/threads", params=query)) == (400, "invalid_request")
    assert code(await api.patch("/threads/never-made", json={"title": "t"})) == (404, "thread_not_found")
    assert await api.thread(thread) == before


async def test_the_filters_combine_with_each_other_and_with_paging(api, shared_server, thread):
    for number, text in enumerate(["sidebar red", "sidebar fails red", "sidebar blue", "sidebar Red"]):
        await api.turn(await create(api, metadata={"group": thread, "tags": ["all", number]}), text)

    async with AsyncClient(shared_server.url) as client:

        async def titles(metadata=None, **filters):
            found = client.threads.list(metadata={"group": thread, **(metadata or {})}, page_size=1, **filters)
            return [each.title async for each in found]

        assert await titles(q="RED") == ["sidebar Red", "sidebar fails red", "sidebar red"]
        assert await titles(q="RED", failed=False, status="idle") == ["sidebar Red", "sidebar red"]
        assert await titles(failed=True) == ["sidebar fails red"]
        assert await titles({"tags": [2]}) == ["sidebar blue"]
        assert await titles(status="busy") == []
        renamed = await client.threads.update(await create(api, title="Kept"), metadata={"a": 1})
        assert (renamed.title, (await client.threads.update(renamed.thread_id, title=None)).title) == ("Kept", None)


async def test_a_patch_cannot_change_who_the_apps_auth_lets_in(guarded):
    async with guarded.client("ann") as ann, guarded.client("bob") as bob, guarded.client("eve") as eve:
        thread = await create(ann, title="Shared", metadata={"members": ["bob"]})
        crowding = {f"k{n}": n for n in range(1000)}

        for caller in (ann, bob):
            for metadata in ({"owner": "bob"}, {"owner": "nobody"}, {"owner": None}, {"members": []}, crowding):
                refused = await caller.patch(f"/threads/{thread}", json={"metadata": metadata})
                assert code(refused) == (403, "thread_access_denied")
        assert code(await eve.patch(f"/threads/{thread}", json={"title": "Mine"})) == (404, "thread_not_found")
        allowed = await patch(bob, thread, metadata={"owner": "ann", "pinned": True})
        assert allowed["metadata"] == {"owner": "ann", "members": ["bob"], "pinned": True}
        assert [await listed(each, q="shared") for each in (ann, bob, eve)] == [["Shared"], ["Shared"], []]


async def test_what_the_update_handler_sets_wins(guarded):
    async with guarded.client("stamped") as api:
        assert (await patch(api, await create(api), metadata={"owner": "eve"}))["metadata"] == {"owner": "stamped"}


async def test_the_policy_judges_a_patch_and_the_thread_that_it_would_leave(guarded):
    async with guarded.client("pat") as api:
        before = await api.thread(thread := await create(api))
        path = f"/threads/{thread}"

        assert (await api.patch(path, json={"title": "t"}, headers={"x-deny": "thread.update"})).status_code == 403
        assert (await api.patch(path, json={"title": "t"}, headers={"x-deny": "thread.get"})).status_code == 404
        assert (await api.patch(path, json={"metadata": {"locked": True}})).status_code == 403
        assert await api.thread(thread) == before


async def test_a_caller_who_may_not_read_the_conversation_learns_nothing_from_its_title(guarded):
    async with guarded.client("sue") as api:
        await api.turn(thread := await create(api), "sidebar secret")
        assert await listed(api, q="secret") == ["sidebar secret"]

        api.headers["x-deny"] = "thread.state"
        assert (await listed(api, q="secret"), await listed(api, q=thread)) == ([], [None])
        assert ((await api.thread(thread))["title"], (await patch(api, thread))["title"]) == (None, None)


OWNERS = """\
from threadyard import deny, permit

def create(request):
    return permit({"owner": request.headers["x-me"]})

def fallback(request):
    return permit() if request.thread and request.thread.access == {"owner": request.headers["x-me"]} else deny()
"""


async def test_where_a_page_ends_tells_nothing_of_what_another_users_threads_say(tmp_path, monkeypatch, scripted):
    async with running(tmp_path, {"src/thread_access.py": OWNERS}, monkeypatch, scripted.url) as api:
        await api.post("/threads", json={"title": "merger with acme", "metadata": {"a": 1}}, headers={"x-me": "ann"})
        api.headers["x-me"] = "bob"
        await api.post("/threads", json={"title": "acme zebra", "metadata": {"a": 1, "z": 1}})
        queries = [{"q": "acme"}, {"q": "zebra"}, {"metadata": '{"a": 1}'}, {"metadata": '{"z": 1}'}]
        pages = [(await api.get("/threads", params={**query, "limit": 1})).json() for query in queries]
        assert pages == [pages[0]] * 4
        assert [each["title"] for each in pages[0]["threads"]] == ["acme zebra"]
        for query in ({"q": "merger"}, {"metadata": '{"a": 2}'}, {"failed": True}):
            assert (await api.get("/threads", params=query)).json()["threads"] == []
