"""Read a download in large pieces. Most of what mitmproxy spends on it is for each read, which it holds to 64 KiB."""

import asyncio

_BYTES = 2**19


class LargeReads(asyncio.StreamReader):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        # asyncio has no public way to raise either on an open connection. Without them, this is only slower.
        vars(reader)["_limit"] = vars(writer.transport)["max_size"] = _BYTES

    async def read(self, n: int = -1) -> bytes:
        return await self._reader.read(_BYTES)
