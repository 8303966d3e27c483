"""Write a zip file as a stream. Unlike a tar, it need not know an entry's size before its content."""

import asyncio
import time
import zipfile
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from io import RawIOBase
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# Compressed between two turns of the event loop.
_SLICE_BYTES = 128 * 1024


class Member(NamedTuple):
    name: str
    content: AsyncGenerator[bytes]
    """If it gives nothing at all, the archive has no such entry."""


async def zipped(members: AsyncIterable[Member]) -> AsyncGenerator[bytes]:
    sink = _Sink()
    with zipfile.ZipFile(sink, "w") as archive:
        async for name, content in members:
            async with aclosing(content):
                if (part := await anext(content, None)) is None:
                    continue
                with archive.open(_info(name), "w", force_zip64=True) as entry:
                    while part is not None:
                        for start in range(0, len(part), _SLICE_BYTES):
                            entry.write(part[start : start + _SLICE_BYTES])
                            yield sink.take()
                            await asyncio.sleep(0)
                        part = await anext(content, None)
    yield sink.take()


def _info(name: str) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(name, time.gmtime()[:6])
    info.compress_type = zipfile.ZIP_DEFLATED
    return info


class _Sink(RawIOBase):
    """Holds what was written until it is taken. It cannot seek, so zipfile writes each size after its content."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: "ReadableBuffer", /) -> int:
        self._parts.append(part := bytes(data))
        return len(part)

    def take(self) -> bytes:
        taken, self._parts = b"".join(self._parts), []
        return taken
