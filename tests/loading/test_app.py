import pytest

from tests.serving import write_app
from threadyard.loading.app import load_app
from threadyard.specs.agent import AgentSpec
from threadyard.specs.deployed import DeployedApp

YAML = "model: m\nsystemPrompt: |\n  Première ligne.\n  Seconde.\n"
PYTHON = "from threadyard import Agent\nagent = Agent(model='m')\n"


def deployed(agents):
    sandbox = {"namespace": "n", "startupTimeout": "1m", "commandTimeout": "1m", "idleTimeout": "1m"}
    return DeployedApp(name="a", namespace="n", agents=agents, auth={"mode": "none"}, sandbox=sandbox)


def problems(root, files, declared=None):
    return load_app(write_app(root, files), declared and deployed(declared)).problems


def test_a_routes_key_is_its_folder_without_the_groups(tmp_path):
    files = {
        "src/app/agent.yaml": YAML,
        "src/app/(public)/help/(old)/[tenant]/index.py": PYTHON,
        "src/app/.hidden/agent.yaml": YAML,
        "src/app/_draft/agent.yaml": YAML,
        "src/app/empty/": "",
    }

    app = load_app(write_app(tmp_path, files), deployed({"declared": AgentSpec(model="m")}))

    assert set(app.routes) == {"/#agent", "/help/[tenant]#agent", "/declared#agent"}


def test_each_route_imports_its_own_neighbours(tmp_path):
    index = "from threadyard import Agent\nfrom .prompt import TEXT\nagent = Agent(model='m', system_prompt=TEXT)\n"
    files = {f"src/app/{name}/index.py": index for name in "ab"}
    files |= {f"src/app/{name}/prompt.py": f"TEXT = '{name}'" for name in "ab"}

    routes = load_app(write_app(tmp_path, files)).routes

    assert [route.entry.system_prompt for route in routes.values()] == ["a", "b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_agent_yaml_means_the_same_however_it_was_saved(tmp_path, encoding, newline):
    write_app(tmp_path, {"src/app/a/agent.yaml": YAML.replace("\n", newline).encode(encoding)})

    assert load_app(tmp_path).routes["/a#agent"].entry.system_prompt == "Première ligne.\nSeconde.\n"


def test_all_broken_routes_are_listed_together_with_their_causes(tmp_path):
    broken = {
        "a/agent.yaml": ("model: [", "not valid YAML: line 1"),
        "b/agent.yaml": ("", "model: gpt-5.4-mini"),
        "c/agent.yaml": ("model: m\nsystem_prompt: x", "The keys are model, provider, api"),
        "d/agent.yaml": (b"model: caf\xe9 au lait", "UTF-8"),
        "e/index.py": ("\nimport no_such_module", "line 2: ModuleNotFoundError"),
        "f/index.py": ("def (", "SyntaxError"),
        "g/index.py": ("x = 1", "defines no agent"),
        "h/index.py": ("agent = 'gpt'", "agent is a str"),
        "i/index.py": ("from threadyard import Agent\nagent = Agent()", "line 2: Agent: model: Field required"),
        "j/index.py": ("raise SystemExit(0)", "SystemExit"),
    }

    found = problems(tmp_path, {f"src/app/{name}": content for name, (content, _) in broken.items()})

    for problem, (name, (_, cause)) in zip(found, broken.items(), strict=True):
        assert problem.startswith(f"src/app/{name}: ")
        assert cause in problem


@pytest.mark.parametrize("other", ["src/app/(group)/a/agent.yaml", "src/app/a/index.py"])
def test_two_definitions_of_a_route_name_each_other(tmp_path, other):
    [problem] = problems(tmp_path, {"src/app/a/agent.yaml": YAML, other: PYTHON if other.endswith("py") else YAML})

    assert other in problem
    assert "src/app/a/agent.yaml" in problem


def test_a_declared_agent_may_not_shadow_a_route_in_the_folder(tmp_path):
    [problem] = problems(tmp_path, {"src/app/a/agent.yaml": YAML}, {"a": AgentSpec(model="m")})

    assert "spec.agents.a" in problem


def test_an_empty_folder_is_an_app_only_with_declared_agents(tmp_path):
    assert "has no routes" in problems(tmp_path, {})[0]
    assert list(load_app(tmp_path, deployed({"a": AgentSpec(model="m")})).routes) == ["/a#agent"]


@pytest.mark.parametrize("name", ["agent.yml", "Agent.yaml"])
def test_a_misnamed_entry_file_is_reported(tmp_path, name):
    [problem] = problems(tmp_path, {"src/app/a/agent.yaml": YAML, f"src/app/b/{name}": YAML})

    assert problem.startswith(f"src/app/b/{name}: ")
    assert "agent.yaml" in problem


def test_a_symlinked_folder_is_reported_if_it_holds_a_route(tmp_path):
    write_app(tmp_path, {"src/app/a/agent.yaml": YAML, "elsewhere/deep/agent.yaml": YAML, "prompts/a.txt": ""})
    (tmp_path / "src/app/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "src/app/a/prompts").symlink_to(tmp_path / "prompts")

    [problem] = problems(tmp_path, {})

    assert problem.startswith("src/app/b: is a symlink")


def test_a_repeated_key_is_reported_with_its_line(tmp_path):
    [problem] = problems(tmp_path, {"src/app/a/agent.yaml": "model: a\n'model': b\n"})

    assert "line 2: the key model appears twice" in problem
