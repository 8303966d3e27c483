"""The real @ag-ui/client against a real server."""

import json
import subprocess
from pathlib import Path

from tests.client import code, read_frames
from tests.patience import PATIENCE
from tests.serving import until
from threadyard.testing import Script

HERE = Path(__file__).parent
URL = "/agui/%2Fcoder%23agent"


def converse(server, thread, *texts, path=URL):
    command = ["node", "converse.js", server.url + path, thread, *texts]
    done = subprocess.run(command, cwd=HERE, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def calls(seen):
    return [call for message in seen["messages"] for call in message.get("toolCalls", [])]


def test_text_and_tools_arrive_and_a_reused_call_id_gets_a_card_of_its_own(server, scripted, thread):
    scripted.add(Script().user("agui echo").reply("Looking.").also("runBash", command="echo hi").reply("It said hi."))
    seen = converse(server, thread, "agui echo", "agui echo")
    assert [call["id"] for call in calls(seen)] == ["call_0_0", "call_0_0~1"]
    results = [json.loads(message["content"])["stdout"] for message in seen["messages"] if message["role"] == "tool"]
    assert (results, seen["messages"][-1]["content"]) == (["hi\n", "hi\n"], "It said hi.")
    assert [message["role"] for message in scripted.requests[-1]["messages"]].count("user") == 2


def test_a_running_commands_latest_output_is_an_activity(server, scripted, thread, tmp_path, monkeypatch):
    monkeypatch.setenv("TOUCH_AT_OUTPUT", str(heard := tmp_path / "heard"))
    command = f"sh -c 'echo first; until [ -e {heard} ]; do sleep 0.02; done; seq 12000'"
    scripted.add(Script().user("agui build").call("runBash", command=command).reply("Built."))
    seen = converse(server, thread, "agui build")
    first = next(event for event in seen["events"] if event["type"] == "ACTIVITY_SNAPSHOT")
    assert first["content"] == {"toolCallId": calls(seen)[0]["id"], "output": [{"stream": "stdout", "text": "first\n"}]}
    (activity,) = (each for each in seen["messages"] if each["role"] == "activity")
    kept = "".join(piece["text"] for piece in activity["content"]["output"])
    assert activity["activityType"] == "b4.tool_output"
    assert 16_000 < len(kept) <= 32 * 1024
    assert "".join(f"{n}\n" for n in range(1, 12001)).endswith(kept)


def test_reasoning_usage_and_the_reason_for_a_stop_arrive(server, scripted, thread):
    script = Script().user("agui think").think("First, look.").call("runBash", command="echo hi")
    scripted.add(script.think("Now, answer.").stop("length").reply("It said"))
    seen = converse(server, thread, "agui think", "agui think")
    said = [
        (each["role"], each["content"])
        for each in seen["messages"]
        if each["role"] in ("reasoning", "assistant") and each.get("content")
    ]
    assert said == [("reasoning", "First, look."), ("reasoning", "Now, answer."), ("assistant", "It said")] * 2
    *_, stopped, finished = seen["events"]
    assert (stopped["name"], stopped["value"]) == ("stop_reason", "length")
    assert finished["usage"][0]["totalTokens"] > finished["usage"][0]["outputTokens"] > 0


def test_the_plan_and_a_subagent_are_activities_and_a_failed_dispatch_is_a_tool_call(server, scripted, thread):
    todos = [{"content": "Read", "status": "in_progress"}]
    turn = (
        Script().user("agui plan").call("writeTodos", todos=todos).call("task", subagent="reader", input="agui secret")
    )
    scripted.add(turn.call("task", subagent="nobody", input="x").reply("Done."))
    scripted.add(Script().user("agui secret").call("listDir").reply("A private answer."))
    seen = converse(server, thread, "agui plan")
    activities = {each["activityType"]: each["content"] for each in seen["messages"] if each["role"] == "activity"}
    tools = [{"name": "listDir", "status": "completed"}]
    assert activities == {
        "b4.plan": {"todos": todos},
        "b4.subagent": {"name": "reader", "depth": 1, "status": "completed", "tools": tools, "totalToolCount": 1},
    }
    assert [json.loads(call["function"]["arguments"])["subagent"] for call in calls(seen)] == ["nobody"]
    assert "private" not in str(seen["events"])


def test_an_interrupt_is_resumed_and_its_call_stays_one_card(server, scripted, thread):
    scripted.add(Script().user("agui ask").call("runBash", command="printf approved").reply("", quote_result=True))
    seen = converse(server, thread, "agui ask")
    paused, finished = (event["outcome"] for event in seen["events"] if event["type"] == "RUN_FINISHED")
    (asked,) = paused["interrupts"]
    assert (asked["reason"], asked["metadata"]["detail"]["command"]) == ("command", "printf approved")
    assert finished == {"type": "success"}
    # Some clients add to a card's arguments.
    assert json.loads("".join(event["delta"] for event in seen["events"] if event["type"] == "TOOL_CALL_ARGS"))
    assert [json.loads(call["function"]["arguments"]) for call in calls(seen)] == [{"command": "printf approved"}]
    assert "approved" in seen["messages"][-1]["content"]


def test_a_graphs_interleaved_messages_stay_apart_and_its_own_events_arrive(server, thread):
    seen = converse(server, thread, "go", path="/agui/%2Fduet%23graph")
    said = sorted((each["role"], each["content"]) for each in seen["messages"][1:])
    assert said == [("assistant", "a0a1a2"), ("assistant", "b0b1b2"), ("reasoning", "AA"), ("reasoning", "BB")]
    custom = [(event["name"], event["value"]) for event in seen["events"] if event["type"] == "CUSTOM"]
    assert sorted(custom, key=str) == [("custom", None), ("custom", {"sang": "a"})]


def test_a_message_that_another_nodes_call_cuts_into_stays_one_message(server, thread):
    seen = converse(server, thread, "go", path="/agui/%2Fcutin%23graph")
    assert [each["content"] for each in seen["messages"] if each.get("content")] == ["go", "before after"]
    assert [event["type"] for event in seen["events"]].count("TEXT_MESSAGE_START") == 2


def test_a_graphs_paused_call_stays_one_card(server, scripted, thread):
    scripted.add(Script().user("agui graph").call("ask").reply("Done."))
    seen = converse(server, thread, "agui graph", path="/agui/%2Fnested%23graph")
    assert [call["function"] for call in calls(seen)] == [{"name": "ask", "arguments": "{}"}]
    assert [each["content"] for each in seen["messages"][-2:]] == ["once", "Done."]


async def test_every_event_has_an_id_of_its_own_which_resumes_nothing(server, thread):
    body = {"threadId": thread, "runId": "r", "messages": [{"id": "m", "role": "user", "content": "go"}]}
    async with server.client() as api:
        ids = [each async for each, _ in read_frames(await api.post("/agui/%2Fduet%23graph", json=body))]
        assert len(set(ids)) == len(ids)
        assert (await api.rest(thread, ids[1]))[0].name == "state"


async def test_disconnecting_cancels_the_run(server, scripted, thread):
    scripted.add(Script().user("agui abort").hold("agui", after_chunks=2).reply("Abort this long answer"))
    converse(server, thread, "agui abort")
    async with server.client() as api:

        async def is_cancelled():
            return (await api.thread(thread))["status"] == "interrupted"

        await until(is_cancelled)
    scripted.release("agui")


def test_a_failure_is_a_run_error(server, scripted, thread):
    scripted.add(Script().user("agui fail").fail(401).reply("Never."))
    last = converse(server, thread, "agui fail")["events"][-1]
    assert (last["type"], last["code"]) == ("RUN_ERROR", "run_failed")


async def test_an_image_reaches_the_model_and_bad_input_is_refused(server, scripted, thread):
    scripted.add(Script().user("agui image").reply("Seen."))
    image = {"type": "image", "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"}}
    message = {"id": "m", "role": "user", "content": [{"type": "text", "text": "agui image"}, image]}
    body = {"threadId": thread, "runId": "r", "messages": [message]}
    async with server.client() as api:
        assert '"success"' in (await api.post(URL, json=body)).text
        assert "data:image/png;base64,AAAA" in str(scripted.requests[-1])
        assert code(await api.post(URL, json=body | {"messages": [], "threadId": "no such"})) == (
            400,
            "invalid_request",
        )
        assert code(await api.post(URL, json=body | {"threadId": ""})) == (400, "invalid_thread_id")
        assert code(await api.post("/agui/nothing", json=body)) == (404, "route_not_found")
