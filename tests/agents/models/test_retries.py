from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from functools import partial
from types import SimpleNamespace

import pytest
from aiohttp import web

from tests.agents.authoring import asked
from tests.agents.in_process import CODER_FILE, relay, responding, running
from tests.serving import CODER
from threadyard.agents.models import retrying
from threadyard.testing import Script


@pytest.fixture
def waits(monkeypatch):
    """The seconds that were to be waited between attempts."""
    seconds = []

    async def sleep(delay):
        seconds.append(delay)

    monkeypatch.setattr(retrying, "asyncio", SimpleNamespace(sleep=sleep))
    return seconds


@pytest.fixture
async def api(tmp_path, monkeypatch, scripted):
    files = CODER | {CODER_FILE: "model: gpt-5.4-mini\nretry: {maxAttempts: 5, baseDelay: 2s}\n"}
    async with running(tmp_path, files, monkeypatch, scripted.url) as api:
        yield api


async def test_a_rate_limit_is_waited_out_and_the_text_comes_once(api, scripted, thread, waits):
    scripted.add(Script().user(thread).fail(429, times=2, retry_after=30).reply("Only once, please."))

    turn = await api.turn(thread, thread)

    assert turn.text == "Only once, please."
    assert (waits, len(asked(scripted, thread)), len(turn.output["messages"])) == ([30, 30], 3, 2)


async def test_the_wait_doubles_up_to_its_cap_and_the_attempts_run_out(api, scripted, thread, waits):
    scripted.add(Script().user(thread).fail(503).reply("Never."))

    assert "503" in (await api.turn(thread, thread)).output["error"]
    assert ([int(wait) for wait in waits], len(asked(scripted, thread))) == ([2, 4, 8, 10], 5)


async def test_nothing_is_tried_again_once_text_has_streamed(api, scripted, thread, waits):
    scripted.add(Script().user(thread).break_off(after_chunks=3, times=1).reply("one two three four five"))

    turn = await api.turn(thread, thread)

    assert "broke off" in turn.output["error"]
    assert (turn.text.count("one"), waits, len(asked(scripted, thread))) == (1, [], 1)


async def test_text_from_an_earlier_step_does_not_prevent_a_retry(api, scripted, thread, waits):
    scripted.add(Script().user(thread).reply("Looking. ").also("listDir").fail(500, times=1).reply("Found."))

    turn = await api.turn(thread, thread)

    assert (turn.text, len(turn.results), len(waits)) == ("Looking. Found.", 1, 1)


async def test_arguments_cut_off_in_one_attempt_do_not_spoil_the_next(api, scripted, thread, waits):
    script = Script().user(thread).break_off(after_chunks=4, times=1).call("runBash", command="echo the whole line")
    scripted.add(script.reply("Done."))

    turn = await api.turn(thread, thread)

    assert (turn.result["output"]["stdout"], len(waits)) == ("the whole line\n", 1)


def date_in(seconds):
    return format_datetime(datetime.now(UTC) + timedelta(seconds=seconds), usegmt=True)


@pytest.mark.parametrize(
    ("code", "header", "outcome"),
    [
        ("rate_limit_exceeded", partial(date_in, 55), (20, 55)),
        ("rate_limit_exceeded", partial(date_in, -55), (1, 1.5)),
        ("rate_limit_exceeded", lambda: "soon", (1, 1.5)),
        ("rate_limit_exceeded", partial(date_in, 600), "asks for a wait of"),
        ("insufficient_quota", lambda: "1", "insufficient_quota"),
    ],
)
async def test_the_providers_code_and_date_decide_whether_and_how_long_to_wait(
    tmp_path, monkeypatch, scripted, thread, waits, code, header, outcome
):
    scripted.add(Script().user(thread).reply("Through."))
    requests = []

    async def refuse_once(request):
        requests.append(request)
        if len(requests) > 1:
            return await relay(request, scripted)
        body = {"error": {"message": "No.", "type": code, "code": code}}
        return web.json_response(body, status=429, headers={"Retry-After": header()})

    async with responding(refuse_once) as url, running(tmp_path, {}, monkeypatch, url) as api:
        turn = await api.turn(thread, thread)

    if isinstance(outcome, str):
        assert outcome in turn.output["error"]
        assert (len(requests), waits) == (1, [])
    else:
        assert (turn.text, len(waits)) == ("Through.", 1)
        assert outcome[0] <= waits[0] <= outcome[1]
