"""Copy the app's workspace folder into a new workspace."""

import asyncio
import shlex
import uuid
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from threadyard.sandbox.protocol import (
    FileError,
    Sandbox,
    SandboxUnavailable,
)

# Keeps a script of the longest paths under the kernel's limit on one argument.
_SCRIPT_LINES = 15


@dataclass(frozen=True)
class Seed:
    """What a new workspace starts with."""

    folder: Path | None
    command_timeout: timedelta
    patience: timedelta
    """How long to wait for someone else's copy."""

    async def copy_to(self, sandbox: Sandbox) -> None:
        if self.folder:
            await _copy(self.folder, sandbox, self.command_timeout)


async def _copy(seed: Path, sandbox: Sandbox, timeout: timedelta) -> None:
    try:
        files, script = await asyncio.to_thread(_survey, seed)
        for file in files:
            await sandbox.write(str(file.relative_to(seed)), await asyncio.to_thread(file.read_bytes))
    except FileError as error:
        raise SandboxUnavailable(f"The app's workspace folder could not be copied: {error}") from error
    except OSError as error:
        raise SandboxUnavailable(f"The app's workspace folder cannot be read: {error}.") from error
    for start in range(0, len(script), _SCRIPT_LINES):
        result = await sandbox.run(uuid.uuid4().hex, " && ".join(script[start : start + _SCRIPT_LINES]), timeout)
        if result.exit_code:
            raise SandboxUnavailable(f"The app's workspace folder could not be copied: {result.stderr.strip()}")


def _survey(seed: Path) -> tuple[list[Path], list[str]]:
    """The files to write, and the commands for what writing does not carry: folders, links and executable bits."""
    files, folders, rest = [], [], []
    for path in sorted(seed.rglob("*")):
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
