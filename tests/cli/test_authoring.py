import json
import subprocess
import sys

import pytest
import yaml

from tests.cli.running import cli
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


def test_generated_types_let_mypy_check_tool_calls_and_verify_notices_when_they_are_stale(tmp_path):
    write_app(tmp_path, TYPED)
    cli(tmp_path, "typegen")
    route = tmp_path / "src/app/(shop)/orders/index.py"
    wrong = route.read_text().replace("ids=[input['id']]", "ids='7'")
    write_app(tmp_path, {"src/right.py": route.read_text(), "src/wrong.py": wrong})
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
        "tool_types.pyi",
    ]
    [fault] = [
        line
        for line in subprocess.run(
            mypy, cwd=tmp_path / "src", capture_output=True, text=True, check=False
        ).stdout.splitlines()
        if "error:" in line
    ]

    assert fault.startswith('wrong.py:5: error: Argument "ids"')
    assert (
        json.loads((tmp_path / ".threadyard/schemas.json").read_text())["/orders#workflow"]["tools"][0]["name"]
        == "find"
    )
    assert cli(tmp_path, "run", str(route.relative_to(tmp_path)), stdin='{"id": 7}').stdout == "7\n"
    write_app(tmp_path, {"src/tools/other.py": "def other() -> None: ..."})
    assert "out of date" in cli(tmp_path, "verify", status=1).stdout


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
    agent = "model: gpt-5.4-mini\nmemory: {scope: [route]}\ntools: {approve: [readFile]}"
    hooks = {"src/middleware.py": "def middleware(request): ...", "src/thread_access.py": "def fallback(request): ..."}
    write_app(tmp_path, CODER | hooks | {"threadyard.yaml": JWT, "src/app/coder/agent.yaml": agent})

    refusal = cli(tmp_path, "build", "--target", "langgraph", status=1).stderr

    for cause in ("middleware.py", "thread_access.py", "auth.jwt", "workspace/", "memory", "approvals"):
        assert cause in refusal
    assert not (tmp_path / "langgraph.json").exists()


@pytest.mark.parametrize(("command", "page"), [("docs", "memory.md"), ("add", "pgvector")])
def test_the_bundled_pages_are_listed_and_printed(tmp_path, command, page):
    assert page.removesuffix(".md") in cli(tmp_path, command, "../secret", status=2).stderr
    assert cli(tmp_path, command, page).stdout.startswith("# ")
