"""A run's last step and its ending are stored together, and neither is lost where they cannot be."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from kind.postgres import query
from tests.agents.authoring import AGENT
from tests.serving import CODER, MODEL_KEY, until, write_app
from threadyard.agents.redaction import Redactor
from threadyard.loading.app import load_app
from threadyard.memory.of_run import RunMemory
from threadyard.runs import recorder
from threadyard.runs.events.endings import Cancelled, Completed, Detached, Failed
from threadyard.runs.modes.protocol import PROTOCOL
from threadyard.runs.state import read_latest
from threadyard.sandbox.acquisition import Acquisition
from threadyard.server.hosting.assembly import open_replica
from threadyard.server.settings import read_settings
from threadyard.storage import threads
from threadyard.storage.admission import RunRequest
from threadyard.storage.history import checkpoints
from threadyard.storage.history.checkpoints import Addition
from threadyard.storage.options import RunOptions
from threadyard.storage.ownership import Routing
from threadyard.testing import Script

GRAPHS = """
from contextlib import asynccontextmanager

import hooks
from langchain_core.callbacks import AsyncCallbackHandler
from langgraph.graph import START, MessagesState, StateGraph

class AtTheEnd(AsyncCallbackHandler):
    async def on_chain_end(self, outputs, *, parent_run_id, **_):
        if parent_run_id is None:
            await hooks.after_graph()

async def reply(state):
    hooks.replies += 1
    return {"messages": [("ai", "Done.")]}

plain = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile().with_config(callbacks=[AtTheEnd()])

@asynccontextmanager
async def made(config):
    yield plain
    await hooks.after_factory()
"""
APP = {"graphs.py": GRAPHS, "langgraph.json": '{"graphs": {"plain": "./graphs.py:plain", "made": "./graphs.py:made"}}'}
WHOLE = ["Hello.", "Done."]


@pytest.fixture
def hooks(monkeypatch):
    async def nothing():
        pass

    monkeypatch.setitem(sys.modules, "hooks", SimpleNamespace(replies=0, after_graph=nothing, after_factory=nothing))
    return sys.modules["hooks"]


@asynccontextmanager
async def serving(folder, url, app=APP):
    variables = {"DATABASE_URL": url, "THREADYARD_DATABASE_SCHEMA": "app"} if url else {}
    settings = read_settings(write_app(folder, app), variables)
    async with open_replica(load_app(folder), settings, Redactor(os.environ)) as replica:
        yield replica


def start(replica, graph="plain"):
    return replica.start(RunRequest("t", f"/{graph}#graph", {"messages": [("user", "Hello.")]}), Routing())


async def conversation(replica, route="/plain#graph"):
    return [each.text for each in (await read_latest(replica.services, route, "t")).values["messages"]]


def thread(replica):
    return replica.services.database.transact(threads.get, "t")


@pytest.mark.parametrize("queued", [False, True], ids=["as one statement", "as a transaction"])
async def test_they_share_a_commit(tmp_path, postgres, hooks, queued):
    async with serving(tmp_path, url := postgres.new_database()) as replica:
        if queued:
            later = RunRequest("t", "/plain#graph", {}, on_busy="enqueue", delay=600)
            hooks.after_graph = lambda: replica.start(later, Routing())

        assert isinstance(await (await start(replica)).ending(), Completed)

        assert await conversation(replica) == WHOLE
    [last] = query(url, "SELECT id, xmin::text FROM app.checkpoints ORDER BY position DESC LIMIT 1")
    assert query(url, "SELECT checkpoint_id, xmin::text FROM app.runs WHERE status = 'completed'") == [last]


async def test_a_last_step_that_the_database_refuses_fails_the_run(tmp_path, postgres, hooks, caplog):
    async with serving(tmp_path, url := postgres.new_database()) as replica:
        query(url, "ALTER TABLE app.checkpoints ADD CONSTRAINT only_two CHECK (position <= 2)")

        ending = await (await start(replica)).ending()

        assert isinstance(ending, Failed)
        assert "only_two" in ending.error
        assert ((stored := await thread(replica)).status, stored.last_error) == ("idle", ending.error)
    assert "only_two" in caplog.text


async def test_a_last_step_whose_items_clash_fails_the_run(tmp_path, database_url, hooks):
    async with serving(tmp_path, database_url) as replica:

        async def take_its_place():
            segment = execution._checkpointer.last.unstored.segments[-1]
            other = Addition([], [replace(segment, data=b"other")], [])
            await replica.services.database.transact(checkpoints.append, execution.run.lease, other)

        hooks.after_graph = take_its_place
        execution = replica.execution((feed := await start(replica)).run_id)

        assert "the same numbers" in (await feed.ending()).error
        assert (await thread(replica)).status == "idle"


FULL_DISK = """
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
CREATE TRIGGER full_disk BEFORE INSERT ON app.checkpoints FOR EACH ROW EXECUTE FUNCTION refuse()
"""


@pytest.mark.parametrize(("stop", "ending"), [("cancel", Cancelled), ("hand_over", Detached), (None, Completed)])
async def test_a_last_step_waits_for_room_until_the_run_is_stopped(tmp_path, postgres, hooks, stop, ending):
    async with serving(tmp_path, url := postgres.new_database()) as replica:

        async def fill_the_disk():
            query(url, FULL_DISK)

        hooks.after_graph = fill_the_disk
        feed = await start(replica)
        await until(lambda: replica.services.database.awaited_failure)

        if stop:
            getattr(replica.execution(feed.run_id), stop)()
        else:
            query(url, "DROP TRIGGER full_disk ON app.checkpoints")

        assert isinstance(await asyncio.wait_for(feed.ending(), 30), ending)
        assert await conversation(replica) == (WHOLE[:1] if stop else WHOLE)


@pytest.mark.parametrize("mode", ["checkpoints", "debug", PROTOCOL])
async def test_a_last_step_that_clients_are_told_of_is_stored_by_then(tmp_path, hooks, mode):
    async with serving(tmp_path, None) as replica:
        seen = []

        async def look():
            seen.append(await conversation(replica))

        hooks.after_graph = look
        options = RunOptions(assistant_id="plain", has_input=True, stream_modes=[mode])
        request = RunRequest("t", "/plain#graph", {"messages": [("user", "Hello.")]}, options=options)

        await (await replica.start(request, Routing())).ending()

    assert seen == [WHOLE]


async def test_an_ending_that_the_database_refuses_keeps_the_last_step(tmp_path, postgres, hooks, monkeypatch):
    monkeypatch.setattr(recorder, "_RETRY_SECONDS", 0)
    async with serving(tmp_path, url := postgres.new_database()) as replica:
        query(url, "ALTER TABLE app.runs ADD CHECK (status <> 'completed')")

        await start(replica)
        await until(lambda: query(url, "SELECT 1 FROM app.threads WHERE status = 'idle'"))

        assert "Its work so far is kept" in (await thread(replica)).last_error
        assert await conversation(replica) == WHOLE


@pytest.mark.parametrize(("stop", "ending"), [("cancel", Cancelled), ("hand_over", Detached)])
async def test_a_run_that_is_stopped_after_its_last_step_keeps_it(tmp_path, database_url, hooks, stop, ending):
    has_ended = asyncio.Event()

    async def wait_to_be_stopped():
        if not has_ended.is_set():
            has_ended.set()
            await asyncio.Event().wait()

    hooks.after_graph = wait_to_be_stopped
    async with serving(tmp_path, database_url) as replica:
        feed = await start(replica)
        await has_ended.wait()

        getattr(replica.execution(feed.run_id), stop)()

        assert isinstance(await feed.ending(), ending)
        assert (await conversation(replica), hooks.replies) == (WHOLE, 1)


async def test_the_last_step_does_not_wait_for_a_factorys_clean_up(tmp_path, hooks):
    async with serving(tmp_path, None) as replica:
        seen = []

        async def look():
            seen.append(await conversation(replica))

        hooks.after_factory = look

        await (await start(replica, "made")).ending()

    assert seen == [WHOLE]


@pytest.mark.parametrize(("owner", "method"), [(RunMemory, "record_episode"), (Acquisition, "forget_loss")])
async def test_what_counts_on_the_whole_turn_finds_it_stored(tmp_path, scripted, monkeypatch, owner, method):
    scripted.add(Script().user("whole turn").call("listDir").reply("Done."))
    monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
    monkeypatch.setenv("OPENAI_API_KEY", MODEL_KEY)
    remembers = {
        "src/app/coder/agent.yaml": AGENT + "memory: {scope: [route]}\n",
        "threadyard.yaml": "memory: {episodes: {enabled: true}}",
    }
    async with serving(tmp_path, None, CODER | (remembers if owner is RunMemory else {})) as replica:
        seen, database = [], replica.services.database

        async def look(*_):
            seen.append((await conversation(replica, "/coder#agent"))[-1])

        monkeypatch.setattr(owner, method, look)
        await database.transact(threads.create, "t", {})
        if owner is Acquisition:
            await database.transact(threads.update, "t", workspace_loss="It expired.")

        request = RunRequest("t", "/coder#agent", {"messages": [{"role": "user", "content": "whole turn"}]})
        await (await replica.start(request, Routing())).ending()

    assert seen == ["Done."]
