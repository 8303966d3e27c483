"""AgentApps and SandboxThreads for tests, under the installed operator."""

import asyncio
import base64
import contextlib
import os
import secrets
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.client import Client
from tests.cluster.client import Cluster
from tests.cluster.images import BUSYBOX_IMAGE, THREADYARD_IMAGE
from tests.cluster.waiting import eventually
from threadyard.testing import Script

API_VERSION = "threadyard.dev/v1alpha1"
MODEL_KEY = "sk-test-model-key"
SET_KINDS = ("Pod", "PersistentVolumeClaim", "NetworkPolicy")
# Two cores hold only so many requests of 100m.
SMALL = {"requests": {"cpu": "1m", "memory": "8Mi"}}


def from_now(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def condition(item, type_="Ready"):
    """The condition, once the status describes the current spec."""
    assert item, "the object does not exist"
    assert item["status"]["observedGeneration"] == item["metadata"]["generation"]
    return {each["type"]: each for each in item["status"]["conditions"]}[type_]


def merged(base, change):
    both = {key: merged(base[key], value) for key, value in change.items() if isinstance(base.get(key), dict) and value}
    return base | change | both


def app_manifest(name="coder", **spec):
    agents = {"coder": {"model": "gpt-5.4-mini", "systemPrompt": "You write code."}}
    defaults = {
        "agents": agents,
        "permissions": {"allow": {"bash": ["*"]}},
        "runtime": {"resources": SMALL},
        "sandbox": {"image": BUSYBOX_IMAGE, "resources": SMALL},
    }
    return {"apiVersion": API_VERSION, "kind": "AgentApp", "metadata": {"name": name}, "spec": merged(defaults, spec)}


def thread_manifest(name, **spec):
    metadata = {"name": name}
    return {"apiVersion": API_VERSION, "kind": "SandboxThread", "metadata": metadata, "spec": {"threadId": name} | spec}


class Resource:
    kind = ""

    def __init__(self, cluster, name, namespace):
        self.cluster, self.name, self.namespace = cluster, name, namespace

    async def get(self):
        return await self.cluster.get(self.kind, self.name, self.namespace)

    async def change(self, **spec):
        return await self.cluster.patch(self.kind, self.name, self.namespace, {"spec": spec})

    async def delete(self):
        await self.cluster.delete(self.kind, self.name, self.namespace)

    async def because(self, reason, type_="Ready", timeout=60):
        """Waits until a condition has this reason, and returns the condition."""
        what = f"{self.name}'s {type_} to be {reason}"
        item = await eventually(
            self.get, lambda it: condition(it, type_)["reason"] == reason, timeout=timeout, what=what
        )
        return condition(item, type_)

    async def event(self, reason):
        return await event(self.cluster, self.namespace, self.name, reason)


async def event(cluster, namespace, about, reason):
    async def matching():
        events = await cluster.list("Event", namespace)
        return [each for each in events if (each["involvedObject"]["name"], each["reason"]) == (about, reason)]

    return (await eventually(matching, what=f"the Event {reason} about {about}"))[0]


class Sandbox(Resource):
    """A SandboxThread, driven directly."""

    kind = "SandboxThread"

    async def create(self, **spec):
        await self.cluster.apply(thread_manifest(self.name, **spec), self.namespace)
        return self

    async def phase(self, phase, timeout=120):
        """Waits for a phase at the current generation, and returns the status."""

        def reached(item):
            return condition(item) and item["status"]["phase"] == phase

        return (await eventually(self.get, reached, timeout=timeout, what=f"{self.name} to be {phase}"))["status"]

    async def sh(self, script, check=True):
        pod = (await self.phase("Running"))["podName"]
        return await self.cluster.exec(pod, self.namespace, "sh", "-c", script, check=check)

    async def sleep(self):
        await self.change(activeUntil=from_now(-1))
        status = await self.phase("Suspended")
        await self.until_parts(status["claimName"], {"PersistentVolumeClaim"})
        return status

    async def wake(self):
        await self.change(activeUntil=from_now(600))
        return await self.phase("Running")

    async def parts(self, name):
        return {kind for kind in SET_KINDS if await self.cluster.get(kind, name, self.namespace)}

    async def until_parts(self, name, kinds=frozenset()):
        """Waits until just these kinds are left of the Pod, PVC and policy of that name."""
        await eventually(
            lambda: self.parts(name), lambda left: left == kinds, what=f"{set(kinds)} to be left of {name}"
        )


class App(Resource):
    kind = "AgentApp"
    sandbox_ns = None

    async def create(self, **spec):
        """Applies the app, and waits until its sandbox namespace is ready. With replicas=0 there is no runtime."""
        await self.cluster.apply(app_manifest(self.name, **spec), self.namespace)
        await self.because("Prepared", "SandboxesReady")
        self.sandbox_ns = (await self.get())["status"]["sandboxNamespace"]
        return self

    async def sandbox(self, name="one", **spec):
        return await Sandbox(self.cluster, name, self.sandbox_ns).create(**spec)

    async def sandbox_of(self, thread_id):
        """The SandboxThread that the runtime last made for a thread."""
        found = [
            it
            for it in await self.cluster.list("SandboxThread", self.sandbox_ns)
            if it["spec"]["threadId"] == thread_id
        ]
        assert found, f"no SandboxThread for {thread_id}"
        newest = max(found, key=lambda item: item["metadata"]["creationTimestamp"])
        return Sandbox(self.cluster, newest["metadata"]["name"], self.sandbox_ns)

    async def token(self):
        secret = await self.cluster.get("Secret", f"{self.name}-auth", self.namespace)
        return base64.b64decode(secret["data"]["token"]).decode()

    @contextlib.asynccontextmanager
    async def client(self):
        await self.because("Ready", timeout=180)
        async with (
            self.cluster.port_forward(f"service/{self.name}", self.namespace, 8000) as url,
            Client(url, await self.token()) as client,
        ):
            yield client

    async def remove(self):
        """Leaves nothing behind, whatever the deletion policy."""
        await self.delete()
        if self.sandbox_ns:
            await self.cluster.delete("Namespace", self.sandbox_ns)


def as_admin(action):
    """Runs `action(cluster)` from a fixture that outlives a test's event loop."""

    async def connected():
        async with Cluster.connect(os.environ["THREADYARD_TEST_KUBECONFIG"]) as cluster:
            return await action(cluster)

    return asyncio.run(connected())


async def new_namespace(cluster):
    name = f"test-{secrets.token_hex(4)}"
    await cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    await eventually(lambda: cluster.get("ServiceAccount", "default", name))
    return name


@pytest.fixture
async def make_app(cluster, namespace):
    """`await make_app(replicas=0, sandbox={...})`: an app in the test's namespace, removed afterwards."""
    apps = []

    async def make(name="coder", **spec):
        apps.append(app := App(cluster, name, namespace))
        return await app.create(**spec)

    yield make
    for app in apps:
        await app.remove()


@pytest.fixture(scope="session")
def model_namespace():
    """Where the scripted model runs, as the Pod and Service `model`."""

    async def start(cluster):
        namespace = await new_namespace(cluster)
        command = ["python", "-m", "threadyard.testing", "--host", "0.0.0.0", "--port", "8000", "--api-key", MODEL_KEY]
        ready = {"httpGet": {"path": "/healthz", "port": 8000}, "periodSeconds": 1}
        container = {"name": "model", "image": THREADYARD_IMAGE, "command": command, "readinessProbe": ready}
        metadata = {"name": "model", "labels": {"app": "model"}}
        service = {"selector": {"app": "model"}, "ports": [{"port": 8000}]}
        for kind, spec in (("Pod", {"containers": [container]}), ("Service", service)):
            await cluster.apply({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}, namespace)
        await cluster.ready("Pod", "model", namespace)
        return namespace

    namespace = as_admin(start)
    yield namespace
    as_admin(lambda cluster: cluster.delete("Namespace", namespace))


@pytest.fixture(scope="session")
def model_env(model_namespace):
    """An AgentApp's `env` for the scripted model."""
    return [
        {"name": "OPENAI_BASE_URL", "value": f"http://model.{model_namespace}.svc:8000/v1"},
        {"name": "OPENAI_API_KEY", "value": MODEL_KEY},
    ]


class Model:
    def __init__(self, http):
        self.http = http

    async def add(self, script):
        (await self.http.post("/scripts", json=script.wire())).raise_for_status()

    async def requests(self):
        return (await self.http.get("/requests")).raise_for_status().json()

    async def asking_for(self, tool, **arguments):
        """A user's message that the model answers with this one call."""
        text = f"call {secrets.token_hex(8)}"
        await self.add(Script().user(text).call(tool, **arguments).reply("Done."))
        return text

    async def call(self, client, thread_id, tool, **arguments):
        """Has the agent make one tool call, and returns the turn."""
        return await client.turn(thread_id, await self.asking_for(tool, **arguments))

    async def bash(self, client, thread_id, command):
        result = (await self.call(client, thread_id, "runBash", command=command)).result
        assert result["status"] == "success", result
        return result["output"]


@pytest.fixture
async def cluster_model(cluster, model_namespace):
    headers = {"authorization": f"Bearer {MODEL_KEY}"}
    async with (
        cluster.port_forward("pod/model", model_namespace, 8000) as url,
        httpx.AsyncClient(base_url=url, headers=headers, trust_env=False, timeout=60) as http,
    ):
        yield Model(http)


@contextlib.contextmanager
def shared_app(**spec):
    """For a module-scoped fixture. Yields a function from a test's cluster to the app."""

    async def create(cluster):
        return await App(cluster, "coder", await new_namespace(cluster)).create(**spec)

    def attach(cluster):
        app = App(cluster, made.name, made.namespace)
        app.sandbox_ns = made.sandbox_ns
        return app

    async def remove(cluster):
        await attach(cluster).remove()
        await cluster.delete("Namespace", made.namespace)

    made = as_admin(create)
    try:
        yield attach
    finally:
        as_admin(remove)
