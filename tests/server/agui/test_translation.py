"""Whatever a run reports, in whatever order, a client gets well-formed AG-UI."""

import json

import jsonpatch
from ag_ui import core
from hypothesis import given, settings
from hypothesis import strategies as st

from threadyard.agents.events import (
    CallArguments,
    CallStart,
    Chunk,
    Reasoning,
    Reply,
    StateChange,
    ToolCall,
    ToolResult,
)
from threadyard.runs.events.endings import Cancelled, Completed, Detached, Failed
from threadyard.server.agui.frames import frames
from threadyard.server.agui.translation import Translator

IDS = st.sampled_from(["", "a", "b", "a~1"])
NAMES = st.sampled_from(["runBash", "writeTodos", "task"])
EVENTS = st.one_of(
    st.builds(Chunk, st.text("xy", max_size=2)),
    st.builds(Reasoning, st.text("uv", min_size=1, max_size=2)),
    st.builds(ToolCall, IDS, NAMES, st.just({})),
    st.builds(ToolResult, IDS, NAMES, st.just("out"), st.just("success")),
)
ENDINGS = st.sampled_from([Completed(None), Failed("no"), Cancelled(), Detached("handover")])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(EVENTS, max_size=12), ENDINGS, st.sets(IDS))
def test_all_text_arrives_each_call_has_a_new_card_and_nothing_is_left_open(events, ending, spent):
    translator = Translator(
        "thread", "run", [core.ToolMessage(id="m", tool_call_id=each, content="") for each in spent]
    )
    *sent, last = [each for event in [*events, ending] for each in translator.translate(event)]

    cards, answered, open_, text = [], [], None, ""
    span = None
    for event in sent:
        kind, _, phase = event.type.value.rpartition("_")
        name = event.tool_call_id if kind == "TOOL_CALL" else event.message_id
        if kind == "REASONING":
            assert (open_, span) == (None, None if phase == "START" else name)
            span = name if phase == "START" else None
            continue
        assert span == (name if kind == "REASONING_MESSAGE" else None)
        assert open_ == (None if phase in ("START", "RESULT") else name)
        open_ = None if phase in ("END", "RESULT") else name
        cards += [name] if (kind, phase) == ("TOOL_CALL", "START") else []
        answered += [name] if phase == "RESULT" else []
        text += event.delta if phase == "CONTENT" else ""
        assert set(answered) <= set(cards)
    assert (open_, span) == (None, None)
    assert last.type.value == ("RUN_FINISHED" if isinstance(ending, Completed | Cancelled) else "RUN_ERROR")
    assert text == "".join(event.text for event in events if isinstance(event, Chunk | Reasoning))
    assert len(cards) == len(set(cards) - spent - {""}) == sum(isinstance(event, ToolCall) for event in events)
    assert len(answered) == len(set(answered))


def sent_for(events):
    translator = Translator("thread", "run")
    written = frames(each for event in events for each in translator.translate(event))
    return [json.loads(frame.removeprefix(b"data: ")) for frame in written.split(b"\n\n")[:-1]]


WRITING = st.one_of(
    EVENTS,
    st.builds(Reply, IDS),
    st.builds(CallStart, IDS, NAMES),
    st.builds(CallArguments, st.sampled_from(["{", "}", "{}", '"a":1}']), IDS),
    st.builds(ToolCall, IDS, NAMES, st.just({"a": 1})),
)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(WRITING, max_size=10), ENDINGS)
def test_a_card_ends_with_the_arguments_of_its_call_however_they_were_streamed(events, ending):
    cards, open_ = {}, set()
    for event in sent_for([*events, ending]):
        card = event.get("toolCallId")
        match event["type"]:
            case "TOOL_CALL_START":
                assert card not in cards
                open_.add(card)
                cards[card] = ""
            case "TOOL_CALL_ARGS":
                assert card in open_
                cards[card] += event["delta"]
            case "TOOL_CALL_END":
                open_.remove(card)
            case "TOOL_CALL_RESULT" if "not run" in event["content"]:
                del cards[card]
    assert not open_
    if not isinstance(ending, Detached):
        made = [json.dumps(event.input) for event in events if isinstance(event, ToolCall)]
        assert sorted(json.dumps(json.loads(text)) for text in cards.values()) == sorted(made)


KEYS = st.sampled_from(["a", "0", "1", "-", "a/b", "~", ""])
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, "a"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=2), min_size=1, max_size=4))
def test_a_client_that_applies_each_delta_has_the_last_state(states):
    held = {}
    for event in sent_for(map(StateChange, states)):
        held = event["snapshot"] if "snapshot" in event else jsonpatch.apply_patch(held, event["delta"])
    assert json.dumps(held, sort_keys=True) == json.dumps(states[-1], sort_keys=True)
