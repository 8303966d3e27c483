import asyncio
import json
import os
import sys
import threading
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langgraph.store.memory import InMemoryStore

from tests.serving import write_app
from threadyard.agents.programs.builder import build_programs
from threadyard.agents.programs.factories import GraphFactoryError
from threadyard.agents.programs.program import GraphRequest
from threadyard.errors import StartupError
from threadyard.loading.app import load_app
from threadyard.server.settings import read_settings
from threadyard.storage.options import graph_id_of

GRAPH = """
from langgraph.graph import START, MessagesState, StateGraph
graph = StateGraph(MessagesState).add_node("say", lambda state: {}).add_edge(START, "say")
"""
AGENT = "model: gpt-5.4-mini"


@pytest.fixture
def load(tmp_path):
    """Loads an app, and afterwards takes its variables out of this process."""
    variables = dict(os.environ)

    def load(files=None, **config):
        manifest = json.dumps({"graphs": {"main": "./main_graph.py:graph"}, **config})
        return load_app(
            write_app(tmp_path / "app", {"main_graph.py": GRAPH, "langgraph.json": manifest, **(files or {})})
        )

    yield load
    os.environ.clear()
    os.environ.update(variables)


@pytest.mark.parametrize(
    ("dependency", "folder", "imported_as"),
    [
        (".", "", "made"),
        (".", "shop/", "shop.made"),
        (".", "src/shop/", "shop.made"),
        ("./shop", "shop/", "shop.made"),
        ("./libs/one", "libs/one/src/shop/", "shop.made"),
        ("../beside", "../beside/", "made"),
    ],
)
def test_a_file_is_one_module_whether_named_by_path_or_by_module_or_imported(load, dependency, folder, imported_as):
    files = {f"{folder}made.py": GRAPH, "user.py": f"from {imported_as} import graph"}
    if "shop" in folder:
        files[f"{folder}__init__.py"] = ""
    graphs = {"path": f"./{folder}made.py:graph", "module": f"{imported_as}:graph", "user": "user.py:graph"}

    app = load(files, graphs=graphs, dependencies=[dependency, "langchain-openai"])

    assert (app.problems, app.langgraph.warnings) == ((), ())
    assert [route.entry for route in app.routes.values()] == [sys.modules[imported_as].graph] * 3


def test_a_file_named_as_a_library_is_loaded_and_does_not_replace_it(load):
    files = {"yaml.py": "import yaml\nassert yaml.safe_load\nfrom .main_graph import graph"}

    assert load(files, graphs={"a": "./yaml.py:graph"}).problems == ()


@pytest.mark.parametrize("name", ["agent", "My Agent", "a/subagents/b", "/coder#agent", "[id]", "é"])
def test_any_id_is_served_under_that_id(load, name):
    app = load(graphs={name: {"path": "./main_graph.py:graph", "description": "Helps."}})

    [(key, program)] = build_programs(app).items()
    assert (graph_id_of(key), program.full_access, program.route.description) == (name, True, "Helps.")


def test_settings_are_read_from_a_file_with_a_bom_and_crlf(load):
    config = {
        "$schema": "schema.json",
        "graphs": {"main": "./main_graph.py:graph"},
        "env": "local.vars",
        "auth": {"path": "./parts.py:auth", "disable_studio_auth": True},
        "store": {"index": {"dims": 1, "embed": "./parts.py:embed", "fields": ["text"]}, "ttl": {"default_ttl": 5}},
        "checkpointer": {"ttl": {"strategy": "keep_latest", "default_ttl": 2}},
        "http": {"cors": {"allow_origins": ["https://a.example"], "max_age": 60}, "disable_store": False},
        "encryption": None,
    }
    parts = "import os, langgraph_sdk\nauth = langgraph_sdk.Auth()\nembed = lambda texts, at=os.environ['SHOP']: at"
    text = "\ufeff" + json.dumps(config, indent=2).replace("\n", "\r\n")

    app = load({"langgraph.json": text, "parts.py": parts, "local.vars": "\ufeffSHOP='a b'\r\nPATH=/none\r\n"})

    found = app.langgraph
    assert (app.problems, found.warnings, found.auth) == ((), (), sys.modules["parts"].auth)
    assert (found.store_index["embed"]([]), found.store_index["fields"]) == ("a b", ["text"])
    assert (found.store_ttl, found.thread_ttl) == ({"default_ttl": 5, "refresh_on_read": True}, (120, "keep_latest"))
    cors = app.config.server.cors
    assert (cors.origins, cors.max_age) == (("https://a.example",), timedelta(minutes=1))
    assert os.environ["PATH"] != "/none"


def test_an_embedding_model_is_named_by_its_provider(load):
    app = load(env={"OPENAI_API_KEY": "k"}, store={"index": {"dims": 3, "embed": "openai:org/embed-1.5:latest"}})

    assert app.langgraph.store_index["embed"].model == "org/embed-1.5:latest"


@pytest.mark.parametrize(("url", "is_used"), [("sqlite:///shop.db", False), ("postgresql://db/shop", True)])
def test_the_apps_own_database_is_shared_only_if_it_has_schemas(load, url, is_used):
    root = load(env={"DATABASE_URL": url}).root

    assert read_settings(root, {"DATABASE_URL": url}).database_url == (url if is_used else None)
    assert read_settings(root, {"DATABASE_URL": "sqlite:///other.db"}).database_url == "sqlite:///other.db"


def nested(key, value):
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


@pytest.mark.parametrize(
    "key",
    [
        *("encryption", "webhooks", "Auth", "authentication", "checkpointer.serde", "http.configurable_headers"),
        *("http.disable_store", "http.disable_meta", "http.cors.allow_origin_regex", "http.novel"),
    ],
)
def test_an_unsupported_key_that_bears_on_security_stops_start_up(load, key):
    with pytest.raises(StartupError, match=f"langgraph.json: {key} is not supported"):
        build_programs(load(**nested(key, True)))


def test_disabled_webhooks_stop_start_up_only_where_some_would_be_sent(load):
    assert load(http={"disable_webhooks": True}).problems == ()
    hosts = {"threadyard.yaml": "server: {langgraph: {webhookHosts: [a.example]}}"}
    assert "disable_webhooks" in load(hosts, http={"disable_webhooks": True}).problems[0]


@pytest.mark.parametrize(
    "key", ["ui", "novel", "store.ttl.novel", "checkpointer.path", "http.mount_prefix", "python_version", "env"]
)
def test_any_other_key_that_is_not_acted_on_gets_a_warning(load, key):
    app = load(**nested(key, "2.7"))

    assert app.problems == ()
    assert [key in warning for warning in app.langgraph.warnings] == [True]


@pytest.mark.parametrize(
    ("files", "config", "told"),
    [
        ({"langgraph.json": '{\n"graphs": {}\n"env": 1}'}, {}, "not valid JSON: line 3, column 1: Expecting ','"),
        ({"langgraph.json": b'{"\xff": 1}'}, {}, "save it as UTF-8"),
        ({"langgraph.json": "[]"}, {}, "must be a JSON object"),
        ({}, {"graphs": {}}, "has no routes"),
        ({}, {"auth": {}}, "auth.path: Field required"),
        ({}, {"auth": {"path": "./main_graph.py:graph"}}, "is a StateGraph. Name a langgraph_sdk.Auth"),
        ({}, {"http": {"app": "./main_graph.py:START"}}, "is a str. Name a Starlette or FastAPI app"),
        ({}, {"graphs": {"a": "./main_graph.py"}}, "graphs.a: ./main_graph.py names no variable"),
        ({}, {"graphs": {"a": "./main_graph.py:other"}}, "defines no other"),
        ({}, {"graphs": {"a": "./none.py:graph"}}, "there is no Python file ./none.py"),
        ({}, {"graphs": {"a": "./graph.ts:graph"}}, "is JavaScript"),
        ({}, {"store": {"index": {"dims": 1, "embed": "nobody:model"}}}, "nobody:model cannot be set up"),
        ({"main_graph.py": "import part", "part.py": "\nimport absent"}, {}, "part.py, line 2: ModuleNotFoundError"),
        ({"main_graph.py": "def graph(model, tools): ..."}, {}, "the factory takes model and tools"),
        ({"src/app/main/agent.yaml": AGENT}, {}, "the route /main is also defined by src/app/main/agent.yaml"),
    ],
)
def test_a_mistake_is_named(load, files, config, told):
    with pytest.raises(StartupError) as refusal:
        build_programs(load(files, **config))

    assert told in str(refusal.value)


KEYS = "graphs path env dependencies store index dims ttl default_ttl checkpointer auth http app cors allow_origins"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("./\0é =", max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
)


@settings(derandomize=True, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.sampled_from(KEYS.split()), VALUES, max_size=2))
def test_no_json_crashes_the_loader(load, config):
    app = load(**config)

    assert app.routes or app.problems


def test_graphs_are_served_beside_routes(load):
    assert list(build_programs(load({"src/app/coder/agent.yaml": AGENT}))) == ["/coder#agent", "/main#graph"]


def test_an_apps_own_modules_are_not_taken_for_hooks_and_a_real_gate_still_is(load):
    own = dict.fromkeys(("src/tools/search.py", "src/sandbox.py", "src/embeddings.py", "middleware.py"), "1 / 0")

    app = load(own | {"src/middleware.py": "middleware = [1 / 0]", "src/middleware.ts": ""})
    assert (app.problems, app.hooks) == ((), {})
    assert list(load({"src/middleware.py": "def middleware(request): ..."}).hooks) == ["middleware"]


def test_a_file_that_exports_the_routes_to_another_server_is_left_to_it(load):
    graphs = {"/coder#agent": "./langgraph_entries.py:graph_1", "coder": "./absent.py:graph"}

    app = load({"src/app/coder/agent.yaml": AGENT}, graphs=graphs, auth={"path": "absent:auth"}, env={"SHOP": "1"})

    assert (list(build_programs(app)), app.langgraph.auth, os.environ.get("SHOP")) == (["/coder#agent"], None, None)
    assert "Threadyard does not read: graphs.coder, auth." in app.langgraph.warnings[0]


FACTORIES = Path(__file__).with_name("factories.py").read_text()


@pytest.fixture
def opening(load):
    def opening(name, access="threads.create_run"):
        [program] = build_programs(load({"making.py": FACTORIES}, graphs={"a": f"making:{name}"})).values()
        request = GraphRequest(access, {"tags": ["given"]}, {"size": 3, "other": 1}, InMemoryStore(), None)
        return program.factory(request), sys.modules["making"]

    return opening


@pytest.mark.parametrize(
    ("name", "seen"),
    [
        ("bare", []),
        ("with_defaults", ["small", None]),
        ("unhinted", [["given"]]),
        ("awaited", [["given"]]),
        ("with_runtime", [3]),
        ("with_both", [3, ["given"]]),
        ("held", [["given"], "closed"]),
        ("held_async", [3, "closed"]),
    ],
)
async def test_a_factory_gets_what_it_asks_for_and_is_closed_even_after_a_failure(opening, name, seen):
    making, module = opening(name)

    with pytest.raises(KeyError):  # noqa: PT012
        async with making as program:
            assert (list(program.graph.nodes)[-1], program.full_access) == ("say", True)
            assert "closed" not in module.seen
            raise KeyError

    assert module.seen == seen


async def test_a_factory_is_told_when_its_graph_will_not_run(opening):
    making, module = opening("with_runtime", "threads.read")

    async with making:
        assert module.seen == ["threads.read"]


async def test_what_a_sync_context_manager_sets_holds_for_the_run(opening):
    making, module = opening("held")

    async with making:
        assert module.project.get() == "traced"
    assert module.project.get() == "none"


async def test_a_blocking_factory_leaves_the_loop_free_and_is_closed_after_a_cancel(opening):
    making, module = opening("blocking")
    entering = asyncio.create_task(making.__aenter__())

    await asyncio.to_thread(module.waiting.wait, 30)
    entering.cancel()
    module.go_on.set()

    with pytest.raises(asyncio.CancelledError):
        await entering
    entered_in, left_in = module.seen
    assert entered_in == left_in != threading.get_ident()


@pytest.mark.parametrize(("name", "told"), [("failing", "raised ValueError: no model"), ("empty", "gave a NoneType")])
async def test_a_factorys_fault_is_named(opening, name, told):
    with pytest.raises(GraphFactoryError, match=f"langgraph.json: graphs.a: the factory {told}"):
        await opening(name)[0].__aenter__()
