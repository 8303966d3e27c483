"""The trail through crashes, a database that refuses it, and the passing of time."""

import asyncio
import json
import sqlite3
from contextlib import closing
from itertools import islice

import httpx
import pytest

from tests.agents.in_process import running
from tests.client import code
from tests.databases import copy_sqlite
from tests.runs.test_takeover import gated, settled
from tests.serving import CODER, until, write_app
from threadyard import create_app
from threadyard.cli import audit as command_line
from threadyard.client import Client
from threadyard.runs.execution import Execution
from threadyard.server.api import audit as endpoint
from threadyard.storage import audit, audit_reading
from threadyard.testing import Script

DIRECT = CODER | {"threadyard.yaml": CODER["threadyard.yaml"] + "server: {sandboxApi: {commands: true}}\n"}
FLOW = CODER | {
    "src/app/flow/index.py": """
from pathlib import Path
from threadyard import current_context

async def workflow(input):
    await current_context().sandbox.run("true")
    Path(__file__).with_name("returned").touch()
"""
}
FLOW["src/app/failing/index.py"] = FLOW["src/app/flow/index.py"] + "    raise KeyError\n"


async def entries(api, **filters):
    return (await api.get("/audit", params=filters)).raise_for_status().json()["entries"]


def execute(root, statement):
    with closing(sqlite3.connect(root / ".threadyard/threadyard.db", timeout=100)) as database, database:
        return database.execute(statement).fetchall()


async def test_a_crash_in_a_command_neither_loses_nor_repeats_an_entry(start_server, scripted, tmp_path):
    scripted.add(Script().user("audited job").call("runBash", command=gated(tmp_path)).reply("Done."))
    server = start_server(
        CODER | {"src/app/quiet/index.py": "import logging\nlogging.disable()\nworkflow = lambda input: 1\n"}
    )
    async with server.client() as api, api.watch("t", "audited job"):
        await until((tmp_path / "starts").exists)
        server.kill()
    logged = server.log

    (tmp_path / "go").touch()
    async with server.start().client() as api:
        await settled(api, "t")
        found = await entries(api, thread="t")

    assert [each["action"] for each in found] == ["run.started", "command.started", "command.ended", "run.ended"]
    assert found[2]["details"] == {**found[1]["details"], "exit_code": 0}
    lines = [json.loads(line) for line in (logged + server.log).splitlines() if '"thread_id": "t"' in line]
    assert [line["id"] for line in lines] == [each["id"] for each in found]


@pytest.mark.parametrize("route", ["/coder#agent", "/flow#workflow", "/failing#workflow"])
async def test_a_run_stores_nothing_after_a_command_before_its_outcome(tmp_path, monkeypatch, scripted, route):
    scripted.add(Script().user("slow outcome").call("runBash", command="true").reply("Done."))
    commit, seen = audit.commit, []

    async def slowly(*arguments, **options):
        # Long enough for a run that did not wait to end.
        for pause in (0, 0.5):
            await asyncio.sleep(pause)
            seen.append(execute(tmp_path, "SELECT (SELECT count(*) FROM checkpoints), status FROM runs"))
        return await commit(*arguments, **options)

    monkeypatch.setattr(audit, "commit", slowly)
    async with running(tmp_path, FLOW, monkeypatch, scripted.url) as api:
        await api.wait("t", "slow outcome", route=route)
        found = await entries(api, thread="t")

    assert [each["action"] for each in found] == ["run.started", "command.started", "command.ended", "run.ended"]
    assert seen[0] == seen[1]


async def test_a_run_does_not_complete_if_a_cancel_comes_before_its_commands_outcome(tmp_path, monkeypatch, scripted):
    """In an outage a cancel ends the tries to store the outcome, and the ending could be stored without it."""
    commit, cancel, go = audit.commit, Execution.cancel, asyncio.Event()

    async def held(*arguments, **options):
        await go.wait()
        return await commit(*arguments, **options)

    monkeypatch.setattr(audit, "commit", held)
    monkeypatch.setattr(Execution, "cancel", lambda run: (cancel(run), go.set()))
    async with running(tmp_path, FLOW, monkeypatch, scripted.url) as api:
        waiting = asyncio.create_task(api.wait("t", "", route="/flow#workflow"))
        await until((tmp_path / "src/app/flow/returned").exists)
        await asyncio.gather(waiting, api.post("/threads/t/cancel"))
        *earlier, ending = await entries(api, thread="t")

    assert "command.ended" in [each["action"] for each in earlier]
    assert ending["details"]["status"] == "cancelled"


async def test_an_act_whose_entry_is_refused_does_not_happen(tmp_path, monkeypatch, scripted):
    scripted.add(Script().user("touch").call("runBash", command="touch ran").reply("Done."))
    scripted.add(Script().user("write").call("writeFile", path="ran", content="").reply("Done."))

    def refuse(condition):
        execute(tmp_path, "DROP TRIGGER IF EXISTS refuse")
        execute(
            tmp_path,
            f"CREATE TRIGGER refuse BEFORE INSERT ON audit WHEN {condition} BEGIN SELECT RAISE(ABORT, 'no'); END",
        )

    async with running(tmp_path, DIRECT | {"workspace/kept": "data"}, monkeypatch, scripted.url) as api:
        await api.post("/threads/t/commands", json={"command": "true"})
        refuse("NEW.action NOT LIKE 'run.%'")
        await api.wait("t", "touch")
        await api.wait("t", "write")
        refuse("true")
        command = {"command": "touch ran"}
        answers = [
            await api.wait("t", "touch"),
            await api.post("/threads/t/commands", json=command),
            await api.post("/threads/t/commands", json=command, headers={"idempotency-key": "k"}),
            await api.put("/threads/t/file?path=ran", content=b""),
            await api.get("/threads/t/file?path=kept"),
            await api.delete("/threads/t/file?path=kept"),
            await api.post("/threads/t/fork"),
            await api.delete("/threads/t"),
            await api.get("/audit"),
        ]

        assert [code(each) for each in answers] == [(503, "database_unavailable")] * len(answers)
        assert (await api.get("/threads/t/files")).json()["names"] == ["kept"]
        assert len((await api.get("/threads/t/runs")).json()["runs"]) == 2
        assert len((await api.get("/threads")).json()["threads"]) == 1


@pytest.mark.parametrize(("retention", "kept"), [("forever", 1), ("24h", 0)])
async def test_upkeep_deletes_old_threads_and_old_entries_and_says_so(tmp_path, monkeypatch, scripted, retention, kept):
    scripted.add(Script().user("soon old").reply("Yes."))
    files = {
        "threadyard.yaml": f"server: {{threadRetention: 1h, audit: {{retention: {retention}}}}}",
        "src/middleware.py": "from threadyard import allow\nmiddleware = lambda r: allow(tenant='acme', admin=True)",
    }
    async with running(tmp_path, files, monkeypatch, scripted.url) as api:
        execute(tmp_path, "INSERT INTO audit (created_at, action, details) VALUES (1, 'ancient', '{}')")
        await api.wait("t", "soon old")
        execute(tmp_path, "UPDATE threads SET updated_at = 1")

        [deleted] = await until(lambda: entries(api, action="thread.deleted"))
        await until(lambda: len(execute(tmp_path, "SELECT 1 FROM audit WHERE action = 'ancient'")) == kept)

        assert (deleted["subject"], deleted["tenant"], deleted["details"]) == (None, "acme", {"by": "retention"})
        assert len(await entries(api, thread="t")) == 3


async def test_an_embedded_app_prints_its_lines_and_keeps_its_own_route_at_audit(tmp_path, capsys):
    code = """
from langgraph.func import entrypoint
from starlette.applications import Starlette
from starlette.responses import Response

app = Starlette()
app.add_route("/audit", lambda request: Response("the app's"))
graph = entrypoint()(lambda given: given)
"""
    manifest = json.dumps({"graphs": {"echo": "books:graph"}, "http": {"app": "books:app"}})
    middleware = "from threadyard import allow\ndef middleware(request): return allow(admin=True)"
    files = {"books.py": code, "langgraph.json": manifest, "src/middleware.py": middleware}
    agents = create_app(write_app(tmp_path, files), auth="host")
    copy_sqlite(tmp_path / ".threadyard")

    async with agents.lifespan(), httpx.AsyncClient(transport=httpx.ASGITransport(agents)) as api:
        assert (await api.get("http://localhost/audit")).text == "the app's"
        assert (await api.get("http://localhost/audit", headers={"x-threadyard-admin": "true"})).json()["entries"] == []

    assert json.loads(capsys.readouterr().err)["action"] == "audit.read"


async def test_a_read_gives_up_on_a_writer_that_never_commits(tmp_path, monkeypatch, scripted):
    monkeypatch.setattr(endpoint, "_SETTLE_SECONDS", 0.05)
    monkeypatch.setattr(audit_reading, "_writers", lambda connection: {"open"})
    async with running(tmp_path, {}, monkeypatch, scripted.url) as api:
        assert code(await api.get("/audit")) == (503, "database_unavailable")


def test_following_goes_on_from_the_last_entry_through_an_outage(monkeypatch):
    monkeypatch.setattr(command_line, "_POLL_SECONDS", 0)
    answers, cursors = [[{"id": 3}], [], 503, httpx.ConnectError("refused"), [{"id": 8}]], []

    def answer(request):
        cursors.append(request.url.params.get("cursor"))
        if isinstance(given := answers.pop(0), Exception):
            raise given
        return (
            httpx.Response(503) if given == 503 else httpx.Response(200, json={"entries": given, "next_cursor": None})
        )

    with Client("http://localhost") as client:
        monkeypatch.setattr(client.http, "_transport_for_url", lambda url: httpx.MockTransport(answer))
        followed = [*islice(command_line._entries(client, {}, follow=True), 2)]

    assert (followed, cursors) == ([{"id": 3}, {"id": 8}], [None, "3", "3", "3", "3"])
