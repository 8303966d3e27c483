"""Whatever a run reports, in whatever order, a client gets well-formed AG-UI."""

from hypothesis import given, settings
from hypothesis import strategies as st

from threadyard.agents.events import Chunk, Reasoning, ToolCall, ToolResult
from threadyard.runs.events.endings import Cancelled, Completed, Detached, Failed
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
    translator = Translator("thread", "run", spent)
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
    assert last.type.value == ("RUN_FINISHED" if isinstance(ending, Completed) else "RUN_ERROR")
    assert text == "".join(event.text for event in events if isinstance(event, Chunk | Reasoning))
    assert len(cards) == len(set(cards) - spent - {""}) == sum(isinstance(event, ToolCall) for event in events)
    assert len(answered) == len(set(answered))
