"""Which step answers a history that the runtime has added to or shortened."""

import json

import pytest

from tests.testing.client import ask, result, user
from tests.testing.sdks import PNG_URL
from threadyard.agents.notice_format import format_notices
from threadyard.testing import Script

SCRIPT = Script().user("go").call("read", path="a").call("read", path="b").call("read", path="c").reply("done")
SUMMARY = "So far, a was read."


def read(path):
    call = {"id": "x", "type": "function", "function": {"name": "read", "arguments": json.dumps({"path": path})}}
    return [{"role": "assistant", "tool_calls": [call]}, result("x")]


def said(text):
    return {"role": "assistant", "content": text}


def picture(text):
    return user([{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": PNG_URL}}])


def next_path(client, *history):
    return json.loads(ask(client, *history).tool_calls[0].function.arguments)["path"]


@pytest.mark.parametrize(
    "start",
    [
        [user("go" + format_notices({"summary": SUMMARY}))],
        [user("go"), user(SUMMARY)],
        [user("go"), user(format_notices({"summary": SUMMARY}))],
        [user("go"), said(SUMMARY)],
    ],
    ids=["notice", "user message", "message of notices", "assistant message"],
)
def test_a_turn_goes_on_after_a_summary_of_its_first_steps(model, client, start):
    model.add(SCRIPT.user().reply("a turn for any other message"))
    assert next_path(client, *start, *read("b")) == "c"
    assert ask(client, *start, *read("b"), *read("c")).content == "done"
    assert ask(client, *start, *read("c")).content == "done"


def test_a_repeated_call_is_placed_by_the_calls_before_it(model, client):
    script = Script().user()
    for path in "abcbd":
        script = script.call("read", path=path)
    model.add(script)
    assert next_path(client, user("go"), *read("a"), *read("b")) == "c"
    assert next_path(client, user("go"), *read("c"), *read("b")) == "d"


def test_a_message_of_notices_after_a_filler_continues_the_turn(model, client):
    model.add(SCRIPT)
    assert next_path(client, user("go"), *read("a"), said("Noted."), user(format_notices({"plan": "b"}))) == "b"


@pytest.mark.parametrize("before", [[], [said("Noted.")]], ids=["cancelled", "filler"])
def test_a_users_own_message_after_a_result_begins_a_turn(model, client, before):
    model.add(SCRIPT.user("stop").reply("stopped"))
    assert ask(client, user("go"), *read("a"), *before, picture("stop")).content == "stopped"
    assert next_path(client, user("go"), *read("a"), *before, user("go")) == "a"


def test_a_picture_after_the_final_reply_begins_a_turn(model, client):
    model.add(Script().user().call("read", path="a").reply("Got ", quote_result=True))
    assert next_path(client, user("go"), *read("a"), said("Got ok"), picture("again")) == "a"


def test_a_message_after_one_that_got_no_answer_begins_a_turn(model, client):
    model.add(SCRIPT.user("other").call("read", path="a").reply("the other"))
    assert ask(client, user("go"), user("other"), *read("a")).content == "the other"
