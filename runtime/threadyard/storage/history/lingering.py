"""Hold a task's result for a moment, since a step's last is followed at once by a checkpoint that has it."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from threadyard.storage.history.checkpoints import Write

_LINGER_SECONDS = 0.02


class LingeringResults:
    def __init__(self) -> None:
        # By step. Each result is under the future that tells its task whether it was superseded.
        self._steps = defaultdict[str, dict[asyncio.Future[bool], Sequence[Write]]](dict)

    async def is_superseded(self, step_id: str, kept: Sequence[Write]) -> bool:
        """Whether the next checkpoint has come in time. If so it stores `kept`, and the result needs nothing more."""
        loop = asyncio.get_running_loop()
        superseded: asyncio.Future[bool] = loop.create_future()
        (waiting := self._steps[step_id])[superseded] = kept
        timer = loop.call_later(_LINGER_SECONDS, _give_up, superseded)
        try:
            return await superseded
        finally:
            timer.cancel()
            del waiting[superseded]

    def supersede(self, step_id: str) -> list[Write]:
        """Returns the rows to store with the checkpoint that follows this one."""
        waiting = {each: kept for each, kept in self._steps.pop(step_id, {}).items() if not each.done()}
        for superseded in waiting:
            superseded.set_result(True)
        return [write for kept in waiting.values() for write in kept]


def _give_up(superseded: asyncio.Future[bool]) -> None:
    if not superseded.done():
        superseded.set_result(False)
