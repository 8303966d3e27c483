"""The `Filesystem` protocol for a thread's files, and the wrappers that an app's src/filesystem.py builds on."""

import logging
import posixpath
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileInfo:
    """One file in the answer of `Filesystem.stat_all`."""

    name: str
    """The file's name, without its folder."""
    size: int
    """Its size in bytes."""
    modified: float
    """When it was last modified, in seconds since the epoch."""


class Filesystem(Protocol):
    """One thread's files. Permissions are decided above it, on what `resolve` returns, and the rest get that path."""

    async def resolve(self, path: str) -> str:
        """The path with its links followed: relative to the workspace if it is inside, and absolute if it is not."""
        return posixpath.normpath(path)

    @abstractmethod
    async def read(self, path: str, max_bytes: int) -> bytes:
        """A whole file. A larger one is an OSError, never a part."""

    @abstractmethod
    async def write(self, path: str, content: bytes) -> None:
        """Replace a file, making its folders."""

    @abstractmethod
    async def list(self, path: str) -> Sequence[str]:
        """The names in a folder, sorted."""

    @abstractmethod
    async def stat_all(self, folder: str) -> Sequence[FileInfo]:
        """The regular files directly in a folder. A missing folder has none."""

    @abstractmethod
    async def touch(self, path: str) -> None:
        """Mark a file as modified now, if it exists."""

    @abstractmethod
    async def remove(self, path: str) -> None:
        """Remove a file, if it exists."""


class FilesystemWrapper(Filesystem):
    """Forwards to `inner` whatever a subclass does not override."""

    def __init__(self, inner: Filesystem) -> None:
        self.inner = inner

    async def resolve(self, path: str) -> str:
        return await self.inner.resolve(path)

    async def read(self, path: str, max_bytes: int) -> bytes:
        return await self.inner.read(path, max_bytes)

    async def write(self, path: str, content: bytes) -> None:
        await self.inner.write(path, content)

    async def list(self, path: str) -> Sequence[str]:
        return await self.inner.list(path)

    async def stat_all(self, folder: str) -> Sequence[FileInfo]:
        return await self.inner.stat_all(folder)

    async def touch(self, path: str) -> None:
        await self.inner.touch(path)

    async def remove(self, path: str) -> None:
        await self.inner.remove(path)


class LoggingFilesystem(FilesystemWrapper):
    """Logs the path of each read, write, listing and removal, at INFO. It never logs content."""

    def __init__(self, inner: Filesystem, logger: logging.Logger = log) -> None:
        super().__init__(inner)
        self._log = logger

    async def read(self, path: str, max_bytes: int) -> bytes:
        self._log.info("read %r", path)
        return await super().read(path, max_bytes)

    async def write(self, path: str, content: bytes) -> None:
        self._log.info("write %r (%d bytes)", path, len(content))
        await super().write(path, content)

    async def list(self, path: str) -> Sequence[str]:
        self._log.info("list %r", path)
        return await super().list(path)

    async def remove(self, path: str) -> None:
        self._log.info("remove %r", path)
        await super().remove(path)
