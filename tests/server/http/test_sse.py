"""The stream as an ASGI response, where a test can decide exactly when the client reads."""

import asyncio

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.client import read_frames
from threadyard.agents.events import Chunk, Custom, Reasoning
from threadyard.runs.events.endings import Cancelled, Completed, Parked
from threadyard.runs.events.feed import MAX_BACKLOG, Feed
from threadyard.server.api.frames import frame
from threadyard.server.http.event_ids import last_event_id
from threadyard.server.http.sse import EventStream
from threadyard.storage.pauses import Pause, Prompt

TEXTS = st.text("a\n🧵", max_size=3) | st.just("c" * 3000)
EVENTS = st.one_of(
    st.builds(Chunk, TEXTS, st.sampled_from([None, "m", "n"])),
    st.builds(Chunk, TEXTS),
    st.builds(Reasoning, TEXTS),
    st.builds(Custom, st.integers(0, 9)),
)
PROMPTS = [Prompt(id=name, key=name, value={"interruptId": name}) for name in "xyz"]
PAUSE = Pause(route="r", tenant="", params={}, decisions={}, prompts=PROMPTS)
ENDINGS = st.sampled_from([Completed({}), Cancelled(), Parked({}, PAUSE)])


def respond(stream):
    sent = asyncio.Queue(1)
    return sent, asyncio.create_task(stream({"type": "http"}, asyncio.Event().wait, sent.put))


async def read_all(sent):
    body = b""
    while (message := await sent.get()).get("more_body", True):
        body += message.get("body", b"")
    return body + message["body"]


def after(feed, last_id):
    last = last_event_id({"headers": [(b"last-event-id", last_id.encode())]})
    assert (last.feed, feed.can_resume(last.position)) == (feed.token, True)
    return EventStream(feed, {}, render=frame, after=last)


async def frames_of(stream):
    sent, response = respond(stream)
    body = await read_all(sent)
    await response
    return [each async for each in read_frames(httpx.Response(200, content=body))]


def spelled(frames):
    """With text a character at a time, since it may have been joined."""
    return [(name, each) for _, (name, data) in frames for each in (data if isinstance(data, str) else [data])]


@settings(derandomize=True, deadline=None)
@given(st.lists(EVENTS, max_size=10), ENDINGS, st.integers(0, 10))
def test_from_any_id_a_stream_goes_on_with_no_gap_and_no_repeat(events, ending, lag):
    def played(count):
        feed = Feed("run")
        feed.token = "0" * 16
        stream = EventStream(feed, {}, render=frame)
        for event in events[:count]:
            feed.publish(event)
        return feed, stream

    async def play():
        feed, stream = played(len(events))
        feed.end(ending)
        whole = await frames_of(stream)
        assert len({last_id for last_id, _ in whole}) == len(whole)
        for had, (last_id, _) in enumerate(whole[:-1], 1):
            assert spelled(rest := await frames_of(after(feed, last_id))) == spelled(whole[had:])
            assert {each for each, _ in rest} <= {each for each, _ in whole[had:]}
            # And while the run is still going on, some events later.
            live, _ = played(count := had + lag + sum(getattr(event, "text", None) == "" for event in events))
            stream = after(live, last_id)
            for event in events[count:]:
                live.publish(event)
            live.end(ending)
            assert spelled(await frames_of(stream)) == spelled(whole[had:])

    asyncio.run(play())


async def test_the_text_of_two_messages_is_never_joined():
    feed = Feed("run")
    for text, message_id in ("am", "bm", "cn", "dm"):
        feed.publish(Chunk(text, message_id))
    with feed.watch(1) as viewer:
        assert await viewer.take(1) == [Chunk("b", "m"), Chunk("c", "n"), Chunk("d", "m")]


async def test_a_viewer_that_overflowed_catches_up_from_the_id_of_detached():
    feed = Feed("run")
    stream = EventStream(feed, {}, render=frame)
    for number in range(2 * MAX_BACKLOG):
        feed.publish(Custom(number))
    [(last_id, detached)] = await frames_of(stream)
    stream = after(feed, last_id)
    feed.publish(Custom(2 * MAX_BACKLOG))
    feed.end(Completed({}))

    assert detached.data == {"reason": "overflow"}
    assert [event.data for _, event in await frames_of(stream)][:-1] == list(range(2 * MAX_BACKLOG + 1))


async def test_a_quiet_stream_sends_heartbeats():
    feed = Feed("run")
    sent, response = respond(EventStream(feed, {}, heartbeat=0.01, render=frame))
    await sent.get()

    assert [(await sent.get())["body"] for _ in range(2)] == [b": ping\n\n"] * 2

    feed.end(Completed({}))
    assert (await read_all(sent)).endswith(b'event: done\ndata: {"output":{}}\n\n')
    await response


async def test_the_last_event_ends_the_response_in_the_same_write():
    feed = Feed("run")
    sent, response = respond(EventStream(feed, {}, render=frame))
    feed.end(Completed({}))

    _, last = await sent.get(), await sent.get()
    assert (b"event: done" in last["body"], last["more_body"]) == (True, False)
    await response


async def test_a_server_may_report_that_the_client_left_by_failing_a_write():
    """As ASGI 2.4 has it."""
    feed, left = Feed("run"), asyncio.Queue()

    async def send(message):
        raise ConnectionResetError

    await EventStream(feed, {}, on_disconnect=lambda: left.put(None), render=frame)({}, asyncio.Event().wait, send)
    assert (left.qsize(), feed.is_watched()) == (1, False)


async def test_any_other_os_error_is_not_taken_for_the_client_leaving():
    feed, left = Feed("run"), asyncio.Queue()

    def render(event):
        raise TimeoutError

    _, response = respond(EventStream(feed, {}, on_disconnect=lambda: left.put(None), render=render))
    feed.publish(Chunk("x"))
    with pytest.raises(TimeoutError):
        await response
    assert left.empty()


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
