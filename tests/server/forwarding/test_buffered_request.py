import asyncio
from types import SimpleNamespace

import pytest
from starlette.requests import ClientDisconnect

from threadyard.server.forwarding.buffered_request import BufferedRequest
from threadyard.server.http.disconnects import while_connected


async def endless():
    return {"type": "http.request", "body": b"x", "more_body": True}


async def test_a_body_is_kept_for_another_try_only_until_the_answer_begins():
    request = BufferedRequest(
        SimpleNamespace(draining=False), {"method": "POST", "path": "/healthz"}, endless, asyncio.Queue().put
    )
    receive = request.from_the_start()
    await receive()

    await request.send({"type": "http.response.start", "status": 200, "headers": []})
    await receive()

    assert request.body == b"x"


async def test_a_wait_ends_when_its_client_leaves():
    messages = asyncio.Queue()
    messages.put_nowait({"type": "http.disconnect"})

    with pytest.raises(ClientDisconnect):
        await while_connected(messages.get, asyncio.Event().wait())
