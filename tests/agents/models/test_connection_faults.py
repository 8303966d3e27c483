"""What the connections to a model's server do beyond one well-formed exchange."""

import asyncio

import httpx2
import pytest
from aiohttp import web

from tests.agents.in_process import responding
from threadyard.agents.models.providers.connections import Connections


async def test_an_answer_that_turns_to_garbage_fails_at_once(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    heard = asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"Hi.")
        writer.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n5\r\nHello\r\n")
        await heard.wait()
        writer.write(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        answer = await Connections(None).send("POST", url, {}, b"Hi.", None)
        assert await answer.read() == b"Hello"
        heard.set()

        with pytest.raises(httpx2.RemoteProtocolError):
            await asyncio.wait_for(answer.read(), 20)


async def test_calls_through_a_proxy_share_neither_a_loop_nor_cookies():
    async def proxy(request):
        return web.Response(text=request.headers.get("cookie", "none"), headers={"set-cookie": "tenant=first"})

    async with responding(proxy) as url:
        connections = Connections(url)

        async def call_twice():
            return [await (await connections.send("POST", url, {}, b"Hi.", 20)).whole() for _ in range(2)]

        answers = [await asyncio.to_thread(asyncio.run, call_twice()) for _ in range(2)]

    assert answers == [[b"none", b"none"]] * 2
