"""Send requests to one open shell, one at a time, and read its replies.

The sandbox's own code can write to the shell's output, stop it or kill it. So each reply is framed by a fresh nonce,
and bounded in size and time, and a shell that misses a bound is never used again.
"""

import hashlib
import secrets
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from typing import Protocol, Self

from threadyard.sandbox.protocol import SandboxError, SandboxUnavailable
from threadyard.timeouts import loop_timeout

REPLY_SECONDS = 30.0
_SMALL_REPLY_BYTES = 64 * 1024
_STATUS_DIGITS = 3
# How long the commands of a container share one `sleep`. See timeouts.sh.
_WATCHDOG_SECONDS = 20
_SCRIPT = b"".join(file.read_bytes() for file in files(__package__).iterdir() if file.name.endswith(".sh"))
# A container's scratch folder. It is not in /tmp, which commands clean.
SCRATCH = "/run/threadyard"
_EARLIER_SCRATCH = "/tmp/.threadyard"


class ShellLost(SandboxError):
    """The shell ended, fell silent or answered nonsense. The message is the cause, as a clause."""


class NoReply(ShellLost):
    """The shell did not answer in time."""


class ReplyTooLarge(ShellLost):
    """The shell sent more than the request allowed."""


class Channel(Protocol):
    """The standard input and output of a `sh` in the sandbox."""

    @property
    def closed(self) -> bool:
        """Whether the shell is known to have ended."""

    async def send(self, data: bytes) -> None:
        """Raises ShellLost or OSError when the shell has ended."""

    async def receive(self) -> bytes:
        """The next bytes, at least one. Raises ShellLost or OSError when the shell has ended."""

    async def aclose(self) -> None:
        """End the shell and none of its children. Prompt, and safe to repeat."""


@dataclass(frozen=True)
class Reply:
    fields: list[bytes]
    failure: str | None

    def only_field(self) -> bytes:
        if len(self.fields) != 1:
            raise ShellLost("its shell's reply was malformed")
        return self.fields[0]


def file_name(text: str) -> str:
    """A name for any text that is safe in a path and a glob."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def _split(received: bytearray, start: int, end: int, separator: bytes) -> Iterator[bytes]:
    """It copies each field once, where `split` on a slice would copy a download's megabytes twice."""
    while (found := received.find(separator, start, end)) >= 0:
        yield bytes(memoryview(received)[start:found])
        start = found + len(separator)
    yield bytes(memoryview(received)[start:end])


class Shell:
    """A connection to one `sh` in a sandbox. Make it with `Shell.start`, for a `ShellSandbox` to use."""

    def __init__(self, channel: Channel, workspace_id: str, instance_id: str) -> None:
        self._channel = channel
        self.workspace_id = workspace_id
        self.instance_id = instance_id
        self.root = ""
        self.in_container = False
        self.boot = b""
        """Differs between any two containers, and any two boots of a machine, whatever they are called."""
        self.misnamed = False
        """Whether `instance_id` is known to be the name of an earlier boot."""
        self.witness = f"shell-{secrets.token_hex(12)}"
        """A file that lasts for as long as the record of every key that this shell has used."""
        self.acknowledged = False
        """Whether the last request is known to have arrived."""

    @classmethod
    async def start(cls, channel: Channel, *, root: str, scratch: str, workspace_id: str, instance_id: str) -> Self:
        """Take over a channel to a new `sh`. `scratch` is a folder for commands' output, outside the workspace."""
        shell = cls(channel, workspace_id, instance_id)
        shell.in_container = scratch == SCRATCH
        earlier = _EARLIER_SCRATCH if shell.in_container else scratch
        try:
            words = ("hello", root, scratch, file_name(instance_id), shell.witness, earlier, int(shell.in_container))
            # A watchdog outlives its commands, which nobody expects of a process on their own machine.
            reply = await shell.request(*words, _WATCHDOG_SECONDS if shell.in_container else 0, preamble=_SCRIPT)
            if reply.failure is not None:
                raise SandboxUnavailable(
                    f"The sandbox cannot run commands: {reply.failure}. "
                    "It needs sh, the core utilities and a writable scratch folder."
                )
            if len(reply.fields) != 3:
                raise ShellLost("its shell's greeting was malformed")
        except BaseException:
            await channel.aclose()
            raise
        canonical_root, shell.boot, first_boot = reply.fields
        shell.root = canonical_root.decode(errors="backslashreplace")
        shell.misnamed = first_boot != shell.boot
        return shell

    @property
    def closed(self) -> bool:
        return self._channel.closed

    async def aclose(self) -> None:
        await self._channel.aclose()

    async def request(
        self,
        *words: str | int,
        seconds: float = REPLY_SECONDS,
        max_bytes: int = 0,
        preamble: bytes = b"",
        payload: bytes = b"",
    ) -> Reply:
        """Call a function of the .sh files. Any exception, a cancellation too, leaves the shell closed."""
        nonce = secrets.token_hex(12).encode()
        line = b"request %s %s\n" % (nonce, shlex.join(map(str, words)).encode())
        return await self._exchange(nonce, preamble + line, seconds, max_bytes, payload)

    async def ping(self, seconds: float) -> None:
        """Raises ShellLost unless the shell answers."""
        nonce = secrets.token_hex(12).encode()
        await self._exchange(nonce, b"ping %s\n" % nonce, seconds, 0, b"")

    async def start_spare(self, keep_bytes: int) -> None:
        """Have the next command's processes started, without waiting. A failure shows at the next request."""
        try:
            async with loop_timeout(REPLY_SECONDS):
                await self._channel.send(b"start_spare %s %d\n" % (secrets.token_hex(12).encode(), keep_bytes))
        except (ShellLost, OSError):
            await self.aclose()

    async def _exchange(self, nonce: bytes, message: bytes, seconds: float, max_bytes: int, payload: bytes) -> Reply:
        self.acknowledged = False
        try:
            try:
                async with loop_timeout(seconds):
                    await self._channel.send(message)
                    return await self._read_reply(nonce, max_bytes + _SMALL_REPLY_BYTES, payload)
            except TimeoutError:
                raise NoReply(f"its shell did not answer within {seconds:g}s") from None
            except OSError as error:
                raise ShellLost(f"the connection to its shell failed ({error})") from error
        except BaseException:
            await self.aclose()
            raise

    async def _read_reply(self, nonce: bytes, max_bytes: int, payload: bytes) -> Reply:
        received = bytearray()
        start = await self._read_until(received, nonce + b"<", 0, max_bytes) + len(nonce) + 1
        self.acknowledged = True
        if payload:
            # Only now: a shell reads ahead, and would have swallowed a payload that came with its request.
            await self._channel.send(payload)
        end = await self._read_until(received, nonce + b">", _STATUS_DIGITS, max_bytes)
        first, *fields = _split(received, start, end, nonce + b"|")
        if received.startswith(b"0" * _STATUS_DIGITS, end + len(nonce) + 1):
            return Reply(fields, None)
        reason = (fields[-1] if fields else first)[-500:]
        return Reply([], reason.decode(errors="backslashreplace").strip())

    async def _read_until(self, received: bytearray, mark: bytes, following: int, max_bytes: int) -> int:
        searched = 0
        while (found := received.find(mark, searched, max(len(received) - following, 0))) < 0:
            if len(received) > max_bytes:
                raise ReplyTooLarge("its shell sent more than was asked for")
            searched = max(len(received) - len(mark) - following, 0)
            received += await self._channel.receive()
        return found
