"""Trying a model call again. The providers' clients make no retries of their own."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from itertools import count
from typing import TypeVar

from threadyard.agents.models.errors import is_transient, mark, retry_after
from threadyard.specs.agent import Retry

log = logging.getLogger(__name__)
MAX_BACKOFF_SECONDS = 10
MAX_RETRY_AFTER_SECONDS = 60
_JITTER_SECONDS = 0.5
T = TypeVar("T")


def delay(policy: Retry, attempt: int, error: BaseException) -> float | None:
    """The seconds to wait after this attempt, counted from 1, has failed. None means to give up."""
    if attempt >= policy.max_attempts or not is_transient(error):
        return None
    asked = retry_after(error) or 0
    if asked > MAX_RETRY_AFTER_SECONDS:
        return None
    backoff = policy.base_delay.total_seconds() * 2.0 ** (attempt - 1) + random.uniform(0, _JITTER_SECONDS)
    return max(asked, min(backoff, MAX_BACKOFF_SECONDS))


async def retrying(policy: Retry, call: Callable[[], Awaitable[T]], committed: Callable[[], bool] = bool) -> T:
    """Make a model call, and try it again after a transient failure.

    `committed` says whether the failed attempt did something that cannot be done twice.
    """
    attempts = count(1)
    while True:
        attempt = next(attempts)
        try:
            return await call()
        except Exception as error:
            if committed() or (seconds := delay(policy, attempt, error)) is None:
                mark(error)
                raise
            # Not the error's text, which may quote a key.
            log.info("Model call %d failed with %s. Trying again in %.1f s.", attempt, type(error).__name__, seconds)
        await asyncio.sleep(seconds)
