"""A page that has only the thread's id gets the conversation, and joins a run in flight."""

import json

from tests.server.agui.seen import calls, kinds, said, stored
from threadyard.testing import Script

RELOAD = "return new Page().go();"
ON_TEXT = '(event) => event.type === "TEXT_MESSAGE_CONTENT" && '


def without_activities(messages):
    """Arguments are stored as values, so their spaces are not kept."""
    return json.loads(json.dumps([each for each in messages if each["role"] != "activity"]).replace(" ", ""))


async def test_a_reload_shows_what_the_stream_showed(play, scripted):
    todos = [{"content": "Read", "status": "completed"}]
    turn = Script().user("work").call("writeTodos", todos=[]).call("writeTodos", todos=todos)
    turn = turn.call("task", subagent="reader", input="the secret").reply("Look.").also("readFile", path="none")
    scripted.add(turn.reply("Done.").user("the secret").reply("A private answer."))

    seen = await play(f'await page.say("work"); await page.say("work"); {RELOAD}')

    assert kinds(seen["runs"][-1]) == ["RUN_STARTED", "MESSAGES_SNAPSHOT", "STATE_SNAPSHOT", "RUN_FINISHED"]
    assert without_activities(seen["messages"]) == without_activities(seen["first"])
    live, again = (
        [each.get("content") for each in seen[page] if each["role"] == "activity"] for page in ("first", "messages")
    )
    child = {"name": "reader", "depth": 1, "status": "completed", "tools": [], "totalToolCount": 0}
    assert live == again == [{"todos": todos}, child] * 2
    assert [each["metadata"] for each in seen["messages"] if each["role"] == "tool"] == [{"status": "error"}] * 2
    assert seen["state"] == {"todos": todos}
    assert "secret" not in str(seen["runs"])
    assert "private" not in str(seen["runs"])


async def test_attachments_come_back_as_they_were_sent(play, scripted):
    scripted.add(Script().user("look").reply("Seen."))
    parts = [
        {"type": "text", "text": "look"},
        {"type": "image", "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"}},
        {"type": "image", "source": {"type": "url", "value": "https://example.com/a.png"}},
        {
            "type": "document",
            "source": {"type": "data", "value": "YSxi", "mimeType": "text/csv"},
            "metadata": {"filename": "a.csv"},
        },
    ]
    seen = await play(f"await page.say({json.dumps(parts)}); {RELOAD}")
    assert [each["content"] for each in seen["messages"]] == [parts, "Seen."]


async def test_a_reload_at_an_approval_can_answer_it(play, scripted):
    scripted.add(Script().user("ask").call("runBash", command="printf approved").reply("", quote_result=True))
    lines = (
        'await page.say("ask"); const again = await new Page().go(); return again.go({resume: again.answer("once")});'
    )
    seen = await play(lines)
    assert [each["role"] for each in without_activities(seen["messages"])] == ["user", "assistant", "tool", "assistant"]
    assert [json.loads(call["function"]["arguments"]) for call in calls(seen["messages"])] == [
        {"command": "printf approved"}
    ]
    assert "approved" in seen["messages"][-1]["content"]


async def test_a_run_outlives_its_page_and_a_reload_joins_it(play, guide, scripted, thread):
    scripted.add(Script().user("hello").reply("Hello."))
    script = Script().user(thread).call("add_item", name="tea").hold(thread, after_chunks=2)
    scripted.add(script.reply("Tea is on the list."))
    lines = f"""
        await page.say("hello");
        await page.say("{thread}", {{}}, {ON_TEXT} page.abortRun());
        return new Page().go({{}}, {ON_TEXT} signal());
    """
    seen = await play(lines, "/shop#agent", on=guide, on_signal=lambda: scripted.release(thread))
    assert said(seen["messages"]) == await stored(guide, thread) == ["hello", "Hello.", thread, "Tea is on the list."]
    assert seen["messages"][2] == seen["first"][2]
    assert (len(calls(seen["messages"])), seen["state"]) == (1, {"items": ["tea"]})


async def test_a_page_that_lost_its_stream_asks_again_and_nothing_is_doubled(play, guide, scripted, thread):
    scripted.add(Script().user(thread).hold(thread, after_chunks=2).reply("Only once, as it should be."))
    lines = f"""
        await page.say("{thread}", {{}}, {ON_TEXT} page.abortRun());
        const [, retried] = await Promise.all([
            new Promise((joined) => page.go({{}}, {ON_TEXT} joined())),
            new Page({{initialMessages: page.messages.slice(0, 1)}}),
        ]);
        await retried.go({{}}, {ON_TEXT} signal());
        while (page.isRunning) await new Promise(setImmediate);
        return retried;
    """
    seen = await play(lines, "/shop#agent", on=guide, on_signal=lambda: scripted.release(thread))
    assert said(seen["first"]) == said(seen["messages"]) == [thread, "Only once, as it should be."]
    assert len([each for each in scripted.requests if thread in str(each)]) == 1


async def test_leaving_a_joined_run_does_not_cancel_it(play, server, scripted, thread):
    scripted.add(Script().user(thread).hold(thread, after_chunks=2).reply("All of the answer."))
    lines = f"""
        const input = {{messages: [{{role: "user", content: "{thread}"}}]}};
        const run = await api("runs/stream", {{route: "/coder#agent", input}});
        await page.go({{}}, {ON_TEXT} page.abortRun());
        return new Page().go({{}}, {ON_TEXT} signal());
    """
    seen = await play(lines, on_signal=lambda: scripted.release(thread))
    assert said(seen["messages"]) == [thread, "All of the answer."]


async def test_a_run_too_long_to_replay_is_put_right_at_its_end(play, guide, scripted, thread):
    script = Script().user(thread).call("add_item", name="x" * 1_100_000).hold(thread, after_chunks=2)
    scripted.add(script.reply("That was a long name."))
    lines = f"""
        await page.say("{thread}", {{}}, {ON_TEXT} page.abortRun());
        return new Page().go({{}}, (event) => event.type === "MESSAGES_SNAPSHOT" && signal());
    """
    seen = await play(lines, "/shop#agent", on=guide, on_signal=lambda: scripted.release(thread))
    assert said(seen["messages"]) == [thread, "That was a long name."]
    assert kinds(seen["runs"][-1]).count("MESSAGES_SNAPSHOT") == 2


async def test_a_page_that_lacks_a_turn_in_the_middle_gets_them_in_order(play, scripted):
    scripted.add(Script().user("one").reply("ONE").user("two").reply("TWO"))
    seen = await play('await new Page().say("one"); await page.say("two"); await page.go();')
    assert said(seen["messages"]) == ["one", "ONE", "two", "TWO"]


async def test_a_cancel_finishes_the_run_and_keeps_its_text(play, scripted, thread):
    scripted.add(Script().user(thread).hold(thread, after_chunks=1).reply("Half an answer."))
    seen = await play(f'await page.say("{thread}", {{}}, {ON_TEXT} api("cancel")); {RELOAD}')
    scripted.release(thread)
    assert seen["runs"][0][-1]["outcome"] == {"type": "cancelled"}
    assert seen["messages"] == seen["first"]
    assert said(seen["messages"])[1].strip() == "Half"
