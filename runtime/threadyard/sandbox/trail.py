"""Record what is done in a sandbox in the audit trail.

No transaction can hold such an act. So its intent is committed first, and without that entry the act does not happen.
Its outcome follows, with the same `key`.
"""

import logging
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from threadyard.sandbox.filesystem import Filesystem, FilesystemWrapper
from threadyard.sandbox.protocol import CommandResult
from threadyard.sandbox.shell.transfer import Block
from threadyard.sandbox.shielding import shielded
from threadyard.storage import audit, fence
from threadyard.storage.audit import Actor, Statement
from threadyard.storage.database import Database, DatabaseUnavailable, redactor
from threadyard.storage.fence import Lease, LeaseLost

log = logging.getLogger(__name__)

FileAct = Literal["write", "upload", "download", "remove"]
_FILE_ACTIONS: dict[FileAct, tuple[str, str]] = {
    "write": ("file.writing", "file.written"),
    "upload": ("file.uploading", "file.uploaded"),
    "download": ("file.downloading", "file.downloaded"),
    "remove": ("file.removing", "file.removed"),
}


@dataclass(frozen=True)
class Trail:
    """One actor's entries about one thread. In a run, `lease` keeps an earlier owner from recording an intent."""

    database: Database
    actor: Actor
    thread_id: str
    lease: Lease | None = None

    @property
    def _run_id(self) -> str | None:
        return self.lease.run_id if self.lease else None

    async def record(self, action: str, details: Mapping[str, object], key: str | None = None) -> None:
        """Record an intent or a refusal, once for its key. Raises if it cannot."""
        await self.database.transact(self._add_if_held, action, details, key or uuid.uuid4().hex)

    def start_command(self, connection: Connection, key: str, command: str, beside: Statement | None = None) -> bool:
        """For the transaction that keeps the command from being started twice."""
        is_new = self._add(connection, "command.started", {"command": command, "key": key}, key, beside)
        # Padding must hide nothing that runs. Redacted first, since a secret could lie across two parts.
        text = redactor(connection)(command)
        # With no transaction around it, an earlier try may have stored the start and only some of the parts.
        if len(text) > audit.MAX_CHARS and (is_new or audit.find(connection, "command.started", self.thread_id, key)):
            for offset in range(0, len(text), audit.MAX_CHARS):
                part = {"key": key, "offset": offset, "text": text[offset : offset + audit.MAX_CHARS]}
                self._add(connection, "command.text", part, f"{key}:{offset}")
        return is_new

    async def end_command(self, key: str, command: str, result: CommandResult) -> None:
        await self._outcome("command.ended", _ended(key, command, result), key)

    def finish_command(self, connection: Connection, key: str, command: str, result: CommandResult) -> None:
        """An exit code is true whoever learns it, so this is not fenced."""
        self._add(connection, "command.ended", _ended(key, command, result), key)

    async def give_up_commands(self, keys: Collection[str], action: Literal["command.killed", "command.lost"]) -> None:
        """Record that commands have no exit code, but for those that never started or have an outcome."""

        def add(connection: Connection) -> None:
            for key in sorted(keys):
                started = audit.find(connection, "command.started", self.thread_id, key)
                ends = (audit.find(connection, each, self.thread_id, key) for each in ("command.ended", "command.lost"))
                if started and not any(ends):
                    self._add_if_held(connection, action, started.details, key)

        async def store() -> None:
            with self._despite_failure(), suppress(LeaseLost):
                await self.database.transact(add)

        await shielded(store())

    @asynccontextmanager
    async def file(self, act: FileAct, path: str, **known: object) -> AsyncIterator[dict[str, object]]:
        """Record the block as an act on a file. It may add what it learns to the outcome's details."""
        before, after = _FILE_ACTIONS[act]
        details = {"path": path, **known, "key": (key := uuid.uuid4().hex)}
        await self.record(before, details, key)
        try:
            yield details
        except BaseException as error:
            cause = type(error).__name__ if isinstance(error, Exception) else "Cancelled"
            await self._outcome("file.failed", {**details, "operation": act, "error": cause}, key)
            raise
        await self._outcome(after, details, key)

    async def download(self, blocks: AsyncGenerator[Block], path: str, **known: object) -> AsyncGenerator[Block]:
        """The same blocks, recorded as a download."""
        size, last = 0, None
        async with self.file("download", path, **known) as details, aclosing(blocks):
            async for block in blocks:
                details["size"] = size = size + len(block.data)
                if size == block.total and last is None:
                    # A client that has all the bytes hangs up, which would look like a download that broke off.
                    last = block
                else:
                    yield block
        if last:
            yield last

    async def _outcome(self, action: str, details: Mapping[str, object], key: str) -> None:
        """A run goes on meanwhile, but its next transaction waits until this is stored or given up."""

        async def store() -> None:
            with self._despite_failure():
                await audit.commit(self.database, action, self.actor, self.thread_id, self._run_id, details, once=key)

        if not (self.database.behind and self.database.behind.start(store)):
            await shielded(store())

    @contextmanager
    def _despite_failure(self) -> Iterator[None]:
        """The act has happened, so its caller is not failed for the entry."""
        try:
            yield
        except DatabaseUnavailable as error:
            log.warning("The audit trail lacks the outcome of an act on thread %r: %s", self.thread_id, error)

    def _add_if_held(self, connection: Connection, action: str, details: Mapping[str, object], key: str) -> None:
        if self.lease:
            fence.check(connection, self.lease)
        self._add(connection, action, details, key)

    def _add(
        self,
        connection: Connection,
        action: str,
        details: Mapping[str, object],
        key: str,
        beside: Statement | None = None,
    ) -> bool:
        run_id = self._run_id
        return audit.record(connection, action, self.actor, self.thread_id, run_id, details, once=key, beside=beside)


def _ended(key: str, command: str, result: CommandResult) -> dict[str, object]:
    return {"command": command, "exit_code": result.exit_code, "key": key}


class RecordedFiles(FilesystemWrapper):
    """Records each write and removal. It goes outside an app's own `Filesystem`, which so cannot get round it."""

    def __init__(self, inner: Filesystem, trail: Trail) -> None:
        super().__init__(inner)
        self._trail = trail

    async def write(self, path: str, content: bytes) -> None:
        async with self._trail.file("write", path, size=len(content)):
            await super().write(path, content)

    async def remove(self, path: str) -> None:
        async with self._trail.file("remove", path):
            await super().remove(path)
