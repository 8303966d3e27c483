"""The ledger's sums on both databases. Time passes by moving the stored times back."""

import asyncio
from datetime import UTC, date, datetime, timedelta

import pytest
from sqlalchemy import select

from tests.databases import copy_sqlite, postgres_template
from threadyard.storage import admission, awake, ledger, replicas, runs, subjects, tables, threads, usage
from threadyard.storage.database import open_database
from threadyard.storage.engines import moving
from threadyard.storage.ledger import Payer
from threadyard.storage.ownership import Placement
from threadyard.storage.scopes import Scope
from threadyard.storage.usage import Usage

HOUR = 3600
ONE, TWO = (awake.Holder(name, HOUR, 10) for name in ("one", "two"))


def about(hours):
    return pytest.approx(hours * HOUR, abs=HOUR / 10)


def pass_hours(connection, hours):
    row = tables.awake_sandboxes.c
    earlier = {column: column - hours * HOUR for column in (row.awake_until, row.counted_until)}
    connection.execute(tables.awake_sandboxes.update().values(earlier))


def wake(connection, *holders):
    threads.create(connection, "t", {})
    for holder in holders:
        replicas.beat(connection, replicas.Member(holder.replica))
        awake.hold(connection, holder, "t", None, "acme")
        awake.start_charging(connection, "t")


async def total(database, name="sandbox_seconds"):
    await asyncio.gather(*(database.transact(awake.charge) for _ in range(3)))
    return sum(getattr(row, name) for row in await database.transact(ledger.report, "acme", date.min, date.max))


async def test_a_sandbox_is_charged_once_for_its_use_and_its_idle_time_and_not_for_its_sleep(database):
    await database.transact(wake, ONE, TWO)
    await database.transact(pass_hours, 3)
    await database.transact(awake.renew, ONE, ["t"])
    assert await total(database) == about(3)

    for holder in (ONE, TWO):
        await database.transact(awake.let_go, holder, {"t": 0})
    await database.transact(pass_hours, 20)
    await database.transact(wake, TWO)
    assert await total(database) == about(4)

    await database.transact(pass_hours, 0.5)
    remains = await database.transact(threads.begin_deletion, "t")
    await database.transact(awake.forget, "t")
    await database.transact(threads.end_deletion, "t", remains)
    assert await total(database) == about(4.5)


async def test_a_crash_is_charged_until_the_sandbox_sleeps_however_late_a_replica_returns(database):
    await database.transact(wake, ONE)
    await database.transact(pass_hours, 50)

    assert await total(database) == about(1)
    await database.transact(replicas.leave, "one")
    assert await total(database) == about(1)
    assert await database.transact(lambda db: db.execute(select(tables.awake_sandboxes)).all()) == []


async def test_time_across_midnight_goes_to_both_days(database):
    midnight = datetime(2030, 1, 2, tzinfo=UTC).timestamp()
    await database.transact(ledger.charge_sandboxes, [("acme", midnight - 10, midnight + 5)])

    rows = await database.transact(ledger.report, None, date.min, date.max)
    assert [(row.day.day, row.sandbox_seconds) for row in rows] == [(1, 10), (2, 5)]


async def test_saves_that_repeat_or_come_late_charge_each_token_once(database):
    caller = runs.Caller("acme")
    request = admission.RunRequest("t", "/a#agent", {}, caller=caller)
    run = await database.transact(admission.admit, request, Placement("one"))

    counts = (10, 30, 30, 20, 30)
    await asyncio.gather(*(database.transact(usage.save, run.lease, caller.payer, Usage(each)) for each in counts))
    await database.transact(runs.finish, run, runs.Outcome("completed", Usage(50)))
    await database.transact(usage.charge_unsaved, run.lease, caller.payer, Usage(30), Usage(50))

    assert await total(database, "input_tokens") == 50


async def test_merging_keeps_the_sums_and_forgets_the_callers_of_past_days(database, monkeypatch):
    async def rows():
        found = await database.transact(lambda db: db.execute(select(tables.usage)).all())
        return sorted((row.caller_key or "", row.input_tokens) for row in found)

    for key in ("ann", "bob", "ann"):
        await database.transact(ledger.charge_tokens, Payer("acme", key), {"input_tokens": 5})
        await database.transact(ledger.merge)
    assert await rows() == [("ann", 10), ("bob", 5)]

    tomorrow = ledger.today() + timedelta(days=1)
    monkeypatch.setattr(ledger, "today", lambda: tomorrow)
    await database.transact(ledger.merge)
    assert await rows() == [("", 15)]


async def test_erasing_a_subject_who_is_their_own_tenant_keeps_the_totals_without_their_name(database):
    await database.transact(wake, ONE)
    await database.transact(pass_hours, 0.5)
    for tenant in ("acme", "other"):
        await database.transact(ledger.charge_tokens, Payer(tenant, "key"), {"input_tokens": 5})

    await database.transact(subjects.erase_tenant, subjects.Subject("acme", Scope(), "acme"))

    await database.transact(awake.charge)
    rows = await database.transact(ledger.report, None, date.min, date.max)
    assert {row.tenant for row in rows} == {"", "other"}
    assert sum(row.input_tokens for row in rows) == 10


async def test_a_move_to_postgres_adds_to_the_usage_that_is_there(tmp_path, postgres):
    copy_sqlite(tmp_path)
    url = postgres.new_database(postgres_template(postgres))
    async with open_database(tmp_path) as source, open_database(tmp_path, url) as target:
        for database in (source, target):
            await database.transact(ledger.charge_tokens, Payer("acme", "key"), {"input_tokens": 5})
            await database.transact(ledger.merge)
        await source.transact(wake, ONE)
        await source.transact(pass_hours, 0.5)

        def move(old):
            with target.engine.begin() as new:
                moving.copy(old, new, lambda *_: None)

        await source.transact(move)

        assert (await total(target, "input_tokens"), await total(target)) == (10, about(0.5))
