import ast
import json
import subprocess
import sys

import pytest
import yaml

from tests.cli.running import cli
from tests.manual import DOCS
from tests.serving import CODER, write_app
from threadyard.specs.agentapp import AgentAppSpec

TYPED = {
    "src/shapes.py": "from pydantic import BaseModel\n\n\nclass Order(BaseModel):\n    id: int\n",
    "src/tools/find.py": (
        "from shapes import Order\nfrom threadyard import Context\n\n\n"
        "async def find(ids: list[int], ctx: Context, exact: bool = True) -> Order | None:\n"
        "    return Order(id=ids[0])\n"
    ),
    "src/app/(shop)/orders/index.py": (
        "from tool_types import OrdersContext\n\n\n"
        "async def workflow(input: dict[str, int], ctx: OrdersContext) -> int:\n"
        "    order = await ctx.tools.find(ids=[input['id']])\n    return order.id if order else 0\n"
    ),
}
TEAM = "src/app/(shop)/[team]/[[...rest]]"
TYPED |= {
    f"{TEAM}/state.py": (
        "from pydantic import BaseModel\nfrom shapes import Order\n\n\n"
        "class State(BaseModel):\n    order: Order\n    count: int = 3\n"
    ),
    f"{TEAM}/index.py": (
        "from tool_types import TeamRestContext, TeamRestState\n\n\n"
        "async def workflow(state: TeamRestState, ctx: TeamRestContext) -> str:\n"
        "    return ctx.params['team'] * (state.count + state.order.id)\n"
    ),
    "src/app/help/[topic-id]/agent.yaml": "model: gpt-5.4-mini",
    "src/app/help/[topic-id]/tools/topic.py": (
        "from tool_types import HelpTopicIdSyncContext\n\n\n"
        "def topic(ctx: HelpTopicIdSyncContext) -> str:\n    return ctx.params['topic-id']\n"
    ),
    "src/app/plain/agent.yaml": "model: gpt-5.4-mini",
    "src/app/plain/state.py": "from pydantic import BaseModel\n\n\nclass State(BaseModel):\n    open: bool = True\n",
}
JWT = "auth: {jwt: {issuer: 'https://id.example.com', audience: yard}}\n"


def test_the_research_template_passes_its_tests_and_evals_with_no_key(tmp_path):
    cli(tmp_path, "new", "my app", "--template", "research")

    assert "2 passed" in cli(tmp_path, "test", "--cwd", "my app", "-q").stdout
    assert "PASS research quality" in cli(tmp_path / "my app", "eval").stdout
    assert "not an empty folder" in cli(tmp_path, "new", "my app", status=2).stderr


def test_check_lists_every_fault_and_tells_an_invalid_app_from_unreadable_settings(tmp_path):
    write_app(tmp_path, {"src/app/a/index.py": "def (", "src/app/b/agent.yaml": "model: unheard-of"})
    assert len(json.loads(cli(tmp_path, "check", "--json", status=1).stdout)["problems"]) == 2

    write_app(tmp_path, {"threadyard.yaml": "appDir: ../elsewhere"})
    assert "appDir" in cli(tmp_path, "check", status=2).stderr


def test_generated_types_let_mypy_check_tools_parameters_and_state_and_verify_notices_when_they_are_stale(tmp_path):
    write_app(tmp_path, TYPED)
    cli(tmp_path, "typegen")
    route = tmp_path / "src/app/(shop)/orders/index.py"
    wrong = route.read_text().replace("ids=[input['id']]", "ids='7'")
    write_app(tmp_path, {"src/right.py": route.read_text(), "src/wrong.py": wrong})
    team = (tmp_path / TEAM / "index.py").read_text()
    plain = "from tool_types import PlainState\n\nis_open: bool = PlainState().open\n"
    good = team + (tmp_path / "src/app/help/[topic-id]/tools/topic.py").read_text() + plain
    bad = good.replace("'team'", "'taem'").replace(".count", ".cuont").replace(": bool", ": str")
    write_app(tmp_path, {"src/good.py": good, "src/bad.py": bad})
    # Otherwise mypy spends most of a minute on the server and all that it imports.
    write_app(tmp_path, {"src/mypy.ini": "[mypy]\n[mypy-threadyard.embedding]\nfollow_imports = skip\n"})

    mypy = [
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--follow-imports=silent",
        "right.py",
        "wrong.py",
        "good.py",
        "bad.py",
        "tool_types.pyi",
    ]
    faults = [
        line
        for line in subprocess.run(
            mypy, cwd=tmp_path / "src", capture_output=True, text=True, check=False
        ).stdout.splitlines()
        if "error:" in line and "no-any-return" not in line
    ]

    expected = [("bad", '"cuont"'), ("bad", '"taem"'), ("bad", 'has type "bool"'), ("wrong", 'Argument "ids"')]
    assert len(faults) == len(expected), faults
    for file, words in expected:
        assert any(fault.startswith(file) and words in fault for fault in faults), faults
    given = '{"team": "a", "order": {"id": 1}}'
    assert cli(tmp_path, "run", f"{TEAM}/index.py", stdin=given).stdout == '"aaaa"\n'
    assert (
        json.loads((tmp_path / ".threadyard/schemas.json").read_text())["/orders#workflow"]["tools"][0]["name"]
        == "find"
    )
    assert cli(tmp_path, "run", str(route.relative_to(tmp_path)), stdin='{"id": 7}').stdout == "7\n"
    write_app(tmp_path, {"src/tools/other.py": "def other() -> None: ..."})
    assert "out of date" in cli(tmp_path, "verify", status=1).stdout


def test_a_stub_of_tools_alone_as_earlier_releases_wrote_is_a_warning_while_it_is_right(tmp_path):
    earlier = (
        "# Generated by threadyard typegen. Do not edit.\nimport threadyard\nimport typing\n\n"
        "class _TeamTools:\n    ...\n\n"
        "class TeamContext(threadyard.Context):\n    tools: _TeamTools  # type: ignore[assignment]\n"
    )
    files = {name: text for name, text in TYPED.items() if "/plain/" in name or name.endswith("agent.yaml")}
    files |= {"src/app/[team]/index.py": "async def workflow(input): ...", "src/tool_types.pyi": earlier}

    assert "warning  types: " in cli(write_app(tmp_path, files), "verify").stdout
    write_app(tmp_path, {"src/tools/other.py": "def other() -> None: ..."})
    assert "failed   types: " in cli(tmp_path, "verify", status=1).stdout


def test_a_route_that_is_named_like_a_keyword_has_a_stub_that_parses(tmp_path):
    write_app(tmp_path, {name.replace("plain", "return"): text for name, text in TYPED.items() if "/plain/" in name})

    cli(tmp_path, "typegen")

    assert ast.parse((tmp_path / "src/tool_types.pyi").read_text()).body[-1].name == "ReturnState"


def test_verify_reads_the_env_file_and_names_what_is_missing(tmp_path):
    files = {"src/app/other/agent.yaml": "model: claude-sonnet-5-6", ".env": b"\xef\xbb\xbfOPENAI_API_KEY='k'\r\n"}
    write_app(tmp_path, CODER | files)

    report = json.loads(cli(tmp_path, "verify", "--json", status=1, DATABASE_URL="postgresql://127.0.0.1:1/a").stdout)

    assert [(each["name"], each["status"]) for each in report["checks"]] == [
        ("app", "passed"),
        ("keys", "warning"),
        ("keys", "passed"),
        ("database", "failed"),
        ("sandbox", "warning"),
    ]


def test_a_container_build_carries_over_what_a_cluster_reads_elsewhere_and_never_drops_authentication(tmp_path):
    write_app(
        tmp_path,
        CODER | {"threadyard.yaml": f"name: 9 Lives\n{JWT}sandbox: {{docker: {{image: 'node:24'}}}}", "src/a.pem": ""},
    )

    assert "Left out src/a.pem" in cli(tmp_path, "build").stdout
    manifest = yaml.safe_load((tmp_path / "agentapp.yaml").read_text())
    spec = AgentAppSpec.model_validate(manifest["spec"])
    assert (manifest["metadata"]["name"], spec.auth.jwt.audience, spec.sandbox.image) == ("lives", "yard", "node:24")

    write_app(tmp_path, {"agentapp.yaml": "kind: AgentApp\nspec: {image: mine}", ".dockerignore": ".venv"})
    secrets, authentication = sorted(cli(tmp_path, "build", status=1).stderr.splitlines(), reverse=True)
    assert ("**/.env*" in secrets, "auth.jwt" in authentication) == (True, True)


def test_typegen_overwrites_no_file_of_the_authors(tmp_path):
    write_app(tmp_path, CODER | {"src/tool_types.py": "MINE = 1"})

    assert "your own file" in cli(tmp_path, "typegen", status=2).stderr


def test_the_langgraph_target_lists_all_that_it_cannot_serve_and_writes_nothing(tmp_path):
    agent = "model: gpt-5.4-mini\nmemory: {scope: [route]}\nmcpServers: {local: {command: serve}}"
    settings = f"{JWT}\nmemory: {{episodes: {{enabled: true}}}}"
    hooks = {"src/middleware.py": "def middleware(request): ...", "src/thread_access.py": "def fallback(request): ..."}
    write_app(tmp_path, CODER | hooks | {"threadyard.yaml": settings, "src/app/coder/agent.yaml": agent})

    refusal = cli(tmp_path, "build", "--target", "langgraph", status=1).stderr

    for cause in ("middleware.py", "thread_access.py", "auth.jwt", "memory.episodes", "MCP server"):
        assert cause in refusal
    assert not (tmp_path / "langgraph.json").exists()


def test_the_langgraph_target_names_the_apps_file_of_variables(tmp_path):
    files = {"threadyard.yaml": "env: local.vars", "local.vars": "", ".env": "", "langgraph.json": '{"env": ".env"}'}

    cli(write_app(tmp_path, CODER | files), "build", "--target", "langgraph")

    assert '"env": "local.vars"' in (tmp_path / "langgraph.json").read_text()


RELEASED_PAGES = """ag-ui agentapp api apps architecture authentication benchmarks cli commands context differences
embedding evals failure-modes inspector install langgraph memory middleware models observability permissions planning
routes sandboxthread scaling scripted-model security skills storage streams subagents test-cluster testing tools
troubleshooting tutorial untested workspace"""


def test_each_page_has_a_name_of_its_own_and_the_released_names_remain(tmp_path):
    listed = [line.split()[0] for line in cli(tmp_path, "docs").stdout.splitlines()]
    assert listed == sorted(page.stem for page in DOCS.rglob("*.md"))
    assert set(RELEASED_PAGES.split()) <= set(listed)


@pytest.mark.parametrize(("command", "page"), [("docs", "memory.md"), ("add", "pgvector")])
def test_the_bundled_pages_are_listed_and_printed(tmp_path, command, page):
    assert page.removesuffix(".md") in cli(tmp_path, command, "../secret", status=2).stderr
    assert cli(tmp_path, command, page).stdout.startswith("# ")


def test_check_warns_of_a_misspelt_model_and_of_settings_that_are_still_typescript(tmp_path):
    files = {"src/app/coder/agent.yaml": "model: gpt-5.4-mimi\n", "b4.config.ts": ""}

    misspelt, unused = cli(write_app(tmp_path, files), "check").stderr.splitlines()

    assert "gpt-5.4-mini" in misspelt
    assert unused.startswith("warning: b4.config.ts is not read.")
