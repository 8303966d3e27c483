import json
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_sync_client

from tests.cli.running import cli
from tests.interop.servers import TOOLS, serving
from tests.serving import MODEL_KEY, Server, write_app
from threadyard.testing import Script

URL, TOKEN = "http://127.0.0.1:2024", "a-token-for-the-sandbox-server-0123456789"
AUTH = """
from langgraph_sdk import Auth

auth = Auth()

@auth.authenticate
async def authenticate(headers):
    tenant = headers.get(b"x-tenant", b"").decode()
    return {"identity": "ada", **({"tenant": tenant} if tenant else {})}
"""


@contextmanager
def langgraph_dev(folder, scripted, **variables):
    quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}
    command = [TOOLS / "bin/langgraph", "dev", "--no-browser", "--no-reload"]
    (folder / ".env").write_text(f"OPENAI_API_KEY={MODEL_KEY}\n")
    with (
        serving(
            command, f"{URL}/ok", folder, OPENAI_BASE_URL=scripted.url, OPENAI_API_KEY=MODEL_KEY, **quiet, **variables
        ),
        get_sync_client(url=URL, api_key=None) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def sandboxes(tmp_path_factory, scripted):
    settings = 'server: {sandboxApi: {commands: true}}\npermissions: {allow: {bash: ["*"]}}'
    root = write_app(tmp_path_factory.mktemp("sandboxes"), {"threadyard.yaml": settings})
    server = Server(root, scripted.url, THREADYARD_TOKEN=TOKEN).start()
    yield {"THREADYARD_SANDBOX_URL": server.url, "THREADYARD_SANDBOX_TOKEN": TOKEN}
    server.stop()


def said(text):
    return {"messages": [{"role": "user", "content": text}]}


def approving(state):
    [pause] = state["__interrupt__"]
    return {"resume": {pause["value"]["interruptId"]: "once"}}


def test_langgraph_dev_serves_what_build_writes(tmp_path, scripted):
    scripted.add(Script().user("on their server").call("double", number=21).reply("", quote_result=True))
    files = {
        "src/app/(a)/hello/agent.yaml": "model: gpt-5.4-mini",
        "src/app/flow/index.py": "async def workflow(input, ctx):\n    return [await ctx.tools.double(**input)]\n",
        "src/tools/double.py": "def double(number: int) -> int:\n    return 2 * number\n",
        "langgraph.json": '{"python_version": "3.11"}',
    }
    cli(write_app(tmp_path, files), "build", "--target", "langgraph")

    def wait(key, given):
        return httpx.post(
            f"{URL}/runs/wait", json={"assistant_id": key, "input": given}, timeout=60, trust_env=False
        ).json()

    with langgraph_dev(tmp_path, scripted):
        state = wait("/hello#agent", {"messages": [{"role": "user", "content": "on their server"}]})
        assert state.get("messages", [{}])[-1].get("content") == "42", state
        assert wait("/flow#workflow", {"number": 2}) == [4]
    assert json.loads((tmp_path / "langgraph.json").read_text())["python_version"] == "3.11"


def test_the_basic_template_runs_commands_in_a_sandbox_once_they_are_approved(tmp_path, scripted, sandboxes):
    script = Script().user("count the seed").call("runBash", command="ls").call("runBash", command="touch made && ls")
    scripted.add(script.reply("", quote_result=True))
    cli(tmp_path, "new", "app")
    cli(app := tmp_path / "app", "build", "--target", "langgraph")

    with langgraph_dev(app, scripted, **sandboxes) as client:
        thread = client.threads.create()["thread_id"]
        client.runs.wait(thread, "/hello#agent", input=said("count the seed"))
        paused = client.runs.wait(thread, "/hello#agent", command={"resume": "yes"})
        done = client.runs.wait(thread, "/hello#agent", command=approving(paused))

    results = [json.loads(each["content"])["stdout"] for each in done["messages"] if each["type"] == "tool"]
    assert [sorted(each.split()) for each in results] == [["README.txt"], ["README.txt", "made"]]


def test_the_research_template_delegates_remembers_and_publishes(tmp_path, scripted, sandboxes):
    scripted.add(Script.load(Path(__file__).parents[2] / "examples/research/script.yaml"))
    cli(tmp_path, "new", "app", "--template", "research")
    cli(app := tmp_path / "app", "build", "--target", "langgraph")

    with langgraph_dev(app, scripted, **sandboxes) as client:
        thread = client.threads.create()["thread_id"]
        paused = client.runs.wait(thread, "/research#agent", input=said("Compare leases with fencing."))
        done = client.runs.wait(thread, "/research#agent", command=approving(paused))
        [kept] = client.store.search_items(["threadyard", "memory"])["items"]

    results = {each["name"]: each for each in done["messages"] if each["type"] == "tool"}
    assert {each["status"] for each in results.values()} == {"success"}, results
    assert (app / "workspace/corpus/fencing.md").read_text().strip() in results["task"]["content"]
    assert done["messages"][-1]["content"] == "Published as published/fencing.md."
    assert (kept["value"]["status"], kept["value"]["data"]["topic"]) == ("candidate", "leases and fencing")


@pytest.mark.parametrize("authenticated", [True, False])
def test_memory_is_scoped_by_whom_the_platform_has_authenticated(tmp_path, scripted, authenticated):
    script = Script().user("keep it").call("remember", data={"fact": "tea"}, content="Likes tea.").reply("Kept.")
    scripted.add(script.user("find it").call("recall").reply("", quote_result=True))
    memory = "from pydantic import BaseModel\nfrom threadyard import Memory\nclass Fact(BaseModel):\n    fact: str\n"
    files = {
        "src/app/a/agent.yaml": "model: gpt-5.4-mini",
        "src/app/a/memory.py": memory + "memory = Memory(schema=Fact, scope=['tenant'], identity=['fact'])",
        "threadyard.yaml": "memory: {writes: auto}",
        "auth.py": AUTH,
        "langgraph.json": json.dumps({"auth": {"path": "./auth.py:auth"}} if authenticated else {}),
    }
    cli(write_app(tmp_path, files), "build", "--target", "langgraph")
    claimed = {"configurable": {"langgraph_auth_user": {"identity": "ada", "tenant": "acme", "is_authenticated": True}}}

    with langgraph_dev(tmp_path, scripted) as client:

        def run(text, tenant, **options):
            state = client.runs.wait(None, "/a#agent", input=said(text), headers={"x-tenant": tenant}, **options)
            return state["messages"][-1]["content"]

        if authenticated:
            assert run("keep it", "acme") == "Kept."
            assert ("tea" in run("find it", "acme"), "tea" in run("find it", "other")) == (True, False)
        with pytest.raises(Exception, match="NoScope"):
            run("find it", "", config=claimed)


STATE = """
import operator
from typing import Annotated
from pydantic import BaseModel

class Order(BaseModel):
    count: int

class State(BaseModel):
    orders: Annotated[list[Order], operator.add] = []
    tone: str = "plain"
"""


def test_an_agents_state_and_segments_are_checked_and_kept(tmp_path, scripted):
    scripted.add(Script().user("which team").call("where").reply("", quote_result=True).user("one more").reply("Yes."))
    files = {
        "src/app/[team]/agent.yaml": "model: gpt-5.4-mini",
        "src/app/[team]/state.py": STATE,
        "src/tools/where.py": "import threadyard\nasync def where(ctx: threadyard.Context): return ctx.params['team']",
    }
    cli(write_app(tmp_path, files), "build", "--target", "langgraph")

    with langgraph_dev(tmp_path, scripted) as client:
        thread = client.threads.create()["thread_id"]

        def run(text, **given):
            return client.runs.wait(thread, "/[team]#agent", input=said(text) | given)

        assert run("which team", team="red", orders=[{"count": "1"}])["messages"][-1]["content"] == "red"
        with pytest.raises(Exception, match="ValidationError"):
            run("refused", orders=[{"count": "many"}])
        state = run("one more", orders=[{"count": 2}])
        [assistant] = client.assistants.search()
        schemas = client.assistants.get_schemas(assistant["assistant_id"])

    assert (state["orders"], state["tone"]) == ([{"count": 1}, {"count": 2}], "plain")
    assert "refused" not in str(state["messages"])
    assert "tone" in schemas["input_schema"]["properties"]
