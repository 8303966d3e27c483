"""One run's access to memory: only its caller's namespaces, and only while it holds its thread."""

import math
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from threadyard.memory import carriers, namespaces, search, writing
from threadyard.memory.own_store import Reach
from threadyard.memory.records import FACT_KINDS, RECORDS, Record, column, record_of
from threadyard.memory.search import SearchQuery
from threadyard.memory.store import MemoryStore
from threadyard.memory.writing import Contradiction, Draft, Outcome
from threadyard.specs.memory import Dimension, MemoryConfig
from threadyard.storage import fence
from threadyard.storage.database import Database
from threadyard.storage.fence import Lease
from threadyard.storage.runs import Caller

# Of the prompt's list. Every turn may leave an episode, and these would soon be all of the newest records.
_FACTS_SHARE = 0.75


class RunMemory:
    def __init__(self, store: MemoryStore, database: Database, lease: Lease, caller: Caller) -> None:
        self.store = replace(store, _database=database)
        self._fenced = self.store.audited(lambda connection: fence.check(connection, lease))
        self._caller = caller
        self._namespaces: dict[str, str] = {}
        self._written: list[str] = []
        self._indexes: dict[str, list[Record]] = {}
        self._found: dict[tuple[str, frozenset[str]], list[Record]] = {}

    def namespace(
        self, scope: Collection[Dimension], route: str, resolve: Callable[[Caller], Mapping[str, str]]
    ) -> str:
        """It is resolved once a run, so that the prompt, the tools and the episode agree."""
        if route not in self._namespaces:
            own = {"agent": self.store.config.agent, **resolve(self._caller)}
            self._namespaces[route] = namespaces.for_caller(scope, route, own, self._caller)
        return self._namespaces[route]

    async def index(self, namespace: str) -> list[Record]:
        """The records that the prompt lists.

        They are read once a run, so that the prompt stays the same and the provider can cache it.
        """
        if namespace not in self._indexes and self.store.config.index_max_entries:
            self._indexes[namespace] = await self.store._transact(
                Reach(namespace), _index, namespace, self.store.config
            )
        return self._indexes.get(namespace, [])

    async def among(self, namespace: str, ids: frozenset[str]) -> list[Record]:
        """Those of these records that are still kept, and are in this namespace. Read once a run too."""
        if ids and (namespace, ids) not in self._found:
            self._found[namespace, ids] = await self.store._transact(Reach(namespace), _among, namespace, ids)
        return self._found.get((namespace, ids), [])

    async def write(
        self, record: Record, identity: tuple[str, ...], allow_replacing: Callable[[Record], Awaitable[None]]
    ) -> Outcome:
        draft, allowed = await self._draft(record, identity), list[str]()
        while True:
            try:
                outcome = await self._fenced._transact(Reach(record.namespace), writing.write, draft, allowed)
            except Contradiction as contradiction:
                await allow_replacing(contradiction.standing)
                allowed.append(contradiction.standing.id)
            else:
                self._written.append(outcome.record.id)
                return outcome

    async def record_episode(self, record: Record, remembered: Sequence[str]) -> None:
        """`remembered` is what the turn's messages say was written. This run adds its own, such as a subagent's."""
        data = record.data | carriers.links([*remembered, *self._written])
        draft = await self._draft(record.model_copy(update={"data": data}), ())

        def write_and_prune(connection: Connection) -> None:
            writing.write(connection, draft)
            where = [column.namespace == record.namespace]
            writing.prune(connection, record.created_at, self.store.config.episodes.cap, where)

        await self._fenced._transact(Reach(record.namespace), write_and_prune)

    async def _draft(self, record: Record, identity: tuple[str, ...]) -> Draft:
        [embedding] = await self.store.embed([record])
        return Draft(record, identity, embedding, self._caller.tenant)


def _index(connection: Connection, namespace: str, config: MemoryConfig) -> list[Record]:
    """The newest records, except that the newest facts keep their share of the places."""
    query = SearchQuery(namespace=namespace, limit=config.index_max_entries)
    newest = search.search(connection, query, config, None, ())
    share = math.ceil(query.limit * _FACTS_SHARE)
    if len(newest) < query.limit or sum(each.kind in FACT_KINDS for each in newest) >= share:
        return newest
    only_facts = [column.kind.in_(FACT_KINDS)]
    facts = search.search(connection, query.model_copy(update={"limit": share}), config, None, only_facts)
    others = [each for each in newest if each.kind not in FACT_KINDS][: query.limit - len(facts)]
    return sorted([*facts, *others], key=lambda each: (-each.updated_at.timestamp(), each.id))


def _among(connection: Connection, namespace: str, ids: Collection[str]) -> list[Record]:
    return [*map(record_of, connection.execute(RECORDS.where(column.namespace == namespace, column.id.in_(ids))))]
