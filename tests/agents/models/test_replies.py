"""Odd replies, and what the client learns of a turn's cost."""

import json

import pytest
from aiohttp import web

from tests.agents.in_process import CODER_FILE, relay, responding, running
from tests.agents.models.providers import TOOLS
from tests.client import Turn, read_events, thread_path
from tests.serving import CODER
from threadyard.testing import Script

FILES = CODER | TOOLS | {CODER_FILE: "model: m\nretry: {baseDelay: 0s}\n"}


def events(*deltas, finish="stop", done=True):
    choices = [*({"delta": delta} for delta in deltas), *([{"delta": {}, "finish_reason": finish}] if finish else [])]
    body = "".join(f"data: {json.dumps({'id': 'same', 'choices': [choice]})}\n\n" for choice in choices)
    return web.Response(text=body + "data: [DONE]\n\n" * done, content_type="text/event-stream")


@pytest.fixture
def answered_with(tmp_path, monkeypatch, thread):
    async def answered_with(*answers):
        """A turn in which a server gives these answers, and the requests that it got."""
        remaining, requests = iter(answers), []

        async def answer(request):
            requests.append(await request.json())
            return next(remaining)

        async with responding(answer) as url, running(tmp_path, FILES, monkeypatch, url) as api:
            return await api.turn(thread, "go"), requests

    return answered_with


async def sent_twice(api, thread):
    path, request = (
        f"{thread_path(thread)}/runs/stream",
        {"json": api.body(thread), "headers": {"idempotency-key": "k"}},
    )
    return [Turn([event async for event in read_events(await api.post(path, **request))]) for _ in range(2)]


def call(arguments, name="echo", **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


@pytest.mark.parametrize(("finish", "done"), [("stop", False), (None, True)])
async def test_either_sign_of_an_end_is_enough(answered_with, finish, done):
    turn, _ = await answered_with(events({"content": "Whole."}, finish=finish, done=done))

    assert turn.output["messages"][-1]["content"] == "Whole."


async def test_a_stream_with_nothing_in_it_is_tried_again(answered_with):
    turn, _ = await answered_with(
        events(finish=None, done=False), events({"content": " \n"}), events({"content": "Ok"})
    )

    assert [message["content"] for message in turn.output["messages"]] == ["go", "Ok"]


@pytest.mark.parametrize("fields", [{}, {"index": 0}, {"index": 0, "id": "same"}])
async def test_calls_that_a_server_does_not_tell_apart_stay_apart(answered_with, fields):
    first = events(call('{"text": "a"}', **fields), call('{"text": "b"}', **fields))

    turn, _ = await answered_with(first, events({"content": "Ok"}))

    assert sorted(result["output"][0] for result in turn.results) == ["a", "b"]


@pytest.mark.parametrize(("finish", "arguments"), [("length", ""), ("length", '{"text": "a'), ("content_filter", "{}")])
async def test_a_call_that_was_stopped_is_not_run(answered_with, finish, arguments):
    turn, _ = await answered_with(events(call(arguments, id="c"), finish=finish), events({"content": "Ok"}))

    assert [result["status"] for result in turn.results] == (["error"] if finish == "length" else [])


@pytest.mark.parametrize("reason", ["length", "content_filter"])
async def test_a_reply_that_was_stopped_before_any_text_is_an_error_with_its_reason(answered_with, reason):
    turn, requests = await answered_with(events({"reasoning_content": "Hm"}, finish=reason))

    assert (turn[-1].data["stop_reason"], list(turn.output), len(requests)) == (reason, ["error"], 1)


async def test_a_repeated_request_is_told_the_reason_again(tmp_path, monkeypatch, scripted, thread):
    scripted.add(Script().user(thread).stop("content_filter").reply(""))

    async with running(tmp_path, FILES, monkeypatch, scripted.url) as api:
        first, repeat = await sent_twice(api, thread)

    assert first[-1].data["stop_reason"] == "content_filter"
    assert repeat[-1].data == first[-1].data


async def test_a_servers_own_fields_go_back_to_it(answered_with):
    piece = {"type": "reasoning.text", "index": 0, "format": "claude-v1"}
    signature = {"google": {"thought_signature": "abc"}}
    first = events(
        {"reasoning": "One ", "reasoning_details": [{**piece, "text": "One "}]},
        {"reasoning": "two", "reasoning_details": [{**piece, "text": "two", "signature": "signed"}]},
        call("{}", name="made up.name", id="functions.echo:0", extra_content=signature),
    )

    turn, [_, request] = await answered_with(first, events({"content": "Ok"}))

    reply = request["messages"][1]
    assert (turn.all("reasoning"), reply["reasoning"]) == (["One ", "two"], "One two")
    assert reply["reasoning_details"] == [{**piece, "text": "One two", "signature": "signed"}]
    [sent] = reply["tool_calls"]
    assert (sent["id"], sent["function"]["name"], sent["extra_content"]) == (
        "functions.echo:0",
        "made_up_name",
        signature,
    )


@pytest.mark.parametrize(
    ("finish", "error", "reason"),
    [
        ("eos", False, None),
        ("max_tokens", False, "length"),
        ("sensitive", False, "content_filter"),
        ("abort", True, None),
        ("insufficient_system_resource", True, None),
        ("OTHER", True, None),
    ],
)
async def test_other_servers_words_for_an_end_are_understood(answered_with, finish, error, reason):
    turn, _ = await answered_with(events({"content": "The total is 4"}, finish=finish))

    assert ("error" in turn.output, turn[-1].data.get("stop_reason")) == (error, reason)


async def test_arguments_that_a_stream_repeats_at_its_end_count_once(answered_with):
    again = {"tool_calls": [{"index": 0, "function": {"arguments": '{"text": "a"}'}}]}

    turn, _ = await answered_with(events(call('{"text": "a"}', id="x", index=0), again), events({"content": "Ok."}))

    assert turn.result["output"] == ["a", 1, []]


async def test_input_that_a_claude_server_counts_only_at_the_start_is_reported(tmp_path, monkeypatch):
    usage = {"input_tokens": 19, "cache_read_input_tokens": 27, "output_tokens": 0}
    frames = {
        "message_start": {"message": {"id": "m", "role": "assistant", "model": "m", "content": [], "usage": usage}},
        "content_block_start": {"index": 0, "content_block": {"type": "text", "text": ""}},
        "content_block_delta": {"index": 0, "delta": {"type": "text_delta", "text": "Hi."}},
        "message_delta": {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 12}},
    }
    body = "".join(f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n" for name, data in frames.items())

    async def answer(_):
        return web.Response(text=body, content_type="text/event-stream")

    async with responding(answer) as url:
        files = {CODER_FILE: f"model: m\nprovider: anthropic\nbaseUrl: {url.removesuffix('/v1')}"}
        async with running(tmp_path, files, monkeypatch, url) as api:
            turn = await api.turn("thread", "go")

    assert [*turn[-1].data["usage"].values()] == [46, 27, 12, 0]


async def test_calls_that_keep_being_cut_off_end_the_turn(answered_with):
    turn, requests = await answered_with(*(events(call('{"text": "lo'), finish="length") for _ in range(4)))

    assert (turn[-1].data["stop_reason"], len(requests)) == ("length", 3)


async def test_usage_includes_subagents_and_a_repeated_request_reports_it_again(
    tmp_path, monkeypatch, scripted, thread
):
    script = Script().user(thread).call("task", subagent="helper", input="child work").reply("Done.")
    scripted.add(script.user("child work").think("Let me think.").stop("length").reply("Part of"))
    counted = []

    async def counting(request):
        answer = await relay(request, scripted)
        counted.append(json.loads(answer.text.split("data: ")[-2])["usage"])
        return answer

    files = FILES | {"src/app/coder/subagents/helper/agent.yaml": "model: m"}
    async with responding(counting) as url, running(tmp_path, files, monkeypatch, url) as api:
        turn, repeat = await sent_twice(api, thread)
        total = (await api.thread(thread))["usage"]

    assert len(counted) == 3
    assert total == turn[-1].data["usage"] == repeat[-1].data["usage"]
    assert total == {
        "input_tokens": sum(each["prompt_tokens"] for each in counted),
        "cached_tokens": sum(each["prompt_tokens_details"]["cached_tokens"] for each in counted),
        "output_tokens": sum(each["completion_tokens"] for each in counted),
        "reasoning_tokens": sum(each["completion_tokens_details"]["reasoning_tokens"] for each in counted),
    }
    assert all(total.values())
    assert (turn.result["output"], turn.all("reasoning")) == ("Part of\n\n[This answer was cut short: length.]", [])
