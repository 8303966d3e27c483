"""Programs that keep running between uses, and sandboxes that belong to no thread."""

import asyncio
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from tests.sandbox.test_fence import owners  # noqa: F401
from tests.sandbox.test_shell import sandbox  # noqa: F401
from tests.serving import until, write_app
from threadyard.sandbox.local import LocalProvider
from threadyard.sandbox.service import Sandboxes
from threadyard.sandbox.shell.programs import ProgramEnded
from threadyard.storage.fence import LeaseLost

# ruff: noqa: F811
COUNTING = "n=0; while read -r line; do n=$((n + 1)); echo $n; done"
MINUTE = timedelta(minutes=1)


async def count(sandbox, note=None):
    async with sandbox.program("counter") as program:
        found = await program.take(COUNTING, MINUTE)
        await program.send("one more")
        counted = int(await program.receive())
        if note:
            await program.leave(note)
        return found, counted


async def test_a_program_goes_on_only_if_its_last_user_left_it_in_order(sandbox):
    assert [await count(sandbox, note) for note in ("a", "b", None, "c")] == [("", 1), ("a", 2), ("b", 3), ("", 1)]


async def test_a_program_ends_with_its_children_and_says_why(sandbox):
    async with sandbox.program("a") as program:
        await program.take("sleep 600 & echo broken >&2; exit 3", MINUTE)
        await program.send("x" * 100_000)
        with pytest.raises(ProgramEnded, match=r"^it ended with exit code 3: broken$"):
            await program.receive()


async def test_an_unused_program_of_a_local_sandbox_ends(sandbox, monkeypatch):
    monkeypatch.setattr("threadyard.sandbox.shell.programs._LOCAL_IDLE", timedelta(0))
    async with sandbox.program("a") as program:
        await program.take(COUNTING, timedelta(0))
        with pytest.raises(ProgramEnded):
            await program.receive()


async def test_a_program_ends_even_if_its_sandboxs_folder_was_removed(sandbox, tmp_path, monkeypatch):
    monkeypatch.setattr("threadyard.sandbox.shell.programs._LOCAL_IDLE", timedelta(0))
    async with sandbox.program("a") as program:
        await program.take("echo $$; exec sleep 60", timedelta(seconds=1))
        pid = int(await program.receive())
        shutil.rmtree(tmp_path / "a/scratch")

    await until(lambda: not Path(f"/proc/{pid}").exists())


async def test_a_pristine_sandbox_is_seeded_and_is_removed_even_at_shutdown(tmp_path):
    sandboxes = Sandboxes(LocalProvider(tmp_path / "all"), MINUTE, write_app(tmp_path / "seed", {"a": "seed"}))
    seen = asyncio.Future()

    async def work(sandbox):
        seen.set_result(await sandbox.read("a", 10))
        await asyncio.Future()

    use = asyncio.create_task(sandboxes.in_pristine("a purpose", work))
    assert await seen == b"seed"
    await sandboxes.aclose()

    assert [*(tmp_path / "all").iterdir()] == []
    await asyncio.wait([use])


async def test_an_earlier_owner_of_a_run_cannot_use_its_program(owners):
    async with (await owners.first()).open() as earlier, earlier.program("counter") as stale:
        await stale.take(COUNTING, MINUTE)
        async with (await owners.second()).open() as later:
            await count(later, "left")

        for use in (lambda: stale.send("one more"), stale.receive, stale.stop):
            with pytest.raises(LeaseLost):
                await use()
        assert [each.read_text() for each in owners.scratch.glob("programs/*/note")] == ["left\n"]
        await earlier.kill_all()
