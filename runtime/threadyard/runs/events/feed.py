"""Pass a run's events to its viewers, and keep them for viewers that come later. The run never waits for a viewer.

A position counts one for each character of text and one for any other event, so joining text moves no position.
"""

import asyncio
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from time import monotonic

from threadyard.agents.events import Event, Text
from threadyard.runs.events.backlog import Backlog, Gap, Output
from threadyard.runs.events.endings import Detached, Ending
from threadyard.runs.events.flag import Flag
from threadyard.runs.modes.log import ModeLog

MAX_VIEWERS = 16
MAX_BACKLOG = 4096
MAX_BACKLOG_SIZE = 16 << 20
MAX_TURN_SIZE = 2 << 20
# Commands' output counts against none of those. Past these sizes, the oldest is dropped.
MAX_TURN_OUTPUT = 256 << 10
MAX_BACKLOG_OUTPUT = 1 << 20
# Adjacent chunks are joined up to this length, so that a turn of tokens is not kept as an object each.
_JOINED = 4096
_FLOOD = MAX_BACKLOG // 8


def span(event: Event | Ending) -> int:
    """How far an event moves the position. A viewer that is detached stays where it was."""
    if isinstance(event, Text):
        return len(event.text)
    if isinstance(event, Gap):
        return event.length
    return 0 if isinstance(event, Detached) else 1


class Viewer:
    def __init__(self, start: int, missed: Sequence[Event] = ()) -> None:
        self.start = start
        """The position before its first event."""
        self._backlog = Backlog(MAX_BACKLOG_OUTPUT, missed)
        self._ending: list[Ending] = []
        # What it missed does not count against it, or a viewer that is far behind could never catch up.
        self._count = self._size = 0
        self._ready, self._urgent = Flag(), Flag()
        self._ended = False
        if missed:
            self._ready.set()

    async def take(self, patience: float) -> list[Event | Ending]:
        """All that has happened since the last call. Empty if nothing happens within `patience` seconds."""
        await self._ready.wait(patience)
        return self._taken()

    def _taken(self) -> list[Event | Ending]:
        self._ready.is_set = self._urgent.is_set = False
        taken: list[Event | Ending] = [*self._backlog, *self._ending]
        self._backlog, self._ending, self._count, self._size = Backlog(MAX_BACKLOG_OUTPUT), [], 0, 0
        return taken

    async def take_gathered(self, patience: float, seconds: float) -> list[Event | Ending]:
        """As `take`, but let tokens collect until `seconds` from now. Any other event, or a flood, ends that."""
        until = monotonic() + seconds
        await self._ready.wait(patience)
        if self._ready.is_set and (left := until - monotonic()) > 0:
            await self._urgent.wait(left)
        return self._taken()

    def offer(self, event: Event | Ending, size: int = 0) -> None:
        """An event with no size does not count against the viewer."""
        if self._ended:
            return
        if size and (self._count >= MAX_BACKLOG or self._size > MAX_BACKLOG_SIZE):
            self._backlog, event = Backlog(MAX_BACKLOG_OUTPUT), Detached("overflow")
        if isinstance(event, Event):
            self._backlog.append(event)
        else:
            self._ending, self._ended = [event], True
        self._count += bool(size)
        self._size += size
        self._ready.set()
        if not isinstance(event, Text) or self._count >= _FLOOD:
            self._urgent.set()


class Feed:
    """The events of one run in one process. A takeover makes a new feed."""

    def __init__(self, run_id: str, incarnation: str = "") -> None:
        self.run_id = run_id
        self.incarnation = incarnation
        self.token = secrets.token_hex(8)
        """Tells it from every other feed, those of the same run too."""
        self.position = 0
        """After its latest event. The ending is not counted."""
        self.was_watched = False
        self.modes = ModeLog()
        """The same run, in LangGraph's stream modes."""
        self._viewers: set[Viewer] = set()
        self._ending: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self._turn: Backlog | None = Backlog(MAX_TURN_OUTPUT)
        self._turn_size = 0

    @property
    def has_ended(self) -> bool:
        return self._ending.done()

    @property
    def outcome(self) -> Ending | None:
        """The ending, if there is one yet."""
        return self._ending.result() if self._ending.done() else None

    @property
    def is_full(self) -> bool:
        return len(self._viewers) >= MAX_VIEWERS

    def is_watched(self) -> bool:
        return bool(self._viewers)

    def turn(self) -> list[Event] | None:
        """The events so far, with the adjacent text of a message as one. None once they have outgrown their bound."""
        return None if self._turn is None else [each for each in _merged(self._turn) if not isinstance(each, Gap)]

    def can_resume(self, position: int) -> bool:
        """Whether it has all that follows a position. It does not once the run has gone on elsewhere."""
        return self._turn is not None and position <= self.position and not isinstance(self.outcome, Detached)

    def publish(self, event: Event) -> None:
        if isinstance(event, Text):
            if not (size := len(event.text)):
                return
            self.position += size
        else:
            size = 0 if isinstance(event, Output) else len(str(vars(event)))
            self.position += 1
        self._keep(event, size)
        for viewer in self._viewers:
            viewer.offer(event, size)

    def _keep(self, event: Event, size: int) -> None:
        self._turn_size += size
        if self._turn is None or self._turn_size > MAX_TURN_SIZE:
            self._turn = None
            return
        last = self._turn.last
        if (
            isinstance(event, Text)
            and isinstance(last, type(event))
            and last.message_id == event.message_id
            and len(last.text) < _JOINED
        ):
            self._turn.replace_last(type(event)(last.text + event.text, event.message_id))
        else:
            self._turn.append(event)

    def end(self, ending: Ending) -> None:
        """The first ending stands."""
        if not self._ending.done():
            self._ending.set_result(ending)
            self.modes.close()
            for viewer in self._viewers:
                viewer.offer(ending)

    async def ending(self) -> Ending:
        return await asyncio.shield(self._ending)

    @contextmanager
    def watch(self, after: int = 0) -> Iterator[Viewer]:
        """View the events after a position, or those from now on if the turn has outgrown its bound."""
        if self.is_full:
            viewer = Viewer(after)
            viewer.offer(Detached("capacity"))
            yield viewer
            return
        turn = _merged(self._turn) if self._turn is not None and after < self.position else None
        viewer = Viewer(self.position) if turn is None else Viewer(after, list(_after(turn, after)))
        if ending := self.outcome:
            viewer.offer(ending)
        self.was_watched = True
        self._viewers.add(viewer)
        try:
            yield viewer
        finally:
            self._viewers.discard(viewer)


def _merged(turn: Backlog) -> list[Event]:
    merged: list[Event] = []
    for (kind, message_id), events in groupby(turn, _source):
        if issubclass(kind, Text):
            merged.append(kind("".join(each.text for each in events if isinstance(each, Text)), message_id))
        else:
            merged += events
    return merged


def _source(event: Event) -> tuple[type[Event], str | None]:
    return type(event), event.message_id if isinstance(event, Text) else None


def _after(turn: Sequence[Event], position: int) -> Iterator[Event]:
    for event in turn:
        if position <= 0:
            yield event
        elif isinstance(event, Text) and position < len(event.text):
            yield type(event)(event.text[position:], event.message_id)
        elif isinstance(event, Gap) and position < event.length:
            yield Gap(event.length - position)
        position -= span(event)
