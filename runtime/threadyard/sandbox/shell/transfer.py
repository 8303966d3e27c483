"""Stream files and archives through a sandbox's shell, as requests to the functions of transfer.sh and files.sh.

Each transfer has a shell to itself. One that does not finish closes its shell, which ends what was started for it.
"""

import asyncio
import posixpath
import re
import secrets
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from threadyard.sandbox.protocol import FileError
from threadyard.sandbox.shell.connection import Reply, Shell
from threadyard.sandbox.shell.fenced import prefix_for
from threadyard.sandbox.shell.files import ShellFiles, check_path, explained, succeeded, transfer_seconds
from threadyard.sandbox.shielding import shielded

BLOCK_BYTES = 4 * 1024 * 1024

_READ_BYTES = 128 * 1024
_REMOVAL_SECONDS = 300.0


class Block(NamedTuple):
    data: bytes
    total: int | None
    """The size of the whole, where it is known."""


async def download(files: ShellFiles, path: str) -> AsyncGenerator[Block]:
    """A file as long as it was when it was opened, in one block or more."""
    async with _Transfer.on(files, "read", path) as transfer:
        size = await transfer.field("open_download", transfer.absolute)
        if not re.fullmatch(rb"[0-9]{1,18}", size):
            raise transfer.error("its size cannot be told")
        left = total = int(size)
        data = (await transfer.block())[:left]
        while left := left - len(data):
            if not data:
                raise transfer.error("it became shorter while it was being read")
            async with transfer.reading_ahead() as following:
                yield Block(data, total)
                data = (await following)[:left]
        await transfer.request("close_download")
    yield Block(data, total)


async def archive(files: ShellFiles, path: str, left_out: Sequence[str] = ()) -> AsyncGenerator[Block]:
    """A folder as a tar, without the paths `left_out`, which are relative to it.

    A folder above one of those has no entry of its own.
    """
    async with _Transfer.on(files, "archive", path) as transfer:
        await transfer.request("open_archive", transfer.absolute, *_exclusions(left_out))
        data = await transfer.block()
        # The last block waits for tar's verdict, so that an archive with files missing never looks whole.
        while following := await transfer.block():
            yield Block(data, None)
            data = following
        await transfer.request("close_tar")
    yield Block(data, None)


async def upload(files: ShellFiles, path: str, content: AsyncIterable[bytes]) -> None:
    """Replace a file, making its folders. Unless all of `content` arrives, the file stays as it was."""
    draft = secrets.token_hex(12)
    try:
        async with _Transfer.on(files, "write", path) as transfer:
            await transfer.request("begin_write", transfer.absolute, draft)
            async for block in _in_blocks(content):
                await transfer.request("add_to_draft", len(block), payload=block)
            await transfer.request("finish_write", 0, "")
    except BaseException:
        await shielded(files.remove_draft(path, draft))
        raise


async def unpack(files: ShellFiles, tar: AsyncIterable[bytes]) -> None:
    """Replace all that the workspace holds by the content of a tar."""
    async with _Transfer.on(files, "fill", "the workspace") as transfer:
        await transfer.request("open_unpacking", seconds=_REMOVAL_SECONDS)
        async for block in tar:
            await transfer.request("unpack_block", len(block), payload=block)
        await transfer.request("close_tar")


async def remove(files: ShellFiles, path: str, *, recursive: bool) -> None:
    """Remove a file or a link, or with `recursive` a folder too."""
    async with _Transfer.on(files, "remove", path) as transfer:
        await transfer.request("remove_path", transfer.absolute, int(recursive), seconds=_REMOVAL_SECONDS)


@dataclass(frozen=True)
class _Transfer:
    shell: Shell
    verb: str
    path: str

    @staticmethod
    @asynccontextmanager
    async def on(files: ShellFiles, verb: str, path: str) -> AsyncIterator["_Transfer"]:
        check_path(verb, path)
        async with files.pool.lease() as shell:
            try:
                with explained(verb, path):
                    await prefix_for(shell)
                yield _Transfer(shell, verb, path)
            except BaseException:
                await shell.aclose()
                raise

    @property
    def absolute(self) -> str:
        return posixpath.join(self.shell.root, self.path)

    def error(self, cause: str) -> FileError:
        return FileError(f"Cannot {self.verb} {self.path}: {cause}.")

    async def request(self, *words: str | int, payload: bytes = b"", seconds: float | None = None) -> Reply:
        seconds = seconds or transfer_seconds(BLOCK_BYTES)
        with explained(self.verb, self.path):
            return succeeded(await self.shell.request(*words, payload=payload, max_bytes=BLOCK_BYTES, seconds=seconds))

    async def field(self, *words: str | int) -> bytes:
        reply = await self.request(*words)
        with explained(self.verb, self.path):
            return reply.only_field()

    async def block(self) -> bytes:
        return await self.field("send_block", BLOCK_BYTES // _READ_BYTES, _READ_BYTES)

    @asynccontextmanager
    async def reading_ahead(self) -> AsyncIterator[asyncio.Task[bytes]]:
        """Ask for the next block at once, so that the sandbox sends it while the last is being passed on."""
        reading = asyncio.create_task(self.block())
        try:
            await asyncio.sleep(0)
            yield reading
        finally:
            reading.cancel()
            await asyncio.wait([reading])
            # Its failure has been raised already, or no longer matters.
            _ = reading.cancelled() or reading.exception()


def _exclusions(left_out: Sequence[str]) -> list[str]:
    """The last arguments of `open_archive`."""
    paths = {PurePosixPath(each) for each in left_out}
    outermost = [path for path in paths if paths.isdisjoint(path.parents)]
    above = sorted({folder for path in outermost for folder in path.parents[:-1]})
    return ["//.//" + "".join(f"./{path}//" for path in outermost), *(f"./{folder}" for folder in above)]


async def _in_blocks(parts: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    gathered: list[bytes] = []
    size = 0
    async for part in parts:
        gathered.append(part)
        if (size := size + len(part)) >= BLOCK_BYTES:
            block, gathered, size = b"".join(gathered), [], 0
            yield block
    if size:
        yield b"".join(gathered)
