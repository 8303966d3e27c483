"""A cancel stops a run's task at once, while the transaction that it was waiting for goes on."""

import asyncio
import os
from contextlib import suppress
from itertools import count

import pytest

from kind.postgres import query
from tests.serving import CODER, MODEL_KEY, write_app
from threadyard.agents.redaction import Redactor
from threadyard.loading.app import load_app
from threadyard.runs.state import read_latest
from threadyard.server.hosting.assembly import open_replica
from threadyard.server.settings import read_settings
from threadyard.storage.admission import RunRequest
from threadyard.storage.engines.async_connection import AsyncConnection
from threadyard.storage.history import checkpoints
from threadyard.storage.history.last_checkpoint import LastCheckpoint
from threadyard.storage.ownership import Routing
from threadyard.testing import Script

ROUTE = "/coder#agent"


@pytest.mark.parametrize(("slow", "conversation"), [(0, ["slow commit"]), (1, ["slow commit", "Whole."])])
async def test_what_a_cancelled_run_was_storing_is_not_stored_again(
    tmp_path, postgres, scripted, monkeypatch, slow, conversation
):
    writing, overtaken, written = asyncio.Event(), asyncio.Event(), asyncio.Event()
    send, append, sends = AsyncConnection._send, checkpoints.append_at_once, count()

    async def commit_late(*arguments):
        if next(sends) != slow:
            return await send(*arguments)
        writing.set()
        # It runs out if all is well, since then no other write comes first.
        with suppress(TimeoutError):
            await asyncio.wait_for(overtaken.wait(), 0.5)
        rows = await send(*arguments)
        written.set()
        return rows

    async def overtake(*arguments):
        is_stored = await append(*arguments)
        if writing.is_set():
            overtaken.set()
            await written.wait()
        return is_stored

    scripted.add(Script().user("slow commit").reply("Whole."))
    monkeypatch.setattr(AsyncConnection, "_send", commit_late)
    monkeypatch.setattr(checkpoints, "append_at_once", overtake)
    # As if another step were to follow the reply.
    monkeypatch.setattr(LastCheckpoint, "matches", lambda *_: False)
    monkeypatch.setenv("OPENAI_BASE_URL", scripted.url)
    monkeypatch.setenv("OPENAI_API_KEY", MODEL_KEY)
    url = postgres.new_database()
    settings = read_settings(write_app(tmp_path, CODER), {"DATABASE_URL": url, "THREADYARD_DATABASE_SCHEMA": "app"})
    async with open_replica(load_app(tmp_path), settings, Redactor(os.environ)) as replica:
        request = RunRequest("t", ROUTE, {"messages": [{"role": "user", "content": "slow commit"}]})
        feed = await replica.start(request, Routing())
        await writing.wait()

        await replica.abandon(feed.run_id)
        await feed.ending()

        state = await read_latest(replica.services, ROUTE, "t")
    ids, parents = zip(*query(url, "SELECT id, parent_id FROM app.checkpoints ORDER BY position"), strict=True)
    assert parents == (None, *ids[:-1])
    assert [message.text for message in state.values["messages"]] == conversation
