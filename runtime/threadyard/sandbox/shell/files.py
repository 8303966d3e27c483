"""Read, write and list a sandbox's files, as requests to the functions of files.sh."""

import asyncio
import posixpath
import re
import secrets
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from threadyard.sandbox.protocol import (
    DiskFull,
    FileError,
    FileForbidden,
    FileMissing,
    IsAFolder,
    NotAFolder,
    SandboxError,
)
from threadyard.sandbox.shell.connection import REPLY_SECONDS, NoReply, Reply, ReplyTooLarge, Shell, ShellLost
from threadyard.sandbox.shell.fenced import REFUSAL, Prefix, change, prefix_for
from threadyard.sandbox.shell.pool import ShellPool
from threadyard.sandbox.shielding import shielded

T = TypeVar("T")

MAX_PATH_BYTES = 4096
MAX_LISTING_BYTES = 4 * 1024 * 1024

_SLOWEST_BYTES_PER_SECOND = 256 * 1024
_MAX_TRANSFER_SECONDS = 600.0
_CLEANUP_SECONDS = 5.0
# By the causes that files.sh gives.
_FILE_ERRORS: dict[str, type[FileError]] = {
    "there is no such file": FileMissing,
    "there is no such folder": FileMissing,
    "it is a folder": IsAFolder,
    "it is not a folder": NotAFolder,
    "permission denied": FileForbidden,
    "its folder is read-only": FileForbidden,
}


class ShellFiles:
    def __init__(self, pool: ShellPool) -> None:
        self.pool = pool

    async def read(self, path: str, max_bytes: int) -> bytes:
        return await self.do("read", path, partial(_read, max_bytes))

    async def write(self, path: str, content: bytes) -> None:
        drafts: list[str] = []

        async def fenced(shell: Shell, absolute: str) -> None:
            drafts.insert(0, secrets.token_hex(12))
            succeeded(await change(shell, partial(_write, shell, absolute, content, drafts)))

        try:
            await self.do("write", path, fenced)
        except asyncio.CancelledError:
            if drafts:
                await shielded(self.remove_draft(path, drafts[0]))
            raise

    async def remove_draft(self, path: str, draft: str) -> None:
        """Clean up after a write that was cut short, which a shell that is killed cannot do itself."""
        # If the sandbox has died, the next write to the folder removes it.
        with suppress(SandboxError, ShellLost, TimeoutError):
            check_path("write", path)
            async with asyncio.timeout(_CLEANUP_SECONDS), self.pool.lease() as shell:
                await shell.request("remove_draft", posixpath.join(shell.root, path), draft)

    async def list(self, path: str) -> list[str]:
        return await self.do("list", path, _list)

    async def resolve(self, path: str) -> str:
        return await self.do("resolve", path, _resolve)

    async def do(self, verb: str, path: str, operation: Callable[[Shell, str], Awaitable[T]]) -> T:
        """Do a file operation, and once more over a new shell if the connection drops. Each is safe to repeat."""
        check_path(verb, path)

        async def attempt() -> T:
            async with self.pool.lease() as shell:
                await prefix_for(shell)
                return await operation(shell, posixpath.join(shell.root, path))

        with explained(verb, path):
            try:
                return await attempt()
            except (NoReply, ReplyTooLarge):
                raise
            except ShellLost:
                return await attempt()


def check_path(verb: str, path: str) -> None:
    if problem := unfit(path, MAX_PATH_BYTES):
        raise FileError(f"Cannot {verb} {path[:100]!r}: the path {problem}.")


@contextmanager
def explained(verb: str, path: str) -> Iterator[None]:
    """Turn the bare cause of a failure into an error of its kind, which names the operation."""
    try:
        yield
    except FileError as error:
        if re.search("No space left on device|quota exceeded|Wrote only [0-9]+ of", str(error), re.IGNORECASE):
            raise DiskFull(f"Cannot {verb} {path}: the disk is full. Remove some files.") from None
        raise _FILE_ERRORS.get(str(error), FileError)(f"Cannot {verb} {path}: {error}.") from None
    except ShellLost as lost:
        raise SandboxError(f"The sandbox was asked to {verb} {path}, but {lost}. Try again.") from lost


async def _read(max_bytes: int, shell: Shell, path: str) -> bytes:
    seconds = transfer_seconds(max_bytes)
    reply = await shell.request("read_file", path, max_bytes + 1, max_bytes=max_bytes, seconds=seconds)
    if len(content := succeeded(reply).only_field()) > max_bytes:
        raise FileError(f"it is larger than {max_bytes} bytes. Use a command to take a part of it")
    return content


async def _list(shell: Shell, path: str) -> list[str]:
    try:
        reply = await shell.request("list_folder", path, max_bytes=MAX_LISTING_BYTES)
    except ReplyTooLarge:
        raise FileError("it holds too many names. Use a command to list some of them") from None
    return sorted(succeeded(reply).only_field().decode(errors="backslashreplace").split("/")[:-1])


async def _resolve(shell: Shell, path: str) -> str:
    try:
        # Strictly: access is decided on this path, so it must not be the name of some other file.
        return succeeded(await shell.request("resolve_path", path)).only_field().decode()
    except UnicodeDecodeError:
        raise FileError("it leads to a name that is not UTF-8") from None


async def _write(shell: Shell, path: str, content: bytes, drafts: list[str], prefix: Prefix) -> Reply:
    if (reply := await shell.request(*prefix, "begin_write", path, *drafts)).failure is not None:
        return reply
    # Not `with_token`, whose refusal would leave the content to be read as commands.
    size, token = len(content), prefix[-1] if prefix else ""
    reply = await shell.request("finish_write", size, token, payload=content, seconds=transfer_seconds(size))
    if reply.failure not in (None, REFUSAL):
        # It may now be discarding its input.
        await shell.aclose()
    return reply


def succeeded(reply: Reply) -> Reply:
    if reply.failure is not None:
        raise FileError(reply.failure)
    return reply


def unfit(text: str, max_bytes: int) -> str | None:
    if len(text) > max_bytes or len(text.encode(errors="replace")) > max_bytes:
        return f"is longer than {max_bytes} bytes"
    if re.search(r"[\0\ud800-\udfff]", text):
        return "holds a NUL or a lone surrogate, which a shell cannot take"
    return None


def transfer_seconds(size: int) -> float:
    return min(REPLY_SECONDS + size / _SLOWEST_BYTES_PER_SECOND, _MAX_TRANSFER_SECONDS)
