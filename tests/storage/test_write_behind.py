import asyncio

import pytest
from sqlalchemy import func, select

from threadyard.storage import audit, tables
from threadyard.storage.write_behind import WriteBehind

COUNT = select(func.count()).select_from(tables.audit)


def count(connection):
    return connection.scalar(COUNT)


@pytest.fixture
async def held(database):
    """A run's copy of the database, with a write behind it that waits for the event."""
    own, go = database.following(WriteBehind()), asyncio.Event()

    async def write():
        await go.wait()
        await audit.commit(own, "command.ended", audit.NOBODY, "t", "r", {})

    assert own.behind.start(write)
    yield own, go
    go.set()
    await own.behind.flush()


async def test_only_the_runs_own_statements_wait_for_its_write(database, held):
    own, go = held
    later = [asyncio.create_task(own.transact(count)), asyncio.create_task(own.execute(COUNT, {}))]
    assert [await database.transact(count) for _ in range(20)] == [0] * 20
    go.set()

    assert await asyncio.gather(*later) == [1, [(1,)]]


async def test_to_cancel_a_later_transaction_loses_no_write(held):
    own, go = held
    later = asyncio.create_task(own.transact(count))
    await asyncio.sleep(0)
    later.cancel()
    await asyncio.wait([later])
    go.set()

    assert await own.transact(count) == 1


async def test_another_event_loop_neither_starts_a_write_nor_waits_for_one(held):
    own, _ = held

    async def elsewhere():
        return own.behind.start(pytest.fail), await asyncio.wait_for(own.transact(count), 60)

    assert await asyncio.to_thread(asyncio.run, elsewhere()) == (False, 0)
