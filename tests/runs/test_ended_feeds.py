"""Ended feeds are kept for a short time, within a bound on their memory."""

from langchain_core.messages import AIMessage

from tests.serving import until
from threadyard.agents.events import Chunk
from threadyard.runs.events.ended_feeds import EndedFeeds
from threadyard.runs.events.endings import Completed, Detached
from threadyard.runs.events.feed import Feed


def ended(text="", ending=None, incarnation="one"):
    feed = Feed("run", incarnation)
    with feed.watch():
        feed.publish(Chunk(text))
        feed.end(ending or Completed(None))
    return feed


def kept_of(feeds, store):
    for feed in feeds:
        store.keep(feed)
    return [store.get(feed.token) is feed for feed in feeds]


async def test_the_oldest_make_room_and_the_final_state_counts():
    large_state = Completed({"messages": [AIMessage("x" * 40_000)]})
    feeds = [ended("x" * 40_000), ended(ending=large_state), ended("x" * 40_000), ended("x" * 200_000)]
    assert kept_of(feeds, EndedFeeds(most_bytes=100_000)) == [False, True, True, False]


async def test_one_that_nobody_could_resume_is_not_kept():
    unwatched = Feed("run")
    unwatched.end(Completed(None))
    assert kept_of([unwatched, ended(ending=Detached("handover")), ended()], EndedFeeds()) == [False, False, True]


async def test_a_feed_goes_with_its_thread_or_after_its_time():
    store, feeds = EndedFeeds(seconds=0.05), [ended(), ended(incarnation="two")]
    kept_of(feeds, store)
    store.forget("one")
    assert [store.get(feed.token) for feed in feeds] == [None, feeds[1]]
    await until(lambda: store.get(feeds[1].token) is None)
