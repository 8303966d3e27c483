"""Crons, through langgraph-sdk. A test makes one due by its row, or gives it a field for seconds."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest
from langgraph_sdk.errors import NotFoundError, UnprocessableEntityError

from tests.serving import until

YEARLY = {"schedule": "0 0 1 1 *", "input": {"log": []}}


async def fire(server, *crons):
    """As if each had missed many times. Returns once all have moved on."""
    ids = [cron["cron_id"] for cron in crons]
    for order, cron_id in enumerate(ids):
        server.query("UPDATE crons SET due_at = ? WHERE id = ?", order + 1, cron_id)
    await until(lambda: not any(server.query("SELECT 1 FROM crons WHERE id = ? AND due_at < 99", each) for each in ids))


async def only_result(client, thread_id):
    [run] = await client.runs.list(thread_id)
    return await client.runs.join(thread_id, run["run_id"])


async def test_missed_times_fire_once_with_the_assistants_current_version(client, full_server, thread_id):
    own = (await client.assistants.create("reporting", context={"tone": "old"}))["assistant_id"]
    cron = await client.crons.create_for_thread(thread_id, own, **YEARLY, config={"tags": ["timed"]}, metadata={"a": 1})
    await client.assistants.update(own, context={"tone": "new"})

    await fire(full_server, cron)

    [seen] = (await only_result(client, thread_id))["log"]
    [run] = await client.runs.list(thread_id)
    assert (seen["tone"], seen["tags"], run["metadata"]["a"]) == ("new", ["timed"], 1)
    assert run["kwargs"]["config"]["configurable"]["cron_id"] == cron["cron_id"]
    assert await client.crons.search(thread_id=thread_id) == [cron]


async def test_a_cron_with_no_thread_makes_one_each_time_and_keeps_it_if_asked(client, full_server):
    mark = {"mark": uuid.uuid4().hex}
    kept = await client.crons.create("steps", **YEARLY, metadata=mark, on_run_completed="keep")
    dropped = await client.crons.create("steps", **YEARLY, metadata=mark)

    await fire(full_server, kept, dropped)

    [thread] = await client.threads.search(metadata=mark)
    assert (await only_result(client, thread["thread_id"]))["log"] == ["first", "second"]
    strategies = full_server.query("SELECT ttl_strategy FROM threads WHERE metadata LIKE ?", f"%{mark['mark']}%")
    assert sorted(strategies, key=str) == [("stateless",), (None,)]
    assert (kept["on_run_completed"], dropped["on_run_completed"]) == ("keep", "delete")


async def test_an_update_changes_only_what_it_names(client):
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(days=800)
    made = await client.crons.create("steps", **YEARLY, metadata={"a": 1}, end_time=end, timezone="Asia/Tokyo")
    own = made["cron_id"]

    changed = await client.crons.update(own, input={"log": [1]}, metadata={"b": 2})
    assert (changed["metadata"], changed["payload"]["input"]) == ({"a": 1, "b": 2}, {"log": [1]})
    assert (datetime.fromisoformat(changed["end_time"]), changed["next_run_date"]) == (end, made["next_run_date"])
    assert "-12-31T15:00:00" in made["next_run_date"]

    assert (await client.crons.update(own, enabled=False))["next_run_date"] is None
    assert (await client.crons.update(own, enabled=True, end_time=datetime.now(UTC)))["next_run_date"] is None
    endless = await client.crons.update(own, end_time=None, schedule="0 0 1 7 *", timezone="UTC")
    assert (endless["end_time"], endless["next_run_date"][4:19]) == (None, "-07-01T00:00:00")


async def test_search_filters_sorts_and_pages(client, thread_id):
    mark = {"mark": uuid.uuid4().hex}
    made = [
        await client.crons.create("steps", **YEARLY, metadata=mark, enabled=False),
        await client.crons.create("asking", **YEARLY, metadata=mark),
        await client.crons.create_for_thread(thread_id, "steps", **YEARLY, metadata=mark),
    ]

    async def found(**options):
        return [made.index(each) for each in await client.crons.search(metadata=mark, **options)]

    assert await found() == [2, 1, 0]
    assert await found(sort_order="asc", limit=1, offset=1) == [1]
    assert (await found(sort_by="next_run_date", sort_order="asc"))[-1] == 0
    assert [await found(enabled=False), await found(thread_id=thread_id)] == [[0], [2]]
    assert await client.crons.count(metadata=mark, assistant_id=made[0]["assistant_id"]) == 2
    assert (await client.crons.search(metadata=mark, select=["cron_id", "now"]))[0].keys() == {"cron_id", "now"}

    await client.crons.delete(made[0]["cron_id"])
    await client.threads.delete(thread_id)
    assert await found() == [1]
    with pytest.raises(NotFoundError):
        await client.crons.delete(made[0]["cron_id"])


async def test_what_could_never_run_is_refused_at_once(plain):
    for options, cause in [
        ({"schedule": "61 * * * *"}, "schedule: bad minute"),
        ({"schedule": "0 0 30 2 *"}, "schedule"),
        ({"timezone": "Mars/Olympus"}, "timezone"),
        ({"webhook": "http://127.0.0.1/hook"}, "webhookHosts"),
        ({"input": {"messages": 3}}, "input"),
        ({"multitask_strategy": "maybe"}, "multitask_strategy"),
        ({"metadata": {"large": "x" * 300_000}}, "256 KiB"),
    ]:
        with pytest.raises(UnprocessableEntityError, match=cause):
            await plain.crons.create("coder", **{"schedule": "@yearly", **options})
    with pytest.raises(NotFoundError, match="assistant"):
        await plain.crons.create("missing", **YEARLY)
    with pytest.raises(NotFoundError, match="thread"):
        await plain.crons.create_for_thread("missing", "steps", **YEARLY)


async def test_crons_that_cannot_fire_do_not_hold_up_the_next(client, full_server, thread_id):
    busy, switched = [(await client.threads.create())["thread_id"] for _ in range(2)]
    await client.runs.create(busy, "steps", input={"log": []}, after_seconds=3600)
    own = (await client.assistants.create("steps"))["assistant_id"]
    damaged = await client.crons.create("steps", **YEARLY)
    refused = await client.crons.create_for_thread(busy, "steps", **YEARLY, multitask_strategy="reject")
    moved = await client.crons.create_for_thread(switched, own, **YEARLY)
    sound = await client.crons.create_for_thread(thread_id, "steps", **YEARLY)
    # The middleware was asked about one route, and not about this one.
    await client.assistants.update(own, graph_id="reporting")
    full_server.query("UPDATE crons SET definition = '{}' WHERE id = ?", damaged["cron_id"])

    try:
        await fire(full_server, damaged, refused, moved, sound)
    finally:
        full_server.query("DELETE FROM crons WHERE id = ?", damaged["cron_id"])

    assert [len(await client.runs.list(each)) for each in (busy, switched, thread_id)] == [1, 0, 1]
    await until(lambda: f"Cron {refused['cron_id']} skips a run. The thread already has a run." in full_server.log)
    await client.threads.delete(busy)
