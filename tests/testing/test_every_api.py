"""What a script does in every API, seen through the vendor's own SDK."""

from contextlib import closing

import pytest

from tests.testing.sdks import SDKS, all_but, only
from threadyard.agents.notice_format import format_notices
from threadyard.testing import Script, ScriptedModel


def test_two_turns_with_reasoning_parallel_calls_and_an_image(model, sdk, stream):
    first = Script().user("read both").think("Two files, so two calls.").reply("Reading them.")
    first = first.also("read", path="a 🧵").also("read", path="b").think("Done.").reply("Last: ", quote_result=True)
    model.add(first.user("and this").reply("A picture."))
    ended, called, *_ = sdk.finishes

    history = [sdk.user("read both")]
    reply = sdk.send(history, stream)
    assert (reply.reasoning, reply.text, reply.finish) == ("Two files, so two calls.", "Reading them.", called)
    assert [call[1:] for call in reply.calls] == [("read", {"path": "a 🧵"}), ("read", {"path": "b"})]

    history += sdk.answered(reply, "one", "two")
    reply = sdk.send(history, stream)
    assert (reply.reasoning, reply.text, reply.calls, reply.finish) == ("Done.", "Last: two", [], ended)

    assert sdk.send([*history, *reply.history, sdk.image("and this?")], stream).text == "A picture."


@pytest.mark.parametrize(("reason", "index"), [("length", 2), ("refusal", 3), ("content_filter", 4)])
def test_an_answer_stops_with_the_apis_own_reason(model, sdk, stream, reason, index):
    model.add(Script().user().stop(reason).reply("So far"))
    reply = sdk.send([sdk.user("go")], stream)
    assert (reply.text, reply.finish) == ("So far", sdk.finishes[index])


def test_an_empty_answer_finishes_normally_and_the_next_is_whole(model, sdk, stream):
    model.add(Script().user().empty(1).call("read", path="a"))
    reply = sdk.send([sdk.user("go")], stream)
    assert (reply.text, reply.calls, reply.finish) == ("", [], sdk.finishes[0])
    assert sdk.send([sdk.user("go")], stream).calls


def test_a_stream_that_breaks_off_cleanly_lacks_only_its_finish(model, sdk):
    model.add(Script().user().break_off(after_chunks=4, cleanly=True).reply("The total is 4 thousand"))
    reply = sdk.send([sdk.user("go")], stream=True)
    assert (reply.text, reply.finish) == ("The total is 4", None)


@all_but("ollama", "vertex-gemini")
def test_call_ids_can_be_empty_missing_or_the_same(model, sdk, stream):
    def ids(kind):
        model.add(Script().user().call_ids(kind).call("read", path="a").also("read", path="b"))
        return [id for id, _, _ in sdk.send([sdk.user("go")], stream).calls]

    assert ids("empty") == ["", ""]
    # Mistral's SDK fills in "null".
    assert ids("missing") in ([None, None], ["null", "null"])
    first, second = ids("same")
    assert first == second != ""


@all_but("ollama")
def test_a_request_past_the_context_window_gets_the_apis_own_error(model, sdk, stream):
    model.add(Script().context_window(sdk.model, 200).context_window("another", 1).user().reply("It fits."))
    assert sdk.send([sdk.user("word " * 100)], stream).text == "It fits."
    sdk.refuses([sdk.user("word " * 200)], sdk.overflow, stream=stream)


@all_but("ollama")
def test_only_the_unchanged_start_of_a_request_is_cached(model, sdk, stream):
    model.add(Script().user().think("12345678").call("read", path="a").reply("done"))
    history = [sdk.user("word " * 100)]
    first = sdk.send(history, stream)
    size, cached, output = first.usage
    assert size > 125
    assert (cached, output) == (0, 8)
    assert sdk.send([*history, *sdk.answered(first)], stream).usage[1] == size
    assert 0 < sdk.send([sdk.user("Word " * 100)], stream).usage[1] < size - 125


@pytest.mark.parametrize("status", [429, 503])
def test_a_scripted_failure_is_the_sdks_own_error(model, sdk, stream, status):
    model.add(Script().user().fail(status))
    sdk.refuses([sdk.user("go")], "The script fails this attempt", status=status, stream=stream)


@pytest.mark.parametrize("name", SDKS)
def test_each_api_takes_its_key_in_its_own_header(name, no_credentials):
    with ScriptedModel(Script().user().reply("hello"), api_key="right") as model:
        with closing(SDKS[name](model.origin, "right")) as sdk:
            assert sdk.send([sdk.user("hi")]).text == "hello"
        with closing(SDKS[name](model.origin, "wrong")) as sdk:
            assert sdk.refusal([sdk.user("hi")])[0] == {"gemini": 400, "bedrock": 403}.get(name, 401)


def test_notices_match_system_and_are_neither_matched_as_the_user_nor_quoted(model, sdk):
    script = Script().user("secret").reply("matched a notice")
    script = script.user("go", system="old secret").call("read", path="a").reply("stale")
    model.add(script.user("go", system="new").call("read", path="a").reply("Got ", quote_result=True))
    history = [sdk.user("go" + format_notices({"plan": "old secret"}))]
    history += sdk.answered(sdk.send(history), "text" + format_notices({"plan": "new"}))
    assert sdk.send(history).text == "Got text"


@only("chat", "responses", "anthropic", "gemini", "ollama", "mistral", "bedrock")
@pytest.mark.parametrize("user", ["", "look"])
def test_a_tools_images_in_a_user_message_continue_the_turn(model, sdk, user):
    model.add(Script().user(user).call("read", path="a").call("read", path="b").reply("Seen."))
    history = [sdk.user("look")]
    for path in "ab":
        reply = sdk.send(history)
        assert reply.calls[0][2] == {"path": path}
        history += sdk.answered(reply)
        images = sdk.image("The images of that result:")
        if isinstance(sdk, SDKS["bedrock"]):
            history[-1]["content"] += images["content"]
        else:
            history += [sdk.assistant("Noted."), images] if isinstance(sdk, SDKS["mistral"]) else [images]
    assert sdk.send(history).text == "Seen."


@all_but("ollama")
def test_a_call_needs_its_result(model, sdk):
    model.add(Script().user().call("read", path="a").also("read", path="b").reply("done"))
    history = [sdk.user("go")]
    status, text = sdk.refusal([*history, *sdk.answered(sdk.send(history), "only one")])
    assert status == 400
    assert any(words in text for words in ("have no response", "No tool output", "number of function response parts"))


@all_but("ollama")
def test_a_result_needs_its_call(model, sdk):
    model.add(Script().user().reply("hello").reply("done"))
    status, text = sdk.refusal(
        [sdk.user("go"), sdk.assistant("hello"), *sdk.results([("abcdefghi", "read", {})], ["ok"])]
    )
    assert status == 400
    assert "not waiting for a result" in text or "No tool call found" in text


@all_but("ollama", "vertex-gemini")
@pytest.mark.parametrize(("kind", "complaints"), [("empty", ("empty id", "length")), ("same", ("must be unique",))])
def test_bad_call_ids_cannot_be_sent_back(model, sdk, kind, complaints):
    model.add(Script().user().call_ids(kind).call("read", path="a").also("read", path="b").reply("done"))
    history = [sdk.user("go")]
    status, text = sdk.refusal([*history, *sdk.answered(sdk.send(history))])
    assert status == 400
    assert any(complaint in text for complaint in complaints)
