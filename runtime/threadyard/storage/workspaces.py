"""Transactions on what a thread knows of its sandbox, and on the commands that were started in it."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from threadyard.storage import fence, threads
from threadyard.storage.fence import Lease
from threadyard.storage.tables import commands


@dataclass(frozen=True)
class WorkspaceRecord:
    sandbox_name: str | None = None
    workspace_id: str | None = None
    """Set once the app's files are in the workspace."""
    loss: str | None = None
    """Why earlier files were lost, until a turn that told the agent so has ended."""

    @classmethod
    def of(cls, thread: Row[Any]) -> "WorkspaceRecord":
        return cls(thread.sandbox_name, thread.workspace_id, thread.workspace_loss)


_STARTED_IN = select(commands.c.instance_id).where(
    commands.c.thread_id == bindparam("thread_id"),
    commands.c.key == bindparam("key"),
    commands.c.claim != bindparam("claim"),
)


def save(connection: Connection, lease: Lease, record: WorkspaceRecord) -> None:
    threads.update_held(
        connection,
        lease,
        sandbox_name=record.sandbox_name,
        workspace_id=record.workspace_id,
        workspace_loss=record.loss,
    )


def record_command(connection: Connection, lease: Lease, key: str, instance_id: str, claim: str) -> str | None:
    """Record a command that is about to start. If it was recorded before, return the instance it was started in.

    `claim` is unique to the caller, which so knows its own record after a commit whose answer was lost.
    It needs no transaction around it.
    """
    command = {"thread_id": lease.thread_id, "key": key, "claim": claim}
    if fence.insert_if_held(connection, commands, lease, {**command, "instance_id": instance_id}):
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
