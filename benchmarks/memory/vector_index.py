"""How much faster an HNSW index finds the nearest of 100,000 embeddings, and how many of them it misses."""

import logging
import statistics
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from langchain_core.embeddings import Embeddings
from sqlalchemy import Connection

from benchmarks.memory.sentences import embedded_sentences
from benchmarks.results import Beside, Comparison, Ratio, Result, Samples
from kind.postgres import running_postgres
from threadyard.memory import MemoryStore, Record, SearchQuery, vectors
from threadyard.memory.embedder import Embedder
from threadyard.memory.records import column, row_of
from threadyard.memory.vectors import Embedding
from threadyard.specs.memory import Vector
from threadyard.storage.database import Database, open_database
from threadyard.storage.tables import memories

log = logging.getLogger("benchmarks")

_NAMESPACE, _MODEL = "route=/a", "MiniLM"
_RECORDS, _QUERIES, _WRITES = 100_000, 100, 100


@dataclass(frozen=True)
class _Known(Embeddings):
    """Gives embeddings that were worked out beforehand, so that the model's time is in neither side."""

    vectors: Mapping[str, list[float]]

    def embed_query(self, text: str) -> list[float]:
        return self.vectors.get(text) or next(iter(self.vectors.values()))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.vectors[text] for text in texts]


@dataclass(frozen=True)
class _Pass:
    found: list[set[str]]
    nearest: Samples
    recall: Samples
    write: Samples


async def measure() -> list[Result]:
    texts, matrix = embedded_sentences(_RECORDS + _QUERIES + _WRITES)
    known = _Known(dict(zip(texts[_RECORDS:], matrix[_RECORDS:].tolist(), strict=True)))
    with running_postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        # Postgres's default of 64 MB makes a build take several times as long. The manual says to raise it.
        url = f"{postgres.new_database()}?options=-c%20maintenance_work_mem%3D512MB"
        async with open_database(Path(folder), url) as database:
            await database.transact(vectors.require_pgvector)
            for start in range(0, _RECORDS, 1000):
                await database.transact(_add, texts[start : start + 1000], matrix[start : start + 1000].tolist())
            await database.transact(lambda connection: connection.exec_driver_sql("ANALYZE memories"))
            store = MemoryStore(database, _embedder=Embedder(_MODEL, known))
            exact = await _pass("Exact", database, store, known)
            log.info("Building the index")
            started = time.perf_counter()
            await store._build_index(16, 64)
            seconds = time.perf_counter() - started
            indexed = await _pass("Nearest of 100,000, by index", database, store, known)
    kept = statistics.mean(len(ours & true) for ours, true in zip(indexed.found, exact.found, strict=True))
    return [
        Comparison(indexed.nearest, exact.nearest, 0.2),
        Ratio("Of the true nearest 8, by index", kept, "Exact", 8, "found", 0.95, at_least=True),
        Beside("A whole hybrid recall, by index", indexed.recall.p50, "ms", "Exact", exact.recall.p50),
        Beside("A write, with the index", indexed.write.p50, "ms", "Without", exact.write.p50),
        Beside("Building the index", seconds, "s"),
    ]


async def _pass(name: str, database: Database, store: MemoryStore, known: _Known) -> _Pass:
    done, texts = _Pass([], Samples(name), Samples(name), Samples(name)), [*known.vectors]

    async def nearest(text: str) -> None:
        query, where = Embedding(_MODEL, known.vectors[text]), [column.namespace == _NAMESPACE]
        done.found.append({*(await database.transact(vectors.nearest, query, Vector(), where))[:8]})

    for text in texts[:_QUERIES]:
        await done.nearest.time(nearest(text))
        await done.recall.time(store.search(SearchQuery(namespace=_NAMESPACE, query=text)))
    for text in texts[_QUERIES:]:
        await done.write.time(store.put(Record(namespace="route=/written", content=text)))
    return done


def _add(connection: Connection, texts: Sequence[str], embeddings: Sequence[list[float]]) -> None:
    rows = [
        row_of(Record(namespace=_NAMESPACE, content=text))
        | vectors.columns_of(connection, Embedding(_MODEL, values))
        | {"reflected": False}
        for text, values in zip(texts, embeddings, strict=True)
    ]
    connection.execute(memories.insert(), rows)
