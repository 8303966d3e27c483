"""From the end of a model's tool call to its result, through the HTTP API, beside a bare PVC, Pod and pods/exec."""

import asyncio
import json
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx

from benchmarks.results import Comparison, Result, Samples
from benchmarks.sandboxes.app import COMMAND, check_output, until_at_rest
from benchmarks.sandboxes.cluster import DEBIAN, RUNTIME, Cluster, is_true, until
from benchmarks.sandboxes.served import PORT, address_of, served_app
from benchmarks.sandboxes.starts import KUBELET_PERIOD_SECONDS, remove_bare, start_bare
from threadyard.testing import Script
from threadyard_operator.control.kinds import PODS, SERVICES

_ROUNDS = 10
_WRITING_SECONDS, _THINKING_SECONDS = 0.3, 2
_PATIENCE_SECONDS = 120


async def measure() -> list[Result]:
    bare = Samples("new PVC, Pod and exec")
    new, sleeping = Samples("Tool call to result, new thread"), Samples("Tool call to result, sleeping thread")
    chance = random.Random(0)
    async with Cluster.connect() as cluster, cluster.namespace() as namespace, _model(cluster, namespace) as model:
        env = {"OPENAI_BASE_URL": f"http://model.{namespace}.svc:{PORT}/v1", "OPENAI_API_KEY": "unused"}
        spec = {
            "agents": {"coder": {"model": "gpt-5.4-mini", "systemPrompt": "You write code."}},
            "env": [{"name": name, "value": value} for name, value in env.items()],
            # Threads fall asleep by themselves.
            "sandbox": {"image": DEBIAN, "warm": 1, "idleTimeout": "3s"},
        }
        async with served_app(cluster, DEBIAN, **spec) as app, _client(app.url, app.token) as api:

            async def rest() -> None:
                await until_at_rest(cluster, app.sandbox_ns, 1)
                await asyncio.sleep(chance.uniform(0, KUBELET_PERIOD_SECONDS))

            turns = _Turns(api, model)
            await turns.call("warm-up", "warm-up", _WRITING_SECONDS, is_named_first=True)
            for n in range(_ROUNDS):
                await rest()
                new.milliseconds.append(await turns.call(f"t{n}", f"new-{n}", _WRITING_SECONDS, is_named_first=True))
                await rest()
                sleeping.milliseconds.append(await turns.call(f"t{n}", f"back-{n}", _THINKING_SECONDS))
                await asyncio.sleep(chance.uniform(0, KUBELET_PERIOD_SECONDS))
                await bare.time(start_bare(cluster, namespace, f"bare-{n}"))
                await remove_bare(cluster, namespace, f"bare-{n}")
    return [Comparison(new, bare, 0.05), Comparison(sleeping, bare, 0.1)]


@dataclass(frozen=True)
class _Turns:
    api: httpx.AsyncClient
    model: httpx.AsyncClient

    async def call(self, thread: str, name: str, seconds: float, *, is_named_first: bool = False) -> float:
        """Take a turn of one command. Returns the milliseconds from the end of the model's call to its result.

        The model is held for `seconds`: after the tool's name, or else before it has written anything.
        """
        text = f"Run {name}."
        script = Script().user(text).hold(name, after_chunks=int(is_named_first)).call("runBash", command=COMMAND)
        (await self.model.post("/scripts", json=script.reply("Done.").wire())).raise_for_status()
        async with asyncio.TaskGroup() as tasks:
            ended, answered = tasks.create_task(self._write(name, seconds)), tasks.create_task(self._turn(thread, text))
        return (answered.result() - ended.result()) * 1000

    async def _write(self, hold: str, seconds: float) -> float:
        """When the model was told to end its call, which is just before it did."""
        (await self.model.get(f"/holds/{hold}")).raise_for_status()
        await asyncio.sleep(seconds)
        ended = time.perf_counter()
        (await self.model.post(f"/holds/{hold}/release")).raise_for_status()
        return ended

    async def _turn(self, thread: str, text: str) -> float:
        """When the client had the call's result."""
        body = {"route": "/coder#agent", "input": {"messages": [{"role": "user", "content": text}]}}
        event, answered = "", None
        async with self.api.stream("POST", f"/threads/{thread}/runs/stream", json=body) as response:
            async for line in response.raise_for_status().aiter_lines():
                if line.startswith("event: "):
                    event = line.removeprefix("event: ")
                elif line.startswith("data: ") and event == "tool_result":
                    answered, result = time.perf_counter(), json.loads(line.removeprefix("data: "))
                    check_output(result["output"]["stdout"] if result["status"] == "success" else result["output"])
        if answered is None or event != "done":
            raise RuntimeError(f"The turn of {thread} did not run its command and finish. Its last event was {event}.")
        return answered


def _client(url: str, token: str = "unused") -> httpx.AsyncClient:
    headers = {"authorization": f"Bearer {token}"}
    return httpx.AsyncClient(base_url=url, headers=headers, timeout=_PATIENCE_SECONDS, trust_env=False)


@asynccontextmanager
async def _model(cluster: Cluster, namespace: str) -> AsyncIterator[httpx.AsyncClient]:
    """The scripted model, as the Pod and Service `model`."""

    async def ready() -> bool:
        return is_true(await cluster.get(PODS, namespace, "model"), "Ready")

    metadata = {"name": "model", "namespace": namespace, "labels": {"app": "model"}}
    container = {
        "name": "model",
        "image": RUNTIME,
        "command": ["python", "-m", "threadyard.testing", "--host", "0.0.0.0", "--port", str(PORT)],
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": PORT}, "periodSeconds": 1},
    }
    await cluster.create(PODS, PODS.manifest(metadata, spec={"containers": [container]}))
    service = {"selector": {"app": "model"}, "ports": [{"port": PORT}]}
    await cluster.create(SERVICES, SERVICES.manifest(metadata, spec=service))
    await until("the scripted model", ready)
    async with address_of(cluster, namespace, "model") as address, _client(f"http://{address}") as client:
        yield client
