"""The default `Filesystem`, which keeps a thread's files in its sandbox."""

import re
import shlex
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import timedelta
from pathlib import PurePosixPath

from threadyard.sandbox.filesystem import FileInfo, Filesystem
from threadyard.sandbox.protocol import FileError, Sandbox

_TIMEOUT = timedelta(seconds=30)
# POSIX has no stat. GNU's and BusyBox's take -c, and that of macOS takes -f.
_SURVEY = (
    "if stat -c %s . >/dev/null 2>&1; then set -- -c '%s %Y %n'; else set -- -f '%z %m %N'; fi"
    ' && find . -maxdepth 1 -type f -exec stat "$@" {} +'
)
_STAT_LINE = re.compile(r"^(\d{1,18}) (\d{1,18}) \./([^/\n]+)$", re.MULTILINE)


class SandboxFiles(Filesystem):
    def __init__(self, open_sandbox: Callable[[], AbstractAsyncContextManager[Sandbox]]) -> None:
        self._open = open_sandbox

    async def resolve(self, path: str) -> str:
        async with self._open() as sandbox:
            resolved = PurePosixPath(await sandbox.resolve(path))
            return str(resolved.relative_to(sandbox.root) if resolved.is_relative_to(sandbox.root) else resolved)

    async def read(self, path: str, max_bytes: int) -> bytes:
        async with self._open() as sandbox:
            return await sandbox.read(path, max_bytes)

    async def write(self, path: str, content: bytes) -> None:
        check_names_file(path)
        async with self._open() as sandbox:
            await sandbox.write(path, content)

    async def list(self, path: str) -> Sequence[str]:
        async with self._open() as sandbox:
            return await sandbox.list(path)

    async def stat_all(self, folder: str) -> Sequence[FileInfo]:
        there = shlex.quote(folder if folder.startswith("/") else f"./{folder}")
        lines = await self._run(f"list {folder}", f"if [ -d {there} ]; then cd {there} && {_SURVEY}; fi")
        return [FileInfo(name, int(size), float(modified)) for size, modified, name in _STAT_LINE.findall(lines)]

    async def touch(self, path: str) -> None:
        await self._run(f"touch {path}", shlex.join(["touch", "-c", "--", path]))

    async def remove(self, path: str) -> None:
        await self._run(f"remove {path}", shlex.join(["rm", "-f", "--", path]))

    async def _run(self, purpose: str, command: str) -> str:
        # These are safe to repeat, so they are not recorded.
        async with self._open() as sandbox:
            result = await sandbox.run(uuid.uuid4().hex, command, _TIMEOUT)
        if result.exit_code:
            raise FileError(f"Cannot {purpose}: {result.stderr.strip()[:500]}")
        return result.stdout


def check_names_file(path: str) -> None:
    if path.rpartition("/")[2] in ("", ".", ".."):
        raise FileError(f"{path or '.'} names a folder. End the path with the file's name.")
