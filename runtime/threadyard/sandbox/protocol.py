"""The `Provider` and `Sandbox` protocols, and their errors. Nothing here knows of threads' rows, runs or tools."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

TIMEOUT_EXIT_CODE = 124
HOUSEKEEPING = "housekeeping-"
"""Starts the key of a command that only tidies files for the server, and which a fake may pass over."""


class SandboxError(Exception):
    """The sandbox could not do what was asked. The message names the cause, and is fit for the model and the client."""


class SandboxUnavailable(SandboxError):
    """The sandbox could not be started or reached, and nothing was done."""


class WorkspaceGone(SandboxError):
    """The workspace expired or its volume was lost. Its name cannot be opened again: the thread needs a new one."""


class OutcomeUnknown(SandboxError):
    """A command may have run, wholly or in part, and its result cannot be had. It is made with the cause."""

    def __str__(self) -> str:
        return f"Outcome unknown: {super().__str__().rstrip('.')}. Check what the command did before running it again."


class FileError(SandboxError, OSError):
    """A file operation failed: missing, too large, not permitted."""


class FileMissing(FileError, FileNotFoundError):
    """The file or folder does not exist."""


class IsAFolder(FileError, IsADirectoryError):
    """The path names a folder, where a file is needed."""


class NotAFolder(FileError, NotADirectoryError):
    """The path names a file, where a folder is needed."""


class FileForbidden(FileError, PermissionError):
    """The sandbox's user may not read or write the path."""


class FileTooLarge(FileError):
    """The file is larger than the limit of the operation."""


class DiskFull(FileError):
    """The workspace has no room left."""


class FilesElsewhere(SandboxError):
    """The work needs the sandbox's own disk, and the app may keep its files somewhere else."""


@dataclass(frozen=True)
class CommandResult:
    """What a command printed, and how it ended."""

    stdout: str
    """Its standard output."""
    stderr: str
    """Its standard error."""
    exit_code: int
    """Its exit code, which is 124 if it was killed at its timeout."""


class Sandbox(Protocol):
    """A live sandbox. Paths are absolute, or relative to `root`. Calls may run in parallel."""

    @property
    def root(self) -> str:
        """The workspace's canonical path, where commands start."""

    @property
    def workspace_id(self) -> str:
        """Stays the same for as long as the files do."""

    @property
    def instance_id(self) -> str:
        """Stays the same for as long as the processes do."""

    async def run(self, key: str, command: str, timeout: timedelta) -> CommandResult:
        """Start a command, detached, under a key that was never used, and wait for it.

        Cancelling the wait leaves the command running, so that another replica can attach; `kill` ends it.
        """

    async def attach(self, key: str) -> CommandResult:
        """Wait for a command that was started under this key, within its first timeout. Never starts one."""

    async def kill(self, key: str) -> None:
        """End a command's whole process group, if it still runs."""

    async def read(self, path: str, max_bytes: int) -> bytes:
        """A whole file. A larger one is an error, never a part."""

    async def write(self, path: str, content: bytes) -> None:
        """Replace a file, making its folders."""

    async def list(self, path: str) -> list[str]:
        """The names in a folder, sorted."""

    async def resolve(self, path: str) -> str:
        """The absolute path with every symlink followed, whether or not it exists yet."""


class Provider(Protocol):
    """Makes sandboxes. A name is a DNS label of at most 63 characters that belongs to one thread for good.

    It may also have `async preflight() -> list[str] | None`, which `threadyard verify` and `check` call. That raises
    a SandboxError if no sandbox could be made, and otherwise returns any warnings.
    """

    def open(self, name: str, thread_id: str) -> AbstractAsyncContextManager[Sandbox]:
        """Create or wake the sandbox, and keep it awake while the context is held. Cheap when it is awake."""

    async def release(self, name: str) -> None:
        """Stop the sandbox's processes and keep its files."""

    async def destroy(self, name: str) -> None:
        """Remove the sandbox and its files. Safe to repeat, and for a name that was never opened."""

    async def aclose(self) -> None:
        """Drop this process's connections. Sandboxes and their commands go on."""
