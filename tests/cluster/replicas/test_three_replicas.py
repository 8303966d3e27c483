"""Faults under one app with three replicas. Requests go straight to its Service and Pods, as on the node itself."""

import asyncio
import json
from contextlib import aclosing

import httpx
import pytest

from tests.client import Client, Turn, read_events
from tests.cluster.apps import App, as_admin, new_namespace
from tests.cluster.client import FAULT, run
from tests.cluster.database import STORAGE, sql, start_postgres
from tests.cluster.waiting import eventually
from tests.replicas.fleet import OK, result_of
from threadyard.testing import Script

pytestmark = pytest.mark.native

JOB = "echo x >> starts; until [ -e go ]; do sleep 0.5; done; echo ok"
AGENTS = {
    "coder": {"subagents": {"helper": "/helper"}},
    "helper": {"model": "gpt-5.4-mini", "description": "Helps.", "tools": {"allow": ["runBash"]}},
    "careful": {"model": "gpt-5.4-mini", "tools": {"approve": ["runBash"]}},
}


class Replicated(App):
    async def pods(self):
        pods = await self.cluster.list("Pod", self.namespace, labels="threadyard.dev/app=coder")
        return {pod["status"].get("podIP"): pod for pod in pods}

    async def at(self, address=None):
        address = address or (await self.cluster.get("Service", "coder", self.namespace))["spec"]["clusterIP"]
        return Client(f"http://{address}:8000", await self.token(), timeout=120)

    async def signal(self, pod, name):
        await run(FAULT, "signal", pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2], name)

    async def owners(self):
        statement = "SELECT DISTINCT url FROM yard.threads t JOIN yard.replicas r ON r.id = owner WHERE status = 'busy'"
        return await sql(self.cluster, self.namespace, statement)

    async def sh(self, thread, script):
        return (await (await eventually(lambda: self.sandbox_of(thread))).sh(script)).stdout

    async def started(self, *threads):
        for thread in threads:
            await self.sh(thread, "until [ -s starts ]; do sleep 0.1; done")

    async def finish(self, api, *threads):
        """Each thread's command ran once, and its turn is whole."""
        for thread in threads:
            await self.sh(thread, "touch go")
        for thread in threads:
            assert await result_of(api, thread) == OK, thread
            assert await self.sh(thread, "cat starts") == "x\n", thread


@pytest.fixture(scope="module")
def deployed(model_env):
    async def create(cluster):
        namespace = await new_namespace(cluster)
        await start_postgres(cluster, namespace)
        storage = {"postgres": STORAGE["postgres"] | {"schema": "yard"}}
        # The policy admits nobody but the replicas themselves.
        runtime = {"drainTimeout": "2s", "networkPolicy": {}}
        spec = {"env": model_env, "agents": AGENTS, "runtime": runtime, "storage": storage}
        # On two cores, a rollout under twenty commands can outlast the default.
        sandbox = {"commandTimeout": "5m"}
        return await App(cluster, "coder", namespace).create(replicas=3, sandbox=sandbox, **spec)

    async def remove(cluster):
        made.cluster = cluster
        await made.remove()
        await cluster.delete("Namespace", made.namespace)

    made = as_admin(create)
    yield made
    as_admin(remove)


@pytest.fixture
async def app(cluster, deployed, cluster_model):
    script = Script().user("the job").call("runBash", command=JOB).reply("Done.")
    script = script.user("delegate").call("task", subagent="helper", input="as a child").reply("Done.")
    script = script.user("as a child").call("runBash", command=JOB).reply("", quote_result=True)
    await cluster_model.add(script.user("think first").hold("thought").call("runBash", command=JOB).reply("Done."))
    app = Replicated(cluster, deployed.name, deployed.namespace)
    app.sandbox_ns = deployed.sandbox_ns
    await app.because("Ready", timeout=180)
    return app


async def begin(api, thread, text="the job"):
    async with api.watch(thread, text):
        pass


async def test_under_a_policy_that_admits_nobody_a_replica_reaches_anothers_api_and_no_other_port(cluster, app):
    (_, pod), (other, _), _ = (await app.pods()).items()

    async def connects(port):
        command = ["python", "-c", f"import socket; socket.create_connection(('{other}', {port}), 1)"]
        return (await cluster.exec(pod["metadata"]["name"], app.namespace, *command, check=False)).returncode == 0

    await eventually(lambda: connects(8000))
    assert not await connects(9090)


async def test_one_owner_is_killed_and_another_frozen_while_the_operator_is_down(cluster, app, operator, cluster_model):
    (killed, killed_pod), (frozen, frozen_pod), (other, _) = (await app.pods()).items()
    async with await app.at(killed) as first, await app.at(frozen) as second, await app.at(other) as api:
        for thread, text in {
            "command": "the job",
            "subagent": "delegate",
            "evicted": "the job",
            "model": "think first",
        }.items():
            await begin(first, thread, text)
        await begin(second, "frozen")
        prompts = (await first.turn("approval", "the job", route="/careful#agent")).all("interrupt")
        resuming = asyncio.create_task(api.resume("approval", prompts, "once"))
        await app.started("command", "subagent", "evicted", "frozen", "approval")
        evicted = (await (await app.sandbox_of("evicted")).phase("Running"))["podName"]
        (await cluster_model.http.get("/holds/thought")).raise_for_status()

        async with operator.stopped():
            await app.signal(killed_pod, "SIGKILL")
            await app.signal(frozen_pod, "SIGSTOP")
            await cluster.delete("Pod", evicted, app.sandbox_ns)
            try:
                assert (await resuming)[-1] == ("detached", {"reason": "handover"})
                await app.finish(api, "command", "subagent", "approval", "frozen")
            finally:
                await app.signal(frozen_pod, "SIGCONT")

        await cluster_model.http.post("/holds/thought/release")
        await app.finish(second, "model", "frozen")
        assert (await result_of(api, "evicted")).startswith("Outcome unknown")
        assert (await cluster_model.bash(api, "evicted", "cat starts"))["stdout"] == "x\n"


async def test_a_turn_outlives_restarts_of_postgres_and_the_api_server_and_is_told_of_a_lost_pod(
    cluster, app, cluster_model
):
    async with await app.at() as api:
        turns = {thread: asyncio.create_task(api.turn(thread, "the job")) for thread in ("outage", "lost")}
        await app.started(*turns)

        await cluster.delete("Pod", (await (await app.sandbox_of("lost")).phase("Running"))["podName"], app.sandbox_ns)
        assert (await turns["lost"]).result["output"].startswith("Outcome unknown")
        assert (await cluster_model.bash(api, "lost", "cat starts"))["stdout"] == "x\n"

        await app.signal(await cluster.get("Pod", "db", app.namespace), "SIGKILL")
        await cluster.restart_api_server()
        await eventually(lambda: app.sh("outage", "echo up"))
        await app.finish(api, "outage")
        assert (await turns["outage"]).text == "Done."


async def follow(first, api, thread):
    """As a client should: after `detached`, reattach."""
    async with first:
        turn = await first.turn(thread, "the job")
    while turn[-1].name == "detached":
        try:
            response = await api.send(api.build_request("GET", f"/threads/{thread}/runs/stream"), stream=True)
        except (httpx.RemoteProtocolError, httpx.ReadError):
            # A kept connection whose Pod has just stopped is the only failure allowed.
            continue
        async with aclosing(response):
            assert response.status_code == 200, await response.aread()
            turn = Turn([event async for event in read_events(response)])
    return turn


@pytest.mark.slow
async def test_a_rolling_update_and_a_scale_down_under_twenty_streams(cluster, app):
    threads, before = [f"roll-{number}" for number in range(20)], await app.pods()
    async with await app.at() as api:
        # Each begins at a chosen Pod, since a new Service may list only some of them yet.
        firsts = [await app.at([*before][number % 3]) for number in range(20)]
        streams = [
            asyncio.create_task(follow(first, api, thread)) for first, thread in zip(firsts, threads, strict=True)
        ]
        await app.started(*threads)
        assert len(await app.owners()) == 3

        await app.change(runtime={"annotations": {"example.com/release": "2"}})
        await eventually(app.pods, lambda pods: not pods.keys() & before.keys(), timeout=180)
        await cluster.kubectl("scale", "agentapp/coder", "--replicas=1", "--namespace", app.namespace)
        [left] = await eventually(app.pods, lambda pods: len(pods) == 1)

        await eventually(app.owners, lambda owners: owners == [f"http://{left}:8000"])
        await app.finish(api, *threads)
        assert [turn[-1].name for turn in await asyncio.gather(*streams)] == ["done"] * 20
    scale = json.loads(
        (await cluster.kubectl("get", "--raw", await cluster.path("AgentApp", "coder/scale", app.namespace))).stdout
    )
    assert (
        scale["status"]["replicas"]
        == len(await cluster.list("Pod", app.namespace, labels=scale["status"]["selector"]))
        == 1
    )
