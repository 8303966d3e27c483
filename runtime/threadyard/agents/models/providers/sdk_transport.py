"""Carry a provider's SDK's requests, and take the deltas of a tapped reply out of the stream before the SDK parses it.

The SDK and LangChain's client still build the request, raise the errors and make the reply. They get the first delta
of each block as it came, and the rest of them joined into one, which adds up to the same.
"""

import asyncio
import json
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, suppress
from contextvars import ContextVar
from time import monotonic
from typing import Any, Literal, NamedTuple, TypeVar, cast

import httpx2
import orjson
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from threadyard.agents.models.providers.connections import Answer, Connections
from threadyard.agents.models.providers.wire import EVENT_END, Wire, events, fields, loads
from threadyard.agents.models.taps import TAP, Tap

_MOST_HELD_SECONDS = 5.0

Sdk = TypeVar("Sdk")


class Delta(NamedTuple):
    """An event that only adds a string to a block of the reply."""

    kind: Literal["text", "reasoning", "arguments"]
    place: object
    """Equal for the deltas of one block."""
    holder: Wire
    """The part of the event that has the string."""
    field: str


DeltaOf = Callable[[Wire], Delta | None]


class _Joiner:
    """Stands on both sides of LangChain's client, for one reply. The client reads an event only when it needs one."""

    def __init__(self, tap: Tap, delta_of: DeltaOf, timeout: float | None) -> None:
        self._tap, self._delta_of = tap, delta_of
        # The client takes the time between two events for silence.
        self._patience = min(_MOST_HELD_SECONDS, timeout / 10) if timeout else _MOST_HELD_SECONDS
        self._first: tuple[bytes, Wire, Delta] | None = None
        self._send: Callable[[str], None] | None = None
        self._held: list[str] = []
        self._due = 0.0
        self._is_joined = False

    async def events(self, answer: Answer) -> AsyncGenerator[bytes, None]:
        """The stream for the client."""
        if not await self._tap.open():
            async for data in answer.parts():
                yield data
            return
        async with aclosing(events(answer.read)) as batches:
            waiting = deque[bytes]()
            while True:
                self._hold_from(waiting)
                if not waiting:
                    # In a task of its own, a token does not wake the SDK's and LangChain's dozen generators.
                    reading = self._hold_until_other(batches)
                    waiting = await (asyncio.create_task(reading) if self._send else reading)
                for joined in self._joined():
                    yield joined
                if not waiting:
                    return
                self._first, self._send = self._delta_in(event := waiting.popleft()), None
                yield event + EVENT_END
                self._due = monotonic() + self._patience

    def take(self, chunk: AIMessageChunk) -> None:
        """Take what the client made of the last event."""
        if not self._tap.is_open:
            return
        if not self._is_joined:
            self._tap.send(chunk)
            self._send = self._sender(self._first[2], chunk) if self._first else None
        self._tap.mark(chunk)

    def _delta_in(self, event: bytes) -> tuple[bytes, Wire, Delta] | None:
        name, data = fields(event)
        try:
            value = loads(data)
            delta = self._delta_of(value)
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
            # It is for the client to refuse, or to pass over.
            return None
        return (name, value, delta) if delta and isinstance(delta.holder.get(delta.field), str) else None

    async def _hold_until_other(self, batches: AsyncIterator[list[bytes]]) -> deque[bytes]:
        """Read on as far as an event for the client, and return those from there on: none, at the end."""
        waiting = deque[bytes]()
        async for batch in batches:
            waiting += batch
            self._hold_from(waiting)
            if waiting:
                break
        return waiting

    def _hold_from(self, waiting: deque[bytes]) -> None:
        """Send on, and keep from the client, the leading events that go on with the block that it last got."""
        if not (self._send and self._first) or self._tap.wants_chunk() or monotonic() > self._due:
            return
        name, _, first = self._first
        while waiting and (found := self._delta_in(waiting[0])) and (found[0], found[2].place) == (name, first.place):
            waiting.popleft()
            self._held.append(text := found[2].holder[first.field])
            self._send(text)

    def _sender(self, delta: Delta, first: AIMessageChunk) -> Callable[[str], None] | None:
        """Where the rest of a block goes. The client numbers the calls, and knows which are the provider's own."""
        if delta.kind != "arguments":
            return self._tap.text if delta.kind == "text" else self._tap.reasoning
        if not first.tool_call_chunks:
            return None
        call, index = self._tap.call, first.tool_call_chunks[-1]["index"]
        return lambda text: call({"name": None, "args": text, "id": None, "index": index})

    def _joined(self) -> Iterator[bytes]:
        if self._held and self._first:
            name, value, delta = self._first
            delta.holder[delta.field], self._held, self._is_joined = "".join(self._held), [], True
            yield b"event: %s\ndata: %s\n\n" % (name, json.dumps(value).encode())
            self._is_joined = False


_JOINER: ContextVar[_Joiner | None] = ContextVar("threadyard.joiner", default=None)


async def tapped(
    chunks: AsyncIterator[ChatGenerationChunk], delta_of: DeltaOf, timeout: float | None
) -> AsyncIterator[ChatGenerationChunk]:
    """The stream of a LangChain client whose SDK has this transport. `timeout` is the client's limit on silence."""
    joiner = _Joiner(tap, delta_of, timeout) if (tap := TAP.get()) else None
    if joiner:
        # A call that has a tap has a task of its own.
        _JOINER.set(joiner)
    async with aclosing(cast(AsyncGenerator[ChatGenerationChunk, None], chunks)):
        async for chunk in chunks:
            if joiner:
                joiner.take(cast(AIMessageChunk, chunk.message))
            yield chunk


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, proxy: str | None) -> None:
        self._connections = Connections(proxy)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        silence, body = request.extensions.get("timeout", {}).get("read"), await request.aread()
        answer = await self._connections.send(request.method, str(request.url), request.headers, body, silence)
        headers = httpx2.Headers(answer.headers)
        # The SDK may fetch a token on the way.
        is_reply = answer.status == 200 and headers.get("content-type", "").startswith("text/event-stream")
        return httpx2.Response(
            answer.status, headers=headers, stream=_Body(answer, _JOINER.get() if is_reply else None)
        )


class _Body(httpx2.AsyncByteStream):
    def __init__(self, answer: Answer, joiner: _Joiner | None) -> None:
        self._answer = answer
        self._parts = joiner.events(answer) if joiner else answer.parts()

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._parts

    async def aclose(self) -> None:
        await self._answer.close()


def http_client(proxy: str | None) -> httpx2.AsyncClient:
    """A client for an SDK, which gives each request its timeout. The transport sees to the environment's proxies."""
    return httpx2.AsyncClient(transport=Transport(proxy), follow_redirects=True)


def encoding_quickly(sdk: Sdk) -> Sdk:
    """Have an SDK's client write its requests with orjson, which takes a tenth of the time for a long thread."""
    client: Any = sdk
    build = client._build_request

    def build_request(options: Any, **more: Any) -> Any:
        if isinstance(options.json_data, dict) and not options.files:
            # What is not plain JSON is left to the SDK.
            with suppress(TypeError):
                content = orjson.dumps({**options.json_data, **(options.extra_json or {})})
                options = options.model_copy(update={"content": content, "json_data": None, "extra_json": None})
        return build(options, **more)

    client._build_request = build_request
    return sdk
