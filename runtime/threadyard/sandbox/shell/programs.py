"""Talk to a program that keeps running in a sandbox between uses, through the functions of programs.sh."""

import re
import secrets
from datetime import timedelta
from functools import partial

from threadyard.sandbox.protocol import SandboxError
from threadyard.sandbox.shell.connection import Reply, Shell, ShellLost, file_name
from threadyard.sandbox.shell.fenced import change
from threadyard.sandbox.shell.files import unfit
from threadyard.sandbox.shell.reports import KEEP_BYTES

MAX_LINE_BYTES = 4 * 1024 * 1024

_CHUNK_BYTES = 64 * 1024
_FOR_GOOD_SECONDS = 2_000_000_000
# A container sleeps, and takes its programs with it. Nothing else would end those of a local sandbox.
_LOCAL_IDLE = timedelta(minutes=10)
_END_MARK = re.compile(r"\[end \w+\]")


class ProgramEnded(SandboxError):
    """The program has exited. The message is a clause, with the end of its standard error."""


class Program:
    """One use of a program. Its calls must not overlap, and the caller limits how long they wait."""

    def __init__(self, shell: Shell, name: str) -> None:
        self._shell, self._name = shell, file_name(name)

    async def take(self, command: str, longest_use: timedelta) -> str:
        """Start the program, unless it runs and its last user left it in order. Returns that user's note, if so."""
        if problem := unfit(command, MAX_LINE_BYTES):
            raise SandboxError(f"Its command {problem}.")
        idle = _FOR_GOOD_SECONDS if self._shell.in_container else int((_LOCAL_IDLE + longest_use).total_seconds())
        reply = await self._request("take_program", secrets.token_hex(16), idle, KEEP_BYTES, command)
        return reply.only_field().decode(errors="replace")

    async def send(self, line: str) -> None:
        await self._request("tell_program", line, seconds=_FOR_GOOD_SECONDS)

    async def receive(self) -> bytes:
        """The next bytes of its output, at least one. Raises ProgramEnded."""
        reply = await self._request("hear_program", _CHUNK_BYTES, seconds=_FOR_GOOD_SECONDS)
        if output := reply.only_field():
            return output
        if len(fields := (await self._request("why_program_ended")).fields) != 2:
            raise ShellLost("its shell's reply was malformed")
        stderr, code = (field[-1000:].decode(errors="replace") for field in fields)
        ending = f"it ended with exit code {code[:3]}" if code.isdecimal() else "it ended"
        raise ProgramEnded(": ".join(filter(None, [ending, _END_MARK.sub("", stderr).strip()])))

    async def leave(self, note: str) -> None:
        """Let the next user have the program as it is. `note` is one line."""
        await self._request("leave_program", note)

    async def stop(self) -> None:
        await self._request("stop_program")

    async def _request(self, function: str, *words: str | int, seconds: float = 30) -> Reply:
        # Even reading is fenced: an earlier owner would take its successor's output.
        request = partial(self._shell.request, seconds=seconds, max_bytes=_CHUNK_BYTES)
        reply = await change(self._shell, lambda prefix: request(*prefix, function, self._name, *words))
        if reply.failure is not None:
            raise ShellLost(f"its pipes in the sandbox failed ({reply.failure or 'they are gone'})")
        return reply
