"""One run's access to memory: only its caller's namespaces, and only while it holds its thread."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace

from sqlalchemy import Connection

from threadyard.memory import namespaces, writing
from threadyard.memory.records import RECORDS, Record, column, record_of
from threadyard.memory.search import SearchQuery
from threadyard.memory.store import MemoryStore
from threadyard.memory.writing import Contradiction, Draft, Outcome
from threadyard.specs.memory import Dimension
from threadyard.storage import fence
from threadyard.storage.database import Database
from threadyard.storage.fence import Lease
from threadyard.storage.runs import Caller


class RunMemory:
    def __init__(self, store: MemoryStore, database: Database, lease: Lease, caller: Caller) -> None:
        self.store = replace(store, _database=database)
        self._database = database
        self._lease = lease
        self._caller = caller
        self._indexes: dict[str, list[Record]] = {}
        self._found: dict[tuple[str, frozenset[str]], list[Record]] = {}

    def namespace(self, scope: Collection[Dimension], route: str) -> str:
        return namespaces.for_caller(scope, route, self.store.config.agent, self._caller)

    async def index(self, namespace: str) -> list[Record]:
        """The records that the prompt lists.

        They are read once a run, so that the prompt stays the same and the provider can cache it.
        """
        if namespace not in self._indexes and (count := self.store.config.index_max_entries):
            self._indexes[namespace] = await self.store.search(SearchQuery(namespace=namespace, limit=count))
        return self._indexes.get(namespace, [])

    async def among(self, namespace: str, ids: frozenset[str]) -> list[Record]:
        """Those of these records that are still kept, and are in this namespace. Read once a run too."""
        if ids and (namespace, ids) not in self._found:
            self._found[namespace, ids] = await self._database.transact(_among, namespace, ids)
        return self._found.get((namespace, ids), [])

    async def write(
        self, record: Record, identity: tuple[str, ...], allow_replacing: Callable[[Record], Awaitable[None]]
    ) -> Outcome:
        draft, allowed = await self._draft(record, identity), list[str]()
        while True:
            try:
                return await self._database.transact(self._write, draft, allowed)
            except Contradiction as contradiction:
                await allow_replacing(contradiction.standing)
                allowed.append(contradiction.standing.id)

    async def record_episode(self, record: Record) -> None:
        draft = await self._draft(record, ())

        def write_and_prune(connection: Connection) -> None:
            self._write(connection, draft, [])
            where = [column.namespace == record.namespace]
            writing.prune(connection, record.created_at, self.store.config.episodes.cap, where)

        await self._database.transact(write_and_prune)

    async def _draft(self, record: Record, identity: tuple[str, ...]) -> Draft:
        [embedding] = await self.store.embed([record])
        return Draft(record, identity, embedding, self._caller.tenant)

    def _write(self, connection: Connection, draft: Draft, allowed: list[str]) -> Outcome:
        fence.check(connection, self._lease)
        return writing.write(connection, draft, allowed)


def _among(connection: Connection, namespace: str, ids: Collection[str]) -> list[Record]:
    return [*map(record_of, connection.execute(RECORDS.where(column.namespace == namespace, column.id.in_(ids))))]
