"""The stream as an ASGI response, where a test can decide exactly when the client reads."""

import asyncio

from threadyard.agents.events import Chunk
from threadyard.runs.endings import Completed
from threadyard.runs.feed import MAX_BACKLOG, Feed
from threadyard.server.api.frames import frame
from threadyard.server.http.sse import EventStream


def respond(stream):
    sent = asyncio.Queue(1)
    return sent, asyncio.create_task(stream({"type": "http"}, asyncio.Event().wait, sent.put))


async def read_all(sent):
    body = b""
    while (message := await sent.get()).get("more_body", True):
        body += message.get("body", b"")
    return body


async def test_a_quiet_stream_sends_heartbeats():
    feed = Feed("run")
    sent, response = respond(EventStream(feed, {}, heartbeat=0.01, render=frame))
    await sent.get()

    assert [(await sent.get())["body"] for _ in range(2)] == [b": ping\n\n"] * 2

    feed.end(Completed({}))
    assert (await read_all(sent)).endswith(b'event: done\ndata: {"output":{}}\n\n')
    await response


async def test_a_viewer_that_does_not_read_is_detached_and_holds_up_no_other():
    feed = Feed("run")
    stalled, stalled_response = respond(EventStream(feed, {}, render=frame))
    reading, reading_response = respond(EventStream(feed, {}, render=frame))
    reader = asyncio.create_task(read_all(reading))

    for _ in range(2 * MAX_BACKLOG):
        feed.publish(Chunk("x"))
        await asyncio.sleep(0)
    feed.end(Completed({}))

    assert (await reader).count(b"event: chunk") == 2 * MAX_BACKLOG
    missed = await read_all(stalled)
    assert missed.count(b"event: chunk") < MAX_BACKLOG
    assert missed.endswith(b'event: detached\ndata: {"reason":"overflow"}\n\n')
    await asyncio.gather(stalled_response, reading_response)


async def test_a_viewer_that_the_server_detaches_has_not_disconnected():
    feed, left = Feed("run"), asyncio.Queue()
    sent, response = respond(EventStream(feed, {}, on_disconnect=lambda: left.put(None), render=frame))
    for _ in range(2 * MAX_BACKLOG):
        feed.publish(Chunk("x"))

    assert b"overflow" in await read_all(sent)
    await response
    assert left.empty()
