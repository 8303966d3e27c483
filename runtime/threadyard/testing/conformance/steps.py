"""Commands that the conformance tests share."""

import secrets
from datetime import timedelta

from threadyard.sandbox.protocol import (
    CommandResult,
    Sandbox,
)

PATIENCE = timedelta(seconds=60)
# Leaves a grandchild behind, whose process id is in the file `pid`.
SPAWN = "sh -c 'sleep 600 & echo $! >pid.new; mv pid.new pid; wait' &"


async def run(sandbox: Sandbox, command: str, timeout: timedelta = PATIENCE) -> CommandResult:
    return await sandbox.run(secrets.token_hex(8), command, timeout)


def wait_for(condition: str) -> str:
    return f"until {condition}; do sleep 0.02; done"


async def until(sandbox: Sandbox, condition: str) -> None:
    assert (await run(sandbox, wait_for(condition))).exit_code == 0, condition


async def until_spawned_process_is_dead(sandbox: Sandbox) -> None:
    await until(sandbox, '[ -s pid ] && { ! kill -0 "$(cat pid)" || grep -q zombie "/proc/$(cat pid)/status"; }')
