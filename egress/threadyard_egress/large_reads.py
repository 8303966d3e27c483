"""Read a download in large pieces, straight from its socket.

Most of what mitmproxy spends on one is for each read, which it holds to 64 KiB, and for the two copies that asyncio's
streams make of every byte.
"""

import asyncio
import socket
from typing import cast

from mitmproxy.proxy.server import ConnectionIO

_BYTES = 2**20


class LargeReads(asyncio.StreamReader):
    """Takes over the reading of an open connection. If it raises OSError as it is made, nothing has changed."""

    def __init__(self, io: ConnectionIO) -> None:
        self._stream = cast(asyncio.StreamReader, io.reader)
        self._transport = cast(asyncio.ReadTransport, cast(asyncio.StreamWriter, io.writer).transport)
        # asyncio lets nothing else wait on the transport's own descriptor.
        self._socket: socket.socket = self._transport.get_extra_info("socket").dup()
        cast(asyncio.Task[None], io.handler).add_done_callback(lambda _: self._socket.close())
        self._transport.pause_reading()
        self._stream.feed_eof()

    async def read(self, n: int = -1) -> bytes:
        if early := await self._stream.read(_BYTES):
            # A stream that was full starts its transport again.
            self._transport.pause_reading()
            return early
        # A socket that always has data would never let another connection have its turn.
        await asyncio.sleep(0)
        return await asyncio.get_running_loop().sock_recv(self._socket, _BYTES)
