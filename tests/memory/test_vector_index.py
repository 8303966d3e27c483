"""The HNSW index, on real pgvector. `make bench` measures what it finds among real embeddings."""

import asyncio

import psycopg
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from kind.postgres import query
from tests.cli.running import cli
from tests.databases import postgres_template
from tests.memory.making import HOME, recall, record
from tests.serving import CODER, until, write_app
from threadyard.errors import StartupError
from threadyard.memory import MemoryStore, vector_index
from threadyard.memory.embedder import Embedder
from threadyard.memory.records import column, row_of
from threadyard.memory.vectors import Embedding, columns_of, nearest, require_pgvector
from threadyard.specs.memory import Vector
from threadyard.storage.tables import memories

INDEXES = (
    "SELECT indexrelid::regclass::text FROM pg_index WHERE indexrelid::regclass::text ~ 'hnsw' AND indisvalid = %s"
)
SCANS = "SELECT sum(pg_stat_get_xact_numscans(oid)) FROM pg_class WHERE starts_with(relname, 'memories_hnsw')"


@pytest.fixture
def database_url(postgres):
    return postgres.new_database(postgres_template(postgres))


@pytest.fixture(autouse=True)
def small_namespaces_count_as_large(monkeypatch):
    monkeypatch.setattr(vector_index, "EXACT_UP_TO", 20)


async def store_of(database, size):
    await database.transact(require_pgvector)
    return MemoryStore(database, _embedder=Embedder("m", DeterministicFakeEmbedding(size=size)))


async def add(database, store, count, namespace=HOME):
    records = [record(f"{namespace} {n}", namespace=namespace) for n in range(count)]
    pairs = list(zip(records, await store.embed(records), strict=True))

    def insert(connection):
        rows = [row_of(each) | columns_of(connection, vector) | {"reflected": False} for each, vector in pairs]
        connection.execute(memories.insert(), rows)

    await database.transact(insert)


async def search(database, size, namespace=HOME, before="SELECT 1"):
    """The ids of the nearest eight, and whether the index was read."""

    def work(connection):
        connection.exec_driver_sql(before)
        scans = connection.exec_driver_sql(SCANS).scalar()
        wanted = Embedding("m", DeterministicFakeEmbedding(size=size).embed_query("wanted"))
        wanted = Embedding("m", [*map(float, wanted.values)])
        found = nearest(connection, wanted, Vector(vector_k=8, ef_search=40), [column.namespace == namespace])
        assert connection.exec_driver_sql("SHOW enable_sort").scalar() == "on"
        return found, connection.exec_driver_sql(SCANS).scalar() != scans

    return await database.transact(work)


@pytest.mark.parametrize("size", [8, 2100])
async def test_a_large_namespace_is_searched_by_the_index_and_a_small_one_exactly(database, size):
    store = await store_of(database, size)
    for namespace, count in ((HOME, 30), ("tenant=small", 20), ("tenant=crowd", 100)):
        await add(database, store, count, namespace)
    exact = [(await search(database, size, name))[0] for name in (HOME, "tenant=small")]

    assert await store._build_index(16, 64)

    # More often than psycopg waits before it prepares a statement, and Postgres before it plans one for any values.
    for _ in range(12):
        assert await search(database, size) == (exact[0], True)
    assert await search(database, size, "tenant=small") == (exact[1], False)


async def test_a_scan_that_gives_up_among_other_namespaces_is_done_again_exactly(database):
    store = await store_of(database, 8)
    await add(database, store, 21)
    await add(database, store, 1500, "tenant=crowd")
    exact, _ = await search(database, 8)
    await store._build_index(16, 64)

    assert await search(database, 8, before="SET LOCAL hnsw.max_scan_tuples = 1") == (exact, True)


async def test_after_a_change_of_model_records_are_written_and_found_and_a_new_index_replaces_the_old(
    database, database_url
):
    old, new = await store_of(database, 8), await store_of(database, 4)
    await add(database, old, 30)
    await old._build_index(16, 64)

    await new.put(record("of the new length"))
    assert await recall(new, "unrelated") == ["of the new length"]

    assert (await new._build_index(16, 64), await new._build_index(16, 64)) == (True, False)
    [(name,)] = query(database_url, INDEXES, True)
    assert name.endswith("memories_hnsw_4_16_64")


async def test_a_second_build_is_refused_and_one_that_was_cut_short_is_begun_again(database, database_url):
    store = await store_of(database, 8)
    await add(database, store, 30)
    [(table,)] = query(database_url, "SELECT oid::regclass::text FROM pg_class WHERE relname = 'memories'")
    with psycopg.connect(database_url) as writer:
        # A build waits for the writes that are under way.
        writer.execute(f"UPDATE {table} SET confidence = 0.5")
        building = asyncio.create_task(store._build_index(16, 64))
        await until(lambda: query(database_url, INDEXES, False))
        with pytest.raises(StartupError, match="being built already"):
            await store._build_index(16, 64)
        query(
            database_url,
            "SELECT pg_cancel_backend(pid) FROM pg_stat_progress_create_index WHERE datname = current_database()",
        )
        await asyncio.wait([building])
    assert building.exception()
    assert not (await search(database, 8))[1]

    assert await store._build_index(16, 64)

    assert (await search(database, 8))[1]
    assert query(database_url, INDEXES, False) == []


async def test_embeddings_that_are_too_long_to_index_are_refused(database):
    with pytest.raises(StartupError, match="4,001 dimensions, and pgvector indexes at most 4,000"):
        await (await store_of(database, 4001))._build_index(16, 64)


def test_the_command_builds_and_drops_the_index_and_says_what_it_lacks(tmp_path, postgres):
    app, url = write_app(tmp_path, CODER), postgres.new_database()
    assert "Set memory.vector.model" in cli(app, "memory", "index", status=2, DATABASE_URL=url).stderr
    embeddings = "from langchain_core.embeddings import DeterministicFakeEmbedding as E\nembeddings = E(size=4)\n"
    write_app(app, {"src/embeddings.py": embeddings})
    assert "needs Postgres" in cli(app, "memory", "index", status=2).stderr
    assert "twice" in cli(app, "memory", "index", "--m", "40", status=2, DATABASE_URL=url).stderr

    assert cli(app, "memory", "index", DATABASE_URL=url).stdout == "Built the index.\n"
    assert len(query(url, INDEXES, True)) == 1
    assert cli(app, "memory", "index", "--drop", DATABASE_URL=url).stdout == "Dropped the index.\n"
    assert query(url, INDEXES, True) == []
