"""Prepare a new workspace: the files of its settings, then their script, then the app's workspace folder."""

import asyncio
import shlex
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from threadyard.sandbox.protocol import (
    TIMEOUT_EXIT_CODE,
    FileError,
    Sandbox,
    SandboxUnavailable,
)
from threadyard.specs.setup import WorkspaceSetup, setup_failure, timeout_notice

# Keeps a script of the longest paths under the kernel's limit on one argument.
_SCRIPT_LINES = 15


@dataclass(frozen=True)
class Seed:
    """What a new workspace starts with."""

    folder: Path | None
    command_timeout: timedelta
    patience: timedelta
    """How long to wait for someone else's copy, beside the time that their script may take."""
    setup: WorkspaceSetup = field(default_factory=WorkspaceSetup)

    @property
    def is_empty(self) -> bool:
        return self.folder is None and not self.setup.has_setup

    @property
    def has_script(self) -> bool:
        """A copy that was cut short can be made again over what it left. A script needs a new workspace."""
        return bool(self.setup.setup)

    @property
    def longest_wait(self) -> timedelta:
        return self.patience + (self.setup.longest_setup if self.has_script else timedelta(0))

    async def copy_to(self, sandbox: Sandbox) -> None:
        await _write_files(self.setup, sandbox, self.command_timeout)
        if self.has_script:
            await _run_script(self.setup, sandbox)
        if self.folder:
            await _copy(self.folder, sandbox, self.command_timeout)


async def _write_files(setup: WorkspaceSetup, sandbox: Sandbox, timeout: timedelta) -> None:
    failure = "sandbox.files could not be written"
    try:
        for file in setup.files:
            await sandbox.write(file.path, (file.content or "").encode())
    except FileError as error:
        raise SandboxUnavailable(f"{failure}: {error}") from error
    script = [shlex.join(["chmod", "+x", f"./{file.path}"]) for file in setup.files if file.executable]
    await _run_lines(script, sandbox, timeout, failure)


async def _run_script(setup: WorkspaceSetup, sandbox: Sandbox) -> None:
    result = await sandbox.run(uuid.uuid4().hex, f"{shlex.join(setup.setup_command)} 2>&1", setup.longest_setup)
    if result.exit_code:
        notice = timeout_notice(setup.longest_setup) if result.exit_code == TIMEOUT_EXIT_CODE else result.stderr
        raise SandboxUnavailable(setup_failure(result.exit_code, f"{result.stdout.rstrip()}\n{notice}"))


async def _copy(seed: Path, sandbox: Sandbox, timeout: timedelta) -> None:
    try:
        files, script = await asyncio.to_thread(_survey, seed)
        for file in files:
            await sandbox.write(str(file.relative_to(seed)), await asyncio.to_thread(file.read_bytes))
    except FileError as error:
        raise SandboxUnavailable(f"The app's workspace folder could not be copied: {error}") from error
    except OSError as error:
        raise SandboxUnavailable(f"The app's workspace folder cannot be read: {error}.") from error
    await _run_lines(script, sandbox, timeout, "The app's workspace folder could not be copied")


async def _run_lines(script: list[str], sandbox: Sandbox, timeout: timedelta, failure: str) -> None:
    for start in range(0, len(script), _SCRIPT_LINES):
        result = await sandbox.run(uuid.uuid4().hex, " && ".join(script[start : start + _SCRIPT_LINES]), timeout)
        if result.exit_code:
            raise SandboxUnavailable(f"{failure}: {result.stderr.strip()}")


def _survey(seed: Path) -> tuple[list[Path], list[str]]:
    """The files to write, and the commands for what writing does not carry: folders, links and executable bits."""
    files, folders, rest = [], [], []
    for path in _below(seed):
        target = f"./{path.relative_to(seed)}"
        # A link is copied as a link, so that one to the server's own files brings nothing in.
        if path.is_symlink():
            rest.append(["ln", "-sfn", "--", str(path.readlink()), target])
        elif path.is_dir():
            folders.append(["mkdir", "-p", target])
        elif path.is_file():
            files.append(path)
            if path.stat().st_mode & 0o100:
                rest.append(["chmod", "+x", target])
    return files, [shlex.join(words) for words in folders + rest]


def _below(folder: Path) -> Iterator[Path]:
    """Unlike `rglob`, this raises for a folder that cannot be read."""
    for path in sorted(folder.iterdir()):
        yield path
        # Only root can read lost+found, which is at the top of many a mounted volume.
        if path.is_dir() and not path.is_symlink() and path.name != "lost+found":
            yield from _below(path)
