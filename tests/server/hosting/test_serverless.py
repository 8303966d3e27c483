"""A built serverless app, on Postgres, in processes that can write nowhere and are killed at a response's last byte."""

import asyncio
import json
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

import httpx
import psycopg
import pytest

from tests.client import Client, Turn, code, read_events
from tests.patience import PATIENCE
from tests.serving import MODEL_KEY, THREADYARD, environment, until, write_app
from threadyard.testing import Script

TOKEN = "serverless-token-0123456789"
ROUTE = "/shop#agent"
APP = {
    "src/app/shop/agent.yaml": "model: gpt-5.4-mini\nsystemPrompt: You sell.\ntools: {approve: [refund]}\n"
    "memory: {kind: semantic, scope: [route], fields: {subject: {}, predicate: {}, value: {}}}\n",
    "src/app/shop/tools/refund.py": '''
import tempfile

def refund() -> str:
    """Refund the order."""
    try:
        return tempfile.mkdtemp()
    except OSError:
        return "Refunded, with no disk."
''',
    "src/app/shop/tools/ship.py": '''
import os

def ship() -> str:
    """Ship the order."""
    with open(os.environ["SHIPMENTS"], "a") as shipments:
        print("shipped", file=shipments)
    return "Shipped."
''',
    "threadyard.yaml": "memory: {writes: auto}\nserver: {cors: {origins: ['https://shop.example.com']}}\n",
}
# Every mount, in a namespace of the process's own.
READ_ONLY = 'for m in $(cut -d" " -f5 /proc/self/mountinfo); do mount -o remount,bind,ro "$m"; done 2>&-; exec "$@"'
UNSHARE = ["unshare", "--map-root-user", "--mount"]


@cache
def can_unshare():
    return bool(shutil.which("unshare")) and subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


def build(root):
    command = [THREADYARD, "build", "--target", "serverless"]
    return subprocess.run(command, cwd=root, env=environment(), capture_output=True, text=True, timeout=PATIENCE)


def said(text):
    return {"route": ROUTE, "input": {"messages": [{"role": "user", "content": text}]}}


async def events(response):
    assert response.status_code == 200, response.text
    return Turn([event async for event in read_events(response)])


class Host:
    def __init__(self, root, model_url, database_url):
        self.root, self.database_url, self.processes = root, database_url, []
        self.variables = {"OPENAI_BASE_URL": model_url, "OPENAI_API_KEY": MODEL_KEY, "PYTHONPATH": str(root)}
        self.variables |= {"DATABASE_URL": database_url, "THREADYARD_TOKEN": TOKEN, "THREADYARD_DATABASE_SCHEMA": "app"}

    async def instance(self):
        if not can_unshare():
            pytest.skip("This machine cannot make a mount namespace, in which the app would have no disk.")
        program = Path(__file__).with_name("serverless_host.py")
        command = [*UNSHARE, "sh", "-c", READ_ONLY, "sh", sys.executable, program]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = await asyncio.create_subprocess_exec(
            *command, cwd=self.root, env=environment(**self.variables), **pipes
        )
        self.processes.append(process)
        return process

    async def ask(self, method, path, body=None, *, on=None, token=TOKEN, leaves=False):
        """In a new process, unless it is `on` a warm one. None if the process dies first."""
        process = on or await self.instance()
        request = {"method": method, "path": path, "body": body, "token": token, "leaves": leaves, "is_last": not on}
        process.stdin.write(json.dumps(request).encode() + b"\n")
        line = await asyncio.wait_for(process.stdout.readline(), PATIENCE)
        return httpx.Response(**json.loads(line)) if line else None

    @asynccontextmanager
    async def uvicorn(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            command = [sys.executable, "-m", "uvicorn", "asgi:app", "--fd", str(listener.fileno())]
            given = {"cwd": self.root, "env": environment(**self.variables), "pass_fds": [listener.fileno()]}
            self.processes.append(await asyncio.create_subprocess_exec(*command, **given))
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"

    def query(self, sql):
        with psycopg.connect(self.database_url) as connection:
            return connection.execute(sql).fetchall()

    def has_no_heartbeat(self):
        return not self.query("SELECT 1 FROM app.replicas WHERE heartbeat_at > extract(epoch FROM now()) - 8")

    def runs(self):
        return dict(self.query("SELECT thread_id, status FROM app.runs"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = write_app(tmp_path_factory.mktemp("serverless"), APP)
    assert (done := build(root)).returncode == 0, done.stderr
    return root


@pytest.fixture
async def host(built, scripted, postgres):
    yield (host := Host(built, scripted.url, postgres.new_database("template1")))
    for process in host.processes:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def test_an_approval_is_asked_for_in_one_process_and_given_in_another(host, scripted):
    scripted.add(Script().user("sl refund").call("refund").reply("Done."))
    [prompt] = (await events(await host.ask("POST", "/threads/t/runs/stream", said("sl refund")))).all("interrupt")
    assert host.query("SELECT id FROM app.replicas") == []
    answer = {"interruptId": prompt["interruptId"], "status": "resolved", "payload": "once"}
    turn = await events(await host.ask("POST", "/threads/t/resume", {"route": ROUTE, "resume": [answer]}))
    assert (turn.result["output"], turn.text) == ("Refunded, with no disk.", "Done.")
    assert host.query("SELECT id FROM app.replicas") == []


@pytest.mark.slow
async def test_a_killed_run_is_taken_up_by_a_request_for_its_thread_and_by_no_other(host, scripted):
    scripted.add(Script().user("sl kill").hold("sl-kill").reply("Late.").user("sl other").reply("Hello."))
    doomed, other = await host.instance(), await host.instance()
    asking = asyncio.create_task(host.ask("POST", "/threads/t/runs/wait", said("sl kill"), on=doomed))
    await scripted.until_held("sl-kill")
    doomed.kill()
    assert await asking is None
    scripted.release("sl-kill")
    await until(host.has_no_heartbeat)
    assert (await host.ask("POST", "/threads/u/runs/wait", said("sl other"), on=other)).status_code == 200
    assert (await host.ask("GET", "/threads/t", on=other, token="wrong")).status_code == 401
    assert host.runs() == {"t": "running", "u": "completed"}
    assert (await host.ask("GET", "/threads/t")).status_code == 200
    assert host.runs() == {"t": "completed", "u": "completed"}


@pytest.mark.slow
async def test_an_instance_that_thaws_does_not_repeat_the_call_that_its_successor_made(host, scripted, tmp_path):
    scripted.add(Script().user("sl freeze").hold("sl-freeze").call("ship").reply("Sent."))
    host.variables["SHIPMENTS"] = str(shipments := tmp_path / "shipments")
    async with host.uvicorn() as first, host.uvicorn() as second:
        frozen, bearer = host.processes[0], {"authorization": f"Bearer {TOKEN}"}
        async with httpx.AsyncClient(headers=bearer, timeout=PATIENCE) as http:
            asking = asyncio.create_task(http.post(f"{first}/threads/t/runs/wait", json=said("sl freeze")))
            await scripted.until_held("sl-freeze")
            frozen.send_signal(signal.SIGSTOP)
            scripted.release("sl-freeze")
            await until(host.has_no_heartbeat)
            assert (await http.get(f"{second}/threads/t")).status_code == 200
            assert host.runs() == {"t": "completed"}
            frozen.send_signal(signal.SIGCONT)
            answer = await asking
    assert (answer.status_code, "Sent." in answer.text) == (200, True), answer.text
    assert shipments.read_text() == "shipped\n"


@pytest.mark.slow
async def test_a_run_on_another_instance_is_not_joined_or_queued_behind_but_can_be_cancelled(host, scripted):
    scripted.add(Script().user("sl busy").hold("sl-busy").reply("Never."))
    other = await host.instance()
    running = asyncio.create_task(host.ask("POST", "/threads/t/runs/wait", said("sl busy")))
    await scripted.until_held("sl-busy")
    assert code(await host.ask("GET", "/threads/t/runs/stream", on=other)) == (409, "run_elsewhere")
    queued = {**said("sl busy"), "onBusy": "enqueue"}
    assert code(await host.ask("POST", "/threads/t/runs/wait", queued, on=other)) == (409, "run_in_flight")
    assert (await host.ask("POST", "/threads/t/cancel", on=other)).status_code == 200
    assert code(await running) == (409, "run_cancelled")


@pytest.mark.slow
async def test_a_warm_instance_finishes_runs_that_nobody_waits_for_and_refuses_what_needs_a_background(host, scripted):
    fact = {"subject": "shop", "predicate": "opens", "value": "nine"}
    script = Script().user("sl slow").delay(0.5).reply("Done.")
    scripted.add(script.user("sl note").call("remember", data=fact, content="It opens at nine.").reply("Noted."))
    warm, run = await host.instance(), {"assistant_id": "shop", "input": said("sl slow")["input"]}
    await host.ask("POST", "/threads/left/runs/stream", said("sl slow"), on=warm, leaves=True)
    assert (await host.ask("POST", "/langgraph/runs", run, on=warm)).status_code == 200
    assert list(host.runs().values()) == ["completed"] * 2
    noted = await events(await host.ask("POST", "/threads/note/runs/stream", said("sl note"), on=warm))
    assert noted.result["status"] == "success", noted.result
    for path, body in [
        ("runs", {**run, "after_seconds": 5}),
        ("runs", {**run, "webhook": "http://127.0.0.1/hook"}),
        ("runs/batch", [run]),
        ("runs/crons", {**run, "schedule": "* * * * *"}),
        ("threads", {"ttl": {"ttl": 5}}),
    ]:
        response = await host.ask("POST", f"/langgraph/{path}", body, on=warm)
        assert (response.status_code, response.json()["code"]) == (400, "needs_background"), path

    assert host.query("UPDATE app.jobs SET ran_at = 0 RETURNING name") == [("tidy",)]
    assert host.query("UPDATE app.threads SET updated_at = 0 WHERE ttl IS NOT NULL RETURNING 1") == [(1,)]
    await host.ask("POST", "/threads/later/runs/wait", said("sl slow"))
    assert "It opens at nine." in str(scripted.requests[-1])
    assert {id for (id,) in host.query("SELECT id FROM app.threads")} == {"left", "note", "later"}


@pytest.mark.slow
async def test_a_request_that_the_host_cancels_leaves_its_run_for_the_next(host, scripted):
    scripted.add(Script().user("sl cut").hold("sl-cut").reply("Late."))
    warm = await host.instance()
    asking = asyncio.create_task(host.ask("POST", "/threads/t/runs/wait", said("sl cut"), on=warm))
    await scripted.until_held("sl-cut")
    warm.send_signal(signal.SIGINT)
    assert await asking is None
    assert host.query("SELECT status, owner FROM app.threads") == [("busy", None)]
    assert host.query("SELECT id FROM app.replicas") == []
    scripted.release("sl-cut")
    await host.ask("GET", "/threads/t")
    assert host.runs() == {"t": "completed"}


@pytest.mark.slow
async def test_overlapping_requests_share_a_replica_and_do_not_wait_for_each_others_runs(host, scripted):
    scripted.add(Script().user("sl long").hold("sl-long").reply("Late.").user("sl short").reply("Soon."))
    async with host.uvicorn() as url, Client(url, TOKEN, route=ROUTE) as api:
        long = asyncio.create_task(api.turn("long", "sl long"))
        await scripted.until_held("sl-long")
        assert (await api.turn("short", "sl short")).text == "Soon."
        assert len(host.query("SELECT id FROM app.replicas")) == 1
        scripted.release("sl-long")
        assert (await long).text == "Late."
        assert host.query("SELECT id FROM app.replicas") == []


@pytest.mark.slow
async def test_a_caller_who_is_refused_does_not_reach_the_database(host):
    page = {"origin": "https://shop.example.com"}
    async with host.uvicorn() as url, httpx.AsyncClient(base_url=url, headers=page, timeout=PATIENCE) as http:
        refused = await http.get("/threads/t", headers={"authorization": "Bearer wrong"})
        preflight = await http.options("/threads/t", headers={"access-control-request-method": "GET"})
        assert code(refused) == (401, "unauthorized")
        assert preflight.is_success
        assert {each.headers["access-control-allow-origin"] for each in (refused, preflight)} == {page["origin"]}
        assert (await http.get("/langgraph/info")).json()["code"] == "unauthorized"
        assert (await http.get("/healthz")).json() == {"status": "ok"}
        assert code(await http.get("/readyz")) == (401, "unauthorized")
        assert host.query("SELECT 1 FROM pg_namespace WHERE nspname = 'app'") == []
        admitted = await http.get("/langgraph/info", headers={"x-api-key": TOKEN})
        assert (admitted.status_code, admitted.headers["access-control-allow-origin"]) == (200, page["origin"])
        assert (await http.get("/readyz", headers={"authorization": f"Bearer {TOKEN}"})).status_code == 200


@pytest.mark.slow
def test_the_entry_refuses_to_load_without_postgres_and_authentication(built):
    command = [sys.executable, "-c", "import asgi"]
    done = subprocess.run(command, cwd=built, env=environment(), capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1
    assert "Set DATABASE_URL" in done.stderr
    assert "Set THREADYARD_TOKEN" in done.stderr


@pytest.mark.slow
def test_the_build_lists_all_that_it_cannot_serve_and_writes_nothing(tmp_path):
    settings = "server: {threadRetention: 24h, sandboxApi: {ports: true}}\nmemory: {schedule: {prune: 1h}}\n"
    done = build(write_app(tmp_path, {**APP, "workspace/": "", "threadyard.yaml": settings}))
    assert done.returncode == 1
    for name in ("workspace/", "server.threadRetention", "server.sandboxApi.ports", "memory.schedule.prune"):
        assert f"cannot serve {name}:" in done.stderr
    assert not (tmp_path / "asgi.py").exists()
