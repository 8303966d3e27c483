"""A thread's sandbox with no run, and beside one."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.patience import PATIENCE
from tests.serving import until, write_app
from threadyard.sandbox.local import LocalProvider
from threadyard.sandbox.protocol import FileMissing, SandboxUnavailable, WorkspaceGone
from threadyard.sandbox.service import Sandboxes
from threadyard.sandbox.workspace import Workspace
from threadyard.storage import admission, threads
from threadyard.storage.admission import RunRequest
from threadyard.storage.ownership import Placement
from threadyard.storage.threads import ThreadReplaced


class Stall:
    """Stops whoever reaches it first."""

    def __init__(self):
        self.reached, self.released = asyncio.Event(), asyncio.Event()

    async def __call__(self):
        if not self.reached.is_set():
            self.reached.set()
            await self.released.wait()


class StallingProvider(LocalProvider):
    """The local provider, as a stand-in for one that is slow to open or to write, and whose workspaces can expire."""

    def __init__(self, folder):
        super().__init__(folder)
        self.folder = folder
        self.stalls = {}
        self.expired = set()
        self.opens = 0

    @property
    def names(self):
        return [path.name for path in self.folder.glob("*")]

    async def stalled(self, step, work):
        """The work as a task, once it has stopped before that step, and the function that lets it go on."""
        stall = self.stalls[step] = Stall()
        task = asyncio.create_task(work)
        await stall.reached.wait()
        return task, stall.released.set

    async def _reach(self, step):
        if step in self.stalls:
            await self.stalls[step]()

    @asynccontextmanager
    async def open(self, name, thread_id):
        await self._reach("open")
        if name in self.expired:
            raise WorkspaceGone("It expired.")
        async with super().open(name, thread_id) as sandbox:
            write = sandbox.write

            async def stalling_write(path, content):
                await self._reach("write")
                await write(path, content)

            sandbox.write = stalling_write
            self.opens += 1
            yield sandbox


class Users:
    """The requests and the run of one thread. They share only the database and the provider, as replicas do."""

    def __init__(self, sandboxes, database, thread):
        self.sandboxes, self.database, self.thread = sandboxes, database, thread

    def request(self, *, read_only=False, caller=None):
        return self.sandboxes.without_run(self.database, self.thread, read_only=read_only, caller=caller)

    async def put(self, path, content):
        async with self.request() as sandbox:
            await sandbox.files.write(path, content)

    async def get(self, path):
        async with self.request(read_only=True) as sandbox:
            return await sandbox.files.read(path, 100)

    async def run(self):
        run = await self.database.transact(admission.admit, RunRequest("t", "/a#agent", {}), Placement("0"))
        return Workspace(self.sandboxes, self.database, run.lease, run.workspace)

    async def delete(self):
        remains = await self.database.transact(threads.begin_deletion, "t")
        await self.sandboxes.destroy("t", remains.sandbox_name)
        await self.database.transact(threads.end_deletion, "t", remains)

    def be_impatient(self):
        self.sandboxes = replace(self.sandboxes, seed_patience=timedelta(milliseconds=50))


@pytest.fixture
def provider(tmp_path):
    return StallingProvider(tmp_path / "sandboxes")


@pytest.fixture
async def users(provider, database, tmp_path):
    sandboxes = Sandboxes(provider, timedelta(seconds=30), write_app(tmp_path / "seed", {"a.txt": "seed"}))
    return Users(sandboxes, database, await database.transact(threads.create, "t", {}))


async def test_a_run_finds_the_workspace_that_a_request_made_after_it_began(users, provider):
    run = await users.run()
    await users.put("a.txt", b"uploaded")

    assert await run.files.read("a.txt", 100) == b"uploaded"
    assert (run.report_loss(), provider.names) == (None, [run.sandbox_name])


async def test_requests_and_a_run_that_start_together_share_one_workspace(users, provider):
    run = await users.run()

    await asyncio.gather(run.files.write("run", b""), *(users.put(name, b"") for name in "xyz"))

    assert await run.files.list(".") == ["a.txt", "run", "x", "y", "z"]
    assert (run.report_loss(), len(provider.names)) == (None, 1)


async def test_a_request_that_was_slow_to_open_does_not_seed_over_a_runs_files(users, provider):
    putting, release = await provider.stalled("open", users.put("b.txt", b"uploaded"))
    run = await users.run()
    await run.files.write("a.txt", b"edited")
    release()
    await putting

    assert [await users.get(name) for name in ("a.txt", "b.txt")] == [b"edited", b"uploaded"]


async def test_a_run_waits_for_a_request_that_is_seeding(users, provider):
    putting, release = await provider.stalled("write", users.put("b.txt", b"uploaded"))
    editing = asyncio.create_task((await users.run()).files.write("a.txt", b"edited"))
    await until(lambda: provider.opens == 2)
    release()
    await asyncio.gather(putting, editing)

    assert [await users.get(name) for name in ("a.txt", "b.txt")] == [b"edited", b"uploaded"]


@pytest.mark.parametrize("stalled", ["request", "run"])
async def test_a_seeder_that_stalls_loses_its_sandbox_and_never_writes_over_later_work(users, provider, stalled):
    users.be_impatient()
    run = await users.run()
    slow, fast = (users.put, run.files.write) if stalled == "request" else (run.files.write, users.put)
    writing, release = await provider.stalled("write", slow("b.txt", b"late"))
    await fast("a.txt", b"edited")
    release()
    await writing

    assert [await users.get(name) for name in ("a.txt", "b.txt")] == [b"edited", b"late"]
    assert (run.report_loss(), provider.names) == (None, [run.sandbox_name])


async def test_a_copy_that_was_cut_short_is_not_shown_and_is_made_again(users, provider):
    users.be_impatient()
    putting, _ = await provider.stalled("write", users.put("b.txt", b""))
    putting.cancel()
    await asyncio.wait([putting])

    with pytest.raises(FileMissing, match="no workspace yet"):
        await users.get("a.txt")
    run = await users.run()
    assert await run.files.list(".") == ["a.txt"]
    assert (run.report_loss(), len(provider.names)) == (None, 1)


async def test_a_copy_that_failed_keeps_nobody_waiting(users, provider):
    users.sandboxes = replace(users.sandboxes, seed_patience=timedelta(hours=1))
    write_app(users.sandboxes.seed, {"b.txt": ""})
    putting, release = await provider.stalled("write", users.put("c.txt", b""))
    (users.sandboxes.seed / "b.txt").unlink()
    release()
    with pytest.raises(SandboxUnavailable, match="cannot be read"):
        await putting

    await asyncio.wait_for(users.put("c.txt", b""), PATIENCE)


async def test_reading_reports_a_missing_workspace_and_finds_it_when_it_is_back(users, provider):
    await users.put("a.txt", b"edited")
    provider.expired.update(provider.names)

    with pytest.raises(WorkspaceGone, match=r"files were lost\. It expired\."):
        await users.get("a.txt")
    provider.expired.clear()
    assert await users.get("a.txt") == b"edited"


async def test_a_loss_that_a_request_recorded_is_reported_by_the_run_in_flight_each_time(users, provider):
    run = await users.run()
    await run.files.write("work", b"")
    for _ in range(2):
        provider.expired.update(provider.names)
        await users.put("b.txt", b"")

        assert await run.files.list(".") == ["a.txt", "b.txt"]
        assert [run.report_loss(), run.report_loss()] == ["It expired.", None]


async def test_a_run_that_reported_one_loss_does_not_erase_the_record_of_the_next(users, provider):
    run = await users.run()
    await run.files.write("work", b"")
    provider.expired.update(provider.names)
    await run.files.list(".")
    assert run.report_loss()
    provider.expired.update(provider.names)
    await users.put("b.txt", b"uploaded")

    await run.forget_reported_loss()

    async with users.request(read_only=True) as sandbox:
        assert (await sandbox.files.read("b.txt", 100), sandbox.loss) == (b"uploaded", "It expired.")


@pytest.mark.parametrize("step", ["open", "write"])
async def test_a_thread_deleted_under_a_request_leaves_no_sandbox_and_its_successor_untouched(users, provider, step):
    putting, release = await provider.stalled(step, users.put("b.txt", b""))
    await users.delete()
    await users.database.transact(threads.create, "t", {})
    release()

    with pytest.raises(ThreadReplaced):
        await putting
    assert provider.names == []
    assert (await users.database.transact(threads.get, "t")).sandbox_name is None
