"""Read and change what people have allowed with `always`, in the database or in a store that the app brings."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

from sqlalchemy import Connection

from threadyard.storage import approvals, grants
from threadyard.storage.database import Database
from threadyard.storage.fence import Lease
from threadyard.storage.grants import Grant, Key
from threadyard.storage.own_stores import StoreFailed, calling

__all__ = ["Grant", "GrantStore", "Grants", "OwnGrants"]

log = logging.getLogger(__name__)


class GrantStore(Protocol):
    """A place to keep grants. A grant is the same as another if their `tenant`, `gate` and `pattern` are."""

    async def add(self, grant: Grant) -> None:
        """Keep a grant. If the same one is kept already, change nothing."""

    async def list(self, tenant: str | None) -> Sequence[Grant]:
        """A tenant's grants, or with None every tenant's, in any order. The empty string is a tenant too."""

    async def remove(self, grant: Grant) -> None:
        """Remove a grant, if it is kept."""


@dataclass(frozen=True)
class Grants:
    """The grants in the database. They are added in the transaction that takes a person's answer."""

    database: Database

    async def patterns(self, tenant: str, gate: str) -> list[str]:
        return await self.database.transact(grants.patterns, tenant, gate)

    async def after(self, tenant: str | None, last: Key | None, count: int) -> list[Grant]:
        """The next few of a tenant's, or with None of every tenant's, in the order of their keys."""
        return await self.database.transact(grants.after, tenant, last, count)

    async def revoke(self, key: Key, record: Callable[[Connection, Grant], None]) -> bool:
        """False if there is no such grant. `record` writes the audit trail's entry."""

        def revoke(connection: Connection) -> bool:
            if grant := grants.revoke(connection, key):
                record(connection, grant)
            return grant is not None

        return await self.database.transact(revoke)


@dataclass(frozen=True)
class OwnGrants(Grants):
    """The grants in the app's own store. An audit entry is written before its act, so that no act lacks one."""

    store: GrantStore

    async def patterns(self, tenant: str, gate: str) -> list[str]:
        return [grant.pattern for grant in await self.of(tenant) if grant.gate == gate]

    async def after(self, tenant: str | None, last: Key | None, count: int) -> list[Grant]:
        later = [grant for grant in await self.of(tenant) if last is None or grants.key_of(grant) > last]
        return sorted(later, key=grants.key_of)[:count]

    async def revoke(self, key: Key, record: Callable[[Connection, Grant], None]) -> bool:
        grant = next((each for each in await self.of(key.tenant) if grants.key_of(each) == key), None)
        if grant:
            await self.database.transact(record, grant)
            await self.remove(grant)
        return grant is not None

    async def add(self, lease: Lease, tenant: str, gate: str, pattern: str) -> None:
        """If the store fails, the answer still holds for its own turn, and a later turn asks again."""
        try:
            if pattern not in await self.patterns(tenant, gate):
                await self.database.transact(approvals.record_grant, lease, gate, pattern)
                async with calling("grants"):
                    await self.store.add(Grant(tenant, gate, pattern, datetime.now(UTC)))
        except StoreFailed:
            log.warning("A grant could not be stored, so its operation will be asked about again")

    async def remove(self, grant: Grant) -> None:
        async with calling("grants"):
            await self.store.remove(grant)

    async def of(self, tenant: str | None) -> list[Grant]:
        async with calling("grants"):
            # A store that ignored the tenant would otherwise share one tenant's grants with all.
            return [grant for grant in await self.store.list(tenant) if tenant in (None, grant.tenant)]
