"""Threadyard against llama.cpp's server, with a real model that is small enough for any processor.

The model's words cannot be relied on, so most tests compare what Threadyard reports with what the server sent.
"""

import json
import os
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import pytest
from aiohttp import web

from tests.agents.in_process import CODER_FILE, responding
from tests.cli.running import cli
from tests.client import Turn, thread_path
from tests.interop.servers import TOOLS, serving
from tests.serving import CODER, until, write_app
from threadyard.testing import Script

LLAMA = "http://127.0.0.1:8080"
WINDOW = 512
APIS = {
    "chat": {"provider": "openai"},
    "responses": {"provider": "openai", "api": "responses"},
    "messages": {"provider": "anthropic"},
}
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
FRANCE, ITALY = "What is the capital of France?", "What is the capital of Italy?"
STORY = "Write a long story about a dragon."
ASKING = f"""
def test_capital(harness):
    hello = harness("/hello")
    assert "Paris" in hello.run("{FRANCE}").text
    print(repr(hello.run("{ITALY}").text))
"""
# The server's grammar lets any text come before a required call, and this model needs examples to get to the call.
EXAMPLES = "Answer with a tool call only.\n\n" + "\n\n".join(
    f"Run: {command}\n<tool_call>\n{json.dumps({'name': 'runBash', 'arguments': {'command': command}})}\n</tool_call>"
    for command in ("ls", "mktemp -p .", "mktemp -d")
)


class Exchange(NamedTuple):
    path: str
    request: dict[str, Any]
    status: int
    answer: str

    @property
    def events(self):
        return [json.loads(line[6:]) for line in self.answer.splitlines() if line.startswith("data: {")]


@pytest.fixture(scope="module", autouse=True)
def llama(tmp_path_factory):
    command = [
        TOOLS.with_name("llama") / "bin/llama-server",
        *("--model", TOOLS / "model.gguf", "--offline", "--port", "8080"),
        *("--jinja", "--chat-template-file", Path(__file__).with_name("tools.jinja")),
        *("--ctx-size", str(WINDOW), "--parallel", "1", "--temp", "0"),
        # Its threads spin as they wait for each other, which is many times slower on a busy machine.
        *("--threads", "1"),
    ]
    with serving(command, f"{LLAMA}/health", tmp_path_factory.mktemp("llama")):
        yield


@pytest.fixture
def exchanges():
    """What passed between Threadyard and llama.cpp."""
    return []


@pytest.fixture
def agent(start_server, exchanges):
    async def record(request):
        body = await request.json()
        async with httpx.AsyncClient(trust_env=False, timeout=120) as http:
            answer = await http.post(LLAMA + request.path, json=body)
        exchanges.append(Exchange(request.path, body, answer.status_code, answer.text))
        kind = {"content-type": answer.headers["content-type"]}
        return web.Response(body=answer.content, status=answer.status_code, headers=kind)

    @asynccontextmanager
    async def agent(api, files=None, *, direct=False, **settings):
        """A client of an app with this agent. Unless it is `direct`, each answer is recorded and passed on whole."""
        async with responding(record) as recorder:
            url = (LLAMA if direct else recorder) + ("" if api == "messages" else "/v1")
            spec = {"model": "smollm2", "baseUrl": url, "maxOutputTokens": 12, **APIS[api], **settings}
            app = (files or {}) | {CODER_FILE: json.dumps(spec)}
            server = start_server(app, ANTHROPIC_API_KEY="unused", DOCKER_HOST=os.environ.get("DOCKER_HOST"))
            async with server.client() as client:
                client.timeout = 240
                yield client

    return agent


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True, check=True).stdout


def counted(api, exchange):
    """The server's count of a reply's input, cached and output tokens."""
    match api, exchange.events:
        case "chat", [*_, {"usage": usage}]:
            return usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"], usage["completion_tokens"]
        case "responses", [*_, {"response": {"usage": usage}}]:
            return usage["input_tokens"], usage["input_tokens_details"]["cached_tokens"], usage["output_tokens"]
        case "messages", [{"message": {"usage": usage}}, *_, {"usage": {"output_tokens": output}}, _]:
            return usage["input_tokens"] + usage["cache_read_input_tokens"], usage["cache_read_input_tokens"], output
    raise AssertionError(exchange)


def reported(turn):
    return tuple(turn[-1].data["usage"][f"{kind}_tokens"] for kind in ("input", "cached", "output"))


def test_a_recorded_conversation_replays_without_the_server(tmp_path):
    hello = "model: smollm2\nprovider: openai\nmaxOutputTokens: 24"
    write_app(tmp_path, {"src/app/hello/agent.yaml": hello, "test_it.py": ASKING})

    cli(tmp_path, "test", "--record", OPENAI_BASE_URL=f"{LLAMA}/v1", OPENAI_API_KEY="unused")
    replayed = cli(tmp_path, "test", "-s").stdout

    _, second = Script.load(tmp_path / "fixtures/test_it/test_capital.json").turns
    assert "Rome" in second.steps[0].reply
    assert repr(second.steps[0].reply) in replayed


@pytest.mark.skipif("THREADYARD_TEST_ENGINE" not in os.environ, reason="The Docker engine needs root on Debian.")
@pytest.mark.parametrize("api", APIS)
async def test_the_models_command_runs_in_a_container_and_its_result_goes_back(agent, exchanges, thread, api):
    # Only the result can tell the model this file's name, and whatever it runs next is unlikely to undo the effect.
    command = "mktemp -p ."
    files = CODER | {"threadyard.yaml": CODER["threadyard.yaml"] + "sandbox: {docker: {image: 'busybox:test'}}"}
    settings = {
        "systemPrompt": EXAMPLES,
        "tools": {"deny": ["readFile", "writeFile", "listDir"]},
        "maxOutputTokens": 48,
        "modelOptions": {"tool_choice": {"type": "any"} if api == "messages" else "required"},
        # A model that must call a tool never ends its turn.
        "maxSteps": 2,
    }

    async with agent(api, files, **settings) as client:
        turn = await client.turn(thread, f"Run: {command}")

    assert [call["input"] for call in turn.all("tool_call")][:1] == [{"command": command}], turn
    name = turn.results[0]["output"]["stdout"].strip().removeprefix("./")
    assert name in docker("exec", docker("ps", "--latest", "--quiet").strip(), "ls", "/workspace").split()
    assert [(each.status, name in json.dumps(each.request)) for each in exchanges[:2]] == [(200, False), (200, True)]


@pytest.mark.parametrize("api", APIS)
async def test_usage_is_the_servers_and_a_second_turn_finds_the_first_in_its_cache(agent, exchanges, thread, api):
    async with agent(api) as client:
        first, second = [await client.turn(thread, question) for question in (FRANCE, ITALY)]

    assert ("Paris" in first.text, "Rome" in second.text) == (True, True), (first, second)
    assert [each.path for each in exchanges] == [PATHS[api]] * 2
    assert [reported(first), reported(second)] == [counted(api, each) for each in exchanges]
    (asked, _, _), (_, cached, _) = reported(first), reported(second)
    assert cached >= asked > 0


# Through Responses, llama.cpp calls a reply completed even if the limit cut it short.
@pytest.mark.parametrize("api", ["chat", "messages"])
async def test_a_reply_stops_at_max_output_tokens_and_says_so(agent, thread, api):
    async with agent(api, maxOutputTokens=5) as client:
        turn = await client.turn(thread, STORY)

    assert (turn[-1].data.get("stop_reason"), turn[-1].data["usage"]["output_tokens"]) == ("length", 5)
    assert turn.output["messages"][-1]["content"] == turn.text != ""


@pytest.mark.parametrize("api", APIS)
async def test_a_cancel_keeps_the_text_and_ends_the_servers_work(agent, thread, api):
    most = 400

    def idle_slot():
        [slot] = httpx.get(f"{LLAMA}/slots", trust_env=False).json()
        return not slot["is_processing"] and slot

    async with agent(api, direct=True, maxOutputTokens=most, modelOptions={"ignore_eos": True}) as client:
        async with client.watch(thread, STORY) as events:
            seen = Turn()
            while len(seen.all("chunk")) < 3:
                seen.append(await anext(events))
            (await client.post(f"{thread_path(thread)}/cancel")).raise_for_status()
            seen += [event async for event in events]
        slot = await until(idle_slot)
        _, kept = await client.messages(thread)

    assert seen.output == {"cancelled": True}
    assert (kept["content"], kept["stop_reason"]) == (seen.text, "cancelled")
    assert 3 <= slot["next_token"][0]["n_decoded"] < most


@pytest.mark.parametrize(("api", "cause"), [("chat", "window"), *((api, "overflow") for api in APIS)])
async def test_a_thread_goes_on_past_the_servers_context(agent, exchanges, thread, api, cause):
    notes = "The weather was mild, and the ships came in on time. " * 8
    texts = [f"Day {day}. {notes}\n\n{FRANCE}" for day in range(5)]

    async with agent(api, **({"contextWindow": WINDOW} if cause == "window" else {})) as client:
        turns = [await client.turn(thread, text) for text in texts]
        stored = await client.messages(thread)

    assert [(turn.output.get("error"), bool(turn.text)) for turn in turns] == [(None, True)] * len(texts)
    assert [message["content"] for message in stored[::2]] == texts
    assert {each["cause"] for turn in turns for each in turn.all("compaction")} == {cause}
    assert {each.status for each in exchanges} == ({200} if cause == "window" else {200, 400})
    last = json.dumps(exchanges[-1].request)
    assert ("A summary of the earlier conversation" in last, "could not be summarized" in last) == (True, False)
    assert (json.dumps(texts[0]) in last, json.dumps(texts[-1]) in last) == (False, True)
