"""Callers who would rather the trail said less, and middlewares that were written before it."""

import asyncio
import hashlib
import uuid

import pytest

from tests.agents.in_process import running
from tests.audit.apps import SECRET
from tests.audit.test_faults import entries
from tests.serving import CODER, until
from threadyard.server.auth import actors
from threadyard.testing import Script

MIDDLEWARE = """
import asyncio
from pathlib import Path
from threadyard import allow, reject

async def middleware(request):
    if request.url.startswith("/audit"):
        return allow(admin=True)
    with Path(__file__).with_name("asked").open("a") as asked:
        asked.write(".")
    match request.headers.get("x-mood", "routes"):
        case "routes" if request.route_id:
            return allow(user="ann", tenant="acme")
        case "raises":
            raise KeyError
        case "hangs":
            await asyncio.Event().wait()
    return reject(429)
"""
GUARDED = CODER | {"src/middleware.py": MIDDLEWARE}


@pytest.mark.parametrize("way", ["direct", "run"])
async def test_no_padding_hides_a_part_of_a_command(users, scripted, thread, way):
    command = f"echo {'a' * 16_370}{SECRET} {'b' * 20_000}; true harm; echo {'c' * 40_000}; true end"
    if way == "direct":
        for _ in range(2):
            sent = {"json": {"command": command}, "headers": {"idempotency-key": "k"}}
            (await users.ann.post(f"/threads/{thread}/commands", **sent)).raise_for_status()
    else:
        scripted.add(Script().user("pad it").call("runBash", command=command).reply("Done."))
        await users.ann.wait(thread, "pad it")

    started, *parts, ended = [each["details"] for each in await users.entries(thread, "command")]

    whole = command.replace(SECRET, "[redacted]")
    assert "".join(each["text"] for each in parts) == whole
    assert {each["key"] for each in parts} == {started["key"]}
    assert started["command"].endswith("; true end")
    assert started["truncated"] == {"command": hashlib.sha256(whole.encode()).hexdigest()}
    assert ended == {**started, "exit_code": 0}


async def test_whoever_cancels_anothers_run_by_hanging_up_is_named(users, scripted):
    scripted.add(Script().user("be watched").call("runBash", command="sleep 1000"))
    thread = str(uuid.uuid4())
    run = await users.sdk("ann").runs.create(thread, "coder", input={"messages": "be watched"}, if_not_exists="create")
    await until(lambda: users.entries(thread, "command.started"))

    joining = f"/langgraph/threads/{thread}/runs/{run['run_id']}/stream?cancel_on_disconnect=true"
    async with users.bob.stream("GET", joining) as joined:
        joined.raise_for_status()
    await until(lambda: users.entries(thread, "run.ended"))

    assert await users.acts(thread, "run.cancel") == [("run.cancel_requested", "bob", {})]


async def test_a_middleware_that_knows_only_routes_still_names_the_caller(tmp_path, monkeypatch, scripted):
    scripted.add(Script().user("leave one").call("writeFile", path="a", content="x").reply("Left."))
    async with running(tmp_path, GUARDED, monkeypatch, scripted.url) as api:
        await api.wait("t", "leave one")
        (await api.get("/threads/t/file?path=a")).raise_for_status()
        asked = (tmp_path / "src/asked").read_text()
        (await api.delete("/threads/t")).raise_for_status()

        named = {each["action"]: each["subject"] for each in await entries(api, thread="t")}
    assert (named["file.downloaded"], named["thread.deleted"], asked) == ("ann", "ann", "..")


@pytest.mark.parametrize(("mood", "asks"), [("refuses", 2), ("raises", 2), ("hangs", 1)])
async def test_a_middleware_stops_no_cancel_or_deletion_and_is_not_asked_for_each_thread(
    tmp_path, monkeypatch, scripted, caplog, mood, asks
):
    monkeypatch.setattr(actors, "_PATIENCE_SECONDS", 0.2 if mood == "hangs" else 100)
    scripted.add(Script().user("stay").call("runBash", command="sleep 1000").user("be brief").reply("Yes."))
    busy, idle, headers = str(uuid.uuid4()), str(uuid.uuid4()), {"x-mood": mood}
    async with running(tmp_path, GUARDED, monkeypatch, scripted.url) as api:
        await api.wait(idle, "be brief")
        waiting = asyncio.create_task(api.wait(busy, "stay"))
        await until(lambda: entries(api, action="command.started"))
        (await api.post(f"/threads/{busy}/cancel", headers=headers)).raise_for_status()
        await waiting
        (tmp_path / "src/asked").unlink()
        pruned = await api.post("/langgraph/threads/prune", json={"thread_ids": [busy, idle]}, headers=headers)

        assert (pruned.json(), len((tmp_path / "src/asked").read_text())) == ({"pruned_count": 2}, asks)
        found = [*await entries(api, action="run.cancel_requested"), *await entries(api, action="thread.deleted")]
    assert [(each["subject"], each["tenant"]) for each in found] == [(None, "acme")] * 3
    assert "the request is refused" not in caplog.text
