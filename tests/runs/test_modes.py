"""The log of a run's stream modes, and the JSON in it."""

import asyncio
import json
import threading
import tracemalloc
from dataclasses import dataclass
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from pydantic import BaseModel, SecretStr

from threadyard.agents.redaction import Redactor
from threadyard.runs.graphs.user import AuthUser
from threadyard.runs.modes import log as mode_log
from threadyard.runs.modes.encoding import Encoder
from threadyard.runs.modes.log import ModeLog

KEPT, MOST = 2_000, 6_000


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 3_000) | st.none(), max_size=40))
async def test_a_reader_gets_each_event_once_and_in_order_or_is_told_of_a_gap(steps):
    """A number writes an event of that size, and None has the reader take what there is."""
    with pytest.MonkeyPatch.context() as patch, (log := ModeLog()).read(0) as reader:
        patch.setattr(mode_log, "KEPT_BYTES", KEPT)
        patch.setattr(mode_log, "MOST_BYTES", MOST)
        had, unread = 0, 0
        for size in [*steps, None]:
            if size is not None:
                log.append("values", "values", (), b"0" * size)
                unread += size + 192
                assert log.size <= MOST
                continue
            entries, has_gap, _ = await reader.take(0)
            numbers = [entry.number for entry in entries]
            assert numbers == [*range(log.count + 1 - len(numbers), log.count + 1)]
            assert has_gap == (len(numbers) < log.count - had) == (unread > MOST)
            had, unread = log.count, 0


async def test_a_pause_outlasts_events_and_ends_with_the_run():
    with (log := ModeLog()).read(0) as reader:
        pausing = asyncio.create_task(reader.pause(3600))
        await asyncio.sleep(0)
        log.append("values", "values", (), b"0")
        assert not (await asyncio.wait([pausing], timeout=0.01))[0]
        log.close()
        await asyncio.wait_for(pausing, 10)
    with log.read(0) as late:
        await asyncio.wait_for(late.pause(3600), 10)


class Account(BaseModel):
    password: SecretStr
    said: list[AIMessage] = []


@dataclass
class Point:
    at: date


def cycle():
    items = [1]
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({1: {float("nan")}, "b": b"\xff"}, {"1": [None], "b": "/w=="}),
        (Point(date(2026, 1, 2)), {"at": "2026-01-02"}),
        ([threading.Lock(), "\ud800", 2**70, {(1, 2): 3}], ["<lock>", "\ufffd", str(2**70), {"(1, 2)": 3}]),
        (cycle(), [1, "<list>"]),
        (Account(password="hunter2"), {"password": "**********", "said": []}),
        (AuthUser({"identity": "ann", "token": "hunter2"}), {"identity": "ann"}),
        (ValueError("the key sk-0123456789"), {"error": "ValueError", "message": "the key [redacted]"}),
    ],
)
def test_any_value_is_encoded_and_no_secret_with_it(value, expected):
    assert json.loads(Encoder(Redactor({"API_KEY": "sk-0123456789"}), full_access=True)(value)) == expected


@pytest.mark.parametrize("full_access", [True, False])
def test_a_messages_provider_fields_need_full_access_wherever_it_is(full_access):
    account = Account(password="x", said=[AIMessage("hi", response_metadata={"signature": "abc"})])

    assert (b"abc" in Encoder(Redactor({}), full_access=full_access)({"a": account})) == full_access


@pytest.mark.parametrize("length", [10, 700, 9000])
def test_a_log_holds_no_more_memory_than_it_counts(length):
    log, encode = ModeLog(), Encoder(str, full_access=True)
    encode("")
    tracemalloc.start()
    try:
        for _ in range(200):
            log.append("values", "values", (), encode("x" * length))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held <= 1.1 * log.size
