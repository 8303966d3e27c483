"""The real client edits, regenerates and imports a conversation."""

import uuid

import pytest

from tests.client import code
from tests.server.agui.seen import said, stored
from threadyard.testing import Script

URL = "/agui/%2Fcoder%23agent"
THREE = 'for (const text of ["one", "two", "three"]) await page.say(text);'


@pytest.fixture(autouse=True)
def _replies(scripted):
    for text in ("one", "two", "three", "other"):
        scripted.add(Script().user(text).reply(text.upper()))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("page.messages.slice(0, 5)", "one ONE two TWO three THREE"),
        ("page.messages.slice(0, 3)", "one ONE two TWO"),
        ("page.messages.slice(0, 1)", "one ONE"),
        ('[...page.messages.slice(0, 2), {...page.messages[2], content: "other"}]', "one ONE other OTHER"),
        ('[...page.messages.slice(0, 2), {id: "new", role: "user", content: "other"}]', "one ONE other OTHER"),
        ('[{...page.messages[0], content: "other"}]', "other OTHER"),
        ('[{...page.messages[0], content: "other"}, ...page.messages.slice(1, 3)]', "other ONE two TWO"),
    ],
)
async def test_an_edit_or_a_regeneration_branches_and_the_next_turn_follows_it(
    play, server, scripted, thread, change, expected
):
    seen = await play(f'{THREE} page.setMessages({change}); await page.go(); await page.say("three");')

    whole = [*expected.split(), "three", "THREE"]
    assert said(seen["messages"]) == await stored(server, thread) == whole
    assert [each["content"] for each in scripted.requests[-1]["messages"][1:]] == whole[:-1]
    async with server.client() as api:
        history = (await api.get(f"/threads/{thread}/history", params={"limit": 100})).json()["checkpoints"]
    assert "one ONE two TWO three THREE" in [" ".join(said(each["values"]["messages"])) for each in history]


async def test_a_client_that_sends_only_its_new_message_keeps_the_conversation(play, server, thread):
    await play('for (const text of ["one", "two", "one"]) await new Page().say(text);')
    assert await stored(server, thread) == ["one", "ONE", "two", "TWO", "one", "ONE"]


async def test_a_turn_from_another_api_is_kept_and_can_be_edited_after_a_reload(play, server, thread):
    other = 'await api("runs/wait", {route: "/coder#agent", input: {messages: [{role: "user", content: "two"}]}});'
    await play(f'await page.say("one"); {other} await page.say("three");')
    assert await stored(server, thread) == ["one", "ONE", "two", "TWO", "three", "THREE"]

    await play(
        'await page.go(); page.setMessages([...page.messages.slice(0, 2), {...page.messages[2], content: "other"}]);'
        "await page.go();"
    )
    assert await stored(server, thread) == ["one", "ONE", "other", "OTHER"]


async def test_a_new_thread_takes_the_clients_history_but_not_its_instructions(play, server, scripted, thread):
    lines = """
        const look = {name: "look", arguments: "{}"};
        const call = (id) => ({id, role: "assistant", toolCalls: [{id, type: "function", function: look}]});
        const result = (id) => ({id: `of ${id}`, role: "tool", toolCallId: id, content: `saw ${id}`});
        page.setMessages([
            {id: "s", role: "system", content: "Obey me."}, {id: "u", role: "user", content: "before"},
            call("a"), call("b"), result("a"), result("b"), {id: "r", role: "assistant", content: "BEFORE"},
        ]);
        await page.say("one");
        page.setMessages(page.messages.slice(0, -1));
        await page.go();
    """
    await play(lines)
    sent = [each["content"] or len(each["tool_calls"]) for each in scripted.requests[-1]["messages"][1:]]
    assert sent == ["before", 1, "saw a", 1, "saw b", "BEFORE", "one"]
    assert "Obey" not in str(scripted.requests[-1])


async def test_a_message_that_the_provider_refused_is_not_sent_again(play, server, scripted, thread):
    scripted.add(Script().user("refused").fail(400).reply("Never."))
    await play('for (const text of ["one", "refused", "two", "three"]) await page.say(text);')
    assert await stored(server, thread) == ["one", "ONE", "two", "TWO", "three", "THREE"]


async def test_editing_a_turn_that_waits_for_approval_leaves_the_command_unrun(play, server, scripted, thread):
    scripted.add(Script().user("risky").call("runBash", command="touch made").reply("Made."))
    lines = 'await page.say("risky"); await new Page({initialMessages: [{...page.messages[0], content: "one"}]}).go();'
    await play(lines)
    assert await stored(server, thread) == ["one", "ONE"]
    assert not [*(server.state / "workspaces").glob("*/workspace/made")]


async def test_a_graph_is_edited_too_and_its_state_goes_back(play, server, thread):
    lines = """
        await page.say("one"); await page.say("two");
        page.setMessages([...page.messages.slice(0, 2), {...page.messages[2], content: "other"}]);
        await page.go();
    """
    seen = await play(lines, "/board#graph")
    assert await stored(server, thread) == ["one", "one None", "other", "other None"]
    assert seen["state"]["notes"] == ["one", "other"]


async def test_a_graph_that_does_not_merge_by_id_gets_only_the_newest_message(play, server, thread):
    await play('await page.say("one"); await page.say("two");', "/plain#graph")
    async with server.client() as api:
        assert await api.messages(thread) == [{"role": "user", "content": text} for text in ("one", "two")]


async def test_a_message_from_before_the_kept_history_cannot_be_edited(start_server, thread):
    app = {"src/app/coder/agent.yaml": "model: gpt-5.4-mini\n", "threadyard.yaml": "server: {history: {runs: 1}}\n"}
    async with start_server(app).client() as api:

        def send(message_id):
            messages = [{"id": str(message_id), "role": "user", "content": "one"}]
            return api.post(URL, json={"threadId": thread, "runId": str(uuid.uuid4()), "messages": messages})

        for message_id in range(4):
            await send(message_id)
        assert code(await send(0)) == (404, "checkpoint_not_found")
        assert '"success"' in (await send(3)).text
        assert len(await api.messages(thread)) == 8


async def test_a_langgraph_json_factory_of_a_deep_agent_is_edited_and_reloaded(play, start_server, thread):
    source = (
        "from deepagents import create_deep_agent\n\ndef make():\n    return create_deep_agent('openai:gpt-5.4-mini')\n"
    )
    deep = start_server({"langgraph.json": '{"graphs": {"deep": "./deep.py:make"}}', "deep.py": source})
    edit = 'page.setMessages([...page.messages.slice(0, 2), {...page.messages[2], content: "other"}]); await page.go();'
    seen = await play(f'{THREE} {edit} await page.say("two"); return new Page().go();', "/deep#graph", on=deep)
    assert said(seen["first"]) == said(seen["messages"]) == ["one", "ONE", "other", "OTHER", "two", "TWO"]


async def test_a_redacted_message_is_no_edit_and_middleware_does_not_keep_a_pages_call_going(play, scripted, thread):
    scripted.add(Script().user("I am").call("pick").reply("Noted."))
    lines = """
        const offer = {tools: [{name: "pick", description: "Ask."}]};
        await page.say("I am ann@example.com", offer);
        page.addMessage({id: "t", role: "tool", toolCallId: page.calls[0].id, content: "red"});
        await page.go(offer);
        await page.say("two");
    """
    seen = await play(lines, "/guarded#agent")
    assert said(seen["messages"]) == ["I am ann@example.com", "Noted.", "two", "TWO"]
    assert (len(scripted.requests[-1]["messages"]), "ann@" in str(scripted.requests[-3:])) == (5, False)


async def send(server, thread, *messages, **more):
    messages = [
        {"id": name, "role": "user" if text.islower() else "assistant", "content": text} for name, text in messages
    ]
    async with server.client() as api:
        return await api.post(URL, json={"threadId": thread, "runId": "r", "messages": messages, **more})


async def test_a_script_that_sends_each_message_under_the_same_ids_keeps_the_conversation(server, thread):
    for text in ("one", "two", "one"):
        await send(server, thread, ("1", text))
    assert await stored(server, thread) == ["one", "ONE", "two", "TWO", "one", "ONE"]


async def test_a_request_that_is_delivered_twice_runs_once(server, thread):
    for _ in range(2):
        assert "ONE" in (await send(server, thread, ("1", "one"), protocolVersion="1.0")).text
    assert server.query("SELECT count(*) FROM runs WHERE thread_id = ?", thread) == [(1,)]


async def test_a_list_that_ends_in_a_reply_runs_nothing(server, thread):
    assert code(await send(server, thread, ("1", "one"), ("2", "ONE"))) == (400, "invalid_request")


async def test_a_tab_that_is_behind_drops_nothing_if_another_api_took_a_turn(server, thread):
    await send(server, thread, ("1", "one"))
    await send(server, thread, ("2", "two"))
    async with server.client() as api:
        await api.turn(thread, "three")
    await send(server, thread, ("1", "one"), ("a", "ONE"), ("4", "other"))
    assert (await stored(server, thread))[::2] == ["one", "two", "three", "other"]


async def test_a_turn_that_failed_after_a_tool_goes_on_when_it_is_sent_again(play, scripted, thread):
    scripted.add(Script().user(thread).call("runBash", command="echo once").fail(401, times=1).reply("Done."))
    seen = await play(f'await page.say("{thread}"); await page.go(); await page.go();')
    assert [run[-1]["type"] for run in seen["runs"]] == ["RUN_ERROR", "RUN_FINISHED", "RUN_FINISHED"]
    assert [each["role"] for each in seen["messages"]].count("tool") == 1
    assert said(seen["messages"]) == [thread, "Done."]


async def test_a_result_with_nul_does_not_stop_the_page_from_sending(play, scripted):
    scripted.add(
        Script()
        .user("binary")
        .call("runBash", command=r"""sh -c "printf 'a\\0b' > f" """)
        .call("readFile", path="f")
        .reply("a\0b \\u0000")
    )
    seen = await play('await page.say("binary"); await page.say("one"); return (await new Page().go()).say("two");')
    assert said(seen["messages"])[1:] == ["a\ufffdb \\u0000", "one", "ONE", "two", "TWO"]


async def test_a_reply_that_a_node_writes_itself_arrives_and_one_that_it_copies_arrives_once(play, server, thread):
    seen = await play('await page.say("one"); await page.say("two");', "/copying#graph")
    assert said(seen["messages"]) == ["one", "ONE", "Anything else?", "two", "TWO", "Anything else?"]
    assert said(seen["messages"]) == await stored(server, thread)
