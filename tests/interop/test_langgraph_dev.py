import json

import httpx

from tests.cli.running import cli
from tests.interop.servers import TOOLS, serving
from tests.serving import MODEL_KEY, write_app
from threadyard.testing import Script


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
