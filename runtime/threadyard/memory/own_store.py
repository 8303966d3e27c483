"""Keep long-term memory in a store that the app brings.

The store only keeps records. The rules for writing, approving, forgetting and browsing are SQL, and stay written once:
each transaction runs on a copy of the records that it may touch, in an in-memory SQLite, and its changes are put back.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, Protocol, TypeVar, cast
from weakref import WeakValueDictionary

from sqlalchemy import Connection, Engine, Row, StaticPool, create_engine

from threadyard.memory.records import RECORDS, Record, column, record_of, row_of
from threadyard.memory.search import SearchQuery
from threadyard.storage.migrations import migrate
from threadyard.storage.own_stores import StoreFailed, calling
from threadyard.storage.tables import memories

MAX_RECORDS = 50_000
_OWN_FIELDS = ("identity", "tenant", "reflected")
_EVERYTHING = RECORDS.add_columns(*column[_OWN_FIELDS])

T = TypeVar("T")


class StoredRecord(Record):
    """A record with what Threadyard notes about it. A store gives every field back as it was put."""

    identity: str | None = None
    """What this fact shares with the facts that contradict it."""
    tenant: str | None = None
    """The tenant with whose data it is erased."""
    reflected: bool = False
    """Whether reflection has read it."""


class RecordStore(Protocol):
    """A place to keep long-term memory. A record's id is unique across all namespaces.

    A store may also have `async def search(self, query: SearchQuery) -> Sequence[StoredRecord]`, which gives the
    records that bear on `query.query`, the best first. Without it, Threadyard ranks the namespace's records by keyword.
    """

    async def put(self, records: Sequence[StoredRecord]) -> None:
        """Keep these records, each in place of any with its id. If you can, keep all of them or none."""

    async def get(self, record_id: str) -> StoredRecord | None:
        """The record with this id, or None."""

    async def delete(self, ids: Sequence[str]) -> None:
        """Delete the records with these ids. Ignore an id that no record has."""

    async def list(self, namespace: str) -> Sequence[StoredRecord]:
        """Every record of exactly this namespace, of any status and in any order."""

    async def namespaces(self) -> Sequence[str]:
        """Each namespace that has a record, once."""


@dataclass(frozen=True)
class Reach:
    """The records that a transaction may touch: one namespace, that of one record, or all under a prefix."""

    namespace: str | None = None
    record_id: str | None = None
    prefix: str = ""
    words: bool = False
    """Whether it searches their words, which are costly to work out."""


class OwnRecords:
    def __init__(self, store: RecordStore) -> None:
        self._store = store
        self.can_search = hasattr(store, "search")
        self._locks = WeakValueDictionary[str, asyncio.Lock]()

    async def transact(self, reach: Reach, work: Callable[[Connection], T]) -> T:
        """Work on one namespace takes turns within this process. Work on several must only read."""
        if reach.namespace is None and reach.record_id is None:
            return (await asyncio.to_thread(_on_copy, await self._under(reach.prefix), work, reach.words)).result
        if (namespace := reach.namespace or await self._namespace_of(reach.record_id or "")) is None:
            return (await asyncio.to_thread(_on_copy, [], work, False)).result
        async with self._locks.setdefault(namespace, asyncio.Lock()):
            done = await asyncio.to_thread(_on_copy, await self._list(namespace), work, reach.words)
            # New records first, so that a failure in between leaves too much and not too little.
            async with calling("memory"):
                if done.changed:
                    await self._store.put(done.changed)
                if done.deleted:
                    await self._store.delete(done.deleted)
            return done.result

    async def namespaces(self, prefix: str = "") -> list[str]:
        async with calling("memory"):
            return sorted({name for name in await self._store.namespaces() if name.startswith(prefix)})

    async def search(self, query: SearchQuery, allowed: Callable[[Connection], set[str]]) -> list[Record]:
        """The store's own answer, cut to the records that `allowed` names."""
        async with calling("memory"):
            found = {record.id: record for record in await cast(Any, self._store).search(query)}
        ids = (await asyncio.to_thread(_on_copy, found.values(), allowed, False)).result
        return [_plain(record) for record in found.values() if record.id in ids][: query.limit]

    async def _namespace_of(self, record_id: str) -> str | None:
        async with calling("memory"):
            record = await self._store.get(record_id) if "\0" not in record_id else None
            return record.namespace if record else None

    async def _list(self, namespace: str) -> list[StoredRecord]:
        async with calling("memory"):
            return [record for record in await self._store.list(namespace) if record.namespace == namespace]

    async def _under(self, prefix: str) -> list[StoredRecord]:
        records: list[StoredRecord] = []
        for namespace in await self.namespaces(prefix):
            records += await self._list(namespace)
            if len(records) > MAX_RECORDS:
                what = f"has over {MAX_RECORDS:,} records, too many to read at once. Name a namespace or a prefix."
                raise StoreFailed("memory", what)
        return records


@dataclass(frozen=True)
class _Done(Generic[T]):
    result: T
    changed: Sequence[StoredRecord] = ()
    deleted: Sequence[str] = ()


def _on_copy(records: Iterable[StoredRecord], work: Callable[[Connection], T], words: bool) -> _Done[T]:
    with closing(sqlite3.connect(":memory:")) as driver, _engine(driver).begin() as connection:
        driver.deserialize(_empty_database())
        if rows := [_row_of(record, words) for record in {each.id: each for each in records}.values()]:
            connection.execute(memories.insert(), rows)
        before, result = _contents(connection), work(connection)
        after = _contents(connection)
    changed = [_stored(row) for record_id, row in after.items() if row != before.get(record_id)]
    return _Done(result, changed, sorted(before.keys() - after.keys()))


@cache
def _empty_database() -> bytes:
    with closing(sqlite3.connect(":memory:")) as driver:
        with _engine(driver).begin() as connection:
            migrate(connection)
        return driver.serialize()


def _engine(driver: sqlite3.Connection) -> Engine:
    return create_engine("sqlite://", creator=lambda: driver, poolclass=StaticPool, hide_parameters=True)


def _contents(connection: Connection) -> Mapping[str, Row[Any]]:
    return {row.id: row for row in connection.execute(_EVERYTHING)}


def _row_of(record: StoredRecord, words: bool) -> dict[str, object]:
    noted = {name: getattr(record, name) for name in _OWN_FIELDS}
    return {**row_of(record, with_terms=words), **noted, "embedding_model": ""}


def _stored(row: Row[Any]) -> StoredRecord:
    return StoredRecord.model_validate({**dict(record_of(row)), **{name: getattr(row, name) for name in _OWN_FIELDS}})


def _plain(record: StoredRecord) -> Record:
    return Record.model_validate({name: getattr(record, name) for name in Record.model_fields})
