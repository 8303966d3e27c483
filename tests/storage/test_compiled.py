"""Statements that run on the driver's cursor, and the connections that are kept for them."""

import asyncio
import threading

import pytest
from sqlalchemy import bindparam, select
from sqlalchemy.exc import IntegrityError

from kind.postgres import query
from threadyard.storage import ledger, tables, threads
from threadyard.storage.database import DatabaseUnavailable, open_database
from threadyard.storage.engines import compiled

ODD = "%s %(a)s $1 ? :a ' \\ \0 \udc80"


async def test_rows_are_those_that_sqlalchemy_gives(database):
    await database.transact(threads.create, "$1 %s ?", {ODD: [1.5, None, True]}, stamp={})
    await database.transact(ledger.charge_tokens, ledger.Payer(ODD, "key"), {"input_tokens": 2**40})

    for table, name, value in ((tables.threads, "id", "$1 %s ?"), (tables.usage, "tenant", ODD)):
        statement, given = select(table).where(table.c[name] == bindparam("value")), {"value": value}
        expected = await database.transact(lambda db, *what: db.execute(*what).one(), statement, given)
        for each in (database, database.statement_by_statement()):
            row = await each.transact(compiled.one, statement, given)
            assert repr(row._asdict()) == repr({str(key): value for key, value in expected._asdict().items()})


async def test_a_refused_statement_undoes_its_transaction_and_shows_no_value(database):
    def work(connection):
        threads.create(connection, "t", {})
        row = {"thread_id": "absent", "key": "secret", "instance_id": "", "claim": ""}
        compiled.write(connection, tables.commands.insert(), row)

    with pytest.raises(DatabaseUnavailable) as failure:
        await database.transact(work)

    assert isinstance(failure.value.error, IntegrityError)
    assert "secret" not in str(failure.value.error)
    assert await database.transact(threads.get, "t") is None


async def test_one_lost_connection_has_all_the_idle_ones_replaced(postgres, tmp_path):
    url, together = postgres.new_database(), threading.Barrier(3)

    def meet(connection):
        together.wait()
        return threads.get(connection, "t")

    async with open_database(tmp_path, url) as database:
        await asyncio.gather(*(database.transact(meet) for _ in range(3)))
        others = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'threadyard'"
        assert query(url, f"SELECT pg_terminate_backend(pid, 60000) {others}") == [(True,)] * 3

        assert await database.transact(threads.get, "t") is None

        # These do not try again by themselves.
        quick = database.statement_by_statement()
        assert await asyncio.gather(*(quick.transact(meet) for _ in range(3))) == [None] * 3


async def test_a_refusal_undoes_its_writes_and_keeps_the_prepared_statements(postgres, tmp_path):
    def prepared(connection):
        return {*connection.exec_driver_sql("SELECT name FROM pg_prepared_statements").scalars()}

    def refuse(connection):
        threads.create(connection, "t", {})
        raise threads.ThreadExists

    async with open_database(tmp_path, postgres.new_database()) as database:
        for _ in range(10):
            await database.transact(threads.get, "t")
        before = await database.transact(prepared)

        with pytest.raises(threads.ThreadExists):
            await database.transact(refuse)

        assert before
        assert before <= await database.transact(prepared)
        assert await database.transact(threads.get, "t") is None


async def test_a_connection_that_was_in_use_when_another_was_lost_is_replaced_too(postgres, tmp_path):
    url, together = postgres.new_database(), threading.Barrier(2, timeout=60)

    def read_and_stay(connection):
        threads.get(connection, "t")
        together.wait()
        together.wait()

    async with open_database(tmp_path, url) as database:
        quick = database.statement_by_statement()
        staying = asyncio.create_task(quick.transact(read_and_stay))
        await asyncio.to_thread(together.wait)
        await database.transact(threads.get, "t")
        others = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'threadyard'"
        assert query(url, f"SELECT pg_terminate_backend(pid, 60000) {others}") == [(True,)] * 2
        await database.transact(threads.get, "t")
        await asyncio.to_thread(together.wait)
        await staying

        assert await quick.transact(threads.get, "t") is None


async def test_a_write_that_has_run_can_still_be_made_to_return_columns(database):
    write = tables.commands.delete().where(tables.commands.c.key == bindparam("wanted"))
    await database.transact(compiled.write, write, {"wanted": "none"})

    assert write.returning(tables.commands.c.key).cte().c.keys() == ["key"]


async def test_writes_that_go_together_each_get_their_own_values_and_fail_together(database):
    await database.transact(threads.create, "t", {})
    insert = tables.commands.insert()
    last = insert.returning(tables.commands.c.key)

    def rows(*owners):
        return [{"thread_id": owner, "key": f"${n}", "instance_id": f"i{n}", "claim": ""} for n, owner in owners]

    def send(connection, given):
        return compiled.together(connection, [*((insert, row) for row in given[:-1]), (last, given[-1])])

    with pytest.raises(DatabaseUnavailable):
        await database.transact(send, rows((1, "t"), (2, "absent"), (3, "t")))
    assert await database.transact(send, rows((1, "t"), (2, "t"), (3, "t"))) == [("$3",)]

    stored = await database.transact(lambda db: db.execute(select(tables.commands.c["key", "instance_id"])).all())
    assert sorted(stored) == [("$1", "i1"), ("$2", "i2"), ("$3", "i3")]


async def test_a_cursor_that_is_kept_holds_no_values_and_no_rows(postgres, tmp_path):
    def work(connection):
        threads.create(connection, "t", {"large": "x" * 10_000})
        cursors = connection.info["cursors"].values()
        return {(each._query, each.pgresult, each._tx.pgresult) for each in cursors}

    async with open_database(tmp_path, postgres.new_database()) as database:
        assert await database.transact(work) == {(None, None, None)}
