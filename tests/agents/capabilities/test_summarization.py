import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from tests.agents.authoring import AGENT, asked, problems_of
from tests.agents.in_process import CODER_FILE, running
from threadyard.agents.compaction import view
from threadyard.agents.compaction.shrinking import recent_start
from threadyard.agents.models.history import paired
from threadyard.testing import Script

HOOKS = "src/summarization.py"
SUMMARIZE = 'def summarize(messages, previous):\n    return f"({previous}+{[m.text for m in messages]})"\n'
REQUEST = "The conversation to summarize"


@pytest.fixture
def talk(tmp_path, monkeypatch, scripted, thread):
    async def talk(turns, config, hooks=""):
        """What the model is shown in the last of some turns, each of which the client must see whole and alone."""
        scripted.add(Script().user("turn ").reply("ok"))
        files = {"threadyard.yaml": f"summarization: {{enabled: true, keepRecentTurns: 1, {config}}}\n"}
        async with running(tmp_path, files | ({HOOKS: hooks} if hooks else {}), monkeypatch, scripted.url) as api:
            for number in range(turns):
                turn = await api.turn(thread, f"turn {number}")
                assert (turn.text, list(turn.output)) == ("ok", ["messages"])
            assert len(await api.messages(thread)) == 2 * turns
        return [message["content"].rpartition("\n")[2] for message in scripted.requests[-1]["messages"]]

    return talk


@pytest.mark.parametrize("hooks", [SUMMARIZE, f"async {SUMMARIZE}"])
async def test_each_summary_rolls_the_last_one_and_only_the_newer_turns(talk, hooks):
    assert await talk(3, "maxTokens: 1", hooks) == ["((None+['turn 0', 'ok'])+['turn 1', 'ok'])", "turn 2"]


@pytest.mark.parametrize(("count", "messages"), [(500, 3), (501, 2)])
async def test_the_apps_own_counter_decides(talk, count, messages):
    hooks = f"{SUMMARIZE}async def count_tokens(text):\n    return {count}\n"
    assert len(await talk(2, "maxTokens: 500", hooks)) == messages


async def test_the_chosen_model_writes_from_the_previous_summary_and_is_not_streamed(talk, scripted):
    scripted.add(Script().user(REQUEST, model="gpt-5.5").reply("ROLLED"))

    assert await talk(3, "maxTokens: 1, model: gpt-5.5") == ["ROLLED", "turn 2"]

    transcript = scripted.requests[-2]["messages"][-1]["content"]
    assert [text in transcript for text in ("ROLLED", "turn 0", "turn 1", "turn 2")] == [True, False, True, False]


@pytest.mark.parametrize("failure", ["1 / 0", "None", "' '"])
async def test_a_failed_summary_leaves_the_last_one_and_all_that_followed(talk, caplog, failure):
    hooks = f"def summarize(messages, previous):\n    return {failure} if previous else 'FIRST'\n"

    assert await talk(3, "maxTokens: 1", hooks) == ["FIRST", "turn 1", "ok", "turn 2"]
    assert "goes on without a new summary" in caplog.text


async def test_a_failed_summary_is_not_tried_again_at_each_step(tmp_path, monkeypatch, scripted, thread, caplog):
    scripted.add(Script().user(thread).call("absent").call("absent").reply("Done."))
    files = {
        "threadyard.yaml": "summarization: {enabled: true, keepRecentTurns: 1, maxTokens: 1}",
        HOOKS: "def summarize(messages, previous):\n    raise RuntimeError\n",
    }
    async with running(tmp_path, files, monkeypatch, scripted.url) as api:
        assert [(await api.turn(thread, thread)).text for _ in range(2)] == ["Done.", "Done."]

    assert (len(asked(scripted, thread)), caplog.text.count("without a new summary")) == (6, 1)


def test_a_hook_with_the_wrong_parameters_stops_start_up(tmp_path):
    files = {CODER_FILE: AGENT, "threadyard.yaml": "summarization: {enabled: true}", HOOKS: "def summarize(): ..."}

    [problem] = problems_of(tmp_path, files)

    assert problem.startswith(f"{HOOKS}: summarize cannot be called as summarize(messages, previous)")


IDS = st.sampled_from("abc")
MESSAGES = st.one_of(
    st.builds(HumanMessage, st.just("ask")),
    st.builds(SystemMessage, st.just("rule")),
    IDS.map(lambda key: ToolMessage("result", tool_call_id=key)),
    st.lists(IDS, unique=True).map(
        lambda keys: AIMessage("", tool_calls=[{"id": key, "name": "tool", "args": {}} for key in keys])
    ),
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(MESSAGES, min_size=8, max_size=30), st.integers(1, 3))
def test_a_call_is_never_parted_from_its_result(stored, turns):
    history = paired(stored)
    cut = recent_start(history, turns)

    shown = view.shown(history, {"text": "gist", "covers": cut})

    for part in (history[:cut], shown):
        waiting = set()
        for message in part:
            if isinstance(message, ToolMessage):
                waiting.remove(message.tool_call_id)
            else:
                assert not waiting
                waiting = {call["id"] for call in getattr(message, "tool_calls", ())}
        assert not waiting
    assert sum(m.text == "ask" for m in shown) == min(turns, sum(m.text == "ask" for m in stored))
    assert sum(m.text == "rule" for m in shown) >= any(m.text == "rule" for m in stored)
