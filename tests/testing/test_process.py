import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.testing.client import ask, connect, user
from threadyard.testing import Script

COMMAND = [sys.executable, "-m", "threadyard.testing"]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    script = tmp_path_factory.mktemp("script") / "script.yaml"
    script.write_text("turns: [{user: hi, steps: [{reply: hello}]}]")
    command = [*COMMAND, "--host", "127.0.0.1", "--port", "0", "--script", script, "--api-key", "key"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture
def control(url):
    with httpx.Client(base_url=url.removesuffix("/v1"), headers={"Authorization": "Bearer key"}) as control:
        yield control


def test_a_process_is_scripted_held_released_and_read_over_http(url, control):
    with connect(url, "key") as client, ThreadPoolExecutor() as pool:
        assert ask(client, user("hi")).content == "hello"
        control.post("/scripts", json=Script().user("wait").hold("gate").reply("done").wire()).raise_for_status()
        assert control.get("/holds/gate?timeout=0").status_code == 408
        answer = pool.submit(ask, client, user("wait"))
        assert control.get("/holds/gate").status_code == 204
        control.post("/holds/gate/release").raise_for_status()
        assert answer.result().content == "done"
    assert [request["messages"] for request in control.get("/requests").json()] == [[user("hi")], [user("wait")]]


def test_only_health_is_open_without_the_key(control):
    del control.headers["Authorization"]
    assert control.get("/healthz").status_code == 200
    assert control.get("/requests").status_code == 401
    assert control.post("/scripts", json={}).status_code == 401


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "complaint"),
    [
        ("POST", "/scripts", '{"turns": [{"usr": "hi"}]}', 400, "turns.0.usr"),
        ("POST", "/v1/chat/completions", "{", 400, "Invalid JSON"),
        ("POST", "/v1/embeddings", "{}", 404, "/v1/chat/completions"),
        ("POST", "/holds/nothing/release", "", 404, "'nothing'"),
        ("GET", "/holds/nothing?count=many", "", 400, "count"),
    ],
)
def test_a_bad_request_is_told_why(control, method, path, body, status, complaint):
    response = control.request(method, path, content=body)
    assert response.status_code == status
    assert complaint in response.json()["error"]["message"]


def test_a_missing_script_stops_the_start_with_one_line(tmp_path):
    start = subprocess.run([*COMMAND, "--script", tmp_path / "gone.yaml"], capture_output=True, text=True)
    assert start.returncode == 1
    (line,) = start.stderr.splitlines()
    assert "gone.yaml" in line


def test_importing_loads_neither_pytest_nor_langgraph():
    code = "import sys, threadyard.testing; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert modules & {"threadyard.testing", "pytest", "langgraph", "langchain_core"} == {"threadyard.testing"}


def test_with_no_sdk_but_openais_its_apis_work_and_the_others_name_their_package():
    code = """
import sys
sys.modules.update(dict.fromkeys(["anthropic", "botocore", "google", "mistralai", "ollama"]))
import httpx
from threadyard.testing import Script, ScriptedModel
with ScriptedModel(Script().user().reply("hello")) as model:
    for path, key in [("chat/completions", "messages"), ("responses", "input"), ("messages", "messages")]:
        print(httpx.post(f"{model.url}/{path}", json={"model": "m", key: [{"role": "user", "content": "hi"}]}).text)
"""
    chat, responses, messages = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert "hello" in chat
    assert "hello" in responses
    assert "pip install anthropic" in messages
