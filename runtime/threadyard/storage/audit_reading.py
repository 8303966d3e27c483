"""Read the audit trail in order, and remove the entries that have expired."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, func, select, text

from threadyard.storage import audit
from threadyard.storage.audit import Entry
from threadyard.storage.database import Database
from threadyard.storage.engines.dialects import is_postgres
from threadyard.storage.tables import Now
from threadyard.storage.tables import audit as table

SWEPT_AT_ONCE = 1000
_POLL_SECONDS = 0.01
_EXPIRED = "audit.expired"
_entry = table.c
_WRITERS = text(
    "SELECT virtualtransaction FROM pg_locks WHERE relation = 'audit'::regclass AND mode = 'RowExclusiveLock' "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


@dataclass(frozen=True)
class Filter:
    tenant: str | None = None
    thread: str | None = None
    subject: str | None = None
    action: str | None = None
    since: datetime | None = None
    until: datetime | None = None


async def settled_position(database: Database) -> int:
    """The latest entry's position, once no entry can appear before it any more.

    Postgres numbers an entry as it is written, and shows it when it commits, so 8 can be seen before 7. A reader who
    went on from 8 would miss 7 for good. Whoever holds a lower number holds a lock on the table too, so the reader
    waits for those transactions to end, and no writer ever waits for a reader.
    """
    latest, writers = await database.transact(_latest_and_writers)
    while writers:
        await asyncio.sleep(_POLL_SECONDS)
        writers &= await database.transact(_writers)
    return latest


def _latest_and_writers(connection: Connection) -> tuple[int, set[str]]:
    # In this order: a transaction that is not yet among the writers will get a later position.
    return connection.scalar(select(func.max(_entry.position))) or 0, _writers(connection)


def _writers(connection: Connection) -> set[str]:
    return set(connection.scalars(_WRITERS)) if is_postgres(connection) else set()


def page(connection: Connection, wanted: Filter, after: int, through: int, count: int) -> list[Entry]:
    """The first entries between two positions, oldest first."""
    names = {"tenant": wanted.tenant, "thread_id": wanted.thread, "subject": wanted.subject, "action": wanted.action}
    conditions = [_entry[name] == value for name, value in names.items() if value is not None]
    # An entry is shown with its time rounded to a microsecond, and that time must find it.
    times = [_entry.created_at >= wanted.since.timestamp() - 5e-7] if wanted.since else []
    times += [_entry.created_at < wanted.until.timestamp() - 5e-7] if wanted.until else []
    if times and not after and wanted.thread is None:
        after = _position_before(connection, times, through)
    between = (_entry.position > after, _entry.position <= through)
    query = select(table).where(*between, *conditions, *times).order_by(_entry.position).limit(count)
    return [*map(Entry.of, connection.execute(query))]


def _position_before(connection: Connection, times: list[ColumnElement[bool]], otherwise: int) -> int:
    """From the index of times. Left to itself, a database would read from the first entry on, to keep their order."""
    found: int | None = connection.scalar(select(func.min(_entry.position - 1)).where(*times))
    return otherwise if found is None else found


def sweep(connection: Connection, retention: timedelta) -> bool:
    """Delete a batch of the entries that are older than the retention. True if there may be more."""
    old = select(_entry.position).where(_entry.created_at < Now() - retention.total_seconds())
    batch = old.order_by(_entry.created_at).limit(SWEPT_AT_ONCE).with_for_update(skip_locked=True)
    actions = connection.scalars(table.delete().where(_entry.position.in_(batch)).returning(_entry.action)).all()
    # To shorten the retention is a way to erase the trail, so it leaves a mark.
    if any(action != _EXPIRED for action in actions):
        details = {"entries": len(actions), "retention_seconds": retention.total_seconds()}
        audit.record(connection, _EXPIRED, audit.NOBODY, details=details)
    return len(actions) == SWEPT_AT_ONCE
