"""A server in a Pod that admits no connection, reached through the runtime."""

import asyncio
import json
import random
from datetime import datetime

import httpx
from websockets.asyncio.client import connect

from tests.client import code
from tests.cluster.images import SANDBOX_IMAGE
from tests.cluster.waiting import eventually
from tests.server.ports.sites import SITE


async def test_a_port_is_served_and_keeps_its_sandbox_awake_only_while_it_is_used(make_app, model_env, cluster_model):
    settings = {"image": SANDBOX_IMAGE, "idleTimeout": "4s"}
    app = await make_app(env=model_env, server={"sandboxApi": {"ports": True}}, sandbox=settings)
    async with app.client() as client, httpx.AsyncClient(base_url=client.base_url, trust_env=False) as stranger:
        started = await cluster_model.bash(client, "t", f"cat >hostile.py <<'END'\n{SITE}END\npython3 hostile.py")
        port, sandbox = int(started["stdout"]), await app.sandbox_of("t")
        link = (await client.post("/threads/t/previews", json={"port": port})).json()["url"]

        async with connect(str(client.base_url.join(f"{link}socket").copy_with(scheme="ws")), proxy=None) as socket:
            echoed = (await client.put(f"/threads/t/ports/{port}/echo?a=1", content="hello")).json()
            assert (echoed["path"], echoed["body"]) == ("/echo?a=1", "hello")
            assert await app.token() not in json.dumps(echoed)
            assert code(await client.get("/threads/t/ports/1/")) == (502, "port_unreachable")

            content = random.Random(0).randbytes(8 << 20)
            assert (await stranger.post(f"{link}duplex", content=content)).content == content
            pages = await asyncio.gather(*(stranger.get(f"{link}hostile.py") for _ in range(40)))
            assert {page.text for page in pages} == {SITE}

            async def active_until():
                return datetime.fromisoformat((await sandbox.get())["spec"]["activeUntil"])

            unused_since = await active_until()
            await eventually(active_until, lambda until: (until - unused_since).total_seconds() > 4)
            await socket.send("still there")
            assert await socket.recv() == "still there"

        await sandbox.phase("Suspended")
        woken = await stranger.get(link, timeout=120)
        assert code(woken) == (502, "port_unreachable")
        assert "has slept" in woken.text
