"""Transactions on which replica has a thread: placing a run, giving it up, and taking it over."""

import random
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, select

from threadyard.storage import audit, replicas
from threadyard.storage.audit import Actor
from threadyard.storage.fence import HOLDS, Lease, parameters
from threadyard.storage.replicas import Member
from threadyard.storage.tables import runs, threads


class NotOwner(Exception):
    """Another replica should answer. With no `owner`, none can yet, and the request is tried again."""

    def __init__(self, owner: Member | None, incarnation: str | None = None, run_id: str | None = None) -> None:
        self.owner = owner
        self.incarnation = incarnation
        self.run_id = run_id


class RunElsewhere(NotOwner):
    """The run is on a serverless instance, which no request can be passed to."""


@dataclass(frozen=True)
class Routing:
    """What has happened to a request so far. A client can set none of it."""

    run_id: str | None = None
    """The run that it starts, or joins if an earlier try has started it."""
    incarnation: str | None = None
    """Of the thread that it first met. It never acts on a later one of the same id."""
    forwarded: bool = False
    tried: frozenset[str] = frozenset()
    """Replicas that did not take it."""
    stays: bool = False
    """It has done part of its work here, and cannot be sent elsewhere for the rest."""


def reachable(connection: Connection, replica_id: str, routing: Routing) -> dict[str, Member]:
    """The others to which a request may still be passed. There are none after its one hop."""
    others = [] if routing.forwarded or routing.stays else replicas.members(connection)
    return {each.id: each for each in others if each.url and each.id not in (replica_id, *routing.tried)}


@dataclass(frozen=True)
class Placement:
    """The replica that a request for a run has reached."""

    id: str
    routing: Routing = Routing()
    refusal: type[Exception] | None = None
    """Why it can take no run now."""
    runs_per_caller: int | None = None
    tokens_per_day: int | None = None
    queues: bool = True
    """Whether a run may wait for its turn. It may not where nothing would be there to start it."""

    def place(self, connection: Connection, owner: str | None, incarnation: str | None) -> None:
        """Return if the run is to start here. An idle thread stays with its owner, for as long as that one takes it."""
        if owner in (None, self.id) and self.refusal is None:
            return
        willing = [each for each in reachable(connection, self.id, self.routing).values() if not each.draining]
        if last := next((each for each in willing if each.id == owner), None):
            raise NotOwner(last, incarnation)
        if self.refusal and (willing or self.routing.forwarded):
            raise NotOwner(random.choice(willing) if willing else None, incarnation)
        if self.refusal:
            raise self.refusal


_IN_FLIGHT = (
    select(threads.c.id, threads.c.run_id, threads.c.epoch, runs.c.cancelling)
    .join(runs, runs.c.id == threads.c.run_id)
    .where(threads.c.status == "busy")
)
_HELD = _IN_FLIGHT.where(threads.c.owner == bindparam("replica"))


def held(connection: Connection, replica_id: str) -> dict[Lease, bool]:
    """A replica's runs in flight, and whether each is to be cancelled."""
    return {Lease(*row[:3]): row.cancelling for row in connection.execute(_HELD, {"replica": replica_id})}


def release(connection: Connection, lease: Lease) -> None:
    """Leave a run for the next owner, fencing whatever is left of it here. One that has moved on is not touched."""
    connection.execute(threads.update().where(HOLDS).values(owner=None, epoch=lease.epoch + 1), parameters(lease))


_CANCEL = (
    runs.update()
    .where(runs.c.status.in_(["pending", "running"]))
    .values(cancelling=True)
    .returning(runs.c.thread_id, runs.c.id)
)
_ROLL_BACK = _CANCEL.values(rolling_back=True)


def request_cancel(connection: Connection, run_id: str, *, roll_back: bool = False, by: Actor | None = None) -> None:
    """Whoever has the run, now or later, ends it. With `roll_back`, its checkpoints and its record go too."""
    _request_cancel(connection, runs.c.id == run_id, roll_back, by)


def request_cancel_all(
    connection: Connection, thread_id: str, *, roll_back: bool = False, by: Actor | None = None
) -> None:
    """The same for the run in flight and for each queued one."""
    _request_cancel(connection, runs.c.thread_id == thread_id, roll_back, by)


def _request_cancel(connection: Connection, which: ColumnElement[bool], roll_back: bool, by: Actor | None) -> None:
    for thread_id, run_id in connection.execute((_ROLL_BACK if roll_back else _CANCEL).where(which)).all():
        record_cancel(connection, thread_id, run_id, roll_back, by)


def record_cancel(connection: Connection, thread_id: str, run_id: str, roll_back: bool, by: Actor | None) -> None:
    """`by` is None where no caller asked. A request that is passed to the run's owner is recorded only once."""
    if by is not None:
        details, once = {"rollback": roll_back or None}, repr((run_id, by, roll_back))
        if not by.tenant:
            # Or the run's own administrators would not see that it was cancelled.
            caller = connection.scalar(select(runs.c.caller).where(runs.c.id == run_id))
            by = by._replace(tenant=caller and caller.get("tenant"))
        audit.record(connection, "run.cancel_requested", by, thread_id, run_id, details, once=once)


def cancelling(connection: Connection, thread_id: str) -> Lease | None:
    """The thread's run in flight, if it is to be cancelled."""
    row = connection.execute(_IN_FLIGHT.where(threads.c.id == thread_id, runs.c.cancelling)).first()
    return Lease(*row[:3]) if row else None


def waiting(connection: Connection, replica_id: str, run_ids: Collection[str]) -> set[str]:
    """Those of these runs that are still queued, or that this replica has just taken."""
    query = select(runs.c.id).join(threads, threads.c.id == runs.c.thread_id).where(runs.c.id.in_(run_ids))
    is_ours = (threads.c.run_id == runs.c.id) & (threads.c.owner == replica_id)
    return set(connection.scalars(query.where((runs.c.status == "pending") | is_ours)))
