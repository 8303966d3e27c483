"""An app that is served with one of LangGraph's own checkpointers."""

import asyncio
from functools import partial

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.client import code
from tests.serving import CODER, Server, until, write_app
from threadyard.testing import Script

# One has only async methods that work on the loop, and the other has only sync ones.
SQLITE = """\
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

def checkpointer():
    return AsyncSqliteSaver.from_conn_string("checkpoints.db")
"""
POSTGRES = """\
import os
from contextlib import contextmanager
from langgraph.checkpoint.postgres import PostgresSaver

@contextmanager
def checkpointer():
    with PostgresSaver.from_conn_string(os.environ["SAVER"]) as saver:
        saver.setup()
        yield saver
"""
FILES = CODER | {"threadyard.yaml": 'permissions: {allow: {bash: ["echo", "test", "sleep", "cat"]}}\n'}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def server(request, tmp_path_factory, scripted):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    root = write_app(tmp_path_factory.mktemp("app"), FILES | {"src/stores.py": POSTGRES if url else SQLITE})
    server = Server(root, scripted.url, SAVER=url).start()
    saver = PostgresSaver.from_conn_string(url) if url else SqliteSaver.from_conn_string(f"{root}/checkpoints.db")
    with saver as server.saver:
        yield server
    server.kill()


@pytest.fixture
async def api(server):
    async with server.client() as client:
        yield client


@pytest.fixture
def say(scripted):
    async def say(api, thread, text):
        scripted.add(Script().user(text).reply(text.upper()))
        (await api.wait(thread, text)).raise_for_status()

    return say


def saved(server, thread):
    checkpoint = server.saver.get({"configurable": {"thread_id": thread}})
    return checkpoint and [each.text for each in checkpoint["channel_values"]["messages"]]


async def said(api, thread):
    return [each["content"] for each in await api.messages(thread)]


async def test_a_conversation_is_kept_there_and_can_be_branched_forked_and_deleted(server, api, thread, say, scripted):
    await say(api, thread, "own first")
    await say(api, thread, "own second")
    whole = ["own first", "OWN FIRST", "own second", "OWN SECOND"]
    assert await said(api, thread) == saved(server, thread) == whole
    assert server.query("SELECT count(*) FROM segments") == [(0,)]

    history = (await api.get(f"/threads/{thread}/history")).json()["checkpoints"]
    [_, after_first] = [each["checkpoint_id"] for each in history if not each["next"]]
    fork = (await api.post(f"/threads/{thread}/fork", json={"checkpoint": after_first})).json()["thread_id"]
    scripted.add(Script().user("own edit").reply("Edited."))
    await api.post(f"/threads/{thread}/runs/wait", json=api.body("own edit") | {"checkpoint": after_first})
    assert await said(api, thread) == [*whole[:2], "own edit", "Edited."]

    await api.delete_thread(thread)
    await until(lambda: saved(server, thread) is None)
    await say(api, fork, "own third")
    assert await said(api, fork) == saved(server, fork) == [*whole[:2], "own third", "OWN THIRD"]


async def test_an_approval_and_a_command_in_flight_each_outlast_a_kill(server, scripted, thread):
    command = "touch asked; echo once >>log; until test -e go; do sleep 0.05; done; cat log"
    scripted.add(Script().user(thread).call("runBash", command=command).reply("Done."))
    async with server.client() as api:
        prompts = (await api.turn(thread, thread)).all("interrupt")
    server.kill()
    async with server.start().client() as api:
        resuming = asyncio.create_task(api.answer(thread, prompts, "once"))
        await until(lambda: server.sandbox(thread) and (server.sandbox(thread) / "workspace/log").exists())
        server.kill()
        await asyncio.gather(resuming, return_exceptions=True)

    (server.sandbox(thread) / "workspace/go").touch()
    async with server.start().client() as api:

        async def has_ended():
            return (await api.thread(thread))["status"] == "idle"

        await until(has_ended)
        *_, result, reply = await said(api, thread)
    assert (result.count("once"), reply) == (1, "Done.")


async def test_a_thread_whose_checkpoints_are_gone_says_so_and_can_be_deleted(server, api, thread, say):
    await say(api, thread, "own lost")
    server.saver.delete_thread(thread)

    answer = await api.get(f"/threads/{thread}/state")

    assert (code(answer), "has lost a checkpoint" in answer.text) == ((503, "database_unavailable"), True)
    assert "has lost a checkpoint" in (await api.wait(thread, "own lost")).text
    await api.delete_thread(thread)


async def test_a_rollback_is_refused(api, thread, say):
    await say(api, thread, "own kept")
    body = {"assistant_id": "coder", "input": {"messages": []}, "multitask_strategy": "rollback"}

    answer = await api.post(f"/langgraph/threads/{thread}/runs", json=body)

    assert (answer.status_code, "cannot be rolled back" in answer.text) == (422, True), answer.text


async def test_a_cron_from_before_the_checkpointer_may_not_roll_back_either(start_server):
    server = start_server(FILES)
    body = {"assistant_id": "coder", "input": {"messages": []}, "schedule": "@yearly", "multitask_strategy": "rollback"}
    async with server.client() as api:
        (await api.post("/langgraph/threads", json={"thread_id": "nightly"})).raise_for_status()
        (await api.post("/langgraph/threads/nightly/runs/crons", json=body)).raise_for_status()
    server.stop()
    server.query("UPDATE crons SET due_at = 1")

    write_app(server.root, {"src/stores.py": SQLITE})
    server.start()
    await until(lambda: not server.query("SELECT 1 FROM crons WHERE due_at = 1"))

    assert server.query("SELECT count(*) FROM runs") == [(0,)]
    await until(lambda: "skips a run. The app has a checkpointer of its own" in server.log)


async def test_each_thread_stays_where_it_began(start_server, say):
    server = start_server(FILES)
    async with server.client() as api:
        await say(api, "old", "own before")
    server.stop()

    write_app(server.root, {"src/stores.py": SQLITE})
    async with server.start().client() as api:
        await say(api, "old", "own after")
        await say(api, "new", "own after")
    server.stop()

    (server.root / "src/stores.py").unlink()
    async with server.start().client() as api:
        assert await said(api, "old") == ["own before", "OWN BEFORE", "own after", "OWN AFTER"]
        assert "is not in use. Put it back" in (await api.get("/threads/new/state")).text


def test_a_second_replica_is_refused_unless_it_is_of_the_next_rollout(start_server, postgres):
    files, url = FILES | {"src/stores.py": SQLITE}, postgres.new_database()
    files["threadyard.yaml"] += "name: alone\n"
    in_pod = partial(start_server, files, DATABASE_URL=url, KUBERNETES_SERVICE_HOST="unused")
    in_pod(HOSTNAME="alone-7d9f8b6c5d-x2k4p")

    in_pod(HOSTNAME="alone-5c6b4f7d88-m9q7z")
    in_pod(HOSTNAME="alone-7d9f8b6c5d-t5w8n", THREADYARD_REVISION="alone")
    with pytest.raises(AssertionError, match=r"can have one replica.*\[database_in_use\]"):
        in_pod(HOSTNAME="alone-7d9f8b6c5d-b3h6r")
