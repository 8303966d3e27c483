"""The outermost layer of a sandbox's connection: it counts the bytes, and controls their flow."""

import asyncio
from collections.abc import Callable

from mitmproxy.connection import ConnectionState
from mitmproxy.proxy import commands, events, layer
from mitmproxy.proxy.layers.http._hooks import HttpErrorHook, HttpRequestHeadersHook, HttpResponseHook

from threadyard_egress.rules import Refused

_MOST_HELD = 2**17
# A good answer is held too, for a read or two, while a hook looks at its head.
_MOST_UNASKED = 2**21
_STALL_SECONDS = 60


class Meter(layer.Layer):
    """Stops reading from a client that is ahead of the server, and lets a client that has half-closed have its answer.

    mitmproxy would keep all that a client sends while it dials, and all that a server sends before the client is ready.
    So one sandbox could use up the memory that all share. It also takes a half-close, which BusyBox's wget sends after
    its request, for the end of the connection.
    """

    def __init__(self, child: layer.Layer, transport: asyncio.ReadTransport, refuse: Callable[[Refused], None]) -> None:
        # Not Layer's own, which would add this to the stack by whose shape mitmproxy's layers find each other.
        self.context = child.context
        self._child, self._transport, self._refuse = child, transport, refuse
        self.sent = self.received = 0
        # What the client has sent since anything was last passed on to a server.
        self._held = 0
        # The same, from servers to the client.
        self._unasked = 0
        self._is_answering = self._is_closed = False
        self._half_close: events.Event | None = None
        self._stall_check: tuple[commands.RequestWakeup, int] | None = None

    def handle_event(self, event: events.Event) -> layer.CommandGenerator[None]:
        if self._is_closed and not isinstance(event, events.ConnectionClosed):
            return
        try:
            yield from self._dispatch(event)
        except Refused as cause:
            if not self._is_closed:
                self._is_closed = True
                self._refuse(cause)
                yield commands.CloseConnection(self.context.client)

    _handle_event = handle_event

    def _dispatch(self, event: events.Event) -> layer.CommandGenerator[None]:
        client, was_full = self.context.client, self._held > _MOST_HELD
        match event:
            case events.Wakeup() if self._stall_check and event.command is self._stall_check[0]:
                if (was_full or self._half_close) and self.sent + self.received == self._stall_check[1]:
                    raise Refused(f"nothing has moved for {_STALL_SECONDS} seconds")
                self._stall_check = None
            case events.ConnectionClosed() if (
                self._is_answering and event.connection is client and client.state is ConnectionState.CAN_WRITE
            ):
                self._half_close = event
            case _:
                yield from self._pass(event)
        if self._half_close and not self._is_answering:
            event, self._half_close = self._half_close, None
            yield from self._pass(event)
        if is_full := self._held > _MOST_HELD:
            self._transport.pause_reading()
        elif was_full:
            self._transport.resume_reading()
        # Such a client is not read from, so its leaving would go unseen.
        if (is_full or self._half_close) and not self._stall_check:
            self._stall_check = commands.RequestWakeup(_STALL_SECONDS), self.sent + self.received
            yield self._stall_check[0]

    def _pass(self, event: events.Event) -> layer.CommandGenerator[None]:
        client = self.context.client
        match event:
            case events.DataReceived() if event.connection is client:
                self._held += len(event.data)
            case events.DataReceived():
                if self._unasked > _MOST_UNASKED:
                    raise Refused("its server sent 2 MiB too early")
                self._unasked += len(event.data)
            case events.HookCompleted(command=HttpResponseHook() | HttpErrorHook()):
                self._is_answering = False
        for command in self._child.handle_event(event):
            match command:
                case commands.SendData() if command.connection is client:
                    self.received, self._unasked = self.received + len(command.data), 0
                case commands.SendData():
                    self.sent, self._held = self.sent + len(command.data), 0
                case HttpRequestHeadersHook():
                    self._is_answering = True
            yield command
