import json
import os
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.cli.running import cli
from tests.serving import MODEL_KEY, environment, write_app
from threadyard.testing import Script

TOOLS = Path(os.environ["THREADYARD_TEST_INTEROP"])
ASKING = """
def test_capital(harness):
    hello = harness("/hello")
    assert "Paris" in hello.run("What is the capital of France?").text
    print(repr(hello.run("And of Italy?").text))
"""


@contextmanager
def serving(command, health, folder, **variables):
    process = subprocess.Popen(command, cwd=folder, env=environment(**variables))
    try:
        deadline = time.monotonic() + 120
        while True:
            with suppress(httpx.TransportError):
                if httpx.get(health, trust_env=False).is_success:
                    break
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.2)
        yield
    finally:
        process.terminate()
        process.wait(30)


def test_a_conversation_recorded_from_llama_cpp_replays_once_the_server_has_gone(tmp_path):
    write_app(tmp_path, {"src/app/hello/agent.yaml": "model: smollm2\nprovider: openai", "test_it.py": ASKING})
    llama = [
        TOOLS.with_name("llama") / "bin/llama-server",
        "-m",
        TOOLS / "model.gguf",
        "--port",
        "8080",
        "--temp",
        "0",
        "-n",
        "24",
        "-c",
        "1024",
    ]

    with serving(llama, "http://127.0.0.1:8080/health", tmp_path):
        cli(tmp_path, "test", "--record", OPENAI_BASE_URL="http://127.0.0.1:8080/v1", OPENAI_API_KEY="unused")
    replayed = cli(tmp_path, "test", "-s").stdout

    _, second = Script.load(tmp_path / "fixtures/test_it/test_capital.json").turns
    assert "Rome" in second.steps[0].reply
    assert repr(second.steps[0].reply) in replayed


def test_langgraph_dev_serves_what_build_writes(tmp_path, scripted):
    scripted.add(Script().user("on their server").call("double", number=21).reply("", quote_result=True))
    files = {
        "src/app/(a)/hello/agent.yaml": "model: gpt-5.4-mini",
        "src/app/flow/index.py": "async def workflow(input, ctx):\n    return [await ctx.tools.double(**input)]\n",
        "src/tools/double.py": "def double(number: int) -> int:\n    return 2 * number\n",
        "langgraph.json": '{"python_version": "3.11"}',
    }
    cli(write_app(tmp_path, files), "build", "--target", "langgraph")
    quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}
    command, url = [TOOLS / "bin/langgraph", "dev", "--no-browser", "--no-reload"], "http://127.0.0.1:2024"

    def wait(key, given):
        return httpx.post(
            f"{url}/runs/wait", json={"assistant_id": key, "input": given}, timeout=60, trust_env=False
        ).json()

    with serving(command, f"{url}/ok", tmp_path, OPENAI_BASE_URL=scripted.url, OPENAI_API_KEY=MODEL_KEY, **quiet):
        state = wait("/hello#agent", {"messages": [{"role": "user", "content": "on their server"}]})
        assert state.get("messages", [{}])[-1].get("content") == "42", state
        assert wait("/flow#workflow", {"number": 2}) == [4]
    assert json.loads((tmp_path / "langgraph.json").read_text())["python_version"] == "3.11"
