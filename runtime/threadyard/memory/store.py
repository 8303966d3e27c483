"""Read and change an app's long-term memory, in its database or in a store that it brings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import ColumnElement, Connection, select

from threadyard.errors import StartupError
from threadyard.memory import browsing, editing, search, vector_index, vectors, writing
from threadyard.memory.browsing import BrowseQuery, Page, Stats
from threadyard.memory.embedder import Embedder
from threadyard.memory.own_store import OwnRecords, Reach
from threadyard.memory.records import Record, column, private_to, under, unexpired
from threadyard.memory.search import SearchQuery
from threadyard.memory.vectors import Embedding
from threadyard.memory.writing import Draft, Outcome, Pruned
from threadyard.specs.memory import MemoryConfig
from threadyard.storage.database import Database
from threadyard.storage.tables import memories

_EMBEDDED_AT_ONCE = 64

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class MemoryStore:
    """An app's long-term memory. `threadyard.open_memory` opens it."""

    _database: Database
    config: MemoryConfig = MemoryConfig()  # noqa: RUF009 - it is frozen
    """The app's `memory` settings."""
    _embedder: Embedder | None = None
    _where: tuple[ColumnElement[bool], ...] = ()
    _record: Callable[[Connection], None] | None = None
    _own: OwnRecords | None = None

    def of_tenant(self, tenant: str) -> "MemoryStore":
        """A view that reads, approves and deletes only in namespaces that name this tenant."""
        return replace(self, _where=(*self._where, private_to(tenant)))

    def audited(self, record: Callable[[Connection], None]) -> "MemoryStore":
        """A view that calls `record` in the transaction of each read, approval and deletion."""
        return replace(self, _record=record)

    async def put(self, record: Record, *, identity: Sequence[str] = ("subject", "predicate")) -> None:
        """Store a record as it is, in place of any with its id.

        `identity` is for the facts that later contradict it.
        """
        if self._where:
            raise PermissionError("A tenant's view cannot put records.")
        fields = tuple(identity) if set(identity) <= record.data.keys() else ()
        [embedding] = await self.embed([record])
        await self._transact(Reach(record.namespace), writing.put, Draft(record, fields, embedding))

    async def get(self, record_id: str) -> Record:
        """Read a record. Raises NoSuchRecord if there is none."""
        return await self._transact(Reach(record_id=record_id), writing.get, record_id, self._where)

    async def update(
        self, record_id: str, *, identity: Sequence[str] = ("subject", "predicate"), **changes: object
    ) -> Record:
        """Change a record's `content`, `data`, `tags`, `confidence`, `effective_at` or `expires_at`.

        To change a fact's `data`, give the `identity` of its memory, if that is not the default.
        """
        if wrong := changes.keys() - editing.EDITABLE:
            raise ValueError(f"{', '.join(sorted(wrong))} cannot be changed. Put a new record instead.")
        edited = Record.model_validate({**dict(await self.get(record_id)), **changes})
        [embedding] = await self.embed([edited]) if "content" in changes else [None]
        values = {name: getattr(edited, name) for name in changes} | {"updated_at": datetime.now(UTC)}
        reach = Reach(edited.namespace)
        return await self._transact(reach, editing.update, record_id, values, tuple(identity), embedding, self._where)

    async def supersede(self, record_id: str, by: str) -> None:
        """Mark a record as replaced by another of its namespace, so that it is no longer recalled."""
        reach, now = Reach(record_id=record_id), datetime.now(UTC)
        await self._transact(reach, editing.supersede, record_id, by, now, self._where)

    async def search(self, query: SearchQuery) -> list[Record]:
        """Rank one namespace's records for a query, as the `recall` tool does."""
        has_words = bool(query.query.strip())
        if self._own and self._own.can_search and has_words:
            await self._record_alone()
            return await self._own.search(query, lambda connection: search.fitting(connection, query, self._where))
        embedding = await self._embedder.query(query.query) if self._embedder and has_words else None
        reach = Reach(query.namespace, words=has_words)
        return await self._transact(reach, search.search, query, self.config, embedding, self._where)

    async def browse(self, query: BrowseQuery = BrowseQuery()) -> Page:  # noqa: B008 - it is frozen
        """List a page of records, from any namespace."""
        reach = Reach(query.namespace, prefix=query.namespace_prefix, words=bool(query.query))
        return await self._transact(reach, browsing.browse, query, self._where)

    async def stats(self, namespace_prefix: str = "", now: datetime | None = None) -> Stats:
        """Count the records. With `now`, what has expired by then is left out."""
        where = [*self._under(namespace_prefix), *([unexpired(now)] if now else [])]
        return await self._transact(Reach(prefix=namespace_prefix), browsing.stats, where)

    async def would_supersede(self, candidate: Record) -> list[Record]:
        """The active facts that approving the candidate would replace."""
        standing = await self._standing_against(candidate)
        return [record for record in standing if record.data != candidate.data and record.id != candidate.id]

    async def would_reword(self, candidate: Record) -> list[Record]:
        """The active fact, if any, that has the candidate's data in other words."""
        standing = await self._standing_against(candidate)
        return [record for record in standing if record.data == candidate.data and record.content != candidate.content]

    async def approve(self, record_id: str) -> Outcome:
        """Make a candidate active, in place of any fact that it contradicts."""
        return await self._transact(
            Reach(record_id=record_id), writing.approve, record_id, datetime.now(UTC), self._where
        )

    async def reject(self, record_id: str) -> None:
        """Delete a candidate."""
        await self._transact(Reach(record_id=record_id), writing.reject, record_id, self._where)

    async def carriers(self, record_id: str) -> list[Record]:
        """The other records that would still tell what this one says: its versions, episodes and their summaries."""
        return await self._transact(Reach(record_id=record_id), writing.carriers_of, record_id, self._where)

    async def forget(self, record_id: str, *, carriers: bool = False) -> None:
        """Delete a record, and with `carriers` those too."""
        await self._transact(Reach(record_id=record_id), writing.forget, record_id, self._where, carriers)
        await self._database.erase_deleted()

    async def erase(self, tenant: str) -> int:
        """Delete the tenant's namespaces, and what its runs wrote into shared ones."""
        if self._where:
            raise PermissionError("A tenant's view cannot erase tenants.")
        count = await self._database.transact(writing.erase, tenant)
        # With a store of the app's own, the database may still have records from before it.
        count += sum(await self._in_each("", writing.erase, tenant)) if self._own else 0
        await self._database.erase_deleted()
        return count

    async def prune(self, namespace_prefix: str = "", cap: int | None = None, now: datetime | None = None) -> Pruned:
        """Delete the records that have expired, and each namespace's oldest episodes beyond `cap`."""
        cap, where = self.config.episodes.cap if cap is None else cap, self._under(namespace_prefix)
        passes = await self._in_each(namespace_prefix, writing.prune, now or datetime.now(UTC), cap, where)
        return Pruned(**{name: sum(getattr(each, name) for each in passes) for name in Pruned.model_fields})

    async def embed(self, records: Sequence[Record]) -> list[Embedding | None]:
        """Work out each record's embedding. It is None without an embedding model, or if the model fails."""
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

    async def _build_index(self, m: int, ef_construction: int) -> bool:
        """Index the embeddings of the model's length. False if they have that index already."""
        if self._embedder is None:
            raise StartupError("The app has no embeddings in its database. Set memory.vector.model first.")
        if (sample := await self._embedder.query("length")) is None:
            raise StartupError("The embedding model did not answer. Check its key and address.")
        database = self._database.statement_by_statement()
        return await database.transact(vector_index.build, len(sample.values), m, ef_construction)

    async def _drop_index(self) -> bool:
        return await self._database.statement_by_statement().transact(vector_index.drop)

    async def _standing_against(self, candidate: Record) -> list[Record]:
        unrecorded = replace(self, _record=None)
        return await unrecorded._transact(Reach(candidate.namespace), writing.standing_against, candidate)

    async def _in_each(
        self, prefix: str, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> list[T]:
        """Change the namespaces under a prefix: at once in the database, and one by one in the app's own store."""
        reaches = [Reach(name) for name in await self._own.namespaces(prefix)] if self._own else [Reach(prefix=prefix)]
        return [await self._transact(reach, work, *args, **kwargs) for reach in reaches]

    async def _record_alone(self) -> None:
        if self._record:
            await self._database.transact(self._record)

    async def _transact(
        self, reach: Reach, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """The one way to the records, for this package's other modules too."""
        if self._own:
            await self._record_alone()
            return await self._own.transact(reach, lambda connection: work(connection, *args, **kwargs))

        def recorded(connection: Connection) -> T:
            if self._record:
                self._record(connection)
            return work(connection, *args, **kwargs)

        return await self._database.transact(recorded)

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
