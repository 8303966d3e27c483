"""Copying an app's data from SQLite into Postgres."""

from array import array
from collections.abc import Callable

from sqlalchemy import Connection, RowMapping, Table, func, select

from threadyard.errors import StartupError
from threadyard.storage.engines.dialects import insert_new
from threadyard.storage.engines.postgres import allow_long
from threadyard.storage.tables import audit, memories, replicas, schema, threads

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
        if table is audit:
            report(table.name, _copy_trail(source, target))
        elif table is not replicas:
            report(table.name, _copy_table(source, target, table))


def _copy_table(source: Connection, target: Connection, table: Table) -> int:
    # The target numbers rows itself, in the same order.
    columns = [column for column in table.c if column is not table.autoincrement_column]
    count = 0
    for batch in source.execute(select(*columns).order_by(*table.primary_key)).mappings().partitions(_BATCH):
        target.execute(insert_new(target, table), [_converted(table, row) for row in batch])
        count += len(batch)
    return count


def _copy_trail(source: Connection, target: Connection) -> int:
    """Entries keep their ids, which readers' cursors and the log's lines hold, unless the target has entries too."""
    if (first := source.execute(select(audit).order_by(audit.c.position).limit(1)).first()) is None:
        return 0
    if target.scalar(select(audit.c.position).where(audit.c.created_at == first.created_at).limit(1)) is not None:
        raise StartupError("Postgres already has this file's audit trail, so nothing was copied. It was moved before.")
    # No replica may number an entry meanwhile.
    target.exec_driver_sql("LOCK TABLE audit IN EXCLUSIVE MODE")
    offset, count = target.scalar(select(func.max(audit.c.position))) or 0, 0
    for batch in source.execute(select(audit).order_by(audit.c.position)).mappings().partitions(_BATCH):
        target.execute(insert_new(target, audit), [{**row, "position": row["position"] + offset} for row in batch])
        count += len(batch)
    target.execute(select(func.setval(func.pg_get_serial_sequence("audit", "position"), func.max(audit.c.position))))
    return count


def _converted(table: Table, row: RowMapping) -> dict[str, object]:
    if table is memories and row["embedding"] is not None:
        return {**row, "embedding": array("f", row["embedding"]).tolist()}
    return dict(row)
