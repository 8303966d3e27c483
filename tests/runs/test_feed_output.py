"""A feed keeps only the latest of its commands' output, and its positions stay true."""

import asyncio
from unittest.mock import patch

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.patience import PATIENCE
from tests.server.http.test_sse import after, frames_of, respond
from threadyard.agents.events import Chunk, Custom, ToolOutput
from threadyard.runs.events.backlog import LEFT_OUT
from threadyard.runs.events.endings import Cancelled
from threadyard.runs.events.feed import MAX_BACKLOG, MAX_BACKLOG_OUTPUT, MAX_TURN_OUTPUT, Feed, span
from threadyard.server.api.frames import frame
from threadyard.server.http.sse import EventStream

OUTPUT = st.builds(ToolOutput, st.sampled_from("ab"), st.sampled_from(["stdout", "stderr"]), st.text("xy", min_size=1))


def text_in(events):
    return "".join(event.text for event in events if isinstance(event, ToolOutput))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(OUTPUT | OUTPUT | st.just(Chunk("c")) | st.just(Custom(1)), max_size=14))
@example([Custom(1), *(ToolOutput("a", "stdout", text) for text in "123456789")])
def test_from_any_id_each_event_keeps_its_id_and_dropped_output_is_noted(events):
    async def check():
        with patch("threadyard.runs.events.feed.MAX_TURN_OUTPUT", 200):
            feed = Feed("run")
        live = EventStream(feed, {}, render=frame)
        for event in events:
            feed.publish(event)
            # Keeps chunks apart, which a replay would join.
            if isinstance(event, Chunk):
                feed.publish(Custom(0))
        feed.end(Cancelled())
        whole = await frames_of(live)
        for had, (last_id, _) in enumerate(whole[:-1], 1):
            rest = await frames_of(after(feed, last_id))
            notes = [each for each in rest if each[1].name == "tool_output" and each[1].data["text"] == LEFT_OUT]
            dropped = [each for each in whole[had:] if each not in rest]
            assert [each for each in rest if each not in notes] == [each for each in whole[had:] if each not in dropped]
            assert {event.name for _, event in dropped} <= {"tool_output"}
            assert {each for each, _ in notes} <= {each for each, _ in dropped}
            assert bool(notes) == bool(dropped)

    asyncio.run(check())


async def test_endless_output_neither_truncates_the_turn_nor_detaches_a_slow_viewer():
    feed, count = Feed("run"), 2 * MAX_BACKLOG
    with feed.watch() as viewer:
        feed.publish(Custom("before"))
        for n in range(count):
            feed.publish(ToolOutput("a", "stdout", f"{n:>4000}"))
        feed.publish(Custom("after"))
        taken = await viewer.take(0)
    first, note, *kept, last = feed.turn()
    assert (first, note.text, last) == (Custom("before"), LEFT_OUT, Custom("after"))
    assert 0.9 * MAX_TURN_OUTPUT < len(text_in(kept)) <= MAX_TURN_OUTPUT
    assert 0.9 * MAX_BACKLOG_OUTPUT < len(text_in(taken)) <= MAX_BACKLOG_OUTPUT
    assert text_in(taken).endswith(text_in(kept))
    assert text_in(kept).endswith(str(count - 1))
    assert sum(map(span, taken)) == feed.position == count + 2


async def test_a_stream_that_shows_none_of_the_events_still_sends_its_heartbeat():
    feed = Feed("run")
    sent, response = respond(EventStream(feed, {}, heartbeat=0.05, render=lambda _: b""))
    await sent.get()
    async with asyncio.timeout(PATIENCE):
        while sent.empty():
            feed.publish(ToolOutput("a", "stdout", "x"))
            await asyncio.sleep(0)
    assert (await sent.get())["body"] == b": ping\n\n"
    feed.end(Cancelled())
    await sent.get()
    await response
