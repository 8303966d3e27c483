import asyncio
import re
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.serving import until, write_app
from threadyard.sandbox.local import LocalProvider
from threadyard.sandbox.names import new_sandbox_name
from threadyard.sandbox.protocol import FileError, OutcomeUnknown, SandboxUnavailable, WorkspaceGone
from threadyard.sandbox.service import Sandboxes
from threadyard.sandbox.workspace import Workspace
from threadyard.storage import admission, runs, threads, workspaces
from threadyard.storage.admission import RunRequest
from threadyard.storage.database import open_database
from threadyard.storage.ownership import Placement


class FaultyProvider(LocalProvider):
    """The local provider, as a stand-in for a cluster in which a sandbox can expire or fail to start."""

    def __init__(self, folder):
        super().__init__(folder)
        self.names = []
        self.expired = set()
        self.broken = False

    def open(self, name, thread_id):
        self.names.append(name)
        if name in self.expired:
            raise WorkspaceGone("It expired.")
        if self.broken:
            raise SandboxUnavailable("No such image.")
        return super().open(name, thread_id)


@pytest.fixture
def provider(tmp_path):
    return FaultyProvider(tmp_path / "sandboxes")


@pytest.fixture
def seed(tmp_path):
    return write_app(tmp_path / "seed", {"a.txt": "a"})


@pytest.fixture
async def database(tmp_path):
    async with open_database(tmp_path) as database:
        yield database


@pytest.fixture
async def take_over(database, provider, seed):
    """The thread's workspace as a new owner finds it, knowing only what is in the database."""
    await database.transact(admission.admit, RunRequest("Ticket/42", "/a#agent", {}), Placement("0"))

    async def take_over():
        [run] = await database.transact(runs.adopt_orphans, new_sandbox_name("replica"))
        return Workspace(
            Sandboxes(provider, timedelta(seconds=30), seed), database, run.lease, run.workspace, inherited=True
        )

    return take_over


@settings(derandomize=True, deadline=None)
@given(st.text(max_size=256) | st.text("a-/ ", min_size=25, max_size=70))
def test_any_thread_id_gives_a_short_dns_label_that_is_never_given_again(thread_id):
    name = new_sandbox_name(thread_id)

    assert re.fullmatch("[a-z0-9]+(-[a-z0-9]+)+", name)
    assert len(name) <= 50
    assert name != new_sandbox_name(thread_id)


async def test_the_name_is_recorded_even_if_the_sandbox_never_starts(take_over, provider, database):
    provider.broken = True

    with pytest.raises(SandboxUnavailable):
        await (await take_over()).files.list(".")

    assert provider.names[0].startswith("ticket-42-")
    assert (await database.transact(threads.begin_deletion, "Ticket/42")).sandbox_name == provider.names[0]


async def test_the_apps_folder_is_copied_with_its_modes_links_and_odd_names(take_over, seed):
    write_app(seed, {"bin/-it's $(odd)": "#!/bin/sh\necho ran", "empty/": "", "data": b"\x00\xff"})
    (seed / "bin/-it's $(odd)").chmod(0o755)
    (seed / "link").symlink_to("a.txt")
    workspace = await take_over()

    result = await workspace.run("key", "bin/*; readlink link; test -d empty && test ! -x data")

    assert (result.stdout, result.exit_code) == ("ran\na.txt\n", 0)
    assert await workspace.files.read("data", 10) == b"\x00\xff"


async def test_a_copy_that_was_cut_short_is_made_again_and_a_finished_one_is_not(take_over, seed, tmp_path):
    write_app(seed, {f"many/{number}": "x" for number in range(30)})
    copying = asyncio.create_task((await take_over()).files.list("."))
    while not list(tmp_path.glob("sandboxes/*/workspace/a.txt")):
        await asyncio.sleep(0)
    copying.cancel()
    await asyncio.wait([copying])

    second = await take_over()
    assert len(await second.files.list("many")) == 30
    assert second.report_loss() is None
    await second.files.write("a.txt", b"edited")
    assert await (await take_over()).files.read("a.txt", 10) == b"edited"


async def test_a_recorded_command_is_attached_to_and_not_started_again(take_over):
    first = await (await take_over()).run("key", "echo x >> count; cat count")
    again = await (await take_over()).run("key", "echo x >> count; cat count")

    assert first.stdout == again.stdout == "x\n"


async def test_a_command_that_was_recorded_just_before_a_crash_is_not_started_after_it(take_over, provider, database):
    await (await take_over()).files.list(".")
    [crashed] = await database.transact(runs.adopt_orphans, "crashed")
    async with provider.open(provider.names[0], "Ticket/42") as sandbox:
        await database.transact(workspaces.record_command, crashed.lease, "key", sandbox.instance_id, "token")
    workspace = await take_over()

    with pytest.raises(OutcomeUnknown):
        await workspace.run("key", "touch ran")
    assert await workspace.files.list(".") == ["a.txt"]


async def test_a_recorded_commands_outcome_is_unknown_once_the_sandbox_has_restarted(take_over, provider):
    await (await take_over()).run("key", "echo x >> count")
    await provider.release(provider.names[0])
    workspace = await take_over()

    with pytest.raises(OutcomeUnknown):
        await workspace.run("key", "echo x >> count")
    assert await workspace.files.read("count", 10) == b"x\n"


async def test_killing_ends_a_command_that_outlived_its_waiter(take_over, tmp_path):
    workspace = await take_over()
    waiter = asyncio.create_task(workspace.run("key", "touch started; sleep 600"))
    await until(lambda: list(tmp_path.glob("sandboxes/*/workspace/started")))
    waiter.cancel()
    await asyncio.wait([waiter])

    await workspace.kill_commands()

    assert (await workspace.run("key", "")).exit_code == 137


async def test_an_expired_workspace_is_replaced_once_and_the_loss_outlives_a_crash(take_over, provider):
    workspace = await take_over()
    await workspace.files.write("work", b"x")
    provider.expired.add(provider.names[0])

    assert await asyncio.gather(workspace.files.list("."), workspace.files.list(".")) == [["a.txt"], ["a.txt"]]
    assert len(set(provider.names)) == 2
    assert [workspace.report_loss(), workspace.report_loss()] == ["It expired.", None]

    successor = await take_over()
    assert successor.report_loss() == "It expired."
    await successor.forget_reported_loss()
    assert (await take_over()).report_loss() is None


async def test_a_sandbox_whose_workspace_is_missing_is_left_for_it_to_come_back(take_over, provider, tmp_path):
    workspace = await take_over()
    await workspace.files.write("work", b"x")
    provider.expired.add(provider.names[0])

    assert await workspace.files.list(".") == ["a.txt"]
    assert (tmp_path / "sandboxes" / provider.names[0] / "workspace/work").exists()


@pytest.mark.parametrize("path", ["d/", "d/.", "d/e/.."])
async def test_a_folders_path_is_not_written_as_a_file(take_over, path):
    workspace = await take_over()

    with pytest.raises(FileError, match="names a folder"):
        await workspace.files.write(path, b"x")
    assert await workspace.files.list(".") == ["a.txt"]


async def test_files_are_surveyed_touched_and_removed(take_over):
    workspace = await take_over()
    files = workspace.files
    assert await files.stat_all("-it's") == []
    await files.write("-it's/a b", b"abc")
    await workspace.run("age", "touch -t 200001010000 ./-it*/*")
    [old] = await files.stat_all("-it's")

    await files.touch("-it's/a b")

    [new] = await files.stat_all("-it's")
    assert (new.name, new.size, new.modified > old.modified) == ("a b", 3, True)
    await files.remove("-it's/a b")
    with pytest.raises(FileNotFoundError):
        await files.read("-it's/a b", 10)


async def test_a_sent_command_whose_sandbox_is_out_of_reach_after_a_takeover_has_an_unknown_outcome(
    take_over, provider
):
    await (await take_over()).run("sent", "true")
    workspace = await take_over()
    provider.broken = True

    with pytest.raises(OutcomeUnknown):
        await workspace.run("sent", "true")
    with pytest.raises(SandboxUnavailable):
        await workspace.run("new", "true")
