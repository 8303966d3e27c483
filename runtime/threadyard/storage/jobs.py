"""Transactions on recurring work that one replica does for all."""

from datetime import timedelta

from sqlalchemy import Connection, select

from threadyard.storage import replicas
from threadyard.storage.engines.dialects import insert_new
from threadyard.storage.tables import Now, jobs


def take(connection: Connection, name: str, every: timedelta, replica_id: str) -> bool:
    """True if the job is due and no other living replica is at it."""
    if connection.execute(select(jobs.c.name).where(jobs.c.name == name)).first() is None:
        connection.execute(insert_new(connection, jobs), {"name": name, "ran_at": 0})
    free = replicas.is_free_for(jobs.c.owner, replica_id)
    due = jobs.update().where(jobs.c.name == name, jobs.c.ran_at <= Now() - every.total_seconds(), free)
    return bool(connection.execute(due.values(owner=replica_id)).rowcount)


def finish(connection: Connection, name: str) -> None:
    connection.execute(jobs.update().where(jobs.c.name == name).values(owner=None, ran_at=Now()))
