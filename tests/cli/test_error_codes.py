"""The codes of the errors that stop start-up."""

import json
import re
import socket
import sqlite3
from contextlib import closing
from typing import get_args

import pytest

from tests.cli.running import cli
from tests.manual import text_of
from tests.serving import CODER, write_app
from threadyard import errors
from threadyard.storage.database import STATE_FILE, open_database

AGENT = "model: gpt-5.4-mini\n"
BROKEN = {
    "src/app/syntax/index.py": ("def (", "invalid_route"),
    "src/app/flow/index.py": ("def workflow(): ...", "invalid_route"),
    "src/app/model/agent.yaml": ("model: unheard-of", "invalid_model"),
    "src/app/scope/agent.yaml": (AGENT + "tools: {deny: [nothing]}", "invalid_tool_policy"),
    "src/app/parent/agent.yaml": (AGENT + "subagents: {child: /nowhere}", "invalid_subagent"),
    "src/app/coder/tools/unloaded.py": ("1 / 0", "invalid_tool"),
    "src/app/coder/tools/untyped.py": ("def untyped(*anything): ...", "invalid_tool"),
    "src/app/coder/skills/bare/SKILL.md": ("No front matter.", "invalid_skill"),
    "src/app/coder/memory.py": ("1 / 0", "invalid_memory"),
    "src/middleware.py": ("1 / 0", "invalid_hook"),
    "src/thread_access.py": ("", "invalid_hook"),
    "src/sandbox.py": ("", "invalid_hook"),
    "langgraph.json": ("{", "invalid_langgraph_json"),
}


def test_the_manual_gives_every_code_a_cause_and_a_way_out():
    rows = re.findall(r"^\| `(\w+)` \| .+ \| .+ \|$", text_of("error-codes.md"), re.MULTILINE)
    assert rows == list(get_args(errors.Code))


def test_each_of_several_problems_keeps_its_own_code(tmp_path):
    write_app(tmp_path, CODER | {name: content for name, (content, _) in BROKEN.items()})

    done = cli(tmp_path, "check", "--json", status=1)

    report = json.loads(done.stdout)
    found = list(zip(report["problems"], report["codes"], strict=True))
    assert {problem.partition(":")[0]: code for problem, code in found} == {
        name: code for name, (_, code) in BROKEN.items()
    }
    lines = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    assert lines == [f"error: {problem} [{code}]" for problem, code in found]
    checks = json.loads(cli(tmp_path, "verify", "--json", status=1).stdout)["checks"]
    assert [(each["message"], each["code"]) for each in checks if each["status"] == "failed"] == found


@pytest.mark.parametrize(
    ("files", "variables", "code"),
    [
        ({}, {}, "no_routes"),
        (CODER, {"THREADYARD_DRAIN_TIMEOUT": "soon"}, "invalid_environment"),
        (CODER | {"threadyard.yaml": "unknown: 1"}, {}, "invalid_config"),
        (CODER | {"threadyard.yaml": "server: {cors: {origins: ['*'], credentials: true}}"}, {}, "invalid_config"),
        (CODER | {"threadyard.yaml": "auth: {jwt: {issuer: me, audience: yard}}"}, {}, "invalid_auth"),
        (CODER, {"DATABASE_URL": "mysql://127.0.0.1/a"}, "database_unavailable"),
        (CODER | {"src/sandbox.py": "def provider(state_dir): ..."}, {}, "invalid_hook"),
    ],
)
def test_a_server_that_cannot_start_gives_the_code(tmp_path, files, variables, code):
    done = cli(write_app(tmp_path, files), "start", "--port", "0", status=2, **variables)
    assert re.fullmatch(rf"error: .+ \[{code}\]", done.stderr.splitlines()[-1])


def test_a_taken_port_has_its_code(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli(write_app(tmp_path, CODER), "start", "--port", str(taken.getsockname()[1]), status=2)
    assert done.stderr.endswith(" [port_unavailable]\n")


async def test_a_database_that_is_in_use_or_too_new_is_told_from_one_that_is_unavailable(tmp_path):
    async def refusal():
        with pytest.raises(errors.StartupError) as raised:
            async with open_database(tmp_path):
                pass
        return [errors.code_of(problem) for problem in raised.value.problems]

    async with open_database(tmp_path):
        assert await refusal() == ["database_in_use"]
    with closing(sqlite3.connect(tmp_path / STATE_FILE)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    assert await refusal() == ["database_too_new"]
    (tmp_path / STATE_FILE).write_text("This is not a database, whatever its name says.")
    assert await refusal() == ["database_unavailable"]
