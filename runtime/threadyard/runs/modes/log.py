"""Keep a run's encoded stream events, numbered, for readers that come and go. The run never waits for a reader."""

from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from threadyard.runs.events.flag import Flag

# Past the first size the oldest events go once every reader has had them, and past the second they go regardless.
KEPT_BYTES, MOST_BYTES = 4 << 20, 64 << 20
MAX_READERS = 16
# Counted for each event, so that many short ones are bounded too.
_EVENT_BYTES = 192


class Entry(NamedTuple):
    number: int
    """From 1."""
    mode: str
    name: str
    """The event's name on the wire, without its namespace."""
    namespace: tuple[str, ...]
    data: bytes
    """JSON."""


class Taken(NamedTuple):
    entries: list[Entry]
    has_gap: bool
    """Events before these were dropped."""
    is_last: bool


class ModeLog:
    def __init__(self) -> None:
        self.modes: set[str] = set()
        """Those that are written. Encoding costs time, so they are only what a client has asked for."""
        self.subgraphs = False
        self.written: set[str] = set()
        self.epoch = 0
        """The thread's, as the run began here. After a takeover, it tells this log from the one before."""
        self.count = 0
        self.delivered = 0
        """The number of the latest event that any reader of the run's own stream has taken."""
        self.size = 0
        self.is_closed = False
        self._entries: deque[Entry] = deque()
        self._readers: set[Reader] = set()

    @property
    def is_full(self) -> bool:
        return sum(not reader.is_onlooker for reader in self._readers) >= MAX_READERS

    @property
    def is_read(self) -> bool:
        return bool(self._readers)

    def has_tokens(self) -> bool:
        """Whether one of the modes shows each token."""
        return bool(self.modes) and any(mode.startswith(("messages", "protocol")) for mode in self.modes)

    def request(self, modes: Collection[str], *, subgraphs: bool = False) -> None:
        self.modes.update(modes)
        self.subgraphs |= subgraphs

    def append(self, mode: str, name: str, namespace: tuple[str, ...], data: bytes) -> None:
        self.count += 1
        self.written.add(mode)
        # A copy, since what orjson returns keeps its whole buffer, which is 4 KiB at least and ten times as long.
        self._entries.append(Entry(self.count, mode, name, namespace, bytes(memoryview(data))))
        self.size += _EVENT_BYTES + len(data)
        self._trim()
        for reader in self._readers:
            reader.ready.set()

    def close(self) -> None:
        self.is_closed = True
        for reader in self._readers:
            reader.ready.set()
            reader.ended.set()

    def after(self, number: int) -> Taken:
        missing = self.count - number
        entries = [*islice(reversed(self._entries), missing)][::-1]
        return Taken(entries, missing > len(entries), self.is_closed)

    @contextmanager
    def read(self, after: int, *, is_onlooker: bool = False) -> Iterator["Reader"]:
        """An onlooker follows the whole thread. It takes neither a place nor events from the run's own clients."""
        self._readers.add(reader := Reader(self, min(after, self.count), is_onlooker))
        try:
            yield reader
        finally:
            self._readers.discard(reader)
            self._trim()

    def _trim(self) -> None:
        if self.size <= KEPT_BYTES:
            return
        had = min((reader.position for reader in self._readers), default=self.count)
        # The latest stays whatever its size: it may be the state that a reader is about to ask for.
        while len(self._entries) > 1 and self.size > (KEPT_BYTES if self._entries[0].number <= had else MOST_BYTES):
            self.size -= _EVENT_BYTES + len(self._entries.popleft().data)


class Reader:
    def __init__(self, log: ModeLog, position: int, is_onlooker: bool) -> None:
        self._log = log
        self.is_onlooker = is_onlooker
        self.position = position
        self.ready, self.ended = Flag(), Flag()

    async def take(self, patience: float) -> Taken:
        """All that has been written since the last call. It has no entries if none comes within `patience` seconds."""
        self.ready.is_set = False
        if self.position == self._log.count and not self._log.is_closed:
            await self.ready.wait(patience)
        taken, self.position = self._log.after(self.position), self._log.count
        if not self.is_onlooker:
            self._log.delivered = self.position
        return taken

    async def pause(self, seconds: float) -> None:
        """Let events collect for so long, or until the run ends."""
        if not self._log.is_closed:
            await self.ended.wait(seconds)
