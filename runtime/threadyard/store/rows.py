"""Read, write and expire the rows of `store_items`. Each function is a transaction."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

import orjson
from langgraph.store.base import GetOp, Item
from sqlalchemy import ColumnElement, Connection, Insert, Row, bindparam, case, or_, select
from sqlalchemy.dialects import postgresql, sqlite

from threadyard.storage.engines.dialects import is_postgres
from threadyard.storage.tables import Now, store_items
from threadyard.store import namespaces
from threadyard.store.namespaces import Namespace

SWEPT_AT_ONCE = 1000

column = store_items.c
ITEMS = select(
    column.position, column.namespace, column.key, column.value, column.created_at, column.updated_at, column.ttl
)
UNEXPIRED = or_(column.expires_at.is_(None), column.expires_at > Now())
_NAMED = [column[name] == bindparam(name) for name in ("tenant", "namespace", "key")]
_GET = ITEMS.where(*_NAMED, UNEXPIRED)
_DELETE = store_items.delete().where(*_NAMED)


@dataclass(frozen=True)
class Write:
    namespace: Namespace
    key: str
    value: bytes | None
    """None deletes the item."""
    ttl_minutes: float | None
    vectors: bytes | None = None


def visible(tenant: str, prefix: Namespace) -> ColumnElement[bool]:
    """The tenant's unexpired rows, up to the last one under the prefix. The caller says where to start."""
    live = (column.tenant == tenant) & UNEXPIRED
    return live & (column.namespace < namespaces.past(prefix)) if prefix else live


def item_fields(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    return {
        "namespace": namespaces.decode(row.namespace),
        "key": row.key,
        "value": orjson.loads(row.value),
        "created_at": datetime.fromtimestamp(row.created_at, UTC),
        "updated_at": datetime.fromtimestamp(row.updated_at, UTC),
    }


def get(connection: Connection, tenant: str, op: GetOp) -> Item | None:
    if (row := connection.execute(_GET, _name(tenant, op)).first()) is None:
        return None
    if op.refresh_ttl:
        refresh(connection, [row])
    return Item(**item_fields(row))


def after(connection: Connection, tenant: str, position: int, count: int) -> Sequence[Row[*tuple[Any, ...]]]:
    """The next few of all the tenant's items. Their TTLs are left alone."""
    query = ITEMS.where(visible(tenant, ()), column.position > position).order_by(column.position)
    return connection.execute(query.limit(count)).all()


def write(connection: Connection, tenant: str, writes: Sequence[Write]) -> None:
    """Each item is named at most once."""
    # The database's clock is too coarse on SQLite to order two puts.
    now = time.time()
    # In one order, so that two batches cannot deadlock.
    for each in sorted(writes, key=lambda each: (each.namespace, each.key)):
        if each.value is None:
            connection.execute(_DELETE, _name(tenant, each))
            continue
        seconds = None if each.ttl_minutes is None else 60.0 * each.ttl_minutes
        content = {
            "value": each.value.decode(),
            "vectors": each.vectors,
            "size": len(each.value) + len(each.vectors or b""),
        }
        times = {"created_at": now, "updated_at": now, "ttl": seconds, "seconds": seconds}
        connection.execute(_upsert(is_postgres(connection)), _name(tenant, each) | content | times)


def refresh(connection: Connection, read: Sequence[Row[*tuple[Any, ...]]]) -> None:
    """Start the TTLs of these rows again. One that is locked is being refreshed, replaced or deleted already."""
    if positions := [row.position for row in read if row.ttl is not None]:
        free = select(column.position).where(column.position.in_(positions)).with_for_update(skip_locked=True)
        connection.execute(store_items.update().where(column.position.in_(free)).values(expires_at=Now() + column.ttl))


def sweep(connection: Connection) -> bool:
    """Delete some expired rows, and say whether more may be left."""
    due = select(column.position).where(column.expires_at <= Now()).limit(SWEPT_AT_ONCE)
    deleting = store_items.delete().where(column.position.in_(due.with_for_update(skip_locked=True)))
    return connection.execute(deleting).rowcount >= SWEPT_AT_ONCE


def _name(tenant: str, item: GetOp | Write) -> dict[str, object]:
    return {"tenant": tenant, "namespace": namespaces.encode(item.namespace), "key": item.key}


@cache
def _upsert(postgres: bool) -> Insert:
    insert = postgresql.insert(store_items) if postgres else sqlite.insert(store_items)
    new = insert.excluded
    replaced = {name: new[name] for name in ("updated_at", "ttl", "expires_at", "size", "value", "vectors")}
    # An expired item is gone, whether or not its row has been swept.
    created = case((UNEXPIRED, column.created_at), else_=new.created_at)
    return insert.values(expires_at=Now() + bindparam("seconds", type_=column.ttl.type)).on_conflict_do_update(
        index_elements=["tenant", "namespace", "key"], set_={**replaced, "created_at": created}
    )
