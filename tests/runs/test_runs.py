import asyncio
import os
import sqlite3
from pathlib import Path
from unittest.mock import ANY

import pytest

from tests.client import code, thread_path
from tests.serving import CODER, MODEL_KEY, until, write_app
from threadyard.agents.redaction import Redactor
from threadyard.loading.app import load_app
from threadyard.runs import recorder
from threadyard.runs.events.endings import Cancelled, Completed
from threadyard.runs.state import read_latest
from threadyard.server.hosting.assembly import open_replica
from threadyard.server.settings import read_settings
from threadyard.storage import runs, threads
from threadyard.storage.admission import RunRequest
from threadyard.storage.database import DatabaseUnavailable
from threadyard.storage.ownership import Routing
from threadyard.testing import Script


async def idle(api, thread):
    return (await api.thread(thread))["status"] == "idle"


async def test_of_many_simultaneous_runs_on_a_thread_one_is_admitted(api, scripted, thread):
    scripted.add(Script().user("race").hold("race").reply("Won."))

    attempts = [asyncio.create_task(api.wait(thread, "race")) for _ in range(20)]
    await until(lambda: sum(attempt.done() for attempt in attempts) == 19)

    assert {code(attempt.result()) for attempt in attempts if attempt.done()} == {(409, "run_in_flight")}
    assert (await api.thread(thread))["status"] == "busy"
    scripted.release("race")
    await asyncio.wait(attempts)
    assert [message["content"] for message in await api.messages(thread)] == ["race", "Won."]


async def test_text_arrives_as_it_is_made_and_the_run_goes_on_when_the_viewer_leaves(api, scripted, thread):
    scripted.add(Script().user("leave").hold("leave", after_chunks=1).reply("Finished alone."))

    async with api.watch(thread, "leave") as events:
        assert await anext(events) == ("chunk", "Finished")
    assert not await idle(api, thread)
    scripted.release("leave")

    await until(lambda: idle(api, thread))
    assert (await api.messages(thread))[-1]["content"] == "Finished alone."


async def test_a_repeated_request_joins_its_run_or_gets_its_outcome(api, scripted, thread):
    scripted.add(Script().user("only once").hold("once").reply("Once."))
    attempts = asyncio.gather(*(api.wait(thread, "only once", key="k") for _ in range(3)))
    await scripted.until_held("once")
    assert code(await api.wait(thread, "something else", key="k")) == (409, "idempotency_key_reused")
    scripted.release("once")

    responses = [*await attempts, await api.wait(thread, "only once", key="k")]

    assert len({(response.headers["x-run-id"], response.text) for response in responses}) == 1
    assert [message["content"] for message in responses[0].json()["messages"]] == ["only once", "Once."]


async def test_a_repeated_request_gets_its_runs_failure(api, scripted, thread):
    scripted.add(Script().user("fail once").fail(400, times=1).reply("A second run."))

    first, again = [await api.wait(thread, "fail once", key="k") for _ in range(2)]

    assert code(again) == (500, "run_failed")
    assert again.text == first.text


async def test_a_finished_turn_leaves_its_checkpoints_and_the_whole_conversation(api, scripted, shared_server, thread):
    scripted.add(Script().user("again").call("runBash", command="true").reply("Done."))

    for _ in range(3):
        await api.turn(thread, "again")

    assert len(await api.messages(thread)) == 12
    assert rows(shared_server, thread) == {"checkpoints": 15, "writes": ANY, "runs": 3, "commands": 0}


def rows(server, thread):
    count = "SELECT count(*) FROM {} WHERE thread_id = ?"
    return {t: server.query(count.format(t), thread)[0][0] for t in ("checkpoints", "writes", "runs", "commands")}


async def test_deleting_a_thread_in_mid_command_leaves_nothing_behind(api, scripted, shared_server, thread, tmp_path):
    pid = tmp_path / "pid"
    scripted.add(Script().user("run long").call("runBash", command=f"echo $$ > {pid}; exec sleep 600"))
    turn = asyncio.create_task(api.turn(thread, "run long"))
    process = int(await until(lambda: pid.exists() and pid.read_text()))
    sandbox = shared_server.sandbox(thread)

    await asyncio.gather(api.delete_thread(thread), api.delete_thread(thread))

    assert (await turn).output == {"cancelled": True}
    assert not sandbox.exists()
    assert not any(rows(shared_server, thread).values())
    assert code(await api.get(thread_path(thread))) == (404, "thread_not_found")
    await until(lambda: not running(process))


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


async def test_an_id_used_again_after_deletion_has_neither_the_old_run_nor_its_files(api, scripted, thread):
    script = Script().user("old life").call("writeFile", path="old", content="x").hold("old").reply("Late.")
    scripted.add(script.user("new life").call("listDir").reply("", quote_result=True))
    old = asyncio.create_task(api.wait(thread, "old life"))
    await scripted.until_held("old")

    await api.delete_thread(thread)
    scripted.release("old")

    assert code(await old) == (409, "run_cancelled")
    turn = await api.turn(thread, "new life")
    assert (turn.text, turn.all("workspace_reset"), len(turn.output["messages"])) == ('["notes"]', [], 4)


@pytest.fixture
async def replica(tmp_path, scripted, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
    monkeypatch.setenv("OPENAI_API_KEY", MODEL_KEY)
    settings = read_settings(write_app(tmp_path, CODER), {})
    async with open_replica(load_app(tmp_path), settings, Redactor(os.environ)) as replica:
        yield replica


async def test_a_caller_cancelled_during_admission_does_not_strand_the_run(replica, scripted):
    scripted.add(Script().user("stranded").reply("No."))
    request = RunRequest("t", "/coder#agent", {"messages": [{"role": "user", "content": "stranded"}]})
    caller = asyncio.create_task(replica.start(request, Routing()))
    await asyncio.sleep(0)
    caller.cancel()

    async def finished():
        thread = await replica.services.database.transact(threads.get, "t")
        return thread and thread.status == "idle"

    await until(finished)
    assert scripted.requests[-1]["messages"][-1]["content"] == "stranded"


@pytest.mark.parametrize("cancelled", [False, True])
async def test_a_run_waits_for_room_in_a_full_database(replica, scripted, cancelled):
    scripted.add(Script().user("big").hold("big", after_chunks=int(cancelled)).reply("x" * 200_000))
    request = RunRequest("t", "/coder#agent", {"messages": [{"role": "user", "content": "big"}]})
    database = replica.services.database
    feed = await replica.start(request, Routing())
    await scripted.until_held("big")
    await until(lambda: feed.position or not cancelled)

    await database.transact(lambda connection: connection.exec_driver_sql("PRAGMA max_page_count=1").all())
    replica.execution(feed.run_id).cancel() if cancelled else scripted.release("big")
    await until(lambda: database.awaited_failure or feed.has_ended)
    with pytest.raises(DatabaseUnavailable, match="full"):
        await replica.check_ready()
    await database.transact(lambda connection: connection.exec_driver_sql("PRAGMA max_page_count=100000").all())

    assert isinstance(await feed.ending(), Cancelled if cancelled else Completed)
    assert len((await read_latest(replica.services, request.route, "t")).values["messages"]) == 2
    await replica.check_ready()


async def test_an_ending_that_the_database_keeps_refusing_still_frees_the_thread(replica, monkeypatch):
    def refuse(connection, run, outcome, history):
        if "would not store" not in outcome.error:
            raise sqlite3.OperationalError("too slow")
        return finish(connection, run, outcome)

    finish = runs.finish
    monkeypatch.setattr(runs, "finish", refuse)
    monkeypatch.setattr(recorder, "_RETRY_SECONDS", 0)
    await replica.start(RunRequest("t", "/coder#agent", {"messages": [{"role": "user", "content": "hi"}]}), Routing())

    async def last_error():
        return (await replica.services.database.transact(threads.get, "t")).last_error

    assert "would not store" in await until(last_error)
