"""The document against the router and the manual, and a real server against the document."""

import json
import re
import uuid
from collections import Counter
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from tests.client import code
from tests.manual import text_of
from tests.patience import PATIENCE
from tests.server.api.test_threads import BAD_RUNS
from tests.serving import CODER, Server, write_app
from threadyard.server.http import openapi
from threadyard.testing import Script, ScriptedModel

TOKEN = "fuzz-0123456789"
AUTH = {"authorization": f"Bearer {TOKEN}"}
ECHO = {"src/app/echo/index.py": "async def workflow(input):\n    return input\n"}
HISTORY = st.lists(
    st.fixed_dictionaries({"role": st.sampled_from(["user", "assistant", "system", "tool"]), "content": st.text()}),
    max_size=2,
)
ASK = {
    "src/app/ask/index.py": """
import asyncio

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

async def ask(state):
    interrupt("Go on?")
    await asyncio.Event().wait()

graph = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()
"""
}
CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = write_app(tmp_path_factory.mktemp("app"), CODER | ECHO | ASK)
    with ScriptedModel(Script().user().reply("Fine.")) as model:
        server = Server(root, model.url, THREADYARD_TOKEN=TOKEN).start()
        yield server
        assert server.stop() == 0, server.log


@pytest.fixture(scope="module")
def document(server):
    return httpx.get(f"{server.url}/openapi.json", headers=AUTH, trust_env=False).raise_for_status().json()


def operations(document):
    return {
        f"{method.upper()} {path}": each for path, item in document["paths"].items() for method, each in item.items()
    }


def test_the_document_is_valid_and_names_each_endpoint_once(document):
    schemathesis.openapi.from_dict(document).validate()
    described = operations(document)

    assert len({each["operationId"] for each in described.values()}) == len(described)
    assert not any({"422", "default"} & each["responses"].keys() for each in described.values())
    assert {name for name, each in described.items() if each.get("security") == []} == {"GET /healthz", "GET /readyz"}


def test_the_document_gives_each_answers_media_type_and_headers_and_whether_a_body_is_needed(document):
    described = operations(document)
    answers = {name: each["responses"]["200"] for name, each in described.items() if "200" in each["responses"]}
    stream = answers["POST /threads/{thread_id}/runs/stream"]

    assert (list(stream["content"]), list(stream["headers"])) == (["text/event-stream"], ["X-Run-Id"])
    assert [name for name, each in answers.items() if each["content"].get("application/json") == {"schema": {}}] == []
    optional = {name for name, each in described.items() if not each.get("requestBody", {}).get("required", True)}
    assert optional == {
        "POST /threads",
        "PATCH /threads/{thread_id}",
        "POST /threads/{thread_id}/fork",
        "POST /memory/browse",
    }
    assert "role" in document["components"]["schemas"]["Message"]["required"]


async def test_the_document_has_the_apps_message_format(start_server):
    async with start_server(CODER | {"threadyard.yaml": "server: {messageFormat: langchain}"}).client() as api:
        schemas = (await api.get("/openapi.json")).json()["components"]["schemas"]

    assert schemas["Message"]["required"] == ["lc", "type", "id", "kwargs"]


def test_every_code_that_the_server_sends_is_in_the_document_and_the_manual(document):
    # The document does not describe the LangGraph API.
    files = (file for file in Path(openapi.__file__).parents[1].rglob("*.py") if "langgraph" not in file.parts[-3:-1])
    sent = set(re.findall(r'\(\s*([45]\d\d),\s*"([a-z_]+)"', "".join(file.read_text() for file in files)))
    # The first is that API's alone, and an app's Auth chooses the status of the second.
    sent = sent - {("409", "thread_exists")} | {("403", "auth_refused")}
    described = {
        (status, name)
        for each in operations(document).values()
        for status, response in each["responses"].items()
        for name in response.get("x-error-codes", ())
    }
    manual = text_of("api.md")

    assert sent ^ described == {("404", "not_found")}
    assert [name for status, name in sent if not re.search(rf"^\| {status} \|[^|]*`{name}`", manual, re.M)] == []


def steer(case, thread, history):
    """Left alone, nearly every request would end at an unknown thread or route."""
    body, fuzz = case.body, {"id": str(uuid.uuid4()), "role": "user", "content": "fuzz"}
    for name in case.path_parameters or {}:
        case.path_parameters[name] = thread if name == "thread_id" else quote("/coder#agent", safe="")
    if isinstance(body, dict) and "route" in body:
        agent = {"route": "/coder#agent", "input": {"messages": [*history, fuzz]}}
        case.body = body | ({"route": "/echo#workflow"} if body.get("input") else agent)
        if body.get("input"):
            case.path_parameters["thread_id"] = "echo"
    if isinstance(body, dict) and isinstance(body.get("messages"), list):
        # A generated id or resume nearly always ends the request before the messages are read.
        case.body = body | {"messages": [*body["messages"], fuzz], "threadId": thread, "resume": []}


@pytest.mark.parametrize(
    ("mode", "depth"), [("positive", 20), ("negative", 5), pytest.param("negative", 20, marks=pytest.mark.slow)]
)
async def test_generated_requests_get_no_500_and_only_documented_answers(
    server, document, mode, depth, monkeypatch, tmp_path
):
    mode = schemathesis.GenerationMode(mode)
    monkeypatch.chdir(tmp_path)
    schema = schemathesis.openapi.from_dict(document)
    served = Counter()
    async with server.client(TOKEN) as api:
        run_id = (await api.wait("known", "fuzz")).headers["x-run-id"]

    def fuzz(operation):
        @settings(
            max_examples=depth if operation.body else min(depth, 8),
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode), st.sampled_from([True, True, False]), HISTORY)
        def attempt(case, steered, history):
            if steered:
                steer(case, "doomed" if case.method.upper() == "DELETE" else "known", history)
                if "run_id" in (case.path_parameters or ()):
                    case.path_parameters["run_id"] = run_id
            response = case.call(base_url=server.url, headers=AUTH, timeout=PATIENCE)
            case.validate_response(response, checks=CHECKS)
            if response.status_code >= 400:
                listed = operations(document)[operation.label]["responses"][str(response.status_code)]
                assert json.loads(response.content)["error"]["details"]["code"] in listed["x-error-codes"]
            served[operation.label] += response.status_code < 300

        attempt()

    for result in schema.get_all_operations():
        operation = result.ok()
        if mode.is_positive or operation.body or operation.query:
            fuzz(operation)

    if mode.is_positive:
        # No thread is parked or running, and there are no records or files, so these can only refuse.
        refusing = {"commands", "resume", "cancel", "approve", "reject", "{record_id}", "{grant_id}", "files", "file"}
        refusing |= {"carriers"}
        # This app leaves its sandboxes' ports closed.
        refusing |= {"previews", "{path}"}
        assert {label.rpartition("/")[2] for label, count in served.items() if not count} == refusing
    assert "Traceback" not in server.log


async def test_the_answers_about_a_parked_and_a_cancelled_run_are_as_documented(server, document):
    schema = schemathesis.openapi.from_dict(document)

    def call(method, suffix, **given):
        case = schema[f"/threads/{{thread_id}}{suffix}"][method].Case(path_parameters={"thread_id": "asked"}, **given)
        response = case.call(base_url=server.url, headers=AUTH, timeout=PATIENCE)
        case.validate_response(response, checks=CHECKS)
        assert response.status_code == 200
        return json.loads(response.content)

    call("POST", "/runs/wait", body={"route": "/ask#graph", "input": {"messages": []}})
    [prompt] = call("GET", "/pending_interrupts")["interrupts"]
    assert call("GET", "")["status"] == "interrupted"
    entry = {"interruptId": prompt["interruptId"], "status": "resolved", "payload": "yes"}
    async with (
        server.client(TOKEN) as api,
        api.stream("POST", "/threads/asked/resume", json={"route": "/ask#graph", "resume": [entry]}),
    ):
        call("POST", "/cancel")


@pytest.mark.parametrize("path", ["/threads/kept/resume", "/agui/%2Fcoder%23agent"])
async def test_bad_input_leaves_a_thread_as_it_was_and_working(server, path):
    async with server.client(TOKEN) as api:
        before = (await api.turn("kept", "fuzz")).output["messages"]
        for body, status, expected in BAD_RUNS.values():
            assert code(await api.post("/threads/kept/runs/wait", content=body)) == (status, expected)
            assert (await api.post(path, content=body)).status_code in (400, 413)
        foreign = {"lc": 1, "type": "constructor", "id": ["pathlib", "Path"], "kwargs": {"content": "x"}}
        body = {"route": api.route, "input": {"messages": [foreign]}}
        assert code(await api.post("/threads/kept/runs/wait", json=body)) == (400, "invalid_request")

        assert await api.messages("kept") == before
        assert (await api.turn("kept", "fuzz")).text == "Fine."
