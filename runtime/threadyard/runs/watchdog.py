"""Notice that the event loop is blocked, and log which of the app's code blocks it."""

import asyncio
import logging
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.25
# A library's frame may be there only because the loop is busy, so it takes longer to be named.
_LIBRARY_SECONDS = 5
_REPEAT_SECONDS = 60

_Stack = list[tuple[str, int, str]]
"""Each call's file, line and function, from the innermost."""


class Watchdog:
    """Watches the running loop from a thread of its own."""

    def __init__(self, app_root: Path) -> None:
        self._app_root = app_root
        self._asked_at: float | None = None
        self._logged_at: dict[str, float] = {}

    @property
    def blocked_seconds(self) -> float:
        return monotonic() - asked if (asked := self._asked_at) else 0

    @contextmanager
    def watching(self) -> Iterator[None]:
        stopped = threading.Event()
        watched = (asyncio.get_running_loop(), threading.get_ident(), stopped)
        (thread := threading.Thread(target=self._watch, args=watched, name="watchdog", daemon=True)).start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def _watch(self, loop: asyncio.AbstractEventLoop, thread_id: int, stopped: threading.Event) -> None:
        seen = None
        while not stopped.wait(_LOOK_SECONDS):
            if self._asked_at is None:
                seen, self._asked_at = None, monotonic()
                loop.call_soon_threadsafe(self._answer)
            elif stack := _stack_of(thread_id):
                # Only a place that is seen twice: a busy loop is somewhere else each time.
                if (place := self._place(stack)) and place == seen:
                    self._report(place)
                seen = place

    def _answer(self) -> None:
        self._asked_at = None

    def _place(self, stack: _Stack) -> str | None:
        """The app's outermost call on the stack, which is the tool, node or hook that the loop had called."""
        for file, line, function in reversed(stack):
            if Path(file).is_relative_to(self._app_root / "src"):
                return f"{function} ({Path(file).relative_to(self._app_root)}, line {line})"
        file, line, function = stack[0]
        return f"{function} ({file}, line {line})" if self.blocked_seconds > _LIBRARY_SECONDS else None

    def _report(self, place: str) -> None:
        if place not in self._logged_at or monotonic() > self._logged_at[place] + _REPEAT_SECONDS:
            self._logged_at[place] = monotonic()
            log.warning(
                "%s is blocking the event loop, and every run on this replica waits for it. "
                "Make it a plain `def`, or await what it calls.",
                place,
            )


def _stack_of(thread_id: int) -> _Stack:
    """Without its frames: one that is kept holds on to its variables, such as a request's body, after it returns."""
    if (innermost := sys._current_frames().get(thread_id)) is None:
        return []
    return [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in traceback.walk_stack(innermost)]
