"""A statement is sent from the event loop where it can be, and from a thread where it cannot."""

import asyncio
from contextlib import contextmanager

import psycopg
import pytest
from sqlalchemy import bindparam, func, select

from kind.postgres import query
from tests.databases import postgres_template
from tests.replicas.pgbouncer import pooled
from tests.serving import until
from threadyard.storage import tables
from threadyard.storage.database import DatabaseUnavailable, open_database
from threadyard.storage.engines import async_connection

PID = select(func.pg_backend_pid())
ADD = tables.jobs.insert().values(name=bindparam("job"), ran_at=0).returning(func.pg_backend_pid())
OURS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'threadyard'"


@pytest.fixture
def database_url(postgres):
    return postgres.new_database(postgres_template(postgres))


async def add(database, job):
    """The id of the server's process that did it."""
    [(pid,)] = await database.execute(ADD, {"job": job})
    return pid


async def of_a_thread(database):
    return await database.transact(lambda connection: connection.scalar(PID))


def jobs(url):
    return {name for (name,) in query(url, "SELECT name FROM threadyard.jobs")}


@contextmanager
def blocking(url, *names):
    """Hold up whoever adds one of these jobs. It gives a function that says how many are waiting."""
    with psycopg.connect(url) as other:
        for name in names:
            other.execute("INSERT INTO threadyard.jobs (name, ran_at) VALUES (%s, 0)", [name])
        yield lambda: len(query(url, f"SELECT 1 {OURS} AND wait_event_type = 'Lock'"))
        other.rollback()


async def test_statements_share_a_connection_that_no_thread_uses(database, database_url):
    [pid] = {await add(database, job) for job in "abcdefgh"}

    assert pid != await of_a_thread(database)
    assert jobs(database_url) == {*"abcdefgh"}


async def test_one_that_waits_holds_up_no_other(database, database_url):
    with blocking(database_url, "slow") as waiting:
        slow = asyncio.create_task(add(database, "slow"))
        await until(waiting)

        assert await asyncio.wait_for(add(database, "quick"), 30) == await of_a_thread(database)

    await slow
    assert jobs(database_url) == {"slow", "quick"}


async def test_a_cancelled_caller_leaves_at_once_and_its_statement_can_be_waited_for(database, database_url):
    with blocking(database_url, "a") as waiting:
        caller = asyncio.create_task(add(database, "a"))
        await until(waiting)

        caller.cancel()
        await asyncio.wait([caller])
        settling = asyncio.create_task(database.settle())
        await of_a_thread(database)
        assert (waiting(), settling.done()) == (1, False)

    await settling
    assert jobs(database_url) == {"a"}


async def test_a_statement_whose_connection_is_cut_goes_through_a_thread(database, database_url):
    with blocking(database_url, "a") as waiting:
        adding = asyncio.create_task(add(database, "a"))
        await until(waiting)
        query(database_url, f"SELECT pg_terminate_backend(pid, 60000) {OURS} AND wait_event_type = 'Lock'")

    assert await adding == await of_a_thread(database)
    assert jobs(database_url) == {"a"}


@pytest.mark.parametrize("pause", [0, 600])
async def test_a_refusal_is_reported_as_any_other_and_starts_a_pause(database, monkeypatch, pause):
    monkeypatch.setattr(async_connection, "_PAUSE_SECONDS", pause)
    await add(database, "a secret")

    with pytest.raises(DatabaseUnavailable, match="duplicate key") as refusal:
        await add(database, "a secret")

    assert "a secret" not in str(refusal.value)
    assert (await add(database, "b") == await of_a_thread(database)) == bool(pause)


async def test_it_connects_again_once_another_connection_has_been_lost(database, database_url):
    before = await add(database, "a")
    query(database_url, "SELECT pg_terminate_backend(%s, 60000)", await of_a_thread(database))
    other = await of_a_thread(database)

    assert await add(database, "b") not in (before, other)


@pytest.mark.parametrize("size", [2, 3, 4, 5])
async def test_it_counts_towards_the_size_of_the_pool(tmp_path, database_url, size):
    names = "abcdefgh"
    async with open_database(tmp_path, database_url, pool_size=size) as database:
        with blocking(database_url, *names) as waiting:
            adding = asyncio.gather(*(add(database, name) for name in names))
            await until(lambda: waiting() >= size - 1)
            await of_a_thread(database.urgent())
        await adding

        assert len(query(database_url, f"SELECT 1 {OURS}")) == size
    await until(lambda: not query(database_url, f"SELECT 1 {OURS}"))


async def test_a_short_lived_process_opens_no_connection_for_it(tmp_path, database_url):
    async with open_database(tmp_path, database_url, short_lived=True) as database:
        assert await add(database, "a") == await of_a_thread(database)


async def test_it_works_through_a_pooler(tmp_path, postgres, database_url, caplog):
    caplog.set_level("DEBUG", async_connection.log.name)
    with pooled(database_url, postgres, tmp_path) as url:
        async with open_database(tmp_path, url) as database:
            await asyncio.gather(*(database.transact(lambda db: db.scalar(select(func.pg_sleep(0.1)))) for _ in "abc"))
            sessions = {await add(database, str(number)) for number in range(20)}

    assert len(sessions) > 1
    assert "left to a thread" not in caplog.text
