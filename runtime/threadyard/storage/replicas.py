"""Transactions on replicas. Each has one heartbeat, however many threads it owns, and is alive while it has a row."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Delete, Select, bindparam, case, column, select, table

from threadyard.storage.engines.dialects import BackendPid, is_postgres, take_turns
from threadyard.storage.tables import Now, replicas

HEARTBEAT_SECONDS = 1.0
LAPSE_SECONDS = 8.0
# After an outage every heartbeat is old. So a replica judges the others only once its own has been steady for a while.
GRACE_SECONDS = 5.0
_GAP_SECONDS = 4.0


@dataclass(frozen=True)
class Member:
    id: str
    url: str | None = None
    """Where the others reach it."""
    key: str = field(default="", repr=False)
    """What they seal their requests with."""
    draining: bool = False
    heartbeat_at: float = field(default=0, compare=False)


_row = replicas.c
_STEADY_SINCE = case((_row.heartbeat_at < Now() - _GAP_SECONDS, Now()), else_=_row.steady_since)
_BEAT = (
    replicas.update()
    .where(_row.id == bindparam("replica"))
    .values(heartbeat_at=Now(), steady_since=_STEADY_SINCE, backend_pid=BackendPid())
    .returning(_row.steady_since < Now() - GRACE_SECONDS)
)
_JOIN = replicas.insert().values(heartbeat_at=Now(), steady_since=Now(), backend_pid=BackendPid())
_MEMBERS = select(_row.id, _row.url, _row.key, _row.draining, _row.heartbeat_at)
_SESSIONS = select(table("pg_stat_activity", column("pid"), schema="pg_catalog").c.pid)


def _removal(*conditions: ColumnElement[bool]) -> Delete:
    # A replica that froze as it wrote its heartbeat still holds the row's lock.
    return replicas.delete().where(_row.id.in_(select(_row.id).where(*conditions).with_for_update(skip_locked=True)))


_SILENT = (_row.id == bindparam("replica")) & (_row.heartbeat_at == bindparam("last"))
_REMOVE_LAPSED = _removal(_row.heartbeat_at < Now() - LAPSE_SECONDS)
_REMOVE_SILENT = _removal(_SILENT)
_REMOVE_DISCONNECTED = _removal(_SILENT, _row.backend_pid.not_in(_SESSIONS))


def beat(connection: Connection, member: Member) -> list[Member]:
    """Show that the member is alive, remove those whose heartbeats have lapsed, and return the rest."""
    steady = connection.scalar(_BEAT, {"replica": member.id, "draining": member.draining})
    if steady is None:
        connection.execute(_JOIN, {name: getattr(member, name) for name in ("id", "url", "key", "draining")})
    elif steady:
        connection.execute(_REMOVE_LAPSED)
    return members(connection)


def join_alone(connection: Connection, member: Member, revision: str) -> bool:
    """Join, unless another member whose id starts with `revision` is alive and not leaving."""
    take_turns(connection, "joining")
    staying = (_row.heartbeat_at >= Now() - LAPSE_SECONDS) & ~_row.draining & (_row.id != member.id)
    if is_alone := not any(each.startswith(revision) for each in connection.scalars(alive().where(staying))):
        beat(connection, member)
    return is_alone


def remove_if_lapsed(connection: Connection, replica_id: str) -> None:
    """For a judge that lives too briefly to become steady. If it is wrong, the fence stops the replica's runs."""
    connection.execute(_removal(_row.id == replica_id, _row.heartbeat_at < Now() - LAPSE_SECONDS))


def remove_if_silent(connection: Connection, member: Member) -> bool:
    """Remove a member, unless it has written a heartbeat since it was read."""
    return bool(connection.execute(_REMOVE_SILENT, {"replica": member.id, "last": member.heartbeat_at}).rowcount)


def remove_if_disconnected(connection: Connection, member: Member) -> bool:
    """The same, if the session that wrote its last heartbeat has ended. Behind a pooler, that outlives the replica."""
    silent = {"replica": member.id, "last": member.heartbeat_at}
    return is_postgres(connection) and bool(connection.execute(_REMOVE_DISCONNECTED, silent).rowcount)


def members(connection: Connection) -> list[Member]:
    return [Member(*row) for row in connection.execute(_MEMBERS)]


def alive() -> Select[str]:
    return select(_row.id)


def leave(connection: Connection, replica_id: str) -> None:
    connection.execute(replicas.delete().where(_row.id == replica_id))


def is_free_for(owner: ColumnElement[Any], replica_id: str) -> ColumnElement[bool]:
    """Nobody's, its own, or a dead replica's."""
    return owner.is_(None) | (owner == replica_id) | owner.not_in(alive())
