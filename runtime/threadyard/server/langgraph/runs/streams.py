"""Send a run's stream modes as Server-Sent Events, each with an id that a client can go on from.

A stream ends without a word if its run moves to another replica. LangGraph's clients then find that the run is
still in flight, and come back with the last id.
"""

import re
from collections.abc import Collection
from time import monotonic

import orjson
from starlette.responses import Response

from threadyard.runs.events.endings import Cancelled, Completed, Detached, Parked
from threadyard.runs.events.feed import Feed
from threadyard.runs.modes.log import Entry, Reader
from threadyard.server.http.errors import ApiError, api_error
from threadyard.server.http.event_ids import parse_event_id
from threadyard.server.http.sse import HEARTBEAT_SECONDS, PING, TOKEN_GAP_SECONDS, FrameStream, Write
from threadyard.server.langgraph.runs.results import Following, result_of
from threadyard.storage.database import DatabaseUnavailable

_LINE_BREAK = re.compile(r"[\r\n]")
# What clients send to ask for a run from its start.
_FROM_THE_START = ("-", "-1", "0", "0-0")


def frame(name: str, data: bytes, event_id: str | None = None) -> bytes:
    # A node's name is in a subgraph's events, and may be any text.
    head = f"event: {_LINE_BREAK.sub(' ', name)}\n".encode(errors="replace")
    return b"%s%sdata: %s\n\n" % (f"id: {event_id}\n".encode() if event_id else b"", head, data)


def gap(reason: str) -> bytes:
    return frame("gap", orjson.dumps({"reason": reason}))


def event_name(entry: Entry) -> str:
    """The older of the two modes for messages does not name the subgraph."""
    return entry.name if entry.mode == "messages" else "|".join((entry.name, *entry.namespace))


def position_in(feed: Feed | None, last_id: str | None) -> int | None:
    """Where a client goes on from. None if its id is of no feed that is still kept.

    With no id, it gets what no other client has been sent. So one that starts a run and then joins it misses nothing.
    """
    if not last_id:
        return feed.modes.delivered if feed else 0
    if last_id in _FROM_THE_START:
        return 0 if feed else None
    parsed = parse_event_id(last_id)
    return parsed.position if feed and parsed and parsed.feed == feed.token else None


def stream_answer(run: Following, modes: Collection[str], *, after: int | None) -> Response:
    """`after` is as `position_in` gives it."""
    if run.feed and run.feed.modes.is_full:
        raise ApiError(
            429, "too_many_viewers", "The run has as many streams as it may. Close one.", {"retry-after": "1"}
        )
    return _ModeStream(run, frozenset(modes), after)


class _ModeStream(FrameStream):
    def __init__(self, run: Following, modes: frozenset[str], after: int | None) -> None:
        super().__init__(run.headers("stream"))
        self._run, self._modes, self._has_lost_place = run, modes, after is None
        self._reader = self._watching.enter_context(run.feed.modes.read(after or 0)) if run.feed else None

    async def _client_left(self) -> None:
        if (cancel := self._run.on_disconnect) and self._run.feed and not self._run.feed.has_ended:
            await cancel()

    async def _stream(self, write: Write) -> bytes:
        feed = self._run.feed
        if self._has_lost_place:
            await write(gap("unknown_id" if feed else "expired"))
        last = await self._follow(feed, self._reader, write) if feed and self._reader else b""
        return last + await self._closing(feed)

    async def _follow(self, feed: Feed, reader: Reader, write: Write) -> bytes:
        """Write the run's events until it ends, and return the last ones."""
        last_sent = monotonic()
        while True:
            entries, has_gap, is_last = await reader.take(HEARTBEAT_SECONDS)
            frames = [gap("expired")] if has_gap else []
            frames += [
                frame(event_name(each), each.data, f"{feed.token}.{each.number}")
                for each in entries
                if self._wants(each)
            ]
            if is_last:
                return b"".join(frames)
            if frames or monotonic() >= last_sent + HEARTBEAT_SECONDS:
                await write(b"".join(frames) or PING)
                last_sent = monotonic()
            if entries and entries[-1].mode.startswith("messages"):
                await reader.pause(TOKEN_GAP_SECONDS)

    def _wants(self, entry: Entry) -> bool:
        return entry.mode == "metadata" or entry.mode in self._modes

    async def _closing(self, feed: Feed | None) -> bytes:
        """The run's error, or its final values if the stream has had none to give."""
        ending = feed.outcome if feed else None
        lacks_values = "values" in self._modes and not (feed and "values" in feed.modes.written)
        if isinstance(ending, Detached | Cancelled) or (isinstance(ending, Completed | Parked) and not lacks_values):
            return b""
        try:
            result = await result_of(self._run, ending)
        except (ApiError, DatabaseUnavailable) as error:
            return frame("error", orjson.dumps({"error": api_error(error).code, "message": str(api_error(error))}))
        if result.error:
            return frame("error", orjson.dumps(result.error))
        return frame("values", result.values) if lacks_values else b""
