"""Let work finish although its caller is cancelled."""

import asyncio
import logging
from collections.abc import Awaitable
from typing import Any, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")


async def shielded(work: Awaitable[T]) -> T:
    """As `asyncio.shield`, which reports a failure that nobody waits for any more as if it were a crash."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        task.add_done_callback(_report)
        raise


def _report(task: asyncio.Future[Any]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.warning("Work on a sandbox failed after its caller was cancelled: %r", error)
