"""A run's feed as Server-Sent Events."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import ExitStack, suppress

from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from threadyard.agents.events import Event, Text
from threadyard.runs.endings import Ending
from threadyard.runs.feed import Feed, Viewer
from threadyard.server.http.encoding import encode

HEARTBEAT_SECONDS = 15.0
# Tokens that follow one another faster than a screen refreshes share a write.
_TOKEN_GAP_SECONDS = 0.01
# The second stops nginx from holding events back.
HEADERS = {"cache-control": "no-store", "x-accel-buffering": "no"}

Render = Callable[[Event | Ending], bytes]


def named_frame(name: str, data: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), encode(data))


def whole_stream(frames: bytes) -> Response:
    return Response(frames, media_type="text/event-stream", headers=HEADERS)


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(
        self,
        feed: Feed,
        headers: Mapping[str, str],
        heartbeat: float = HEARTBEAT_SECONDS,
        *,
        opening: bytes = b"",
        render: Render,
        from_start: bool = True,
        on_disconnect: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Unless `from_start`, the `opening` stands for the turn so far, with no await since it was made."""
        self._watching = ExitStack()
        viewer = self._watching.enter_context(feed.watch(from_start=from_start))
        self._feed = feed
        self._on_disconnect = on_disconnect
        self._is_over = False
        super().__init__(self._frames(opening, viewer, render, heartbeat), headers={**HEADERS, **headers})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._watching, suppress(ClientDisconnect):
            await super().__call__(scope, receive, send)
        # Not reached when the request's task is cancelled, which is the server stopping and not the client leaving.
        if self._on_disconnect and not (self._is_over or self._feed.has_ended):
            await self._on_disconnect()

    async def _frames(self, opening: bytes, viewer: Viewer, render: Render, heartbeat: float) -> AsyncIterator[bytes]:
        if opening:
            yield opening
        while not self._is_over:
            events = await viewer.take(heartbeat)
            self._is_over = bool(events) and not isinstance(events[-1], Event)
            if frames := b"".join(map(render, events)) if events else b": ping\n\n":
                yield frames
            if events and isinstance(events[-1], Text):
                await viewer.gather_text(_TOKEN_GAP_SECONDS)
