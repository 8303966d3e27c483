"""The graphs of the langgraph target, with LangGraph's own checkpointer and store, and a real sandbox server."""

import json
from types import SimpleNamespace

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import ValidationError

from tests.serving import MODEL_KEY, Server, write_app
from threadyard.memory.namespaces import NoScope
from threadyard.permissions import PermissionDenied
from threadyard.standalone import load_graphs
from threadyard.testing import Script

TOKEN = "a-token-for-the-sandbox-server-0123456789"
APP = {
    "src/app/a/agent.yaml": "model: gpt-5.4-mini",
    "src/app/a/subagents/helper/agent.yaml": "model: gpt-5.4-mini\ntools: {allow: [runBash]}",
    "src/tools/twice.py": (
        "from threadyard import Context\n"
        "async def twice(ctx: Context) -> str:\n"
        "    await ctx.sandbox.run('echo one >> log')\n"
        "    await ctx.sandbox.run('echo two >> log')\n"
        "    return await ctx.fs.read_text('log')\n"
    ),
    "workspace/notes.txt": "seeded",
    "workspace/secret.txt": "hidden",
    "threadyard.yaml": "permissions: {allow: {bash: [ln]}, deny: {readFile: [secret.txt]}}",
}
MEMORY = """
from pydantic import BaseModel
from threadyard import Memory

class Fact(BaseModel):
    topic: str
    value: str

memory = Memory(schema=Fact, scope=[{scope!r}], identity=["topic"])
"""


@pytest.fixture(scope="module")
def sandboxes(tmp_path_factory, scripted):
    settings = 'server: {sandboxApi: {commands: true}}\npermissions: {allow: {bash: ["*"]}}'
    root = write_app(tmp_path_factory.mktemp("sandboxes"), {"threadyard.yaml": settings})
    server = Server(root, scripted.url, THREADYARD_TOKEN=TOKEN).start()
    yield server
    server.stop()


class Platform:
    def __init__(self, graph, scripted, thread):
        self.saver, self.store = InMemorySaver(), InMemoryStore()
        self.graph = graph.copy({"checkpointer": self.saver, "store": self.store})
        self._scripted, self._thread, self._turns = scripted, thread, 0

    async def call(self, tool, /, **arguments):
        """The tool's result, or the prompt that it waits at."""
        self._turns += 1
        text = f"{self._thread} turn {self._turns}."
        self._scripted.add(Script().user(text).call(tool, **arguments).reply("", quote_result=True))
        return await self._run({"messages": [text]})

    async def resume(self, answer):
        return await self._run(Command(resume=answer))

    async def _run(self, given):
        state = await self.graph.ainvoke(given, {"configurable": {"thread_id": self._thread}})
        return state["__interrupt__"][0].value if "__interrupt__" in state else state["messages"][-1].text


@pytest.fixture
def platform(tmp_path, monkeypatch, scripted, sandboxes, thread):
    monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
    monkeypatch.setenv("OPENAI_API_KEY", MODEL_KEY)
    monkeypatch.setenv("THREADYARD_SANDBOX_URL", sandboxes.url)
    monkeypatch.setenv("THREADYARD_SANDBOX_TOKEN", TOKEN)
    return lambda files=APP: Platform(load_graphs(write_app(tmp_path, files))["/a#agent"], scripted, thread)


def remembering(writes, scope="route"):
    files = {"src/app/a/memory.py": MEMORY.format(scope=scope), "threadyard.yaml": f"memory: {{writes: {writes}}}"}
    return {"src/app/a/agent.yaml": "model: gpt-5.4-mini", **files}


def fact(topic, value):
    return {"data": {"topic": topic, "value": value}, "content": f"The {topic} is {value}."}


async def test_only_an_answer_that_names_its_prompt_counts_and_no_command_runs_twice(platform):
    app = platform()
    first = await app.call("twice")

    for wrong in ("once", True, {first["interruptId"]: "always"}, {first["interruptId"]: ["once"]}, {"other": "once"}):
        assert await app.resume(wrong) == first
    second = await app.resume({first["interruptId"]: "once"})

    assert second["detail"]["command"] == "echo two >> log"
    assert await app.resume({first["interruptId"]: "once"}) == second
    assert await app.resume({second["interruptId"]: "once"}) == "one\ntwo\n"


async def test_a_subagents_command_can_be_refused(platform, scripted, thread):
    scripted.add(Script().user(f"{thread} child").call("runBash", command="touch made").reply("", quote_result=True))
    app = platform()

    prompt = await app.call("task", subagent="helper", input=f"{thread} child")

    assert prompt["grantable"] is False
    assert "the user refused" in await app.resume({prompt["interruptId"]: "deny"})
    assert json.loads(await app.call("listDir")) == ["notes.txt", "secret.txt"]


async def test_the_seed_is_copied_once_and_a_reused_id_gets_a_new_workspace(platform, thread):
    app = platform()

    await app.call("editFile", path="notes.txt", oldText="seeded", newText="changed")
    assert await app.call("readFile", path="notes.txt") == "changed"
    await app.saver.adelete_thread(thread)
    assert await app.call("readFile", path="notes.txt") == "seeded"


async def test_a_deny_rule_holds_through_a_link_and_in_a_search(platform):
    app = platform()
    await app.call("runBash", command="ln -s ./secret.txt link")

    assert "Permission denied" in await app.call("readFile", path="missing/../link")
    found = await app.call("searchFiles", pattern="seeded|hidden")
    assert ("notes.txt" in found, "secret.txt" in found) == (True, False)


async def test_with_no_sandbox_server_a_tool_says_what_to_set(platform, monkeypatch):
    monkeypatch.delenv("THREADYARD_SANDBOX_URL")

    assert "Set THREADYARD_SANDBOX_URL" in await platform().call("runBash", command="ln --help")


async def test_a_fact_is_replaced_once_the_user_agrees(platform, scripted):
    app = platform(remembering("ask"))
    await app.call("remember", **fact("drink", "tea"))
    await app.call("remember", **fact("city", "Oslo"))
    assert "Already known" in await app.call("remember", **fact("drink", "tea"))

    prompt = await app.call("remember", **fact("drink", "coffee"))

    assert "in place of" in await app.resume({prompt["interruptId"]: "once"})
    found = json.loads(await app.call("recall", query="the DRINK"))
    assert [each["content"] for each in found] == ["The drink is coffee.", "The city is Oslo."]
    assert f"- {found[0]['id']}: The drink is coffee." in str(scripted.requests[-1])


async def test_a_candidate_is_recalled_only_once_it_is_made_active_and_then_hides_its_rival(platform):
    app = platform(remembering("candidate"))

    for before, value in (([], "tea"), (["tea"], "coffee")):
        assert "Proposed" in await app.call("remember", **fact("drink", value))
        assert [each["data"]["value"] for each in json.loads(await app.call("recall"))] == before
        [item] = app.store.search(("threadyard", "memory"), filter={"status": "candidate"})
        app.store.put(item.namespace, item.key, item.value | {"status": "active"})

    assert [each["data"]["value"] for each in json.loads(await app.call("recall"))] == ["coffee"]


@pytest.mark.parametrize("scope", ["tenant", "user"])
async def test_memory_that_needs_a_caller_fails_the_run_without_one(platform, scope):
    with pytest.raises(NoScope, match="platform's authentication"):
        await platform(remembering("auto", scope)).call("recall")


@pytest.mark.usefixtures("platform")
async def test_a_workflow_keeps_its_workspace_and_cannot_ask(tmp_path, thread):
    code = "async def workflow(input, ctx):\n    return (await ctx.sandbox.run(input['line'])).exit_code\n"
    graph = load_graphs(write_app(tmp_path, APP | {"src/app/flow/index.py": code}))["/flow#workflow"]
    graph, config = graph.copy({"checkpointer": InMemorySaver()}), {"configurable": {"thread_id": thread}}

    assert [await graph.ainvoke({"line": "ln notes.txt copy"}, config) for _ in range(2)] == [0, 1]
    with pytest.raises(PermissionDenied, match="nobody can be asked"):
        await graph.ainvoke({"line": "touch made"}, config)


async def test_two_calls_of_one_step_each_get_their_own_answer(platform, scripted, thread):
    script = Script().user(thread).call("runBash", command="touch no").also("runBash", command="touch yes")
    scripted.add(script.call("listDir").reply("", quote_result=True))
    graph, config = platform().graph, {"configurable": {"thread_id": thread}}

    pauses = (await graph.ainvoke({"messages": [thread]}, config))["__interrupt__"]
    answers = {each.id: each.value["answers"][each.value["detail"]["command"] == "touch no"] for each in pauses}
    state = await graph.ainvoke(Command(resume=answers), config)

    assert json.loads(state["messages"][-1].text) == ["notes.txt", "secret.txt", "yes"]


def signed_in(name, thread):
    user = SimpleNamespace(identity=name, is_authenticated=True)
    return {"configurable": {"thread_id": thread, "langgraph_auth_user": user}}


@pytest.mark.usefixtures("platform")
async def test_another_user_of_a_workflows_thread_id_gets_another_workspace(tmp_path, thread):
    code = "async def workflow(input, ctx):\n    return (await ctx.sandbox.run('ln notes.txt copy')).exit_code\n"
    graph = load_graphs(write_app(tmp_path, APP | {"src/app/flow/index.py": code}))["/flow#workflow"]

    assert [await graph.ainvoke({}, signed_in(name, thread)) for name in ("ann", "bob", "ann")] == [0, 0, 1]


async def test_a_subagent_works_in_its_parents_workspace(platform, scripted, thread):
    child = Script().user(f"{thread} child").call("runBash", command="ln notes.txt made")
    scripted.add(child.reply("", quote_result=True))
    app = platform()

    await app.call("task", subagent="helper", input=f"{thread} child")

    assert "made" in json.loads(await app.call("listDir"))


async def test_with_no_sandbox_server_a_run_does_not_wait_for_a_commands_approval(platform, monkeypatch):
    monkeypatch.delenv("THREADYARD_SANDBOX_URL")

    assert "nobody can be asked" in await platform().call("runBash", command="touch made")


async def test_resolve_scope_names_the_memory(platform, monkeypatch):
    files = remembering("auto", "workspace")
    resolver = "resolve_scope=lambda _: {'workspace': os.environ['TEAM']}, identity="
    files["src/app/a/memory.py"] = "import os" + files["src/app/a/memory.py"].replace("identity=", resolver)
    app = platform(files)
    monkeypatch.setenv("TEAM", "red")
    await app.call("remember", **fact("drink", "tea"))

    assert "tea" in await app.call("recall")
    monkeypatch.setenv("TEAM", "blue")
    assert await app.call("recall") == "[]"


STATEFUL = {
    "src/app/[team]/agent.yaml": "model: gpt-5.4-mini",
    "src/app/[team]/subagents/helper/agent.yaml": "model: gpt-5.4-mini",
    "src/app/[team]/state.py": (
        "import operator, uuid\n"
        "from typing import Annotated\n"
        "from pydantic import BaseModel, Field\n"
        "class State(BaseModel):\n"
        "    level: int = 1\n"
        "    tags: Annotated[list[str], operator.add] = ['first']\n"
        "    ticket: str = Field(default_factory=lambda: uuid.uuid4().hex)\n"
    ),
    "src/tools/where.py": (
        "from threadyard import Context\n"
        "async def where(ctx: Context) -> str:\n    return ctx.params.get('team', 'none')\n"
    ),
}


@pytest.fixture
def stateful(platform, tmp_path, thread):
    graph = load_graphs(write_app(tmp_path, STATEFUL))["/[team]#agent"]
    return graph.copy({"checkpointer": InMemorySaver()}).with_config(configurable={"thread_id": thread})


async def test_an_agents_state_has_its_defaults_types_and_reducers(stateful, scripted, thread):
    scripted.add(Script().user(f"{thread} one").reply("One.").user(f"{thread} two").reply("Two."))

    first = await stateful.ainvoke({"messages": [f"{thread} one"], "level": "3"})
    second = await stateful.ainvoke({"messages": [f"{thread} two"], "tags": ["second"]})

    assert (first["level"], first["tags"]) == (3, ["first"])
    assert (second["level"], second["tags"], second["ticket"]) == (3, ["first", "second"], first["ticket"])
    assert second.keys() == {"messages", "level", "tags", "ticket"}


@pytest.mark.parametrize("wrong", [{"level": "high"}, {"tags": "x"}, {"team": 7}, {"_params": {"team": 7}}])
async def test_a_wrong_input_fails_the_run_and_leaves_the_state_as_it_was(stateful, scripted, thread, wrong):
    scripted.add(Script().user(thread).reply("Fine."))

    with pytest.raises(ValidationError, match=next(iter(wrong))):
        await stateful.ainvoke({"messages": ["refused"], **wrong})
    state = await stateful.ainvoke({"messages": [thread]})

    assert ([each.text for each in state["messages"]], state["level"]) == ([thread, "Fine."], 1)


async def test_a_segment_reaches_a_subagents_tools_and_lasts_one_turn(stateful, scripted, thread):
    scripted.add(Script().user(f"{thread} child").call("where").reply("", quote_result=True))
    script = Script().user(f"{thread} one").call("task", subagent="helper", input=f"{thread} child")
    scripted.add(script.reply("", quote_result=True).user(f"{thread} two").call("where").reply("", quote_result=True))

    first = await stateful.ainvoke({"messages": [f"{thread} one"], "team": "red"})
    second = await stateful.ainvoke({"messages": [f"{thread} two"]})

    assert ("red" in first["messages"][-1].text, second["messages"][-1].text) == (True, "none")


@pytest.mark.usefixtures("platform")
async def test_a_segment_outlasts_an_approval(tmp_path, scripted, thread):
    scripted.add(Script().user(thread).call("where").reply("", quote_result=True))
    agent = {"src/app/[team]/agent.yaml": "model: gpt-5.4-mini\ntools: {approve: [where]}"}
    graph = load_graphs(write_app(tmp_path, STATEFUL | agent))["/[team]#agent"]
    graph, config = graph.copy({"checkpointer": InMemorySaver()}), {"configurable": {"thread_id": thread}}

    [pause] = (await graph.ainvoke({"messages": [thread], "team": "red"}, config))["__interrupt__"]
    state = await graph.ainvoke(Command(resume=pause.value["answers"][0]), config)

    assert state["messages"][-1].text == "red"


async def test_a_client_cannot_give_segments_to_a_route_that_has_none(platform, tmp_path, scripted, thread):
    files = {"src/app/a/agent.yaml": "model: gpt-5.4-mini", "src/tools/where.py": STATEFUL["src/tools/where.py"]}
    graph = load_graphs(write_app(tmp_path, files))["/a#agent"].with_config(configurable={"thread_id": thread})
    scripted.add(Script().user(thread).call("where").reply("", quote_result=True))

    state = await graph.ainvoke({"messages": [thread], "_params": {"team": "red"}})

    assert state["messages"][-1].text == "none"
