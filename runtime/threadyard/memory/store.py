"""An app's memory, in its own database."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, select

from threadyard.memory import browsing, search, vectors, writing
from threadyard.memory.browsing import BrowseQuery, Page, Stats
from threadyard.memory.embedder import Embedder
from threadyard.memory.records import Record, column, private_to, under, unexpired
from threadyard.memory.search import SearchQuery
from threadyard.memory.vectors import Embedding
from threadyard.memory.writing import Draft, Outcome, Pruned
from threadyard.specs.memory import MemoryConfig
from threadyard.storage.database import Database
from threadyard.storage.tables import memories

_EMBEDDED_AT_ONCE = 64


@dataclass(frozen=True)
class MemoryStore:
    _database: Database
    config: MemoryConfig = MemoryConfig()  # noqa: RUF009 - it is frozen
    _embedder: Embedder | None = None
    _where: tuple[ColumnElement[bool], ...] = ()

    def of_tenant(self, tenant: str) -> "MemoryStore":
        """A view that reads, approves and deletes only in namespaces that name this tenant."""
        return replace(self, _where=(*self._where, private_to(tenant)))

    async def put(self, record: Record, *, identity: Sequence[str] = ("subject", "predicate")) -> None:
        """Store a record as it is, in place of any with its id.

        `identity` is for the facts that later contradict it.
        """
        if self._where:
            raise PermissionError("A tenant's view cannot put records.")
        fields = tuple(identity) if set(identity) <= record.data.keys() else ()
        [embedding] = await self.embed([record])
        await self._database.transact(writing.put, Draft(record, fields, embedding))

    async def get(self, record_id: str) -> Record:
        return await self._database.transact(writing.get, record_id, self._where)

    async def search(self, query: SearchQuery) -> list[Record]:
        embedding = await self._embedder.query(query.query) if self._embedder and query.query.strip() else None
        return await self._database.transact(search.search, query, self.config, embedding, self._where)

    async def browse(self, query: BrowseQuery = BrowseQuery()) -> Page:  # noqa: B008 - it is frozen
        return await self._database.transact(browsing.browse, query, self._where)

    async def stats(self, namespace_prefix: str = "", now: datetime | None = None) -> Stats:
        """Count the records. With `now`, what has expired by then is left out."""
        where = [*self._under(namespace_prefix), *([unexpired(now)] if now else [])]
        return await self._database.transact(browsing.stats, where)

    async def would_supersede(self, candidate: Record) -> list[Record]:
        standing = await self._database.transact(writing.standing_against, candidate)
        return [record for record in standing if record.data != candidate.data and record.id != candidate.id]

    async def approve(self, record_id: str) -> Outcome:
        return await self._database.transact(writing.approve, record_id, datetime.now(UTC), self._where)

    async def reject(self, record_id: str) -> None:
        await self._database.transact(writing.reject, record_id, self._where)

    async def forget(self, record_id: str) -> None:
        await self._database.transact(writing.forget, record_id, self._where)
        await self._database.erase_deleted()

    async def erase(self, tenant: str) -> int:
        """Delete the tenant's namespaces, and what its runs wrote into shared ones."""
        if self._where:
            raise PermissionError("A tenant's view cannot erase tenants.")
        count = await self._database.transact(writing.erase, tenant)
        await self._database.erase_deleted()
        return count

    async def prune(self, namespace_prefix: str = "", cap: int | None = None, now: datetime | None = None) -> Pruned:
        cap = self.config.episodes.cap if cap is None else cap
        return await self._database.transact(
            writing.prune, now or datetime.now(UTC), cap, self._under(namespace_prefix)
        )

    async def embed(self, records: Sequence[Record]) -> list[Embedding | None]:
        if self._embedder is None or not records:
            return [None] * len(records)
        return await self._embedder.documents([record.content for record in records])

    async def embed_missing(self) -> tuple[int, int]:
        """Embed the records that have no vector, or another model's. Counts those done, and those that failed."""
        done = failed = after = 0
        while self._embedder and (rows := await self._database.transact(_unembedded, self._embedder.model, after)):
            embeddings = await self._embedder.documents([content for _, content in rows])
            made = [(*row, embedding) for row, embedding in zip(rows, embeddings, strict=True) if embedding]
            await self._database.transact(_store_embeddings, made)
            done, failed, after = done + len(made), failed + len(rows) - len(made), rows[-1][0]
        return done, failed

    def _under(self, prefix: str) -> list[ColumnElement[bool]]:
        return [*self._where, *([under(prefix)] if prefix else [])]


def _unembedded(connection: Connection, model: str, after: int) -> list[tuple[int, str]]:
    wanted = column.position > after, column.embedding_model != model, column.status != "superseded"
    query = select(column.position, column.content).where(*wanted).order_by(column.position).limit(_EMBEDDED_AT_ONCE)
    return [(row.position, row.content) for row in connection.execute(query)]


def _store_embeddings(connection: Connection, made: Sequence[tuple[int, str, Embedding]]) -> None:
    for position, content, embedding in made:
        unchanged = memories.update().where(column.position == position, column.content == content)
        connection.execute(unchanged.values(vectors.columns_of(connection, embedding)))
