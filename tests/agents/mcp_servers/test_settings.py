"""What an author may write under mcpServers, and what start-up says to the rest."""

import json
import subprocess
import sys

import pytest

from tests.serving import write_app
from threadyard.agents.capabilities import mcp
from threadyard.agents.programs.builder import build_programs
from threadyard.agents.tools.mcp.endpoint import BadEndpoint, endpoint_of
from threadyard.cli.apps.verify import _examine_app
from threadyard.errors import StartupError
from threadyard.loading.app import load_app
from threadyard.server.settings import read_settings
from threadyard.specs.mcp import McpServer

URL = {"url": "https://tickets.test/mcp"}


def written(root, servers, **tools):
    agent = {"model": "gpt-5.4-mini", "mcpServers": servers, "tools": tools}
    return write_app(root, {"src/app/coder/agent.yaml": json.dumps(agent)})


@pytest.mark.parametrize(
    ("servers", "tools", "problem"),
    [
        ({"a": {}}, {}, "mcpServers.a: set either url"),
        ({"a": URL | {"command": "x"}}, {}, "mcpServers.a: set either url"),
        ({"a": URL | {"type": "sse"}}, {}, "sse is MCP's old transport"),
        ({"a": URL | {"type": "stdio"}}, {}, "go with command"),
        ({"a": URL | {"env": {"A": "b"}}}, {}, "go with command"),
        ({"a": {"command": "x", "headers": {"a": "b"}}}, {}, "go with url"),
        ({"a": URL | {"disabled": True}}, {}, "disabled is not supported. Remove the server"),
        ({"a": URL | {"autoApprove": ["get"]}}, {}, "tools.approve"),
        ({"a": URL | {"timeout": 60}}, {}, "timeout"),
        ({"a": {"url": "ftp://tickets.test"}}, {}, "must begin with http"),
        ({"a": URL | {"headers": {"a b": "c"}}}, {}, "a header's name"),
        ({"a": URL | {"headers": {"a": "${input:token}"}}}, {}, "write a variable as"),
        ({"a": {"command": "x", "env": {"KEY": "${KEY}"}}}, {}, "variables never enter a sandbox"),
        ({"a": {"command": "x", "env": {"A; rm": ""}}}, {}, "a variable's name"),
        ({"a": {"command": "x"}}, {}, "this app has none. Add a workspace/ folder"),
        ({"1a": URL}, {}, "it must be a letter"),
        ({"a": URL, "a_b": URL}, {}, "could be taken for those of a"),
        ({"a": URL}, {"deny": ["b_tool"]}, "names b_tool, which is not a tool of this route"),
        ({"a": URL}, {"deny": ["*"]}, "a_<tool>"),
        ({"a": URL}, {"approve": ["a_labels.set"]}, "Did you mean a_labels_set?"),
        ({"a": URL}, {"approve": ["a_*_all"]}, "Name each tool in full"),
    ],
)
def test_a_mistake_stops_start_up(tmp_path, servers, tools, problem):
    with pytest.raises(StartupError) as raised:
        build_programs(load_app(written(tmp_path, servers, **tools)))

    assert problem in str(raised.value)


def test_a_missing_sdk_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(mcp, "find_spec", lambda name: None)

    with pytest.raises(StartupError, match=r"pip install 'threadyard\[mcp\]'"):
        build_programs(load_app(written(tmp_path, {"a": URL})))


@pytest.mark.slow
def test_an_agent_without_servers_does_not_import_the_sdk():
    code = "import sys, threadyard.server.hosting.assembly; sys.exit('mcp' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_verify_names_a_variable_that_is_not_set(tmp_path):
    root = written(tmp_path, {"a": URL | {"headers": {"a": "${NO_SUCH_NAME} ${NOR_THIS:-}"}}})

    findings = [(each.status, each.message) for each in _examine_app(read_settings(root, {})) if "MCP" in each.message]
    assert findings == [("warning", "NO_SUCH_NAME is not set, so the MCP server a will fail. Put it in .env.")]


def test_what_counts_as_a_secret():
    headers = {"X-Api-Key": "written-here", "X-Team": "${TEAM}", "X-Region": "antarctica", "X-Short": "${SHORT}"}
    spec = McpServer(url="https://${HOST}/${PATH_KEY}?api_key=in-the-query", headers=headers)
    environment = {"HOST": "tickets.test", "PATH_KEY": "in-the-path", "TEAM": "${HOST}-team", "SHORT": "1"}

    endpoint = endpoint_of(spec, environment)
    assert endpoint.secrets == {"written-here", "in-the-path", "in-the-query", "${HOST}-team"}
    assert "written-here" not in repr([spec, endpoint])


def test_a_value_cannot_add_a_header():
    with pytest.raises(BadEndpoint, match=r"^its header a has a line break or a character that is not ASCII$"):
        endpoint_of(McpServer(**URL, headers={"a": "${A}"}), {"A": "b\r\nc: d"})


@pytest.mark.parametrize(
    ("pasted", "clean"),
    [
        (URL | {"type": "streamableHttp", "env": {}, "disabled": False, "autoApprove": []}, URL | {"type": "http"}),
        (URL | {"transport": "streamable_http", "description": "Tickets"}, URL | {"type": "http"}),
        (
            {"command": "x", "args": ["-p", 3000], "env": {"N": 1}, "transport": "stdio"},
            {"command": "x", "args": ["-p", "3000"], "env": {"N": "1"}, "type": "stdio"},
        ),
    ],
)
def test_another_products_settings_are_read_as_ours(pasted, clean):
    assert McpServer.model_validate(pasted) == McpServer.model_validate(clean)
