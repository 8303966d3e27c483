"""One suite, through each provider's real client. The scripted model refuses what the real service refuses."""

import asyncio
import base64
import json
from itertools import pairwise

import pytest

from tests.agents.models.identity import token_service
from tests.agents.models.providers import APIS, PIXEL, app, variables
from tests.client import Turn, read_events, thread_path
from tests.serving import Server, forget_requests, until, write_app
from threadyard.testing import Script

PDF = base64.b64encode(b"%PDF-1.4\n1 0 obj\n<< >>\nendobj\n%%EOF\n").decode()
TODOS = [{"content": "Write it", "status": "in_progress"}]

pytestmark = pytest.mark.sampled("name", 3)


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    root = write_app(tmp_path_factory.mktemp("app"), app(scripted.origin))
    with token_service() as (url, _):
        server = Server(root, scripted.url, **variables(root, url)).start()
        yield server
        server.kill()


@pytest.fixture(autouse=True)
def _no_requests_of_other_tests(scripted):
    forget_requests(scripted)


@pytest.fixture(params=APIS)
def name(request):
    return request.param


@pytest.fixture
async def api(server, name):
    async with server.client() as client:
        client.route = f"/{name}#agent"
        yield client


def sent(scripted, text):
    """The requests that hold this text, in any API's form."""
    return [request for request in scripted.requests if text in json.dumps(request)]


def atoms(value):
    """A request's values in order. Where the cache's breakpoint is does not count."""
    if isinstance(value, dict):
        return [
            atom for key, each in value.items() if key not in ("cache_control", "cachePoint") for atom in atoms(each)
        ]
    return [atom for each in value for atom in atoms(each)] if isinstance(value, list) else [value]


def assert_only_grows(requests):
    for before, after in pairwise(requests):
        [field] = {"messages", "input", "contents"} & set(before)
        assert {**before, field: None} == {**after, field: None}
        # To mark a breakpoint, Anthropic's client makes a block of a string. The service treats the two alike.
        old, new = ([atom for atom in atoms(each[field]) if atom != "text"] for each in (before, after))
        assert new[: len(old)] == old
        assert len(new) > len(old)


@pytest.mark.sampled("name", len(APIS))
async def test_a_coding_turn_and_a_second_one(api, scripted, thread, name):
    script = Script().user(thread).think("I need a plan.").call("writeTodos", todos=TODOS)
    script = script.think("Now the file.").reply("Writing it.").also("writeFile", path="a.py", content="print(6 * 7)")
    script = script.also("runBash", command="python3 a.py").think("It ran.").reply("It says 42.")
    scripted.add(script.user(f"again {thread}").call("readFile", path="a.py").reply("Still there."))

    first, second = await api.turn(thread, thread), await api.turn(thread, f"again {thread}")

    assert (first.text, second.text) == ("Writing it.It says 42.", "Still there."), (first[-1], second[-1])
    assert "".join(first.all("reasoning")) == "I need a plan.Now the file.It ran."
    assert first.results[-1]["output"]["stdout"] == "42\n"
    assert [each["content"] for each in first.output["messages"] if each["role"] == "assistant"] == [
        "",
        "Writing it.",
        "It says 42.",
    ]
    assert "Current plan" not in json.dumps(second.output)
    requests = sent(scripted, thread)
    assert len(requests) == 5
    assert_only_grows(requests)
    assert "Current plan:\\n- [in_progress] Write it" in json.dumps(requests[1]).replace("\\\\", "\\")
    assert ("Now the file." in json.dumps(requests[-1])) == APIS[name].returns_reasoning

    used = [turn[-1].data["usage"] for turn in (first, second)]
    assert used[0]["input_tokens"] > used[0]["output_tokens"] > 0
    assert (await api.thread(thread))["usage"] == {key: used[0][key] + used[1][key] for key in used[0]}
    assert used[1]["cached_tokens"] > 0 or name in ("ollama", "mistral"), "only these two clients report none"


async def test_a_call_waits_for_approval(api, scripted, thread):
    script = Script().user(thread).think("Careful.").call("runBash", command="printf asked")
    scripted.add(script.also("runBash", command="echo free").reply("Both ran."))

    parked = await api.turn(thread, thread)
    resumed = await api.resume(thread, parked.all("interrupt"), "once")

    assert resumed.text == "Both ran.", resumed[-1]
    assert [json.loads(m["content"])["stdout"] for m in resumed.output["messages"][2:4]] == ["asked", "free\n"]
    assert_only_grows(sent(scripted, thread))


async def test_a_cancel_keeps_the_text_and_the_thread_goes_on(api, scripted, thread):
    script = Script().user(thread).hold(thread, after_chunks=3).reply("One two three four five six")
    scripted.add(script.user(f"again {thread}").reply("Going on."))

    async with api.watch(thread, thread) as events:
        seen = Turn([await anext(events)])
        await scripted.until_held(thread)
        await api.post(f"{thread_path(thread)}/cancel")
        seen += [event async for event in events]
    scripted.release(thread)
    again = await api.turn(thread, f"again {thread}")

    assert seen.output == {"cancelled": True}
    kept = again.output["messages"][1]
    assert (kept["content"], kept["stop_reason"], again.text) == (seen.text, "cancelled", "Going on.")
    assert seen.text.startswith("One")
    assert "The user stopped this reply" in json.dumps(sent(scripted, thread)[-1])
    assert_only_grows(sent(scripted, thread))


async def test_a_message_follows_a_cancelled_command_and_a_later_system_message(api, scripted, thread):
    script = Script().user(thread).think("Slow.").call("runBash", command="sleep 600")
    scripted.add(script.user(f"again {thread}").reply("Going on."))
    async with api.watch(thread, thread) as events:
        await anext(event async for event in events if event.name == "tool_call")
        await api.post(f"{thread_path(thread)}/cancel")

    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": f"again {thread}"}]
    body = {"route": api.route, "input": {"messages": messages}}
    answer = (await api.post(f"{thread_path(thread)}/runs/wait", json=body)).json()

    assert answer.get("messages", [{}])[-1].get("content") == "Going on.", answer
    assert "Be brief." in json.dumps(sent(scripted, thread)[-1])


async def test_images_from_a_user_and_from_a_tool_reach_the_model(api, scripted, thread):
    scripted.add(Script().user(thread).call("screenshot").also("echo").reply("Two pictures."))
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
    messages = [{"role": "user", "content": [{"type": "text", "text": thread}, image]}]

    body = {"route": api.route, "input": {"messages": messages}}
    turn = Turn([e async for e in read_events(await api.post(f"{thread_path(thread)}/runs/stream", json=body))])

    assert turn.text == "Two pictures.", turn[-1]
    assert [json.dumps(request).count(PIXEL[:24]) for request in sent(scripted, thread)] == [1, 2]


async def test_images_and_pdfs_of_the_workspace_reach_the_models_that_take_them(api, scripted, thread, name):
    script = Script().user(thread).call("readFile", path="uploads/a.png").also("readFile", path="uploads/b.pdf")
    scripted.add(script.reply("Seen."))
    files = {"a.png": PIXEL, "b.pdf": PDF, "c.csv": "YSxiCjEsMgo="}
    parts = [{"type": "file", "base64": data, "mime_type": "a/b", "filename": file} for file, data in files.items()]
    messages = [{"role": "user", "content": [{"type": "text", "text": thread}, *parts]}]

    body = {"route": api.route, "input": {"messages": messages}}
    turn = Turn([e async for e in read_events(await api.post(f"{thread_path(thread)}/runs/stream", json=body))])

    assert turn.text == "Seen.", turn[-1]
    assert PDF not in json.dumps(turn.results)
    images, pdfs = name not in ("groq", "openrouter"), name not in ("groq", "openrouter", "ollama", "chat", "xai")
    # No request was refused, or there would be more of them.
    first, second = map(json.dumps, sent(scripted, thread))
    assert [first.count(data[:24]) for data in files.values()] == [images, pdfs, 0]
    assert [second.count(data[:24]) for data in files.values()] == [2 * images, 2 * pdfs, 0]
    assert ("cannot be shown a PDF" in second) != pdfs


async def test_arguments_and_schemas_arrive_unchanged(api, scripted, thread):
    given = {"text": '{"a": 1}', "level": 2, "items": [1, "[2]", {"b": None}]}
    scripted.add(Script().user(thread).call("echo", **given).reply("Echoed."))

    turn = await api.turn(thread, thread)

    assert (turn.result["output"], turn.text) == ([*given.values()], "Echoed.")


@pytest.mark.parametrize("ids", ["empty", "missing", "same"])
async def test_calls_without_ids_of_their_own_run_once_each(api, scripted, thread, ids):
    script = Script().user(thread).call_ids(ids).call("runBash", command="echo a").also("runBash", command="echo b")
    scripted.add(script.reply("Both ran.").user(f"again {thread}").reply("Going on."))

    turn = await api.turn(thread, thread)

    assert sorted(result["output"]["stdout"] for result in turn.results) == ["a\n", "b\n"], turn[-1]
    assert len({result["id"] for result in turn.results} - {"", None}) == 2
    assert (turn.text, (await api.turn(thread, f"again {thread}")).text) == ("Both ran.", "Going on.")


async def test_an_empty_reply_is_tried_again_and_never_stored(api, scripted, thread):
    scripted.add(Script().user(thread).empty().reply("Never.").user(f"again {thread}").empty(1).reply("At last."))

    failed, again = await api.turn(thread, thread), await api.turn(thread, f"again {thread}")

    assert failed.output["error"].startswith("The model's reply was empty")
    assert [each["content"] for each in again.output["messages"]] == [thread, f"again {thread}", "At last."]


@pytest.mark.parametrize("reason", ["length", "refusal", "content_filter"])
async def test_the_client_is_told_why_a_reply_stopped(api, scripted, thread, name, reason):
    scripted.add(Script().user(thread).stop(reason).reply("So far").user(f"again {thread}").reply("Going on."))

    turn = await api.turn(thread, thread)

    # Most APIs have one word for a refusal and a filter, and some have none.
    has_no_word = name in ("mistral", "ollama") or (name, reason) == ("groq", "refusal")
    words = {None} if has_no_word else {"refusal", "content_filter"}
    assert turn[-1].data.get("stop_reason") in ({reason} if reason == "length" else words)
    assert turn.output["messages"][-1]["content"] == turn.text == "So far"
    assert (await api.turn(thread, f"again {thread}")).text == "Going on."


@pytest.mark.parametrize("cleanly", [True, False])
async def test_a_stream_that_breaks_off_is_no_answer(api, scripted, thread, cleanly):
    scripted.add(Script().user(thread).break_off(after_chunks=4, cleanly=cleanly).reply("The total is 4 2 0 0"))

    turn = await api.turn(thread, thread)

    assert turn.text.startswith("The total")
    assert "broke off" in turn.output.get("error", ""), turn[-1]
    assert [each["role"] for each in await api.messages(thread)] == ["user"]


async def test_a_busy_provider_is_tried_again_and_a_wrong_key_is_explained(api, scripted, thread):
    scripted.add(Script().user(thread).fail(503, times=2).reply("Up.").user(f"again {thread}").fail(401).reply("No."))

    assert (await api.turn(thread, thread)).text == "Up."
    assert (await api.turn(thread, f"again {thread}")).output["error"].startswith("The model call failed")
    assert len(sent(scripted, thread)) == 4


async def test_a_full_context_is_compacted_within_the_turn(api, scripted, thread, name):
    script = Script().user(thread)
    for _ in range(5):
        script = script.think("More.").call("runBash", command="seq 1000")
    scripted.add(script.reply("Done.").context_window(APIS[name].model, 4000))

    try:
        turn = await api.turn(thread, thread)
    finally:
        scripted.add(Script().context_window(APIS[name].model, 10**9))

    assert (turn.text, len(turn.results)) == ("Done.", 5), turn[-1]
    assert {each["cause"] for each in turn.all("compaction")} == {"overflow"}
    assert json.dumps(turn.output).count("999") >= 5


async def test_a_thread_goes_from_each_provider_to_each_other(server, scripted, thread):
    script = Script().user(thread).think("Hm.").reply("Looking.").also("screenshot").also("echo", text="x")
    scripted.add(script.think("Seen.").reply("Done."))

    async with server.client() as api:
        for name in [*APIS, *APIS]:
            turn = await api.turn(thread, thread, route=f"/{name}#agent")
            assert turn.text == "Looking.Done.", (name, turn[-1])

    assert "refused the history" not in server.log


async def test_a_takeover_sends_back_what_the_provider_sent(server, scripted, thread, tmp_path):
    (tmp_path / "job").write_text(f"echo x >> {tmp_path}/starts; until test -e {tmp_path}/go; do sleep 0.2; done")
    command = f"sh {tmp_path}/job"
    scripted.add(Script().user(thread).think("Before the crash.").call("runBash", command=command).reply("After it."))
    async with server.client() as api:
        turns = [asyncio.create_task(api.turn(f"{thread}{n}", f"{thread} {n}.", route=f"/{n}#agent")) for n in APIS]
        await until(lambda: (tmp_path / "starts").exists() and len((tmp_path / "starts").read_text()) == 2 * len(APIS))
        await until(lambda: not server.query("SELECT id FROM runs WHERE status = 'running' AND input_tokens = 0"))
        server.kill()
        await asyncio.gather(*turns, return_exceptions=True)

    async with server.start().client() as api:
        (tmp_path / "go").touch()
        await until(lambda: not server.query("SELECT id FROM threads WHERE status = 'busy'"))
        for name, each in APIS.items():
            assert (await api.messages(f"{thread}{name}"))[-1]["content"] == "After it.", name
            first, second = sent(scripted, f"{thread} {name}.")
            assert_only_grows([first, second])
            assert ("Before the crash." in json.dumps(second)) == each.returns_reasoning, name
    assert len((tmp_path / "starts").read_text()) == 2 * len(APIS)


async def test_a_pages_tool_is_called_and_its_turn_is_regenerated(api, scripted, thread, name):
    scripted.add(Script().user(thread).think("Ask.").call("pick", of="one of the colours").reply("", quote_result=True))
    tools = [{"name": "pick", "description": "Ask.", "parameters": {"properties": {"of": {"type": "string"}}}}]
    tools.append({"name": "bare", "description": ""})
    asked = {"id": "m", "role": "user", "content": thread}

    async def send(*messages):
        body = {"threadId": thread, "runId": "r", "messages": messages, "tools": tools}
        response = await api.post(f"/agui/%2F{name}%23agent", json=body)
        events = [event.data async for event in read_events(response)]
        return events[-1], "".join(
            each["delta"] for each in events if each["type"].endswith(("ARGS", "TEXT_MESSAGE_CONTENT"))
        )

    for colour in ("red", "blue"):
        ended, arguments = await send(asked)
        [card] = ended["outcome"]["pendingToolCallIds"]
        _, text = await send(asked, {"id": "t", "role": "tool", "toolCallId": card, "content": colour})
        assert (json.loads(arguments), colour in text) == ({"of": "one of the colours"}, True)
    assert len(await api.messages(thread)) == 4
