"""What a command starts in a Pod, where it has a spare and a watchdog. Folders stand in for the container."""

import asyncio
import os
import random
import shutil
import signal
import subprocess
from collections import Counter
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from pathlib import Path

import pytest

from tests.sandbox import test_shell
from tests.serving import until
from threadyard.sandbox.protocol import CommandResult, OutcomeUnknown
from threadyard.sandbox.shell import Shell, ShellSandbox, connection
from threadyard.sandbox.shell.connection import file_name
from threadyard.sandbox.shell.process import ProcessChannel
from threadyard.testing.conformance import PATIENCE, ProviderConformance, run, wait_for

pytestmark = pytest.mark.skipif(not Path("/proc/self/fdinfo").exists(), reason="A container is Linux.")

PROGRAMS = "bash cat cp cut dd find head ls mkdir mv readlink rm setsid sleep tail wc"
EARLIER_SCRIPT = Path(__file__).with_name("earlier_release.sh")


class Container:
    def __init__(self, folder, shell):
        self.root, self.jobs, self.bin = folder / "workspace", folder / "scratch/jobs", folder / "bin"
        self.root.mkdir()
        self.bin.mkdir()
        if shell == "busybox":
            subprocess.run([shutil.which("busybox"), "--install", "-s", self.bin], check=True)
        else:
            (self.bin / "sh").symlink_to(shutil.which(shell))
        self.path = str(self.bin) if shell == "busybox" else f"{self.bin}:{os.environ['PATH']}"

    async def connect(self):
        environment = {"PATH": self.path, "HOME": str(self.root), "LANG": "C.UTF-8"}
        channel = await ProcessChannel.start([str(self.bin / "sh")], environment)
        scratch = str(self.jobs.parent)
        return await Shell.start(channel, root=str(self.root), scratch=scratch, workspace_id="w", instance_id="i")

    @asynccontextmanager
    async def open(self):
        """A sandbox whose next command has a spare."""
        sandbox = ShellSandbox(self.connect, spares=True)
        try:
            await sandbox.ensure_connected()
            await run(sandbox, "true")
            yield sandbox
        finally:
            await sandbox.aclose()

    def processes(self):
        """Each process's name and arguments, by id. A program of BusyBox may keep its shell's command line."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cwd").readlink() == self.root:
                    arguments = (process / "cmdline").read_text().split("\0")[1:]
                    found[int(process.name)] = [(process / "comm").read_text().strip(), *arguments]
        return found

    async def spare(self):
        """The ids of the waiting spare's shell, and of its two dd."""

        def ids():
            processes = self.processes().items()
            pumps = [pid for pid, words in processes if words[0] == "dd"]
            for shell, words in processes:
                if words[0] != "setsid" and (paths := [word for word in words if "/jobs/spare-" in word]):
                    # An earlier command's dd may still be ending.
                    own = [pid for pid in pumps if os.path.realpath(f"/proc/{pid}/fd/1").startswith(paths[0])]
                    return [shell, *own] if len(own) == 2 else None
            return None

        return await until(ids)

    async def sleep(self, least, most):
        """The id of a sleep for about so many seconds."""

        def find():
            for pid, words in self.processes().items():
                with suppress(IndexError, ValueError):
                    if words[0] == "sleep" and least <= float(words[1]) <= most:
                        return pid
            return None

        return await until(find)

    def count_programs(self):
        """From now on, each program that is started adds its name to the file that is returned."""
        log = self.bin / "started"
        for name in PROGRAMS.split():
            (self.bin / name).write_text(f'#!/bin/sh\necho {name} >>{log}\nexec {shutil.which(name)} "$@"\n')
            (self.bin / name).chmod(0o755)
        return log


@pytest.fixture(params=["dash", "busybox", "bash"])
def container(request, tmp_path, monkeypatch):
    container = Container(tmp_path.resolve(), request.param)
    monkeypatch.setattr(connection, "SCRATCH", str(container.jobs.parent))
    monkeypatch.setattr(connection, "_EARLIER_SCRATCH", str(container.jobs.parent))
    monkeypatch.setattr(connection, "_WATCHDOG_SECONDS", 600)
    monkeypatch.setattr("threadyard.sandbox.shell.sandbox._CGROUP", str(tmp_path))
    yield container
    for pid in container.processes():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.fixture
async def sandbox(container):
    async with container.open() as sandbox:
        yield sandbox


only_dash = pytest.mark.parametrize("container", ["dash"], indirect=True)
HOUR = timedelta(hours=1)


@only_dash
async def test_a_short_command_starts_four_programs_and_all_of_them_ahead(container):
    log, ahead = container.count_programs(), Counter(setsid=1, bash=1, dd=2)
    waiting = Counter(bash=1, dd=2, sleep=1)
    async with container.open() as sandbox:
        await sandbox.run("starts the watchdog", "true", HOUR)
        # Now and then the report comes before dd has written, and takes cat.
        for n in range(100):
            await sandbox._pool.newest.ping(PATIENCE.seconds)
            await until(lambda: Counter(words[0] for words in container.processes().values()) >= waiting)
            log.write_text("")
            result = await sandbox.run(f"key {n}", f"echo hi; echo running >>{log}; echo € >&2", HOUR)
            assert result == CommandResult("hi\n", "€\n", 0)
            await until(lambda: Counter(log.read_text().split()) >= ahead)
            first, *later = log.read_text().split()
            if (first, Counter(later)) == ("running", ahead):
                return
    pytest.fail(f"The last command started {log.read_text().split()}")


async def test_a_command_runs_in_the_spare_as_in_a_new_shell(container, sandbox):
    look = "ls /proc/$$/fd; grep -E 'Sig(Ign|Blk)' /proc/$$/status; env | sort; echo $0 $# $__id; pwd; nothing"
    fresh = ShellSandbox(container.connect)
    await fresh.ensure_connected()
    expected = await fresh.run("a", look, PATIENCE)
    await fresh.aclose()
    result = await sandbox.run("b", look, PATIENCE)
    assert (result.stdout, result.exit_code) == (expected.stdout, 127)
    assert result.stderr == expected.stderr.replace(file_name("a"), file_name("b"))

    shell, *_ = await container.spare()
    assert (await run(sandbox, "echo $$; cut -d ' ' -f 5 /proc/$$/stat")).stdout == f"{shell}\n" * 2


async def test_short_output_of_any_bytes_arrives_whole_and_again_on_attaching(container, sandbox):
    chance = random.Random(0)
    text = bytes(range(1, 256))
    contents = [b"\0", b"a\0\n", b"\n\n", b" \\\n\\", "é🧵".encode(), text, b"x" * 2009, b"x" * 2010]
    contents += [bytes(chance.choices(b"\0\x01\x7f\x81\x88\xc3\xa9\xe2\\ \n", k=8)) for _ in range(12)]
    for n, content in enumerate(contents):
        (container.root / "file").write_bytes(content)
        expected = content.decode(errors="backslashreplace")
        result = await sandbox.run(str(n), "cat file; cat file >&2", PATIENCE)
        assert result == await sandbox.attach(str(n)) == CommandResult(expected, expected, 0)


@pytest.mark.sampled("container", 2)
@pytest.mark.parametrize(
    "promise",
    [
        ProviderConformance.test_a_command_gives_its_output_and_exit_code,
        ProviderConformance.test_kill_ends_the_whole_group,
        ProviderConformance.test_output_is_heard_as_it_is_printed_and_adds_up_to_the_result,
        test_shell.test_a_command_that_kills_the_open_shell_still_gives_its_result,
        test_shell.test_removing_the_scratch_folder_costs_only_that_commands_result,
        test_shell.test_endless_output_takes_bounded_disk,
        test_shell.test_a_background_flood_does_not_hold_up_or_spoil_the_result,
    ],
    ids=lambda test: test.__name__.removeprefix("test_"),
)
async def test_with_a_spare(sandbox, promise):
    await (promise(None, sandbox) if "." in promise.__qualname__ else promise(sandbox))


@pytest.mark.parametrize("lost", ["its shell", "a dd", "its files"])
async def test_a_spare_that_was_damaged_as_it_waited_costs_the_next_command_nothing(container, sandbox, lost):
    shell, *pumps = await container.spare()
    if lost == "its files":
        shutil.rmtree(container.jobs)
    else:
        for pid in [shell] if lost == "its shell" else pumps:
            os.kill(pid, signal.SIGKILL)
            await until(lambda: pid not in container.processes())  # noqa: B023
        if lost == "a dd":
            await container.spare()
    assert await run(sandbox, "echo once >>runs; cat runs; echo b >&2") == CommandResult("once\n", "b\n", 0)


async def test_an_unused_spare_ends_with_its_shell(container):
    async with container.open():
        await container.spare()
    await until(lambda: not container.processes() and not list(container.jobs.glob("spare-*")))


async def test_the_watchdog_ends_commands_on_time_with_no_shell_open_and_then_ends(container):
    async with container.open() as sandbox:
        await sandbox.run("ends in time", "true", HOUR)
        waiting = asyncio.create_task(sandbox.run("key", "echo begun; touch begun; exec sleep 6000", HOUR))
        await until((container.root / "begun").exists)
        waiting.cancel()
        await asyncio.wait([waiting])
    nap = await container.sleep(600, 600)
    # As if the hour had nearly passed.
    due = container.jobs / f"{file_name('key')}.due"
    hundredths, boot = due.read_text().split()
    assert 3000 < int(hundredths) / 100 - float(Path("/proc/uptime").read_text().split()[0]) < 3601
    due.write_text(f"{int(hundredths) - 359_980} {boot}\n")
    os.kill(nap, signal.SIGTERM)

    await until(lambda: not container.processes())
    async with container.open() as sandbox:
        assert await sandbox.attach("key") == CommandResult("begun\n", "", 124)


async def test_a_timer_that_the_watchdog_started_ends_with_its_command(container):
    async with container.open() as sandbox:
        running = asyncio.create_task(sandbox.run("key", f"touch begun; {wait_for('[ -e go ]')}", HOUR))
        await until((container.root / "begun").exists)
        os.kill(await container.sleep(600, 600), signal.SIGTERM)
        await container.sleep(3000, 3601)
        (container.root / "go").touch()
        assert (await running).exit_code == 0
    await until(lambda: not container.processes())


@only_dash
async def test_a_timeout_that_the_watchdog_would_sleep_through_has_its_own_timer(container, sandbox, monkeypatch):
    # Or the runtime would end it.
    monkeypatch.setattr("threadyard.sandbox.shell.sandbox._GRACE_SECONDS", 600)
    await sandbox.run("starts the watchdog", "true", HOUR)
    assert (await run(sandbox, "sleep 6000", timedelta(seconds=0.2))).exit_code == 124


@only_dash
async def test_a_command_that_removes_the_scratch_folder_leaves_no_timer(container):
    sandbox = ShellSandbox(container.connect)
    await sandbox.ensure_connected()
    with pytest.raises(OutcomeUnknown):
        await run(sandbox, f"rm -rf {container.jobs.parent}", timedelta(seconds=599))
    await sandbox.aclose()
    await until(lambda: not container.processes())


@only_dash
async def test_the_files_of_used_spares_are_swept(container, sandbox):
    for n in range(130):
        await sandbox.run(str(n), "true", HOUR)
    await until(lambda: len(list(container.jobs.glob("spare-*.job"))) < 110)


@only_dash
@pytest.mark.parametrize("size", [5, 700_000])
@pytest.mark.parametrize("starter", ["earlier", "this"])
async def test_a_replica_of_the_earlier_release_and_one_of_this_take_over_from_each_other(
    container, sandbox, monkeypatch, starter, size
):
    monkeypatch.setattr(connection, "_SCRIPT", EARLIER_SCRIPT.read_bytes() + b'ping() { request "$1" true; }\n')
    earlier = ShellSandbox(container.connect)
    await earlier.ensure_connected()
    first, second = (earlier, sandbox) if starter == "earlier" else (sandbox, earlier)
    command = f"echo one; touch begun; {wait_for('[ -e go ]')}; yes | head -c {size}; echo two >&2; exit 3"
    running = asyncio.create_task(first.run("key", command, HOUR))
    await until((container.root / "begun").exists)
    await first.aclose()
    running.cancel()
    await asyncio.wait([running], timeout=PATIENCE.seconds)

    attached = asyncio.create_task(second.attach("key"))
    (container.root / "go").touch()
    result = await attached
    await second.aclose()
    assert (result.stdout[:9], result.stderr, result.exit_code) == ("one\ny\ny\ny", "two\n", 3)
    assert ("[437860 bytes left out]" in result.stdout) == (size > 5)
