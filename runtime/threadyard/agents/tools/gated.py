"""The thread's files and commands behind the permission gate, for the built-in tools and an app's code alike."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from threadyard.agents.context import RunContext, step_key
from threadyard.permissions import PermissionDenied
from threadyard.permissions.policy import PathKey
from threadyard.sandbox.files import check_names_file
from threadyard.sandbox.protocol import CommandResult, FileError

MAX_READ_BYTES = 256 * 1024
OFFLOAD_FOLDER = "tool-outputs"
MAX_OFFLOADED_BYTES = 64 * 1024 * 1024


def whole_file_bytes(resolved: str) -> int:
    """The size of the largest file that is read whole, unless the reader gives another."""
    return MAX_OFFLOADED_BYTES if resolved.startswith(f"{OFFLOAD_FOLDER}/") else MAX_READ_BYTES


class StepKeys:
    """Names what a step does, so that when its code starts again each action finds its earlier self.

    An action is known by its text, and by how often the step has done the same before.
    """

    def __init__(self, run: RunContext, scope: str) -> None:
        self._run, self._scope = run, scope
        self._seen = Counter[str]()

    def next(self, text: str) -> str:
        line = step_key(self._run, self._scope, text)
        self._seen[line] += 1
        return step_key(self._run, line, self._seen[line])


class GatedFiles:
    def __init__(self, run: RunContext) -> None:
        self.run = run
        self.change_keys = StepKeys(run, "change")

    async def read_text(self, path: str, *, max_bytes: int | None = None) -> str:
        return (await self.read_bytes(path, max_bytes=max_bytes)).decode()

    async def read_bytes(self, path: str, *, max_bytes: int | None = None) -> bytes:
        resolved = await self.permitted("readFile", path)
        if max_bytes is None:
            max_bytes = whole_file_bytes(resolved)
        if max_bytes < 0:
            raise ValueError(f"max_bytes is {max_bytes}. It cannot be negative.")
        content = await self.run.workspace.files.read(resolved, max_bytes)
        # An app's backend may not have looked.
        if len(content) > max_bytes:
            raise FileError(f"Cannot read {path}: it is larger than {max_bytes} bytes.")
        return content

    async def write(self, path: str, content: str | bytes) -> int:
        check_names_file(path)
        data = content.encode() if isinstance(content, str) else content
        await self.run.workspace.files.write(await self.permitted("writeFile", path), data)
        return len(data)

    async def list(self, path: str = ".") -> list[str]:
        return [*await self.run.workspace.files.list(await self.permitted("listDir", path))]

    async def permitted(self, operation: PathKey, path: str) -> str:
        """The resolved path, once the gate has let it pass."""
        return await self.permitted_all([operation], path)

    async def permitted_all(self, operations: Sequence[PathKey], path: str) -> str:
        """The same for several operations. Nobody is asked about one while a rule denies another."""
        resolved = await self.run.workspace.files.resolve(path or ".")
        for operation in operations:
            await self._screen(operation, path, resolved)
        for operation in operations if resolved.startswith("/") else ():
            await self.run.gate.path(operation, resolved)
        return resolved

    async def screened(self, operation: PathKey, path: str) -> str:
        """The resolved path, unless a rule denies it. It may still need approval."""
        resolved = await self.run.workspace.files.resolve(path or ".")
        await self._screen(operation, path, resolved)
        return resolved

    async def _screen(self, operation: PathKey, path: str, resolved: str) -> None:
        if ".." in PurePosixPath(resolved).parts:
            raise FileError(f"{path} is outside the workspace. Use a path inside it.")
        await self.run.gate.screen_path(operation, path, resolved, self.run.workspace.files.resolve)


class GatedCommands:
    """Runs commands that the permission gate allows, each at most once although its step starts again."""

    def __init__(self, run: RunContext, scope: str) -> None:
        self._run, self._keys = run, StepKeys(run, scope)

    async def run(self, command: str, *, timeout: float | None = None) -> CommandResult:
        if timeout is not None and not timeout > 0:
            raise ValueError(f"timeout is {timeout}. It must be more than 0 seconds.")
        limit, key = self._run.workspace.timeout_for(timeout), self._keys.next(command)
        try:
            await self._run.gate.command(command)
        except PermissionDenied:
            await self._run.workspace.trail.record("command.refused", {"command": command}, key)
            raise
        return await self._run.workspace.run(key, command, limit)
