"""Transactions on what people have allowed for good. A grant belongs to a tenant, and outlives its thread."""

import hashlib

from sqlalchemy import Connection, select

from threadyard.storage.engines.dialects import insert_new
from threadyard.storage.tables import grants


def patterns(connection: Connection, tenant: str, gate: str) -> list[str]:
    return list(connection.scalars(select(grants.c.pattern).where(grants.c.tenant == tenant, grants.c.gate == gate)))


def add(connection: Connection, tenant: str, gate: str, pattern: str) -> None:
    # A pattern can be longer than Postgres takes in an index.
    digest = hashlib.sha256(pattern.encode()).hexdigest()
    grant = {"tenant": tenant, "gate": gate, "digest": digest, "pattern": pattern}
    connection.execute(insert_new(connection, grants, "created_at"), grant)
