"""Copying an app's data from SQLite into Postgres."""

from array import array
from collections.abc import Callable

from sqlalchemy import Connection, RowMapping, Table, select

from threadyard.errors import StartupError
from threadyard.storage.engines.dialects import insert_new
from threadyard.storage.engines.postgres import allow_long
from threadyard.storage.tables import memories, replicas, schema, threads

_BATCH = 100


def copy(source: Connection, target: Connection, report: Callable[[str, int], None]) -> None:
    """All or nothing, in the target's transaction. What the target already has stays."""
    allow_long(target)
    for batch in source.scalars(select(threads.c.id)).partitions(_BATCH):
        if (taken := target.scalar(select(threads.c.id).where(threads.c.id.in_(batch)).limit(1))) is not None:
            raise StartupError(
                f"Postgres already has a thread {taken!r}, so nothing was copied. "
                "If this is not a second move, delete that thread there, or use another THREADYARD_DATABASE_SCHEMA."
            )
    for table in schema.sorted_tables:
        if table is not replicas:
            report(table.name, _copy_table(source, target, table))


def _copy_table(source: Connection, target: Connection, table: Table) -> int:
    # The target numbers rows itself, in the same order.
    columns = [column for column in table.c if column is not table.autoincrement_column]
    count = 0
    for batch in source.execute(select(*columns).order_by(*table.primary_key)).mappings().partitions(_BATCH):
        target.execute(insert_new(target, table), [_converted(table, row) for row in batch])
        count += len(batch)
    return count


def _converted(table: Table, row: RowMapping) -> dict[str, object]:
    if table is memories and row["embedding"] is not None:
        return {**row, "embedding": array("f", row["embedding"]).tolist()}
    return dict(row)
