"""The commands, in a folder that has only a langgraph.json and its code."""

import json
import re
import signal
import subprocess
import sys

import httpx
import pytest
import websockets
import yaml
from langgraph_sdk import get_client

from tests.cli.running import cli
from tests.forking import Forked
from tests.manual import app_of
from tests.patience import PATIENCE
from tests.server.langgraph.thread_streams import connected
from tests.serving import THREADYARD, Server, environment, until, write_app
from threadyard.specs.agentapp import AgentAppSpec

GRAPHS = """
import os
from typing import TypedDict

from langgraph.func import entrypoint
from langgraph.graph import START, StateGraph

from shop.resources import opened
from threadyard import current_context

class State(TypedDict, total=False):
    said: object

def of(node):
    return StateGraph(State).add_node("node", node).add_edge(START, "node")

async def work(state):
    await current_context().fs.write("note.txt", "kept")
    return {"said": (await current_context().sandbox.run("cat note.txt")).stdout}

def made(config):
    return of(lambda state: {"said": [config["configurable"].get("tone"), os.environ["GREETING"], opened]})

def working():
    return of(work)

def failing():
    raise ValueError("no model")

@entrypoint()
def doubling(given):
    return {"twice": 2 * given["n"]}
"""
WEB = """
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response, WebSocket

from .resources import opened

@asynccontextmanager
async def lifespan(app):
    opened.append("pool")
    yield {"shop": "open"}
    print("The pool is closed.", flush=True)

app = FastAPI(lifespan=lifespan)

@app.middleware("http")
async def check(request, call_next):
    if request.headers.get("x-banned"):
        return Response(request.url.path, 403)
    if request.headers.get("x-answer") == "crash":
        raise ValueError("no database")
    if request.headers.get("x-answer") == "page":
        return Response("Sign in.")
    return await call_next(request)

@app.post("/echo/{name}")
async def echo(name: str, request: Request):
    return [name, request.headers["content-type"], (await request.body()).hex(), request.state.shop]

@app.websocket("/socket")
async def socket(client: WebSocket):
    await client.accept()
    await client.send_text("hello")
    await client.close()

@app.get("/ok")
def ok():
    return "theirs"
"""
CONFIG = {
    "dependencies": ["."],
    "graphs": {name: f"./src/shop/graphs.py:{name}" for name in ("made", "working", "failing", "doubling")},
    "env": "local.vars",
    "http": {"app": "./src/shop/web.py:app", "cors": {"allow_origins": ["https://shop.example"]}},
    "ui": {"made": "./ui.tsx"},
}
APP = {
    "langgraph.json": json.dumps(CONFIG),
    "local.vars": "GREETING=hello\nTHREADYARD_TOKEN=sesame\n",
    "src/shop/__init__.py": "",
    "src/shop/resources.py": "opened = []",
    "src/shop/graphs.py": GRAPHS,
    "src/shop/web.py": WEB,
}
TOKEN = {"authorization": "Bearer sesame"}


def configured(**changes):
    return {"langgraph.json": json.dumps(CONFIG | changes)}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(write_app(tmp_path_factory.mktemp("app"), APP), "http://127.0.0.1:1").start()
    yield server
    assert server.stop() == 0, server.log
    assert "The pool is closed." in server.log


@pytest.fixture
async def client(server):
    async with get_client(url=f"{server.url}/langgraph", api_key="sesame") as client:
        yield client


@pytest.fixture
def http(server):
    with httpx.Client(base_url=server.url, headers=TOKEN) as client:
        yield client


async def wait(client, graph, given, **options):
    return await client.runs.wait((await client.threads.create())["thread_id"], graph, input=given, **options)


async def test_a_factory_sees_the_config_the_variables_and_what_the_lifespan_opened(client):
    state = await wait(client, "made", {"said": ""}, config={"configurable": {"tone": "dry"}})

    assert state == {"said": ["dry", "hello", ["pool"]]}


async def test_an_entrypoint_is_served(client):
    assert await wait(client, "doubling", {"n": 4}) == {"twice": 8}


async def test_a_node_has_a_sandbox_with_no_workspace_folder(client, server):
    thread_id = (await client.threads.create())["thread_id"]

    asking = await client.runs.wait(thread_id, "working", input={"said": ""})

    assert asking["__interrupt__"][0]["value"]["detail"]["command"] == "cat note.txt"
    assert await client.runs.wait(thread_id, "working", command={"resume": "once"}) == {"said": "kept"}
    assert "Workspaces are not isolated" in server.log


async def test_a_run_whose_factory_fails_says_why(client):
    with pytest.raises(Exception, match=r"graphs\.failing: the factory raised ValueError: no model"):
        await wait(client, "failing", {"said": ""})


def test_so_does_a_read_that_needs_the_graph(http):
    [assistant] = http.post("/langgraph/assistants/search", json={"graph_id": "failing"}).json()

    answer = http.get(f"/langgraph/assistants/{assistant['assistant_id']}/graph")

    assert (answer.status_code, "the factory raised ValueError: no model" in answer.text) == (500, True)


@pytest.mark.parametrize("prefix", ["", "/langgraph"])
async def test_the_apps_routes_get_requests_as_they_were_sent_and_only_with_the_token(server, http, prefix):
    sent = {"content": b"\xff\0", "headers": {"content-type": "image/png"}}

    assert http.post(f"{prefix}/echo/a%20b", **sent).json() == ["a b", "image/png", "ff00", "open"]
    assert httpx.post(f"{server.url}{prefix}/echo/a", **sent).status_code == 401
    address = f"{server.url.replace('http', 'ws')}{prefix}/socket"
    async with websockets.connect(address, additional_headers=TOKEN) as socket:
        assert await socket.recv() == "hello"
    with pytest.raises(websockets.InvalidStatus):
        await websockets.connect(address)


async def test_the_apps_http_middleware_guards_what_a_websocket_asks_for(server):
    for banned, kind in (({}, "success"), ({"x-banned": "yes"}, "error")):
        async with connected(server, "socket", TOKEN | banned) as socket:
            assert (await socket.command("run.start", assistant_id="doubling", input={"n": 2}))["type"] == kind
            assert (await socket.subscribe())["type"] == kind
            assert await socket.closed() == 4403 if banned else (await socket.ended()).phases[-1] == "completed"


async def test_a_websocket_is_told_when_that_middleware_fails_or_sends_a_page(server):
    async with connected(server, "socket", TOKEN | {"x-answer": "crash"}) as socket:
        assert (await socket.command("run.start", assistant_id="doubling"))["message"].startswith("500: ")
        assert ((await socket.subscribe())["type"], await socket.closed()) == ("error", 4500)
    assert "ValueError: no database" in server.log
    async with connected(server, "socket", TOKEN | {"x-answer": "page"}) as socket:
        reply = await socket.command("run.start", assistant_id="doubling")
        assert (reply["id"], reply["type"], reply["message"]) == (7, "error", "200: Sign in.")


def test_the_apps_routes_never_take_the_place_of_ours(server, http):
    assert (http.get("/ok").json(), http.get("/langgraph/ok").json()) == ("theirs", {"ok": True})
    assert re.findall(r"(\S+) is Threadyard's", server.log) == ["/langgraph/ok"]


def test_the_apps_middleware_guards_both_apis_by_the_paths_that_it_knows_and_spares_the_probes(http):
    banned = {"x-banned": "1", "origin": "https://shop.example"}

    for path in ("/langgraph/threads", "/threads"):
        refusal = http.post(path, json={}, headers=banned)
        assert (refusal.status_code, refusal.text) == (403, "/threads")
        assert refusal.headers["access-control-allow-origin"] == "https://shop.example"
    assert http.get("/healthz", headers=banned).status_code == 200


def test_our_api_keeps_its_errors_and_its_escaped_ids_behind_the_middleware(server, http):
    assert httpx.post(f"{server.url}/langgraph/threads").status_code == 401
    assert http.post("/langgraph/threads", content="{").json()["code"] == "invalid_json"
    assert http.get("/threads/a%2Fb").json()["error"]["details"]["code"] == "thread_not_found"


def test_with_auth_first_the_middleware_sees_no_stranger(tmp_path):
    files = APP | configured(http={"app": "shop.web:app", "middleware_order": "auth_first"})
    server = Server(write_app(tmp_path, files), "http://127.0.0.1:1").start()
    try:
        answers = [httpx.get(f"{server.url}/ok", headers={"x-banned": "1", **token}) for token in ({}, TOKEN)]
    finally:
        server.stop()

    assert [answer.status_code for answer in answers] == [401, 403]


def test_a_lifespan_that_fails_stops_start_up(tmp_path):
    write_app(tmp_path, APP | {"src/shop/resources.py": "opened = ()"})

    assert "its lifespan raised AttributeError" in cli(tmp_path, "start", "--port", "0", status=2).stderr


def test_the_manuals_example_runs(tmp_path):
    write_app(tmp_path, app_of("langgraph-json.md"))

    assert json.loads(cli(tmp_path, "run", "/echo", "-m", "hello").stdout)["messages"][1]["content"] == "hello"


def test_start_and_verify_name_the_key_that_is_ignored(server, tmp_path):
    assert "ui is not supported" in server.log
    assert "warning  app: langgraph.json: ui is not supported" in cli(write_app(tmp_path, APP), "verify").stdout


async def test_dev_restarts_for_the_code_the_variables_and_langgraph_json(tmp_path):
    root, log = write_app(tmp_path / "app", APP | {"../beside/part.py": ""}), tmp_path / "log"
    with log.open("w") as out:
        dev = Forked([THREADYARD, "dev", "--port", "0"], cwd=root, env=environment(), stdout=out, stderr=out)

    async def restarts_for(files):
        [name] = (name.rpartition("/")[2] for name in files)
        # The watcher may not have begun, so the edit is repeated.
        await until(lambda: re.search(f"{name}.* changed", log.read_text()) or not write_app(root, files))

    try:
        await restarts_for({"src/shop/resources.py": "opened = ['new']"})
        await restarts_for({"local.vars": "GREETING=hi"})
        await restarts_for(configured(dependencies=["../beside"]))
        await restarts_for({"../beside/part.py": "1"})
    finally:
        dev.send_signal(signal.SIGTERM)
        dev.wait(PATIENCE)


def steps(root, kind):
    """The Dockerfile's instructions of a kind that are written as JSON."""
    return [json.loads(each) for each in re.findall(rf"^{kind} .*?(\[.*\])$", (root / "Dockerfile").read_text(), re.M)]


def test_the_image_installs_every_kind_of_dependency(tmp_path):
    files = {
        "pyproject.toml": "[build-system]\n[project]\ndependencies = ['in-the-package']",
        "plain/pyproject.toml": "[project]\ndependencies = ['six', 'threadyard']",
        "listed/requirements.txt": "",
        "old/setup.py": "",
        "pip.conf": "",
    }
    dependencies = [".", "./plain", "listed", "./old", "tavily-python>=1"]
    more = configured(dependencies=dependencies, pip_config_file="pip.conf", dockerfile_lines=["RUN apt-get update"])

    cli(write_app(tmp_path, APP | files | more), "build")

    assert " ".join(steps(tmp_path, "RUN")[-1]) == (
        "env PIP_CONFIG_FILE=/app/pip.conf pip install --no-cache-dir -c /opt/threadyard/constraints.txt "
        "tavily-python>=1 -e /app six -r /app/listed/requirements.txt -e /app/old"
    )
    assert "USER 0\nRUN apt-get update\n" in (tmp_path / "Dockerfile").read_text()
    assert {"local.vars", "**/.env*", "**/.langgraph_api"} <= set((tmp_path / ".dockerignore").read_text().split())
    AgentAppSpec.model_validate(yaml.safe_load((tmp_path / "agentapp.yaml").read_text())["spec"])


def test_variables_in_langgraph_json_stay_out_of_the_image(tmp_path):
    write_app(tmp_path, APP | configured(env={"SHOP_KEY": "hunter2"}))

    told = cli(tmp_path, "build").stdout
    [[_, *arguments]] = steps(tmp_path, "RUN")
    subprocess.run([sys.executable, *(each.replace("/app", str(tmp_path)) for each in arguments)], check=True)

    assert "--from-literal=SHOP_KEY=..." in told
    assert not [file for file in tmp_path.iterdir() if file.is_file() and "hunter2" in file.read_text()]
    assert json.loads((tmp_path / "langgraph.json").read_text())["graphs"] == CONFIG["graphs"]


def test_a_build_refuses_what_the_image_would_lack_or_leak(tmp_path):
    files = configured(dependencies=["../beside", "./absent"]) | {"../beside/": "", ".dockerignore": ""}
    root = write_app(tmp_path / "app", APP | files)
    (root / "prompts").symlink_to("../beside")

    refusal = cli(root, "build", status=1).stderr

    for cause in ("../beside: the image has only", "./absent: ", "prompts: it links", " local.vars"):
        assert cause in refusal
    assert not (root / "Dockerfile").exists()


def test_an_app_is_served_as_before_after_a_build_for_another_server(tmp_path):
    theirs = {"graphs": {"theirs": "./absent.py:graph"}}
    write_app(tmp_path, {"src/app/one/index.py": "def workflow(input): ...", "langgraph.json": json.dumps(theirs)})

    assert "does not read: graphs.theirs" in cli(tmp_path, "build", "--target", "langgraph").stderr
    assert cli(tmp_path, "routes").stdout.split() == ["/one#workflow", "src/app/one/index.py"]
