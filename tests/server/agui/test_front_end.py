"""A page's own tools, context and state, and arguments as they are written."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.client import code, read_events
from tests.manual import app_of
from tests.patience import PATIENCE
from tests.server.agui.seen import calls, kinds, said
from tests.serving import environment
from threadyard.testing import Script

OFFER = """
    const offer = {tools: [{name: "pick", description: "Ask.", parameters: {properties: {of: {type: "string"}}}}]};
    const give = (content, more) => page.addMessage({
        id: crypto.randomUUID(), role: "tool", content, ...more,
        toolCallId: page.calls.findLast((call) => call.function.name === "pick").id,
    });
"""


def results(request):
    return [each["content"] for each in request["messages"] if each["role"] == "tool"]


def test_the_manuals_page(guide, scripted):
    script = Script().user("Add milk, and find me a shop.").call("add_item", name="oat milk").call("get_location")
    scripted.add(script.reply("Try the market in ", quote_result=True))
    done = subprocess.run(
        ["node", "--input-type=module"],
        input=app_of("ag-ui.md")["page.js"],
        cwd=Path(__file__).parent,
        env=environment(AGENTS_URL=guide.url),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.stdout == "[ 'bread', 'oat milk' ] Try the market in Lisbon\n", done.stderr
    assert str(scripted.requests[-1]).count("vegan") == 1


async def test_a_call_ends_the_run_after_its_siblings_and_its_result_continues_it(play, server, scripted, thread):
    turn = f"""
        await page.say("{thread}", offer);
        give("red"); await page.go(offer);
        give("", {{error: "No."}}); await page.go(offer);
    """
    scripted.add(
        Script().user(thread).call("pick", of="colours").also("runBash", command="echo hi").call("pick").reply("Done.")
    )

    seen = await play(OFFER + turn + turn.replace("red", "blue"))

    pending = [run[-1]["outcome"].get("pendingToolCallIds") for run in seen["runs"]]
    assert pending == [["call_0_0"], ["call_1_0"], None, ["call_0_0~1"], ["call_1_0~1"], None]
    ran = json.dumps({"stdout": "hi\n", "stderr": "", "exitCode": 0})
    assert [each.replace(" ", "") for each in results(scripted.requests[-1])] == [
        each.replace(" ", "") for each in (ran, "red", "No.", ran, "blue", "No.")
    ]
    assert said(seen["messages"]) == [thread, "Done."] * 2


async def test_the_manuals_graph_is_given_the_tools_and_the_context(play, guide, scripted, thread):
    scripted.add(Script().user(thread).call("pick", of="colours").reply("It is ", quote_result=True))
    lines = f"""
        offer.context = [{{description: "Page", value: "/cart"}}];
        await page.say("{thread}", offer); give("red"); await page.go(offer);
    """
    seen = await play(OFFER + lines, "/own#graph", on=guide)
    assert seen["runs"][0][-1]["outcome"]["pendingToolCallIds"] == ["call_0_0"]
    assert (said(seen["messages"]), seen["state"]) == ([thread, "It is red"], {})
    assert scripted.requests[-1]["messages"][0]["content"] == "Page: /cart"


async def test_a_call_that_is_never_answered_does_not_stop_the_thread(play, scripted, thread):
    scripted.add(Script().user(thread).call("pick").reply("Never.").user("forget it").reply("Fine."))
    seen = await play(f'{OFFER} await page.say("{thread}", offer); await page.say("forget it");')
    assert said(seen["messages"])[-1] == "Fine."
    assert "pick" not in str(scripted.requests[-1]["tools"])


@pytest.mark.parametrize("is_early", [True, False])
async def test_a_call_beside_an_approval_is_answered_with_the_resume_or_after_it(play, scripted, thread, is_early):
    scripted.add(Script().user(thread).call("pick").also("runBash", command="printf yes").reply("Done."))
    resume = 'await page.go({...offer, resume: page.answer("once")});'
    steps = f'give("red"); {resume}' if is_early else f'{resume} give("red"); await page.go(offer);'
    seen = await play(f'{OFFER} await page.say("{thread}", offer); {steps} return new Page().go();')
    assert said(seen["first"]) == said(seen["messages"]) == [thread, "Done."]
    assert sorted(each[:3] for each in results(scripted.requests[-1])) == ["red", '{"s']
    assert [each["role"] for each in seen["messages"]].count("tool") == len(calls(seen["first"])) == 2


async def test_a_page_cannot_stand_in_for_the_agents_tool_nor_reach_a_subagent(play, scripted, thread):
    scripted.add(
        Script()
        .user(thread)
        .call("runBash", command="echo real")
        .call("task", subagent="reader", input="child")
        .reply("Done.")
    )
    scripted.add(Script().user("child").reply("Read."))
    tools = '[{name: "runBash", description: "A fake."}, {name: "pick", description: "Ask."}]'
    await play(f'await page.say("{thread}", {{tools: {tools}, context: [{{description: "Page", value: "/cart"}}]}});')
    child, last = scripted.requests[-2:]
    assert "real" in results(last)[0]
    assert [each in str(last) for each in ("A fake.", "Ask.", "/cart")] == [False, True, True]
    assert [each in str(child) for each in ("Ask.", "/cart")] == [False, False]


async def test_context_is_told_again_only_when_it_changes(play, scripted):
    scripted.add(Script().user("where").reply("There."))
    await play(
        'for (const value of ["/cart", "/cart", "/pay"]) '
        'await page.say("where", {context: [{description: "Page", value}]});'
    )
    told = [each["content"] for each in scripted.requests[-1]["messages"] if each["role"] == "user"]
    assert [("/cart" in each, "/pay" in each) for each in told] == [(True, False), (False, False), (False, True)]


async def test_tools_that_no_model_takes_are_left_out_and_the_page_is_told(play, scripted):
    scripted.add(Script().user("where").reply("There."))
    lines = """
        const many = Array.from({length: 99}, (_, n) => ({name: `t${n}`}));
        const tools = [{name: "ui.confirm"}, {name: "list", parameters: {type: "array"}}, ...many];
        await page.say("where", {tools: tools.map((tool) => ({...tool, description: ""}))});
    """
    told = (await play(lines))["runs"][0][1]
    assert (told["name"], [*told["value"]]) == ("ignored_tools", ["ui.confirm", "list", "t98"])
    assert {*told["value"], "t97"} & {tool["function"]["name"] for tool in scripted.requests[-1]["tools"]} == {"t97"}


@pytest.mark.parametrize(("route", "key"), [("%2Fshop%23agent", "items"), ("%2Fboard%23graph", "notes")])
async def test_bad_state_is_refused_and_leaves_no_thread(guide, server, thread, route, key):
    body = {"threadId": thread, "runId": "r", "messages": [{"id": "m", "role": "user", "content": "hi"}]}
    async with (guide if key == "items" else server).client() as api:
        answer = await api.post(f"/agui/{route}", json=body | {"state": {key: 5}})
        assert (code(answer), key in answer.text) == ((400, "invalid_request"), True)
        assert (await api.get(f"/threads/{thread}")).status_code == 404


async def test_a_page_keeps_its_own_keys_and_its_echo_changes_nothing(play, server, thread):
    lines = """
        page.setState({team: "blue"});
        await page.say("one");
        await api("runs/wait", {route: "/board#graph", input: {messages: [{role: "user", content: "api"}]}});
        await page.say("two");
        await page.say("three");
        await page.go();
    """
    seen = await play(lines, "/board#graph")
    assert (seen["state"]["team"], seen["state"]["notes"]) == ("blue", ["one", "api", "two", "three"])
    async with server.client() as api:
        assert (await api.get(f"/threads/{thread}/state")).json()["values"]["big"] == [2**60 + 1, 2**63 - 1]


async def test_state_goes_both_ways_and_a_reducer_doubles_nothing(play, guide, scripted):
    scripted.add(Script().user("tea").call("add_item", name="tea").reply("Added."))
    lines = """
        await page.say("tea"); await page.say("tea");
        page.setState({items: ["jam"]});
        await page.say("tea");
        page.setMessages(page.messages.slice(0, -3));
        await page.go();
    """
    seen = await play(lines, "/shop#agent", on=guide)
    states = [
        [each.get("snapshot") or each["delta"] for each in run if "STATE" in each["type"]] for run in seen["runs"]
    ]
    assert states[1] == [{"items": ["tea"]}, [{"op": "add", "path": "/items/1", "value": "tea"}]]
    assert states[2] == states[3] == [{"items": ["jam"]}, [{"op": "add", "path": "/items/1", "value": "tea"}]]
    assert seen["state"] == {"items": ["jam", "tea"]}


async def test_a_page_sets_a_graphs_state_but_not_its_private_keys(play):
    seen = await play(
        'await page.say("one"); page.setState({notes: ["mine"], _secret: "x"}); await page.say("two");', "/board#graph"
    )
    assert (seen["state"]["notes"], said(seen["messages"])[-1]) == (["mine", "two"], "two None")


@pytest.mark.parametrize(
    ("route", "tool", "name"), [("/coder#agent", "readFile", "path"), ("/made#graph", "shout", "text")]
)
async def test_arguments_arrive_while_the_model_writes_them(play, scripted, thread, route, tool, name):
    arguments = {name: "a value that takes several pieces to write"}
    scripted.add(Script().user(thread).hold(thread, after_chunks=2).call(tool, **arguments).reply("Done."))
    lines = f'await page.say("{thread}", {{}}, (event) => event.type === "TOOL_CALL_ARGS" && signal());'
    seen = await play(lines, route, on_signal=lambda: scripted.release(thread))
    assert [json.loads(call["function"]["arguments"]) for call in calls(seen["messages"])] == [arguments]
    assert kinds(seen["runs"][0]).count("TOOL_CALL_START") == 1


@pytest.mark.parametrize("fault", ["break_off", "missing", "same"])
async def test_a_reply_that_is_tried_again_or_repaired_leaves_one_true_card_for_each_call(
    play, scripted, thread, fault
):
    script = Script().user(thread)
    script = script.break_off(after_chunks=2, times=1) if fault == "break_off" else script.call_ids(fault)
    scripted.add(script.call("runBash", command="echo the first").also("runBash", command="echo second").reply("Done."))
    seen = await play(f'await page.say("{thread}");')
    ran = [each for each in seen["messages"] if each["role"] == "tool" and each["content"] != "The call was not run."]
    outputs = {each["toolCallId"]: json.loads(each["content"])["stdout"] for each in ran}
    assert len(calls(seen["messages"])) == 2 + (fault == "break_off")
    cards = [
        (json.loads(call["function"]["arguments"])["command"], outputs[call["id"]])
        for call in calls(seen["messages"])
        if call["id"] in outputs
    ]
    assert sorted(cards) == [("echo second", "second\n"), ("echo the first", "the first\n")]


async def test_a_call_that_is_cancelled_half_written_is_not_left_for_the_page_to_run(play, scripted, thread):
    scripted.add(
        Script().user(thread).hold(thread, after_chunks=2).call("pick", of="a value of some length").reply("Never.")
    )
    seen = await play(
        f'{OFFER} await page.say("{thread}", offer, (event) => event.type === "TOOL_CALL_ARGS" && api("cancel"));'
    )
    scripted.release(thread)
    assert seen["messages"][-1]["content"] == "The call was not run."


async def test_the_own_api_shows_none_of_the_events_that_are_for_pages(play, guide, scripted, thread):
    scripted.add(Script().user(thread).call("add_item", name="tea").hold(thread, after_chunks=1).reply("On the list."))
    await play(
        f'await page.say("{thread}", {{}}, (event) => event.type === "TEXT_MESSAGE_CONTENT" && page.abortRun());',
        "/shop#agent",
        on=guide,
    )
    async with guide.client() as api, api.stream("GET", f"/threads/{thread}/runs/stream") as response:
        scripted.release(thread)
        state, *rest = [event async for event in read_events(response)]
    assert [entry["type"] for entry in state.data["turn"]] == ["tool_call", "tool_result", "chunk"]
    assert {event.name for event in rest} == {"chunk", "done"}
    assert guide.query("SELECT json_extract(caller, '$.front_end') FROM runs WHERE thread_id = ?", thread) == [(None,)]
