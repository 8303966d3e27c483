"""What a command can do to the shell that runs it, with the two shells that images have."""

import asyncio
import os
import resource
import shutil
import signal
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
import uvloop
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cluster.waiting import eventually
from threadyard.sandbox.local import LocalProvider
from threadyard.sandbox.protocol import CommandResult, FileError, OutcomeUnknown, SandboxError
from threadyard.sandbox.shell import Shell, ShellLost
from threadyard.sandbox.shell.connection import file_name
from threadyard.sandbox.shell.reports import KEEP_BYTES, parse_report
from threadyard.testing.conformance import PATIENCE, run, until, until_spawned_process_is_dead

JOBS = '"$HOME/../scratch/jobs"'
# The command's parent is its supervisor, and the open shell leads the supervisor's session.
OPEN_SHELL = "$(cut -d ' ' -f 6 /proc/$PPID/stat)"


@pytest.fixture(params=["system", "busybox"])
async def sandbox(request, tmp_path, monkeypatch):
    if request.param == "busybox":
        (tmp_path / "bin").mkdir()
        subprocess.run([shutil.which("busybox"), "--install", "-s", tmp_path / "bin"], check=True)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr("threadyard.sandbox.shell.sandbox._SETTLE_SECONDS", 1)
    monkeypatch.setattr("threadyard.sandbox.shell.sandbox._GRACE_SECONDS", 0.5)
    provider = LocalProvider(tmp_path)
    async with provider.open("a", "a") as sandbox:
        yield sandbox
    await provider.destroy("a")


def jobs(sandbox):
    return Path(sandbox.root).parent / "scratch/jobs"


async def test_a_command_that_kills_the_open_shell_still_gives_its_result(sandbox):
    result = await run(sandbox, f"kill -KILL {OPEN_SHELL} && echo once >>runs && cat runs")
    assert result == CommandResult("once\n", "", 0)


async def test_a_command_that_stops_the_open_shell_still_gives_its_result(sandbox):
    result = await run(sandbox, f"kill -STOP {OPEN_SHELL} && echo stopped", timedelta(seconds=1))
    assert result == CommandResult("stopped\n", "", 0)


async def test_a_command_that_kills_its_supervisor_has_an_unknown_outcome_and_still_times_out(sandbox):
    with pytest.raises(OutcomeUnknown, match="processes were lost"):
        await run(sandbox, "echo $$ >pid; kill -KILL $PPID; exec sleep 600", timedelta(seconds=1))
    await until_spawned_process_is_dead(sandbox)


async def test_a_command_that_stops_its_timer_is_timed_out_by_the_runtime(sandbox):
    timer = "$(cut -d ' ' -f 1 /proc/$PPID/task/$PPID/children)"
    command = f"echo {timer} >timer; kill -STOP $(cat timer) && echo stopped; sleep 600"
    assert await run(sandbox, command, timedelta(seconds=1)) == CommandResult("stopped\n", "", 124)
    await run(sandbox, "kill -CONT $(cat timer)")


@pytest.mark.parametrize("replace", ["mkfifo", "ln -s /dev/zero"])
async def test_output_files_that_were_replaced_neither_hang_nor_flood(sandbox, replace):
    command = f"""cd {JOBS}; until [ -e *.out ]; do :; done; f=$(echo *.out); rm $f; {replace} $f; exit 7"""
    result = await run(sandbox, command)
    assert result == CommandResult("\n[the rest of the output, if any, was lost]\n", "", 7)


async def test_attaching_just_after_another_replica_has_reserved_the_key_waits_for_its_command(sandbox):
    await sandbox.run("key", "echo ran", PATIENCE)
    hidden = jobs(sandbox).rename(jobs(sandbox).with_name("hidden"))
    attached = asyncio.create_task(sandbox.attach("key"))
    await until(sandbox, f"[ -d {JOBS} ]")
    assert not attached.done()
    for file in sorted(hidden.iterdir(), key=lambda file: (file.suffix == ".exit", file.name)):
        file.rename(jobs(sandbox) / file.name)
    assert await attached == CommandResult("ran\n", "", 0)


async def test_removing_the_scratch_folder_costs_only_that_commands_result(sandbox):
    with pytest.raises(OutcomeUnknown):
        await run(sandbox, 'rm -rf "$HOME/../scratch"')
    assert (await run(sandbox, "echo fine")).stdout == "fine\n"


def drop_at_next_command(sandbox, once_there_is=None):
    """The connection drops as a command is sent, or else once it has made a file, with nothing of its reply heard."""
    channel = sandbox._pool.newest._channel
    send = channel.send

    async def send_and_drop(data):
        if data.split()[2:3] != [b"run"]:
            return await send(data)
        if once_there_is:
            await send(data)
            await eventually(Path(sandbox.root, once_there_is).exists)
        raise ConnectionResetError

    channel.send = send_and_drop


@pytest.mark.parametrize("once_there_is", [None, "runs"], ids=["undelivered", "delivered"])
async def test_a_command_whose_connection_drops_as_it_is_sent_runs_once(sandbox, once_there_is):
    drop_at_next_command(sandbox, once_there_is)
    assert await run(sandbox, "echo once >>runs; cat runs") == CommandResult("once\n", "", 0)
    assert await sandbox.read("runs", 100) == b"once\n"


async def test_a_command_that_removed_the_record_of_its_key_is_not_sent_again(sandbox):
    drop_at_next_command(sandbox, "runs")
    with pytest.raises(OutcomeUnknown):
        await run(sandbox, 'rm -rf "$HOME/../scratch/claims"; echo once >>runs; sleep 600', timedelta(seconds=5))
    assert await sandbox.read("runs", 100) == b"once\n"


async def test_a_command_is_not_sent_again_to_another_container(sandbox):
    drop_at_next_command(sandbox)
    sandbox._pool.newest.boot = b"earlier"
    with pytest.raises(OutcomeUnknown, match="restarted"):
        await run(sandbox, "touch ran")
    assert await sandbox.list(".") == []


@pytest.mark.parametrize(
    "request_name", [b"resolve_path", b"begin_write", b"finish_write", b"read_file", b"list_folder"]
)
async def test_a_file_operation_whose_connection_drops_is_done_over_a_new_one(sandbox, request_name):
    channel = sandbox._pool.newest._channel
    send = channel.send

    async def send_and_drop(data):
        await send(data)
        if request_name in data.split()[:6]:
            raise ConnectionResetError

    channel.send = send_and_drop
    await sandbox.write(await sandbox.resolve("a.txt"), b"whole")
    assert await sandbox.read("a.txt", 100) == b"whole"
    assert await sandbox.list(".") == ["a.txt"]
    assert channel.closed


async def test_endless_output_takes_bounded_disk(sandbox):
    running = asyncio.create_task(sandbox.run("key", "yes >&2 & yes", PATIENCE))
    await until(sandbox, f'[ "$(cat {JOBS}/*.out.cut)" -gt 20000000 ]')
    await sandbox.kill("key")
    assert (await running).exit_code == 137
    assert sum(file.stat().st_size for file in jobs(sandbox).iterdir()) < 4_000_000


async def test_a_background_flood_does_not_hold_up_or_spoil_the_result(sandbox):
    result = await sandbox.run("key", "echo mine; yes >&2 &", PATIENCE)
    assert (result.stdout, result.exit_code) == ("mine\n", 0)
    assert "was lost" not in result.stderr


async def test_old_results_are_removed_and_their_keys_stay_used(sandbox):
    for n in range(150):
        await sandbox.run(str(n), "echo >>runs", PATIENCE)
    await until(sandbox, f"[ $(ls {JOBS} | grep -c exit) -lt 120 ]")
    # The sweep may still be going on, so ask which have gone.
    kept = (await run(sandbox, f"ls {JOBS}")).stdout
    swept = next(key for key in map(str, range(150)) if file_name(key) not in kept)
    with pytest.raises(OutcomeUnknown):
        await sandbox.run(swept, "echo >>runs", PATIENCE)
    assert len(await sandbox.read("runs", 1000)) == 150


async def test_a_write_that_fails_midway_keeps_the_file_and_runs_none_of_its_content(sandbox):
    await sandbox.write("file", b"old")
    # Stands in for a full disk: from here on, that shell's children can write only small files.
    shell = int((await run(sandbox, f"echo {OPEN_SHELL}")).stdout)
    resource.prlimit(shell, resource.RLIMIT_FSIZE, (4096, 4096))
    with pytest.raises(SandboxError, match="file"):
        await sandbox.write("file", b"\ntouch ran\n" * 100_000)
    assert await sandbox.read("file", 10) == b"old"
    assert await sandbox.list(".") == ["file"]


async def test_lost_and_found_is_hidden_only_at_the_root_and_only_if_root_owns_it(sandbox):
    await run(sandbox, "mkdir -p lost+found a/lost+found")
    assert await sandbox.list(".") == (["a"] if os.getuid() == 0 else ["a", "lost+found"])
    assert await sandbox.list("a") == ["lost+found"]


async def test_a_link_to_a_name_that_is_not_utf8_is_not_resolved_to_another_name(sandbox):
    await run(sandbox, r"""ln -s "$(printf 'a\377')" link""")
    with pytest.raises(FileError, match="not UTF-8"):
        await sandbox.resolve("link")


class ScriptedChannel:
    """Stands in for a shell whose output arrives in pieces of a given size."""

    def __init__(self, answer, piece):
        self.answer, self.piece, self.closed, self.received = answer, piece, False, 0

    async def send(self, data):
        self.output = self.answer(data.split()[1])

    async def receive(self):
        piece, self.output = self.output[: self.piece], self.output[self.piece :]
        self.received += self.piece
        return piece or b"x" * self.piece

    async def aclose(self):
        self.closed = True


@settings(derandomize=True, deadline=None)
@given(st.binary(), st.lists(st.binary(), max_size=4), st.integers(1, 70))
def test_a_reply_is_found_among_noise_however_it_is_split(noise, fields, piece):
    def answer(nonce):
        return noise + nonce + b"<" + b"".join(nonce + b"|" + field for field in fields) + nonce + b">000" + noise

    reply = asyncio.run(Shell(ScriptedChannel(answer, piece), "w", "i").request("true"))
    assert (reply.fields, reply.failure) == (fields, None)


async def test_a_reply_that_never_ends_is_dropped_at_its_bound():
    channel = ScriptedChannel(lambda nonce: nonce + b"<", 1000)
    with pytest.raises(ShellLost, match="more than was asked for"):
        await Shell(channel, "w", "i").request("true", max_bytes=100_000)
    assert channel.closed
    assert channel.received < 200_000


@settings(derandomize=True)
@given(
    st.sampled_from([[b"out", b"err", b"done"], [b"running"], [b"starting"]]),
    st.lists(st.binary() | st.just(b"1"), max_size=4),
)
def test_any_report_is_read_or_is_an_unknown_outcome(state, fields):
    try:
        assert parse_report("job", [*state, *fields])
    except OutcomeUnknown as error:
        message = str(error)
        assert "damaged" in message


@pytest.mark.parametrize(("extra", "note"), [(0, ""), (1, "\n[1 bytes left out]\n")])
def test_output_is_whole_up_to_the_stated_bound(extra, note):
    out = b"a" * KEEP_BYTES + b"-" * extra + b"z" * KEEP_BYTES
    result = parse_report("j", [out + b"[end j]later", b"\n[end j]", b"done", b"0", b"", b""])
    assert result.stdout == "a" * KEEP_BYTES + note + "z" * KEEP_BYTES


@pytest.mark.parametrize("run_loop", [asyncio.run, uvloop.run])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM])
def test_a_command_does_not_ignore_the_signals_that_the_server_does(tmp_path, run_loop, number):
    async def signal_itself():
        async with LocalProvider(tmp_path).open("a", "a") as sandbox:
            return await run(sandbox, f"kill -{number} $$; echo ignored")

    before = signal.signal(number, signal.SIG_IGN)
    try:
        assert run_loop(signal_itself()).exit_code == 128 + number
    finally:
        signal.signal(number, before)
