"""Transactions on threads."""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Final, Literal, NamedTuple, Self

from sqlalchemy import Connection, Row, bindparam, select

from threadyard.specs.base import JsonObject
from threadyard.storage import labels, replicas, titles
from threadyard.storage.engines import compiled
from threadyard.storage.engines.dialects import insert_new
from threadyard.storage.history import pruning
from threadyard.storage.pauses import Pause
from threadyard.storage.tables import Now, commands, crons, runs, thread_labels, threads, webhooks
from threadyard.storage.usage import Usage

ThreadStatus = Literal["idle", "busy", "interrupted"]
FORKING = "forking"
"""The status of a fork that is still being made, and is hidden as a deleted thread is. See forks.py."""
STATELESS: Final = "stateless"
"""The TTL strategy of a thread that was made for one run. No listing shows it, and it is deleted when its TTL ends."""


class ThreadBeingDeleted(Exception):
    """The id is taken until the deletion is finished."""


class ThreadReplaced(Exception):
    """The thread that a request was authorised for has gone, though another may have its id."""


class ThreadExists(Exception):
    """The id is taken."""


class Ttl(NamedTuple):
    """How long a thread outlives its last use, and what is then deleted."""

    seconds: float
    strategy: Literal["delete", "keep_latest", "stateless"] = "delete"

    def columns(self) -> dict[str, object]:
        return {"ttl": self.seconds, "ttl_strategy": self.strategy}


class Position(NamedTuple):
    """A thread's place in a listing."""

    created_at: float
    incarnation: str


@dataclass(frozen=True)
class Thread:
    id: str
    created_at: datetime
    updated_at: datetime
    metadata: JsonObject
    status: ThreadStatus
    last_error: str | None
    pause: Pause | None
    position: Position
    subject: str | None
    tenant: str | None
    """The subject's tenant claim. Empty if the token lacked it, and None if none was asked for or recorded."""
    stamp: JsonObject | None
    routes: tuple[str, ...]
    """Every route that has run on it, the latest last. Unlike the metadata, no client can write it."""
    run_id: str | None
    owner: str | None
    epoch: int
    sandbox_name: str | None
    usage: Usage
    """Of all its runs that have ended."""
    queued: int = 0
    ttl: Ttl | None = None
    title: str | None = None

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        created, updated = (datetime.fromtimestamp(time, UTC) for time in (row.created_at, row.updated_at))
        pause = Pause.model_validate(row.pause) if row.pause else None
        return cls(
            row.id,
            created,
            updated,
            row.metadata,
            row.status,
            row.last_error,
            pause,
            Position(row.created_at, row.incarnation),
            row.subject,
            row.tenant,
            row.stamp,
            tuple(row.routes),
            row.run_id,
            row.owner,
            row.epoch,
            row.sandbox_name,
            Usage.of(row),
            row.queued,
            None if row.ttl is None else Ttl(row.ttl, row.ttl_strategy),
            row.title,
        )

    @property
    def incarnation(self) -> str:
        """Tells it from earlier and later threads of the same id."""
        return self.position.incarnation

    @property
    def route(self) -> str | None:
        """The route that ran last, which is also the one that parked it."""
        return self.routes[-1] if self.routes else None


@dataclass(frozen=True)
class Remains:
    """What a thread that is being deleted still has outside the database."""

    incarnation: str
    run_id: str | None
    sandbox_name: str | None


_LOCK = select(threads).where(threads.c.id == bindparam("thread_id")).with_for_update()
_GET = select(threads).where(threads.c.id == bindparam("thread_id"), ~threads.c.deleting)
_UPDATE = threads.update().where(threads.c.id == bindparam("thread_id")).values(updated_at=Now())


def lock(connection: Connection, thread_id: str, incarnation: str | None = None) -> Row[Any] | None:
    """With `incarnation`, only that very thread will do."""
    row = compiled.first(connection, _LOCK, {"thread_id": thread_id})
    if incarnation is not None and (row is None or row.incarnation != incarnation):
        raise ThreadReplaced
    return row


def insert(
    connection: Connection, thread_id: str, metadata: JsonObject, title: str | None = None, **columns: object
) -> Row[Any]:
    """The new thread, locked. If another transaction has just taken the id, that one's."""
    fresh = {"incarnation": uuid.uuid4().hex, "routes": [], "status": "idle", "epoch": 0, "deleting": False}
    values = {"id": thread_id, "metadata": metadata, **titles.columns(thread_id, title), **fresh, **columns}
    statement = insert_new(connection, threads, "created_at", "updated_at", returning=True)
    if row := compiled.first(connection, statement, values):
        labels.index(connection, thread_id, metadata, replace=False)
    elif (row := lock(connection, thread_id)) is None:
        raise ThreadBeingDeleted
    return row


def update(connection: Connection, thread_id: str, **columns: object) -> None:
    compiled.write(connection, _UPDATE, {"thread_id": thread_id, **columns})


def set_metadata(connection: Connection, thread: Row[Any], metadata: JsonObject, **columns: object) -> None:
    """Update a locked thread, and keep its labels in step with its metadata."""
    compiled.together(connection, setting_metadata(connection, thread, metadata, **columns))


def setting_metadata(
    connection: Connection, thread: Row[Any], metadata: JsonObject, **columns: object
) -> list[compiled.Write]:
    """The writes that do so, for a caller to send with its own."""
    writes: list[compiled.Write] = [(_UPDATE, {"thread_id": thread.id, "metadata": metadata, **columns})]
    # Python takes True for 1.
    if repr(metadata) != repr(thread.metadata):
        writes += labels.indexing(connection, thread.id, metadata, replace=bool(thread.metadata))
    return writes


def create(
    connection: Connection,
    thread_id: str,
    metadata: JsonObject,
    subject: str | None = None,
    stamp: JsonObject | None = None,
    tenant: str | None = None,
    *,
    ttl: Ttl | None = None,
    must_be_new: bool = False,
    title: str | None = None,
) -> Thread:
    """If the id is taken, the thread that has it, unchanged."""
    columns = {"subject": subject, "stamp": stamp, "tenant": tenant, "incarnation": uuid.uuid4().hex}
    row = lock(connection, thread_id) or insert(
        connection, thread_id, metadata, title, **columns, **(ttl.columns() if ttl else {})
    )
    if row.deleting:
        raise ThreadBeingDeleted
    if must_be_new and row.incarnation != columns["incarnation"]:
        raise ThreadExists
    return Thread.of(row)


def get(connection: Connection, thread_id: str) -> Thread | None:
    row = compiled.first(connection, _GET, {"thread_id": thread_id})
    return Thread.of(row) if row else None


def by_incarnation(connection: Connection, incarnation: str) -> Thread:
    row = connection.execute(select(threads).where(threads.c.incarnation == incarnation, ~threads.c.deleting)).first()
    if row is None:
        raise ThreadReplaced
    return Thread.of(row)


def first_tenant(connection: Connection, thread: Thread) -> str | None:
    """The tenant of the first run of the thread's subject that names one, or else of its parked turn."""
    # Read here, since Postgres cannot look into JSON that holds a NUL.
    query = select(runs.c.caller, runs.c.pause).where(runs.c.thread_id == thread.id).order_by(runs.c.position)
    with connection.execute(query) as rows:
        for caller, pause in rows:
            evidence = caller or pause or {}
            if evidence.get("subject", thread.subject) == thread.subject and _is_named(evidence.get("tenant"), thread):
                return str(evidence["tenant"])
    return thread.pause.tenant if thread.pause and _is_named(thread.pause.tenant, thread) else None


def _is_named(tenant: str | None, thread: Thread) -> bool:
    """With no tenant claim, a run's tenant is its subject, and that says nothing."""
    return tenant not in (None, "", thread.subject)


def settle_tenant(connection: Connection, thread: Thread, tenant: str) -> None:
    """Record the tenant of a thread that has none. If another has just taken it, it is not the thread that was read."""
    row = lock(connection, thread.id, thread.incarnation)
    if row is None or row.tenant not in (None, tenant):
        raise ThreadReplaced
    connection.execute(threads.update().where(threads.c.id == thread.id).values(tenant=tenant))


def begin_deletion(connection: Connection, thread_id: str, incarnation: str | None = None) -> Remains | None:
    """Fence the thread's run and remove its data. The row stays, marked, until the sandbox has gone too.

    It keeps its owner, whose erasure is not complete before then.
    """
    if (row := lock(connection, thread_id)) is None or incarnation not in (None, row.incarnation):
        return None
    update(
        connection,
        thread_id,
        deleting=True,
        run_id=None,
        status="idle",
        metadata={},
        title=None,
        search_text=None,
        last_error=None,
        pause=None,
        stamp=None,
        queued=0,
    )
    for table in (*pruning.TABLES, commands, runs, thread_labels, crons, webhooks):
        connection.execute(table.delete().where(table.c.thread_id == thread_id))
    return Remains(row.incarnation, row.run_id, row.sandbox_name)


def end_deletion(connection: Connection, thread_id: str, remains: Remains) -> None:
    connection.execute(threads.delete().where(threads.c.id == thread_id, threads.c.incarnation == remains.incarnation))


def being_deleted(connection: Connection, replica_id: str) -> list[tuple[str, str]]:
    """The ids and incarnations of those that are not left to another replica, which may be winding up their runs."""
    mine = replicas.is_free_for(threads.c.owner, replica_id)
    query = select(threads.c.id, threads.c.incarnation).where(threads.c.deleting, mine)
    return [(row.id, row.incarnation) for row in connection.execute(query)]


def incarnation_being_deleted(connection: Connection, thread_id: str) -> str | None:
    row = lock(connection, thread_id)
    return str(row.incarnation) if row and row.deleting else None
