"""An app that is served with its own stores for grants and memory."""

import sqlite3
import sys
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

import pytest

from tests.agents.in_process import CODER_FILE, running
from tests.own_stores.in_memory import Grants, Records
from threadyard.errors import StartupError
from threadyard.testing import Script

FILES = {
    CODER_FILE: "model: gpt-5.4-mini\nmemory: {scope: [user]}\n",
    "workspace/": "",
    "threadyard.yaml": "memory: {writes: auto}\n",
    "src/stores.py": "import kept\ndef memory(): return kept.records\nasync def grants(): return kept.grants\n",
    "src/middleware.py": """\
from threadyard import allow

def middleware(request):
    user = request.headers.get("x-user")
    return allow(user=user, tenant=user or "", admin=user is None)
""",
}
ANN, BOB = {"x-user": "ann"}, {"x-user": "bob"}


@pytest.fixture
def kept(monkeypatch):
    monkeypatch.setitem(sys.modules, "kept", stores := SimpleNamespace(records=Records(), grants=Grants()))
    return stores


@pytest.fixture
def serve(tmp_path, monkeypatch, scripted, kept):
    fact = {"data": {"subject": "Ann", "predicate": "drinks", "value": "tea"}, "content": "Ann drinks tea"}
    script = Script().user("own date").call("runBash", command="date").reply("Done.")
    script = script.user("own note").call("remember", **fact).reply("Noted.")
    scripted.add(script.user("own recall").call("recall", query="drinks").reply("Looked."))

    @asynccontextmanager
    async def serve(files=()):
        async with running(tmp_path, FILES | dict(files), monkeypatch, scripted.url) as api:
            api.headers.update(ANN)
            yield api

    return serve


async def asks(api, thread):
    return (await api.turn(thread, "own date")).all("interrupt")


async def as_administrator(api, method, path):
    request = api.build_request(method, path)
    del request.headers["x-user"]
    return (await api.send(request)).raise_for_status()


def rows(root, table):
    with closing(sqlite3.connect(root / ".threadyard/threadyard.db")) as database:
        return database.execute(f"SELECT * FROM {table}").fetchall()


async def test_always_is_kept_in_the_store_for_its_tenant_until_it_is_revoked(serve, kept, tmp_path):
    async with serve() as api:
        await api.resume("first", await asks(api, "first"), "always")
        assert ([*kept.grants.kept], rows(tmp_path, "grants")) == ([("ann", "bash", "date")], [])
        assert not await asks(api, "second")
        api.headers.update(BOB)
        assert await asks(api, "bobs")

        [grant] = (await as_administrator(api, "GET", "/admin/grants")).json()["grants"]
        await as_administrator(api, "DELETE", f"/admin/grants/{grant['grant_id']}")

        api.headers.update(ANN)
        assert await asks(api, "third")
        actions = [each["action"] for each in (await as_administrator(api, "GET", "/audit")).json()["entries"]]
        assert (actions.count("grant.added"), actions.count("admin.grant.revoked")) == (1, 1)


async def test_a_command_does_not_run_while_the_grants_cannot_be_read(serve, kept, tmp_path):
    async def failing(tenant):
        raise OSError("redis://:hunter2@host")

    kept.grants.list = failing
    async with serve() as api:
        turn = str(await api.turn("first", "own date"))
    assert ("grants store" in turn, "hunter2" in turn) == (True, False), turn
    assert "command.started" not in str(rows(tmp_path, "audit"))


async def test_memory_is_kept_in_the_store_and_a_subjects_erasure_empties_both_stores(serve, kept, tmp_path):
    async with serve() as api:
        for user in (BOB, ANN):
            api.headers.update(user)
            await api.turn(thread := user["x-user"], "own note")
            await api.resume(thread, await asks(api, thread), "always")
        assert [each["content"] for each in (await api.turn("later", "own recall")).result["output"]] == [
            "Ann drinks tea"
        ]
        assert rows(tmp_path, "memories") == []

        has = (await as_administrator(api, "GET", "/admin/subjects/ann?tenant=ann")).json()["has"]
        removed = (await as_administrator(api, "DELETE", "/admin/subjects/ann?tenant=ann")).json()["removed"]

    assert [(each["memories"], each["grants"]) for each in (has, removed)] == [(1, 1), (1, 1)]
    assert [each.tenant for each in (*await kept.records.every(), *await kept.grants.list(None))] == ["bob", "bob"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def grants():\n    return []\n", r"grants\(\) gave a list, which lacks add, list\."),
        ("def checkpointer():\n    yield\n", "gave a generator, which is no LangGraph checkpointer"),
        ("def memory():\n    raise OSError('down')\n", r"memory\(\) raised OSError: down"),
    ],
)
async def test_a_store_that_cannot_be_used_stops_start_up(serve, source, message):
    with pytest.raises(StartupError, match=message):
        async with serve({"src/stores.py": source}):
            pass


async def test_a_thread_can_be_deleted_before_the_checkpointer_has_stored_anything(serve, tmp_path):
    saver = f"AsyncSqliteSaver.from_conn_string({str(tmp_path / 'new.db')!r})"
    source = f"from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver\ncheckpointer = lambda: {saver}\n"
    async with serve({"src/stores.py": source}) as api:
        thread = (await api.post("/threads", json={})).json()["thread_id"]
        assert (await api.delete(f"/threads/{thread}")).status_code == 204


async def test_a_checkpointer_that_was_not_set_up_stops_start_up(serve, postgres):
    saver = f"PostgresSaver.from_conn_string({postgres.new_database()!r})"
    source = f"from langgraph.checkpoint.postgres import PostgresSaver\ncheckpointer = lambda: {saver}\n"
    with pytest.raises(StartupError, match=r"cannot be read.*setup\(\)"):
        async with serve({"src/stores.py": source}):
            pass


async def test_a_file_that_has_the_names_for_something_else_is_warned_of_and_not_used(serve, caplog):
    async with serve({"src/stores.py": "memory = {}\ndef grants(user): ...\n"}) as api:
        assert await asks(api, "first")
    assert caplog.text.count("is not used as a store") == 2
