"""Crons and webhooks, with several replicas on one Postgres."""

import asyncio
from collections import Counter

import psycopg

from kind.postgres import query
from tests.replicas import fleet as fleets
from tests.replicas.fleet import TOKEN
from tests.server.langgraph.apps import sdk
from tests.server.langgraph.test_webhooks import receiver as receiver
from tests.serving import until

CRONS = 30
ROUTE = "def workflow(input):\n    return input\n"


async def test_each_due_time_fires_once_and_each_run_is_told_once(fleet, receiver, monkeypatch):
    settings = f"name: fleet\nserver: {{langgraph: {{webhookHosts: ['127.0.0.1:{receiver.server_port}']}}}}\n"
    monkeypatch.setattr(fleets, "APP", {"threadyard.yaml": settings, "src/app/echo/index.py": ROUTE})
    first, *_ = fleet.start(3)
    url, calls = receiver.hook()

    def sql(statement):
        return query(fleet.database_url, statement)

    def waiting():
        return sql("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")

    async with sdk(first, TOKEN) as client:
        for number in range(CRONS):
            await client.crons.create("echo", schedule="@yearly", input={"n": number}, webhook=url)

    # All three have read the first cron as due when one is killed, and the other two then race through the rest.
    with psycopg.connect(fleet.database_url) as holder:
        holder.execute("SELECT 1 FROM fleet.crons FOR KEY SHARE")
        sql("UPDATE fleet.crons SET due_at = created_at - 1e8 RETURNING 1")
        await until(lambda: len(waiting()) == 3)
        first.kill()

    await until(lambda: len(calls) >= CRONS and not sql("SELECT 1 FROM fleet.webhooks"))
    assert sql("SELECT count(*) FROM fleet.runs") == sql("SELECT count(*) FROM fleet.threads") == [(CRONS,)]
    assert Counter(each["values"]["n"] for each in calls) == Counter(range(CRONS))


async def test_what_is_changed_on_one_replica_holds_on_another(fleet, monkeypatch):
    monkeypatch.setattr(fleets, "APP", {"src/app/echo/index.py": ROUTE})
    first, second = fleet.start(2)

    async with sdk(first, TOKEN) as client, sdk(second, TOKEN) as other:
        await other.runs.wait(None, "echo", input={})
        await client.assistants.update("echo", metadata={"changed": True})
        assert (await other.runs.create(None, "echo", input={}))["metadata"]["changed"]

        thread_id = (await client.threads.create())["thread_id"]
        await client.crons.create_for_thread(thread_id, "echo", schedule="* * * * * *", input={})

        async def has_fired_twice():
            return len(await other.runs.list(thread_id)) >= 2

        await until(has_fired_twice)
        await client.threads.delete(thread_id)
        assert await other.crons.count(thread_id=thread_id) == 0

        own = (await client.assistants.create("echo"))["assistant_id"]
        cron_id = (await client.crons.create(own, schedule="@yearly", input={}))["cron_id"]
        await asyncio.gather(
            *(each.crons.update(cron_id, metadata={str(n): n}) for n, each in enumerate([client, other] * 3))
        )
        assert len((await other.crons.search(assistant_id=own))[0]["metadata"]) == 6
        await other.assistants.delete(own)
        assert await client.crons.count() == 0
