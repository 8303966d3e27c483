"""Who reaches which port, with credentials and with a link."""

import asyncio
import signal
import time
from datetime import datetime

import pytest

from tests.client import code
from tests.patience import PATIENCE
from tests.server.ports.sites import Site, app_with
from tests.server.ports.test_websocket import socket_to
from tests.serving import Server, until, write_app

PREVIEWS = "/threads/Ticket%2F42/previews"
UNREACHABLE = (502, "port_unreachable")


async def test_ports_are_off_unless_the_app_turns_them_on(shared_server):
    async with shared_server.client() as api:
        assert code(await api.get("/threads/t/ports/3000/")) == (403, "sandbox_api_disabled")
        assert code(await api.post("/threads/t/previews", json={"port": 3000})) == (403, "sandbox_api_disabled")


async def test_the_token_the_middleware_and_the_policy_are_asked_for_a_request_and_for_a_link(api, stranger, site):
    async def statuses(client, port=site.port, user="alice"):
        used = await client.get(f"/threads/Ticket%2F42/ports/{port}/", headers={"x-user": user})
        linked = await client.post(PREVIEWS, json={"port": port}, headers={"x-user": user})
        return {used.status_code, linked.status_code}

    assert await statuses(api) == {200}
    assert await statuses(stranger) == {401}
    assert await statuses(api, user="debtor") == {402}
    assert await statuses(api, user="mallory") == await statuses(api, port=9) == {403}


async def test_no_thread_and_no_workspace_is_made(api, server):
    assert code(await api.get("/threads/new/ports/3000/")) == (404, "thread_not_found")
    assert code(await api.post("/threads/new/previews", json={"port": 3000})) == (404, "thread_not_found")

    empty = (await api.post("/threads")).json()["thread_id"]
    assert code(await api.get(f"/threads/{empty}/ports/3000/")) == UNREACHABLE
    assert server.sandbox(empty) is None


@pytest.mark.parametrize("port", ["0", "65536", "09", "+9", "9.0", "%39", "http"])
async def test_a_port_has_one_spelling(api, site, port):
    assert code(await api.get(f"/threads/Ticket%2F42/ports/{port}/")) == (400, "invalid_request")


@pytest.mark.parametrize(
    "body", [{}, {"port": 0}, {"port": True}, {"port": 1, "expiresIn": 86401}, {"port": 1, "a": 1}]
)
async def test_a_link_needs_a_port_and_a_short_life(api, site, body):
    assert code(await api.post(PREVIEWS, json=body)) == (400, "invalid_request")


async def test_a_thread_reaches_neither_the_runtime_nor_another_threads_server(api, server, site, open_site):
    for port in (api.base_url.port, open_site.port):
        assert code(await api.get(f"/threads/Ticket%2F42/ports/{port}/healthz")) == UNREACHABLE


async def test_dots_in_a_path_are_the_servers_to_read(api, site):
    for prefix in (f"{site.path}/", site.link()):
        for tail in ("echo/../../../1/", "echo/%2e%2e/%2e%2e%2f../threads"):
            sent = api.build_request("GET", prefix, extensions={"target": f"{prefix}{tail}".encode()})
            assert (await api.send(sent)).json()["path"] == f"/{tail}"


async def test_a_link_needs_no_credential_cannot_be_altered_and_dies_with_its_thread(
    api, stranger, server, site, scripted, thread
):
    own = Site(server, thread, site.headers).start(scripted)
    preview = (await api.post(f"/threads/{thread}/previews", json={"port": own.port})).json()
    link = preview["url"]

    assert 800 < datetime.fromisoformat(preview["expiresAt"]).timestamp() - time.time() <= 901
    assert (await stranger.get(f"{link}port")).text == f"{own.port}\n"
    altered = link[:37] + ("b" if link[37] == "a" else "a") + link[38:]
    assert code(await stranger.get(altered)) == code(await stranger.get("/previews/")) == (401, "unauthorized")

    own.stop()
    Site(server, thread, site.headers).start(scripted)
    try:
        assert code(await stranger.get(link)) == (404, "thread_not_found")
    finally:
        own.stop()


async def test_neither_a_link_nor_a_pages_address_is_traced_or_logged(api, server, site, receiver):
    link, trace = site.link(), "ab" * 16
    async with socket_to(site, f"{link}socket"):
        await api.get(f"{link}echo/private")
    await api.get(f"{site.path}/echo/private?private", headers={"traceparent": f"00-{trace}-{'cd' * 8}-01"})
    await until(lambda: any("/ports/" in span.name for span in receiver.spans(trace)))

    told = b"".join(receiver.bodies["/v1/traces"]).decode("latin-1") + server.log
    assert (link.split("/")[2] in told, "private" in told) == (False, False)


async def test_the_api_is_never_served_on_the_links_hosts(open_site):
    host = open_site.link().removeprefix("http://").removesuffix("/")
    async with open_site.server.client() as api:
        for spelling in (host, f"{host.upper()}.:8000"):
            assert (await api.get("/echo/threads", headers={"host": spelling})).json()["path"] == "/echo/threads"
        for path in ("/threads", "/healthz"):
            assert "File not found" in (await api.get(path, headers={"host": host})).text
            assert code(await api.get(path, headers={"host": f"a.{host}"})) == (401, "unauthorized")
            assert code(await api.get(path, headers={"host": "www.preview.localhost"})) == (401, "unauthorized")


async def test_a_link_works_on_another_replica_whose_rules_and_shutdown_hold_for_it(tmp_path, scripted, postgres):
    root = write_app(tmp_path, app_with())
    variables = {"DATABASE_URL": postgres.new_database(), "THREADYARD_DRAIN_TIMEOUT": "10m"}
    first = Server(root, scripted.url, **variables).start()
    config = root / "threadyard.yaml"
    config.write_text(config.read_text().replace("permissions: {", 'permissions: {deny: {bash: ["*"]}, '))
    second = Server(root, scripted.url, **variables)
    second._log = root / "second.log"
    site = Site(first, "t", {})
    try:
        second.start()
        link = site.start(scripted).link()
        async with second.client() as api:
            # It is refused only after its signature has been found good.
            for answer in (api.get(link), api.get(site.path), api.post("/threads/t/previews", json={"port": 1})):
                assert code(await answer) == (403, "permission_denied")

        async with socket_to(site, f"{link}socket") as socket:
            first.process.send_signal(signal.SIGTERM)
            await asyncio.wait_for(socket.wait_closed(), PATIENCE)
        assert (socket.close_code, first.process.wait(PATIENCE)) == (1001, 0)
    finally:
        site.server = second
        site.stop()
        for server in (first, second):
            server.kill()


async def test_a_provider_with_no_way_to_a_port_says_so(start_server):
    provider = "class Bare:\n    open = release = destroy = None\n    async def aclose(self): ...\n"
    server = start_server(app_with() | {"src/sandbox.py": f"{provider}def provider(state_dir):\n    return Bare()\n"})
    async with server.client() as api:
        thread = (await api.post("/threads")).json()["thread_id"]
        assert code(await api.get(f"/threads/{thread}/ports/3000/")) == (501, "ports_unsupported")
