"""The translator as a library."""

import json
from itertools import count

import pytest

from tests.manual import app_of
from threadyard.agui import PLAN_ACTIVITY_TYPE, encode_agui_sse, from_run_agent_input, to_agui_events
from threadyard.client import AsyncClient
from threadyard.testing import Script

REQUEST = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "tea"}]}
PROMPT = {"interruptId": "i", "kind": "command"}


async def translated(*items):
    async def events():
        for item in items:
            if isinstance(item, Exception):
                raise item
            yield item

    numbers = count()
    stream = to_agui_events(events(), thread_id="t", run_id="r", id_factory=lambda: f"id{next(numbers)}")
    return [json.loads(encode_agui_sse(event).removeprefix(b"data: ")) async for event in stream]


async def test_the_manuals_gateway(guide, scripted, thread):
    scripted.add(Script().user("tea").call("add_item", name="tea").reply("Added."))
    exec(app_of("ag-ui.md")["gateway.py"], gateway := {})
    async with AsyncClient(guide.url) as client:
        events = [json.loads(frame[5:]) async for frame in gateway["frames"](client, REQUEST | {"threadId": thread})]
    assert [event.get("delta") or event["content"] for event in events if {"delta", "content"} & {*event}] == [
        '{"name":"tea"}',
        "Added.",
        "Added.",
    ]
    assert (events[-1]["outcome"], events[-1]["usage"][0]["totalTokens"] > 0) == ({"type": "success"}, True)


async def test_a_plan_leaves_text_open_and_an_unknown_event_ends_it():
    plan = ("plan_update", {"todos": [], "tool_call_id": "c"})
    events = await translated(("chunk", "a"), plan, ("chunk", "b"), ("novelty", 1), ("chunk", "c"))
    assert [(each["messageId"], each["delta"]) for each in events if "delta" in each] == [
        ("id0", "a"),
        ("id0", "b"),
        ("id1", "c"),
    ]
    assert [(each["messageId"], each["activityType"]) for each in events if "content" in each] == [
        ("b4:plan:r", PLAN_ACTIVITY_TYPE)
    ]
    assert events[-1]["outcome"] == {"type": "success"}


async def test_a_subagent_is_an_activity():
    child = {"call_id": "c", "subagent": "s", "route_id": "/s", "depth": 1}
    start = ("subagent.start", child | {"name": "s", "routeId": "/s"})
    for end, status in (({"final_message": "hush"}, "completed"), ({"error": "no"}, "failed")):
        events = await translated(start, ("subagent.end", child | end))
        assert [each["content"]["status"] for each in events[1:-1]] == ["running", status]


async def test_interrupts_are_gathered_and_nothing_follows_them():
    events = await translated(("interrupt", PROMPT), ("chunk", "late"), ("interrupt", PROMPT | {"interruptId": "j"}))
    assert [event["type"] for event in events] == ["RUN_STARTED", "RUN_FINISHED"]
    assert [each["id"] for each in events[-1]["outcome"]["interrupts"]] == ["i", "j"]


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (OSError("the line dropped"), "the line dropped"),
        (("interrupt", {}), "lacks its interruptId"),
        (("tool_call", {"id": "c"}), "lacks name, input"),
        (("done", {"output": {"error": "it failed"}}), "it failed"),
        (("done", {"output": {"cancelled": True}}), "'cancelled'"),
        (("done", {"output": {"error": "a field", "messages": []}}), "'success'"),
        (("detached", {"reason": "handover"}), "handover"),
    ],
)
async def test_every_ending_closes_the_text_and_the_run(last, expected):
    *_, closed, ended = await translated(("chunk", "a"), last)
    assert closed["type"] == "TEXT_MESSAGE_END"
    assert expected in str(ended)


def test_a_request_is_read_and_kept():
    answers = [
        {"interruptId": "i", "status": "resolved", "payload": "once"},
        {"interruptId": "j", "status": "cancelled"},
    ]
    given = from_run_agent_input(REQUEST | {"resume": answers, "state": {"a": 1}})
    assert (given.messages[0]["content"], given.resume, given.raw.state) == ("tea", answers, {"a": 1})
    assert from_run_agent_input(REQUEST | {"resume": []}).resume is None
