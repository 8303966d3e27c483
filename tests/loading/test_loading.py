import pytest

from tests.loading.test_app import deployed
from tests.serving import write_app
from threadyard.agents.programs.builder import build_programs
from threadyard.errors import StartupError
from threadyard.loading.app import load_app
from threadyard.specs.agent import AgentSpec

YAML = "model: gpt-5.4\n"


def agent(arguments="", imports=""):
    return f"from threadyard import *\n{imports}\nagent = Agent(model='gpt-5.4', {arguments})\n"


def load(root, files):
    app = load_app(write_app(root, files))
    assert app.problems == ()
    return app


def test_two_apps_each_have_their_own_modules_even_in_late_imports(tmp_path):
    index = "def workflow(input):\n    import lib.db\n    return lib.db.NAME"
    apps = [load(tmp_path / n, {"src/app/w/index.py": index, "src/lib/db.py": f"NAME = '{n}'"}) for n in "ab"]

    assert [app.routes["/w#workflow"].entry({}) for app in apps] == ["a", "b"]


def test_a_file_runs_once_however_it_is_reached(tmp_path):
    files = {
        "src/lib/runs.py": "seen = []",
        "src/app/b/index.py": agent(imports="from lib.runs import seen\nseen.append(1)"),
        "src/app/(g)/[...rest]/index.py": agent("subagents={'x': b}", "from ...b.index import agent as b"),
        "src/app/c/index.py": agent("subagents={'y': b}", "from app.b.index import agent as b"),
        "src/sandbox.py": "from lib.runs import seen",
    }

    app = load(tmp_path, files)

    assert app.hooks["sandbox"].seen == [1]
    assert app.routes["/[...rest]#agent"].params == ("rest",)
    assert app.routes["/[...rest]#agent"].subagents == {"x": "/b#agent"}
    assert app.routes["/c#agent"].subagents == {"y": "/b#agent"}


def test_a_routes_own_tools_shadow_the_shared_ones_and_are_no_routes(tmp_path):
    files = {f"src/tools/{name}.py": f"def {name}(): ..." for name in ("one", "two")}
    files |= {"src/app/a/agent.yaml": YAML, "src/app/a/tools/index.py": "def index(): ...", "src/tools/_own.py": ""}
    files |= {"src/app/a/tools/two.py": "def two(): ...", "src/app/a/skills/s/index.py": ""}

    [route] = load(tmp_path, files).routes.values()

    assert {name: tool.source for name, tool in route.tools.items()} == {
        "one": "src/tools/one.py",
        "two": "src/app/a/tools/two.py",
        "index": "src/app/a/tools/index.py",
    }


def test_subagents_are_found_by_folder_alias_sibling_and_inline_and_only_siblings_are_served(tmp_path):
    registered = "subagents={'alias': old, 'peer': 'b', 'inline': Agent(model='gpt-5.4')}"
    files = {"src/app/a/index.py": agent(registered, "from .subagents.old.index import agent as old")}
    files |= {"src/app/a/subagents/old/index.py": agent(), "src/app/a/subagents/plain/agent.yaml": YAML}

    app = load(tmp_path, files | {"src/app/b/agent.yaml": YAML})

    assert app.routes["/a#agent"].subagents == {
        "alias": "/a/subagents/old#agent",
        "peer": "/b#agent",
        "inline": "/a/subagents/inline#agent",
        "plain": "/a/subagents/plain#agent",
    }
    assert set(build_programs(app)) == {"/a#agent", "/b#agent"}


def test_declared_agents_name_their_siblings(tmp_path):
    agents = {"a": AgentSpec(model="m", subagents={"x": "b"}), "b": AgentSpec(model="m")}

    assert load_app(tmp_path, deployed(agents)).routes["/a#agent"].subagents == {"x": "/b#agent"}


@pytest.mark.parametrize(("text", "folder"), [("", "src/app"), ("# none\n", "src/app"), ("\ufeffappDir: r\r\n", "r")])
def test_the_settings_may_be_empty_or_move_the_routes(tmp_path, text, folder):
    assert list(load(tmp_path, {"threadyard.yaml": text, f"{folder}/a/index.py": agent()}).routes) == ["/a#agent"]


def test_problems_of_loading_and_of_building_are_listed_together_and_once(tmp_path):
    state = "from pydantic import BaseModel\nclass State(BaseModel):\n    "
    broken = {
        "threadyard.yaml": ("appDir: ../elsewhere", "appDir: is not a folder inside"),
        "src/middleware.py": ("from lib import bad", "src/lib/bad.py, line 1: ZeroDivisionError"),
        "src/tools/lookup.py": ("def other(): ...", "no function or LangChain tool named lookup"),
        "src/app/[a/agent.yaml": (YAML, "malformed"),
        "src/app/[a]/[...a]/agent.yaml": (YAML, "two segments"),
        "src/app/b/agent.yaml": (YAML + "skills: {s: {x: 1}}", "The keys are description, instructions"),
        "src/app/c/index.py": (agent("retry=Retry(tries=2)"), "The keys are max_attempts, base_delay"),
        "src/app/d/index.py": (agent() + "def workflow(x): ...", "defines agent and workflow"),
        "src/app/e/agent.yaml": (YAML + "subagents: {x: nobody}", "no route /nobody"),
        "src/app/f/agent.yaml": (YAML + "subagents: {x: /w}", "/w is a workflow"),
        "src/app/g/agent.yaml": (YAML + "subagents: {x: s, z: /s}", "already registered as x"),
        "src/app/h/agent.yaml": (YAML + "subagents: {'a b': s}", "a name is up to"),
        "src/app/i/agent.yaml": (YAML + "delegation: {rules: {x: {action: deny}}}", "no such subagent"),
        "src/app/j/subagents/x/agent.yaml": (YAML, "already registered for /s"),
        "src/app/s/state.py": (state + "messages: int = 0", "the field messages"),
        "src/app/j/state.py": (state + "_mine: int = 0", "starts with _"),
        "src/app/w/index.py": ("def workflow(): ...", "wrong parameters"),
        "src/app/x/index.py": ("from langgraph.graph import *\ngraph = StateGraph(MessagesState)", "does not compile"),
    }
    files = {"src/lib/bad.py": "1 / 0", "src/app/s/agent.yaml": YAML}
    files |= {"src/app/j/agent.yaml": YAML + "subagents: {x: s}"} | {name: text for name, (text, _) in broken.items()}

    with pytest.raises(StartupError) as raised:
        build_programs(load_app(write_app(tmp_path, files)))

    assert sorted(problem.split(": ")[0] for problem in raised.value.problems) == sorted(broken)
    for problem in raised.value.problems:
        assert broken[problem.split(": ")[0]][1] in problem
