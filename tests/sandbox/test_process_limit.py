"""A timeout holds for a command that has left its sandbox no room for another process."""

import asyncio
import os
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

import pytest

from threadyard.sandbox.protocol import CommandResult
from threadyard.sandbox.shell import Shell, ShellSandbox, connection
from threadyard.sandbox.shell.connection import file_name
from threadyard.sandbox.shell.process import ProcessChannel
from threadyard.testing.conformance import PATIENCE, wait_for

pytestmark = pytest.mark.skipif(not shutil.which("prlimit"), reason="A container is Linux.")

# Root has no limit on processes.
AS_A_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.getuid() == 0 else []
# Takes the watchdog's right to fork, and wakes it as if the hour had nearly passed.
COMMAND = f"""
read -r watchdog _ <../scratch/watchdog
naps() {{ grep -l "^PPid:.$watchdog$" /proc/[0-9]*/status 2>/dev/null | cut -d / -f 3 | grep .; }}
{wait_for("naps >/dev/null")}
prlimit --pid "$watchdog" --nproc=0
read -r due boot <../scratch/jobs/{file_name("key")}.due
echo "$((due - 359950)) $boot" >../scratch/jobs/{file_name("key")}.due
nap=$(naps)
echo begun
kill "$nap"
exec sleep {2 * PATIENCE.seconds}
"""


# bash would first try again for a quarter of a minute.
@pytest.mark.parametrize("shell", [["dash"], ["busybox", "sh"]], ids=" ".join)
async def test_a_watchdog_that_cannot_fork_still_ends_the_command(shell, monkeypatch):
    # Not tmp_path, which only its owner can reach.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        root, scratch = Path(folder, "workspace"), f"{folder}/scratch"
        root.mkdir()
        root.parent.chmod(0o777)
        monkeypatch.setattr(connection, "SCRATCH", scratch)
        monkeypatch.setattr(connection, "_EARLIER_SCRATCH", scratch)
        monkeypatch.setattr(connection, "_WATCHDOG_SECONDS", 600)
        monkeypatch.setattr("threadyard.sandbox.shell.sandbox._CGROUP", folder)

        async def connect():
            channel = await ProcessChannel.start([*AS_A_USER, *shell], {"PATH": os.defpath})
            return await Shell.start(channel, root=str(root), scratch=scratch, workspace_id="w", instance_id="i")

        sandbox = ShellSandbox(connect)
        try:
            await sandbox.ensure_connected()
            async with asyncio.timeout(PATIENCE.seconds):
                assert await sandbox.run("key", COMMAND, timedelta(hours=1)) == CommandResult("begun\n", "", 124)
        finally:
            await sandbox.kill_all()
            await sandbox.aclose()
