"""Send again the requests that an Idempotency-Key or an event's id makes safe to repeat."""

import random
import time
import uuid
from typing import Any

import httpx

from threadyard.client.connection import Connection
from threadyard.client.errors import ApiFailure

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
# Longer than connecting may take. The count ends the wait for a server that has hung.
_LONG_WAIT, _MOST_LONG_WAITS = 15.0, 200
# No answer, or that of a proxy or a replica which cannot serve just now.
_PASSING = (None, 502, 503, 504)


def keyed(key: str | None) -> dict[str, str]:
    return {"idempotency-key": key or str(uuid.uuid4())}


class Patience:
    """The time that one call may still lose to failures."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._long_waits = 0
        self.renew()

    def renew(self, *, has_advanced: bool = True) -> None:
        """The server has shown that it is at work on the call. Unless the call has advanced, the pauses still grow."""
        self._left, self._sent = self._connection.retry_for, time.monotonic()
        if has_advanced:
            self._pause = _FIRST_PAUSE

    async def bear(self, failure: ApiFailure) -> None:
        """Pause before the next try, or raise the failure if there is to be none."""
        took = time.monotonic() - self._sent
        # A proxy or our own timeout cuts off a long wait, with no outage. A 503 that took long is the server giving up.
        if took > _LONG_WAIT and failure.status != 503 and self._long_waits < _MOST_LONG_WAITS:
            self._long_waits += 1
            self.renew()
        else:
            self._left -= took
        if failure.status not in _PASSING or self._left <= 0:
            raise failure
        self._sent = time.monotonic()
        await self._connection.sleep(min(self._left, self._pause * random.uniform(0.5, 1)))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)


async def insist(connection: Connection, method: str, path: str, **options: Any) -> httpx.Response:
    patience = Patience(connection)
    while True:
        try:
            return await connection.request(method, path, **options)
        except ApiFailure as failure:
            await patience.bear(failure)
