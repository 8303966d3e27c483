"""What a serverless response holds back until its instance has left."""

import asyncio

from threadyard.server.hosting.last_byte import LastByte


async def sent_before_and_after_release(headers, body):
    sent = asyncio.Queue()
    response = LastByte({"method": "POST"}, sent.put)
    await response.send({"type": "http.response.start", "status": 200, "headers": headers})
    await response.send({"type": "http.response.body", "body": body})
    before = [sent.get_nowait() for _ in range(sent.qsize())]
    await response.release()
    after = [sent.get_nowait() for _ in range(sent.qsize())]
    return [[(each["body"], each.get("more_body", False)) for each in part] for part in (before[1:], after)]


async def test_a_stream_sends_its_last_event_at_once_and_holds_only_its_end():
    assert await sent_before_and_after_release([], b"event: error") == [[(b"event: error", True)], [(b"", False)]]


async def test_a_response_of_known_length_holds_the_bytes_that_complete_it():
    assert await sent_before_and_after_release([(b"content-length", b"2")], b"{}") == [[], [(b"{}", False)]]
