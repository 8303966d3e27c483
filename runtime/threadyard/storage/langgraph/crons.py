"""Transactions on crons. One of them both queues a cron's run and moves its due time, so each time fires once."""

from collections.abc import Collection, Container
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, Text, cast, func, select

from threadyard.specs.base import JsonObject
from threadyard.storage import admission, audit, threads
from threadyard.storage.admission import RunRequest
from threadyard.storage.engines.dialects import take_turns
from threadyard.storage.langgraph.schedules import Schedule
from threadyard.storage.ownership import Placement
from threadyard.storage.runs import Caller
from threadyard.storage.tables import Now, crons
from threadyard.storage.threads import ThreadReplaced, Ttl

MAX_CRONS = 10_000

_cron = crons.c


class TooManyCrons(Exception):
    """The tenant has as many as it may."""


class NewThreads(BaseModel):
    """What each thread gets that a cron makes for a run."""

    sample_id: str
    """The id by which the thread policy is asked about them."""
    metadata: JsonObject
    subject: str | None
    tenant: str | None
    stamp: JsonObject | None
    ttl: Ttl | None


class Grant(BaseModel):
    """What was authorised when a cron was made or last changed. No answer shows it."""

    route: str
    caller: Caller = Field(repr=False)
    run: JsonObject
    """The request for each run, as the app's `Auth` has left it."""
    may_upload: bool
    new_threads: NewThreads | None
    """None for a cron that has a thread of its own."""


class Definition(BaseModel):
    assistant_id: str
    schedule: Schedule
    payload: JsonObject
    """The client's request, with its later changes."""
    metadata: JsonObject
    grant: Grant


@dataclass(frozen=True)
class Cron:
    id: str
    tenant: str
    thread_id: str | None
    created_at: float
    updated_at: float
    due_at: float | None
    definition: Definition

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        times = (row.created_at, row.updated_at, row.due_at)
        return cls(row.id, row.tenant, row.thread_id, *times, Definition.model_validate(row.definition))


def named(connection: Connection, tenant: str, ids: Collection[str]) -> list[Cron]:
    return [*map(Cron.of, connection.execute(select(crons).where(_cron.tenant == tenant, _cron.id.in_(ids))))]


def after(connection: Connection, tenant: str, last_id: str, count: int) -> list[Cron]:
    """The next few, in the order of their ids."""
    query = select(crons).where(_cron.tenant == tenant, _cron.id > last_id).order_by(_cron.id).limit(count)
    return [*map(Cron.of, connection.execute(query))]


def create(
    connection: Connection, cron_id: str, tenant: str, thread: threads.Thread | None, definition: Definition
) -> Cron:
    if thread and ((row := threads.lock(connection, thread.id, thread.incarnation)) is None or row.deleting):
        raise ThreadReplaced
    take_turns(connection, f"crons:{tenant}")
    if connection.execute(select(func.count()).where(_cron.tenant == tenant)).scalar_one() >= MAX_CRONS:
        raise TooManyCrons
    now = _now(connection)
    times = {"created_at": now, "updated_at": now, "due_at": definition.schedule.next_after(now)}
    columns = {"id": cron_id, "tenant": tenant, "thread_id": thread and thread.id, **times}
    insert = crons.insert().values(**columns, definition=definition.model_dump())
    return Cron.of(connection.execute(insert.returning(crons)).one())


def update(connection: Connection, cron: Cron, definition: Definition) -> Cron | None:
    """None if it has been changed or deleted since it was read."""
    if (row := _lock_unchanged(connection, cron)) is None:
        return None
    # Read under the lock, or the new due time could be one that has just fired.
    now = _now(connection)
    due_at = row.due_at if definition.schedule == cron.definition.schedule else definition.schedule.next_after(now)
    # SQLite's clock has only milliseconds, and a change is told by its time.
    columns = {"updated_at": max(now, cron.updated_at + 1e-6), "due_at": due_at, "definition": definition.model_dump()}
    return Cron.of(connection.execute(crons.update().where(_cron.id == cron.id).values(columns).returning(crons)).one())


def delete(connection: Connection, cron_id: str) -> None:
    connection.execute(crons.delete().where(_cron.id == cron_id))


def delete_of_assistant(connection: Connection, tenant: str, assistant_id: str) -> None:
    # Searched as text, since Postgres cannot look into JSON that holds a NUL.
    mentions = cast(_cron.definition, Text).contains(assistant_id, autoescape=True)
    rows = connection.execute(select(_cron.id, _cron.definition).where(_cron.tenant == tenant, mentions))
    own = [row.id for row in rows if row.definition["assistant_id"] == assistant_id]
    connection.execute(crons.delete().where(_cron.id.in_(own)))


def delete_on_thread(connection: Connection, thread_id: str, subject: str) -> int:
    """Delete the thread's crons that run as this subject."""
    found = map(Cron.of, connection.execute(select(crons).where(_cron.thread_id == thread_id)).all())
    theirs = [cron.id for cron in found if cron.definition.grant.caller.subject == subject]
    return connection.execute(crons.delete().where(_cron.id.in_(theirs))).rowcount


def due(connection: Connection, most: int) -> list[str]:
    """The ids of those that have waited longest."""
    return [*connection.scalars(select(_cron.id).where(_cron.due_at <= Now()).order_by(_cron.due_at).limit(most))]


def if_due(connection: Connection, cron_id: str) -> Cron | None:
    row = connection.execute(select(crons).where(_cron.id == cron_id, _cron.due_at <= Now())).first()
    return Cron.of(row) if row else None


def fire(connection: Connection, cron: Cron, request: RunRequest, placement: Placement, routes: Container[str]) -> None:
    """Queue the run, unless another replica has. If it is refused this raises, and the cron is still due."""
    # The thread before the cron, as when a thread is deleted.
    if cron.thread_id is not None:
        threads.lock(connection, cron.thread_id)
    if not move_on(connection, cron):
        return
    if new := cron.definition.grant.new_threads:
        threads.create(connection, request.thread_id, new.metadata, new.subject, new.stamp, new.tenant, ttl=new.ttl)
    run = admission.admit(connection, request, placement, routes)
    run_id = run.record.id if isinstance(run, admission.Admitted) else run.lease.run_id
    audit.record(connection, "cron.fired", request.caller.actor, request.thread_id, run_id, {"cron": cron.id})


def move_on(connection: Connection, cron: Cron) -> bool:
    """Make it due at its next time from now, which passes over any that were missed. False if another has."""
    if (row := _lock_unchanged(connection, cron)) is None or row.due_at is None or row.due_at != cron.due_at:
        return False
    due_at = cron.definition.schedule.next_after(max(_now(connection), row.due_at))
    connection.execute(crons.update().where(_cron.id == cron.id).values(due_at=due_at))
    return True


def postpone(connection: Connection, cron_id: str, seconds: float) -> None:
    """For one whose schedule cannot be read, so that it does not stay ahead of the others."""
    connection.execute(crons.update().where(_cron.id == cron_id, _cron.due_at <= Now()).values(due_at=Now() + seconds))


def _lock_unchanged(connection: Connection, cron: Cron) -> Row[Any, Any] | None:
    query = select(_cron.updated_at, _cron.due_at).where(_cron.id == cron.id).with_for_update()
    row = connection.execute(query).first()
    return row if row and row.updated_at == cron.updated_at else None


def _now(connection: Connection) -> float:
    return connection.execute(select(Now())).scalar_one()
