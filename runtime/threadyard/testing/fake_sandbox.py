"""A sandbox in memory, in which no command really runs."""

import posixpath
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta

from threadyard.sandbox.protocol import (
    HOUSEKEEPING,
    CommandResult,
    FileError,
    FileMissing,
    IsAFolder,
    OutcomeUnknown,
    Sandbox,
)

Answers = Mapping[str, str | CommandResult] | Callable[[str], str | CommandResult]
_ROOT = "/workspace"


class FakeSandbox:
    """A sandbox provider that runs nothing.

    `answers` gives each command's result, or its stdout. Any other command succeeds, silently.
    """

    def __init__(self, answers: Answers | None = None) -> None:
        self.commands: list[str] = []
        """Every one that was run, in order, less the server's own housekeeping."""
        self._answers = answers or {}
        self._sandboxes: dict[str, _InMemory] = {}

    @asynccontextmanager
    async def open(self, name: str, thread_id: str) -> AsyncIterator[Sandbox]:
        """Give the sandbox of this name, whose files are kept in memory."""
        yield self._sandboxes.setdefault(name, _InMemory(name, self._answer))

    async def release(self, name: str) -> None:
        """There are no processes to stop."""

    async def destroy(self, name: str) -> None:
        """Forget the sandbox and its files."""
        self._sandboxes.pop(name, None)

    async def aclose(self) -> None:
        """There are no connections to drop."""

    def _answer(self, command: str) -> CommandResult:
        self.commands.append(command)
        answer = self._answers(command) if callable(self._answers) else self._answers.get(command, "")
        return CommandResult(answer, "", 0) if isinstance(answer, str) else answer


class _InMemory:
    root = _ROOT

    def __init__(self, name: str, answer: Callable[[str], CommandResult]) -> None:
        self.workspace_id = self.instance_id = name
        self._answer = answer
        self._files: dict[str, bytes] = {}
        self._results: dict[str, CommandResult] = {}

    async def run(self, key: str, command: str, timeout: timedelta) -> CommandResult:
        self._results[key] = CommandResult("", "", 0) if key.startswith(HOUSEKEEPING) else self._answer(command)
        return self._results[key]

    async def attach(self, key: str) -> CommandResult:
        if key not in self._results:
            raise OutcomeUnknown("the sandbox has no record of it")
        return self._results[key]

    async def kill(self, key: str) -> None:
        """Every command has ended already."""

    async def read(self, path: str, max_bytes: int) -> bytes:
        if (content := self._files.get(where := await self.resolve(path))) is None:
            raise (
                IsAFolder(f"Cannot read {path}: it is a folder.")
                if self._names(where)
                else FileMissing(f"Cannot read {path}: there is no such file.")
            )
        if len(content) > max_bytes:
            raise FileError(f"Cannot read {path}: it is larger than {max_bytes} bytes.")
        return content

    async def write(self, path: str, content: bytes) -> None:
        self._files[await self.resolve(path)] = content

    def _names(self, folder: str) -> list[str]:
        inside = (file.removeprefix(f"{folder}/") for file in self._files if file.startswith(f"{folder}/"))
        return sorted({rest.partition("/")[0] for rest in inside})

    async def list(self, path: str) -> list[str]:
        if not (names := self._names(where := await self.resolve(path))) and where != _ROOT:
            raise FileMissing(f"Cannot list {path}: there is no such folder.")
        return names

    async def resolve(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(_ROOT, path))
