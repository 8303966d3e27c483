"""An embedded app, in this process so that its limits can be made small."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest
from websockets.exceptions import ConnectionClosed

from tests.client import Client, code
from tests.patience import PATIENCE
from tests.server.hosting.test_embedded import TOKEN, mounted, served, variables  # noqa: F401
from tests.server.ports.sites import Site, app_with
from tests.server.ports.test_websocket import socket_to
from tests.serving import write_app
from threadyard import create_app
from threadyard.server.ports import connections, proxy

MIDDLEWARE = """
from threadyard import allow

def middleware(request):
    return allow(user=request.headers.get("x-user"))
"""


@pytest.fixture
async def embedded(tmp_path, scripted):
    """Gives a function that starts a site in a thread of that name, and a client."""
    files = app_with(server="limits: {sandboxesPerCaller: 1}") | {"src/middleware.py": MIDDLEWARE}
    agents, sites = create_app(write_app(tmp_path, files)), []
    async with served(mounted(agents, lifespan=agents.lifespan)) as url, Client(url, TOKEN) as api:
        server = SimpleNamespace(url=f"{url}/agents", state=tmp_path / ".threadyard")

        async def start(thread):
            sites.append(Site(server, thread, {"authorization": f"Bearer {TOKEN}"}))
            return await asyncio.to_thread(sites[-1].start, scripted)

        yield start, api
        for site in sites:
            await asyncio.to_thread(site.stop)


async def test_links_and_redirects_keep_the_prefix_and_a_caller_wakes_only_so_many_sandboxes(embedded):
    start, api = embedded
    one, two, three = await start("one"), await start("two"), await start("three")
    api.headers["x-user"] = "ann"

    async def link(site):
        return (await api.post(f"/agents/threads/{site.thread}/previews", json={"port": site.port})).json()["url"]

    for first, second in ((f"/agents{one.path}/", f"/agents{two.path}/"), (await link(two), await link(three))):
        moved = await api.post(f"{first}say", content="HTTP/1.1 303 Go\r\nLocation: /next\r\n\r\n")
        assert moved.headers["location"] == f"{first}next"
        async with api.stream("GET", f"{first}events"):
            refused = await api.get(second)
        assert (code(refused), "too_many_sandboxes" in refused.text) == ((503, "sandbox_unavailable"), True)


async def test_a_quiet_connection_is_ended_and_one_too_many_is_refused(embedded, monkeypatch):
    monkeypatch.setattr(connections.CONNECTIONS, "each", 1)
    monkeypatch.setattr(connections.CONNECTIONS, "queue_seconds", 0.05)
    start, api = embedded
    path = f"/agents{(await start('one')).path}"

    async with api.stream("GET", f"{path}/events") as events:
        assert code(await api.get(f"{path}/echo")) == (429, "too_many_connections")
        monkeypatch.setattr(proxy, "IDLE_SECONDS", 0)
        with pytest.raises(Exception, match="incomplete chunked read"):
            await events.aread()
    monkeypatch.setattr(proxy, "IDLE_SECONDS", 600)
    assert (await api.get(f"{path}/echo")).status_code == 200


async def test_a_server_that_does_not_read_loses_its_connection(embedded, monkeypatch):
    monkeypatch.setattr(connections, "_STALL_SECONDS", 0.2)
    start, api = embedded
    site = await start("one")

    async with asyncio.timeout(PATIENCE):
        refused = await api.post(f"/agents{site.path}/deaf", content=bytes(32 << 20))
        assert (code(refused), "read nothing" in refused.text) == ((502, "port_unreachable"), True)
        async with socket_to(site, f"{site.path}/socket?deaf", compression=None) as socket:
            with suppress(ConnectionClosed):
                for _ in range(32):
                    await socket.send(bytes(1 << 20))
            await socket.wait_closed()
    assert (socket.close_code, "read nothing" in socket.close_reason) == (1001, True)
