"""Transactions on what a thread knows of its sandbox, and on the commands that were started in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from threadyard.storage import fence, threads
from threadyard.storage.audit import Statement
from threadyard.storage.engines import compiled
from threadyard.storage.fence import Lease
from threadyard.storage.tables import commands

_SEEDING = "seeding:"


@dataclass(frozen=True)
class Incarnation:
    """One thread, and no later one of the same id. It fences the writes of a user that has no lease."""

    thread_id: str
    incarnation: str


@dataclass(frozen=True)
class WorkspaceRecord:
    sandbox_name: str | None = None
    workspace_id: str | None = None
    """Set once the app's files are in the workspace. While they are being copied, it names the seeder instead."""
    loss: str | None = None
    """Why earlier files were lost, until a turn that told the agent so has ended."""

    @classmethod
    def of(cls, thread: Row[Any]) -> "WorkspaceRecord":
        return cls(thread.sandbox_name, thread.workspace_id, thread.workspace_loss)

    @property
    def seeder(self) -> str | None:
        """Who alone may copy the app's files into the workspace now."""
        seeding = self.workspace_id or ""
        return seeding.removeprefix(_SEEDING) if seeding.startswith(_SEEDING) else None

    @property
    def is_seeded(self) -> bool:
        return self.workspace_id is not None and self.seeder is None

    def holds(self, sandbox_name: str, workspace_id: str) -> bool:
        """Whether that is the workspace with the thread's files."""
        return (self.sandbox_name, self.workspace_id) == (sandbox_name, workspace_id)

    def being_seeded_by(self, seeder: str) -> "WorkspaceRecord":
        return replace(self, workspace_id=f"{_SEEDING}{seeder}")

    def loss_after(self, reason: str) -> str | None:
        """The loss to record as the workspace is replaced. One that was never used held nothing to lose."""
        return reason if self.is_seeded else self.loss


_STARTED_IN = select(commands.c.instance_id).where(
    commands.c.thread_id == bindparam("thread_id"),
    commands.c.key == bindparam("key"),
    commands.c.claim != bindparam("claim"),
)


def read(connection: Connection, holder: Lease | Incarnation) -> WorkspaceRecord:
    """The record, locked. Raises LeaseLost or ThreadReplaced if the thread is no longer the holder's."""
    # Locked first, since a shared lock for the check and then an exclusive one could deadlock.
    row = threads.lock(connection, holder.thread_id)
    if isinstance(holder, Lease):
        fence.check(connection, holder)
    if row is None or (row.deleting and row.status != threads.FORKING):
        raise threads.ThreadReplaced
    if isinstance(holder, Incarnation) and row.incarnation != holder.incarnation:
        raise threads.ThreadReplaced
    return WorkspaceRecord.of(row)


def swap(
    connection: Connection, holder: Lease | Incarnation, expected: WorkspaceRecord, wanted: WorkspaceRecord
) -> WorkspaceRecord:
    """Replace the record if it is still `expected`, and return what it now is. Safe to commit twice."""
    if (found := read(connection, holder)) != expected:
        return found
    threads.update(
        connection,
        holder.thread_id,
        sandbox_name=wanted.sandbox_name,
        workspace_id=wanted.workspace_id,
        workspace_loss=wanted.loss,
    )
    return wanted


def mark_used(connection: Connection, thread: Incarnation) -> None:
    """Count a use of the sandbox with no run against server.threadRetention."""
    read(connection, thread)
    threads.update(connection, thread.thread_id)


def record_command(
    connection: Connection,
    lease: Lease,
    key: str,
    instance_id: str,
    token: str,
    audited: Callable[[Statement], bool] | None = None,
) -> str | None:
    """Record a command that is about to start. If it was recorded before, return the instance it was started in.

    `token` is unique to the caller, which so knows its own record after a commit whose answer was lost.
    It needs no transaction around it. `audited` makes the write together with its audit entry, and says if it did.
    """
    command = {"thread_id": lease.thread_id, "key": key, "claim": token}
    insert = fence.guarded_insert(connection, commands, lease, {**command, "instance_id": instance_id})
    if audited(insert) if audited else compiled.write(connection, insert.write, insert.parameters):
        return None
    fence.check(connection, lease)
    started_in: str | None = connection.scalar(_STARTED_IN, command)
    return started_in


def started_commands(connection: Connection, lease: Lease) -> dict[str, str]:
    """The instance of each, by its key."""
    fence.check(connection, lease)
    query = select(commands.c.key, commands.c.instance_id).where(commands.c.thread_id == lease.thread_id)
    return {row.key: row.instance_id for row in connection.execute(query)}


def release_command(connection: Connection, lease: Lease, key: str) -> None:
    fence.check(connection, lease)
    connection.execute(commands.delete().where(commands.c.thread_id == lease.thread_id, commands.c.key == key))
