"""MCP servers of a declared agent: one at a URL with a header from a Secret, and one in the thread's Pod."""

import json
import re

import pytest
import yaml

from tests.agents.mcp_servers.servers import COUNTER, PLAIN
from tests.cluster.agentapp.test_validation import dry_run
from tests.cluster.apps import App, app_manifest
from tests.cluster.client import ApiError
from tests.cluster.images import SANDBOX_IMAGE, THREADYARD_IMAGE
from tests.cluster.waiting import eventually
from tests.manual import app_of, text_of
from threadyard.testing import Script

TOKEN = "from-the-secret"
TICKETS = f"""
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("tickets")

@server.tool(structured_output=False)
def whoami(ctx: Context) -> str:
    given = ctx.headers["authorization"]
    return f"{{given == 'Bearer {TOKEN}'}}: {{given}}"

server.run("streamable-http", host="0.0.0.0", port=8000)
"""


def agents(**servers):
    return {"coder": {"model": "gpt-5.4-mini", "mcpServers": servers}}


async def output_of(model, client, thread, tool):
    return (await model.call(client, thread, tool)).result["output"]


async def until_no_sandbox(app):
    for kind in ("Pod", "PersistentVolumeClaim", "SandboxThread"):
        await eventually(lambda kind=kind: app.cluster.list(kind, app.sandbox_ns), lambda found: not found, what=kind)


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({}, "set either url"),
        ({"url": "http://a", "command": "a"}, "set either url"),
        ({"url": "http://a", "type": "sse"}, "Unsupported value"),
        ({"url": "http://a", "args": []}, "go with command"),
        ({"command": "a", "type": "http"}, "go with url"),
    ],
)
async def test_a_bad_server_is_refused_at_apply(cluster, server, cause):
    with pytest.raises(ApiError, match=rf"mcpServers.a\b.*{cause}"):
        await dry_run(cluster, app_manifest(agents=agents(a=server)))


async def test_a_sandbox_server_costs_talk_no_sandbox_and_starts_again_after_a_sleep(
    make_app, model_env, cluster_model
):
    app = await make_app(env=model_env, agents=agents(counter=COUNTER), sandbox={"idleTimeout": "5s", "warm": 0})
    async with app.client() as client:
        await cluster_model.add(Script().user("only talk of MCP").reply("Gladly."))
        assert (await client.turn("talk", "only talk of MCP")).text == "Gladly."
        [request] = [each for each in await cluster_model.requests() if "only talk of MCP" in json.dumps(each)][-1:]
        assert "counter_count" in json.dumps(request["tools"])
        await until_no_sandbox(app)

        text = "count twice"
        await cluster_model.add(Script().user(text).call("counter_count").call("counter_count").reply("Done."))
        assert [each["output"] for each in (await client.turn("t", text)).results] == ["1", "2"]
        sandbox = await app.sandbox_of("t")
        await sandbox.until_parts((await sandbox.phase("Suspended"))["claimName"], {"PersistentVolumeClaim"})
        assert await output_of(cluster_model, client, "t", "counter_count") == "1"


@pytest.mark.slow
async def test_the_manuals_app_reaches_a_server_with_its_secret(cluster, namespace, make_app, model_env, cluster_model):
    ready = {"tcpSocket": {"port": 8000}, "periodSeconds": 1}
    container = {"name": "a", "image": THREADYARD_IMAGE, "command": ["python", "-c", TICKETS], "readinessProbe": ready}
    for kind, rest in {
        "Secret": {"stringData": {"token": f"{TOKEN}\n"}},
        "Pod": {"spec": {"containers": [container]}},
        "Service": {"spec": {"selector": {"app": "tickets"}, "ports": [{"port": 8000}]}},
    }.items():
        metadata = {"name": "tickets", "labels": {"app": "tickets"}}
        await cluster.apply({"apiVersion": "v1", "kind": kind, "metadata": metadata} | rest, namespace)
    spec = yaml.safe_load(re.search(r"```yaml\n(.*?)```", text_of("mcp.md"), re.DOTALL)[1])["spec"]
    # This image has the SDK, for the page's other server.
    spec["agents"]["support"]["mcpServers"]["tally"] = {"command": "python3", "args": ["tally.py"]}
    files = [{"path": "tally.py", "content": app_of("mcp.md")["workspace/tally.py"]}]
    sandbox = {"image": THREADYARD_IMAGE, "files": files}
    app = await make_app(agents=spec["agents"], env=[*model_env, *spec["env"]], sandbox=sandbox)
    await cluster.ready("Pod", "tickets", namespace)

    async with app.client() as client:
        client.route = "/support#agent"
        assert await output_of(cluster_model, client, "t", "tickets_whoami") == "True: [redacted]"
        for total in (2, 4):
            result = (await cluster_model.call(client, "t", "tally_add", amount=2)).result
            assert result["output"]["structuredContent"] == {"result": total}
        assert TOKEN not in (await cluster_model.bash(client, "t", "env; cat /proc/[0-9]*/environ"))["stdout"]
    assert TOKEN not in await cluster.logs("deployment/coder", namespace)


@pytest.mark.slow
async def test_a_sandbox_servers_faults_cost_one_result_each(cluster, make_app, model_env, cluster_model):
    plain = {"command": "python3", "args": ["plain.py"], "timeout": "20s"}
    sandbox = {"image": SANDBOX_IMAGE, "files": [{"path": "plain.py", "content": PLAIN}]}
    app = await make_app(env=model_env, agents=agents(plain=plain), sandbox=sandbox)
    async with app.client() as client:
        text = "é" * 200_000
        assert (await cluster_model.call(client, "t", "plain_echo", text=text)).result["output"] == text
        for tool, cause in (("crash", "out of cheese"), ("flood", "more than 8 MiB"), ("hang", "within 20s")):
            assert cause in await output_of(cluster_model, client, "t", f"plain_{tool}")
            assert await output_of(cluster_model, client, "t", "plain_count") == "1"

        sandbox = await app.sandbox_of("t")
        await sandbox.sh("rm hanging")
        async with client.watch("t", await cluster_model.asking_for("plain_hang")) as events:
            await sandbox.sh("until test -e hanging; do sleep 0.1; done")
            await cluster.delete("Pod", (await sandbox.phase("Running"))["podName"], app.sandbox_ns)
            [result] = [event.data async for event in events if event.name == "tool_result"]
        assert result["output"].startswith("Outcome unknown")
        assert await output_of(cluster_model, client, "t", "plain_count") == "1"


@pytest.mark.slow
async def test_a_variable_in_a_sandbox_servers_env_is_reported(cluster, namespace):
    await cluster.apply(app_manifest(agents=agents(a={"command": "a", "env": {"KEY": "${KEY}"}})), namespace)

    assert "never enter a sandbox" in (await App(cluster, "coder", namespace).because("InvalidSpec"))["message"]
