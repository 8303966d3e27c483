"""A full context never ends a thread, with no setting at all."""

import json
import uuid
from contextlib import asynccontextmanager

import pytest

from tests.agents.in_process import CODER_FILE, running
from tests.serving import CODER, MODEL_KEY
from threadyard.testing import Script, ScriptedModel

SUMMARY = "The conversation to summarize"
WINDOW = 3000
WORDS = "word " * 500


@pytest.fixture
def scripted():
    """A model of the test's own, since a summary's request is the same for every thread."""
    script = Script().context_window("small", WINDOW).user("turn").reply("ok")
    with ScriptedModel(script.user(SUMMARY).reply("GIST"), api_key=MODEL_KEY) as model:
        yield model


@pytest.fixture
def serving(tmp_path, monkeypatch, scripted):
    @asynccontextmanager
    async def serving(settings="", model="small"):
        agent = f"model: {model}\nretry: {{baseDelay: 0s}}\n{settings}"
        async with running(tmp_path, CODER | {CODER_FILE: agent}, monkeypatch, scripted.url) as api:
            yield api

    return serving


def summaries(scripted):
    return [request for request in scripted.requests if SUMMARY in json.dumps(request)]


def steps(text, count, tool="runBash", **arguments):
    script = Script().user(text)
    for number in range(count):
        script = script.call(tool, **{name: value.replace("#", str(number)) for name, value in arguments.items()})
    return script.reply("Done.")


@pytest.mark.parametrize(("settings", "cause"), [("", "overflow"), (f"contextWindow: {WINDOW}", "window")])
async def test_old_results_go_first_and_the_stored_conversation_stays_whole(serving, scripted, thread, settings, cause):
    scripted.add(steps("work", 8, command="echo #; seq 400"))

    async with serving(settings) as api:
        turn = await api.turn(thread, "work")
        stored = await api.messages(thread)

    assert (turn.text, len(turn.results), summaries(scripted)) == ("Done.", 8, [])
    assert {(each["cause"], each["summarized_messages"]) for each in turn.all("compaction")} == {(cause, 0)}
    shown = [message["content"] for message in scripted.requests[-1]["messages"] if message["role"] == "tool"]
    assert ["removed to make room" in shown[0], "400" in shown[-1]] == [True, True]
    assert sum("400" in message["content"] for message in stored) == 8
    assert (len(scripted.requests) == 9) == (cause == "window"), "with a known window, no request is refused"


@pytest.mark.parametrize("settings", ["", f"contextWindow: {WINDOW}"])
async def test_a_long_talk_is_summarized_again_and_again(serving, scripted, thread, settings):
    async with serving(settings) as api:
        turns = [await api.turn(thread, f"turn {number} {WORDS}") for number in range(12)]
        stored = await api.messages(thread)

    assert ([turn.text for turn in turns], len(stored)) == (["ok"] * 12, 24)
    covered = [each["summarized_messages"] for turn in turns for each in turn.all("compaction")]
    assert 2 <= len(covered) <= 6
    assert covered == sorted(set(covered))
    assert scripted.requests[-1]["messages"][0]["content"].endswith("GIST")
    assert "GIST" in summaries(scripted)[-1]["messages"][-1]["content"]


async def test_one_long_turn_is_summarized_and_keeps_its_request(serving, scripted, thread):
    scripted.add(steps("work", 8, "writeFile", path="#.txt", content=WORDS))

    async with serving() as api:
        turn = await api.turn(thread, "work")

    assert (turn.text, [result["status"] for result in turn.results]) == ("Done.", ["success"] * 8)
    asked, summary, *_ = scripted.requests[-1]["messages"]
    assert (asked["content"], summary["content"][-4:]) == ("work", "GIST")


async def test_a_result_larger_than_the_window_is_shortened(serving, scripted, thread):
    scripted.add(steps("work", 1, command="seq 4000"))

    async with serving() as api:
        turn, later = await api.turn(thread, "work"), await api.turn(thread, "turn")

    assert (turn.text, later.text) == ("Done.", "ok")
    result = next(message["content"] for message in scripted.requests[-1]["messages"] if message["role"] == "tool")
    assert all(part in result for part in ("1\\n2\\n", "removed to make room", "4000"))


async def test_a_message_larger_than_the_window_is_refused_and_not_kept(serving, thread):
    async with serving() as api:
        turns = [await api.turn(thread, text) for text in ("turn 1", "turn " + WORDS * 6, "turn 3")]

    assert "The turn's input was not kept" in turns[1].output["error"]
    assert [message["content"] for message in turns[2].output["messages"]] == ["turn 1", "ok", "turn 3", "ok"]


async def test_a_thread_that_outgrew_a_new_model_many_times_over_is_summarized_in_parts(serving, scripted, thread):
    async with serving(model="large") as api:
        for _ in range(6):
            await api.turn(thread, f"turn {uuid.uuid4()} {WORDS * 4}")
    async with serving() as api:
        assert (await api.turn(thread, "turn")).text == "ok"

    assert len(summaries(scripted)) > 3


@pytest.mark.parametrize(("status", "last"), [(400, "ok"), (503, "")])
async def test_a_summary_that_can_never_be_written_is_left_out_and_one_that_may_is_waited_for(
    serving, scripted, thread, status, last
):
    scripted.add(Script().user(SUMMARY).fail(status).reply("No."))

    async with serving() as api:
        turns = [await api.turn(thread, f"turn {WORDS}") for _ in range(6)]
        scripted.add(Script().user(SUMMARY).reply("GIST"))
        after = await api.turn(thread, "turn")

    assert (turns[-1].text, after.text) == (last, "ok")
    assert ("left out here" in json.dumps(scripted.requests[-1])) == (status == 400)


async def test_a_fallback_writes_the_summary_while_the_model_is_down(serving, scripted, thread):
    scripted.add(
        Script().user(SUMMARY, model="down").fail(503).reply("No.").user("turn", model="down").fail(503).reply("No.")
    )

    async with serving("fallbackModels: [small]", model="down") as api:
        turns = [await api.turn(thread, f"turn {WORDS}") for _ in range(6)]

    assert [turn.text for turn in turns] == ["ok"] * 6
    assert "GIST" in json.dumps(scripted.requests[-1])


@pytest.mark.parametrize(("model", "keeps"), [("claude-haiku-4-5", True), ("claude-sonnet-5-6", False)])
async def test_compaction_drops_only_the_thinking_that_it_invalidates(
    serving, scripted, thread, monkeypatch, caplog, model, keeps
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", MODEL_KEY)
    script = Script().user("work")
    for number in range(6):
        script = script.think(f"Thought {number}.").call("runBash", command="seq 400")
    scripted.add(script.reply("Done."))

    async with serving(f"baseUrl: {scripted.origin}\ncontextWindow: {WINDOW}", model) as api:
        turn = await api.turn(thread, "work")

    assert (turn.text, bool(turn.all("compaction")), len(scripted.requests)) == ("Done.", True, 7)
    assert ("Thought 2." in json.dumps(scripted.requests[-1])) == keeps
