"""A run's events, on their way to its viewers. The run never waits for a viewer."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby

from threadyard.agents.events import Event, Text
from threadyard.runs.endings import Detached, Ending

MAX_VIEWERS = 16
MAX_BACKLOG = 4096
MAX_BACKLOG_SIZE = 16 << 20
MAX_TURN_SIZE = 2 << 20
# Adjacent chunks are joined up to this length, so that a turn of tokens is not kept as an object each.
_JOINED = 4096


class Viewer:
    def __init__(self) -> None:
        self._backlog: list[Event | Ending] = []
        self._size = 0
        self._ready = asyncio.Event()
        self._more_than_text = asyncio.Event()
        self._ended = False

    async def take(self, patience: float) -> list[Event | Ending]:
        """All that has happened since the last call. Empty if nothing happens within `patience` seconds."""
        await _wait(self._ready, patience)
        self._ready.clear()
        self._more_than_text.clear()
        taken, self._backlog, self._size = self._backlog, [], 0
        return taken

    async def gather_text(self, seconds: float) -> None:
        """Let tokens collect. Any other event ends the wait."""
        await _wait(self._more_than_text, seconds)

    def offer(self, event: Event | Ending, size: int = 0) -> None:
        if self._ended:
            return
        if size and (len(self._backlog) >= MAX_BACKLOG or self._size > MAX_BACKLOG_SIZE):
            self._backlog.clear()
            event = Detached("overflow")
        self._ended = not isinstance(event, Event)
        self._backlog.append(event)
        self._size += size
        self._ready.set()
        if not isinstance(event, Text):
            self._more_than_text.set()


async def _wait(event: asyncio.Event, seconds: float) -> None:
    if not event.is_set():
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()


class Feed:
    def __init__(self, run_id: str, incarnation: str = "") -> None:
        self.run_id = run_id
        self.incarnation = incarnation
        self._viewers: set[Viewer] = set()
        self._ending: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self._turn: list[Event] | None = []
        self._turn_size = 0

    @property
    def has_ended(self) -> bool:
        return self._ending.done()

    @property
    def is_full(self) -> bool:
        return len(self._viewers) >= MAX_VIEWERS

    def turn(self) -> list[Event] | None:
        """The events so far, with adjacent chunks as one. None once they have outgrown their bound."""
        if self._turn is None:
            return None
        merged: list[Event] = []
        for kind, events in groupby(self._turn, type):
            if issubclass(kind, Text):
                merged.append(kind("".join(each.text for each in events if isinstance(each, Text))))
            else:
                merged += events
        return merged

    def publish(self, event: Event) -> None:
        size = max(1, len(event.text if isinstance(event, Text) else str(vars(event))))
        self._keep(event, size)
        for viewer in self._viewers:
            viewer.offer(event, size)

    def _keep(self, event: Event, size: int) -> None:
        self._turn_size += size
        if self._turn is None or self._turn_size > MAX_TURN_SIZE:
            self._turn = None
            return
        last = self._turn[-1] if self._turn else None
        if isinstance(event, Text) and isinstance(last, type(event)) and len(last.text) < _JOINED:
            self._turn[-1] = type(event)(last.text + event.text)
        else:
            self._turn.append(event)

    def end(self, ending: Ending) -> None:
        """The first ending stands."""
        if not self._ending.done():
            self._ending.set_result(ending)
            for viewer in self._viewers:
                viewer.offer(ending)

    async def ending(self) -> Ending:
        return await asyncio.shield(self._ending)

    @contextmanager
    def watch(self, *, from_start: bool = True) -> Iterator[Viewer]:
        """Otherwise from now on: with no await between this and `turn`, a viewer gets each event once."""
        viewer = Viewer()
        if self.is_full:
            viewer.offer(Detached("capacity"))
            yield viewer
            return
        for event in (self.turn() or ()) if from_start else ():
            viewer.offer(event)
        if self._ending.done():
            viewer.offer(self._ending.result())
        self._viewers.add(viewer)
        try:
            yield viewer
        finally:
            self._viewers.discard(viewer)
