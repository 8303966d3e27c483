"""Replay keeps an app's own models from their provider, for which a local server stands in."""

import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.serving import write_app
from threadyard.testing import Harness, Script, ToolHarness
from threadyard.testing.replay import calls

OWN_MODELS = {"src/app/own/index.py": Path(__file__).with_name("own_models.py").read_text()}
SCRIPT = Script().user("ask").reply("Scripted answer.").user("typed").reply('{"text": "Typed."}')
MODELS = ["openai", "responses", "proxied", "azure", "anthropic", "google", "groq", "mistral", "ollama", "bedrock"]


class Counting(BaseHTTPRequestHandler):
    def parse_request(self):
        self.server.requests.append(self.raw_requestline.decode().split()[1])
        return super().parse_request()

    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_error(418)


@pytest.fixture(scope="module")
def stand_in():
    with HTTPServer(("127.0.0.1", 0), Counting) as server, pytest.MonkeyPatch.context() as patch:
        server.requests = []
        patch.setenv("STAND_IN", f"http://127.0.0.1:{server.server_port}")
        patch.delenv("OPENAI_API_KEY", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()
        assert "OPENAI_API_KEY" not in os.environ


@pytest.fixture
def requests(stand_in):
    stand_in.requests.clear()
    return stand_in.requests


@pytest.fixture(scope="module")
def harness(stand_in, tmp_path_factory):
    with Harness(write_app(tmp_path_factory.mktemp("app"), OWN_MODELS), script=SCRIPT) as harness:
        yield harness


@pytest.mark.parametrize("way", MODELS)
def test_a_model_made_at_import_is_answered_by_the_script_whole_and_streamed(harness, requests, way):
    assert (harness.run({"way": way, "text": "ask"}).output, requests) == (["Scripted answer."] * 2, [])


@pytest.mark.parametrize("way", ["pool", "urllib", "aiohttp", "requests", "sdk"])
def test_so_is_a_call_from_the_apps_own_thread_or_past_langchain(harness, requests, way):
    assert (harness.run({"way": way, "text": "ask"}).output, requests) == ("Scripted answer.", [])


def test_the_apps_own_client_reads_a_typed_answer(harness, requests):
    assert (harness.run({"way": "structured", "text": "typed"}).output, requests) == ("Typed.", [])


@pytest.mark.parametrize(
    ("way", "said"),
    [
        ("openai", "No turn of the script matches the user message 'other'"),
        ("embeddings", "Replay refused a call to the model at 127.0.0.1/embeddings: no script can answer"),
        ("sdk embeddings", "Replay refused a call to the model at 127.0.0.1/embeddings: no script can answer"),
        ("home-made", "Replay refused a call to the model at 127.0.0.1/oracle: no script can answer"),
    ],
)
def test_a_call_that_the_script_cannot_answer_is_refused_with_the_reason(harness, requests, way, said):
    output = str(harness.run({"way": way, "text": "other"}).output)

    assert (said in output, "hidden" in output, requests) == (True, False, []), output


def test_a_fake_model_and_a_request_for_no_model_are_left_alone(harness, requests):
    assert harness.run({"way": "fake", "text": "ask"}).output == "Faked."
    assert (harness.run({"way": "no model", "text": "ask"}).output, requests) == (418, ["/v1/messages"])


def test_a_tool_harness_has_a_script_of_its_own_and_a_thread_of_neither_is_refused(harness, requests):
    def ask(text: str) -> str:
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(model="gpt-5.4-mini", base_url=os.environ["STAND_IN"]).invoke(text).text

    with ToolHarness(script=Script().user("ask").reply("The tool's.")) as tools:
        assert tools.call(ask, text="ask") == "The tool's."
        assert harness.run({"way": "sdk", "text": "ask"}).output == "Scripted answer."
        assert "several harnesses were open" in harness.run({"way": "pool", "text": "ask"}).error
    assert requests == []


@pytest.mark.parametrize(
    ("host", "target", "scripted"),
    [
        ("openrouter.ai", "/api/v1/chat/completions", "/openrouter/api/v1/chat/completions"),
        ("api.mistral.ai", "/v1/chat/completions", "/mistral/v1/chat/completions"),
        ("aiplatform.googleapis.com", "/v1/publishers/google/models/g:generateContent?alt=sse", ...),
        ("aiplatform.googleapis.com", "/v1/projects/p/locations/l/publishers/anthropic/models/c:rawPredict", ...),
        ("api.openai.com", "/v1/audio/speech", None),
        ("bedrock-runtime.us-east-1.amazonaws.com", "/guardrail/g/version/1/apply", None),
    ],
)
def test_a_request_for_a_providers_own_host_is_known_for_what_it_is(host, target, scripted):
    request = calls.Request(host, None, target, None)

    assert calls.is_for_a_model(request)
    assert calls.scripted_target(request) == (target if scripted is ... else scripted)
