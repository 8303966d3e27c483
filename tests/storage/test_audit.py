import asyncio
import hashlib
import json
from datetime import timedelta
from threading import Event

import pytest
from sqlalchemy import select

from tests.databases import copy_sqlite, postgres_template
from tests.serving import until
from threadyard.errors import StartupError
from threadyard.storage import audit, audit_reading, tables
from threadyard.storage.audit import Actor
from threadyard.storage.audit_log import audit_lines
from threadyard.storage.audit_reading import Filter
from threadyard.storage.database import DatabaseUnavailable, open_database
from threadyard.storage.engines import moving

ANN = Actor("ann", "acme")


def stored(connection):
    return [*map(audit.Entry.of, connection.execute(select(tables.audit).order_by(tables.audit.c.position)))]


async def test_an_entry_is_kept_and_logged_only_if_its_transaction_commits(database, capsys):
    def fail(connection):
        audit.record(connection, "thread.forked", ANN, "t")
        raise ZeroDivisionError

    with audit_lines():
        with pytest.raises(ZeroDivisionError):
            await database.transact(fail)
        await database.transact(audit.record, "run.started", ANN, "t", "r", {"route": "/a", "absent": None})

    [entry] = await database.transact(stored)
    assert (entry.action, entry.subject, entry.tenant, entry.details) == ("run.started", *ANN, {"route": "/a"})
    assert json.loads(capsys.readouterr().err).items() >= entry.as_json().items()


async def test_an_act_that_is_recorded_again_has_one_entry(database):
    for action, thread in [("a", "t"), ("a", "t"), ("b", "t"), ("a", "u")]:
        await database.transact(audit.record, action, ANN, thread, once="key")

    found = await database.transact(stored)
    assert [(entry.action, entry.thread_id) for entry in found] == [("a", "t"), ("b", "t"), ("a", "u")]


async def test_any_text_is_stored_and_long_text_is_cut(database):
    odd, long = "a\0\ud800\\u0041é", "x" * 9000 + "y" * 9000
    await database.transact(audit.record, "a", Actor(odd, "é" * 9000), odd, None, {"path": odd, "command": long})

    [entry] = await database.transact(stored)
    assert (entry.subject, entry.thread_id) == (odd, odd)
    cut = {"command": f"{'x' * 8192}…{'y' * 8191}", "truncated": {"command": hashlib.sha256(long.encode()).hexdigest()}}
    assert entry.details == {"path": odd, **cut}


async def test_the_database_refuses_to_change_an_entry(database):
    await database.transact(audit.record, "a", ANN)

    with pytest.raises(DatabaseUnavailable, match="append-only"):
        await database.transact(lambda connection: connection.execute(tables.audit.update().values(subject="bob")))


async def test_a_reader_waits_for_an_earlier_entry_that_has_not_committed(postgres, tmp_path):
    url, has_written, may_commit = postgres.new_database(postgres_template(postgres)), Event(), Event()

    def slowly(connection):
        audit.record(connection, "first", ANN)
        has_written.set()
        while not may_commit.wait(0.05):
            connection.execute(select(1))

    async with open_database(tmp_path, url) as database:
        slow = asyncio.create_task(database.transact(slowly))
        try:
            await until(has_written.is_set)
            await database.transact(audit.record, "second", ANN)
            reading = asyncio.create_task(read_all(database))
            await asyncio.wait([reading], timeout=0.5)
            # The reader holds up no writer.
            await database.transact(audit.record, "third", ANN)
        finally:
            may_commit.set()
        await slow

        assert (await reading)[:2] == ["first", "second"]


async def read_all(database):
    through = await audit_reading.settled_position(database)
    return [entry.action for entry in await database.transact(audit_reading.page, Filter(), 0, through, 100)]


async def test_old_entries_go_in_batches_and_leave_a_mark(database, monkeypatch):
    monkeypatch.setattr(audit_reading, "SWEPT_AT_ONCE", 2)
    old = [{"created_at": 1, "action": "old", "details": {}}] * 3
    await database.transact(lambda connection: connection.execute(tables.audit.insert(), old))
    await database.transact(audit.record, "new", ANN)

    more = [await database.transact(audit_reading.sweep, timedelta(days=1)) for _ in range(3)]

    assert more == [True, False, False]
    found = [(entry.action, entry.details.get("entries")) for entry in await database.transact(stored)]
    assert found == [("new", None), ("audit.expired", 2), ("audit.expired", 1)]


async def test_a_move_keeps_entries_and_their_ids_and_is_not_made_twice(postgres, tmp_path):
    copy_sqlite(tmp_path)
    async with (
        open_database(tmp_path) as source,
        open_database(tmp_path, postgres.new_database(postgres_template(postgres))) as target,
    ):
        for action in ("expired", "kept"):
            await source.transact(audit.record, action, Actor("a\0\\", "é" * 500), "t", once="key")
        await source.transact(lambda db: db.execute(tables.audit.delete().where(tables.audit.c.action == "expired")))
        with source.engine.begin() as origin:
            await target.transact(lambda db: moving.copy(origin, db, print))
            with pytest.raises(StartupError, match="moved before"):
                await target.transact(lambda db: moving.copy(origin, db, print))
        await target.transact(audit.record, "later", ANN)
        await target.transact(audit.record, "kept", ANN, "t", once="key")

        moved, later = await target.transact(stored)
        assert ([moved], later.position) == (await source.transact(stored), 3)
