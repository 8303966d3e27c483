"""A step packs only the messages that it adds or changes, and misses no change."""

from datetime import date

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from threadyard.storage.history.codec import Base, Codec

LONG = "x" * 1000


class Counting(JsonPlusSerializer):
    def __init__(self):
        super().__init__()
        self.messages = []

    def dumps_typed(self, value):
        self.messages += [value.id] if hasattr(value, "content") else []
        return super().dumps_typed(value)


def stored(codec, messages, base):
    checkpoint = {**empty_checkpoint(), "channel_values": {"messages": messages}}
    return codec.encode(checkpoint, {}, ("", base.id, "run"), base, {}).base


def conversation():
    return [
        HumanMessage([{"type": "text", "text": LONG}], id="asked"),
        AIMessage(LONG, id="reply", tool_calls=[{"id": "1", "name": "count", "args": {"n": 1}}]),
        ToolMessage(LONG, id="result", tool_call_id="1", artifact={"days": []}),
    ]


def test_a_step_packs_only_its_new_message():
    codec, messages = Codec(serde := Counting()), conversation()
    base = stored(codec, messages, Base())
    serde.messages.clear()

    stored(codec, [*messages, AIMessage("Done.", id="new")], base)

    assert serde.messages == ["new"]


@pytest.mark.parametrize(
    "change",
    [
        lambda asked, reply, result: asked.content[0].update(text="other"),
        lambda asked, reply, result: setattr(reply, "content", LONG + "!"),
        lambda asked, reply, result: reply.tool_calls[0]["args"].update(n=True),
        lambda asked, reply, result: reply.response_metadata.update(seen=[]),
        lambda asked, reply, result: setattr(reply, "own_field", 1),
        lambda asked, reply, result: result.artifact["days"].append(date(2026, 1, 1)),
    ],
)
def test_any_change_in_place_is_stored(change):
    codec, messages = Codec(JsonPlusSerializer()), conversation()
    before = stored(codec, messages, Base())

    change(*messages)

    items = stored(codec, messages, before).stored["messages"].items
    assert items == [*map(codec.pack, messages)] != before.stored["messages"].items
