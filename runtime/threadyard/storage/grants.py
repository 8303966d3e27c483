"""Transactions on what people have allowed for good. A grant belongs to a tenant, and outlives its thread."""

import hashlib
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, literal, select, tuple_

from threadyard.storage.engines.dialects import insert_new
from threadyard.storage.tables import grants

_KEY = (grants.c.tenant, grants.c.gate, grants.c.digest)


class Key(NamedTuple):
    tenant: str
    gate: str
    digest: str


class Grant(NamedTuple):
    """What a person has allowed for good, by answering an approval with `always`."""

    tenant: str
    """Whom it applies to. Empty if the app has no tenants."""
    gate: str
    """The kind of operation, such as `bash`."""
    pattern: str
    """Which operations of that kind it allows."""
    created_at: datetime
    """When it was granted."""


def key_of(grant: Grant) -> Key:
    return Key(grant.tenant, grant.gate, _digest(grant.pattern))


def patterns(connection: Connection, tenant: str, gate: str) -> list[str]:
    return list(connection.scalars(select(grants.c.pattern).where(grants.c.tenant == tenant, grants.c.gate == gate)))


def add(connection: Connection, tenant: str, gate: str, pattern: str) -> None:
    grant = {"tenant": tenant, "gate": gate, "digest": _digest(pattern), "pattern": pattern}
    connection.execute(insert_new(connection, grants, "created_at"), grant)


def after(connection: Connection, tenant: str | None, last: Key | None, count: int) -> list[Grant]:
    """The next few of a tenant's, or with None of every tenant's, in the order of their keys."""
    query = select(grants).order_by(*_KEY).limit(count)
    if tenant is not None:
        query = query.where(grants.c.tenant == tenant)
    if last is not None:
        query = query.where(tuple_(*_KEY) > tuple_(*map(literal, last)))
    return [*map(_grant_of, connection.execute(query))]


def revoke(connection: Connection, key: Key) -> Grant | None:
    """It stops applying at once on every replica, since the gate reads the table at each check."""
    named = (column == value for column, value in zip(_KEY, key, strict=True))
    row = connection.execute(grants.delete().where(*named).returning(grants)).first()
    return _grant_of(row) if row else None


def _digest(pattern: str) -> str:
    """A pattern can be longer than Postgres takes in an index."""
    return hashlib.sha256(pattern.encode()).hexdigest()


def _grant_of(row: Row[Any]) -> Grant:
    return Grant(row.tenant, row.gate, row.pattern, datetime.fromtimestamp(row.created_at, UTC))
