"""An agent with a response format."""

import json

import pytest
from langgraph_sdk import get_client

from tests.agents.authoring import AGENT, asked, problems_of, serving, tools
from tests.client import thread_path
from tests.manual import app_of
from threadyard.agents.tools.answer_format import InvalidAnswer, answer_format
from threadyard.specs.agent import AgentSpec
from threadyard.specs.crds import structural
from threadyard.testing import Script

REBUILDING = """\
from langchain.agents.middleware import ModelResponse, wrap_model_call

from threadyard import Agent


@wrap_model_call
async def rebuild(request, handler):
    return ModelResponse(result=[*(await handler(request)).result])


agent = Agent(model="gpt-5.4-mini", middleware=[rebuild], response_format={"type": "object"}, max_steps=2)
"""
APP = app_of("typed-answers.md") | {
    "src/app/rebuilding/index.py": REBUILDING,
    "src/tools/look.py": 'def look() -> str:\n    """Look."""\n    return "seen"\n',
    "src/app/careful/agent.yaml": AGENT + "tools: {approve: [look]}\nresponseFormat: {type: object}\n",
    "src/app/boss/agent.yaml": AGENT + "subagents: {triage: /triage}\n",
    "src/app/brief/agent.yaml": AGENT
    + "systemPrompt: Be as brief as you can be.\nmaxSteps: 4\nresponseFormat: {type: object}\n",
}
GOOD = {"team": "billing", "urgency": 4}
TAKEN = {**GOOD, "tags": []}


@pytest.fixture(scope="module")
def server(tmp_path_factory, scripted):
    with serving(tmp_path_factory.mktemp("app"), APP, scripted) as server:
        yield server


@pytest.fixture
async def api(server):
    async with server.client() as client:
        client.route = "/triage#agent"
        yield client


async def stored(api, thread):
    return (await api.get(f"{thread_path(thread)}/state")).json()["values"]["structured_response"]


async def test_the_answer_follows_other_work_and_is_in_every_output(api, server, scripted, thread):
    scripted.add(Script().user(thread).call("look").reply("Here.").also("finalAnswer", team="billing", urgency="4"))

    turn = await api.turn(thread, thread)

    assert turn.output["structured_response"] == await stored(api, thread) == TAKEN
    assert turn.text == "Here."
    assert [each["name"] for each in turn.all("tool_call")] == [each["name"] for each in turn.results]
    assert [(each["name"], each["status"]) for each in turn.results] == [
        ("look", "success"),
        ("finalAnswer", "success"),
    ]
    first, _ = asked(scripted, thread)
    assert tools(first)["finalAnswer"]["required"] == ["team", "urgency"]
    assert "tool_choice" not in first
    assert (await api.wait(f"{thread}-2", thread)).json()["structured_response"] == TAKEN
    async with get_client(url=f"{server.url}/langgraph", api_key=None) as langgraph:
        values = await langgraph.runs.wait(None, "triage", input=api.body(thread)["input"])
    assert values["structured_response"] == TAKEN


async def test_an_invalid_answer_goes_back_with_its_cause(api, scripted, thread):
    script = Script().user(thread).call("finalAnswer", tone="furious", mood=1).call("finalAnswer", '{"tone": "an')
    scripted.add(script.call("finalAnswer", tone="angry"))

    turn = await api.turn(thread, thread, route="/sentiment#agent")

    assert turn.output["structured_response"] == {"tone": "angry"}
    told = [each["content"] for each in asked(scripted, thread)[-1]["messages"] if each["role"] == "tool"]
    assert "$.tone: 'furious' is not one of" in told[0]
    assert "'mood' was unexpected" in told[0]
    assert "cut off" in told[1]
    assert [each["status"] for each in turn.results] == ["error", "error", "success"]


async def test_text_gets_a_reminder_in_every_turn_and_requests_only_grow(api, scripted, thread):
    script = Script().user(thread).reply("Billing, I think.")
    scripted.add(script.user("", system="You sort support tickets.").call("finalAnswer", **GOOD))

    turns = [await api.turn(thread, thread) for _ in range(2)]

    assert [turn.output["structured_response"] for turn in turns] == [TAKEN, TAKEN]
    assert "Reminder" not in json.dumps(turns[1].output)
    requests = [each["messages"] for each in scripted.requests if thread in json.dumps(each)]
    assert ["Call finalAnswer now" in each[-1]["content"] for each in requests] == [False, True, False, True]
    assert all(requests[-1][: len(each)] == each for each in requests)


async def test_after_three_retries_the_run_fails_and_the_thread_goes_on(api, scripted, thread):
    script = Script().user(f"{thread} good").call("finalAnswer", **GOOD).user(f"{thread} bad")
    for _ in range(5):
        script = script.call("finalAnswer", team="billing", urgency=9)
    scripted.add(script)
    await api.turn(thread, f"{thread} good")

    failed = await api.wait(thread, f"{thread} bad")

    assert "in 4 tries. The last was refused: urgency: Input should be less than or equal to 5" in failed.text
    assert len(asked(scripted, f"{thread} bad")) == 4
    assert await stored(api, thread) is None
    assert (await api.turn(thread, f"{thread} good")).output["structured_response"] == TAKEN


async def test_an_answer_beside_other_calls_is_refused(api, scripted, thread):
    script = Script().user(thread).call("finalAnswer", team="engineering", urgency=1).also("look")
    scripted.add(script.call("finalAnswer", **GOOD))

    turn = await api.turn(thread, thread)

    assert turn.output["structured_response"] == TAKEN
    assert [each["content"][:24] for each in turn.output["messages"][2:4]] == ["The answer was not taken", "seen"]


async def test_a_parked_or_cancelled_turn_shows_no_earlier_answer(api, scripted, thread):
    api.route = "/careful#agent"
    script = Script().user(f"{thread} 1").call("finalAnswer", n=1).user(f"{thread} 2").call("look").call("finalAnswer")
    scripted.add(script.user(f"{thread} 3").hold(thread, after_chunks=2).reply("One two three four"))
    assert (await api.turn(thread, f"{thread} 1")).output["structured_response"] == {"n": 1}

    parked = await api.turn(thread, f"{thread} 2")
    assert await stored(api, thread) is None
    assert (await api.resume(thread, parked.all("interrupt"), "once")).output["structured_response"] == {}

    async with api.watch(thread, f"{thread} 3") as events:
        await anext(event async for event in events if event.name == "chunk")
        (await api.post(f"{thread_path(thread)}/cancel")).raise_for_status()
        assert [event async for event in events][-1].data["output"] == {"cancelled": True}
    assert await stored(api, thread) is None


async def test_a_refusal_is_not_argued_with(api, scripted, thread):
    scripted.add(Script().user(thread).stop("refusal").reply("I will not."))

    turn = await api.turn(thread, thread)

    assert (turn.output["structured_response"], turn[-1].data["stop_reason"]) == (None, "refusal")


async def test_reminders_do_not_reset_max_steps(api, scripted, thread):
    script = Script().user(thread).reply("Text.").user("", system="Be as brief as you can be.")
    scripted.add(script.call("look").call("look").call("look").call("look"))

    assert "limit of 4 model calls" in (await api.wait(thread, thread, route="/brief#agent")).text
    assert len([each for each in scripted.requests if thread in json.dumps(each)]) == 4


async def test_a_subagent_returns_its_json(api, scripted, thread):
    script = Script().user(f"boss {thread}").call("task", subagent="triage", input=f"child {thread}").reply("Sorted.")
    scripted.add(script.user(f"child {thread}").call("finalAnswer", **GOOD))

    turn = await api.turn(thread, f"boss {thread}", route="/boss#agent")

    assert json.loads(turn.result["output"]) == TAKEN
    assert "structured_response" not in turn.output


async def test_a_middleware_that_rebuilds_the_response_keeps_the_answer(api, scripted, thread):
    scripted.add(Script().user(thread).call("finalAnswer", **GOOD))
    assert (await api.turn(thread, thread, route="/rebuilding#agent")).output.get("structured_response") == GOOD


def test_a_bad_format_stops_start_up(tmp_path):
    formats = {
        "list": ("{type: array}", "an answer is an object"),
        "typo": ("{type: object, properties: {a: {type: strng}}}", "not a JSON Schema. At $.properties.a.type"),
        "remote": ("{type: object, properties: {a: {$ref: 'http://127.0.0.1:1/a'}}}", "nothing is fetched"),
        "dangling": ("{type: object, properties: {a: {items: {$ref: '#/$defs/a'}}}}", "#/$defs/a is not a place"),
        "keyword": ("{type: object, properties: {$ref: {type: string}}}", "Rename the field"),
        "taken": ("{type: object}", "finalAnswer is how"),
    }
    files = {f"src/app/{name}/agent.yaml": f"{AGENT}responseFormat: {text}\n" for name, (text, _) in formats.items()}
    files["src/app/taken/tools/finalAnswer.py"] = "def finalAnswer() -> None: ...\n"
    files["src/app/class/index.py"] = (
        "from threadyard import Agent\nagent = Agent(model='gpt-5.4', response_format=int)"
    )

    problems = problems_of(tmp_path, files)

    for name, (_, cause) in {**formats, "class": ("", "neither a pydantic model nor a JSON Schema")}.items():
        assert any(f"src/app/{name}/" in each and cause in each for each in problems), (name, problems)


def test_references_formats_and_json_in_text():
    day = {"type": "string", "format": "date"}
    schema = {"type": "object", "$defs": {"day": day}}
    schema["properties"] = {"days": {"type": "array", "items": {"$ref": "#/$defs/day"}}, "next": {"$ref": "#"}}
    form = answer_format(schema, "here")

    assert form.validated({"days": '["2026-02-28"]'}) == {"days": ["2026-02-28"]}
    with pytest.raises(InvalidAnswer, match=r"\$\.next\.days\[0\]: '2026-02-30' is not a 'date'"):
        form.validated({"next": {"days": ["2026-02-30"]}})


def test_multiple_of_goes_by_decimals():
    properties = {"price": {"multipleOf": 0.01}, "next": {"$ref": "#"}}
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": properties}
    form = answer_format(schema, "here")

    for price in (19.99, 0.07, 10**400, "free"):
        assert form.validated(answer := {"price": price, "next": {"price": price}}) == answer
    for price in (19.995, float("inf")):
        with pytest.raises(InvalidAnswer, match=r"not a multiple of 0\.01"):
            form.validated({"price": price})


def test_the_api_server_keeps_all_of_a_schema():
    field = structural(AgentSpec)["properties"]["responseFormat"]

    assert (field["type"], field["x-kubernetes-preserve-unknown-fields"]) == ("object", True)
