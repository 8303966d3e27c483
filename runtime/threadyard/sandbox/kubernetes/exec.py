"""Connect to `sh` in a Pod, over the WebSocket of pods/exec."""

import asyncio
import json
from contextlib import suppress
from typing import Any

import aiohttp
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.stream import WsApiClient

from threadyard.sandbox.shell import Channel, ShellLost
from threadyard.specs.sandboxthread import CONTAINER

# Only v5 can close standard input, which is how the shell learns that it may end.
_PROTOCOL = "v5.channel.k8s.io"
_STDIN, _STDOUT, _OUTCOME, _CLOSE = b"\x00", b"\x01", b"\x03", b"\xff"
_FRAME_BYTES = 64 * 1024
_QUEUED_FRAMES = 16
_CONNECT_SECONDS = 15
_CLOSE_SECONDS = 1
# Keeps load balancers from dropping the connection of a long, silent command.
_HEARTBEAT_SECONDS = 20


class PodExec:
    def __init__(self, configuration: Configuration, namespace: str) -> None:
        self._client: Any = WsApiClient(configuration, heartbeat=_HEARTBEAT_SECONDS)
        self._namespace = namespace

    async def aclose(self) -> None:
        await self._client.close()

    async def open(self, pod: str) -> Channel:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                connecting = await self._client.call_api(
                    f"/api/v1/namespaces/{self._namespace}/pods/{pod}/exec",
                    "GET",
                    query_params=[("container", CONTAINER), ("command", "sh"), ("stdin", "true"), ("stdout", "true")],
                    header_params={"sec-websocket-protocol": _PROTOCOL},
                    auth_settings=["BearerToken"],
                    _preload_content=False,
                )
                return _ExecChannel(await connecting)
        except aiohttp.WSServerHandshakeError as error:
            raise ShellLost(f"pods/exec on {pod} was answered with status {error.status}") from error
        except (aiohttp.ClientError, OSError) as error:
            raise ShellLost(f"pods/exec on {pod} failed ({str(error) or 'timed out'})") from error


class _ExecChannel:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._output: asyncio.Queue[bytes] = asyncio.Queue(_QUEUED_FRAMES)
        self._ended: str | None = None
        # Read even between requests, to answer pings and to know at once when the shell has ended.
        self._reader = asyncio.create_task(self._read())

    @property
    def closed(self) -> bool:
        return self._ended is not None

    async def send(self, data: bytes) -> None:
        for start in range(0, len(data), _FRAME_BYTES):
            if self._ended:
                raise ShellLost(self._ended)
            await self._socket.send_bytes(_STDIN + data[start : start + _FRAME_BYTES])

    async def receive(self) -> bytes:
        if (self._ended and self._output.empty()) or not (data := await self._output.get()):
            raise ShellLost(self._ended)
        return data

    async def aclose(self) -> None:
        self._end("the connection to its shell was closed")
        try:
            with suppress(aiohttp.ClientError, OSError):
                async with asyncio.timeout(_CLOSE_SECONDS / 4):
                    await self._socket.send_bytes(_CLOSE + _STDIN)
        finally:
            self._reader.cancel()
            with suppress(aiohttp.ClientError, OSError):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    await self._socket.close()

    async def _read(self) -> None:
        try:
            with suppress(aiohttp.ClientError, OSError):
                while (message := await self._socket.receive()).type is aiohttp.WSMsgType.BINARY:
                    stream, data = message.data[:1], message.data[1:]
                    if stream == _STDOUT and data:
                        await self._output.put(data)
                    elif stream == _OUTCOME and data:
                        self._end(f"its shell ended ({json.loads(data).get('message', 'exit code 0')})")
        finally:
            self._end("the connection to its shell was dropped")

    def _end(self, cause: str) -> None:
        self._ended = self._ended or cause
        if self._output.empty():
            self._output.put_nowait(b"")
