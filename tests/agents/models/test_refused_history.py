"""Whatever a provider refuses in a thread's history, the thread goes on."""

import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from tests.agents.in_process import CODER_FILE, relay, responding, running
from tests.agents.models.providers import PIXEL, TOOLS
from tests.client import thread_path
from tests.serving import CODER
from threadyard.testing import Script

FILES = CODER | TOOLS | {CODER_FILE: "model: m\nretry: {baseDelay: 0s}\n"}
SUMMARY = "The conversation to summarize"


@pytest.fixture
def refusing(tmp_path, monkeypatch, scripted):
    @asynccontextmanager
    async def refusing(refuses, status=400, words="no", files=None):
        """A client of an app whose provider refuses the requests that `refuses` picks, and a list of those."""
        scripted.add(Script().user("go on").reply("Ok.").user(SUMMARY).reply("GIST"))
        refused = []

        async def strict(request):
            if not refuses(text := await request.text()):
                return await relay(request, scripted)
            refused.append(text)
            return web.json_response({"error": {"message": words}}, status=status)

        async with responding(strict) as url, running(tmp_path, FILES | (files or {}), monkeypatch, url) as api:
            yield api, refused

    return refusing


@pytest.mark.parametrize(
    ("poison", "first", "texts"),
    [
        ("Secret", lambda turn: turn.think("Secret").call("echo").reply("Done."), ["Done.", "Ok.", "Ok."]),
        (PIXEL, lambda turn: turn.call("screenshot").reply("Done."), ["Done.", "Ok.", "Ok."]),
        ("1234", lambda turn: turn.call("runBash", command="echo $((1233 + 1))").reply("Done."), ["", "Ok.", "Ok."]),
        ("Secret", lambda turn: turn.stop("content_filter").reply("Secret"), ["Secret", "", "Ok."]),
    ],
    ids=["reasoning", "image", "result", "reply"],
)
async def test_what_is_refused_is_left_out(refusing, scripted, thread, poison, first, texts):
    scripted.add(first(Script().user(thread)))

    async with refusing(lambda text: poison in text) as (api, refused):
        turns = [await api.turn("thread", each) for each in (thread, "go on", "go on")]
        so_far = len(refused)
        turns.append(await api.turn("thread", "go on"))

    assert [turn.text for turn in turns] == [*texts, "Ok."]
    assert len(refused) == so_far, "what was left out once stays out"


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"),
        (404, "No endpoints found that support image input"),
    ],
)
async def test_a_model_that_takes_no_images_goes_on_without_them(refusing, scripted, thread, status, words):
    scripted.add(Script().user(thread).call("screenshot").reply("Done."))

    async with refusing(lambda text: PIXEL in text, status, words) as (api, _):
        assert (await api.turn("thread", thread)).text == "Done."


async def test_one_passing_refusal_costs_no_image(refusing, scripted, thread):
    scripted.add(Script().user(thread).call("screenshot").reply("Done."))

    async with refusing(lambda text: PIXEL in text and not refused) as (api, refused):
        assert (await api.turn("thread", thread)).text == "Done."

    assert (len(refused), PIXEL in json.dumps(scripted.requests[-1])) == (1, True)


async def test_a_system_message_in_each_turn_is_always_sent_and_is_no_obstacle(refusing, scripted, thread):
    scripted.add(Script().user(thread).call("runBash", command="echo $((1233 + 1))").reply("Done."))

    async with refusing(lambda text: "1234" in text) as (api, _):
        for text in (thread, "go on"):
            messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]
            body = {"route": api.route, "input": {"messages": messages}}
            answer = (await api.post(f"{thread_path(thread)}/runs/wait", json=body)).json()

    assert answer["messages"][-1]["content"] == "Ok."
    assert json.dumps(scripted.requests[-1]).count("Be brief.") == 2


async def test_a_full_context_in_unknown_words_costs_one_turn(refusing, scripted):
    async with refusing(lambda text: len(text) > 20_000) as (api, _):
        turns = [await api.turn("thread", "go on" + " word" * 1000) for _ in range(6)]

    assert [turn.text for turn in turns] == ["Ok.", "Ok.", "Ok.", "", "Ok.", "Ok."]
    assert [each["cause"] for turn in turns for each in turn.all("compaction")] == ["refused"]
    assert "GIST" in json.dumps(scripted.requests[-1])


async def test_messages_that_are_refused_for_their_own_sake_cost_none_of_the_history(refusing, scripted):
    async with refusing(lambda text: "Secret" in text) as (api, _):
        turns = [await api.turn("thread", each) for each in ("go on, first", "Secret", "Secret", "go on")]

    assert [(turn.text, turn.all("compaction")) for turn in turns] == [("Ok.", []), ("", []), ("", []), ("Ok.", [])]
    assert "go on, first" in json.dumps(scripted.requests[-1])


async def test_a_summary_is_not_taken_for_an_unanswered_message(refusing, scripted, thread):
    scripted.add(Script().user(thread).stop("content_filter").reply(""))
    config = {"threadyard.yaml": "summarization: {enabled: true, maxTokens: 1, keepRecentTurns: 1}"}

    async with refusing(lambda _: False, files=config) as (api, _):
        await api.turn("thread", "go on")
        stopped = await api.turn("thread", thread)

    [request] = [each for each in scripted.requests if thread in json.dumps(each)]
    assert (stopped[-1].data["stop_reason"], "GIST" in json.dumps(request)) == ("content_filter", True)
