"""The check that every write of a run makes inside its own transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sqlalchemy import CTE, BindParameter, Connection, Insert, Select, Table, bindparam, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import IntegrityError

from threadyard.storage.audit import NOBODY, Actor, Statement
from threadyard.storage.database import Database, DatabaseUnavailable
from threadyard.storage.engines import compiled
from threadyard.storage.engines.dialects import is_postgres
from threadyard.storage.tables import threads

NewRow = tuple[Table, Mapping[str, object]]


@dataclass(frozen=True)
class Lease:
    """The right to write to a thread.

    The epoch moves when the run changes hands. The run's id tells a thread from an earlier one of the same id,
    whose epochs were the same numbers.
    """

    thread_id: str
    run_id: str
    epoch: int
    actor: Actor = field(default=NOBODY, compare=False, repr=False)
    """The run's caller, in whose name the audit trail records what the run does."""

    def lost(self) -> "LeaseLost":
        return LeaseLost(f"Run {self.run_id} no longer holds its thread.")


class LeaseLost(Exception):
    """The run has ended or moved to another owner, or its thread was deleted. Nothing was written."""


HOLDS = (
    (threads.c.id == bindparam("held_thread"))
    & (threads.c.run_id == bindparam("held_run"))
    & (threads.c.epoch == bindparam("held_epoch"))
)
_HOLDER = select(threads.c.epoch).where(HOLDS).with_for_update(read=True)
HELD = _HOLDER.exists()
"""The check as a condition, for a write that is one statement."""


def parameters(lease: Lease) -> dict[str, object]:
    return {"held_thread": lease.thread_id, "held_run": lease.run_id, "held_epoch": lease.epoch}


def check(connection: Connection, lease: Lease) -> None:
    if compiled.first(connection, _HOLDER, parameters(lease)) is None:
        raise lease.lost()


def insert_if_held(connection: Connection, table: Table, lease: Lease, row: Mapping[str, object]) -> bool:
    """One statement. False if the lease is lost, or the row is there already."""
    insert = guarded_insert(connection, table, lease, row)
    return bool(compiled.write(connection, insert.write, insert.parameters))


def guarded_insert(connection: Connection, table: Table, lease: Lease, row: Mapping[str, object]) -> Statement:
    """That statement, as the condition of an audit entry."""
    values = {f"new_{name}": value for name, value in row.items()}
    return Statement(_insert(is_postgres(connection), table), values | parameters(lease))


async def insert_all_if_held(database: Database, lease: Lease, rows: Sequence[NewRow]) -> bool:
    """One statement, on Postgres. False, with nothing stored, if the lease is lost or any row is there already."""
    statement = _insert_all(*(table for table, _ in rows))
    try:
        return bool(await database.execute(statement, chained_values(rows) | parameters(lease)))
    except DatabaseUnavailable as failure:
        if isinstance(failure.error, IntegrityError):
            return False
        raise


@cache
def _insert_all(*tables: Table) -> Select[Any]:
    return select(chained_inserts(_HOLDER.cte("held"), tables))


def chained_inserts(check: CTE, tables: Sequence[Table]) -> CTE:
    """Insert a row in each table if `check` has a row. Each selects from the one before, which keeps them in order."""
    last = check
    for number, table in enumerate(tables):
        given = _placeholders(table, f"new{number}")
        insert = table.insert().from_select(list(given), select(*given.values()).select_from(last))
        last = insert.returning(table.c.thread_id).cte(f"row{number}")
    return last


def chained_values(rows: Sequence[NewRow]) -> dict[str, object]:
    """The parameters of those inserts."""
    return {f"new{number}_{name}": value for number, (_, row) in enumerate(rows) for name, value in row.items()}


def _placeholders(table: Table, prefix: str) -> dict[str, BindParameter[Any]]:
    columns = (column for column in table.c if column is not table.autoincrement_column)
    return {column.name: bindparam(f"{prefix}_{column.name}", type_=column.type) for column in columns}


@cache
def _insert(postgres: bool, table: Table) -> Insert:
    given = _placeholders(table, "new")
    insert = postgresql.insert(table) if postgres else sqlite.insert(table)
    guarded = insert.from_select(list(given), select(*given.values()).where(HELD))
    return guarded.on_conflict_do_nothing()
