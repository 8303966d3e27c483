"""Read a thread's streams in the background, as a page that stays open does."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote

import httpx
import websockets

from tests.client import read_events
from tests.patience import PATIENCE
from tests.serving import until

CHANNELS = ["values", "updates", "messages", "tools", "lifecycle", "input", "checkpoints", "tasks", "custom"]


class Stream:
    """What has come so far, as pairs of name and data."""

    def __init__(self, response):
        self.pairs = []
        self.reading = asyncio.create_task(self._read(response))

    async def _read(self, response):
        async for name, data in read_events(response):
            self.pairs.append((name, data))

    @property
    def events(self):
        return [data for _, data in self.pairs]

    def data(self, method, *, at_root=True):
        params = [each["params"] for each in self.events if each.get("method") == method]
        return [each["data"] for each in params if at_root != bool(each["namespace"])]

    @property
    def phases(self):
        return [each["event"] for each in self.data("lifecycle")]

    async def ended(self, runs=1):
        """Wait until it has had the endings of this many runs."""

        def has_ended():
            done = [each for name, each in self.pairs if name == "metadata" and "status" in each]
            count = len(done) + sum(phase != "running" for phase in self.phases)
            assert count >= runs or not self.reading.done(), (self.pairs, self.reading.exception())
            return count >= runs

        await until(has_ended)
        return self


class Socket(Stream):
    def __init__(self, connection):
        self._connection, self._replies = connection, asyncio.Queue()
        super().__init__(connection)

    async def _read(self, connection):
        with suppress(websockets.ConnectionClosed):
            async for text in connection:
                message = json.loads(text)
                if message["type"] == "event":
                    self.pairs.append((message["method"], message))
                else:
                    self._replies.put_nowait(message)

    async def exchange(self, frame):
        await self._connection.send(frame)
        reply = asyncio.create_task(self._replies.get())
        await asyncio.wait([reply, self.reading], timeout=PATIENCE, return_when=asyncio.FIRST_COMPLETED)
        assert not reply.cancel(), f"No reply. The close code is {self._connection.close_code}."
        return reply.result()

    async def command(self, method, **params):
        return await self.exchange(json.dumps({"id": 7, "method": method, "params": params}))

    async def subscribe(self, channels=CHANNELS, **filters):
        return await self.command("subscription.subscribe", channels=channels, **filters)

    async def closed(self):
        await asyncio.wait_for(self.reading, PATIENCE)
        return self._connection.close_code


@asynccontextmanager
async def connected(server, thread_id, headers=None):
    address = f"{server.url.replace('http', 'ws', 1)}/langgraph{_path(thread_id)}/stream/events"
    async with websockets.connect(address, additional_headers=headers) as connection:
        socket = Socket(connection)
        yield socket
    await socket.reading


def _path(thread_id):
    return f"/threads/{quote(str(thread_id), safe='')}"


@asynccontextmanager
async def _opened(server, method, path, **options):
    async with (
        httpx.AsyncClient(base_url=f"{server.url}/langgraph") as http,
        http.stream(method, path, **options) as response,
    ):
        stream = Stream(response.raise_for_status())
        try:
            yield stream
        finally:
            stream.reading.cancel()
            with suppress(asyncio.CancelledError, httpx.TransportError):
                await stream.reading


def subscribed(server, thread_id, channels=CHANNELS, headers=None, **filters):
    body = {"channels": channels, **filters}
    return _opened(server, "POST", f"{_path(thread_id)}/stream/events", json=body, headers=headers)


def joined(server, thread_id, modes="run_modes", headers=None):
    return _opened(server, "GET", f"/threads/{thread_id}/stream", params={"stream_modes": modes}, headers=headers)


async def command(server, thread_id, method, headers=None, **params):
    async with httpx.AsyncClient(base_url=f"{server.url}/langgraph", headers=headers) as http:
        response = await http.post(f"/threads/{thread_id}/commands", json={"id": 7, "method": method, "params": params})
    return response.raise_for_status().json()
