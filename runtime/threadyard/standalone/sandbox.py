"""A thread's sandbox on a Threadyard server, through its sandbox API."""

import shlex
import uuid
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from datetime import timedelta
from importlib.resources import files
from pathlib import PurePosixPath

from threadyard.client import ApiFailure, AsyncClient
from threadyard.sandbox.protocol import (
    CommandResult,
    DiskFull,
    FileError,
    FileForbidden,
    FileMissing,
    FileTooLarge,
    OutcomeUnknown,
    SandboxError,
    SandboxUnavailable,
)

_RESOLVE = files(__package__).joinpath("resolve.sh").read_text("utf-8")
_FILE_ERRORS: dict[str | None, type[FileError]] = {
    "file_not_found": FileMissing,
    "file_unreadable": FileError,
    "file_unwritable": FileError,
    "file_too_large": FileTooLarge,
    "disk_full": DiskFull,
}


class RemoteSandbox:
    """A `Sandbox`, less what only the owner of its processes can do."""

    def __init__(self, client: AsyncClient, thread_id: str) -> None:
        self._client, self._thread_id = client, thread_id
        self.root = ""

    async def connect(self) -> None:
        """Find the workspace's path. That also makes the thread, and wakes its sandbox."""
        self.root = await self.resolve(".")

    async def is_seeded(self) -> bool:
        with _sandbox_errors():
            return (await self._client.threads.get(self._thread_id)).metadata.get("seeded") is True

    async def mark_seeded(self, platform_thread_id: str) -> None:
        """The mark is on the thread, where no command can remove it and have the seed written over the work."""
        with _sandbox_errors():
            metadata = {"seeded": True, "langgraph_thread_id": platform_thread_id}
            await self._client.threads.update(self._thread_id, metadata=metadata)

    async def run(self, key: str, command: str, timeout: timedelta | None) -> CommandResult:
        with _sandbox_errors(unanswered=OutcomeUnknown):
            seconds = timeout.total_seconds() if timeout else None
            return await self._client.commands.run(self._thread_id, command, timeout=seconds, idempotency_key=key)

    async def resolve(self, path: str) -> str:
        if "\0" in path:
            raise FileError("A path cannot hold a NUL character.")
        command = shlex.join(["sh", "-c", _RESOLVE, "resolve", path])
        with _sandbox_errors():
            result = await self._client.commands.run(self._thread_id, command, idempotency_key=uuid.uuid4().hex)
        if result.exit_code or not result.stdout.startswith("/"):
            raise FileError(f"Cannot resolve {path}: {result.stderr.strip()[:500]}")
        return result.stdout

    async def read(self, path: str, max_bytes: int) -> bytes:
        content = bytearray()
        with _sandbox_errors():
            async with aclosing(self._client.files.stream(self._thread_id, _inside(path))) as pieces:
                async for piece in pieces:
                    content += piece
                    if len(content) > max_bytes:
                        raise FileTooLarge(f"Cannot read {path}: it is larger than {max_bytes} bytes.")
        return bytes(content)

    async def write(self, path: str, content: bytes) -> None:
        with _sandbox_errors():
            await self._client.files.upload(self._thread_id, _inside(path), content)

    async def list(self, path: str) -> list[str]:
        with _sandbox_errors():
            return (await self._client.files.list(self._thread_id, _inside(path))).names


def _inside(path: str) -> str:
    if PurePosixPath(path).is_absolute():
        raise FileForbidden(f"{path} is outside the workspace, where this server can reach files only by commands.")
    return path


@contextmanager
def _sandbox_errors(unanswered: type[SandboxError] = SandboxUnavailable) -> Iterator[None]:
    try:
        yield
    except ApiFailure as failure:
        if failure.code in _FILE_ERRORS:
            raise _FILE_ERRORS[failure.code](failure.message) from failure
        if failure.code == "outcome_unknown":
            raise SandboxError(failure.message) from failure
        # With no code, the answer is not the server's own, and does not say that nothing was done.
        kind = SandboxUnavailable if failure.code else unanswered
        raise kind(f"The sandbox server: {failure.message}") from failure
