"""A run's sandbox, opened ahead of its use."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import select

from tests.fair_use.replicas import replica
from tests.sandbox.test_service import Stall, StallingProvider
from tests.serving import until, write_app
from threadyard.sandbox import acquisition, occupancy
from threadyard.sandbox.protocol import SandboxUnavailable
from threadyard.sandbox.service import Sandboxes
from threadyard.sandbox.shell import Shell
from threadyard.sandbox.workspace import Workspace
from threadyard.specs.setup import WorkspaceSetup
from threadyard.storage import admission, runs, tables, threads, workspaces
from threadyard.storage.admission import RunRequest
from threadyard.storage.ownership import Placement


class Provider(StallingProvider):
    """Also notes the threads whose sandboxes it has open, has closed, and has stopped."""

    def __init__(self, folder):
        super().__init__(folder)
        self.threads, self.held, self.closed, self.stopped = {}, 0, 0, []

    @asynccontextmanager
    async def open(self, name, thread_id):
        self.threads[name] = thread_id
        self.held += 1
        try:
            async with super().open(name, thread_id) as sandbox:
                yield sandbox
        finally:
            self.held -= 1
            self.closed += 1

    async def release(self, name):
        await super().release(name)
        self.stopped.append(self.threads[name])

    async def guessed(self, workspace, **options):
        """Wait until a guess has had the sandbox, and let go of it."""
        closed = self.closed
        workspace.open_ahead(**options)
        await until(lambda: self.closed > closed)


@asynccontextmanager
async def running(sandboxes, database, thread_id="t", caller=None):
    await database.transact(threads.create, thread_id, {})
    run = await database.transact(admission.admit, RunRequest(thread_id, "/a#agent", {}), Placement("one"))
    workspace = Workspace(sandboxes, database, run.lease, run.workspace, caller)
    workspace.stored = lambda: database.transact(workspaces.read, run.lease)
    yield workspace
    await workspace.stop_ahead(at_once=True)
    await database.transact(runs.finish, run, runs.Outcome("completed"))


@pytest.fixture
def provider(tmp_path):
    return Provider(tmp_path / "sandboxes")


@pytest.fixture
def sandboxes(provider, tmp_path):
    return Sandboxes(provider, timedelta(minutes=2), write_app(tmp_path / "seed", {"a.txt": "seed"}))


async def test_a_guess_seeds_and_fences_the_workspace(sandboxes, provider, database):
    async with running(sandboxes, database) as run:
        await provider.guessed(run)

        folder = provider.folder / run.sandbox_name
        assert (await run.stored()).is_seeded
        assert (folder / "workspace/a.txt").read_text() == "seed"
    earlier = (folder / "scratch/token").read_text()
    async with running(sandboxes, database) as run:
        await provider.guessed(run, only_existing=True)

        assert (folder / "scratch/token").read_text() != earlier


async def test_a_use_waits_for_the_guess_and_opens_nothing_beside_it(sandboxes, provider, database):
    stall = provider.stalls["write"] = Stall()
    async with running(sandboxes, database) as run:
        run.open_ahead()
        await stall.reached.wait()
        reading = asyncio.create_task(run.files.read("a.txt", 10))
        await run.stored()
        assert provider.held == 1
        stall.released.set()

        assert (await reading, len(provider.names)) == (b"seed", 1)


async def test_a_script_that_fails_in_a_guess_fails_one_use_and_is_not_run_twice_for_it(
    sandboxes, provider, database, tmp_path
):
    log = tmp_path / "log"
    script = f"echo ran >> {log}; test $(wc -l < {log}) -gt 1"
    async with running(replace(sandboxes, setup=WorkspaceSetup(setup=script)), database) as run:
        run.open_ahead()
        with pytest.raises(SandboxUnavailable, match="exit"):
            await run.files.list(".")
        assert (log.read_text(), provider.names) == ("ran\n", [])

        assert await run.files.list(".") == ["a.txt"]


async def test_a_wake_leaves_a_loss_alone_and_a_claim_that_finds_it_reports_it_once(sandboxes, provider, database):
    async with running(sandboxes, database) as run:
        await run.files.list(".")
        provider.expired.add(lost := run.sandbox_name)
    async with running(sandboxes, database) as run:
        await provider.guessed(run, only_existing=True)
        assert ((await run.stored()).sandbox_name, run.report_loss()) == (lost, None)
    async with running(sandboxes, database) as run:
        run.open_ahead()
        await until(lambda: run.sandbox_name not in (lost, None))
    async with running(sandboxes, database) as run:
        assert await run.files.list(".") == ["a.txt"]
        assert [run.report_loss(), run.report_loss()] == ["It expired.", None]


async def test_a_guess_ends_with_its_run_and_no_other_begins(sandboxes, provider, database):
    stall = provider.stalls["open"] = Stall()
    async with running(sandboxes, database) as run:
        run.open_ahead()
        await stall.reached.wait()
        await run.stop_ahead(at_once=False)
        run.open_ahead()

        # The name is on record, so deleting the thread removes whatever the provider made of it.
        assert [(await run.stored()).sandbox_name] == [*provider.threads]
        assert (provider.held, provider.closed) == (0, 1)


async def test_a_run_that_pauses_lets_a_copy_of_the_seed_finish(sandboxes, provider, database, monkeypatch):
    monkeypatch.setattr(acquisition, "_COPY_GRACE_SECONDS", 120)
    stall = provider.stalls["write"] = Stall()
    async with running(sandboxes, database) as run:
        run.open_ahead()
        await stall.reached.wait()
        stopping = asyncio.create_task(run.stop_ahead(at_once=False))
        await run.stored()
        stall.released.set()
        await stopping

        assert ((await run.stored()).is_seeded, provider.held) == (True, 0)


@pytest.fixture
async def pair(provider, database, monkeypatch):
    """Two replicas, with room for one awake sandbox for each caller."""
    monkeypatch.setattr(occupancy, "_LINGER_SECONDS", 0.02)
    monkeypatch.setattr(occupancy, "_PATIENCE_SECONDS", 120)
    async with replica("one", provider, database, 1) as one, replica("two", provider, database, 1) as two:
        yield one, two


async def test_a_guess_puts_no_sandbox_to_sleep_and_the_use_after_it_does(pair, provider, database, caplog):
    one, _ = pair
    caplog.set_level("DEBUG", "threadyard.sandbox.ahead")
    await one.touch("idle")
    async with running(one.sandboxes, database, caller="ann") as run:
        run.open_ahead()
        await until(lambda: "NoRoom" in caplog.text)
        assert (provider.stopped, run.sandbox_name) == ([], None)

        await run.files.list(".")
        assert provider.stopped == ["idle"]


async def test_a_sandbox_that_is_awake_on_a_guess_gives_way_in_mid_run(pair, provider, database):
    one, two = pair
    async with running(one.sandboxes, database, caller="ann") as run:
        await provider.guessed(run)
        await two.touch("other")
        assert provider.stopped == ["t"]

        assert (await run.run("key", "echo woken")).stdout == "woken\n"


async def test_once_it_is_used_it_keeps_its_place_for_the_run(pair, provider, database):
    one, two = pair
    async with running(one.sandboxes, database, caller="ann") as run:
        await provider.guessed(run)
        await run.files.list(".")

        with pytest.raises(SandboxUnavailable, match="too_many_sandboxes"):
            await two.touch("other")
        callers = select(tables.awake_sandboxes.c.thread_id)
        assert await database.transact(lambda connection: connection.scalars(callers).all()) == ["t"]


async def test_a_write_that_is_cancelled_leaves_no_draft(provider, monkeypatch):
    request, begun = Shell.request, asyncio.Event()

    async def stalling(shell, *words, **options):
        if words[0] != "finish_write":
            return await request(shell, *words, **options)
        begun.set()
        return await request(shell, "sleep", 1)

    async with provider.open("box", "t") as sandbox:
        monkeypatch.setattr(Shell, "request", stalling)
        writing = asyncio.create_task(sandbox.write("a.txt", b"a"))
        await begun.wait()
        writing.cancel()
        await asyncio.wait([writing])
        assert await sandbox.list(".") == []
    await provider.aclose()
