"""The ending that is one statement leaves just what `runs.finish` leaves, or else nothing."""

import asyncio
import random
from dataclasses import replace

import psycopg
import pytest
from sqlalchemy import select

from kind.postgres import query
from tests.databases import postgres_template
from tests.serving import until
from threadyard.storage import admission, ledger, ownership, plain_endings, runs, tables, usage
from threadyard.storage.admission import RunRequest
from threadyard.storage.engines import compiled
from threadyard.storage.history import checkpoints
from threadyard.storage.history.checkpoints import Addition, Segment, Step, Write
from threadyard.storage.ownership import Placement
from threadyard.storage.runs import Caller, Outcome
from threadyard.storage.usage import NOTHING, Usage

TIMES = {"ended_at", "updated_at", "created_at"}
DONE = Outcome("completed", Usage(10, 2, 5, 1))


@pytest.fixture
def database_url(postgres):
    return postgres.new_database(postgres_template(postgres))


def admit(connection, thread="t", **more):
    return admission.admit(connection, RunRequest(thread, "/a#agent", {"a": 1}, **more), Placement("here"))


def everything(connection):
    """Every row of every table but the ledger, which may split a sum into several."""
    found = {}
    for table in set(tables.schema.tables.values()) - {tables.usage}:
        # A row that is rolled back still uses up its position.
        columns = [each for each in table.c if each.name != "position" or table is tables.runs]
        shown = select(*(each.is_(None) if each.name in TIMES else each for each in columns))
        found[table.name] = sorted(map(repr, connection.execute(shown)))
    return (
        found,
        ledger.report(connection, None, ledger.today(), ledger.today()),
        ledger.spent_today(connection, ANN.payer),
    )


ANN = Caller("acme", {"secret": 1}, "ann")


def last_step(run, segments=1, results=1):
    step_id = f"last of {run.lease.run_id}"
    return Addition(
        [Step("", step_id, None, run.lease.run_id, True, b"", b"", None)],
        [Segment("", step_id, number, number + 1, b"item") for number in range(segments)],
        [Write("", step_id, "task", slot, "", "channel", b"value") for slot in range(results)],
    )


class Within:
    """Stands in for the database, to run the ending's statement in a transaction that the test can roll back."""

    redact = str
    is_postgres = True

    def __init__(self, connection):
        self._connection = connection

    async def execute(self, statement, parameters):
        return compiled.rows(self._connection, statement, parameters)


@pytest.mark.parametrize("seed", range(3))
async def test_it_leaves_what_the_full_ending_leaves(database, seed):
    draw = random.Random(seed)

    def some_usage():
        return draw.choice([NOTHING, Usage(*(draw.randrange(1, 50) for _ in range(4)))])

    def both_ways(connection, thread):
        run = admit(
            connection,
            thread,
            caller=draw.choice([Caller(), ANN]),
            idempotency_key=draw.choice([None, repr(draw.random())]),
        )
        step = Step("", run.lease.run_id, None, run.lease.run_id, True, b"", b"", None)
        checkpoints.append(connection, run.lease, Addition([step], [], []))
        connection.execute(tables.commands.insert(), {"thread_id": thread, "key": "k", "instance_id": "", "claim": ""})
        usage.save(connection, run.lease, run.caller.payer, saved := some_usage())
        outcome, estimated = (
            Outcome("completed", saved + some_usage(), stop_reason=draw.choice([None, "length"])),
            some_usage(),
        )
        last = draw.choice([None, last_step(run, draw.randrange(3), draw.randrange(3))])
        connection.exec_driver_sql("SAVEPOINT admitted")
        if last:
            checkpoints.append(connection, run.lease, last)
        assert runs.finish(connection, run, outcome, 1000) == (False, False)
        if estimated.tokens:
            ledger.charge_tokens(connection, run.caller.payer, vars(estimated))
        full = everything(connection)
        connection.exec_driver_sql("ROLLBACK TO admitted")
        assert asyncio.run(plain_endings.finish(Within(connection), run, outcome, 1000, estimated, last))
        assert everything(connection) == full

    for _ in range(12):
        await database.transact(both_ways, draw.choice("ab"))


@pytest.mark.parametrize("case", ["lost", "queued", "cancelled", "rolled back", "long history"])
async def test_it_stores_nothing_where_there_is_more_to_decide(database, case):
    await database.transact(lambda connection: runs.finish(connection, admit(connection), DONE))
    run = await database.transact(admit)
    if case == "lost":
        run = replace(run, lease=replace(run.lease, epoch=run.lease.epoch - 1))
    elif case == "queued":
        await database.transact(admit, on_busy="enqueue")
    elif case != "long history":
        await database.transact(ownership.request_cancel, run.lease.run_id, roll_back=case == "rolled back")
    before, history = await database.transact(everything), 1 if case == "long history" else 1000

    assert not await plain_endings.finish(database, run, DONE, history, DONE.usage, last_step(run))

    assert await database.transact(everything) == before


@pytest.mark.parametrize("change", ["threads SET queued = 1", "threads SET epoch = 9", "runs SET cancelling = true"])
async def test_it_sees_a_change_that_commits_while_it_waits_for_the_row(database, database_url, change):
    run = await database.transact(admit)
    [(schema,)] = query(database_url, "SELECT relnamespace::regnamespace::text FROM pg_class WHERE relname = 'runs'")
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"

    with psycopg.connect(database_url) as other:
        other.execute(f"UPDATE {schema}.{change}")
        ending = asyncio.create_task(plain_endings.finish(database, run, DONE, 1000, NOTHING, last_step(run)))
        await until(lambda: query(database_url, waiting))

    assert not await ending
    assert query(database_url, f"SELECT status FROM {schema}.runs") == [("running",)]
    assert query(database_url, f"SELECT id FROM {schema}.checkpoints") == []
