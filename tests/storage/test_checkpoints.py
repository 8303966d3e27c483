from langgraph.checkpoint.base import empty_checkpoint

from threadyard.storage import admission, runs
from threadyard.storage.admission import RunRequest
from threadyard.storage.history.checkpointer import Checkpointer
from threadyard.storage.ownership import Placement


async def admit(database):
    return (await database.transact(admission.admit, RunRequest("t", "/a#agent", {}), Placement("replica"))).lease


async def step(database, lease, namespace="", size=1, **metadata):
    checkpointer, checkpoint = Checkpointer(database, lease), empty_checkpoint()
    checkpoint["channel_values"] = {"text": "x" * size}
    config = {"configurable": {"thread_id": "t", "checkpoint_ns": namespace}}
    if parent := await checkpointer.aget_tuple(config):
        config = parent.config
    config = await checkpointer.aput(config, checkpoint, {"run_id": lease.run_id, **metadata}, {})
    await checkpointer.aput_writes(config, [("a", 1)], "task")
    return checkpoint["id"]


async def stored(database, table):
    query = f"SELECT {'id' if table == 'checkpoints' else 'checkpoint_id'} FROM {table} ORDER BY 1"
    return await database.transact(lambda connection: connection.exec_driver_sql(query).scalars().all())


async def test_a_turn_keeps_its_starting_point_and_the_latest_checkpoint_of_each_namespace(database):
    earlier = await admit(database)
    start = await step(database, earlier)
    await database.transact(runs.finish, earlier, "completed")
    lease = await admit(database)

    ids = [await step(database, lease, namespace) for namespace in ("", "", "a", "b", "a")]

    assert await stored(database, "checkpoints") == await stored(database, "writes") == [start, ids[1], *ids[3:]]


async def test_an_ended_turn_keeps_what_the_latest_state_of_each_lasting_namespace_is_read_from(database):
    lease, delta = await admit(database), {"counters_since_delta_snapshot": {"log": [1, 1]}}
    await step(database, lease, **delta)
    await step(database, lease, "child:task", **delta)

    ids = [await step(database, lease, "memory"), await step(database, lease)]
    ids += [await step(database, lease, **delta) for _ in range(2)]
    await database.transact(runs.finish, lease, "completed")

    assert await stored(database, "checkpoints") == await stored(database, "writes") == ids


async def test_the_log_shrinks_again_after_a_large_write(sqlite, tmp_path):
    lease = await admit(sqlite)

    await step(sqlite, lease, size=20 << 20)

    assert (tmp_path / "threadyard.db-wal").stat().st_size <= 16 << 20
