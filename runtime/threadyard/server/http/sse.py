"""Send a run's feed as Server-Sent Events, each with an id."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack
from time import monotonic

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from threadyard.agents.events import Event, Text
from threadyard.runs.events.backlog import Gap
from threadyard.runs.events.endings import Ending
from threadyard.runs.events.feed import Feed, span
from threadyard.server.http.disconnects import while_connected
from threadyard.server.http.encoding import encode
from threadyard.server.http.event_ids import FRAME_END, EventId, with_id

HEARTBEAT_SECONDS = 15.0
# Tokens that follow one another faster than a screen refreshes share a write.
TOKEN_GAP_SECONDS = 0.01
PING = b": ping\n\n"
# The second stops nginx from holding events back.
HEADERS = {"cache-control": "no-store", "x-accel-buffering": "no"}

Render = Callable[[Event | Ending], bytes]
"""Gives an event's frames, without ids. There may be none, or several."""
Write = Callable[[bytes], Awaitable[None]]


def named_frame(name: str, data: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), encode(data))


def whole_stream(frames: bytes) -> Response:
    return Response(frames, media_type="text/event-stream", headers=HEADERS)


class _Numbering:
    """Gives one stream's frames their ids."""

    def __init__(self, name: str, position: int, frames_had: int) -> None:
        self._name = name
        self._position = position
        self._frames_had = frames_had
        self._template = b"id: %s.%%d\n%%s" % name.encode()

    @property
    def here(self) -> EventId:
        return EventId(self._name, self._position, self._frames_had)

    def number(self, frames: bytes, length: int) -> bytes:
        """The frames of the next event, less those that the client has had. Only the last one moves the position."""
        before, had = self._position, self._frames_had
        self._position, self._frames_had = before + length, 0
        if not frames:
            return b""
        if frames.count(FRAME_END) == 1:
            return self._template % (self._position, frames)
        *earlier, last = [frame + FRAME_END for frame in frames.split(FRAME_END)[:-1]]
        numbered = [with_id(frame, EventId(self._name, before, count)) for count, frame in enumerate(earlier, 1)]
        return b"".join([*numbered[had:], with_id(last, self.here)])


class FrameStream(Response, ABC):
    """A response that sends frames as they come. The last ones share a write with the end of the response."""

    media_type = "text/event-stream"

    def __init__(self, headers: Mapping[str, str]) -> None:
        self.status_code, self.background = 200, None
        self.init_headers({**HEADERS, **headers})
        self._watching = ExitStack()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with self._watching:
                await while_connected(receive, self._respond(send))
        except ClientDisconnect:
            await self._client_left()

    async def _respond(self, send: Send) -> None:
        def write(frames: bytes, *, more: bool = True) -> Awaitable[None]:
            return _deliver(send, {"type": "http.response.body", "body": frames, "more_body": more})

        await _deliver(send, {"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await write(await self._stream(write), more=False)

    @abstractmethod
    async def _stream(self, write: Write) -> bytes:
        """Write all frames but the last ones, and return those."""

    @abstractmethod
    async def _client_left(self) -> None:
        """Not called when the request's task is cancelled, which is the server stopping."""


async def _deliver(send: Send, message: Message) -> None:
    try:
        await send(message)
    except OSError:
        # Since ASGI 2.4, this is how a server says that the client has left.
        raise ClientDisconnect from None


class EventStream(FrameStream):
    def __init__(
        self,
        feed: Feed,
        headers: Mapping[str, str],
        heartbeat: float = HEARTBEAT_SECONDS,
        *,
        opening: bytes = b"",
        render: Render,
        after: EventId | None = None,
        id_prefix: str = "",
        on_disconnect: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Stream from the feed's start, or from `after`. The first frame of the `opening` gets the id of that place.

        An `id_prefix` sets apart the ids of a protocol that cannot be resumed, since they count other frames.
        """
        super().__init__(headers)
        self._viewer = self._watching.enter_context(feed.watch(after.position if after else 0))
        self._numbering = _Numbering(id_prefix + feed.token, self._viewer.start, after.frames if after else 0)
        self._feed, self._heartbeat, self._opening, self._render = feed, heartbeat, opening, render
        self._on_disconnect = on_disconnect
        self._is_over = False

    async def _client_left(self) -> None:
        if self._on_disconnect and not (self._is_over or self._feed.has_ended):
            await self._on_disconnect()

    async def _stream(self, write: Write) -> bytes:
        if self._opening:
            await write(with_id(self._opening, self._numbering.here))
        last_sent, gap = monotonic(), 0.0
        number, render = self._numbering.number, self._render
        while True:
            events = await self._viewer.take_gathered(self._heartbeat, gap)
            frames = b"".join([number(b"" if isinstance(each, Gap) else render(each), span(each)) for each in events])
            if events and not isinstance(events[-1], Event):
                self._is_over = True
                return frames
            # Events that have no frames, such as a subagent's output in AG-UI, can go on for minutes.
            if frames or not events or monotonic() > last_sent + self._heartbeat:
                await write(frames or PING)
                last_sent = monotonic()
            gap = TOKEN_GAP_SECONDS if events and isinstance(events[-1], Text) else 0.0
