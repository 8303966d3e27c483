"""Limit how many sandboxes each caller keeps awake, so that one cannot take the whole app's quota."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from threadyard.sandbox.protocol import SandboxUnavailable


@dataclass
class _Seat:
    caller: str
    holders: int = 0
    awake_until: float = 0


class Occupancy:
    def __init__(self, limit: int, idle_timeout: timedelta) -> None:
        self._limit = limit
        self._idle = idle_timeout.total_seconds()
        self._seats: dict[str, _Seat] = {}

    @contextmanager
    def hold(self, caller: str, thread_id: str) -> Iterator[None]:
        seat = self._seats.get(thread_id)
        if seat is None or not _is_awake(seat):
            self._seats = {thread: each for thread, each in self._seats.items() if _is_awake(each)}
            if sum(each.caller == caller for each in self._seats.values()) >= self._limit:
                raise SandboxUnavailable(
                    f"too_many_sandboxes: this user has {self._limit} sandboxes awake, which is the limit. "
                    "Delete a thread, or wait for one to go idle."
                )
            seat = self._seats[thread_id] = _Seat(caller)
        seat.holders += 1
        try:
            yield
        finally:
            seat.holders -= 1
            seat.awake_until = time.monotonic() + self._idle

    def forget(self, thread_id: str) -> None:
        self._seats.pop(thread_id, None)


def _is_awake(seat: _Seat) -> bool:
    return seat.holders > 0 or time.monotonic() < seat.awake_until
