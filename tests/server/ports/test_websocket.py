import asyncio
import json
import random
from contextlib import suppress

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.serving import until
from threadyard.server.ports.websocket_relay import MAX_MESSAGE_BYTES


def socket_to(site, path, headers=None, **options):
    url = site.server.url.replace("http", "ws") + path
    return connect(url, additional_headers=site.headers if headers is None else headers, proxy=None, **options)


async def refusal(site, path, headers=None):
    with pytest.raises(InvalidStatus) as refused:
        await socket_to(site, path, headers)
    body = json.loads(refused.value.response.body or "{}")
    return refused.value.response.status_code, body["error"]["details"]["code"] if "error" in body else body


async def test_messages_a_subprotocol_and_a_close_pass_and_credentials_and_cookies_do_not(site):
    headers = site.headers | {"cookie": "session=ws-secret"}
    async with socket_to(site, f"{site.path}/socket?a=%20", headers, subprotocols=["one", "two"]) as socket:
        for message in ("naïve", "", b"\xff", random.Random(0).randbytes(200_000)):
            await socket.send(message)
            assert await socket.recv() == message
        assert (socket.subprotocol, socket.response.headers.get("set-cookie")) == ("two", None)
        await socket.close(4001, "bye")

    await until(lambda: "closed with 4001 bye" in site.read("ended"))
    assert "GET /socket?a=%20 " in site.read("seen")
    assert [secret for secret in headers.values() if secret in site.read("seen")] == []


@pytest.mark.parametrize(
    ("raw", "messages", "closed"),
    [
        (b"\x01\x02a\xc3\x89\x01p\x80\x01\xa9\x88\x04\x0f\xa2ok", ["aé"], 4002),
        (b"\x88\x00", [], 1000),
        (b"\x81\x01a", ["a"], 1001),
        (b"\x81\x01\xff", [], 1007),
        (b"\x81\x01a\x83\x00", ["a"], 1002),
        (b"\x82\x7f" + (MAX_MESSAGE_BYTES + 1).to_bytes(8), [], 1009),
    ],
    ids=["fragments", "no code", "dropped", "not text", "no such frame", "too large"],
)
async def test_the_client_gets_whole_messages_and_learns_how_the_server_ended(site, raw, messages, closed):
    async with socket_to(site, f"{site.link()}socket", {}) as socket:
        await socket.send(b"raw " + raw)
        assert [await socket.recv() for _ in messages] == messages
        with pytest.raises(ConnectionClosed):
            await socket.recv()
    assert socket.close_code == closed


async def test_a_handshake_passes_every_check_that_a_request_does(site, open_site):
    path, ports = f"{site.path}/socket", site.path.rpartition("/")[0]

    assert await refusal(site, path, {}) == (401, "unauthorized")
    assert await refusal(site, path, site.headers | {"x-user": "mallory"}) == (403, "thread_access_denied")
    assert await refusal(site, path, site.headers | {"x-user": "debtor"}) == (402, {})
    assert await refusal(site, f"{ports}/9") == (403, {"closed": 9})
    assert await refusal(site, f"{ports}/0/") == (400, "invalid_request")
    assert await refusal(site, f"{ports}/1/") == (502, "port_unreachable")
    assert await refusal(site, f"{site.path}/echo") == (502, "invalid_port_response")
    assert await refusal(site, f"/previews/{'a' * 63}/socket", {}) == (401, "unauthorized")
    for origin in ("https://site.example", "null"):
        assert await refusal(open_site, f"{open_site.path}/socket", {"origin": origin}) == (403, "origin_not_allowed")


async def test_credentials_do_not_let_another_sites_page_open_a_socket(site):
    path = f"{site.path}/socket"
    for origin in ("https://site.example", "null"):
        assert await refusal(site, path, site.headers | {"origin": origin}) == (403, "origin_not_allowed")
    for address, origin in ((path, site.server.url), (path, "https://app.example"), (f"{site.link()}socket", "null")):
        async with socket_to(site, address, origin=origin) as socket:
            await socket.send("hello")
            assert await socket.recv() == "hello"


@pytest.mark.parametrize(
    ("first", "frames"),
    [(b"", (b"\x89\xfd" + bytes(4 + 125)) * 8000), (b"\x02\x80" + bytes(4), (b"\x00\x80" + bytes(4)) * 10_000)],
    ids=["pings whose answers are not read", "a message of empty fragments"],
)
async def test_a_client_cannot_fill_the_memory_with_frames_that_are_no_message(site, first, frames):
    async with socket_to(site, f"{site.link()}socket", {}, close_timeout=0) as socket:
        socket.transport.pause_reading()
        socket.transport.write(first + frames * 24)
        # Before uvicorn's unanswered ping would close it, at 40 s.
        async with asyncio.timeout(35):
            while not socket.transport.is_closing():
                socket.transport.write(frames[: len(frames) // 1000])
                await asyncio.sleep(0.05)
    assert socket.close_code == 1006


async def test_an_open_socket_ends_with_its_link(site):
    # On a busy machine, a brief link can expire before its socket is open.
    for seconds in (2, 8, 32):
        link = site.link(expiresIn=seconds)
        with suppress(InvalidStatus):
            socket = await socket_to(site, f"{link}socket", {})
            break
    await socket.wait_closed()

    assert (socket.close_code, "expired" in socket.close_reason) == (1001, True)
    assert await refusal(site, f"{link}socket", {}) == (401, "unauthorized")
